//! Picks top-level fields out of JSON objects, without building the objects or copying their strings.

use jiter::{Jiter, Peek};

use super::{Wanted, json};
use crate::table::{Fault, Value};

pub enum PlainField<'a> {
    /// A string with no escape in it: UTF-8, with no control character.
    Text(&'a [u8]),
    Other(Value),
}

impl PlainField<'_> {
    pub fn into_value(self) -> Value {
        match self {
            PlainField::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned()),
            PlainField::Other(value) => value,
        }
    }
}

pub struct PlainFields<'n, 'a> {
    names: Vec<Option<&'n str>>,
    found: Vec<Option<PlainField<'a>>>,
    /// The previous object's keys in order, each with its position among the names. The next usually has the same.
    keys: Vec<(Box<str>, Option<usize>)>,
}

impl<'n, 'a> PlainFields<'n, 'a> {
    /// The names must differ.
    pub fn new(names: impl IntoIterator<Item = Option<&'n str>>) -> Self {
        let names = Vec::from_iter(names);
        PlainFields { found: names.iter().map(|_| None).collect(), names, keys: Vec::new() }
    }

    /// False if there is no name, or if the payload is anything but a JSON object.
    pub fn read(&mut self, payload: &'a [u8]) -> bool {
        self.found.iter_mut().for_each(|field| *field = None);
        self.names.iter().any(Option::is_some) && self.read_object(payload).is_ok()
    }

    /// A field that the object lacks is null. None for a position with no name.
    pub fn take(&mut self, position: usize) -> Option<PlainField<'a>> {
        self.found[position].take().or_else(|| self.names[position].map(|_| PlainField::Other(Value::Null)))
    }

    fn read_object(&mut self, payload: &'a [u8]) -> Result<(), Fault> {
        let mut parser = Jiter::new(payload);
        let (mut next, mut number) = (parser.next_object()?.map(|key| self.position(0, key)), 0);
        while let Some(position) = next {
            let first = parser.peek()?;
            match position {
                Some(position) => self.found[position] = Some(field(&mut parser, first, payload)?),
                None => parser.known_skip(first)?,
            }
            number += 1;
            next = parser.next_key()?.map(|key| self.position(number, key));
        }
        Ok(parser.finish()?)
    }

    fn position(&mut self, number: usize, key: &str) -> Option<usize> {
        if let Some((_, position)) = self.keys.get(number).filter(|(known, _)| **known == *key) {
            return *position;
        }
        let position = self.names.iter().position(|name| *name == Some(key));
        match self.keys.get_mut(number) {
            Some(known) => *known = (key.into(), position),
            None => self.keys.push((key.into(), position)),
        }
        position
    }
}

fn field<'a>(parser: &mut Jiter, first: Peek, payload: &'a [u8]) -> Result<PlainField<'a>, Fault> {
    if first != Peek::String {
        return json::value(parser, first, &Wanted::All, 1).map(PlainField::Other);
    }
    let start = parser.current_index() + 1;
    let text = parser.known_str()?;
    // The parser copies a string only to undo escapes.
    Ok(match payload.get(start..start + text.len()).filter(|written| written.as_ptr() == text.as_ptr()) {
        Some(written) => PlainField::Text(written),
        None => PlainField::Other(text.into()),
    })
}
