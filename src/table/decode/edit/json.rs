//! Edits JSON in place, so that every byte outside the replaced values stays.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiter::Jiter;
use serde_json::Value as Json;

use super::json_shape::Shape;
use crate::support::text::bom_length;
use crate::table::blanking::{Aim, Blanking, Extent};
use crate::table::decode::json::{ENVELOPE, MOST_NESTING};
use crate::table::decode::naming::is_type_name;
use crate::table::value::Fault;

struct Edit {
    replaced: Range<usize>,
    with: String,
}

struct Member {
    name: String,
    value: Range<usize>,
}

fn next_value(parser: &mut Jiter) -> Result<Range<usize>, Fault> {
    let first = parser.peek()?;
    let start = parser.current_index();
    parser.known_skip(first)?;
    Ok(start..parser.current_index())
}

fn members(object: &[u8]) -> Result<Vec<Member>, Fault> {
    let (mut parser, mut members) = (Jiter::new(object), Vec::new());
    let mut next = parser.next_object()?.map(str::to_owned);
    while let Some(name) = next {
        members.push(Member {
            name,
            value: next_value(&mut parser)?,
        });
        next = parser.next_key()?.map(str::to_owned);
    }
    Ok(members)
}

fn items(array: &[u8]) -> Result<Vec<Range<usize>>, Fault> {
    let (mut parser, mut items) = (Jiter::new(array), Vec::new());
    let mut next = parser.next_array()?;
    while next.is_some() {
        items.push(next_value(&mut parser)?);
        next = parser.array_step()?;
    }
    Ok(items)
}

fn moved(edits: Vec<Edit>, by: usize) -> impl Iterator<Item = Edit> {
    edits.into_iter().map(move |edit| Edit {
        replaced: edit.replaced.start + by..edit.replaced.end + by,
        ..edit
    })
}

fn applied(bytes: &[u8], mut edits: Vec<Edit>) -> Vec<u8> {
    edits.sort_by_key(|edit| (edit.replaced.start, usize::MAX - edit.replaced.end));
    let (mut out, mut copied) = (Vec::with_capacity(bytes.len()), 0);
    for Edit { replaced, with } in edits {
        if replaced.start >= copied {
            out.extend_from_slice(&bytes[copied..replaced.start]);
            out.extend_from_slice(with.as_bytes());
            copied = replaced.end;
        }
    }
    out.extend_from_slice(&bytes[copied..]);
    out
}

/// A whole payload, which may be Kafka Connect's envelope.
pub fn edit_json(bytes: &[u8], shape: Shape, blanking: &mut Blanking) -> Result<Vec<u8>, Fault> {
    let mark = bom_length(bytes);
    let span = next_value(&mut Jiter::new(&bytes[mark..]))?;
    let (start, json) = (mark + span.start, &bytes[mark..][span]);
    let mut editor = Editor { blanking, depth: 0 };
    let edits = match envelope(json) {
        Some(Envelope { schema, payload }) => {
            let shape = if schema.is_null() {
                Shape::Free
            } else {
                Shape::Connect(&schema)
            };
            let mut edits = Vec::new();
            for aim in [Aim::Inside(0), editor.blanking.aim(0, "payload")] {
                edits.extend(moved(
                    editor.value(&json[payload.clone()], aim, shape)?,
                    payload.start,
                ));
            }
            edits
        }
        None => editor.value(json, Aim::Inside(0), shape)?,
    };
    Ok(applied(bytes, moved(edits, start).collect()))
}

/// Text or bytes that may hold a document, which the path goes into at `start`.
pub fn edit_document(
    bytes: &[u8],
    start: usize,
    blanking: &mut Blanking,
) -> Result<Vec<u8>, Fault> {
    Ok(applied(
        bytes,
        Editor { blanking, depth: 0 }.document(bytes, start)?,
    ))
}

struct Envelope {
    schema: Json,
    payload: Range<usize>,
}

fn envelope(json: &[u8]) -> Option<Envelope> {
    let members = members(json)
        .ok()
        .filter(|members| members.len() == ENVELOPE.len())?;
    let [schema, payload] = ENVELOPE.map(|name| members.iter().find(|member| member.name == name));
    let schema: Json = serde_json::from_slice(&json[schema?.value.clone()]).ok()?;
    (schema.is_null() || schema["type"].is_string()).then_some(Envelope {
        schema,
        payload: payload?.value.clone(),
    })
}

struct Editor<'a, 'b> {
    blanking: &'a mut Blanking<'b>,
    depth: usize,
}

impl Editor<'_, '_> {
    /// `json` is exactly one value.
    fn value(&mut self, json: &[u8], aim: Aim, shape: Shape) -> Result<Vec<Edit>, Fault> {
        if self.depth > 2 * MOST_NESTING {
            return Err(Fault);
        }
        let whole = || {
            Ok(vec![Edit {
                replaced: 0..json.len(),
                with: blank(json, shape)?,
            }])
        };
        let inner = &mut Editor {
            blanking: self.blanking,
            depth: self.depth + 1,
        };
        match (aim, json.first()) {
            (Aim::Here, Some(b'[')) if inner.blanking.extent() == Extent::Whole => whole(),
            (Aim::Here | Aim::Inside(_), Some(b'[')) => inner.array(json, aim, shape),
            (Aim::Here, _) if inner.blanking.takes() => whole(),
            (Aim::Inside(start), Some(b'{')) => inner.object(json, start, shape),
            (Aim::Inside(start), Some(b'"')) => inner.string(json, start),
            _ => Ok(Vec::new()),
        }
    }

    fn array(&mut self, json: &[u8], aim: Aim, shape: Shape) -> Result<Vec<Edit>, Fault> {
        let (mut edits, depth) = (Vec::new(), self.depth);
        for (index, item) in items(json)?.into_iter().enumerate() {
            let edit = |blanking: &mut Blanking| {
                Editor { blanking, depth }.value(&json[item.clone()], aim, shape.item())
            };
            edits.extend(moved(
                self.blanking.in_element(aim, index, edit)?,
                item.start,
            ));
        }
        Ok(edits)
    }

    fn object(&mut self, json: &[u8], start: usize, shape: Shape) -> Result<Vec<Edit>, Fault> {
        let (members, mut edits) = (members(json)?, Vec::new());
        for Member { name, value } in &members {
            let inner = &json[value.clone()];
            // Avro's JSON encoding wraps a union's record or list in an object that names its type.
            let is_wrapper = members.len() == 1
                && start > 0
                && is_type_name(name)
                && matches!(inner.first(), Some(b'{' | b'['));
            let aim = match self.blanking.aim(start, name) {
                Aim::Elsewhere if is_wrapper => Aim::Inside(start),
                Aim::Elsewhere => continue,
                aim => aim,
            };
            edits.extend(moved(
                self.value(inner, aim, shape.member(name))?,
                value.start,
            ));
        }
        Ok(edits)
    }

    /// The edits of the document in a string, each moved past the escapes before it.
    fn string(&mut self, json: &[u8], start: usize) -> Result<Vec<Edit>, Fault> {
        let text = Jiter::new(json).next_str()?.to_owned();
        let edits = self.document(text.as_bytes(), start)?;
        let (mut places, mut place) = (Vec::new(), 1);
        for letter in text.chars().take_while(|_| !edits.is_empty()) {
            places.extend(std::iter::repeat_n(place, letter.len_utf8()));
            place += match json[place..] {
                [b'\\', b'u', ..] => 6 * letter.len_utf16(),
                [b'\\', ..] => 2,
                _ => letter.len_utf8(),
            };
        }
        places.push(place);
        let escaped = |Edit { replaced, with }| {
            let quoted = Json::String(with).to_string();
            Edit {
                replaced: places[replaced.start]..places[replaced.end],
                with: quoted[1..quoted.len() - 1].into(),
            }
        };
        Ok(edits.into_iter().map(escaped).collect())
    }

    /// Text that is no document has no fields. The caller learns from the reader whether it might have had.
    fn document(&mut self, text: &[u8], start: usize) -> Result<Vec<Edit>, Fault> {
        let trimmed = text.trim_ascii_start();
        if trimmed.starts_with(b"e")
            && let Ok(json) = BASE64_STANDARD.decode(trimmed)
            && json.starts_with(b"{")
        {
            let edited = applied(&json, self.document(&json, start)?);
            let edit = || Edit {
                replaced: text.len() - trimmed.len()..text.len(),
                with: BASE64_STANDARD.encode(&edited),
            };
            return Ok((edited != json).then(edit).into_iter().collect());
        }
        let Ok(span) = next_value(&mut Jiter::new(text)) else {
            return Ok(Vec::new());
        };
        Ok(moved(
            self.value(&text[span.clone()], Aim::Inside(start), Shape::Free)?,
            span.start,
        )
        .collect())
    }
}

fn blank(json: &[u8], shape: Shape) -> Result<String, Fault> {
    if shape.allows_null() {
        return Ok("null".into());
    } else if let Some(least) = shape.least_value(json.starts_with(b"\"")) {
        return Ok(least);
    }
    Ok(match json.first() {
        Some(b'"') => r#""""#.into(),
        Some(b'[') => "[]".into(),
        Some(b't' | b'f') => "false".into(),
        Some(b'n') => "null".into(),
        Some(b'{') => {
            let mut declared = Vec::new();
            for Member { name, value } in members(json)?
                .into_iter()
                .filter(|member| shape.declares(&member.name))
            {
                declared.push(format!(
                    "{}:{}",
                    Json::from(&name[..]),
                    blank(&json[value], shape.member(&name))?
                ));
            }
            format!("{{{}}}", declared.join(","))
        }
        _ => "0".into(),
    })
}
