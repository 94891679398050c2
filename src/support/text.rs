//! Small helpers for names and messages.

use encoding_rs::{Encoding, UTF_8};
use sha2::{Digest, Sha256};

/// The known name that `wrong` is most likely a misspelling of.
pub fn closest<S: AsRef<str>>(wrong: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let fold = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
    let wrong = fold(wrong);
    let distances = known.into_iter().map(|name| {
        (
            strsim::damerau_levenshtein(&wrong, &fold(name.as_ref())),
            name,
        )
    });
    distances
        .filter(|(distance, _)| *distance <= (wrong.len() / 4).clamp(1, 3))
        .min_by_key(|pair| pair.0)
        .map(|p| p.1)
}

/// The end of a message about an unknown name: `; is it `x`?`, or nothing.
pub fn suggest<S: AsRef<str>>(wrong: &str, known: impl IntoIterator<Item = S>) -> String {
    closest(wrong, known).map_or_else(String::new, |name| format!("; is it `{}`?", name.as_ref()))
}

/// Joins the first `most` items, and counts the rest.
pub fn list_some<T: ToString>(
    items: impl IntoIterator<Item = T>,
    most: usize,
    separator: &str,
) -> String {
    let mut items = items.into_iter();
    let shown = items
        .by_ref()
        .take(most)
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(separator);
    match items.count() {
        0 => shown,
        more => format!("{shown}{separator}and {more} more"),
    }
}

/// How many of the first bytes are UTF-8's byte order mark, which editors add to files.
pub fn bom_length(bytes: &[u8]) -> usize {
    Encoding::for_bom(bytes)
        .filter(|(encoding, _)| *encoding == UTF_8)
        .map_or(0, |(_, length)| length)
}

/// A short digest of a value's JSON that does not depend on the order of its keys.
pub fn fingerprint(value: &impl serde::Serialize) -> String {
    let mut json = serde_json::to_value(value).unwrap_or_default();
    json.sort_all_objects();
    hex::encode(&Sha256::digest(json.to_string())[..8])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_near_names() {
        assert_eq!(suggest("usrId", ["email", "userId"]), "; is it `userId`?");
        assert_eq!(suggest("User ID", ["email", "userId"]), "; is it `userId`?");
        assert_eq!(suggest("country", ["email", "userId"]), "");
    }

    #[test]
    fn fingerprint_ignores_key_order() {
        let of =
            |json: &str| fingerprint(&serde_json::from_str::<serde_json::Value>(json).unwrap());
        assert_eq!(
            of(r#"{"a":1,"b":{"c":2,"d":3}}"#),
            of(r#"{"b":{"d":3,"c":2},"a":1}"#)
        );
        assert_ne!(of(r#"{"a":1}"#), of(r#"{"a":2}"#));
    }
}
