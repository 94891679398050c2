//! Names that a format adds around a value.

/// Whether a member's name may be a type's, as in Avro's JSON encoding of a union.
pub fn is_type_name(name: &str) -> bool {
    let unqualified = name.rsplit('.').next().unwrap_or(name);
    matches!(name, "array" | "map")
        || (name.contains('.') && unqualified.starts_with(char::is_uppercase))
}
