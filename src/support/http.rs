//! Small HTTP requests, for callers that block: the schema registry and token endpoints.

use std::sync::LazyLock;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
use reqwest::{Client, RequestBuilder, StatusCode};

use crate::error::{Result, causes};

/// What a URL takes unescaped in a path segment or a query value.
pub const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

const TIMEOUT: Duration = Duration::from_secs(5);
const LARGEST_ANSWER: usize = 10 << 20;

/// Made at its first use, since that reads the system's certificates.
static CLIENT: LazyLock<reqwest::Result<Client>> =
    LazyLock::new(|| Client::builder().timeout(TIMEOUT).build());

/// A user name and its password, or a key's id and its secret.
#[derive(Clone)]
pub struct Login {
    pub name: String,
    pub secret: String,
}

#[derive(Debug, thiserror::Error)]
pub enum HttpFailure {
    #[error("http status: {}", .0.as_u16())]
    Status(StatusCode),
    #[error("{0}")]
    NoAnswer(String),
}

impl From<reqwest::Error> for HttpFailure {
    fn from(error: reqwest::Error) -> HttpFailure {
        HttpFailure::NoAnswer(causes(&error.without_url()))
    }
}

/// Gives the body of a successful answer. Call it within `cores::blocking`.
pub fn fetch(
    login: Option<&Login>,
    build: impl FnOnce(&Client) -> RequestBuilder,
) -> Result<Vec<u8>, HttpFailure> {
    let mut request = build(
        CLIENT
            .as_ref()
            .map_err(|error| HttpFailure::NoAnswer(causes(error)))?,
    );
    if let Some(login) = login {
        request = request.basic_auth(&login.name, Some(&login.secret));
    }
    tokio::runtime::Handle::current().block_on(async {
        let (mut response, mut body) = (request.send().await?, Vec::new());
        if !response.status().is_success() {
            return Err(HttpFailure::Status(response.status()));
        }
        while let Some(chunk) = response.chunk().await? {
            body.extend(chunk);
            if body.len() > LARGEST_ANSWER {
                return Err(HttpFailure::NoAnswer("its answer is over 10 MiB".into()));
            }
        }
        Ok(body)
    })
}
