//! How a key or a payload names its schema: in its first bytes, or in a header.

use std::borrow::Cow;

use super::schema::SchemaId;
use crate::table::record::Record;
use crate::table::value::Value;

const LARGEST_LIKELY_ID: u32 = 10_000_000;

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum Part {
    Key,
    Value,
}

impl Part {
    pub fn of(self, record: &Record) -> Option<&[u8]> {
        match self {
            Part::Key => record.key.as_deref(),
            Part::Value => record.value.as_deref(),
        }
    }

    fn header(self) -> &'static [u8] {
        match self {
            Part::Key => b"__key_schema_id",
            Part::Value => b"__value_schema_id",
        }
    }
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
        let header = headers.rev().find(|(key, _)| *key == part.header())?.1?;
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

/// Changes the id of a part that is framed. A header's GUID becomes a number, which readers take there too.
pub fn with_schema_id(record: &mut Record, part: Part, id: u32) {
    let reframed = |rest: &[u8]| Some([&[0][..], &id.to_be_bytes(), rest].concat().into());
    let header = record
        .headers
        .iter_mut()
        .rfind(|header| header.key == part.header());
    if let Some(header) = header
        && let Some(
            [0, _, _, _, _, rest @ ..]
            | [1, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, rest @ ..],
        ) = header.value.as_deref()
    {
        header.value = reframed(rest);
        return;
    }
    let bytes = match part {
        Part::Key => &mut record.key,
        Part::Value => &mut record.value,
    };
    if let Some([0, _, _, _, _, rest @ ..]) = bytes.as_deref() {
        *bytes = reframed(rest);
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
