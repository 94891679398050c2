//! From EventHub, Storage and input directories to the settings of the layers below.

mod hub;
mod input;
mod storage;

pub(super) use self::hub::{kafka, registry};
pub(super) use self::input::InputSettings;
pub use self::storage::VOLUMES;
pub(super) use self::storage::{archive_location, open_archive};
use super::Inputs;
use crate::api::{Connection, Kind, SecretSource};
use crate::error::{Result, invalid};

/// A kind that only says where something is.
pub trait Connects: Kind<Progress = Connection> {
    /// Checks the spec, and gives where it points.
    fn check(&self, inputs: &Inputs) -> Result<String>;
}

fn secret_pair(
    inputs: &Inputs,
    names: &str,
    first: &Option<SecretSource>,
    second: &Option<SecretSource>,
) -> Result<Option<(String, String)>> {
    match (first, second) {
        (Some(first), Some(second)) => {
            Ok(inputs.secret(&first.secret_key_ref)?.zip(inputs.secret(&second.secret_key_ref)?))
        }
        (None, None) => Ok(None),
        _ => Err(invalid!("set both {names}, or neither")),
    }
}

fn check_url(url: &str) -> Result<()> {
    match url.split_once("://") {
        Some(("http" | "https", rest)) if rest.split('/').next().is_some_and(|host| host.contains('@')) => {
            Err(invalid!("put the login in a Secret, not in the URL"))
        }
        Some(("http" | "https", rest)) if !rest.is_empty() => Ok(()),
        _ => Err(invalid!("`{url}` must start with http:// or https://")),
    }
}
