//! What workers write into `status.workers`.

use std::fmt::Debug;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::run::Plan;
use crate::support::metrics::Samples;

/// What one worker has to say.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(
    rename_all = "camelCase",
    default,
    bound = "P: Default + Serialize + DeserializeOwned"
)]
#[schemars(bound = "P: JsonSchema + Default + Serialize + DeserializeOwned")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct Report<P> {
    /// Identifies the Job that this report is about.
    pub job: String,
    /// How far the worker is.
    pub outcome: Outcome,
    /// Why it is waiting or has failed, in a word.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Why it is waiting or has failed, in a sentence.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The division of work that it asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    /// Requests to the store that it has had to try again.
    pub store_retries: u64,
    /// Why, if that was in the last half minute.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub store_trouble: Option<String>,
    /// Why it could not publish some table's Iceberg metadata.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub publishing_trouble: Option<String>,
    /// Conditions that it has observed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// Its counters, once it has read the archive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<P>,
    /// The state of the archive tables that have a Table.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<TableSnapshot>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum Outcome {
    #[default]
    Working,
    Waiting,
    Done,
    Failed,
}

/// A condition, before it is given a time.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct Finding {
    /// The condition's type.
    pub kind: String,
    /// Whether it is true.
    pub holds: bool,
    /// Whether that cannot be told.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unknown: bool,
    /// Why, in a word.
    pub reason: String,
    /// Why, in a sentence.
    pub message: String,
}

impl Finding {
    pub fn new(kind: &str, holds: bool, reason: &str, message: impl Into<String>) -> Finding {
        Finding {
            kind: kind.into(),
            holds,
            unknown: false,
            reason: reason.into(),
            message: message.into(),
        }
    }

    /// A condition that is true when there is something to tell.
    pub fn warning(kind: &str, message: Option<String>) -> Finding {
        let reason = if message.is_some() { kind } else { "None" };
        Finding::new(kind, message.is_some(), reason, message.unwrap_or_default())
    }
}

/// An archive table as a worker last saw it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TableSnapshot {
    /// Identifies the table in the archive.
    pub archive_id: String,
    /// The number of the commit that was seen.
    pub commit: u64,
    /// Live records.
    pub rows: u64,
    /// Stored bytes of the live segments.
    pub bytes: u64,
    /// Live segments.
    pub segments: u64,
    /// Segments built before the schema or config last changed, or lacking a declared index.
    pub stale_segments: u64,
    /// Columns that the Iceberg metadata leaves out until a refresh has put them in every segment.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns_awaiting_refresh: Vec<String>,
    /// When the schema last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_changed_time: Option<Time>,
    /// When the table config last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_changed_time: Option<Time>,
}

pub fn measure_retries(samples: &mut Samples, retries: u64) {
    samples.counter(
        "store_retries",
        "Requests to the store that were tried again",
        retries,
    );
}
