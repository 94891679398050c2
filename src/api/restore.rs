//! Restore: writes an archive back into Kafka.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::common::{PodSettings, Size, yes};
use super::kind::{Kind, Role, Workload};
use super::progress::{Completion, Progress};
use super::run::Run;
use super::status::Status;
use crate::support::metrics::Samples;

/// What to restore, and where to.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "segmentry.io",
    version = "v1alpha1",
    kind = "Restore",
    namespaced,
    category = "segmentry"
)]
#[kube(
    status = "RestoreStatus",
    doc = "Writes archived topics back into Kafka, exactly once."
)]
#[kube(printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#)]
#[kube(
    printcolumn = r#"{"name":"Restored","type":"integer","jsonPath":".status.recordsRestored"}"#
)]
#[kube(printcolumn = r#"{"name":"Started","type":"date","jsonPath":".status.startTime"}"#)]
#[kube(printcolumn = r#"{"name":"Completed","type":"date","jsonPath":".status.completionTime"}"#)]
#[serde(rename_all = "camelCase")]
pub struct RestoreSpec {
    /// The Storage to read.
    pub source: String,
    /// The EventHub to write.
    pub sink: String,
    /// Nothing happens until this is true. Setting it back to false pauses the restore.
    #[serde(default)]
    pub enabled: bool,
    /// What to restore. The default is every topic, whole, under its own name.
    #[serde(default)]
    pub config: RestoreConfig,
    #[serde(flatten)]
    pub pod: PodSettings,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RestoreConfig {
    /// The topics to restore. The default is all of them, under their own names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub topics: Vec<RestoreTopic>,
    /// Restores only some records.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filters: Option<Filters>,
    /// Consumer groups to move to the offsets that match where they were. They must have no active members.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub consumer_groups: Vec<String>,
    /// Writes into a topic that already holds records.
    #[serde(default)]
    pub allow_non_empty_target: bool,
    /// Waits while a purge file of these topics is being processed, so that erased people do not come back.
    #[serde(default = "yes")]
    pub wait_for_purges: bool,
    /// Adds a header of this name to each record, holding its old offset as decimal text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub legacy_offset_header: Option<String>,
    /// Slows the restore down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate_limit: Option<RateLimit>,
}

impl Default for RestoreConfig {
    fn default() -> Self {
        RestoreConfig {
            topics: Vec::new(),
            filters: None,
            consumer_groups: Vec::new(),
            allow_non_empty_target: false,
            wait_for_purges: true,
            legacy_offset_header: None,
            rate_limit: None,
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct RestoreTopic {
    /// The topic in the archive.
    pub source: String,
    /// The topic to write. It is created if it is missing. The default is the same name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Which generation of a re-created topic to restore, counting from 1. The default is the latest.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub generation: Option<u32>,
    /// Restores only these partitions. The default is all of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partitions: Vec<RestorePartition>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RestorePartition {
    /// The partition.
    pub number: u32,
    /// The first offset to restore, inclusive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore_from_offset: Option<i64>,
    /// The offset at which to stop, exclusive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore_until_offset: Option<i64>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct Filters {
    /// By record timestamp.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<TimeFilter>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct TimeFilter {
    /// A fixed window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub absolute: Option<TimeWindow>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TimeWindow {
    /// The earliest timestamp, inclusive, such as `2026-01-01T00:00:00Z`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub from_date_time: Option<String>,
    /// The timestamp at which the window ends, exclusive.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub to_date_time: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RateLimit {
    /// The most records a second.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub records_per_second: Option<u32>,
    /// The most bytes of keys, values and headers a second, such as `20 MiB`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_per_second: Option<Size>,
}

pub type RestoreStatus = Status<RestoreProgress>;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RestoreProgress {
    /// Records committed to Kafka.
    pub records_restored: u64,
    /// Partitions to restore.
    pub partitions: u64,
    /// Partitions that are restored whole.
    pub partitions_restored: u64,
    /// Records whose timestamp 0 was restored as 1, because the Kafka client reads 0 as "now".
    pub inexact_records: u64,
    /// When the restore started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Time>,
    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completion_time: Option<Time>,
}

impl Progress for RestoreProgress {
    fn fold(&mut self, reports: &[&Self]) {
        *self = reports[0].clone();
    }

    fn stamp(&mut self, run: Option<&Run>, _: Option<&Time>) {
        self.start_time = run.map(|run| run.start_time.clone());
        self.completion_time = run.and_then(|run| run.completion_time.clone());
    }

    fn completion(&self) -> Option<Completion> {
        Some(Completion {
            done: self.partitions_restored,
            total: self.partitions,
            unit: "partitions",
        })
    }

    fn measure(&self, samples: &mut Samples) {
        samples.gauge(
            "restore_records",
            "Records committed to Kafka",
            self.records_restored,
        );
    }

    fn summary(&self) -> String {
        format!(
            "{} records, {} of {} partitions",
            self.records_restored, self.partitions_restored, self.partitions
        )
    }
}

impl Kind for Restore {
    type Progress = RestoreProgress;

    const ROLE: Role = Role::SingleTask;
}

impl Workload for Restore {
    fn pod(&self) -> &PodSettings {
        &self.spec.pod
    }

    fn enabled(&self) -> bool {
        self.spec.enabled
    }
}
