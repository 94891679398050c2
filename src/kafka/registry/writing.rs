//! Registering schemas, and changing settings.

use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::client::{Registry, escaped};
use super::contents::{Registered, Version};
use super::reading::config_path;
use crate::error::{Result, failure};

/// The mode in which a registry takes ids and versions as they are given.
pub const IMPORT: &str = "IMPORT";
pub const NO_COMPATIBILITY: &str = "NONE";

#[derive(Deserialize)]
struct Given {
    id: u32,
}

#[derive(Deserialize)]
struct Found {
    version: i64,
}

impl Registry {
    fn send<T: DeserializeOwned>(&self, method: Method, path: &str, body: &Json) -> Result<T> {
        self.ask(method, path, Some(body))?
            .ok_or_else(|| failure!(BrokerRefused, "the schema registry has no {path}"))
    }

    fn add(&self, subject: &str, body: &Json) -> Result<u32> {
        let given: Given = self.send(
            Method::POST,
            &format!("subjects/{}/versions", escaped(subject)),
            body,
        )?;
        Ok(given.id)
    }

    /// Gives its id. One that the subject has already stays as it is.
    pub fn register(&self, subject: &str, schema: &Registered) -> Result<u32> {
        self.add(subject, &json!(schema))
    }

    /// The subject must be in [`IMPORT`] mode. Gives the id that the registry says it has.
    pub fn import(&self, subject: &str, number: i64, version: &Version) -> Result<u32> {
        let mut body = json!(version.content);
        (body["id"], body["version"]) = (version.id.into(), number.into());
        self.add(subject, &body)
    }

    /// The number of the subject's version that is this schema.
    pub fn version_of(&self, subject: &str, schema: &Registered) -> Result<i64> {
        let found: Found = self.send(
            Method::POST,
            &format!("subjects/{}", escaped(subject)),
            &json!(schema),
        )?;
        Ok(found.version)
    }

    /// Its id still gives the schema afterwards.
    pub fn soft_delete(&self, subject: &str, number: i64) -> Result<()> {
        let path = format!("subjects/{}/versions/{number}", escaped(subject));
        self.ask::<Json>(Method::DELETE, &path, None).map(drop)
    }

    /// None lets a subject follow the global level.
    pub fn set_compatibility(&self, subject: Option<&str>, level: Option<&str>) -> Result<()> {
        match level {
            Some(level) => self
                .send::<Json>(
                    Method::PUT,
                    &config_path(subject),
                    &json!({"compatibility": level}),
                )
                .map(drop),
            None => self
                .ask::<Json>(Method::DELETE, &config_path(subject), None)
                .map(drop),
        }
    }

    /// The global mode, or a subject's own.
    pub fn mode(&self, subject: Option<&str>) -> Result<Option<String>> {
        let path = subject.map_or("mode".into(), |subject| {
            format!("mode/{}", escaped(subject))
        });
        let answer: Json = self.get(&path)?.unwrap_or_default();
        Ok(answer["mode"].as_str().map(str::to_owned))
    }

    /// None lets the subject follow the global mode. Without `force`, IMPORT would refuse a subject that has versions,
    /// and destroy one that is soft-deleted.
    pub fn set_mode(&self, subject: &str, mode: Option<&str>) -> Result<()> {
        let path = format!("mode/{}", escaped(subject));
        match mode {
            Some(mode) => self
                .send::<Json>(
                    Method::PUT,
                    &format!("{path}?force=true"),
                    &json!({"mode": mode}),
                )
                .map(drop),
            None => self.ask::<Json>(Method::DELETE, &path, None).map(drop),
        }
    }
}
