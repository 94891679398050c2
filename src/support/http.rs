//! Small HTTP requests, for callers that block: the schema registry and token endpoints.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
use reqwest::{Certificate, Client, Identity, RequestBuilder, StatusCode};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::error::{Result, causes, invalid};

/// What a URL takes unescaped in a path segment or a query value.
pub const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

const TIMEOUT: Duration = Duration::from_secs(5);
const LARGEST_ANSWER: usize = 10 << 20;

/// How to reach one server.
#[derive(Clone, Default)]
pub struct Endpoint {
    pub sign_in: Option<SignIn>,
    /// In PEM, trusted beside the system's.
    pub authority: Option<String>,
    /// A client certificate and its key, in PEM.
    pub identity: Option<String>,
    /// Made at its first use, since that reads the system's certificates.
    pub client: Arc<OnceLock<Result<Client, String>>>,
}

#[derive(Clone)]
pub enum SignIn {
    Basic(Login),
    Bearer(String),
}

impl Endpoint {
    fn connect(&self) -> reqwest::Result<Client> {
        let mut builder = Client::builder().timeout(TIMEOUT);
        if let Some(pem) = &self.authority {
            builder = builder.tls_certs_merge(Certificate::from_pem_bundle(pem.as_bytes())?);
        }
        if let Some(pem) = &self.identity {
            builder = builder.identity(Identity::from_pem(pem.as_bytes())?);
        }
        builder.build()
    }
}

/// The TLS libraries take text with no certificate for an empty list, or panic on it.
pub fn check_certificates(pem: &str) -> Result<()> {
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    let is_usable = |certificate: Result<CertificateDer, _>| {
        certificate.is_ok_and(|certificate| RootCertStore::empty().add(certificate).is_ok())
    };
    if !certificates.is_empty() && certificates.into_iter().all(is_usable) {
        return Ok(());
    }
    Err(invalid!(
        "the authority must be one or more certificates in PEM, from `-----BEGIN CERTIFICATE-----`"
    ))
}

/// A user name and its password, or a key's id and its secret.
#[derive(Clone)]
pub struct Login {
    pub name: String,
    pub secret: String,
}

#[derive(Debug, thiserror::Error)]
pub enum HttpFailure {
    #[error("http status: {}", .0.as_u16())]
    /// With the start of the answer.
    Status(StatusCode, Vec<u8>),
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
    endpoint: &Endpoint,
    build: impl FnOnce(&Client) -> RequestBuilder,
) -> Result<Vec<u8>, HttpFailure> {
    let client = endpoint
        .client
        .get_or_init(|| endpoint.connect().map_err(|error| causes(&error)));
    let request = build(
        client
            .as_ref()
            .map_err(|cause| HttpFailure::NoAnswer(cause.clone()))?,
    );
    let request = match &endpoint.sign_in {
        Some(SignIn::Basic(login)) => request.basic_auth(&login.name, Some(&login.secret)),
        Some(SignIn::Bearer(token)) => request.bearer_auth(token),
        None => request,
    };
    tokio::runtime::Handle::current().block_on(async {
        let (mut response, mut body) = (request.send().await?, Vec::new());
        if !response.status().is_success() {
            let said = response.chunk().await.ok().flatten().unwrap_or_default();
            return Err(HttpFailure::Status(response.status(), said.into()));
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
