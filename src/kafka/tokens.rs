//! Tokens for SASL OAUTHBEARER: from an OIDC provider, or signed for Amazon MSK.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{
    SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign,
};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::utf8_percent_encode;

use crate::error::{Result, failure, invalid};
use crate::support::http::{self, Endpoint, Login, SignIn, UNRESERVED};

/// librdkafka's own OIDC client needs libcurl, so these are handled here.
pub const OIDC_PROPERTIES: [&str; 6] = [
    "sasl.oauthbearer.method",
    "sasl.oauthbearer.client.id",
    "sasl.oauthbearer.client.secret",
    "sasl.oauthbearer.token.endpoint.url",
    "sasl.oauthbearer.scope",
    "sasl.oauthbearer.extensions",
];
const MSK_TOKEN_LIFE: Duration = Duration::from_secs(900);

pub enum TokenSource {
    Oidc {
        url: String,
        client: Endpoint,
        scope: Option<String>,
        extensions: Vec<String>,
    },
    Msk {
        region: String,
        runtime: tokio::runtime::Handle,
    },
}

pub struct Token {
    pub value: String,
    pub life: Duration,
    /// Keys and values in turn.
    pub extensions: Vec<String>,
}

impl TokenSource {
    pub fn of(
        properties: &BTreeMap<String, String>,
        msk_region: Option<&String>,
    ) -> Result<Option<TokenSource>> {
        if let Some(region) = msk_region {
            return Ok(Some(TokenSource::Msk {
                region: region.clone(),
                runtime: tokio::runtime::Handle::current(),
            }));
        }
        let [method, id, secret, url, scope, extensions] =
            OIDC_PROPERTIES.map(|name| properties.get(name));
        let oidc = method.is_some_and(|method| method.eq_ignore_ascii_case("oidc"));
        match (oidc, id, secret, url) {
            (false, None, None, None) if scope.or(extensions).is_none() => Ok(None),
            (true, Some(id), Some(secret), Some(url)) => Ok(Some(TokenSource::Oidc {
                url: url.clone(),
                client: Endpoint {
                    sign_in: Some(SignIn::Basic(Login {
                        name: id.clone(),
                        secret: secret.clone(),
                    })),
                    authority: properties
                        .get("https.ca.pem")
                        .or(properties.get("ssl.ca.pem"))
                        .cloned(),
                    ..Endpoint::default()
                },
                scope: scope.cloned(),
                extensions: extensions
                    .iter()
                    .flat_map(|all| all.split([',', '=']))
                    .map(|part| part.trim().into())
                    .collect(),
            })),
            _ => Err(invalid!(
                "OAUTHBEARER needs sasl.oauthbearer.method: oidc, with .client.id, .client.secret and .token.endpoint.url"
            )),
        }
    }

    pub fn fetch(&self) -> Result<Token> {
        match self {
            TokenSource::Oidc {
                url,
                client,
                scope,
                extensions,
            } => oidc_token(url, client, scope.as_deref(), extensions.clone()),
            TokenSource::Msk { region, runtime } => {
                let credentials = runtime.block_on(aws_credentials(region))?;
                // A token dies with the credentials that signed it.
                let left = credentials
                    .expiry()
                    .and_then(|expiry| expiry.duration_since(SystemTime::now()).ok());
                let life = left.unwrap_or(MSK_TOKEN_LIFE).min(MSK_TOKEN_LIFE);
                Ok(Token {
                    value: msk_token(region, credentials, SystemTime::now())?,
                    life,
                    extensions: Vec::new(),
                })
            }
        }
    }
}

fn oidc_token(
    url: &str,
    client: &Endpoint,
    scope: Option<&str>,
    extensions: Vec<String>,
) -> Result<Token> {
    let mut form = vec![("grant_type", "client_credentials")];
    form.extend(scope.map(|scope| ("scope", scope)));
    let body = http::fetch(client, |http| http.post(url).form(&form)).map_err(|error| {
        failure!(
            BrokerUnavailable,
            "the token endpoint {url} gave no token: {error}"
        )
    })?;
    let answer: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
    let value = answer["access_token"]
        .as_str()
        .ok_or_else(|| failure!(BrokerRefused, "{url} gave no access_token"))?;
    let life = Duration::from_secs(answer["expires_in"].as_u64().unwrap_or(300).min(86_400));
    Ok(Token {
        value: value.into(),
        life,
        extensions,
    })
}

async fn aws_credentials(region: &str) -> Result<Credentials> {
    let missing = |cause: &dyn std::fmt::Display| {
        failure!(BrokerUnavailable, "no AWS credentials for MSK: {cause}")
    };
    let provider = crate::store::aws::config(region, None)?
        .load()
        .await
        .credentials_provider();
    provider
        .ok_or_else(|| missing(&"no provider"))?
        .provide_credentials()
        .await
        .map_err(|error| missing(&error))
}

/// A presigned URL for the action `kafka-cluster:Connect`, in base64.
fn msk_token(region: &str, credentials: Credentials, now: SystemTime) -> Result<String> {
    let mut url = format!("https://kafka.{region}.amazonaws.com/?Action=kafka-cluster%3AConnect");
    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(MSK_TOKEN_LIFE);
    let identity = credentials.into();
    let builder = aws_sigv4::sign::v4::SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name("kafka-cluster");
    let unsignable = |cause: &dyn std::fmt::Display| invalid!("mskIam.region `{region}`: {cause}");
    let parameters = builder
        .time(now)
        .settings(settings)
        .build()
        .map_err(|error| unsignable(&error))?;
    let request = SignableRequest::new("GET", &url, std::iter::empty(), SignableBody::Bytes(&[]));
    let signed = request
        .and_then(|request| sign(request, &parameters.into()))
        .map_err(|error| unsignable(&error))?;
    for (name, value) in signed.output().params() {
        url += &format!("&{name}={}", utf8_percent_encode(value, UNRESERVED));
    }
    Ok(BASE64_URL_SAFE_NO_PAD.encode(url + "&User-Agent=segmentry"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected signature is what botocore's SigV4QueryAuth gives for the same request, keys and time.
    #[test]
    fn msk_token_is_a_presigned_connect_request() {
        let credentials =
            Credentials::new("AKIDEXAMPLE", "secret", Some("a/b+c".into()), None, "test");
        let token = msk_token(
            "eu-west-1",
            credentials,
            SystemTime::UNIX_EPOCH + Duration::from_secs(1_767_225_600),
        )
        .unwrap();
        let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token).unwrap()).unwrap();
        let (address, query) = url.split_once('?').unwrap();
        let mut parameters: Vec<&str> = query.split('&').collect();
        parameters.sort();
        assert_eq!(address, "https://kafka.eu-west-1.amazonaws.com/");
        assert_eq!(
            parameters,
            [
                "Action=kafka-cluster%3AConnect",
                "User-Agent=segmentry",
                "X-Amz-Algorithm=AWS4-HMAC-SHA256",
                "X-Amz-Credential=AKIDEXAMPLE%2F20260101%2Feu-west-1%2Fkafka-cluster%2Faws4_request",
                "X-Amz-Date=20260101T000000Z",
                "X-Amz-Expires=900",
                "X-Amz-Security-Token=a%2Fb%2Bc",
                "X-Amz-Signature=723dc95c230b4abb9985f3f4ecfad9a99bba1bec2675158684196a9ed6a358cc",
                "X-Amz-SignedHeaders=host",
            ]
        );
    }
}
