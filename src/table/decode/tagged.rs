//! The JSON in which an OFFLINE table keeps a row that was not JSON. A value whose type JSON would lose is an
//! object such as `{"$logical": ["date", 7441]}`.

use crate::table::moment::MILLISECOND;
use crate::table::value::{Meaning, Value};

const TAG: &str = "$logical";

pub fn to_tagged_json(row: Value) -> String {
    tag(row).to_json()
}

fn tag(value: Value) -> Value {
    let nanos = |nanos: &i128| Value::number(&nanos.to_string());
    let parts = match (value.meaning(), value.plain()) {
        (Some(Meaning::Date(days)), _) => vec!["date".into(), Value::Int(*days)],
        (Some(Meaning::Time(since)), plain) => vec!["time".into(), nanos(since), plain.clone()],
        (Some(Meaning::Instant(since)), plain)
            if plain
                .integer()
                .map(|millis| i128::from(millis) * MILLISECOND)
                != Ok(*since) =>
        {
            vec!["instant".into(), nanos(since), plain.clone()]
        }
        (Some(Meaning::Written(text)), plain) => {
            vec!["number".into(), plain.clone(), text.as_str().into()]
        }
        (_, Value::Bytes(bytes)) => vec!["bytes".into(), Value::Text(hex::encode(bytes))],
        _ => {
            return match value {
                Value::List(items) => Value::List(items.into_iter().map(tag).collect()),
                Value::Map(entries) => Value::Map(
                    entries
                        .into_iter()
                        .map(|(key, item)| (key, tag(item)))
                        .collect(),
                ),
                single => single,
            };
        }
    };
    Value::Map(vec![(TAG.into(), Value::List(parts))])
}

/// The value that an object stands for, if it is a tag.
pub fn untag(entries: &[(String, Value)]) -> Option<Value> {
    let [(key, Value::List(parts))] = entries else {
        return None;
    };
    let (Value::Text(kind), rest) = parts.split_first().filter(|_| key == TAG)? else {
        return None;
    };
    let nanos = |number: &Value| {
        number
            .to_json()
            .parse()
            .ok()
            .filter(|nanos: &i128| nanos.unsigned_abs() < 1 << 100)
    };
    match (kind.as_str(), rest) {
        ("date", [Value::Int(days)]) => Some(Value::date(*days)),
        ("time", [since, plain]) => Some(Meaning::Time(nanos(since)?).of(plain.clone())),
        ("instant", [since, plain]) => Some(Meaning::Instant(nanos(since)?).of(plain.clone())),
        (
            "number",
            [
                plain @ (Value::Int(_) | Value::Decimal(_) | Value::Float(_)),
                Value::Text(text),
            ],
        ) => Some(Meaning::Written(text.clone()).of(plain.clone())),
        ("bytes", [Value::Text(hex)]) => hex::decode(hex).ok().map(Value::Bytes),
        _ => None,
    }
}
