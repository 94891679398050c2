//! Decodes the messages of one schema.

use prost_reflect::prost::encoding::decode_varint;
use prost_reflect::{
    DynamicMessage, FieldDescriptor, FileDescriptor, Kind, MapKey, MessageDescriptor,
    ReflectMessage, Value as Proto,
};

use super::{sources, well_known};
use crate::table::decode::json::MOST_VALUES;
use crate::table::decode::renames::{FieldName, RecordNames, Renames};
use crate::table::decode::schema::WriterSchema;
use crate::table::value::{Fault, Meaning, Value};

const MOST_ANY_NESTING: usize = 4;

pub struct Messages(FileDescriptor);

impl Messages {
    pub fn new(schema: &WriterSchema) -> Result<Messages, String> {
        sources::compile(schema).map(Messages)
    }

    /// On the wire a field is its number, so one with the same number and type is the same field.
    pub fn names(&self) -> Vec<RecordNames> {
        let field = |field: FieldDescriptor| FieldName {
            name: field.name().into(),
            identities: vec![format!("#{} {:?}", field.number(), field.kind())],
        };
        let own = self
            .0
            .parent_pool()
            .all_messages()
            .filter(|message| !message.full_name().starts_with("google."));
        own.map(|message| RecordNames {
            record: message.full_name().into(),
            fields: message.fields().map(field).collect(),
        })
        .collect()
    }

    pub fn decode(&self, mut body: &[u8], renames: &Renames) -> Result<Value, Fault> {
        let descriptor = self.message_type(&mut body).ok_or(Fault)?;
        let message = DynamicMessage::decode(descriptor, body).map_err(|_| Fault)?;
        Converter {
            renames,
            values_left: MOST_VALUES,
            unpacked: 0,
        }
        .message(&message)
    }

    /// The body starts with the path to its type within the file: a count, then that many indexes.
    pub fn message_type(&self, body: &mut &[u8]) -> Option<MessageDescriptor> {
        let mut zigzag = || {
            decode_varint(body)
                .ok()
                .filter(|raw| raw % 2 == 0)
                .map(|raw| (raw / 2) as usize)
        };
        let depth = zigzag()?;
        let mut message = self
            .0
            .messages()
            .nth(if depth == 0 { 0 } else { zigzag()? })?;
        for _ in 1..depth {
            let nested = message.child_messages().nth(zigzag()?)?;
            message = nested;
        }
        Some(message)
    }
}

struct Converter<'a> {
    renames: &'a Renames,
    values_left: usize,
    /// How many `Any` messages it is inside.
    unpacked: usize,
}

impl Converter<'_> {
    fn message(&mut self, message: &DynamicMessage) -> Result<Value, Fault> {
        let (descriptor, mut fields) = (message.descriptor(), Vec::new());
        for field in descriptor.fields() {
            let is_set = message.has_field(&field);
            // A proto3 field that holds its zero value is not on the wire, yet it has that value.
            if is_set || !field.supports_presence() {
                let value = self.value(&message.get_field(&field), &field.kind())?;
                let is_zero = !is_set && !field.is_list() && !field.is_map();
                fields.push((
                    field.name().to_owned(),
                    if is_zero {
                        Meaning::Unset.of(value)
                    } else {
                        value
                    },
                ));
            }
        }
        let fields = self.renames.record(descriptor.full_name(), fields);
        Ok(match descriptor.full_name() {
            "google.protobuf.Any" => self
                .unpack(&descriptor, &fields)
                .unwrap_or_else(|| Meaning::Opaque.of(fields)),
            name => well_known::value_of(name, fields),
        })
    }

    fn unpack(&mut self, any: &MessageDescriptor, fields: &Value) -> Option<Value> {
        let (Value::Text(url), Value::Bytes(bytes)) = (
            fields.get("type_url")?.plain(),
            fields.get("value")?.plain(),
        ) else {
            return None;
        };
        let descriptor = any
            .parent_pool()
            .get_message_by_name(url.rsplit('/').next()?)
            .filter(|_| self.unpacked < MOST_ANY_NESTING)?;
        let message = DynamicMessage::decode(descriptor, &bytes[..]).ok()?;
        self.unpacked += 1;
        let value = self.message(&message).ok();
        self.unpacked -= 1;
        value
    }

    fn value(&mut self, proto: &Proto, kind: &Kind) -> Result<Value, Fault> {
        self.values_left = self.values_left.checked_sub(1).ok_or(Fault)?;
        Ok(match proto {
            Proto::Bool(truth) => Value::Bool(*truth),
            Proto::I32(number) => Value::Int((*number).into()),
            Proto::I64(number) => Value::Int(*number),
            Proto::U32(number) => Value::Int((*number).into()),
            Proto::U64(number) => Value::number(&number.to_string()),
            Proto::F32(number) => (*number).into(),
            Proto::F64(number) => Value::Float(*number),
            Proto::String(text) => Value::Text(text.clone()),
            Proto::Bytes(bytes) => Value::Bytes(bytes.to_vec()),
            Proto::EnumNumber(number) => {
                match kind.as_enum().and_then(|values| values.get_value(*number)) {
                    Some(value) => Meaning::Symbol((*number).into()).of(value.name().into()),
                    None => Value::Int((*number).into()),
                }
            }
            Proto::Message(message) => self.message(message)?,
            Proto::List(items) => Value::List(
                items
                    .iter()
                    .map(|item| self.value(item, kind))
                    .collect::<Result<_, _>>()?,
            ),
            Proto::Map(entries) => {
                let kind = kind
                    .as_message()
                    .map_or(Kind::Bytes, |entry| entry.map_entry_value_field().kind());
                let entry = |(key, item): (&MapKey, &Proto)| {
                    Ok((
                        self.value(&key.clone().into(), &Kind::String)?.into_text(),
                        self.value(item, &kind)?,
                    ))
                };
                let mut entries = entries
                    .iter()
                    .map(entry)
                    .collect::<Result<Vec<_>, Fault>>()?;
                // They arrive in hash order, and a rebuilt segment must come out the same.
                entries.sort_by(|a, b| a.0.cmp(&b.0));
                Value::Map(entries)
            }
        })
    }
}
