//! Ed25519 signatures and keyed digests, by OpenSSL.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::pkey::{Id, PKey, Private, Public};
use openssl::sign::{Signer, Verifier};
use serde::{Deserialize, Serialize};

use super::text::bom_length;
use crate::error::{Error, Result, failure, invalid};

/// Sets the digests' key apart from any other use of the signing key.
const DIGEST_LABEL: &[u8] = b"segmentry request digest";

/// Both are in base64.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Signed {
    /// The document's JSON, without this.
    pub payload: String,
    pub signature: String,
}

pub struct SigningKey(PKey<Private>);

pub struct PublicKey(PKey<Public>);

fn broken(error: ErrorStack) -> Error {
    failure!(Environment, "OpenSSL failed: {error}")
}

fn hmac(key: &[u8], mut content: impl Read) -> Result<Vec<u8>> {
    let key = PKey::hmac(key).map_err(broken)?;
    let mut digest = Signer::new(MessageDigest::sha256(), &key).map_err(broken)?;
    std::io::copy(&mut content, &mut digest)?;
    digest.sign_to_vec().map_err(broken)
}

impl SigningKey {
    pub fn from_pem(pem: &[u8]) -> Result<SigningKey> {
        // With no passphrase given, OpenSSL would ask the terminal for one.
        match PKey::private_key_from_pem_passphrase(&pem[bom_length(pem)..], b"") {
            Ok(key) if key.id() == Id::ED25519 => Ok(SigningKey(key)),
            _ => Err(invalid!(
                "it is not an Ed25519 private key in PKCS#8 PEM with no passphrase; make one with `openssl genpkey -algorithm ed25519`"
            )),
        }
    }

    fn sign(&self, message: &[u8]) -> Result<Vec<u8>> {
        Signer::new_without_digest(&self.0)
            .and_then(|mut signer| signer.sign_oneshot_to_vec(message))
            .map_err(broken)
    }

    pub fn seal(&self, document: &impl Serialize) -> Result<Signed> {
        let payload = serde_json::to_vec(document).unwrap_or_default();
        Ok(Signed {
            signature: BASE64_STANDARD.encode(self.sign(&payload)?),
            payload: BASE64_STANDARD.encode(payload),
        })
    }

    /// In hex. Without the signing key, no guess at the content can be checked against it.
    pub fn digest(&self, content: impl Read) -> Result<String> {
        let key = hmac(&self.0.raw_private_key().map_err(broken)?, DIGEST_LABEL)?;
        hmac(&key, content).map(hex::encode)
    }
}

impl PublicKey {
    pub fn from_pem(pem: &[u8]) -> Result<PublicKey> {
        match PKey::public_key_from_pem_passphrase(&pem[bom_length(pem)..], b"") {
            Ok(key) if key.id() == Id::ED25519 => Ok(PublicKey(key)),
            _ => Err(invalid!(
                "it is not an Ed25519 public key in PEM; get one with `openssl pkey -in key.pem -pubout`"
            )),
        }
    }

    pub fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        Verifier::new_without_digest(&self.0)
            .and_then(|mut verifier| verifier.verify_oneshot(signature, message))
            .unwrap_or(false)
    }
}

pub struct KeyPair {
    pub private_pem: Vec<u8>,
    pub public_pem: Vec<u8>,
}

impl KeyPair {
    pub fn generate() -> Result<KeyPair> {
        let key = PKey::generate_ed25519().map_err(broken)?;
        Ok(KeyPair {
            private_pem: key.private_key_to_pem_pkcs8().map_err(broken)?,
            public_pem: key.public_key_to_pem().map_err(broken)?,
        })
    }
}
