//! A Pinot stream config, with its Java client properties, as an EventHub and a Backup.

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::{Value as Json, json};

use crate::error::{At, Result, invalid};
use crate::import::client::Client;
use crate::import::output::{Output, Target};
use crate::import::part::Part;
use crate::support::units::{parse_duration, parse_size};

const FLUSH: &str = "realtime.segment.flush";
const DECODER: &str = "stream.kafka.decoder.";
const PINOT_FLUSH_SECONDS: u64 = 6 * 3600;

/// Java's or Pinot's name, and librdkafka's.
const RENAMED: [(&str, &str); 9] = [
    ("broker.list", "bootstrap.servers"),
    ("fetch.max.wait.ms", "fetch.wait.max.ms"),
    ("send.buffer.bytes", "socket.send.buffer.bytes"),
    ("receive.buffer.bytes", "socket.receive.buffer.bytes"),
    ("ssl.truststore.certificates", "ssl.ca.pem"),
    ("ssl.keystore.certificate.chain", "ssl.certificate.pem"),
    ("ssl.keystore.key", "ssl.key.pem"),
    (
        "sasl.oauthbearer.client.credentials.client.id",
        "sasl.oauthbearer.client.id",
    ),
    (
        "sasl.oauthbearer.client.credentials.client.secret",
        "sasl.oauthbearer.client.secret",
    ),
];

pub fn convert(
    mut stream: Part,
    topic: &str,
    target: &Target,
    storage: &str,
    output: &mut Output,
) -> Result<()> {
    let hub = target.with_suffix("kafka");
    let (triggers, mut client) = (rollover(&mut stream)?, Client::new(&hub));
    decoder(&mut stream, &mut client);
    properties(&mut stream, &mut client)?;
    if !client.properties.contains_key("bootstrap.servers") {
        return Err(invalid!(
            "{}: is required",
            stream.at("stream.kafka.broker.list")
        ));
    }
    client.finish(output)?;
    let streams = json!([{"topic": topic}]);
    let backup = json!({"source": hub.name, "sink": storage, "streams": streams, "segmentRolloverTriggers": triggers});
    output.add("Backup", target, backup)
}

fn rollover(stream: &mut Part) -> Result<Json> {
    // The legacy `threshold.size` counts rows too.
    for key in ["rows", "size", "segment.rows"].map(|name| format!("{FLUSH}.threshold.{name}")) {
        if stream.text(&key).is_some_and(|rows| rows != "0") {
            stream.note(
                &key,
                "not carried over: a segment closes by size or time, not by rows",
            );
        }
    }
    let mut triggers = json!({"timeoutSeconds": PINOT_FLUSH_SECONDS});
    let key = format!("{FLUSH}.threshold.time");
    if let Some(time) = stream.text(&key) {
        let millis = time
            .trim()
            .parse::<u64>()
            .map(std::time::Duration::from_millis);
        let time = millis
            .or_else(|_| parse_duration(&time.to_ascii_lowercase()))
            .at(stream.at(&key))?;
        triggers["timeoutSeconds"] = time.as_secs().max(1).into();
    }
    for key in [
        format!("{FLUSH}.desired.size"),
        format!("{FLUSH}.threshold.segment.size"),
    ] {
        let Some(size) = stream.text(&key) else {
            continue;
        };
        // Pinot's `M` and `MB` are binary.
        let size = size
            .trim()
            .to_ascii_uppercase()
            .trim_end_matches(['B', 'I'])
            .to_owned();
        let size = if size.ends_with(['K', 'M', 'G', 'T']) {
            format!("{size}i")
        } else {
            size
        };
        parse_size(&size).at(stream.at(&key))?;
        triggers["size"] = size.into();
    }
    Ok(triggers)
}

fn decoder(stream: &mut Part, client: &mut Client) {
    let key = format!("{DECODER}class.name");
    if stream
        .text(&key)
        .is_some_and(|class| !class.contains("JSONMessageDecoder") && !class.contains("Confluent"))
    {
        stream.note(&key, "not carried over: records are archived, but only JSON and Confluent's formats fill columns");
    }
    let (mut url, mut login) = (None::<String>, None::<String>);
    for key in stream.keys() {
        if key.ends_with("schema.registry.rest.url") || key.ends_with("schema.registry.url") {
            let Some(all) = stream.text(&key) else {
                continue;
            };
            let first = all.split(',').next().unwrap_or_default().trim().to_owned();
            if all.contains(',') || url.as_ref().is_some_and(|earlier| *earlier != first) {
                stream.note(
                    &key,
                    "an EventHub has one registry URL, so only the first is carried over",
                );
            }
            url = url.or(Some(first));
        } else if key.ends_with("basic.auth.user.info") && login.is_none() {
            login = stream.text(&key);
        } else if key.ends_with("basic.auth.credentials.source")
            && stream.peek(&key) != "SASL_INHERIT"
        {
            stream.take(&key);
        }
    }
    let Some(mut url) = url else {
        if login.is_some() {
            stream.note(
                "basic.auth.user.info",
                "not carried over: there is no schema registry URL",
            );
        }
        return;
    };
    if let Some((start, host)) = url.clone().rsplit_once('@') {
        let (scheme, user) = start.split_once("://").unwrap_or(("https", start));
        login = login.or(Some(
            percent_decode_str(user).decode_utf8_lossy().into_owned(),
        ));
        url = format!("{scheme}://{host}");
    }
    client.registry = json!({"url": url});
    if let Some(login) = login {
        let (user, password) = login.split_once(':').unwrap_or((login.as_str(), ""));
        let user = client.hide("registry.username", user);
        let password = client.hide("registry.password", password);
        client.registry = json!({"url": url, "usernameFrom": user, "passwordFrom": password});
    }
}

fn properties(stream: &mut Part, client: &mut Client) -> Result<()> {
    let mut msk = None;
    for key in stream
        .keys()
        .into_iter()
        .filter(|key| !key.starts_with("realtime.") && !key.starts_with(DECODER))
    {
        let Some(value) = stream.text(&key) else {
            continue;
        };
        let name = key
            .trim_start_matches("stream.kafka.")
            .trim_start_matches("consumer.prop.");
        let name = RENAMED
            .iter()
            .find(|(java, _)| *java == name)
            .map_or(name, |(_, ours)| *ours);
        match (name, value.to_ascii_lowercase().as_str()) {
            // What a Backup does anyway.
            ("consumer.factory.class.name", _)
            | ("consumer.type", "lowlevel" | "simple")
            | ("auto.offset.reset", "smallest" | "earliest")
            | ("isolation.level", "read_committed")
            | ("ssl.truststore.type" | "ssl.keystore.type", "pem") => {}
            ("auto.offset.reset", _) => stream.note(&key, "not carried over: a Backup starts at the earliest offset"),
            ("sasl.mechanism", "aws_msk_iam") => msk = Some(key.clone()),
            (_, class) if name.ends_with("callback.handler.class") && class.contains("msk.auth.iam") => {
                msk = Some(key.clone());
            }
            ("sasl.jaas.config", _) => jaas(&value, stream, &key, client)?,
            ("ssl.endpoint.identification.algorithm", "") => client.set(name, "none", stream, &key),
            _ if name.ends_with(".pem") => client.set(name, &pem(&value)?, stream, &key),
            _ if name.starts_with("ssl.truststore.") || name.starts_with("ssl.keystore.") => stream.note(
                &key,
                "not carried over: export the Java store as PEM, and set ssl.ca.pem, or ssl.certificate.pem and ssl.key.pem, in the EventHub's propertiesFrom",
            ),
            ("ssl.cipher.suites", _) => stream.note(&key, "not carried over: OpenSSL has other names for them"),
            _ => client.set(name, &value, stream, &key),
        }
    }
    if let Some(key) = msk {
        let servers = client
            .properties
            .get("bootstrap.servers")
            .and_then(Json::as_str)
            .unwrap_or_default();
        let region = servers
            .split_once(".amazonaws.com")
            .and_then(|(host, _)| host.rsplit('.').next());
        client.msk_region = region.map(str::to_owned);
        if client.msk_region.is_none() {
            stream.note(
                &key,
                "the brokers' names hold no AWS region; set kafka.mskIam.region on the EventHub",
            );
        }
    } else if client
        .properties
        .contains_key("sasl.oauthbearer.token.endpoint.url")
    {
        client
            .properties
            .insert("sasl.oauthbearer.method".into(), "oidc".into());
    }
    Ok(())
}

/// `LoginModule required name="value" ...;`
fn jaas(text: &str, stream: &Part, key: &str, client: &mut Client) -> Result<()> {
    let module = text.split_whitespace().next().unwrap_or_default();
    if !["Plain", "Scram", "OAuthBearer", "IAM"]
        .iter()
        .any(|known| module.ends_with(&format!(".{known}LoginModule")))
    {
        stream.note(key, "not carried over: only the login modules for PLAIN, SCRAM, OAUTHBEARER and MSK IAM are");
        return Ok(());
    }
    let option =
        pattern(r#"([\w.-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))"#)?;
    let (escape, mut extensions, mut others) = (pattern(r"\\(.)")?, Vec::new(), 0);
    for found in option.captures_iter(text) {
        let mut groups = found.iter().skip(1).flatten().map(|group| group.as_str());
        let name = groups.next().unwrap_or_default();
        let value = groups.next().unwrap_or_default();
        let value = escape.replace_all(value, "$1");
        match (name, name.strip_prefix("extension_")) {
            ("username" | "password", _) => {
                client.set(&format!("sasl.{name}"), &value, stream, key)
            }
            ("clientId", _) => client.set("sasl.oauthbearer.client.id", &value, stream, key),
            ("clientSecret", _) => {
                client.set("sasl.oauthbearer.client.secret", &value, stream, key)
            }
            ("scope", _) => client.set("sasl.oauthbearer.scope", &value, stream, key),
            (_, Some(extension)) => extensions.push(format!("{extension}={value}")),
            _ => others += 1,
        }
    }
    if !extensions.is_empty() {
        client.set(
            "sasl.oauthbearer.extensions",
            &extensions.join(","),
            stream,
            key,
        );
    }
    // They are not named: after a stray quote, a name may be part of a password.
    if others > 0 {
        let known = "username, password, clientId, clientSecret, scope and extension_*";
        stream.note(
            key,
            format_args!("not carried over: {others} of its options, which are not among {known}"),
        );
    }
    Ok(())
}

/// Java takes PEM on one line, and OpenSSL does not.
fn pem(text: &str) -> Result<String> {
    if text.trim().contains('\n') {
        return Ok(text.into());
    }
    let pieces = pattern(r"-----[A-Z0-9 ]+-----|[A-Za-z0-9+/=]{1,64}")?;
    Ok(pieces
        .find_iter(text)
        .flat_map(|piece| [piece.as_str(), "\n"])
        .collect())
}

fn pattern(text: &str) -> Result<Regex> {
    Regex::new(text).map_err(|error| invalid!("{error}"))
}
