//! A client for Confluent's schema registry API.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::utf8_percent_encode;
use serde::Deserialize;
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

use super::tokens::UNRESERVED;
use crate::error::{Result, failure};
use crate::table::decode::WriterSchema;

const MOST_REFERENCES: usize = 200;

pub(super) fn http_agent() -> Agent {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    Agent::config_builder().timeout_global(Some(Duration::from_secs(5))).tls_config(tls).build().into()
}

pub(super) fn basic_authorization(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

#[derive(Clone)]
pub struct Registry {
    url: String,
    authorization: Option<String>,
    agent: Agent,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registered {
    schema: String,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

impl Registry {
    pub fn new(url: &str, login: Option<(String, String)>) -> Registry {
        let authorization = login.map(|(user, password)| basic_authorization(&user, &password));
        Registry { url: url.trim_end_matches('/').into(), authorization, agent: http_agent() }
    }

    /// None if the registry has no such schema.
    pub fn schema(&self, id: u32) -> Result<Option<WriterSchema>> {
        let Some(root) = self.get(&format!("schemas/ids/{id}"))? else { return Ok(None) };
        let mut references = Vec::new();
        self.follow(&root, &mut references, &mut Vec::new())?;
        Ok(Some(WriterSchema { id, format: root.schema_type.unwrap_or("AVRO".into()), text: root.schema, references }))
    }

    fn follow(&self, from: &Registered, found: &mut Vec<(String, String)>, seen: &mut Vec<String>) -> Result<()> {
        for Reference { name, subject, version } in from.references.iter().flatten() {
            if seen.contains(name) || seen.len() == MOST_REFERENCES {
                continue;
            }
            seen.push(name.clone());
            let path = format!("subjects/{}/versions/{version}?deleted=true", utf8_percent_encode(subject, UNRESERVED));
            let referred =
                self.get(&path)?.ok_or_else(|| failure!(BrokerUnavailable, "the schema registry lacks {path}"))?;
            self.follow(&referred, found, seen)?;
            found.push((name.clone(), referred.schema));
        }
        Ok(())
    }

    fn get(&self, path: &str) -> Result<Option<Registered>> {
        let mut request = self.agent.get(format!("{}/{path}", self.url));
        if let Some(authorization) = &self.authorization {
            request = request.header("Authorization", authorization);
        }
        let failed =
            |cause: &dyn std::fmt::Display| failure!(BrokerUnavailable, "the schema registry gave no schema: {cause}");
        match request.call().and_then(|mut response| response.body_mut().read_to_vec()) {
            Ok(body) => serde_json::from_slice(&body).map(Some).map_err(|error| failed(&error)),
            Err(ureq::Error::StatusCode(404)) => Ok(None),
            Err(error) => Err(failed(&error)),
        }
    }
}
