//! The names by which expressions reach the parts of a record around its payload.

pub const ENVELOPE_COLUMNS: [&str; 6] = [
    "_offset",
    "_timestamp",
    "_timestamp_type",
    "_key",
    "_value",
    "_headers",
];

/// Whether a field can be read without the payload.
pub fn envelope_only(name: &str) -> bool {
    let root = name.split('.').next().unwrap_or(name);
    (ENVELOPE_COLUMNS.contains(&root) && root != "_value")
        || name == "__key"
        || name.starts_with("__header$")
}
