//! The two object_store clients, and the one request that they lack: a conditional DELETE.

use std::time::Duration;

use object_store::azure::{AzureAuthorizer, AzureConfigKey, MicrosoftAzure, MicrosoftAzureBuilder};
use object_store::client::{HttpClient, HttpConnector, HttpRequestBody, ReqwestConnector};
use object_store::gcp::{GoogleCloudStorage, GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::list::PaginatedListStore;
use object_store::path::Path;
use object_store::{ClientOptions, ObjectStore, RetryConfig};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::errors::{explain, from_answer};
use super::settings::{CloudSettings, Provider, check_account};
use crate::error::{Error, Result, causes, failure, invalid};
use crate::support::text::bom_length;

/// A whole segment goes in one request.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

enum Service {
    Gcs(GoogleCloudStorage),
    Azure {
        store: MicrosoftAzure,
        account: String,
    },
}

pub(super) struct Client {
    service: Service,
    http: HttpClient,
    bucket_url: String,
    /// Where Google's JSON API describes the bucket.
    policy_url: Option<String>,
}

impl Client {
    pub fn connect(settings: &CloudSettings) -> Result<Client> {
        settings.check_names()?;
        match &settings.provider {
            Provider::Gcs {
                service_account_key,
            } => Client::gcs(settings, service_account_key.as_deref()),
            Provider::Azure {
                account,
                access_key,
                sas_token,
            } => Client::azure(
                settings,
                account.clone(),
                access_key.as_deref(),
                sas_token.as_deref(),
            ),
        }
    }

    fn gcs(settings: &CloudSettings, key: Option<&str>) -> Result<Client> {
        let builder = match key {
            Some(key) => GoogleCloudStorageBuilder::new().with_service_account_key(as_typed(key)),
            None => GoogleCloudStorageBuilder::from_env(),
        };
        let keys = [
            GoogleConfigKey::ServiceAccount,
            GoogleConfigKey::ServiceAccountKey,
            GoogleConfigKey::ApplicationCredentials,
        ];
        let has_user_login = std::env::home_dir().is_some_and(|home| {
            home.join(".config/gcloud/application_default_credentials.json")
                .is_file()
        });
        check_metadata_allowed(
            has_user_login
                || keys
                    .iter()
                    .any(|key| builder.get_config_value(key).is_some()),
            "gcs.serviceAccountKeyFrom",
        )?;
        let endpoint = settings
            .endpoint
            .clone()
            .or(builder.get_config_value(&GoogleConfigKey::BaseUrl));
        let (endpoint, options, http) = transport(
            endpoint
                .as_deref()
                .unwrap_or("https://storage.googleapis.com"),
        )?;
        let builder = builder
            .with_bucket_name(&settings.bucket)
            .with_base_url(&endpoint);
        // A parser's message may quote the key.
        let store = builder.with_client_options(options).with_retry(retries()).build().map_err(|error| match key {
            Some(_) => invalid!("gcs.serviceAccountKeyFrom: it must hold a service account's whole JSON key file"),
            None => invalid!("the Google credentials of this environment cannot be used: {}", causes(&error)),
        })?;
        Ok(Client {
            service: Service::Gcs(store),
            http,
            bucket_url: format!("{endpoint}/{}", settings.bucket),
            policy_url: Some(format!("{endpoint}/storage/v1/b/{}", settings.bucket)),
        })
    }

    fn azure(
        settings: &CloudSettings,
        account: Option<String>,
        key: Option<&str>,
        sas: Option<&str>,
    ) -> Result<Client> {
        let (builder, advice) = match (key, sas) {
            (Some(key), _) => (
                MicrosoftAzureBuilder::new().with_access_key(as_typed(key)),
                "azure.accessKeyFrom: it must hold only the account key, in base64, and not a connection string",
            ),
            (None, Some(sas)) if !sas.contains("sig=") || sas.contains("://") => {
                return Err(invalid!(
                    "azure.sasTokenFrom: it must hold only the token, which has `sig=`, and no URL"
                ));
            }
            (None, Some(sas)) => (
                MicrosoftAzureBuilder::new().with_config(AzureConfigKey::SasKey, as_typed(sas)),
                "azure.sasTokenFrom: it must be `name=value` pairs with `&` between them",
            ),
            (None, None) => (
                MicrosoftAzureBuilder::from_env().with_use_emulator(false),
                "the credentials in the AZURE_* variables are malformed",
            ),
        };
        let account = account.or(builder.get_config_value(&AzureConfigKey::AccountName)).ok_or_else(|| {
            invalid!("no storage account is named: set AZURE_STORAGE_ACCOUNT_NAME, or inputStorage for input files")
        })?;
        check_account(&account)?;
        let has = |key: AzureConfigKey| builder.get_config_value(&key).is_some();
        let has_application = has(AzureConfigKey::ClientId)
            && has(AzureConfigKey::AuthorityId)
            && (has(AzureConfigKey::ClientSecret) || has(AzureConfigKey::FederatedTokenFile));
        let uses_cli = builder
            .get_config_value(&AzureConfigKey::UseAzureCli)
            .is_some_and(|asked| asked == "true");
        let has_key = [
            AzureConfigKey::AccessKey,
            AzureConfigKey::SasKey,
            AzureConfigKey::Token,
        ]
        .into_iter()
        .any(has);
        check_metadata_allowed(
            has_key || has_application || uses_cli,
            "azure.accessKeyFrom or sasTokenFrom",
        )?;
        let endpoint = settings
            .endpoint
            .clone()
            .or(builder.get_config_value(&AzureConfigKey::Endpoint));
        let (endpoint, options, http) = transport(
            &endpoint.unwrap_or_else(|| format!("https://{account}.blob.core.windows.net")),
        )?;
        let bucket_url = format!("{endpoint}/{}", settings.bucket);
        let builder = builder
            .with_account(&account)
            .with_container_name(&settings.bucket)
            .with_endpoint(endpoint);
        let store = builder
            .with_client_options(options)
            .with_retry(retries())
            .build();
        let store = store.map_err(|_| invalid!("{advice}"))?;
        Ok(Client {
            service: Service::Azure { store, account },
            http,
            bucket_url,
            policy_url: None,
        })
    }

    /// Whether Google's bucket has soft delete on, which no answer about an object shows.
    pub async fn soft_deletes(&self) -> Result<bool> {
        let (Service::Gcs(store), Some(url)) = (&self.service, &self.policy_url) else {
            return Ok(false);
        };
        let credential = store
            .credentials()
            .get_credential()
            .await
            .map_err(|error| explain(&error))?;
        let request = http::Request::get(url)
            .header("authorization", format!("Bearer {}", credential.bearer));
        let sent = self
            .http
            .execute(request.body(HttpRequestBody::empty()).map_err(malformed)?)
            .await;
        let (head, body) = sent
            .map_err(|error| failure!(StorageUnavailable, "{}", causes(&error)))?
            .into_parts();
        let body = body
            .bytes()
            .await
            .map_err(|error| failure!(StorageUnavailable, "{}", causes(&error)))?;
        match head.status.as_u16() {
            200 => {
                let bucket: serde_json::Value = serde_json::from_slice(&body)
                    .map_err(|_| failure!(StorageRefused, "its answer is not JSON"))?;
                let seconds = &bucket["softDeletePolicy"]["retentionDurationSeconds"];
                Ok(!(seconds.is_null() || seconds == "0" || seconds == 0))
            }
            // Another server that speaks the XML API has no such policy.
            400 | 404 | 501 if !url.contains(".googleapis.com") => Ok(false),
            404 => Err(failure!(StorageRefused, "HTTP 404")),
            status => Err(from_answer(status, "")),
        }
    }

    pub fn objects(&self) -> &dyn ObjectStore {
        match &self.service {
            Service::Gcs(store) => store,
            Service::Azure { store, .. } => store,
        }
    }

    pub fn listings(&self) -> &dyn PaginatedListStore {
        match &self.service {
            Service::Gcs(store) => store,
            Service::Azure { store, .. } => store,
        }
    }

    /// NotFound if the object is missing, or its tag is not `expected`. Gives true if Azure only soft-deleted it.
    pub async fn delete(&self, path: &Path, expected: Option<&str>) -> Result<bool> {
        let url = format!(
            "{}/{}",
            self.bucket_url,
            utf8_percent_encode(path.as_ref(), ESCAPED)
        );
        let mut request = http::Request::delete(url).header("content-length", "0");
        if let Some(tag) = expected {
            let gcs = matches!(self.service, Service::Gcs(_));
            request = request.header(
                if gcs {
                    "x-goog-if-generation-match"
                } else {
                    "if-match"
                },
                tag,
            );
        }
        let request = match &self.service {
            Service::Gcs(store) => {
                let credential = store
                    .credentials()
                    .get_credential()
                    .await
                    .map_err(|error| explain(&error))?;
                let request =
                    request.header("authorization", format!("Bearer {}", credential.bearer));
                request.body(HttpRequestBody::empty()).map_err(malformed)?
            }
            Service::Azure { store, account } => {
                let credential = store
                    .credentials()
                    .get_credential()
                    .await
                    .map_err(|error| explain(&error))?;
                // A snapshot holds the same records.
                let request = request.header("x-ms-delete-snapshots", "include");
                let mut request = request.body(HttpRequestBody::empty()).map_err(malformed)?;
                let signed = AzureAuthorizer::new(&credential, account).try_authorize(&mut request);
                signed.map_err(|error| explain(&error))?;
                request
            }
        };
        let sent = self.http.execute(request).await;
        let (head, body) = sent
            .map_err(|error| failure!(StorageUnavailable, "{}", causes(&error)))?
            .into_parts();
        let body = body.bytes().await.unwrap_or_default();
        if !head.status.is_success() {
            return Err(from_answer(
                head.status.as_u16(),
                &String::from_utf8_lossy(&body),
            ));
        }
        Ok(head
            .headers
            .get("x-ms-delete-type-permanent")
            .is_some_and(|permanent| permanent.as_bytes() == b"false"))
    }
}

fn malformed(error: http::Error) -> Error {
    failure!(StorageRefused, "the request cannot be made: {error}")
}

/// Without what an editor adds to a file.
fn as_typed(secret: &str) -> &str {
    secret[bom_length(secret.as_bytes())..].trim()
}

/// The store has its own policy.
fn retries() -> RetryConfig {
    RetryConfig {
        max_retries: 0,
        ..RetryConfig::default()
    }
}

/// With no other way to sign in, the library would ask the node for its identity.
fn check_metadata_allowed(has_credentials: bool, field: &str) -> Result<()> {
    if !has_credentials
        && std::env::var("AWS_EC2_METADATA_DISABLED")
            .is_ok_and(|disabled| disabled.eq_ignore_ascii_case("true"))
    {
        return Err(invalid!(
            "it has no credentials, and disableInstanceMetadata (AWS_EC2_METADATA_DISABLED) forbids asking the metadata service; set {field}"
        ));
    }
    Ok(())
}

/// Gives the endpoint without a closing `/`. It is checked here, since object_store panics on one that is no URL.
fn transport(endpoint: &str) -> Result<(String, ClientOptions, HttpClient)> {
    let usable = |url: &reqwest::Url| {
        matches!(url.scheme(), "http" | "https")
            && url.query().is_none()
            && url.fragment().is_none()
            && url.as_str().parse::<http::Uri>().is_ok()
    };
    let url = reqwest::Url::parse(endpoint).ok().filter(usable);
    let url = url.ok_or_else(|| {
        invalid!("the endpoint must be an http:// or https:// URL with no `?` or `#`")
    })?;
    let options = ClientOptions::new()
        .with_allow_http(url.scheme() == "http")
        .with_timeout(REQUEST_TIMEOUT);
    let http = ReqwestConnector::default().connect(&options);
    let http =
        http.map_err(|error| failure!(Environment, "cannot set HTTP up: {}", causes(&error)))?;
    Ok((url.as_str().trim_end_matches('/').to_owned(), options, http))
}
