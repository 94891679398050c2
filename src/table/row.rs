//! A record as expressions see it: its envelope and its decoded payload, by name.

use bytes::Bytes;

use super::decode::{Decoder, Payload, WantedFields, plain_value};
use super::envelope::envelope_only;
use super::expr::Fields;
use super::path::{Located, document_in, gather};
use super::record::Record;
use super::texts::text_in;
use super::value::{Fault, Meaning, Value};

pub struct Row<'a> {
    pub record: &'a Record,
    pub payload: Payload,
    decoder: &'a Decoder,
}

impl<'a> Row<'a> {
    /// Decodes the fields that are `wanted`.
    pub fn new(record: &'a Record, decoder: &'a Decoder, wanted: &WantedFields) -> Row<'a> {
        let payload = if wanted.is_empty() {
            Payload::Empty
        } else {
            decoder.payload(record, wanted)
        };
        Row {
            record,
            payload,
            decoder,
        }
    }

    /// Each value that a name leads to: none if the record has no such field. A fault if that cannot be told.
    pub fn locate(&self, name: &str) -> Result<Vec<Located>, Fault> {
        if name == "_value" || envelope_only(name) {
            return self.locate_in_envelope(name);
        }
        match &self.payload {
            Payload::Fields(fields) => fields.locate(name, 0),
            Payload::Empty => Ok(Vec::new()),
            Payload::Undecodable | Payload::UnknownSchema => Err(Fault),
        }
    }

    fn locate_in_envelope(&self, name: &str) -> Result<Vec<Located>, Fault> {
        let record = self.record;
        let value = match name {
            "_offset" => Value::Int(record.offset),
            "_timestamp" => Value::Int(record.timestamp),
            "_timestamp_type" => Value::Int(record.timestamp_type.into()),
            "_key" | "__key" => self.key(),
            "_value" => match text_or_bytes(&record.value) {
                binary @ Value::Bytes(_) => Meaning::Opaque.of(binary),
                text => text,
            },
            "_headers" => Value::List(
                record
                    .headers
                    .iter()
                    .map(|header| header_pair(&header.key, &header.value))
                    .collect(),
            ),
            _ if name.starts_with("_key.") => return self.key().locate(name, "_key.".len()),
            _ => return self.locate_header(name),
        };
        Ok(vec![Located::outside_lists(value)])
    }

    /// All the headers of a name, or a path into them.
    fn locate_header(&self, name: &str) -> Result<Vec<Located>, Fault> {
        let Some(path) = name
            .strip_prefix("_headers.")
            .or(name.strip_prefix("__header$"))
        else {
            return Ok(Vec::new());
        };
        let named = |key: &str| -> Vec<Value> {
            let headers = self
                .record
                .headers
                .iter()
                .filter(|header| header.key == key);
            headers.map(|header| text_or_bytes(&header.value)).collect()
        };
        let values = named(path);
        if !values.is_empty() {
            return Ok(vec![Located::outside_lists(Value::List(values))]);
        }
        let mut found = Vec::new();
        for (dot, _) in path.match_indices('.') {
            found.extend(
                Value::List(named(&path[..dot])).locate(name, name.len() - path.len() + dot + 1)?,
            );
        }
        Ok(found)
    }

    pub fn key(&self) -> Value {
        self.decoder.key(self.record)
    }

    /// Whether its payload is a line of text, as in a log, and no document that could have fields.
    pub fn is_plain_text(&self) -> bool {
        matches!(self.payload, Payload::Undecodable)
            && self
                .record
                .value
                .as_deref()
                .and_then(text_in)
                .is_some_and(|text| document_in(&text[..].into()) == Ok(None))
    }

    /// The payload as one value: its fields, or its text. It is opaque if it is neither.
    pub fn whole_payload(&self) -> Value {
        match (&self.payload, self.record.value.as_deref()) {
            (Payload::Fields(fields), _) => fields.clone(),
            (_, None) => Value::Null,
            (_, Some(bytes)) => text_in(bytes).map_or_else(
                || Meaning::Opaque.of(Value::Bytes(bytes.to_vec())),
                |text| Value::Text(text.into_owned()),
            ),
        }
    }

    pub fn is_tombstone(&self) -> bool {
        self.record.value.is_none()
    }

    pub fn is_undecodable(&self) -> bool {
        matches!(self.payload, Payload::Undecodable | Payload::UnknownSchema)
    }
}

impl Fields for Row<'_> {
    fn field(&self, name: &str) -> Result<Value, Fault> {
        match &self.payload {
            Payload::Fields(fields) if !name.starts_with('_') => fields.field(name),
            _ => Ok(gather(self.locate(name)?).unwrap_or_default()),
        }
    }

    fn has_no_fields(&self) -> bool {
        let is_json = |bytes: &[u8]| bytes.trim_ascii_start().starts_with(b"{");
        let is_text = |bytes: &[u8]| !bytes.contains(&0);
        matches!(self.payload, Payload::Undecodable)
            && self
                .record
                .value
                .as_deref()
                .is_some_and(|bytes| is_text(bytes) && !is_json(bytes))
    }
}

fn header_pair(key: &Bytes, value: &Option<Bytes>) -> Value {
    Value::Map(vec![
        ("key".into(), plain_value(key)),
        ("value".into(), text_or_bytes(value)),
    ])
}

fn text_or_bytes(bytes: &Option<Bytes>) -> Value {
    bytes.as_deref().map_or(Value::Null, plain_value)
}
