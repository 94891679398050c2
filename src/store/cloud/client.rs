//! The two object_store clients, and the one request that they lack: a conditional DELETE.

use std::time::Duration;

use object_store::azure::{AzureAuthorizer, AzureConfigKey, MicrosoftAzure, MicrosoftAzureBuilder};
use object_store::client::{HttpClient, HttpConnector, HttpRequestBody, ReqwestConnector};
use object_store::gcp::{GoogleCloudStorage, GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::list::PaginatedListStore;
use object_store::path::Path;
use object_store::{BackoffConfig, ClientOptions, ObjectStore, RetryConfig};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::errors::{explain, from_answer};
use super::settings::{CloudSettings, Provider, check_account};
use crate::error::{Error, Result, causes, failure, invalid};
use crate::support::clock::Backoff;
use crate::support::text::bom_length;

/// A whole segment goes in one request.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);
/// Together these outlast the second for which Google may refuse another write to an object.
const RETRIES: usize = 5;
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(2);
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
        })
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
        let mut backoff = Backoff::new(FIRST_WAIT, LONGEST_WAIT);
        for _ in 0..RETRIES {
            match self.delete_once(path, expected).await {
                Err(error) if error.is_transient() => {}
                outcome => return outcome,
            }
            backoff.wait().await;
        }
        self.delete_once(path, expected).await
    }

    async fn delete_once(&self, path: &Path, expected: Option<&str>) -> Result<bool> {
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

fn retries() -> RetryConfig {
    let backoff = BackoffConfig {
        init_backoff: FIRST_WAIT,
        max_backoff: LONGEST_WAIT,
        base: 2.0,
    };
    RetryConfig {
        backoff,
        max_retries: RETRIES,
        retry_timeout: REQUEST_TIMEOUT,
    }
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
