//! Picks top-level fields out of JSON objects, without building the objects or copying their strings.

use jiter::{Jiter, Peek};

use super::json;
use super::members::Members;
use super::wanted::WantedFields;
use crate::error::Result;
use crate::table::value::{Fault, Value};

#[derive(Clone, Copy)]
enum Member {
    Wanted(usize),
    Other,
    /// The object may be Kafka Connect's envelope, whose fields are elsewhere.
    Schema,
}

pub struct PlainFields<'n, 'a> {
    names: Vec<Option<&'n str>>,
    members: Members<Member>,
    /// By position: a string with no escape in it, or else any other value.
    texts: Vec<Option<&'a [u8]>>,
    others: Vec<Value>,
}

impl<'n, 'a> PlainFields<'n, 'a> {
    /// The names must differ.
    pub fn new(names: impl IntoIterator<Item = Option<&'n str>>) -> Self {
        let names = Vec::from_iter(names);
        let (texts, others) = (vec![None; names.len()], vec![Value::Null; names.len()]);
        PlainFields {
            names,
            members: Members::default(),
            texts,
            others,
        }
    }

    /// False if there is no name, or if the payload is anything but a JSON object.
    pub fn read(&mut self, payload: &'a [u8]) -> bool {
        self.texts.fill(None);
        self.others
            .iter_mut()
            .filter(|other| !other.is_null())
            .for_each(|other| *other = Value::Null);
        self.names.iter().any(Option::is_some) && self.read_object(payload).is_ok()
    }

    /// The field, if it is a string with no escape in it: UTF-8, with no control character.
    pub fn text(&self, position: usize) -> Option<&'a [u8]> {
        self.texts[position]
    }

    /// A field that the object lacks is null. None for a position with no name.
    pub fn take(&mut self, position: usize) -> Option<Value> {
        self.names[position]?;
        Some(match self.texts[position] {
            Some(text) => Value::Text(String::from_utf8_lossy(text).into_owned()),
            None => std::mem::take(&mut self.others[position]),
        })
    }

    fn read_object(&mut self, payload: &'a [u8]) -> Result<(), Fault> {
        let identify = |key: &str| match self.names.iter().position(|name| *name == Some(key)) {
            _ if key == "schema" => Member::Schema,
            position => position.map_or(Member::Other, Member::Wanted),
        };
        let length = self
            .members
            .walk(payload, identify, |member, parser, first, bytes| {
                let position = match member {
                    Member::Wanted(position) => position,
                    Member::Other => return Ok(parser.known_skip(first)?),
                    Member::Schema => return Err(Fault),
                };
                if first != Peek::String {
                    self.texts[position] = None;
                    self.others[position] = json::value(parser, first, &WantedFields::All, 1)?;
                    return Ok(());
                }
                let start = parser.current_index() + 1;
                let text = parser.known_str()?;
                // The parser copies a string only to undo escapes.
                self.texts[position] = bytes
                    .get(start..start + text.len())
                    .filter(|seen| seen.as_ptr() == text.as_ptr());
                if self.texts[position].is_none() {
                    self.others[position] = text.into();
                }
                Ok(())
            })?;
        Ok(Jiter::new(&payload[length..]).finish()?)
    }
}
