//! A record as expressions see it: its envelope and its decoded payload, by name.

use bytes::Bytes;

use super::decode::{Decoder, Payload, WantedFields};
use super::expr::Fields;
use super::record::Record;
use super::value::{Fault, Value};
use crate::error::Result;

pub struct Row<'a> {
    pub record: &'a Record,
    pub payload: Payload,
    decoder: &'a Decoder,
}

impl<'a> Row<'a> {
    /// Decodes the fields that are `wanted`.
    pub fn new(record: &'a Record, decoder: &'a Decoder, wanted: &WantedFields) -> Row<'a> {
        let payload = match &record.value {
            Some(value) if !wanted.is_empty() => decoder.decode(value, wanted),
            _ => Payload::Empty,
        };
        Row {
            record,
            payload,
            decoder,
        }
    }

    /// None if the record has no such field. A fault if that cannot be told, because the payload is unreadable.
    pub fn find(&self, name: &str) -> Result<Option<Value>, Fault> {
        let record = self.record;
        Ok(match name {
            "_offset" => Some(Value::Int(record.offset)),
            "_timestamp" => Some(Value::Int(record.timestamp)),
            "_timestamp_type" => Some(Value::Int(record.timestamp_type.into())),
            "_key" | "__key" => Some(
                record
                    .key
                    .as_ref()
                    .map_or(Value::Null, |key| self.decoder.decode_key(key)),
            ),
            "_value" => Some(text_or_bytes(&record.value)),
            "_headers" => Some(Value::List(
                record
                    .headers
                    .iter()
                    .map(|h| header_pair(&h.key, &h.value))
                    .collect(),
            )),
            _ => {
                if let Some(header) = name
                    .strip_prefix("_headers.")
                    .or(name.strip_prefix("__header$"))
                {
                    let named = record
                        .headers
                        .iter()
                        .filter(|candidate| candidate.key == header);
                    let values: Vec<Value> =
                        named.map(|header| text_or_bytes(&header.value)).collect();
                    return Ok((!values.is_empty()).then_some(Value::List(values)));
                }
                if let Some(path) = name.strip_prefix("_key.") {
                    return Ok(self.structured_key().find(path));
                }
                match &self.payload {
                    Payload::Fields(fields) => fields.find(name),
                    Payload::Empty => None,
                    Payload::Undecodable | Payload::UnknownSchema => return Err(Fault),
                }
            }
        })
    }

    pub fn is_tombstone(&self) -> bool {
        self.record.value.is_none()
    }

    pub fn is_undecodable(&self) -> bool {
        matches!(self.payload, Payload::Undecodable | Payload::UnknownSchema)
    }

    /// The key's fields, if it is a JSON object or has a schema.
    pub fn structured_key(&self) -> Value {
        match self
            .record
            .key
            .as_ref()
            .map(|key| self.decoder.decode(key, &WantedFields::All))
        {
            Some(Payload::Fields(fields)) => fields,
            _ => Value::Null,
        }
    }
}

impl Fields for Row<'_> {
    fn field(&self, name: &str) -> Result<Value, Fault> {
        self.find(name).map(Option::unwrap_or_default)
    }
}

fn header_pair(key: &Bytes, value: &Option<Bytes>) -> Value {
    Value::Map(vec![
        ("key".into(), super::decode::plain_value(key)),
        ("value".into(), text_or_bytes(value)),
    ])
}

fn text_or_bytes(bytes: &Option<Bytes>) -> Value {
    bytes
        .as_deref()
        .map_or(Value::Null, super::decode::plain_value)
}
