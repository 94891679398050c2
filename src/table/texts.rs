//! Every piece of text in a value, for searches that do not know where to look.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::moment::date_text;
use super::path::document_in;
use super::value::{Fault, Meaning, Value};

const ESCAPE: u8 = 0x1b;

/// JSON's escapes, and a terminal's colours.
static ESCAPES: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(\\u[0-9a-fA-F]{4})+|\\[nrtbf"/\\]|\x1b\[[0-9;]*m"#).ok());

/// The text that bytes spell, in UTF-8 or else Latin-1. None if they are binary.
pub fn text_in(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let is_binary =
        |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace() && *byte != ESCAPE;
    (!bytes.iter().any(is_binary)).then(|| {
        str::from_utf8(bytes).map_or_else(|_| encoding_rs::mem::decode_latin1(bytes), Cow::from)
    })
}

/// What a log line means by `ann%40example.org` or `\nann@example.org`. None if it has no escape.
fn unescaped(text: &str) -> Option<String> {
    memchr::memchr3(b'\\', b'%', ESCAPE, text.as_bytes())?;
    let meaning = |found: &Captures| {
        serde_json::from_str(&format!("\"{}\"", &found[0])).unwrap_or_else(|_| " ".to_owned())
    };
    let plain = ESCAPES.as_ref()?.replace_all(text, meaning);
    Some(
        percent_encoding::percent_decode_str(&plain)
            .decode_utf8_lossy()
            .into_owned(),
    )
}

/// Is given a text, and the member names that lead to it. A name is a text too, and then the last of them.
pub type Visit<'a> = dyn FnMut(&[String], &str) + 'a;

/// Visits all that can be read. A fault if some part cannot be.
pub fn visit_texts(value: &Value, visit: &mut Visit) -> Result<(), Fault> {
    let mut walk = Walk {
        names: Vec::new(),
        visit,
        outcome: Ok(()),
    };
    walk.value(value);
    walk.outcome
}

struct Walk<'a, 'v> {
    names: Vec<String>,
    visit: &'a mut Visit<'v>,
    outcome: Result<(), Fault>,
}

impl Walk<'_, '_> {
    fn emit(&mut self, text: &str) {
        (self.visit)(&self.names, text);
        if let Some(plain) = unescaped(text) {
            (self.visit)(&self.names, &plain);
        }
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::Null | Value::Alias(_) | Value::Bool(_) => {}
            Value::Int(_) | Value::Float(_) | Value::Decimal(_) => self.emit(&value.to_json()),
            Value::Text(text) => match document_in(value) {
                Ok(Some(document)) => {
                    self.value(&document);
                    // Base64 may also be what is looked for.
                    if text.starts_with('e') {
                        self.emit(text);
                    }
                }
                Ok(None) | Err(Fault) => self.emit(text),
            },
            Value::Bytes(bytes) => self.bytes(bytes),
            Value::List(items) => items.iter().for_each(|item| self.value(item)),
            Value::Map(_) => {
                for (name, inner) in value.entries() {
                    self.names.push(name.clone());
                    self.emit(name);
                    self.value(inner);
                    self.names.pop();
                }
            }
            Value::Logical(logical) => {
                match &logical.meaning {
                    Meaning::Unset => return,
                    Meaning::Date(days) => date_text(*days).iter().for_each(|date| self.emit(date)),
                    Meaning::Wraps(inner) | Meaning::Perhaps(inner) => self.value(inner),
                    Meaning::Opaque => self.outcome = Err(Fault),
                    _ => {}
                }
                self.value(&logical.plain);
            }
        }
    }

    fn bytes(&mut self, bytes: &[u8]) {
        if let Some(text) = text_in(bytes) {
            self.value(&Value::Text(text.into_owned()));
        } else if let Ok(number) = bytes.try_into() {
            self.emit(&i32::from_be_bytes(number).to_string());
        } else if let Ok(number) = bytes.try_into() {
            self.emit(&i64::from_be_bytes(number).to_string());
        } else if bytes.len() == 16 {
            self.value(&Value::uuid(bytes));
        } else {
            self.outcome = Err(Fault);
            self.emit(&String::from_utf8_lossy(bytes));
        }
    }
}
