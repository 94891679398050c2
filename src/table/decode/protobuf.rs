//! Protobuf messages, from the `.proto` text that a registry holds.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::prost::Message;
use prost_reflect::prost::encoding::decode_varint;
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{DynamicMessage, FileDescriptor, Kind, MapKey, ReflectMessage, Value as Proto};
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};

use super::schema::WriterSchema;
use crate::error::Result;
use crate::table::value::Value;

const ROOT: &str = "segmentry-root.proto";

pub struct Messages(FileDescriptor);

struct Sources(HashMap<String, String>);

impl FileResolver for Sources {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let text = self
            .0
            .get(name)
            .ok_or_else(|| protox::Error::file_not_found(name))?;
        // Some clients register a compiled descriptor in base64, and some registries give it back as it came.
        let compiled = BASE64_STANDARD
            .decode(text)
            .ok()
            .and_then(|bytes| FileDescriptorProto::decode(&bytes[..]).ok());
        match compiled {
            Some(file) => Ok(File::from_file_descriptor_proto(FileDescriptorProto {
                name: Some(name.into()),
                ..file
            })),
            None => File::from_source(name, text),
        }
    }
}

impl Messages {
    pub fn new(schema: &WriterSchema) -> Result<Messages, String> {
        let mut files = ChainFileResolver::new();
        let references = schema
            .references
            .iter()
            .map(|file| (file.name.clone(), file.text.clone()));
        files.add(Sources(
            references
                .chain([(ROOT.into(), schema.text.clone())])
                .collect(),
        ));
        files.add(GoogleFileResolver::new());
        let mut compiler = protox::Compiler::with_file_resolver(files);
        compiler
            .open_file(ROOT)
            .map_err(|error| error.to_string())?;
        compiler
            .descriptor_pool()
            .get_file_by_name(ROOT)
            .map(Messages)
            .ok_or_else(|| "it is empty".into())
    }

    /// The body starts with the path to its message type within the file: a count, then that many indexes.
    pub fn decode(&self, mut body: &[u8]) -> Option<Value> {
        let mut zigzag = || {
            decode_varint(&mut body)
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
        DynamicMessage::decode(message, body)
            .ok()
            .map(|message| message_value(&message))
    }
}

fn message_value(message: &DynamicMessage) -> Value {
    let descriptor = message.descriptor();
    // A proto3 field that holds its zero value is not on the wire, yet it has that value.
    let present = descriptor
        .fields()
        .filter(|field| !field.supports_presence() || message.has_field(field));
    let fields = present.map(|field| {
        (
            field.name().to_owned(),
            value(&message.get_field(&field), &field.kind()),
        )
    });
    let fields = Value::Map(fields.collect());
    let part = |name| {
        fields
            .get(name)
            .and_then(|part| part.integer().ok())
            .unwrap_or(0)
    };
    match descriptor.parent_file().name() {
        "google/protobuf/wrappers.proto" => fields.get("value").cloned().unwrap_or_default(),
        "google/protobuf/timestamp.proto" => Value::Int(
            part("seconds")
                .saturating_mul(1000)
                .saturating_add(part("nanos") / 1_000_000),
        ),
        _ => fields,
    }
}

fn value(proto: &Proto, kind: &Kind) -> Value {
    match proto {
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
            let named = kind.as_enum().and_then(|values| values.get_value(*number));
            named.map_or(Value::Int((*number).into()), |value| value.name().into())
        }
        Proto::Message(message) => message_value(message),
        Proto::List(items) => Value::List(items.iter().map(|item| value(item, kind)).collect()),
        Proto::Map(entries) => {
            let kind = kind
                .as_message()
                .map_or(Kind::Bytes, |entry| entry.map_entry_value_field().kind());
            let key_text = |key: &MapKey| value(&key.clone().into(), &Kind::String).into_text();
            let mut entries: Vec<_> = entries
                .iter()
                .map(|(key, item)| (key_text(key), value(item, &kind)))
                .collect();
            // They arrive in hash order, and a rebuilt segment must come out the same.
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            Value::Map(entries)
        }
    }
}
