//! RestoreDrill: rehearses a restore.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::common::{PodSettings, SecretSource, Size, Timing, TopicSelectors};
use super::kind::{Kind, Role, Workload};
use super::progress::Progress;
use super::run::{LastRun, Run};
use super::status::Status;
use crate::support::metrics::Samples;

/// What to sample, where to restore it, and when.
#[derive(Clone, CustomResource, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "segmentry.io",
    version = "v1alpha1",
    kind = "RestoreDrill",
    namespaced,
    category = "segmentry"
)]
#[kube(shortname = "drill", status = "DrillStatus")]
#[kube(
    doc = "Restores a sample of each topic into scratch topics, and compares it with the archive."
)]
#[kube(printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#)]
#[kube(
    printcolumn = r#"{"name":"Compared","type":"integer","jsonPath":".status.lastRun.recordsCompared"}"#
)]
#[kube(
    printcolumn = r#"{"name":"Mismatches","type":"integer","jsonPath":".status.lastRun.mismatches"}"#
)]
#[kube(
    printcolumn = r#"{"name":"Last success","type":"date","jsonPath":".status.lastSuccessTime"}"#
)]
#[kube(printcolumn = r#"{"name":"Next run","type":"string","jsonPath":".status.nextRunTime"}"#)]
#[serde(rename_all = "camelCase")]
pub struct RestoreDrillSpec {
    /// The Storage to read. The reports are kept there too.
    pub source: String,
    /// The EventHub that gets the scratch topics.
    pub sink: String,
    /// The default is every archived topic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic_selectors: Option<TopicSelectors>,
    /// The stored size of a topic's sample. The default is 1 GiB. Each run goes on where the one before stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_bytes_per_topic: Option<Size>,
    /// What the scratch topics' names start with. The default, `__segmentry-drill-`, is one that no Backup picks up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic_prefix: Option<String>,
    /// An Ed25519 private key in PKCS#8 PEM, which signs each report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signing_key_from: Option<SecretSource>,
    #[serde(flatten)]
    pub timing: Timing,
    #[serde(flatten)]
    pub pod: PodSettings,
}

pub type DrillStatus = Status<DrillProgress>;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct DrillProgress {
    /// The latest run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_run: Option<LastRun<DrillCounts>>,
    /// When a run last found nothing wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success_time: Option<Time>,
    /// When the next scheduled run is due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_run_time: Option<Time>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct DrillCounts {
    /// Topics that were tried.
    pub topics: u64,
    /// Archived records that were looked for in Kafka.
    pub records_compared: u64,
    /// Records that came back changed, twice or not at all.
    pub mismatches: u64,
    /// How long a restore of these topics, whole, would take at the measured rate.
    pub estimated_restore_seconds: u64,
    /// The age of the newest archived record, if any has a timestamp.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery_point_seconds: Option<u64>,
    /// The URI of the report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
}

impl DrillProgress {
    fn counts(&self) -> DrillCounts {
        self.last_run.clone().unwrap_or_default().counts
    }
}

impl Progress for DrillProgress {
    /// A run that cannot read the archive knows of no success.
    fn fold(&mut self, reports: &[&Self]) {
        self.last_run = reports[0].last_run.clone();
        self.last_success_time = reports[0]
            .last_success_time
            .clone()
            .or(self.last_success_time.take());
    }

    fn stamp(&mut self, run: Option<&Run>, next: Option<&Time>) {
        if let Some(run) = run {
            LastRun::stamp(&mut self.last_run, run);
        }
        self.next_run_time = next.cloned();
    }

    fn measure(&self, samples: &mut Samples) {
        let (counts, success) = (
            self.counts(),
            self.last_success_time
                .as_ref()
                .map_or(0, |time| time.0.as_second().unsigned_abs()),
        );
        samples.gauge(
            "drill_last_success_timestamp_seconds",
            "When a run last found nothing wrong, or 0",
            success,
        );
        samples.gauge(
            "drill_compared_records",
            "Records that the latest run compared",
            counts.records_compared,
        );
        samples.gauge(
            "drill_mismatches",
            "Those that came back changed, twice or not at all",
            counts.mismatches,
        );
        samples.gauge(
            "drill_estimated_restore_seconds",
            "How long a full restore would take",
            counts.estimated_restore_seconds,
        );
        if let Some(age) = counts.recovery_point_seconds {
            samples.gauge(
                "drill_recovery_point_seconds",
                "The age of the newest archived record, at the latest run",
                age,
            );
        }
    }

    fn summary(&self) -> String {
        let DrillCounts {
            topics,
            records_compared,
            mismatches,
            estimated_restore_seconds,
            ..
        } = self.counts();
        format!(
            "{records_compared} records of {topics} topics compared, {mismatches} mismatches; a full restore would take about {estimated_restore_seconds} s"
        )
    }
}

impl Kind for RestoreDrill {
    type Progress = DrillProgress;
    const ROLE: Role = Role::RepeatedTask;
}

impl Workload for RestoreDrill {
    fn pod(&self) -> &PodSettings {
        &self.spec.pod
    }

    fn timing(&self) -> Option<&Timing> {
        Some(&self.spec.timing)
    }
}
