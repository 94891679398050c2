//! How a key or a payload names its schema: in its first bytes, or in a header.

use std::borrow::Cow;

use super::schema::SchemaId;
use crate::table::value::Value;

const LARGEST_LIKELY_ID: u32 = 10_000_000;

#[derive(Clone, Copy)]
pub enum Part {
    Key,
    Value,
}

pub struct Frame<'a> {
    pub id: SchemaId,
    /// What follows the id. In Protobuf, it starts with the path to the message's type.
    pub body: Cow<'a, [u8]>,
}

impl<'a> Frame<'a> {
    pub fn prefixed(bytes: &'a [u8]) -> Option<Frame<'a>> {
        let (&[0, id @ ..], body) = bytes.split_first_chunk::<5>()? else {
            return None;
        };
        Some(Frame {
            id: SchemaId::Number(u32::from_be_bytes(id)),
            body: body.into(),
        })
    }

    /// As Confluent's deserializers do, it takes the last such header.
    pub fn in_header<'h>(
        part: Part,
        bytes: &'a [u8],
        headers: impl DoubleEndedIterator<Item = (&'h [u8], Option<&'h [u8]>)>,
    ) -> Option<Frame<'a>> {
        let name: &[u8] = match part {
            Part::Key => b"__key_schema_id",
            Part::Value => b"__value_schema_id",
        };
        let header = headers.rev().find(|(key, _)| *key == name)?.1?;
        let (id, indexes) = match header.split_first()? {
            (0, rest) => rest
                .split_first_chunk()
                .map(|(id, rest)| (SchemaId::Number(u32::from_be_bytes(*id)), rest))?,
            (1, rest) => rest
                .split_at_checked(16)
                .map(|(guid, rest)| (SchemaId::Guid(Value::uuid(guid).into_text()), rest))?,
            _ => return None,
        };
        let body = if indexes.is_empty() {
            bytes.into()
        } else {
            [indexes, bytes].concat().into()
        };
        Some(Frame { id, body })
    }

    /// False if the bytes may only look framed, as a number from Kafka's Long serializer or a UUID can.
    pub fn is_likely(&self) -> bool {
        let is_uuid = matches!(
            self.body[..],
            [_, 0x10..0x90, _, 0x80..0xc0, _, _, _, _, _, _, _]
        );
        match self.id {
            SchemaId::Number(id) => {
                (1..=LARGEST_LIKELY_ID).contains(&id) && self.body.len() != 3 && !is_uuid
            }
            SchemaId::Guid(_) => true,
        }
    }
}

pub fn printable(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains(|c: char| c.is_control() && !c.is_whitespace()))
}

/// Bytes with no schema: text if they read as text.
pub fn plain_value(bytes: &[u8]) -> Value {
    printable(bytes).map_or_else(|| Value::Bytes(bytes.to_vec()), Value::from)
}
