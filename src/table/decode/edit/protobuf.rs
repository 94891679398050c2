//! Edits a Protobuf message on the wire, so that unknown fields and the order of all fields stay.

use prost_reflect::prost::encoding::{
    DecodeContext, WireType, decode_key, decode_varint, encode_key, encode_varint, skip_field,
};
use prost_reflect::{
    Cardinality, DynamicMessage, FieldDescriptor, Kind, MapKey, MessageDescriptor, Value as Proto,
};

use super::json::edit_document;
use crate::table::blanking::{Aim, Blanking, Extent};
use crate::table::decode::json::MOST_NESTING;
use crate::table::decode::protobuf::Messages;
use crate::table::decode::renames::Renames;
use crate::table::value::Fault;

const VALUE: &str = "google.protobuf.Value";
/// A `google.protobuf.Value` that is null.
const NULL_VALUE: [u8; 2] = [8, 0];

/// `body` starts with the path to the message's type.
pub fn edit_protobuf(
    messages: &Messages,
    renames: &Renames,
    body: &[u8],
    blanking: &mut Blanking,
) -> Result<Vec<u8>, Fault> {
    let mut message = body;
    let descriptor = messages.message_type(&mut message).ok_or(Fault)?;
    let edited = Editor { renames, depth: 0 }.message(&descriptor, message, 0, blanking)?;
    Ok([&body[..body.len() - message.len()], &edited].concat())
}

/// One field as it is on the wire.
#[derive(Clone, Copy)]
struct Wire<'a> {
    number: u32,
    wire_type: WireType,
    whole: &'a [u8],
    /// Without the key and the length.
    content: &'a [u8],
}

fn fields(mut bytes: &[u8]) -> Result<Vec<Wire<'_>>, Fault> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let start = bytes;
        let (number, wire_type) = decode_key(&mut bytes).map_err(|_| Fault)?;
        let mut content = skip(wire_type, number, &mut bytes)?;
        if wire_type == WireType::LengthDelimited {
            decode_varint(&mut content).map_err(|_| Fault)?;
        }
        fields.push(Wire {
            number,
            wire_type,
            whole: &start[..start.len() - bytes.len()],
            content,
        });
    }
    Ok(fields)
}

fn skip<'a>(wire_type: WireType, number: u32, bytes: &mut &'a [u8]) -> Result<&'a [u8], Fault> {
    let before = *bytes;
    skip_field(wire_type, number, bytes, DecodeContext::default()).map_err(|_| Fault)?;
    Ok(&before[..before.len() - bytes.len()])
}

fn encoded(number: u32, wire_type: WireType, content: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    encode_key(number, wire_type, &mut out);
    if wire_type == WireType::LengthDelimited {
        encode_varint(content.len() as u64, &mut out);
    }
    out.extend_from_slice(content);
    out
}

impl Wire<'_> {
    fn with(&self, content: &[u8]) -> Vec<u8> {
        if content == self.content {
            self.whole.to_vec()
        } else {
            encoded(self.number, self.wire_type, content)
        }
    }
}

/// The content of a field that holds nothing. A message keeps the fields that proto2 requires.
fn empty(kind: &Kind, depth: usize) -> Result<Vec<u8>, Fault> {
    let mut out = Vec::new();
    match (kind, kind.wire_type()) {
        _ if depth > MOST_NESTING => return Err(Fault),
        (Kind::Message(message), _) if message.full_name() == VALUE => out.extend(NULL_VALUE),
        (Kind::Message(message), _) => {
            for field in message
                .fields()
                .filter(|field| field.cardinality() == Cardinality::Required)
            {
                out.extend(encoded(
                    field.number(),
                    field.kind().wire_type(),
                    &empty(&field.kind(), depth + 1)?,
                ));
            }
        }
        (Kind::Enum(names), _) => encode_varint(
            i64::from(names.default_value().number()).cast_unsigned(),
            &mut out,
        ),
        (_, WireType::Varint) => out.push(0),
        (_, WireType::ThirtyTwoBit) => out.extend([0; 4]),
        (_, WireType::SixtyFourBit) => out.extend([0; 8]),
        _ => {}
    }
    Ok(out)
}

/// Whether readers see only what is in a message's one field, as with `Struct` and the wrappers.
fn is_transparent(message: &MessageDescriptor) -> bool {
    let name = message.full_name().strip_prefix("google.protobuf.");
    name.is_some_and(|name| name == "Struct" || (name.ends_with("Value") && name != "EnumValue"))
}

#[derive(Clone, Copy)]
struct Editor<'a> {
    renames: &'a Renames,
    depth: usize,
}

impl Editor<'_> {
    fn message(
        self,
        of: &MessageDescriptor,
        bytes: &[u8],
        start: usize,
        blanking: &mut Blanking,
    ) -> Result<Vec<u8>, Fault> {
        let (wires, inner) = (
            fields(bytes)?,
            Editor {
                depth: self.depth + 1,
                ..self
            },
        );
        if self.depth > 2 * MOST_NESTING {
            return Err(Fault);
        } else if of.full_name() == "google.protobuf.Any" {
            return inner.any(of, &wires, start, blanking);
        }
        let (mut out, mut elements) = (
            Vec::with_capacity(bytes.len()),
            foldhash::HashMap::<u32, usize>::default(),
        );
        for wire in wires {
            let Some(field) = of.get_field(wire.number) else {
                out.extend_from_slice(wire.whole);
                continue;
            };
            let aim = match is_transparent(of) {
                true => Aim::Inside(start),
                false => {
                    blanking.aim_by_any(start, self.renames.names(of.full_name(), field.name()))
                }
            };
            out.extend(match aim {
                Aim::Elsewhere => wire.whole.to_vec(),
                _ if field.is_group() => return Err(Fault),
                Aim::Here if field.is_list() && blanking.extent() == Extent::Whole => Vec::new(),
                _ if field.is_list() => inner.elements(
                    &field,
                    wire,
                    elements.entry(wire.number).or_default(),
                    aim,
                    blanking,
                )?,
                Aim::Inside(start) if field.is_map() => {
                    inner.entry(&field, wire, start, blanking)?
                }
                Aim::Here if field.cardinality() != Cardinality::Required => {
                    match takes(&field.kind(), blanking)? {
                        true => Vec::new(),
                        false => wire.whole.to_vec(),
                    }
                }
                _ => wire.with(&inner.content(&field.kind(), wire.content, aim, blanking)?),
            });
        }
        Ok(out)
    }

    /// Of a value that must stay on the wire.
    fn content(
        self,
        kind: &Kind,
        content: &[u8],
        aim: Aim,
        blanking: &mut Blanking,
    ) -> Result<Vec<u8>, Fault> {
        match (aim, kind) {
            (Aim::Here, _) if takes(kind, blanking)? => empty(kind, 0),
            (Aim::Inside(start), Kind::Message(message)) => {
                self.message(message, content, start, blanking)
            }
            (Aim::Inside(start), Kind::String | Kind::Bytes) => {
                edit_document(content, start, blanking)
            }
            _ => Ok(content.to_vec()),
        }
    }

    /// One element of a list, or several packed ones. `count` is how many came before.
    fn elements(
        self,
        field: &FieldDescriptor,
        wire: Wire,
        count: &mut usize,
        aim: Aim,
        blanking: &mut Blanking,
    ) -> Result<Vec<u8>, Fault> {
        let (kind, mut rest, mut edited) = (field.kind(), wire.content, Vec::new());
        let mut edit = |content| {
            *count += 1;
            blanking.in_element(aim, *count - 1, |blanking| {
                self.content(&kind, content, aim, blanking)
            })
        };
        if wire.wire_type == kind.wire_type() {
            return Ok(wire.with(&edit(wire.content)?));
        }
        while !rest.is_empty() {
            edited.extend(edit(skip(kind.wire_type(), wire.number, &mut rest)?)?);
        }
        Ok(wire.with(&edited))
    }

    fn entry(
        self,
        field: &FieldDescriptor,
        wire: Wire,
        start: usize,
        blanking: &mut Blanking,
    ) -> Result<Vec<u8>, Fault> {
        let entry = field.kind().as_message().ok_or(Fault)?.clone();
        let decoded = DynamicMessage::decode(entry.clone(), wire.content).map_err(|_| Fault)?;
        let key =
            match Proto::into_map_key(decoded.get_field(&entry.map_entry_key_field()).into_owned())
                .ok_or(Fault)?
            {
                MapKey::String(text) => text,
                MapKey::Bool(truth) => truth.to_string(),
                MapKey::I32(number) => number.to_string(),
                MapKey::I64(number) => number.to_string(),
                MapKey::U32(number) => number.to_string(),
                MapKey::U64(number) => number.to_string(),
            };
        let (value, aim) = (entry.map_entry_value_field(), blanking.aim(start, &key));
        self.with_field(
            &fields(wire.content)?,
            value.number(),
            &value.kind(),
            aim,
            blanking,
        )
        .map(|content| wire.with(&content))
    }

    fn any(
        self,
        of: &MessageDescriptor,
        wires: &[Wire],
        start: usize,
        blanking: &mut Blanking,
    ) -> Result<Vec<u8>, Fault> {
        let url = wires
            .iter()
            .rfind(|wire| wire.number == 1)
            .and_then(|wire| str::from_utf8(wire.content).ok());
        let packed = url.and_then(|url| {
            of.parent_pool()
                .get_message_by_name(url.rsplit('/').next()?)
        });
        self.with_field(
            wires,
            2,
            &Kind::Message(packed.ok_or(Fault)?),
            Aim::Inside(start),
            blanking,
        )
    }

    /// The fields again, with the one of this number edited.
    fn with_field(
        self,
        wires: &[Wire],
        number: u32,
        kind: &Kind,
        aim: Aim,
        blanking: &mut Blanking,
    ) -> Result<Vec<u8>, Fault> {
        let mut out = Vec::new();
        for wire in wires {
            let aim = if wire.number == number {
                aim
            } else {
                Aim::Elsewhere
            };
            out.extend(wire.with(&self.content(kind, wire.content, aim, blanking)?));
        }
        Ok(out)
    }
}

/// A `Value` may hold a list of several people, which cannot be taken out by element.
fn takes(kind: &Kind, blanking: &mut Blanking) -> Result<bool, Fault> {
    let may_be_a_list = kind
        .as_message()
        .is_some_and(|message| [VALUE, "google.protobuf.ListValue"].contains(&message.full_name()));
    match blanking.takes() {
        true if may_be_a_list && blanking.extent() == Extent::ByElement => Err(Fault),
        takes => Ok(takes),
    }
}
