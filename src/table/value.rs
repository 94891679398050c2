//! A value from a payload, an expression or a column.

use std::str::FromStr;

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use serde::ser::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::moment::{DAY, MILLISECOND, date_text};
use crate::error::Result;

/// Exponents beyond this would expand to more digits than any real number has.
const LARGEST_SCALE: u64 = 1000;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// A number as JSON writes it, kept as text so that no digit is lost.
    Decimal(String),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Map(Vec<(String, Value)>),
    /// A value with a type of its own in the format that it came in.
    Logical(Box<Logical>),
    /// An entry of a map under a second name, such as a field's earlier one. Only a lookup by that name finds it.
    Alias(Box<Value>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Logical {
    pub meaning: Meaning,
    /// What functions, numeric columns and JSON take it for.
    pub plain: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Meaning {
    /// Days since 1970.
    Date(i64),
    /// Nanoseconds since midnight.
    Time(i128),
    /// Nanoseconds since 1970. One with no zone is taken as UTC.
    Instant(i128),
    /// The number of a Protobuf enum's name.
    Symbol(i64),
    /// A number from a file with decimal commas, as it was written there.
    Written(String),
    /// A float of 32 bits.
    Single(f32),
    /// A default for a value that is not there, such as the zero of a Protobuf field that is not on the wire.
    Unset,
    /// A value that was put together from these fields.
    Composed(Value),
    /// It also stands for this value, as a windowed key does for the key inside.
    Wraps(Value),
    /// It may stand for this value, and nothing says whether it does.
    Perhaps(Value),
    /// What it stands for could not be read. The plain value is its bytes, or a default.
    Opaque,
}

impl Meaning {
    pub fn of(self, plain: Value) -> Value {
        Value::Logical(Box::new(Logical {
            meaning: self,
            plain,
        }))
    }
}

/// A value could not be computed or converted. It carries no detail, since the detail would be a record's content.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault;

impl Value {
    /// `text` must be a number in JSON's syntax.
    pub fn number(text: &str) -> Value {
        text.parse()
            .map_or_else(|_| Value::Decimal(text.to_owned()), Value::Int)
    }

    /// A decimal as Avro and Parquet store it. None if its scale is beyond any real number's.
    pub fn scaled(unscaled: BigInt, scale: i64) -> Option<Value> {
        (scale.unsigned_abs() <= LARGEST_SCALE)
            .then(|| Value::number(&BigDecimal::new(unscaled, scale).to_plain_string()))
    }

    pub fn date(days: i64) -> Value {
        Meaning::Date(days).of(Value::Int(days))
    }

    /// Its plain value is epoch milliseconds.
    pub fn instant(nanos: i128) -> Value {
        let millis = nanos
            .div_euclid(MILLISECOND)
            .clamp(i64::MIN.into(), i64::MAX.into());
        Meaning::Instant(nanos).of(Value::Int(millis as i64))
    }

    /// `unit` is in nanoseconds. Its plain value is the count.
    pub fn time(count: i64, unit: i128) -> Value {
        Meaning::Time(i128::from(count) * unit).of(Value::Int(count))
    }

    /// Sixteen bytes, as a UUID is written. Any other length stays binary.
    pub fn uuid(bytes: &[u8]) -> Value {
        let hex = hex::encode(bytes);
        match bytes.len() {
            16 => Value::Text(
                [
                    &hex[..8],
                    &hex[8..12],
                    &hex[12..16],
                    &hex[16..20],
                    &hex[20..],
                ]
                .join("-"),
            ),
            _ => Value::Bytes(bytes.to_vec()),
        }
    }

    pub fn meaning(&self) -> Option<&Meaning> {
        match self {
            Value::Logical(logical) if matches!(logical.meaning, Meaning::Composed(_)) => {
                logical.plain.meaning()
            }
            Value::Logical(logical) => Some(&logical.meaning),
            _ => None,
        }
    }

    pub fn plain(&self) -> &Value {
        match self {
            Value::Logical(logical) => logical.plain.plain(),
            other => other,
        }
    }

    pub fn into_plain(self) -> Value {
        match self {
            Value::Logical(logical) => logical.plain.into_plain(),
            other => other,
        }
    }

    /// Nanoseconds since 1970, for a date or an instant.
    pub fn nanos(&self) -> Option<i128> {
        match self.meaning()? {
            Meaning::Date(days) => Some(i128::from(*days) * DAY),
            Meaning::Instant(nanos) => Some(*nanos),
            _ => None,
        }
    }

    pub fn is_opaque(&self) -> bool {
        self.meaning() == Some(&Meaning::Opaque)
    }

    /// Whether a producer has put something in it.
    pub fn is_filled(&self) -> bool {
        match self {
            Value::Null => false,
            Value::Text(text) => !text.is_empty(),
            Value::List(items) => items.iter().any(Value::is_filled),
            other => other.meaning() != Some(&Meaning::Unset),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    /// The items of a list, nothing for null, or else the value itself.
    pub fn elements(&self) -> &[Value] {
        match self {
            Value::List(items) => items,
            Value::Null => &[],
            single => std::slice::from_ref(single),
        }
    }

    /// A map's entries, without aliases.
    pub fn entries(&self) -> impl Iterator<Item = &(String, Value)> {
        let all = if let Value::Map(entries) = self {
            &entries[..]
        } else {
            &[]
        };
        all.iter()
            .filter(|(_, value)| !matches!(value, Value::Alias(_)))
    }

    /// Of duplicate keys the last wins, as in most JSON readers.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let Value::Map(entries) = self else {
            return None;
        };
        match entries.iter().rev().find(|(name, _)| name == key)? {
            (_, Value::Alias(value)) => Some(value),
            (_, value) => Some(value),
        }
    }

    /// The value as an exact number, if it is one or is text that spells one.
    pub fn decimal(&self) -> Option<BigDecimal> {
        let parse = |text: &str| {
            let plain = text.len() as u64 <= LARGEST_SCALE && !text.contains('_');
            let number = plain.then(|| BigDecimal::from_str(text).ok())??;
            (number.fractional_digit_count().unsigned_abs() <= LARGEST_SCALE).then_some(number)
        };
        match self.plain() {
            Value::Bool(truth) => Some(u8::from(*truth).into()),
            Value::Int(number) => Some((*number).into()),
            Value::Float(number) => parse(&number.to_string()),
            Value::Decimal(text) | Value::Text(text) => parse(text.trim()),
            _ => None,
        }
    }

    pub fn float(&self) -> Result<f64, Fault> {
        match self.plain() {
            Value::Bool(truth) => Ok(u8::from(*truth).into()),
            Value::Int(number) => Ok(*number as f64),
            Value::Float(number) => Ok(*number),
            // Rust also reads `inf` and `nan`, and Java does not.
            Value::Text(text)
                if !text.contains(|c: char| c.is_ascii_digit())
                    && !matches!(
                        text.trim().trim_start_matches(['+', '-']),
                        "Infinity" | "NaN"
                    ) =>
            {
                Err(Fault)
            }
            Value::Decimal(text) | Value::Text(text) => text.trim().parse().map_err(|_| Fault),
            _ => Err(Fault),
        }
    }

    /// A fraction is cut off, as in Pinot. Text must be a whole number, and nothing wraps.
    pub fn integer(&self) -> Result<i64, Fault> {
        match self.plain() {
            Value::Int(number) => Ok(*number),
            Value::Text(text) => whole_number(text.trim()).ok_or(Fault),
            other => bigdecimal::ToPrimitive::to_i64(&other.decimal().ok_or(Fault)?.with_scale(0))
                .ok_or(Fault),
        }
    }

    /// The value, if it is a whole number or text that spells one. Nothing is cut off.
    pub fn whole(&self) -> Option<i64> {
        match self {
            Value::Int(number) => Some(*number),
            Value::Text(text) => text.trim().parse().ok(),
            _ => None,
        }
    }

    /// The value as Pinot would put it in a STRING column.
    pub fn into_text(self) -> String {
        match self {
            Value::Logical(logical) => match logical.meaning {
                Meaning::Date(days) => date_text(days).unwrap_or_else(|| days.to_string()),
                Meaning::Written(text) => text,
                _ => logical.plain.into_text(),
            },
            Value::Text(text) => text,
            Value::Bytes(bytes) => hex::encode(bytes),
            Value::Float(number) => java_text(number),
            Value::Decimal(text) if text.contains(['.', 'e', 'E']) => {
                text.parse().map_or(text, java_text)
            }
            other => other.to_json(),
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

/// From here on, a double cannot tell a whole number from its neighbours.
pub const EXACT_IN_DOUBLE: u64 = 1 << 53;

/// Also `1001.0`, as pandas writes a column of ids with a gap in it, while that is sure to have every digit.
fn whole_number(text: &str) -> Option<i64> {
    let Some((whole, zeros)) = text.split_once('.') else {
        return text.parse().ok();
    };
    let number: i64 = whole.parse().ok()?;
    (zeros.bytes().all(|digit| digit == b'0') && number.unsigned_abs() < EXACT_IN_DOUBLE)
        .then_some(number)
}

/// Java's `Double.toString`.
fn java_text(number: f64) -> String {
    if number.is_infinite() {
        return if number > 0.0 {
            "Infinity"
        } else {
            "-Infinity"
        }
        .into();
    }
    if number == 0.0 || number.is_nan() || (1e-3..1e7).contains(&number.abs()) {
        return format!("{number:?}");
    }
    let scientific = format!("{number:E}");
    if scientific.contains('.') {
        scientific
    } else {
        scientific.replace('E', ".0E")
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Value::Null => serializer.serialize_none(),
            Value::Bool(truth) => serializer.serialize_bool(*truth),
            Value::Int(number) => serializer.serialize_i64(*number),
            Value::Float(number) if number.is_finite() => serializer.serialize_f64(*number),
            Value::Float(number) => serializer.serialize_str(&java_text(*number)),
            Value::Decimal(text) => match serde_json::from_str::<&RawValue>(text) {
                Ok(number) => number.serialize(serializer),
                Err(_) => serializer.serialize_str(text),
            },
            Value::Text(text) => serializer.serialize_str(text),
            Value::Bytes(bytes) => serializer.serialize_str(&hex::encode(bytes)),
            Value::List(items) => serializer.collect_seq(items),
            Value::Map(_) => {
                serializer.collect_map(self.entries().map(|(key, value)| (key, value)))
            }
            Value::Logical(logical) => logical.plain.serialize(serializer),
            Value::Alias(value) => value.serialize(serializer),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::Text(text.to_owned())
    }
}

impl From<f32> for Value {
    /// By way of its shortest text, so that 0.1 stays 0.1.
    fn from(number: f32) -> Value {
        Meaning::Single(number).of(Value::Float(
            number.to_string().parse().unwrap_or(number.into()),
        ))
    }
}
