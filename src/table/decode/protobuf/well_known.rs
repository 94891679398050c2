//! The message types that stand for one value.

use crate::table::decode::connect;
use crate::table::moment::{HOUR, MINUTE, SECOND, days_since_epoch};
use crate::table::value::{Meaning, Value};

/// `fields` are those of a message of the type `name`.
pub fn value_of(name: &str, fields: Value) -> Value {
    single_value(name, &fields).unwrap_or(fields)
}

fn single_value(name: &str, fields: &Value) -> Option<Value> {
    let number = |name| {
        fields
            .get(name)
            .and_then(|part| part.integer().ok())
            .map_or(0, i128::from)
    };
    let days = || {
        days_since_epoch(
            number("year").try_into().ok()?,
            number("month").try_into().ok()?,
            number("day").try_into().ok()?,
        )
    };
    let time = || {
        number("hours") * HOUR
            + number("minutes") * MINUTE
            + number("seconds") * SECOND
            + number("nanos")
    };
    // A path still reaches its parts.
    let with_parts =
        |meaning: Meaning, plain: Value| Meaning::Composed(fields.clone()).of(meaning.of(plain));
    let only = || {
        fields
            .entries()
            .next()
            .map(|(_, only)| only.plain().clone())
    };
    Some(match name {
        "google.protobuf.Timestamp" => Value::instant(time()),
        "google.protobuf.Value" if fields.get("null_value").is_some() => Value::Null,
        "google.protobuf.FloatValue" => fields.get("value")?.clone(),
        "google.protobuf.Struct" | "google.protobuf.ListValue" => only()?,
        "google.type.Decimal" => Meaning::Composed(fields.clone())
            .of(Value::number(&only()?.decimal()?.to_plain_string())),
        _ if name.starts_with("google.protobuf.")
            && name.ends_with("Value")
            && name != "google.protobuf.EnumValue" =>
        {
            only().unwrap_or_default()
        }
        "google.type.Date" => with_parts(Meaning::Date(days()?), Value::Int(days()?)),
        "google.type.TimeOfDay" => with_parts(
            Meaning::Time(time()),
            Value::Int((time() / 1_000_000) as i64),
        ),
        "google.type.DateTime" if fields.get("time_zone").is_none() => {
            let offset = fields
                .get("utc_offset")
                .and_then(|offset| offset.get("seconds")?.integer().ok())
                .unwrap_or(0);
            let instant = Value::instant(
                i128::from(days()?) * 24 * HOUR + time() - i128::from(offset) * SECOND,
            );
            Meaning::Composed(fields.clone()).of(instant)
        }
        "confluent.type.Decimal" => match fields.get("value")?.plain() {
            Value::Bytes(unscaled) => connect::decimal(unscaled, number("scale") as i64),
            _ => return None,
        },
        _ => return None,
    })
}
