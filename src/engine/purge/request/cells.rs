//! The values of a JSON, Avro or Parquet row, as the text that a request keeps of them.

use crate::table::equality::Cell;
use crate::table::moment::{date_text, instant_text, time_text};
use crate::table::{Meaning, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum CellKind {
    Text,
    Number,
    /// In hex.
    Bytes,
}

pub struct TextCell {
    pub name: String,
    /// Empty for null.
    pub text: String,
    pub kind: CellKind,
}

impl CellKind {
    pub fn cell(self, text: &str) -> Cell {
        match self {
            CellKind::Text => Cell::written(text),
            CellKind::Number => Cell::typed(Value::number(text)),
            CellKind::Bytes => Cell::typed(Value::Bytes(hex::decode(text).unwrap_or_default())),
        }
    }
}

type Result<T> = std::result::Result<T, &'static str>;

/// Nested objects give dotted names.
pub fn flatten(row: &Value) -> Result<Vec<TextCell>> {
    let mut cells = Vec::new();
    for (name, value) in row.entries() {
        if let Value::Map(_) = value {
            cells.extend(flatten(value)?.into_iter().map(|inner| TextCell {
                name: format!("{}.{}", name.trim(), inner.name),
                ..inner
            }));
        } else {
            let (text, kind) = written(value)?;
            cells.push(TextCell {
                name: name.trim().into(),
                text,
                kind,
            });
        }
    }
    Ok(cells)
}

fn written(value: &Value) -> Result<(String, CellKind)> {
    const INEXACT: &str = "an id is a floating-point number too large to be exact, so digits are lost; write it as an integer or text";
    let time = |text: Option<String>| {
        Ok((
            text.ok_or("a date or a time is out of range")?,
            CellKind::Text,
        ))
    };
    match (value.meaning(), value.plain()) {
        (Some(Meaning::Date(days)), _) => time(date_text(*days)),
        (Some(Meaning::Instant(nanos)), _) => time(instant_text(*nanos)),
        (Some(Meaning::Time(nanos)), _) => time(time_text(*nanos)),
        (Some(Meaning::Opaque), _) => Err("a value cannot be read"),
        (Some(Meaning::Single(number)), _) if number.abs() >= 2_f32.powi(24) => Err(INEXACT),
        (_, Value::List(_)) => Err("a value is a list; give each key its own row"),
        (_, Value::Float(number)) if number.abs() >= 2_f64.powi(53) => Err(INEXACT),
        (_, Value::Float(number)) if !number.is_nan() => Ok((number.to_string(), CellKind::Number)),
        (_, Value::Null | Value::Float(_)) => Ok((String::new(), CellKind::Text)),
        (_, Value::Int(number)) => Ok((number.to_string(), CellKind::Number)),
        (_, Value::Decimal(digits)) => Ok((digits.clone(), CellKind::Number)),
        (_, Value::Bytes(bytes)) => Ok((hex::encode(bytes), CellKind::Bytes)),
        (_, other) => Ok((other.clone().into_text(), CellKind::Text)),
    }
}
