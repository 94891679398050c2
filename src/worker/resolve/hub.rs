//! An EventHub's Kafka and schema registry.

use std::sync::Arc;

use kube::ResourceExt;
use serde_json::Value as Json;

use super::connection::{ConnectionKind, authority, check_url, secret, secret_pair};
use super::resolver::Resolver;
use crate::api::{EventHub, SchemaRegistry};
use crate::error::{At, Result, invalid};
use crate::kafka::{KafkaSettings, Registry, check_property};
use crate::support::http::{Endpoint, SignIn};

impl ConnectionKind for EventHub {
    fn check(&self, resolver: &Resolver) -> Result<String> {
        registry(self, resolver)?;
        Ok(kafka(self, resolver)?.servers().into())
    }
}

pub fn kafka(hub: &EventHub, resolver: &Resolver) -> Result<Arc<KafkaSettings>> {
    let (spec, place) = (&hub.spec.kafka, format!("EventHub `{}`", hub.name_any()));
    let mut settings = KafkaSettings {
        msk_region: spec.msk_iam.as_ref().map(|msk| msk.region.clone()),
        ..KafkaSettings::default()
    };
    for (name, value) in &spec.properties {
        let value = match value {
            Json::String(text) => text.clone(),
            Json::Bool(_) | Json::Number(_) => value.to_string(),
            _ => {
                return Err(invalid!(
                    "{place}: kafka.properties: `{name}` must be text, a number, or true or false"
                ));
            }
        };
        check_property(name, Some(&value)).at(format_args!("{place}: kafka.properties"))?;
        settings.properties.insert(name.clone(), value);
    }
    for property in &spec.properties_from {
        check_property(&property.name, None).at(format_args!("{place}: kafka.propertiesFrom"))?;
        let value = resolver
            .secret(&property.secret_key_ref)
            .at(&place)?
            .unwrap_or("(in a Secret)".into());
        if settings
            .properties
            .insert(property.name.clone(), value)
            .is_some()
        {
            return Err(invalid!("{place}: `{}` is set twice", property.name));
        }
    }
    if settings.servers().trim().is_empty() {
        return Err(invalid!(
            "{place}: kafka.properties needs `bootstrap.servers`"
        ));
    }
    Ok(Arc::new(settings))
}

pub fn registry(hub: &EventHub, resolver: &Resolver) -> Result<Option<Registry>> {
    let resolve = |registry: &SchemaRegistry| {
        check_url(&registry.url)?;
        if registry.bearer_token_from.is_some() && registry.username_from.is_some() {
            return Err(invalid!("set only one of usernameFrom and bearerTokenFrom"));
        }
        let login = secret_pair(
            resolver,
            "usernameFrom and passwordFrom",
            &registry.username_from,
            &registry.password_from,
        )?;
        let identity = secret_pair(
            resolver,
            "clientCertificateFrom and clientKeyFrom",
            &registry.client_certificate_from,
            &registry.client_key_from,
        )?;
        let endpoint = Endpoint {
            sign_in: login
                .map(SignIn::Basic)
                .or(secret(resolver, &registry.bearer_token_from)?.map(SignIn::Bearer)),
            authority: authority(resolver, &registry.ca_certificate_from)?,
            identity: identity.map(|pair| format!("{}\n{}", pair.name, pair.secret)),
            ..Endpoint::default()
        };
        Ok(Registry::new(&registry.url, endpoint))
    };
    hub.spec
        .schema_registry
        .as_ref()
        .map(resolve)
        .transpose()
        .at(format_args!(
            "EventHub `{}`: schemaRegistry",
            hub.name_any()
        ))
}
