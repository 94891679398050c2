//! Restore: writes an archive back into Kafka.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::common::{PodSettings, Size, any_object, yes};
use super::kind::{Kind, Role, Workload};
use super::progress::{Completion, Progress};
use super::purge::OnUndecodable;
use super::run::Run;
use super::status::Status;
use crate::support::metrics::Samples;
use crate::support::text::list_some;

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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topics: Option<Vec<RestoreTopic>>,
    /// Which generations of a re-created topic to restore, where several hold records and the topic names none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generations: Option<Generations>,
    /// Restores only some records.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filters: Option<Filters>,
    /// Writes the archive's schemas to the EventHub's `schemaRegistry`: `Import` under their old ids, or `Register` under
    /// new ones, which the records get too. The default is to write none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schemas: Option<SchemaMode>,
    /// Consumer groups to move to the offsets that match where they were. They must have no active members.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub consumer_groups: Vec<String>,
    /// Writes into a topic that already holds records.
    #[serde(default)]
    pub allow_non_empty_target: bool,
    /// Waits until each accepted purge request has covered these records, so that its people do not come back.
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
            topics: None,
            generations: None,
            filters: None,
            schemas: None,
            consumer_groups: Vec::new(),
            allow_non_empty_target: false,
            wait_for_purges: true,
            legacy_offset_header: None,
            rate_limit: None,
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RestoreTopic {
    /// The topic in the archive.
    pub source: String,
    /// The topic to write. It is created if it is missing. The default is the same name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Which generation of a re-created topic to restore, counting from 1. See also `config.generations`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub generation: Option<u32>,
    /// Restores only these partitions. The default is all of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partitions: Option<Vec<RestorePartition>>,
    /// The target's partitions. The default is those that it has, or else the source's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 100_000))]
    pub partition_count: Option<u32>,
    /// Needed if the target has another number of partitions than the source. `ByKey` places each key as Kafka's Java
    /// producer would, and `Keep` keeps each record's partition number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repartition: Option<Repartition>,
    /// Topic configs over the saved ones. Null leaves one out. A target that exists must have these already.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub configs: BTreeMap<String, serde_json::Value>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub enum Generations {
    // The last that holds records.
    Latest,
    // Oldest first.
    All,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub enum Repartition {
    Keep,
    ByKey,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub enum SchemaMode {
    Import,
    Register,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RestorePartition {
    /// The partition.
    pub number: u32,
    /// The first offset to restore, inclusive.
    #[schemars(range(min = 0))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore_from_offset: Option<i64>,
    /// The offset at which to stop, exclusive.
    #[schemars(range(min = 0))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore_until_offset: Option<i64>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Filters {
    /// By record timestamp.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<TimeFilter>,
    /// A predicate on each record, as in a purge, such as `customer.id = 7`.
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    pub predicate: Option<String>,
    /// For a record that `where` cannot judge: `Fail`, the default, or `Report`, which leaves it out and counts it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_undecodable: Option<OnUndecodable>,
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
    /// Records that the archive held for the chosen offsets at the start. Success needs it to equal the next three.
    pub records_archived: u64,
    /// Records committed to Kafka.
    pub records_restored: u64,
    /// Records that the filters left out.
    pub records_filtered: u64,
    /// Those of them that `where` could not judge.
    pub undecodable_records: u64,
    /// Restored records that keep their old schema id, since the archive has no schema of it that fits.
    pub records_with_unknown_schema: u64,
    /// Records that a purge or retention removed before their turn.
    pub records_purged: u64,
    /// Offsets that were asked for, and that the archive has a gap for.
    pub offsets_lost: u64,
    /// What created topics have in place of the saved configs, so that Kafka keeps the records.
    pub changed_configs: Vec<String>,
    /// When it finished, if this run found it finished and wrote nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_earlier: Option<Time>,
    /// Partitions to restore.
    pub partitions: u64,
    /// Partitions that are restored whole.
    pub partitions_restored: u64,
    /// Records that were not restored exactly. There are none.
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
        samples.gauge(
            "restore_archived_records",
            "Records that the archive held for the chosen offsets",
            self.records_archived,
        );
        samples.gauge(
            "restore_offsets_lost",
            "Offsets that were asked for, and that the archive has a gap for",
            self.offsets_lost,
        );
    }

    fn summary(&self) -> String {
        let mut parts = vec![format!(
            "{} records, {} of {} partitions",
            self.records_restored, self.partitions_restored, self.partitions
        )];
        parts.extend(
            (self.records_filtered > 0)
                .then(|| format!("`filters` left {} out", self.records_filtered)),
        );
        parts.extend((self.undecodable_records > 0).then(|| {
            format!(
                "{} records could not be judged, and are left out",
                self.undecodable_records
            )
        }));
        parts.extend((self.offsets_lost > 0).then(|| {
            format!(
                "{} offsets were lost before, and are missing",
                self.offsets_lost
            )
        }));
        parts.extend((!self.changed_configs.is_empty()).then(|| {
            format!(
                "so that Kafka keeps them, {}",
                list_some(&self.changed_configs, 3, ", ")
            )
        }));
        parts.extend(
            self.finished_earlier
                .iter()
                .map(|time| format!("it finished earlier, at {}, and wrote nothing now", time.0)),
        );
        parts.join("; ")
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
