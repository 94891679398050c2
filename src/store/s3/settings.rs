//! Where a bucket is, and the client that reaches it.

use aws_sdk_s3::Client;
use aws_sdk_s3::config::retry::RetryConfig;
use aws_sdk_s3::config::{Credentials, RequestChecksumCalculation, ResponseChecksumValidation};

use crate::error::Result;
use crate::store::aws;
use crate::support::http::Login;

#[derive(Clone, Default)]
pub struct S3Settings {
    pub bucket: String,
    pub prefix: String,
    pub region: String,
    pub endpoint: Option<String>,
    pub force_path_style: Option<bool>,
    /// Without them, the AWS default chain applies.
    pub keys: Option<Login>,
    pub kms_key: Option<String>,
    /// For segments.
    pub storage_class: Option<String>,
    /// In PEM, trusted beside the system's.
    pub authority: Option<String>,
}

impl S3Settings {
    pub(super) async fn client(&self) -> Result<Client> {
        let mut loader = aws::config(&self.region, self.authority.as_deref())?;
        if let Some(Login { name: id, secret }) = &self.keys {
            loader = loader.credentials_provider(Credentials::new(
                id.trim(),
                secret.trim(),
                None,
                None,
                "Storage",
            ));
        }
        let shared = loader.load().await;
        let custom = self.endpoint.is_some()
            || shared.endpoint_url().is_some()
            || std::env::var_os("AWS_ENDPOINT_URL_S3").is_some();
        // Checksum trailers break several compatible stores. Content-MD5 works on all, and satisfies Object Lock.
        let mut config = aws_sdk_s3::config::Builder::from(&shared)
            .retry_config(RetryConfig::disabled())
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired)
            .force_path_style(self.force_path_style.unwrap_or(custom));
        if let Some(endpoint) = &self.endpoint {
            config = config.endpoint_url(endpoint);
        }
        Ok(Client::from_conf(config.build()))
    }
}
