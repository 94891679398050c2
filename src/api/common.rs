//! Fields that several kinds share.

use std::borrow::Cow;
use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Affinity, EnvVar, LocalObjectReference, ResourceRequirements, Toleration, Volume, VolumeMount,
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::support::metrics::Samples;
use crate::support::units;

/// A number of bytes, with or without a unit.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(
    untagged,
    expecting = "expected a size such as `10 MiB`, `25Mi`, `1 GB` or a number of bytes"
)]
pub enum Size {
    Bytes(u64),
    Text(String),
}

impl Size {
    pub fn bytes(&self) -> Result<u64> {
        match self {
            Size::Bytes(bytes) => units::parse_size(&bytes.to_string()),
            Size::Text(text) => units::parse_size(text),
        }
    }
}

pub(super) const SIZE_PATTERN: &str = "(?i)^ *[0-9]+([.][0-9]+)? *([kmgt]i?)?b? *$";

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "x-kubernetes-validations": [{
                "rule": format!("type(self) == int ? self > 0 : self.matches('{SIZE_PATTERN}')"),
                "message": "must be a size such as `10 MiB`, `25Mi`, `1 GB` or a number of bytes",
            }],
        })
    }
}

/// A value held in a Secret.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SecretSource {
    /// The Secret, in this namespace, and its key.
    pub secret_key_ref: SecretKeyRef,
}

#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, Ord, PartialEq, PartialOrd, Serialize)]
pub struct SecretKeyRef {
    /// The Secret's name.
    pub name: String,
    /// The key within the Secret.
    pub key: String,
}

/// Settings for the pods that do a resource's work.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodSettings {
    /// CPU and memory of each pod. The default requests 100m of CPU and 256Mi of memory, with no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourceRequirements>,
    /// Labels that a node must have to run the pods.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    /// Taints that the pods tolerate.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
    /// Scheduling constraints of the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Affinity>,
    /// The priority class of the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_class_name: Option<String>,
    /// The service account of the pods, which is given the worker's Role. It overrides the Storage's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<String>,
    /// More environment variables for the pods.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extra_env_vars: Vec<EnvVar>,
    /// More volumes for the pods, as in a pod's spec.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "any_objects")]
    pub extra_volumes: Vec<Volume>,
    /// Where the worker mounts them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extra_volume_mounts: Vec<VolumeMount>,
    /// More labels for the pods.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations for the pods.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// Secrets for pulling the worker image.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub image_pull_secrets: Vec<LocalObjectReference>,
    /// How long a pod has to commit its work after SIGTERM. The default is 120.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub termination_grace_period_seconds: Option<u32>,
}

/// When a task runs.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    /// Quartz cron (`0 */5 * * * ?`) or five-field cron. Without it, there is one run on creation and on each edit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<String>,
    /// The IANA time zone of the schedule, such as `Europe/Paris`. The default is UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// Starts no run on a schedule or an edit. A run in progress finishes, and the trigger annotation still works.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
}

/// Deletion by age.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Retention {
    /// A segment is deleted once its newest record is this old: `30d`, `12h`, `90m` or `45s`.
    #[schemars(regex(pattern = r"^([0-9]+ ?[smhdw] ?)+$"))]
    pub delete_after: String,
}

/// Topics chosen by name.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TopicSelectors {
    /// A topic is chosen if any of these matches. Without the field, every topic that does not start with `__` is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matchers: Option<Vec<TopicMatcher>>,
    /// A topic that any of these matches is left out, even if a matcher chose it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude_matchers: Vec<TopicMatcher>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct TopicMatcher {
    /// The test of the topic's name: one of `literal`, `glob` and `regex`.
    pub name: NameMatcher,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[schemars(extend("minProperties" = 1, "maxProperties" = 1))]
pub struct NameMatcher {
    /// The exact name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub literal: Option<String>,
    /// A pattern with `*`, `?`, `[a-z]` or `{a,b}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub glob: Option<String>,
    /// A regular expression that must match the whole name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regex: Option<String>,
}

/// A directory of input files.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InputFiles {
    /// Where the files are: `s3://bucket/prefix/`, the same with `gs://` or `az://`, or `file:///dir/`. It is listed
    /// recursively, without writers' own files such as `_SUCCESS`.
    #[serde(rename = "inputDirURI", skip_serializing_if = "Option::is_none")]
    pub input_dir_uri: Option<String>,
    /// CSV (the default), JSON (an array or JSON Lines), JSONL, AVRO or PARQUET. A file named `*.gz` is unpacked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_format: Option<String>,
    /// The Storage whose endpoint and credentials read the files. The default is the archive's Storage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_storage: Option<String>,
    /// The character between CSV cells. By default the header decides: comma, semicolon, tab or `|`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delimiter: Option<String>,
    /// That of CSV and JSON files, such as `windows-1252`. A byte order mark wins. The default is UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
}

/// A file that could not be used.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct FailedFile {
    /// The file.
    pub uri: String,
    /// The cause.
    pub reason: String,
}

pub(super) fn measure_rows(samples: &mut Samples, incomplete: u64, dropped: u64, sanitized: u64) {
    samples.gauge(
        "incomplete_rows",
        "Rows with a value that could not be decoded or converted",
        incomplete,
    );
    samples.gauge("dropped_rows", "Rows that filterFunction hides", dropped);
    samples.gauge(
        "sanitized_rows",
        "Rows with a value that was cut or replaced to fit maxLength",
        sanitized,
    );
}

pub(super) fn yes() -> bool {
    true
}

pub(super) fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn any_objects(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": any_object(generator)})
}
