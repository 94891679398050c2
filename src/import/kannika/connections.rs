//! Kannika's EventHub and Storage, each joined with the Credentials that it is used with.

use serde_json::{Value as Json, json};

use crate::error::{Result, invalid};
use crate::import::client::Client;
use crate::import::output::{Output, Target};
use crate::import::part::Part;

/// The two formats cannot be read as one, so ours gets a folder or a volume of its own.
const APART: &str = "segmentry";

/// A `{secretKeyRef}`, or null.
pub fn secret(credentials: &mut Part, key: &str) -> Json {
    match credentials
        .part(key)
        .part("secretKeyRef")
        .pick(&["name", "key"])
    {
        Json::Null => Json::Null,
        reference => json!({"secretKeyRef": reference}),
    }
}

pub fn event_hub(
    mut spec: Part,
    extra: Option<Part>,
    credentials: Option<Part>,
    target: &Target,
    output: &mut Output,
) -> Result<()> {
    let mut client = Client::new(target);
    for mut properties in [Some(spec.part("kafka").part("properties")), extra]
        .into_iter()
        .flatten()
    {
        for key in properties.keys() {
            let Some(value) = properties.text(&key) else {
                continue;
            };
            client.set(&key, &value, &properties, &key);
        }
    }
    if let Some(mut credentials) = credentials {
        sign_in(&mut credentials, &mut client)?;
    }
    client.finish(output)
}

fn sign_in(credentials: &mut Part, client: &mut Client) -> Result<()> {
    let mut sasl = credentials.part("sasl");
    let uses_sasl = !sasl.fields.is_empty();
    let mut tls = if uses_sasl {
        sasl.part("sslConf")
    } else {
        credentials.part("mTls")
    };
    let uses_tls = !tls.fields.is_empty() && tls.take("enabled") != false;
    if uses_tls {
        for (key, name) in [
            ("caCertificatePemFrom", "ssl.ca.pem"),
            ("certificatePemFrom", "ssl.certificate.pem"),
            ("privateKeyPemFrom", "ssl.key.pem"),
            ("privateKeyPasswordFrom", "ssl.key.password"),
        ] {
            client.refer(name, secret(&mut tls, key));
        }
        if let Some(path) = tls.text("caCertificateLocation") {
            client.set("ssl.ca.location", &path, &tls, "caCertificateLocation");
        }
    }
    // TLS that the EventHub asks for is never turned off.
    let asked = client
        .properties
        .get("security.protocol")
        .and_then(Json::as_str)
        .unwrap_or_default()
        .to_uppercase();
    let protocol = match (
        uses_sasl || asked.starts_with("SASL"),
        uses_tls || asked.ends_with("SSL"),
    ) {
        (true, true) => "SASL_SSL",
        (true, false) => "SASL_PLAINTEXT",
        (false, true) => "SSL",
        (false, false) => "PLAINTEXT",
    };
    client
        .properties
        .insert("security.protocol".into(), protocol.into());
    if !uses_sasl {
        return Ok(());
    }
    let mechanism = sasl.required("mechanism")?.to_uppercase();
    client.set("sasl.mechanism", &mechanism, &sasl, "mechanism");
    for (key, name) in [
        ("usernameFrom", "sasl.username"),
        ("passwordFrom", "sasl.password"),
        ("clientIdFrom", "sasl.oauthbearer.client.id"),
        ("clientSecretFrom", "sasl.oauthbearer.client.secret"),
    ] {
        client.refer(name, secret(&mut sasl, key));
    }
    if mechanism == "OAUTHBEARER" {
        let mut extensions = Vec::new();
        for mut extension in sasl.parts("extensions") {
            extensions.push(format!(
                "{}={}",
                extension.required("key")?,
                extension.required("value")?
            ));
        }
        for (name, value) in [
            ("method", Some("oidc".to_owned())),
            ("token.endpoint.url", Some(sasl.required("tokenEndpoint")?)),
            ("scope", sasl.text("scope")),
            (
                "extensions",
                Some(extensions.join(",")).filter(|all| !all.is_empty()),
            ),
        ] {
            let Some(value) = value else { continue };
            client.set(&format!("sasl.oauthbearer.{name}"), &value, &sasl, "");
        }
    }
    Ok(())
}

pub fn storage(
    mut spec: Part,
    mut credentials: Option<Part>,
    target: &Target,
    output: &mut Output,
) -> Result<()> {
    let Some(kind) = ["s3", "gcsBucket", "azureContainer", "volume"]
        .into_iter()
        .find(|key| spec.peek(key).is_object())
    else {
        return Err(invalid!(
            "{}: needs one of s3, gcsBucket, azureContainer and volume",
            spec.at("")
        ));
    };
    let mut store = spec.part(kind);
    let mut login = |kind: &str, key: &str| match credentials.as_mut() {
        Some(credentials) => credentials.within(kind, |part| secret(part, key)),
        None => Json::Null,
    };
    let ours = match kind {
        "s3" => {
            let (bucket, prefix) = (store.required("bucket")?, folder(&mut store, "prefix"));
            let (region, endpoint) = (store.text("region"), store.text("endpoint"));
            // With an endpoint, Kannika's default is the opposite of ours.
            let path_style = store
                .take("forcePathStyle")
                .as_bool()
                .or(endpoint.as_ref().map(|_| false));
            let id = login("aws", "accessKeyIdFrom");
            let key = login("aws", "secretAccessKeyFrom");
            json!({"s3": {
                "bucket": bucket, "prefix": prefix, "region": region, "endpoint": endpoint,
                "forcePathStyle": path_style, "accessKeyIdFrom": id, "secretAccessKeyFrom": key,
            }})
        }
        "gcsBucket" => {
            let (bucket, prefix) = (store.required("bucket")?, folder(&mut store, "prefix"));
            let key = login("gcp", "serviceAccountJsonFrom");
            json!({"gcs": {"bucket": bucket, "prefix": prefix, "serviceAccountKeyFrom": key}})
        }
        "azureContainer" => {
            let container = store.required("container")?;
            let prefix = folder(&mut store, "directory");
            let (account, endpoint) = azure_account(&mut store)?;
            let token = login("azureContainerToken", "sasTokenFrom");
            json!({"azure": {
                "account": account, "container": container, "prefix": prefix, "endpoint": endpoint,
                "sasTokenFrom": token,
            }})
        }
        _ => {
            let (claim, class) = (target.with_suffix(APART), store.text("storageClass"));
            let resources = json!({"requests": {"storage": store.required("capacity")?}});
            let request = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": class, "resources": resources});
            output.add("PersistentVolumeClaim", &claim, request)?;
            store.note("", "Kannika's archive cannot be read, so this gets a new, empty claim, for pods on one node");
            json!({"volume": {"claimName": claim.name}})
        }
    };
    output.add("Storage", target, ours)
}

fn folder(store: &mut Part, key: &str) -> String {
    let theirs = store.text(key).unwrap_or_default();
    let ours = theirs
        .split('/')
        .filter(|name| !name.is_empty())
        .chain([APART])
        .collect::<Vec<_>>()
        .join("/");
    store.note(
        key,
        format_args!("Kannika's archive cannot be read, so the new one starts empty, in `{ours}`"),
    );
    ours
}

/// The account is the start of Azure's own host names, and the path of an emulator's URL.
fn azure_account(store: &mut Part) -> Result<(String, Option<String>)> {
    let location = store.required("location")?;
    let (url, query) = location.split_once('?').unwrap_or((location.as_str(), ""));
    if !query.is_empty() {
        store.note(
            "location",
            "its query is not carried over; put a SAS token in a Secret, and set sasTokenFrom",
        );
    }
    let url = url.trim_end_matches('/');
    let address = url.split_once("://").map_or(url, |(_, address)| address);
    let (host, path) = address.split_once('/').unwrap_or((address, ""));
    let account = if host.contains(".blob.") || path.is_empty() {
        host.split('.').next()
    } else {
        path.split('/').next()
    };
    Ok((
        account.unwrap_or_default().into(),
        (!host.ends_with(".blob.core.windows.net")).then(|| url.to_owned()),
    ))
}
