//! An object from an input file. It gives its fields up one by one, and reports those that are left when it goes.

use std::cell::RefCell;
use std::fmt::Display;
use std::rc::Rc;

use serde_json::{Map, Value as Json};

use crate::error::{Result, invalid};

#[derive(Clone, Default)]
pub struct Notes(Rc<RefCell<Vec<String>>>);

impl Notes {
    pub fn add(&self, note: String) {
        let (note, mut all) = (note.replace(char::is_control, " "), self.0.borrow_mut());
        if !all.contains(&note) {
            all.push(note);
        }
    }

    pub fn all(&self) -> Vec<String> {
        self.0.take()
    }
}

#[derive(Clone)]
pub struct Part {
    /// The file and the path, ready for a key to follow.
    pub place: String,
    pub fields: Map<String, Json>,
    notes: Notes,
}

impl Part {
    pub fn new(place: String, value: Json, notes: &Notes) -> Part {
        let fields = if let Json::Object(fields) = value {
            fields
        } else {
            Map::new()
        };
        Part {
            place,
            fields,
            notes: notes.clone(),
        }
    }

    pub fn at(&self, key: &str) -> String {
        format!("{}{key}", self.place)
            .trim_end_matches(['.', ':', ' '])
            .into()
    }

    pub fn note(&self, key: &str, text: impl Display) {
        self.notes.add(format!("{}: {text}", self.at(key)));
    }

    pub fn keys(&self) -> Vec<String> {
        self.fields.keys().cloned().collect()
    }

    pub fn peek(&self, key: &str) -> &Json {
        self.fields.get(key).unwrap_or(&Json::Null)
    }

    pub fn take(&mut self, key: &str) -> Json {
        self.fields.shift_remove(key).unwrap_or_default()
    }

    pub fn take_all(&mut self) -> Map<String, Json> {
        std::mem::take(&mut self.fields)
    }

    /// Leaves a field out, and says why if it was set.
    pub fn refuse(&mut self, key: &str, why: impl Display) {
        if !is_blank(&self.take(key)) {
            self.note(key, format_args!("not carried over: {why}"));
        }
    }

    /// These fields as an object, or null if none is set.
    pub fn pick(&mut self, keys: &[&str]) -> Json {
        let taken = keys.iter().map(|key| (key.to_string(), self.take(key)));
        let fields: Map<String, Json> = taken.filter(|(_, value)| !is_blank(value)).collect();
        if fields.is_empty() {
            Json::Null
        } else {
            Json::Object(fields)
        }
    }

    /// Here and below, a field of another type stays, and so is reported.
    pub fn text(&mut self, key: &str) -> Option<String> {
        let text = match self.peek(key) {
            Json::String(text) => text.clone(),
            Json::Bool(_) | Json::Number(_) => self.peek(key).to_string(),
            _ => return None,
        };
        if text.contains("${") {
            self.note(
                key,
                "`${...}` is not expanded here; put the value in its place",
            );
        }
        self.take(key);
        Some(text)
    }

    pub fn required(&mut self, key: &str) -> Result<String> {
        self.text(key)
            .ok_or_else(|| invalid!("{}: is required", self.at(key)))
    }

    pub fn part(&mut self, key: &str) -> Part {
        let value = if self.peek(key).is_object() {
            self.take(key)
        } else {
            Json::Null
        };
        Part::new(format!("{}{key}.", self.place), value, &self.notes)
    }

    pub fn parts(&mut self, key: &str) -> Vec<Part> {
        let items = self
            .peek(key)
            .as_array()
            .filter(|items| items.iter().all(Json::is_object))
            .cloned();
        let Some(items) = items else {
            return Vec::new();
        };
        self.take(key);
        let part = |(index, item): (usize, Json)| {
            Part::new(format!("{}{key}[{index}].", self.place), item, &self.notes)
        };
        items.into_iter().enumerate().map(part).collect()
    }

    /// Takes something out of a nested object, and keeps the rest of it.
    pub fn within<T>(&mut self, key: &str, read: impl FnOnce(&mut Part) -> T) -> T {
        let mut inner = self.part(key);
        let result = read(&mut inner);
        if !inner.fields.is_empty() {
            self.fields
                .insert(key.into(), Json::Object(inner.take_all()));
        }
        result
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        for (key, _) in self.fields.iter().filter(|(_, value)| !is_blank(value)) {
            self.note(key, "not carried over");
        }
    }
}

fn is_blank(value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::String(text) => text.is_empty(),
        Json::Array(items) => items.is_empty(),
        Json::Object(fields) => fields.is_empty(),
        Json::Bool(_) | Json::Number(_) => false,
    }
}

/// Whether a setting of this name is likely to hold a credential.
pub fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['.', '_', '-'], "");
    let within = [
        "passw",
        "passphrase",
        "secret",
        "credential",
        "jaas",
        "userinfo",
        "accesskey",
        "authorization",
    ];
    within.iter().any(|word| name.contains(word))
        || ["key", "keypem", "token", "username", "oauthbearerconfig"]
            .iter()
            .any(|word| name.ends_with(word))
}
