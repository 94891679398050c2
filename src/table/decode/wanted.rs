//! Which fields of a payload to decode.

use std::collections::BTreeSet;

use crate::table::envelope::envelope_only;

/// The top-level fields that are worth decoding.
pub enum WantedFields {
    All,
    Only(BTreeSet<String>),
}

impl WantedFields {
    pub fn paths<'a>(paths: impl IntoIterator<Item = &'a str>) -> WantedFields {
        let prefixes = |path: &'a str| {
            path.match_indices('.')
                .map(|(dot, _)| &path[..dot])
                .chain([path])
        };
        let in_payload = paths.into_iter().filter(|path| !envelope_only(path));
        WantedFields::Only(in_payload.flat_map(prefixes).map(str::to_owned).collect())
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, WantedFields::Only(names) if names.is_empty())
    }

    pub fn names(&self) -> Vec<String> {
        if let WantedFields::Only(names) = self {
            names.iter().cloned().collect()
        } else {
            Vec::new()
        }
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        match self {
            WantedFields::All => true,
            WantedFields::Only(names) => names.contains(name),
        }
    }
}
