//! Which fields of a payload to decode.

use std::collections::BTreeSet;

use crate::table::envelope::envelope_only;

/// The top-level fields that are worth decoding.
pub enum WantedFields {
    All,
    Only(BTreeSet<String>),
    /// These in any letter case.
    AnyCase(Vec<String>),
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

    /// Also the fields that differ from the wanted ones only in letter case.
    pub fn in_any_case(self) -> WantedFields {
        match self {
            WantedFields::Only(names) if !names.is_empty() => {
                WantedFields::AnyCase(names.iter().map(|name| name.to_lowercase()).collect())
            }
            other => other,
        }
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
            WantedFields::AnyCase(names) if name.is_ascii() => {
                names.iter().any(|wanted| wanted.eq_ignore_ascii_case(name))
            }
            WantedFields::AnyCase(names) => names.contains(&name.to_lowercase()),
        }
    }
}
