//! The objects in `uploads/`, by which a sweep cancels uploads, and tells them from segments that were committed.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::names::{self, file_name};
use crate::error::{Result, failure};
use crate::store::Entry;

const EXTENSION: &str = ".marker";
/// What a marker of several uploads is called, in place of a segment's label.
const SHARED: &str = "shared";

/// The store's id of each upload, by its segment's name. The names have one [stamp](names::stamp).
pub type Uploads = BTreeMap<String, String>;

#[derive(Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Marker {
    pub name: String,
    /// It stays until all of these are committed.
    pub objects: BTreeSet<String>,
}

impl Marker {
    /// The objects must have one stamp.
    pub fn of(objects: BTreeSet<String>) -> Marker {
        let first = objects.first().map_or("", String::as_str);
        let name = match objects.len() {
            1 => format!("{first}{EXTENSION}"),
            _ => format!(
                "{SHARED}.{}{EXTENSION}",
                names::stamp(first).unwrap_or_default()
            ),
        };
        Marker { name, objects }
    }

    pub fn encode(uploads: &Uploads) -> Bytes {
        match &Vec::from_iter(uploads.values())[..] {
            [id] => id.to_string().into(),
            _ => serde_json::json!(uploads).to_string().into(),
        }
    }

    pub fn decode(key: &str, stored: &[u8]) -> Result<Uploads> {
        match Marker::only_object(key) {
            Some(object) => Ok([(object.into(), String::from_utf8_lossy(stored).into())].into()),
            None if !key.ends_with(EXTENSION) => Ok(Uploads::new()),
            None => serde_json::from_slice(stored).map_err(|_| {
                failure!(
                    Damaged,
                    "{key} is corrupt, so its uploads cannot be cancelled; abort the table's unfinished uploads, and delete it"
                )
            }),
        }
    }

    /// None for a marker that is shared.
    pub fn only_object(key: &str) -> Option<&str> {
        file_name(key)
            .strip_suffix(EXTENSION)
            .filter(|name| !name.starts_with(SHARED))
    }
}

/// A listing of `uploads/`.
pub struct Markers<'a>(BTreeSet<&'a str>);

impl<'a> Markers<'a> {
    pub fn among(listed: &'a [Entry]) -> Markers<'a> {
        Markers(
            listed
                .iter()
                .filter_map(|entry| names::stamp(file_name(&entry.key)))
                .collect(),
        )
    }

    pub fn cover(&self, object: &str) -> bool {
        names::stamp(object).is_some_and(|stamp| self.0.contains(stamp))
    }
}
