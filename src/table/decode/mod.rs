//! Decodes payloads: JSON, and Avro, Protobuf and JSON Schema in Confluent's wire format.

pub mod avro;
mod json;
mod members;
mod plain_fields;
mod protobuf;
mod schema;
mod wanted;

use std::collections::HashMap;
use std::sync::Arc;

use super::value::Value;
pub use json::{MOST_NESTING, parse_json};
pub use members::Members;
pub use plain_fields::PlainFields;
pub use schema::{SchemaReference, WriterSchema};
pub use wanted::WantedFields;

pub enum Payload {
    Fields(Value),
    /// Null or no bytes, so there is nothing in it.
    Empty,
    Undecodable,
    /// It names a schema that the archive does not have yet.
    UnknownSchema,
}

enum Compiled {
    Avro(avro::Datum),
    Protobuf(protobuf::Messages),
    Json,
    Unusable,
}

#[derive(Clone, Default)]
pub struct Decoder {
    schemas: HashMap<u32, Arc<Compiled>>,
}

/// The schema id of bytes in Confluent's wire format, and what follows it.
pub fn framed(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let (&[0, id @ ..], body) = bytes.split_first_chunk::<5>()? else {
        return None;
    };
    Some((u32::from_be_bytes(id), body))
}

/// Bytes with no schema: text if they read as text.
pub fn plain_value(bytes: &[u8]) -> Value {
    let text = std::str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains(|c: char| c.is_control() && !c.is_whitespace()));
    text.map_or_else(|| Value::Bytes(bytes.to_vec()), Value::from)
}

impl Decoder {
    pub fn knows(&self, id: u32) -> bool {
        self.schemas.contains_key(&id)
    }

    pub fn schema_count(&self) -> u64 {
        self.schemas.len() as u64
    }

    pub fn merge(&mut self, other: Decoder) {
        self.schemas.extend(other.schemas);
    }

    pub fn learn(&mut self, schema: &WriterSchema) {
        let compiled = match schema.format.as_str() {
            "AVRO" => avro::Datum::new(schema).map(Compiled::Avro),
            "PROTOBUF" => protobuf::Messages::new(schema).map(Compiled::Protobuf),
            "JSON" => Ok(Compiled::Json),
            other => Err(format!("unknown schema type {other}")),
        };
        let compiled = compiled.unwrap_or_else(|cause| {
            tracing::warn!(
                "schema {} is unusable, so its records count as undecodable: {cause}",
                schema.id
            );
            Compiled::Unusable
        });
        self.schemas.insert(schema.id, Arc::new(compiled));
    }

    /// Only a record with named fields is decodable: anything else could hide a person where no field reaches.
    pub fn decode(&self, bytes: &[u8], wanted: &WantedFields) -> Payload {
        let decoded = match framed(bytes) {
            None if bytes.is_empty() => return Payload::Empty,
            None => json::object(bytes, wanted),
            Some((id, _)) if !self.knows(id) => return Payload::UnknownSchema,
            Some((id, body)) => self.decode_framed(id, body),
        };
        decoded
            .filter(|value| matches!(value, Value::Map(_)))
            .map_or(Payload::Undecodable, Payload::Fields)
    }

    pub fn decode_key(&self, bytes: &[u8]) -> Value {
        framed(bytes)
            .and_then(|(id, body)| self.decode_framed(id, body))
            .unwrap_or_else(|| plain_value(bytes))
    }

    fn decode_framed(&self, id: u32, body: &[u8]) -> Option<Value> {
        match &**self.schemas.get(&id)? {
            Compiled::Avro(datum) => datum.decode(body),
            Compiled::Protobuf(messages) => messages.decode(body),
            Compiled::Json => parse_json(body).ok(),
            Compiled::Unusable => None,
        }
    }
}
