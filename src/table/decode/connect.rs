//! Kafka Connect's and Debezium's types, and Connect's JSON that carries its schema.

use base64::prelude::{BASE64_STANDARD, Engine};
use bigdecimal::num_bigint::BigInt;

use super::json::{ENVELOPE, parse_json};
use crate::table::moment::{MICROSECOND, MILLISECOND};
use crate::table::value::{Meaning, Value};

/// Gives a value the meaning that its schema's name has. `scale` is a decimal's.
pub fn named(name: &str, scale: i64, value: Value) -> Value {
    let name = name
        .strip_prefix("org.apache.kafka.connect.data.")
        .or(name.strip_prefix("io.debezium."));
    let instant =
        |count: i64, unit| Meaning::Instant(i128::from(count) * unit).of(Value::Int(count));
    let meant = match (name, &value) {
        (Some("Date" | "time.Date"), Value::Int(days)) => Some(Value::date(*days)),
        (Some("Time" | "time.Time"), Value::Int(count)) => Some(Value::time(*count, MILLISECOND)),
        (Some("time.MicroTime"), Value::Int(count)) => Some(Value::time(*count, MICROSECOND)),
        (Some("time.NanoTime"), Value::Int(count)) => Some(Value::time(*count, 1)),
        (Some("Timestamp" | "time.Timestamp"), Value::Int(count)) => {
            Some(instant(*count, MILLISECOND))
        }
        (Some("time.MicroTimestamp"), Value::Int(count)) => Some(instant(*count, MICROSECOND)),
        (Some("time.NanoTimestamp"), Value::Int(count)) => Some(instant(*count, 1)),
        (Some("Decimal"), Value::Bytes(bytes)) => Some(decimal(bytes, scale)),
        (Some("data.VariableScaleDecimal"), _) => match (value.get("value"), value.get("scale")) {
            (Some(Value::Bytes(bytes)), Some(Value::Int(scale))) => Some(decimal(bytes, *scale)),
            _ => None,
        },
        _ => None,
    };
    meant.unwrap_or(value)
}

/// From its unscaled value, in two's complement.
pub fn decimal(bytes: &[u8], scale: i64) -> Value {
    let scaled =
        (bytes.len() <= 512).then(|| Value::scaled(BigInt::from_signed_bytes_be(bytes), scale));
    scaled
        .flatten()
        .unwrap_or_else(|| Meaning::Opaque.of(Value::Bytes(bytes.to_vec())))
}

/// Takes the payload out of an envelope. Its fields are then found with and without `payload.` before them.
pub fn unwrap(document: Value) -> Value {
    let [Some(schema), Some(payload)] = ENVELOPE.map(|name| document.get(name)) else {
        return document;
    };
    let is_connects = matches!(schema.get("type"), Some(Value::Text(_))) || schema.is_null();
    if !is_connects || document.entries().count() != ENVELOPE.len() {
        return document;
    }
    let payload = match typed(schema, payload) {
        Value::Text(text) if text.starts_with('{') => {
            parse_json(text.as_bytes()).unwrap_or(Value::Text(text))
        }
        other => other,
    };
    let Value::Map(fields) = &payload else {
        return Value::Map(vec![
            ("schema".into(), Value::Alias(schema.clone().into())),
            ("payload".into(), payload),
        ]);
    };
    let envelope = ENVELOPE.into_iter().zip([schema, &payload]);
    let aliases =
        envelope.map(|(name, value)| (name.to_owned(), Value::Alias(value.clone().into())));
    Value::Map(aliases.chain(fields.iter().cloned()).collect())
}

fn typed(schema: &Value, value: &Value) -> Value {
    let part = |name: &str| schema.get(name).unwrap_or(&Value::Null);
    let text = |name: &str| {
        if let Value::Text(text) = part(name) {
            text.as_str()
        } else {
            ""
        }
    };
    let value = match (text("type"), value) {
        ("struct", Value::Map(entries)) => {
            let field = |(name, value): &(String, Value)| {
                let is_named = |field: &&Value| matches!(field.get("field"), Some(Value::Text(own)) if own == name);
                (
                    name.clone(),
                    typed(
                        part("fields")
                            .elements()
                            .iter()
                            .find(is_named)
                            .unwrap_or(&Value::Null),
                        value,
                    ),
                )
            };
            Value::Map(entries.iter().map(field).collect())
        }
        ("map", Value::Map(entries)) => Value::Map(
            entries
                .iter()
                .map(|(key, item)| (key.clone(), typed(part("values"), item)))
                .collect(),
        ),
        ("array", Value::List(items)) => Value::List(
            items
                .iter()
                .map(|item| typed(part("items"), item))
                .collect(),
        ),
        ("bytes", Value::Text(encoded)) => BASE64_STANDARD
            .decode(encoded)
            .map_or_else(|_| Meaning::Opaque.of(value.clone()), Value::Bytes),
        _ => value.clone(),
    };
    let scale = part("parameters")
        .get("scale")
        .and_then(|scale| scale.integer().ok());
    named(text("name"), scale.unwrap_or(0), value)
}
