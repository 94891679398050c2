//! Pinot's data types, and the conversion of a value to each.

use serde::{Deserialize, Serialize};

use super::decode::parse_json;
use super::time::parse_timestamp;
use super::value::{Fault, Meaning, Value};
use crate::error::Result;

#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum DataType {
    Int,
    Long,
    Float,
    Double,
    BigDecimal,
    Boolean,
    Timestamp,
    String,
    Json,
    Bytes,
}

impl DataType {
    pub fn named(name: &str) -> Option<DataType> {
        serde_json::from_value(name.trim().to_ascii_uppercase().into()).ok()
    }

    pub fn is_numeric(self) -> bool {
        matches!(
            self,
            DataType::Int
                | DataType::Long
                | DataType::Float
                | DataType::Double
                | DataType::BigDecimal
        )
    }

    /// Converts one value. NaN and an empty list give null.
    pub fn convert(self, value: Value) -> Result<Value, Fault> {
        Ok(match (self, value) {
            (_, Value::Null) => Value::Null,
            (_, Value::Logical(logical)) => self.convert_logical(Value::Logical(logical))?,
            (DataType::Json, Value::Text(text)) => Value::Text(
                parse_json(text.as_bytes())
                    .unwrap_or(Value::Text(text))
                    .to_json(),
            ),
            (DataType::Json, other) => Value::Text(other.to_json()),
            (_, Value::List(items)) if items.len() > 1 => return Err(Fault),
            (_, Value::List(mut items)) => self.convert(items.pop().unwrap_or_default())?,
            (DataType::Int, value) => {
                Value::Int(i32::try_from(value.integer()?).map_err(|_| Fault)?.into())
            }
            (DataType::Long, value) => Value::Int(value.integer()?),
            (DataType::Float, value) => {
                let wide = value.float()?;
                if wide.is_finite() && (wide as f32).is_infinite() {
                    return Err(Fault);
                }
                plain_float((wide as f32).into())
            }
            (DataType::Double, value) => plain_float(value.float()?),
            (DataType::BigDecimal, value) => {
                Value::Decimal(value.decimal().ok_or(Fault)?.to_plain_string())
            }
            (DataType::Boolean, Value::Text(text)) => truth(text.trim())?,
            (DataType::Boolean, value) => Value::Bool(value.float()? != 0.0),
            (DataType::Timestamp, Value::Text(text)) => Value::Int(parse_timestamp(text.trim())?),
            (DataType::Timestamp, Value::Bool(_)) => return Err(Fault),
            (DataType::Timestamp, value) => Value::Int(value.integer()?),
            (DataType::String, value) => Value::Text(value.into_text()),
            (DataType::Bytes, Value::Bytes(bytes)) => Value::Bytes(bytes),
            (DataType::Bytes, Value::Text(text)) => Value::Bytes(
                hex::decode(
                    text.trim()
                        .trim_start_matches("\\x")
                        .trim_start_matches("0x"),
                )
                .map_err(|_| Fault)?,
            ),
            (DataType::Bytes, _) => return Err(Fault),
        })
    }

    fn convert_logical(self, value: Value) -> Result<Value, Fault> {
        match (self, value.nanos()) {
            (DataType::Timestamp, Some(nanos)) => Ok(Value::instant(nanos).into_plain()),
            (DataType::String, _) => Ok(Value::Text(value.into_text())),
            _ => match value.meaning() {
                Some(Meaning::Symbol(number)) if self.is_numeric() => {
                    self.convert(Value::Int(*number))
                }
                _ => self.convert(value.into_plain()),
            },
        }
    }

    /// Converts a value that is about to be compared with a column of this type, but only where that loses nothing:
    /// `7.5` must not become `7`, nor `no such thing` become false.
    pub fn comparable(self, value: Value) -> Value {
        let converted = match (self, &value) {
            (_, Value::List(items)) => {
                return Value::List(items.iter().map(|v| self.comparable(v.clone())).collect());
            }
            (DataType::Timestamp, Value::Logical(_)) => self.convert(value.clone()).ok(),
            (_, Value::Logical(_)) => None,
            (DataType::Int | DataType::Long | DataType::BigDecimal, Value::Text(_)) => value
                .decimal()
                .map(|number| Value::number(&number.to_plain_string())),
            (DataType::Int | DataType::Long | DataType::BigDecimal | DataType::Json, _) => None,

            (DataType::String, Value::Decimal(text)) => Some(Value::Text(text.clone())),
            (DataType::Boolean, Value::Text(_)) => self
                .convert(value.clone())
                .ok()
                .filter(|truth| !truth.is_null()),
            _ => self.convert(value.clone()).ok(),
        };
        converted.unwrap_or(value)
    }
}

/// Any other word is not taken for false, since it may well be another language's "true".
fn truth(text: &str) -> Result<Value, Fault> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "on" | "1" | "1.0" => Ok(Value::Bool(true)),
        "false" | "f" | "no" | "n" | "off" | "0" | "0.0" => Ok(Value::Bool(false)),
        "" => Ok(Value::Null),
        _ => Err(Fault),
    }
}

fn plain_float(number: f64) -> Value {
    // Adding zero turns -0.0 into 0.0.
    if number.is_nan() {
        Value::Null
    } else {
        Value::Float(number + 0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert(kind: DataType, json: &str) -> Result<String, Fault> {
        kind.convert(parse_json(json.as_bytes()).unwrap())
            .map(|value| value.to_json())
    }

    #[test]
    fn converts_as_pinot_does() {
        use DataType::*;
        let cases = [
            (Int, "7.9", "7"),
            (Int, r#"" 7 ""#, "7"),
            (Long, r#""1001.0""#, "1001"),
            (Int, "[7]", "7"),
            (Int, "[]", "null"),
            (Long, "9007199254740993", "9007199254740993"),
            (Double, "-0.0", "0.0"),
            (Double, r#""NaN""#, "null"),
            (
                BigDecimal,
                "12345678901234567890.123",
                "12345678901234567890.123",
            ),
            (Boolean, r#""TRUE""#, "true"),
            (Boolean, r#""yes""#, "true"),
            (Boolean, "2", "true"),
            (Timestamp, r#""2026-01-01 00:00:01.5""#, "1767225601500"),
            (Timestamp, r#""2026-01-01T01:00:00+01:00""#, "1767225600000"),
            (Timestamp, r#""2026-01-01""#, "1767225600000"),
            (String, "1500.00", r#""1500.0""#),
            (String, "1e10", r#""1.0E10""#),
            (Json, r#""{ \"a\": 1 }""#, r#""{\"a\":1}""#),
            (Json, r#""plain""#, r#""\"plain\"""#),
            (Bytes, r#""CAFE""#, r#""cafe""#),
        ];
        for (kind, json, expected) in cases {
            assert_eq!(
                convert(kind, json).as_deref(),
                Ok(expected),
                "{json} as {kind:?}"
            );
        }
    }

    #[test]
    fn never_wraps_or_guesses() {
        use DataType::*;
        let cases = [
            (Int, "2147483648"),
            (Long, "1e19"),
            (Long, r#""1.5""#),
            (Long, r#""9007199254740992.0""#),
            (Int, "[1,2]"),
            (Float, "1e39"),
        ];
        for (kind, json) in cases.into_iter().chain([
            (Bytes, "1"),
            (Bytes, r#""xyz""#),
            (BigDecimal, "1e999999999"),
        ]) {
            assert_eq!(convert(kind, json), Err(Fault), "{json} as {kind:?}");
        }
    }
}
