//! AWS configuration, shared by S3 and MSK sign-in.

use std::time::Duration;

use aws_config::timeout::TimeoutConfig;
use aws_config::{ConfigLoader, Region};
use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};

use crate::error::{At, Result, invalid};
use crate::support::http::check_certificates;

/// `authority` is a certificate in PEM, to trust beside the system's and that of `AWS_CA_BUNDLE`.
pub fn config(region: &str, authority: Option<&str>) -> Result<ConfigLoader> {
    let bundle = std::env::var_os("AWS_CA_BUNDLE")
        .map(std::fs::read_to_string)
        .transpose()
        .at("AWS_CA_BUNDLE")?;
    let mut trusted = TrustStore::default();
    for pem in authority.into_iter().chain(bundle.as_deref()) {
        check_certificates(pem)?;
        trusted.add_pem_certificate(pem);
    }
    let tls = TlsContext::builder()
        .with_trust_store(trusted)
        .build()
        .map_err(|error| invalid!("{error}"))?;
    let http = aws_smithy_http_client::Builder::new().build_with_connector_fn(
        move |settings, components| {
            let mut connector = Connector::builder().proxy_config(ProxyConfig::from_env());
            connector.set_connector_settings(settings.cloned());
            connector.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
            connector
                .tls_provider(Provider::Rustls(CryptoMode::Ring))
                .tls_context(tls.clone())
                .build()
        },
    );
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(5))
        .operation_attempt_timeout(Duration::from_secs(120))
        .build();
    Ok(aws_config::from_env()
        .http_client(http)
        .region(Region::new(region.to_owned()))
        .timeout_config(timeouts))
}
