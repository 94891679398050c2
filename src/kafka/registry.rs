//! A client for Confluent's schema registry API.

use crate::support::http::Endpoint;
use crate::table::decode::SchemaId;
use percent_encoding::utf8_percent_encode;
use reqwest::StatusCode;
use serde::Deserialize;

use crate::error::{Result, failure};
use crate::support::http::{self, HttpFailure, UNRESERVED};
use crate::table::decode::{SchemaReference, WriterSchema};

const MOST_REFERENCES: usize = 200;

#[derive(Clone)]
pub struct Registry {
    url: String,
    endpoint: Endpoint,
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
    pub fn new(url: &str, endpoint: Endpoint) -> Registry {
        Registry {
            url: url.trim_end_matches('/').into(),
            endpoint,
        }
    }

    /// None if the registry has no such schema.
    pub fn schema(&self, id: &SchemaId, topic: &str) -> Result<Option<WriterSchema>> {
        let path = match id {
            SchemaId::Number(number) => format!("schemas/ids/{number}"),
            SchemaId::Guid(guid) => format!("schemas/guids/{guid}"),
        };
        // An id outside the default context is found only by way of a subject that uses it.
        let mut paths = ["", "-value", "-key"].into_iter().map(|part| {
            if part.is_empty() {
                path.clone()
            } else {
                format!("{path}?subject={topic}{part}")
            }
        });
        let Some(root) = paths
            .find_map(|path| self.get(&path).transpose())
            .transpose()?
        else {
            return Ok(None);
        };
        let mut references = Vec::new();
        self.follow(&root, &mut references, &mut Vec::new())?;
        Ok(Some(WriterSchema {
            id: id.clone(),
            format: root.schema_type.unwrap_or("AVRO".into()),
            text: root.schema,
            references,
        }))
    }

    fn follow(
        &self,
        from: &Registered,
        found: &mut Vec<SchemaReference>,
        seen: &mut Vec<String>,
    ) -> Result<()> {
        for Reference {
            name,
            subject,
            version,
        } in from.references.iter().flatten()
        {
            if seen.contains(name) || seen.len() == MOST_REFERENCES {
                continue;
            }
            seen.push(name.clone());
            let path = format!(
                "subjects/{}/versions/{version}?deleted=true",
                utf8_percent_encode(subject, UNRESERVED)
            );
            let referred = self
                .get(&path)?
                .ok_or_else(|| failure!(BrokerUnavailable, "the schema registry lacks {path}"))?;
            self.follow(&referred, found, seen)?;
            found.push(SchemaReference {
                name: name.clone(),
                text: referred.schema,
            });
        }
        Ok(())
    }

    fn get(&self, path: &str) -> Result<Option<Registered>> {
        let failed = |cause: &dyn std::fmt::Display| {
            failure!(
                BrokerUnavailable,
                "the schema registry gave no schema: {cause}"
            )
        };
        match http::fetch(&self.endpoint, |client| {
            client.get(format!("{}/{path}", self.url))
        }) {
            Ok(body) => serde_json::from_slice(&body)
                .map(Some)
                .map_err(|error| failed(&error)),
            Err(HttpFailure::Status(StatusCode::NOT_FOUND)) => Ok(None),
            Err(error) => Err(failed(&error)),
        }
    }
}
