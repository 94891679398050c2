//! MergeRollupTask: merges small segments.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::backup::Compression;
use super::common::{PodSettings, Size, Timing, TopicSelectors};
use super::kind::{Kind, Role, Workload};
use super::progress::Progress;
use super::run::{LastRun, Run};
use super::status::Status;
use crate::support::metrics::Samples;
use crate::support::units::format_size;

/// Which segments to merge, into what, and when.
#[derive(Clone, CustomResource, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "segmentry.io",
    version = "v1alpha1",
    kind = "MergeRollupTask",
    namespaced,
    category = "segmentry"
)]
#[kube(shortname = "merge", status = "MergeStatus")]
#[kube(doc = "Merges small segments into large ones. A restore gives the same records afterwards.")]
#[kube(printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#)]
#[kube(
    printcolumn = r#"{"name":"Merged","type":"integer","jsonPath":".status.lastRun.segmentsMerged"}"#
)]
#[kube(
    printcolumn = r#"{"name":"Written","type":"integer","jsonPath":".status.lastRun.segmentsWritten"}"#
)]
#[kube(printcolumn = r#"{"name":"Last run","type":"date","jsonPath":".status.lastRun.startTime"}"#)]
#[kube(printcolumn = r#"{"name":"Next run","type":"string","jsonPath":".status.nextRunTime"}"#)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.table) != has(self.backup)", "message": "set exactly one of table and backup"},
]))]
pub struct MergeRollupTaskSpec {
    /// The `metadata.name` of the Table whose segments to merge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    /// The Backup whose segments to merge: those of all its topics, with or without a Table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<String>,
    /// Narrows the topics of `backup`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic_selectors: Option<TopicSelectors>,
    /// The stored size that a merged segment grows to. The default is 100 MiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_size: Option<Size>,
    /// Segments that were created within this time are left alone. The default is `1h`, and `0s` is allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffer_time_period: Option<String>,
    /// Segments merge only within one such period, by the time that retention uses. The default is `1d`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bucket_time_period: Option<String>,
    /// Compresses every segment outside the buffer so, once. The default is the compression that the segments have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compression: Option<Compression>,
    /// In topics that Kafka compacts, drops the records of this age whose key has a later one. Tombstones stay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compact_keys_after: Option<String>,
    #[serde(flatten)]
    pub timing: Timing,
    /// The most pods at work at once. The default is 10; 0 or less means as many as help, up to 256.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table_max_num_tasks: Option<i32>,
    #[serde(flatten)]
    pub pod: PodSettings,
}

pub type MergeStatus = Status<MergeProgress>;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct MergeProgress {
    /// The latest run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_run: Option<LastRun<MergeCounts>>,
    /// When the next scheduled run is due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_run_time: Option<Time>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct MergeCounts {
    /// Segments that were replaced.
    pub segments_merged: u64,
    /// Segments that took their place.
    pub segments_written: u64,
    /// The stored size of those that were replaced.
    pub bytes_before: u64,
    /// The stored size of those that were written.
    pub bytes_after: u64,
    /// Records that `compactKeysAfter` dropped.
    pub records_compacted: u64,
}

impl MergeProgress {
    fn counts(&self) -> MergeCounts {
        self.last_run.clone().unwrap_or_default().counts
    }
}

impl Progress for MergeProgress {
    /// Counts are kept in the archive, so the last pod has them all.
    fn fold(&mut self, reports: &[&Self]) {
        if let Some(furthest) = reports
            .iter()
            .max_by_key(|report| report.counts().segments_merged)
        {
            *self = (*furthest).clone();
        }
    }

    fn stamp(&mut self, run: Option<&Run>, next: Option<&Time>) {
        if let Some(run) = run {
            LastRun::stamp(&mut self.last_run, run);
        }
        self.next_run_time = next.cloned();
    }

    fn measure(&self, samples: &mut Samples) {
        let counts = self.counts();
        for (stage, segments, bytes) in [
            ("before", counts.segments_merged, counts.bytes_before),
            ("after", counts.segments_written, counts.bytes_after),
        ] {
            samples
                .gauge(
                    "merge_segments",
                    "Segments that the latest run replaced, and wrote",
                    segments,
                )
                .label("stage", stage);
            samples
                .gauge("merge_bytes", "The stored size of those", bytes)
                .label("stage", stage);
        }
        samples.gauge(
            "merge_compacted_records",
            "Records that the latest run dropped for later ones of their keys",
            counts.records_compacted,
        );
    }

    fn summary(&self) -> String {
        let counts = self.counts();
        let compacted = match counts.records_compacted {
            0 => String::new(),
            records => format!("; {records} records compacted away"),
        };
        format!(
            "{} segments ({}) merged into {} ({}){compacted}",
            counts.segments_merged,
            format_size(counts.bytes_before),
            counts.segments_written,
            format_size(counts.bytes_after)
        )
    }
}

impl Kind for MergeRollupTask {
    type Progress = MergeProgress;
    const ROLE: Role = Role::RepeatedTask;
}

impl Workload for MergeRollupTask {
    fn pod(&self) -> &PodSettings {
        &self.spec.pod
    }

    fn timing(&self) -> Option<&Timing> {
        Some(&self.spec.timing)
    }
}
