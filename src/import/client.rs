//! Gathers an EventHub, and a Secret for the credentials that were written inline.

use serde_json::{Map, Value as Json, json};

use super::output::{Output, Target};
use super::part::{Part, is_secret};
use crate::error::Result;
use crate::kafka::check_property;

pub struct Client {
    hub: Target,
    pub properties: Map<String, Json>,
    /// Each property's `secretKeyRef`.
    from_secrets: Map<String, Json>,
    inline_secrets: Map<String, Json>,
    pub msk_region: Option<String>,
    pub registry: Json,
}

impl Client {
    pub fn new(hub: &Target) -> Client {
        let (properties, from_secrets, inline_secrets) = (Map::new(), Map::new(), Map::new());
        Client {
            hub: hub.clone(),
            properties,
            from_secrets,
            inline_secrets,
            msk_region: None,
            registry: Json::Null,
        }
    }

    /// Sets a librdkafka property that came from `key` of `source`, or notes why it cannot be set.
    pub fn set(&mut self, name: &str, value: &str, source: &Part, key: &str) {
        let name = match name {
            "sasl.mechanisms" => "sasl.mechanism",
            "metadata.broker.list" => "bootstrap.servers",
            other => other,
        };
        // librdkafka quotes a value that it refuses.
        if let Err(error) = check_property(name, (!is_secret(name)).then_some(value)) {
            return source.note(
                key,
                format_args!(
                    "not carried over: {}",
                    error.message.trim_end_matches("; remove it")
                ),
            );
        }
        if name.starts_with("ssl.") && name.ends_with(".location") {
            source.note(
                key,
                "the pods will not have this file; put it in a Secret, and use the `.pem` property",
            );
        }
        let earlier = self.properties.get(name).or(self.inline_secrets.get(name));
        if earlier.is_some_and(|earlier| earlier.as_str() != Some(value)) {
            source.note(key, format_args!("replaces another value of `{name}`"));
        }
        if is_secret(name) {
            let source = self.hide(name, value);
            self.from_secrets
                .insert(name.into(), source["secretKeyRef"].clone());
        } else {
            self.properties.insert(name.into(), value.into());
        }
    }

    /// Sets a property from a `{secretKeyRef}`, if that is not null.
    pub fn refer(&mut self, name: &str, source: Json) {
        if !source.is_null() {
            self.properties.shift_remove(name);
            self.inline_secrets.shift_remove(name);
            self.from_secrets
                .insert(name.into(), source["secretKeyRef"].clone());
        }
    }

    /// Puts a value in the Secret, and gives its `{secretKeyRef}`.
    pub fn hide(&mut self, key: &str, value: &str) -> Json {
        self.inline_secrets.insert(key.into(), value.into());
        self.hub.with_suffix("login").secret(key)
    }

    pub fn finish(self, output: &mut Output) -> Result<()> {
        if !self.inline_secrets.is_empty() {
            output.add_body(
                "Secret",
                &self.hub.with_suffix("login"),
                json!({"stringData": self.inline_secrets}),
            )?;
        }
        let from: Vec<Json> = self
            .from_secrets
            .iter()
            .map(|(name, source)| json!({"name": name, "secretKeyRef": source}))
            .collect();
        let from = Some(from).filter(|from| !from.is_empty());
        let msk = self
            .msk_region
            .as_ref()
            .map(|region| json!({"region": region}));
        let kafka = json!({"properties": self.properties, "propertiesFrom": from, "mskIam": msk});
        output.add(
            "EventHub",
            &self.hub,
            json!({"kafka": kafka, "schemaRegistry": self.registry}),
        )
    }
}
