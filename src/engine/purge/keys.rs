//! What it means for a request's cell to equal a record's value. Both are reduced to keys, and match if they share one.
//!
//! With no type or as STRING, `1000` matches the number and the text, `1000.0` only the number, and `01000` only that
//! text. Under any other type both sides are read as that type first, where they can be.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};

use crate::table::{DataType, Value};

/// Starts a key that only a number has.
const NUMBER: char = '\0';

fn plain_number(value: &Value) -> Option<String> {
    value
        .decimal()
        .map(|number| number.normalized().to_plain_string())
}

fn typed_key(data_type: DataType, value: Value) -> String {
    match value {
        _ if data_type.is_numeric() => value
            .whole()
            .map(|n| n.to_string())
            .or_else(|| plain_number(&value))
            .unwrap_or_else(|| value.into_text()),
        _ => data_type.comparable(value).into_text(),
    }
}

fn read_as(data_type: Option<DataType>) -> Option<DataType> {
    data_type.filter(|data_type| !matches!(data_type, DataType::String | DataType::Json))
}

pub fn of_cell(cell: &str, data_type: Option<DataType>) -> Vec<String> {
    let trimmed = cell.trim();
    // Quotes after a space are not CSV's, and `="7"` and `'7` are how a spreadsheet keeps digits as text.
    let quoted = trimmed
        .strip_prefix('=')
        .unwrap_or(trimmed)
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    let guarded = trimmed
        .strip_prefix('\'')
        .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
    let spellings = [
        Some(trimmed),
        quoted.or(guarded).filter(|inner| !inner.is_empty()),
    ]
    .into_iter()
    .flatten();
    if let Some(data_type) = read_as(data_type) {
        return spellings
            .map(|text| typed_key(data_type, text.into()))
            .collect();
    }
    let is_fraction = trimmed.contains('.') && serde_json::from_str::<f64>(trimmed).is_ok();
    let as_number = is_fraction
        .then(|| plain_number(&trimmed.into()))
        .flatten()
        .map(|number| format!("{NUMBER}{number}"));
    // Spaces around a cell are usually stray, but the record may really have them.
    let mut keys: Vec<String> = spellings
        .chain((cell != trimmed).then_some(cell))
        .map(str::to_owned)
        .collect();
    if !cell.is_ascii() {
        keys = keys
            .iter()
            .flat_map(|key| look_alikes(key))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
    }
    keys.extend(as_number);
    keys
}

/// What reads the same on a screen: macOS writes `ë` as two characters, and a web page a space as a no-break one.
fn look_alikes(text: &str) -> [String; 4] {
    let composed = ComposingNormalizer::new_nfc().normalize(text);
    let decomposed = DecomposingNormalizer::new_nfd().normalize(text);
    [
        text.to_owned(),
        composed.replace('\u{a0}', " "),
        composed.into_owned(),
        decomposed.into_owned(),
    ]
}

pub fn as_uuid(bytes: &[u8]) -> Option<String> {
    let hex = Some(hex::encode(bytes)).filter(|hex| hex.len() == 32)?;
    Some(
        [
            &hex[..8],
            &hex[8..12],
            &hex[12..16],
            &hex[16..20],
            &hex[20..],
        ]
        .join("-"),
    )
}

/// A set of keys in eight bytes each. It may claim a key that it lacks, but never misses one.
#[derive(Default)]
pub struct KeyFilter(foldhash::HashSet<u64>);

impl KeyFilter {
    /// Without its mark, which is how a column stores it. A whole number stands for itself.
    fn digest(&self, key: &str) -> u64 {
        let key = key.strip_prefix(NUMBER).unwrap_or(key);
        key.parse()
            .map_or_else(|_| self.0.hasher().hash_one(key), i64::cast_unsigned)
    }

    pub fn insert(&mut self, key: &str) {
        self.0.insert(self.digest(key));
    }

    pub fn may_hold(&self, key: &str) -> bool {
        self.0.contains(&self.digest(key))
    }

    /// For the value of an INT, LONG or STRING column.
    #[inline]
    pub fn may_hold_stored(&self, value: &Value) -> bool {
        match value {
            Value::Int(number) => self.0.contains(&number.cast_unsigned()),
            Value::Text(text) => self.may_hold(text),
            Value::List(items) => items.iter().any(|item| self.may_hold_stored(item)),
            other => !other.is_null(),
        }
    }
}

/// Adds the keys of a record's value. Gives false if part of it has a form that a cell could not be expected to spell.
pub fn of_value(value: Value, data_type: Option<DataType>, keys: &mut Vec<String>) -> bool {
    match (value, read_as(data_type)) {
        (Value::Null, _) => {}
        (Value::List(items), _) => {
            return items.into_iter().fold(true, |readable, item| {
                of_value(item, data_type, keys) & readable
            });
        }
        // Avro's JSON encoding and MongoDB wrap a value in an object of one field.
        (Value::Map(mut fields), _) => {
            return fields.len() <= 1
                && fields
                    .pop()
                    .is_none_or(|(_, only)| of_value(only, data_type, keys));
        }
        (value, Some(data_type)) => keys.push(typed_key(data_type, value)),
        (Value::Int(number), None) => {
            keys.extend([number.to_string(), format!("{NUMBER}{number}")])
        }
        (number @ (Value::Float(_) | Value::Decimal(_)), None) => {
            keys.extend(
                plain_number(&number)
                    .into_iter()
                    .flat_map(|plain| [format!("{NUMBER}{plain}"), plain]),
            );
            keys.push(number.to_json());
        }
        (Value::Bytes(bytes), None) => {
            let hex = hex::encode(&bytes);
            // As Kafka's Integer and Long serializers write them, or a UUID, or text.
            let spelled = match bytes.len() {
                4 => u32::from_str_radix(&hex, 16)
                    .ok()
                    .map(|bits| (bits as i32).to_string()),
                8 => u64::from_str_radix(&hex, 16)
                    .ok()
                    .map(|bits| (bits as i64).to_string()),
                _ => as_uuid(&bytes),
            };
            let text = String::from_utf8(bytes)
                .ok()
                .filter(|text| !text.contains(NUMBER));
            let readable = spelled.is_some() || text.is_some();
            keys.extend([Some(hex), spelled, text].into_iter().flatten());
            return readable;
        }
        (Value::Text(text), None) if text.starts_with(NUMBER) => {}
        (other, None) => keys.push(other.into_text()),
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::decode::parse_json;

    fn matches(cell: &str, json: &str, data_type: Option<DataType>) -> bool {
        let mut keys = Vec::new();
        of_value(parse_json(json.as_bytes()).unwrap(), data_type, &mut keys);
        of_cell(cell, data_type)
            .iter()
            .any(|key| keys.contains(key))
    }

    #[test]
    fn matches_by_type() {
        let long = Some(DataType::Long);
        let cases = [
            ("1000", "1000", None, true),
            ("1000", r#""1000""#, None, true),
            ("1000", "1e3", None, true),
            ("1000.0", "1000", None, true),
            (" 1000 ", "[5, 1000]", None, true),
            ("01000", "1000", None, false),
            ("Zoe\u{308}", "\"Zo\u{eb}\"", None, true),
            ("Zo\u{eb}", "\"Zoe\u{308}\"", None, true),
            ("Zoe", "\"Zo\u{eb}\"", None, false),
            ("de\u{a0}Vries", r#""de Vries""#, None, true),
            (r#" "Lee""#, r#""Lee""#, None, true),
            (r#"="7""#, "7", long, true),
            ("'7", "7", long, true),
            ("1000", r#""01000""#, None, false),
            ("1.10", r#""1.1""#, None, false),
            ("ann", r#""Ann""#, None, false),
            ("01000", "1000", long, true),
            ("1000", r#""01000""#, long, true),
            ("7", "7.5", long, false),
            ("abc", r#""abc""#, long, true),
            ("9007199254740993", "9007199254740992", long, false),
            (
                "2026-01-01",
                "1767225600000",
                Some(DataType::Timestamp),
                true,
            ),
            ("maybe", "false", Some(DataType::Boolean), false),
        ];
        for (cell, json, data_type, expected) in cases {
            assert_eq!(
                matches(cell, json, data_type),
                expected,
                "{cell} against {json} as {data_type:?}"
            );
        }
    }
}
