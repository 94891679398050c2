//! Requests to a registry, and what their failures mean.

use percent_encoding::utf8_percent_encode;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::error::{Result, failure};
use crate::support::http::{self, Endpoint, HttpFailure, UNRESERVED};

const LONGEST_REASON: usize = 300;

#[derive(Clone)]
pub struct Registry {
    url: String,
    endpoint: Endpoint,
}

pub(super) fn escaped(subject: &str) -> String {
    utf8_percent_encode(subject, UNRESERVED).to_string()
}

impl Registry {
    pub fn new(url: &str, endpoint: Endpoint) -> Registry {
        Registry {
            url: url.trim_end_matches('/').into(),
            endpoint,
        }
    }

    /// None if the registry has no such thing.
    pub(super) fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        self.ask(Method::GET, path, None)
    }

    /// A conflict or an invalid schema is `Conflict`, and any other refusal `BrokerRefused`.
    pub(super) fn ask<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&Json>,
    ) -> Result<Option<T>> {
        let answer = http::fetch(&self.endpoint, |client| {
            let request = client.request(method, format!("{}/{path}", self.url));
            match body {
                Some(body) => request
                    .header(CONTENT_TYPE, "application/vnd.schemaregistry.v1+json")
                    .body(body.to_string()),
                None => request,
            }
        });
        let unavailable = |cause: &dyn std::fmt::Display| {
            failure!(
                BrokerUnavailable,
                "the schema registry gave no answer: {cause}"
            )
        };
        let (status, said) = match answer {
            Ok(answer) => {
                let json: &[u8] = if answer.is_empty() { b"null" } else { &answer };
                return serde_json::from_slice(json)
                    .map(Some)
                    .map_err(|error| unavailable(&error));
            }
            Err(HttpFailure::Status(status, said)) => (status, said),
            Err(error) => return Err(unavailable(&error)),
        };
        let said: Json = serde_json::from_slice(&said).unwrap_or_default();
        let words = said["message"]
            .as_str()
            .unwrap_or_default()
            .chars()
            .take(LONGEST_REASON);
        let words: String = words
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        let reason = format!("http status: {} {words}", status.as_u16());
        let reason = reason.trim_end();
        match status {
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::CONFLICT | StatusCode::UNPROCESSABLE_ENTITY => {
                Err(failure!(Conflict, "the schema registry refused: {reason}"))
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => {
                Err(unavailable(&reason))
            }
            _ if status.is_client_error() || status == StatusCode::NOT_IMPLEMENTED => Err(
                failure!(BrokerRefused, "the schema registry refused: {reason}"),
            ),
            _ => Err(unavailable(&reason)),
        }
    }
}
