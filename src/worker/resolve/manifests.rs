//! Reads manifest files, for running without a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::api::DynamicObject;
use regex::Regex;
use serde::de::IgnoredAny;
use serde_json::Value as Json;

use super::catalog::{Catalog, ResourceKey};
use super::owned::owned_tasks;
use super::resolver::Secrets;
use crate::api::{self, API_VERSION, GROUP, Table, all_kinds, for_kind, role_of};
use crate::error::{At, Result, invalid};
use crate::support::text::{bom_length, suggest};

pub const LARGEST_MANIFEST: u64 = 16 << 20;
/// As the YAML parser allows. A value takes far more memory than its text.
const MOST_JSON_VALUES: usize = 250_000;

#[derive(Default)]
pub struct Manifests {
    pub catalog: Catalog,
    secrets: BTreeMap<String, BTreeMap<String, String>>,
    /// In file order, with each Table's own tasks after it.
    pub order: Vec<ResourceKey>,
}

/// YAML documents, or JSON values one after another. A list stands for its items.
pub fn documents(text: &str) -> Result<Vec<Json>> {
    let text = &text[bom_length(text.as_bytes())..];
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let is_json = stream.all(|value| value.is_ok());
    if is_json && json_values(text) > MOST_JSON_VALUES {
        return Err(invalid!(
            "it has over 250,000 values; split it into several files"
        ));
    }
    let as_json = || {
        serde_json::Deserializer::from_str(text)
            .into_iter()
            .collect::<serde_json::Result<Vec<Json>>>()
            .ok()
    };
    // Strict, so that a column named `y` or `no` stays a name. No snippet, since it could show a Secret.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    let found = is_json
        .then(as_json)
        .flatten()
        .map_or_else(
            || serde_saphyr::from_multiple_with_options(text, options),
            Ok,
        )
        .map_err(|error| invalid!("not valid YAML or JSON: {error}"))?;
    let items = |document: Json| match document {
        Json::Null => Vec::new(),
        Json::Array(items) => items,
        list if list["kind"] == "List" => list["items"].as_array().cloned().unwrap_or_default(),
        single => vec![single],
    };
    Ok(found.into_iter().flat_map(items).collect())
}

/// Counts names too, and builds nothing.
fn json_values(text: &str) -> usize {
    let tokens = Regex::new(r#"[\[{]|"(?:[^"\\]|\\.)*"|[\w.+-]+"#);
    tokens.map_or(0, |tokens| {
        tokens.find_iter(text).take(MOST_JSON_VALUES + 1).count()
    })
}

impl Manifests {
    pub fn secrets(&self) -> Secrets {
        Secrets::Given(self.secrets.clone())
    }

    pub fn add_text(&mut self, text: &str) -> Result<()> {
        documents(text)?
            .into_iter()
            .zip(1..)
            .try_for_each(|(document, number)| {
                self.add(document).at(format_args!("document {number}"))
            })
    }

    pub fn add(&mut self, mut document: Json) -> Result<()> {
        let field = |pointer: &str| {
            let text = document
                .pointer(pointer)
                .and_then(Json::as_str)
                .map(str::to_owned);
            text.ok_or_else(|| invalid!("it needs `{}`, as text", pointer[1..].replace('/', ".")))
        };
        let kind = field("/kind")?;
        let version = field("/apiVersion")?;
        let name = field("/metadata/name")?;
        if kind == "Secret" {
            return self.add_secret(name, &document);
        } else if role_of(&kind).is_none() && !version.starts_with(GROUP) {
            tracing::warn!("{kind} `{name}` is left out: it has a meaning only in a cluster");
            return Ok(());
        } else if version != API_VERSION {
            return Err(invalid!("apiVersion: `{version}` must be {API_VERSION}"));
        }
        // As the API server does, so that `field:` with nothing after it means the default.
        keep_meaningful_nulls(&mut document["spec"]);
        drop_nulls(&mut document["spec"]);
        let checked = for_kind!(kind.as_str(), K => api::refuse_unknown_fields::<K>(&document));
        if let Err(error) = checked
            .ok_or_else(|| invalid!("kind: there is no `{kind}`{}", suggest(&kind, all_kinds())))?
        {
            document["refused"] = error.message.into();
        }
        let object: Arc<DynamicObject> =
            serde_path_to_error::deserialize(document).map_err(|error| invalid!("{error}"))?;
        if self.catalog.insert(&kind, object).is_some() {
            return Err(invalid!("{kind} `{name}` is given twice"));
        }
        let tasks = (kind == "Table").then(|| owned_tasks(&self.catalog.get::<Table>(&name)?));
        self.order.push(ResourceKey { kind, name });
        // A Table that is not valid says so itself, when it is run.
        for task in tasks.and_then(Result::ok).into_iter().flatten() {
            task.manifest
                .map_or(Ok(()), |manifest| self.add(manifest))?;
        }
        Ok(())
    }

    fn add_secret(&mut self, name: String, secret: &Json) -> Result<()> {
        let entries = |field: &str| secret[field].as_object().cloned().unwrap_or_default();
        let mut values = BTreeMap::new();
        for (key, value) in entries("data") {
            let bytes = value.as_str().and_then(|encoded| {
                BASE64_STANDARD
                    .decode(encoded.split_whitespace().collect::<String>())
                    .ok()
            });
            let bytes = bytes.ok_or_else(|| {
                invalid!(
                    "Secret `{name}`: data.{key} is not base64; for plain text, use stringData"
                )
            })?;
            values.extend(String::from_utf8(bytes).ok().map(|text| (key, text)));
        }
        for (key, value) in entries("stringData") {
            let text = value.as_str().ok_or_else(|| {
                invalid!("Secret `{name}`: stringData.{key} must be text; put it in quotes")
            })?;
            values.insert(key, text.into());
        }
        self.secrets.insert(name, values);
        Ok(())
    }
}

/// A list whose last item was taken out is empty, where leaving it out would mean everything.
fn keep_meaningful_nulls(spec: &mut Json) {
    for list in ["/streams", "/topicSelectors/matchers", "/config/topics"] {
        if let Some(emptied @ Json::Null) = spec.pointer_mut(list) {
            *emptied = Json::Array(Vec::new());
        }
    }
}

/// In a topic's `configs`, null says to leave one out.
pub fn drop_nulls(value: &mut Json) {
    match value {
        Json::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields
                .iter_mut()
                .filter(|(name, _)| *name != "configs")
                .for_each(|(_, field)| drop_nulls(field));
        }
        Json::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
