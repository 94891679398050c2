//! Follows a dotted path into a value: through lists, and into documents that are held as text or bytes.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::decode::{is_type_name, parse_json};
use super::element::Element;
use super::value::{Fault, Meaning, Value};

/// A value that a path leads to.
#[derive(Clone, Debug)]
pub struct Located {
    pub value: Value,
    /// The lists that the path went through, outermost first.
    pub position: Vec<Element>,
}

impl Located {
    pub fn outside_lists(value: Value) -> Located {
        Located {
            value,
            position: Vec::new(),
        }
    }

    /// What is left of the value at `path` when lists are cut down to these elements. It may be one of those lists.
    pub fn within(mut self, path: &str, elements: &[Element]) -> Option<Located> {
        if let (Value::List(items), false) = (&mut self.value, elements.is_empty()) {
            let own = Element::of(path, self.position.len(), 0).list;
            if let Some(element) = elements.iter().find(|element| element.list == own) {
                *items = items.get(element.index).cloned().into_iter().collect();
            }
        }
        self.agrees_with(elements).then_some(self)
    }

    /// False if the position is in another element of a list that this value is in.
    pub fn agrees_with(&self, position: &[Element]) -> bool {
        let clashes = |own: &Element| {
            position
                .iter()
                .any(|other| own.list == other.list && own.index != other.index)
        };
        !self.position.iter().any(clashes)
    }
}

/// What a path gives as one value: a list if it went through one. None if it leads nowhere.
pub fn gather(mut found: Vec<Located>) -> Option<Value> {
    if found.first()?.position.is_empty() {
        return found.pop().map(|only| only.value);
    }
    let values = found.iter().flat_map(|one| one.value.elements());
    Some(Value::List(values.cloned().collect()))
}

impl Value {
    /// Follows `path` from its byte `start`. A key may itself hold dots. A fault if the path leads into something
    /// that may have the field and cannot be read.
    pub fn locate(&self, path: &str, start: usize) -> Result<Vec<Located>, Fault> {
        let mut walk = Walk {
            path,
            position: Vec::new(),
            found: Vec::new(),
        };
        walk.enter(self, start)?;
        Ok(walk.found)
    }

    /// None means that no such field exists, as opposed to one that is null.
    pub fn find(&self, path: &str) -> Result<Option<Value>, Fault> {
        match self.get(path) {
            Some(value) => Ok(Some(value.clone())),
            None => self.locate(path, 0).map(gather),
        }
    }
}

struct Walk<'a> {
    path: &'a str,
    position: Vec<Element>,
    found: Vec<Located>,
}

impl Walk<'_> {
    fn enter(&mut self, value: &Value, start: usize) -> Result<(), Fault> {
        match value {
            Value::Map(_) => self.enter_map(value, start),
            Value::List(items) => {
                let first = Element::of(&self.path[..start], self.position.len(), 0);
                for (index, item) in items.iter().enumerate() {
                    self.position.push(Element { index, ..first });
                    self.enter(item, start)?;
                    self.position.pop();
                }
                Ok(())
            }
            Value::Logical(logical) => match &logical.meaning {
                Meaning::Opaque | Meaning::Perhaps(_) => Err(Fault),
                Meaning::Wraps(inner) | Meaning::Composed(inner) => self.enter(inner, start),
                _ => self.enter(&logical.plain, start),
            },
            other => document_in(other)?.map_or(Ok(()), |document| self.enter(&document, start)),
        }
    }

    fn enter_map(&mut self, map: &Value, start: usize) -> Result<(), Fault> {
        let rest = &self.path[start..];
        if let Some(value) = map.get(rest) {
            self.found.push(Located {
                value: value.clone(),
                position: self.position.clone(),
            });
            return Ok(());
        }
        let before = self.found.len();
        for (dot, _) in rest.match_indices('.') {
            if let Some(inner) = map.get(&rest[..dot]).filter(|_| self.found.len() == before) {
                self.enter(inner, start + dot + 1)?;
            }
        }
        // Avro's JSON encoding wraps a union's record or list in an object that names its type.
        let mut entries = map.entries();
        match (entries.next(), entries.next()) {
            (Some((name, inner @ (Value::Map(_) | Value::List(_)))), None)
                if self.found.len() == before && start > 0 && is_type_name(name) =>
            {
                self.enter(inner, start)
            }
            _ => Ok(()),
        }
    }
}

/// The JSON that text or bytes hold, as it is or in base64. A fault if they hold a document that cannot be read.
pub(super) fn document_in(value: &Value) -> Result<Option<Value>, Fault> {
    match value {
        Value::Text(text) => match text.trim_start().as_bytes() {
            json @ ([b'{', ..] | [b'[', b'{', ..] | [b'"', b'{', ..]) => parse_json(json).map(Some),
            json @ [b'[', ..] => Ok(parse_json(json).ok()),
            encoded @ ([b'e', b'y', b'J', ..] | [b'e', b'w', b'o' | b'0', ..]) => {
                let json = BASE64_STANDARD.decode(encoded).map_err(|_| Fault)?;
                parse_json(&json).map(Some)
            }
            // XML, and gzip in base64.
            [b'<', .., b'>'] | [b'H', b'4', b's', b'I', ..] => Err(Fault),
            _ => Ok(None),
        },
        Value::Bytes(bytes) => match parse_json(bytes) {
            Ok(document) => Ok(Some(document)),
            // Nothing, a number or a UUID.
            Err(Fault) if matches!(bytes.len(), 0 | 4 | 8 | 16) => Ok(None),
            Err(Fault) => Err(Fault),
        },
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_finds_its_value_or_says_that_it_cannot_tell() {
        let cases = [
            (r#"{"a": {"b": 7}}"#, Ok(Some("7"))),
            (r#"{"a.b": 7}"#, Ok(Some("7"))),
            (
                r#"{"a": [{"b": 7}, {"b": [8, 9]}, {}]}"#,
                Ok(Some("[7,8,9]")),
            ),
            (r#"{"a": "{\"b\": 7}"}"#, Ok(Some("7"))),
            (r#"{"a": "eyJiIjogN30="}"#, Ok(Some("7"))),
            (r#"{"a": {"shop.Customer": {"b": 7}}}"#, Ok(Some("7"))),
            (r#"{"a": {"parent": {"b": 7}}}"#, Ok(None)),
            (r#"{"a": "plain"}"#, Ok(None)),
            (r#"{"a": "{\"b\": 7"}"#, Err(Fault)),
            (r#"{"a": "<b>7</b>"}"#, Err(Fault)),
        ];
        for (json, expected) in cases {
            let found = parse_json(json.as_bytes()).unwrap().find("a.b");
            assert_eq!(
                found.map(|found| found.map(|value| value.to_json())),
                expected.map(|text| text.map(str::to_owned)),
                "{json}"
            );
        }
    }
}
