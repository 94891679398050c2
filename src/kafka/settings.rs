//! Which librdkafka properties users may set, and the client configuration that results.

use std::collections::BTreeMap;

use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;

use super::tokens::{OIDC_PROPERTIES, TokenSource};
use crate::error::{Result, invalid};

const LOADS_CODE: [&str; 6] = [
    "plugin.library.paths",
    "ssl.engine.location",
    "ssl.engine.id",
    "ssl.providers",
    "sasl.kerberos.kinit.cmd",
    "interceptors",
];

const BREAKS_EXACTNESS: [&str; 20] = [
    "acks",
    "request.required.acks",
    "allow.auto.create.topics",
    "auto.commit.enable",
    "auto.offset.reset",
    "check.crcs",
    "enable.auto.commit",
    "enable.auto.offset.store",
    "enable.gapless.guarantee",
    "enable.idempotence",
    "enable.partition.eof",
    "group.id",
    "group.instance.id",
    "group.protocol",
    "isolation.level",
    "offset.store.method",
    "partitioner",
    "retries",
    "message.send.max.retries",
    "transactional.id",
];

/// Other names for properties that have a default here. Given both, librdkafka would keep whichever came last.
const ALIASES: [(&str, &str); 3] = [
    ("compression.codec", "compression.type"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("sasl.mechanisms", "sasl.mechanism"),
];

#[derive(Clone, Default)]
pub struct KafkaSettings {
    pub properties: BTreeMap<String, String>,
    /// The AWS region, to sign in to MSK with IAM.
    pub msk_region: Option<String>,
}

fn is_for_tokens(name: &str) -> bool {
    OIDC_PROPERTIES.contains(&name) || name == "https.ca.pem"
}

/// Refuses a property that is unsafe. The value is None where it is in a Secret that has not been read.
pub fn check_property(name: &str, value: Option<&str>) -> Result<()> {
    // librdkafka also takes a topic property under this prefix.
    let bare = name.strip_prefix("topic.").unwrap_or(name);
    if LOADS_CODE.contains(&bare) {
        return Err(invalid!(
            "`{name}` is refused, because it loads code or runs a command; remove it"
        ));
    }
    if BREAKS_EXACTNESS.contains(&bare) {
        return Err(invalid!(
            "`{name}` is refused, because Segmentry sets it to keep copies exact; remove it"
        ));
    }
    if is_for_tokens(name) {
        return Ok(());
    }
    match ClientConfig::new()
        .set(name, value.unwrap_or_default())
        .create_native_config()
    {
        Err(KafkaError::ClientConfig(
            rdkafka::types::RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN,
            ..,
        )) => Err(invalid!(
            "`{name}` is not a librdkafka property; those of the Java client do not apply"
        )),
        Err(KafkaError::ClientConfig(_, cause, ..)) if value.is_some() => {
            Err(invalid!("`{name}`: {cause}"))
        }
        _ => Ok(()),
    }
}

impl KafkaSettings {
    pub fn servers(&self) -> &str {
        let servers = self
            .properties
            .get("bootstrap.servers")
            .or(self.properties.get("metadata.broker.list"));
        servers.map_or("", String::as_str)
    }

    /// `defaults` give way to the user's properties, and `required` do not.
    pub(super) fn config(
        &self,
        defaults: &[(&str, &str)],
        required: &[(&str, &str)],
    ) -> ClientConfig {
        let msk = [
            ("security.protocol", "SASL_SSL"),
            ("sasl.mechanism", "OAUTHBEARER"),
        ];
        let own = self
            .properties
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        let all = [
            ("client.id", "segmentry"),
            ("socket.keepalive.enable", "true"),
            ("reconnect.backoff.max.ms", "2000"),
        ]
        .into_iter()
        .chain(msk.into_iter().filter(|_| self.msk_region.is_some()))
        .chain(defaults.iter().copied())
        .chain(own.filter(|(name, _)| !is_for_tokens(name)))
        .chain(required.iter().copied());
        let mut config = ClientConfig::new();
        for (name, value) in all {
            config.set(
                ALIASES
                    .iter()
                    .find(|(alias, _)| *alias == name)
                    .map_or(name, |(_, usual)| usual),
                value,
            );
        }
        config
    }

    pub(super) fn token_source(&self) -> Result<Option<TokenSource>> {
        TokenSource::of(&self.properties, self.msk_region.as_ref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_property_replaces_its_default_under_either_name() {
        for name in ["compression.type", "compression.codec"] {
            let settings = KafkaSettings {
                properties: [(name.into(), "gzip".into())].into(),
                msk_region: None,
            };
            // The crate hands properties over in hash order, which differs each time.
            for _ in 0..20 {
                let native = settings
                    .config(&[("compression.type", "lz4")], &[])
                    .create_native_config()
                    .unwrap();
                assert_eq!(native.get("compression.codec").unwrap(), "gzip");
            }
        }
    }

    #[test]
    fn refuses_unsafe_and_unknown_properties() {
        for name in [
            "plugin.library.paths",
            "isolation.level",
            "topic.auto.offset.reset",
            "topic.acks",
            "key.deserializer",
        ] {
            assert!(
                check_property(name, None)
                    .unwrap_err()
                    .message
                    .contains(name)
            );
        }
        assert!(check_property("security.protocol", Some("TLS")).is_err());
        for name in [
            "security.protocol",
            "sasl.password",
            "ssl.ca.pem",
            "sasl.oauthbearer.client.secret",
        ] {
            check_property(name, None).unwrap();
        }
    }
}
