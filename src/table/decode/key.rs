//! Keys, as serializers and stream processors write them.

use std::ops::Range;

use prost_reflect::prost::encoding::decode_varint;

use super::connect;
use super::decoder::{Decoder, frame_in_header};
use super::framing::{Frame, Part, plain_value, printable};
use super::json::parse_json;
use super::schema::SchemaId;
use crate::table::record::Record;
use crate::table::value::{Meaning, Value};

/// From 2000 to 2100.
const WINDOW_MILLIS: Range<i64> = 946_684_800_000..4_102_444_800_000;

impl Decoder {
    pub fn key(&self, record: &Record) -> Value {
        let Some(bytes) = &record.key else {
            return Value::Null;
        };
        let opaque = || Meaning::Opaque.of(plain_value(bytes));
        if let Some(frame) = frame_in_header(record, Part::Key, bytes) {
            return self.decode(&frame).unwrap_or_else(|_| opaque());
        }
        // Apicurio's own headers name schemas that its compatible API does not serve.
        if record
            .headers
            .iter()
            .any(|header| header.key.starts_with(b"apicurio.key."))
            && !bytes.starts_with(b"{")
        {
            return opaque();
        }
        self.key_of(bytes)
    }

    fn key_of(&self, bytes: &[u8]) -> Value {
        if let Some(text) = printable(bytes) {
            return structure_in(text).map_or_else(
                || text.into(),
                |inner| Meaning::Wraps(inner).of(text.into()),
            );
        }
        let (binary, frame) = (Value::Bytes(bytes.to_vec()), Frame::prefixed(bytes));
        if let Some(frame) = &frame
            && let Ok(value) = self.decode(frame)
        {
            return if frame.is_likely() {
                value
            } else {
                Meaning::Wraps(Value::List(vec![value.clone(), binary])).of(value)
            };
        }
        if let Some(inner) = without_window(bytes) {
            return Meaning::Wraps(self.key_of(inner)).of(binary);
        }
        match frame {
            Some(frame) if frame.is_likely() => Meaning::Opaque.of(binary),
            // A number of eight bytes, or a short value whose schema is missing.
            Some(Frame {
                id: SchemaId::Number(1..),
                body,
            }) if body.len() == 3 => Meaning::Perhaps(short_avro(&body)).of(binary),
            _ => binary,
        }
    }
}

/// Kafka Streams appends a window's start, or a session's end and start, and in a changelog a sequence number.
pub(super) fn without_window(bytes: &[u8]) -> Option<&[u8]> {
    fn without_time(bytes: &[u8]) -> Option<&[u8]> {
        let (inner, time) = bytes.split_last_chunk::<8>()?;
        (!inner.is_empty() && WINDOW_MILLIS.contains(&i64::from_be_bytes(*time))).then_some(inner)
    }
    let inner = without_time(bytes).or_else(|| without_time(bytes.split_last_chunk::<4>()?.0))?;
    without_time(inner).or(Some(inner))
}

/// What three bytes of Avro could be: a number or a text, alone or in a union.
fn short_avro(body: &[u8]) -> Value {
    let number = |mut bytes: &[u8]| {
        let zigzag = decode_varint(&mut bytes)
            .ok()
            .filter(|_| bytes.is_empty())?;
        Some(Value::Int((zigzag / 2) as i64))
    };
    let after_first = &body[1..];
    let text = printable(after_first)
        .filter(|_| body[0] == 4)
        .map(Value::from);
    Value::List(
        [
            number(body),
            number(after_first).filter(|_| body[0] == 2),
            text,
        ]
        .into_iter()
        .flatten()
        .collect(),
    )
}

/// JSON, Kafka Connect's `Struct{id=7}`, or Kafka Streams' `[7@1000/2000]`.
fn structure_in(text: &str) -> Option<Value> {
    if let Some(fields) = text
        .strip_prefix("Struct{")
        .and_then(|rest| rest.strip_suffix('}'))
    {
        let pair = |pair: &str| {
            pair.split_once('=')
                .filter(|_| !pair.contains('{'))
                .map(|(name, value)| (name.to_owned(), value.into()))
        };
        let entries: Option<Vec<_>> = fields.split(',').map(pair).collect();
        return Some(entries.map_or_else(|| Meaning::Opaque.of(Value::Null), Value::Map));
    }
    if let Some((inner, window)) = text
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']')?.rsplit_once('@'))
        && window
            .split_once('/')
            .is_some_and(|(start, end)| start.parse::<i64>().is_ok() && end.parse::<i64>().is_ok())
    {
        return Some(inner.into());
    }
    text.trim_start()
        .starts_with('{')
        .then(|| parse_json(text.as_bytes()).ok().map(connect::unwrap))?
}
