//! JSON, with every digit of its numbers kept.

use jiter::{Jiter, Peek};

use super::tagged::untag;
use super::wanted::WantedFields;
use crate::error::Result;
use crate::support::text::bom_length;
use crate::table::value::{Fault, Value};

/// The two members of Kafka Connect's envelope.
pub const ENVELOPE: [&str; 2] = ["schema", "payload"];
/// The deepest nesting that is read.
pub const MOST_NESTING: usize = 100;
/// The most values that are read of one record. A few bytes can stand for very many, and each takes memory.
pub const MOST_VALUES: usize = 1_000_000;

impl From<jiter::JiterError> for Fault {
    fn from(_: jiter::JiterError) -> Fault {
        Fault
    }
}

pub fn parse_json(bytes: &[u8]) -> Result<Value, Fault> {
    read(bytes, &WantedFields::All)
}

/// A payload. One that was serialized twice is a JSON string that holds the object.
pub(super) fn document(bytes: &[u8], wanted: &WantedFields) -> Result<Value, Fault> {
    match read(&bytes[bom_length(bytes)..], wanted)? {
        Value::Text(inner) => read(inner.as_bytes(), wanted),
        // Only all of its members tell Kafka Connect's envelope from a record with fields of those names.
        object if ENVELOPE.iter().all(|name| object.get(name).is_some()) => {
            read(&bytes[bom_length(bytes)..], &WantedFields::All)
        }
        other => Ok(other),
    }
}

fn read(bytes: &[u8], wanted: &WantedFields) -> Result<Value, Fault> {
    let mut parser = Jiter::new(bytes);
    let first = parser.peek()?;
    let value = value(&mut parser, first, wanted, 0)?;
    parser.finish()?;
    Ok(value)
}

pub(super) fn value(
    parser: &mut Jiter,
    first: Peek,
    wanted: &WantedFields,
    depth: usize,
) -> Result<Value, Fault> {
    counted_value(parser, first, wanted, depth, &mut 0)
}

fn counted_value(
    parser: &mut Jiter,
    first: Peek,
    wanted: &WantedFields,
    depth: usize,
    count: &mut usize,
) -> Result<Value, Fault> {
    *count += 1;
    if depth > MOST_NESTING || *count > MOST_VALUES {
        return Err(Fault);
    }
    Ok(match first {
        Peek::Null => parser.known_null().map(|()| Value::Null)?,
        Peek::True | Peek::False => Value::Bool(parser.known_bool(first)?),
        Peek::String => parser.known_str()?.into(),
        Peek::Array => {
            let mut items = Vec::new();
            let mut next = parser.known_array()?;
            while let Some(first) = next {
                items.push(counted_value(
                    parser,
                    first,
                    &WantedFields::All,
                    depth + 1,
                    count,
                )?);
                next = parser.array_step()?;
            }
            Value::List(items)
        }
        Peek::Object => {
            let mut entries = Vec::new();
            let kept = |key: &str| {
                (wanted.contains(key) || ENVELOPE.contains(&key)).then(|| key.to_owned())
            };
            let mut next = parser.known_object()?.map(kept);
            while let Some(key) = next {
                let first = parser.peek()?;
                match key {
                    Some(key) => entries.push((
                        key,
                        counted_value(parser, first, &WantedFields::All, depth + 1, count)?,
                    )),
                    None => parser.known_skip(first)?,
                }
                next = parser.next_key()?.map(kept);
            }
            untag(&entries).unwrap_or(Value::Map(entries))
        }
        _ => Value::number(
            std::str::from_utf8(parser.known_number_bytes(first)?).map_err(|_| Fault)?,
        ),
    })
}
