//! A value from a payload, an expression or a column.

use std::cmp::Ordering;
use std::str::FromStr;

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use serde::ser::{Serialize, Serializer};
use serde_json::value::RawValue;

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

    pub fn entries(&self) -> &[(String, Value)] {
        if let Value::Map(entries) = self {
            entries
        } else {
            &[]
        }
    }

    /// Of duplicate keys the last wins, as in most JSON readers.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.entries()
            .iter()
            .rev()
            .find(|(name, _)| name == key)
            .map(|(_, value)| value)
    }

    /// Follows a dotted path. A key may itself hold dots, and a path through a list gives a list.
    /// None means that no such field exists, as opposed to one that is null.
    pub fn find(&self, path: &str) -> Option<Value> {
        if let Value::List(items) = self {
            let found: Vec<Value> = items.iter().filter_map(|item| item.find(path)).collect();
            return (!found.is_empty())
                .then(|| Value::List(found.iter().flat_map(Value::elements).cloned().collect()));
        }
        let nested = || {
            path.match_indices('.')
                .find_map(|(dot, _)| self.get(&path[..dot])?.find(&path[dot + 1..]))
        };
        self.get(path).cloned().or_else(nested)
    }

    /// The value as an exact number, if it is one or is text that spells one.
    pub fn decimal(&self) -> Option<BigDecimal> {
        let parse = |text: &str| {
            let plain = text.len() as u64 <= LARGEST_SCALE && !text.contains('_');
            let number = plain.then(|| BigDecimal::from_str(text).ok())??;
            (number.fractional_digit_count().unsigned_abs() <= LARGEST_SCALE).then_some(number)
        };
        match self {
            Value::Bool(truth) => Some(u8::from(*truth).into()),
            Value::Int(number) => Some((*number).into()),
            Value::Float(number) => parse(&number.to_string()),
            Value::Decimal(text) | Value::Text(text) => parse(text.trim()),
            _ => None,
        }
    }

    pub fn float(&self) -> Result<f64, Fault> {
        match self {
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
        match self {
            Value::Int(number) => Ok(*number),
            Value::Text(text) => text.trim().parse().map_err(|_| Fault),
            other => bigdecimal::ToPrimitive::to_i64(&other.decimal().ok_or(Fault)?.with_scale(0))
                .ok_or(Fault),
        }
    }

    /// The value, if it is a whole number or text that spells one. Nothing is cut off.
    pub fn whole(&self) -> Option<i64> {
        matches!(self, Value::Int(_) | Value::Text(_)).then(|| self.integer().ok())?
    }

    /// The value as Pinot would put it in a STRING column.
    pub fn into_text(self) -> String {
        match self {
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

    /// SQL's ordering of two single values. None if they cannot be compared.
    pub fn compare(&self, other: &Value) -> Option<Ordering> {
        match (self, other) {
            (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
            (Value::Text(a), Value::Text(b)) => Some(a.cmp(b)),
            (Value::Bytes(a), Value::Bytes(b)) => Some(a.cmp(b)),
            (Value::Bytes(a), Value::Text(b)) => Some(a[..].cmp(b.as_bytes())),
            (Value::Bool(a), Value::Text(b)) => Some(a.cmp(&b.to_ascii_lowercase().parse().ok()?)),
            (Value::Text(_), Value::Bytes(_) | Value::Bool(_)) => {
                other.compare(self).map(Ordering::reverse)
            }
            (Value::Float(_), _) | (_, Value::Float(_)) => {
                self.float().ok()?.partial_cmp(&other.float().ok()?)
            }
            _ => Some(self.decimal()?.cmp(&other.decimal()?)),
        }
    }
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
            Value::Map(entries) => {
                serializer.collect_map(entries.iter().map(|(key, value)| (key, value)))
            }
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
        Value::Float(number.to_string().parse().unwrap_or(number.into()))
    }
}
