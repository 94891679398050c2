//! Kannika has kinds of its own for a registry. Here it is part of an EventHub, and goes along with the records.

use serde_json::{Value as Json, json};

use super::connections::secret;
use crate::error::Result;
use crate::import::output::Output;
use crate::import::part::Part;

/// Our `schemaRegistry`.
pub fn connection(mut spec: Part, credentials: Option<Part>) -> Result<Json> {
    let mut confluent = spec.part("confluent");
    let (mut ours, mut tls) = (
        json!({"url": confluent.required("url")?}),
        confluent.part("sslConf"),
    );
    tls.take("enabled");
    let mut parts = vec![tls];
    if let Some(mut credentials) = credentials {
        parts.extend([credentials.part("httpBasic"), credentials.part("mTls")]);
    }
    for part in &mut parts {
        for (theirs, key) in [
            ("usernameFrom", "usernameFrom"),
            ("passwordFrom", "passwordFrom"),
            ("caCertificatePemFrom", "caCertificateFrom"),
            ("certificatePemFrom", "clientCertificateFrom"),
            ("privateKeyPemFrom", "clientKeyFrom"),
        ] {
            if let reference @ Json::Object(_) = secret(part, theirs) {
                ours[key] = reference;
            }
        }
    }
    Ok(ours)
}

/// Gives the registry to an EventHub that is in the output already.
pub fn attach(output: &mut Output, hub: &str, namespace: &Option<String>, registry: &Json) {
    let namespace = json!(output.namespace.as_ref().or(namespace.as_ref()));
    for manifest in &mut output.manifests {
        let metadata = &manifest["metadata"];
        let is_near = namespace.is_null()
            || metadata["namespace"].is_null()
            || metadata["namespace"] == namespace;
        if manifest["kind"] == "EventHub" && metadata["name"] == hub && is_near {
            manifest["spec"]["schemaRegistry"] = registry.clone();
        }
    }
}
