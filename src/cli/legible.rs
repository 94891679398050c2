//! Values as people read them.

use crate::table::decode::plain_value;
use crate::table::moment::{MILLISECOND, date_text, instant_text, time_text};
use crate::table::{Meaning, TimeFormat, Value};

pub const NO_TIMESTAMP: i64 = -1;

/// Times as ISO 8601, and bytes as text where they are text. `time` is how the column's numbers count time.
pub fn legible(value: Value, time: Option<&TimeFormat>) -> Value {
    let counted = |number: &i64| {
        time.filter(|_| *number != NO_TIMESTAMP)?
            .to_millis(&value)
            .ok()
            .map(|millis| i128::from(millis) * MILLISECOND)
    };
    let written = match (value.meaning(), &value) {
        (Some(Meaning::Date(days)), _) => date_text(*days),
        (Some(Meaning::Instant(nanos)), _) => instant_text(*nanos),
        (Some(Meaning::Time(nanos)), _) => time_text(*nanos),
        (None, Value::Int(number)) => counted(number).and_then(instant_text),
        _ => None,
    };
    match (written, value.into_plain()) {
        (Some(text), _) => Value::Text(text),
        (None, Value::Bytes(bytes)) => plain_value(&bytes),
        (None, Value::List(items)) => {
            Value::List(items.into_iter().map(|item| legible(item, time)).collect())
        }
        (None, Value::Map(entries)) => Value::Map(
            entries
                .into_iter()
                .map(|(name, item)| (name, legible(item, None)))
                .collect(),
        ),
        (None, other) => other,
    }
}
