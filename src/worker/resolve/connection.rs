//! What EventHub and Storage share.

use super::resolver::Resolver;
use crate::api::{Connection, Kind, SecretSource};
use crate::error::{At, Result, invalid};
use crate::support::http::{Login, check_certificates};
use crate::support::signing::SigningKey;

/// A kind that only says where something is.
pub trait ConnectionKind: Kind<Progress = Connection> {
    /// Checks the spec, and gives where it points.
    fn check(&self, resolver: &Resolver) -> Result<String>;
}

pub fn secret_pair(
    resolver: &Resolver,
    names: &str,
    first: &Option<SecretSource>,
    second: &Option<SecretSource>,
) -> Result<Option<Login>> {
    match (first, second) {
        (Some(first), Some(second)) => {
            let name = resolver.secret(&first.secret_key_ref)?;
            let secret = resolver.secret(&second.secret_key_ref)?;
            Ok(name
                .zip(secret)
                .map(|(name, secret)| Login { name, secret }))
        }
        (None, None) => Ok(None),
        _ => Err(invalid!("set both {names}, or neither")),
    }
}

pub fn check_url(url: &str) -> Result<()> {
    match url.split_once("://") {
        Some(("http" | "https", rest))
            if rest
                .split('/')
                .next()
                .is_some_and(|host| host.contains('@')) =>
        {
            Err(invalid!("put the login in a Secret, not in the URL"))
        }
        Some(("http" | "https", rest)) if !rest.is_empty() => Ok(()),
        _ => Err(invalid!("`{url}` must start with http:// or https://")),
    }
}

pub fn secret(resolver: &Resolver, source: &Option<SecretSource>) -> Result<Option<String>> {
    source
        .as_ref()
        .map_or(Ok(None), |source| resolver.secret(&source.secret_key_ref))
}

pub fn signing_key(
    resolver: &Resolver,
    source: &Option<SecretSource>,
) -> Result<Option<SigningKey>> {
    let read = |pem: Option<String>| {
        pem.map(|pem| SigningKey::from_pem(pem.as_bytes()))
            .transpose()
    };
    secret(resolver, source).and_then(read).at("signingKeyFrom")
}

pub fn authority(resolver: &Resolver, source: &Option<SecretSource>) -> Result<Option<String>> {
    let pem = secret(resolver, source)?;
    pem.as_deref()
        .map(check_certificates)
        .transpose()
        .at("caCertificateFrom")?;
    Ok(pem)
}
