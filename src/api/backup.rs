//! Backup: copies topics into an archive, continuously.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::common::{
    PodSettings, Retention, SIZE_PATTERN, Size, TopicSelectors, measure_rows, yes,
};
use super::kind::{Kind, Role, Workload};
use super::progress::Progress;
use super::status::Status;
use super::time::{now, since};
use crate::support::metrics::Samples;

/// Which topics to archive, where, and how to cut them into segments.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "segmentry.io",
    version = "v1alpha1",
    kind = "Backup",
    namespaced,
    category = "segmentry"
)]
#[kube(
    status = "BackupStatus",
    doc = "Copies Kafka topics into Parquet segments, continuously."
)]
#[kube(printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#)]
#[kube(printcolumn = r#"{"name":"Topics","type":"integer","jsonPath":".status.topics"}"#)]
#[kube(printcolumn = r#"{"name":"Records","type":"integer","jsonPath":".status.records"}"#)]
#[kube(printcolumn = r#"{"name":"Segments","type":"integer","jsonPath":".status.segments"}"#)]
#[kube(printcolumn = r#"{"name":"Lag","type":"integer","jsonPath":".status.lag"}"#)]
#[serde(rename_all = "camelCase")]
pub struct BackupSpec {
    /// The EventHub to read.
    pub source: String,
    /// The Storage to write.
    pub sink: String,
    /// False pauses the backup, after it has committed its open segments.
    #[serde(default = "yes")]
    pub enabled: bool,
    /// Topics by name. With neither this nor `topicSelectors`, every topic that does not start with `__`. An empty list
    /// names none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub streams: Option<Vec<Stream>>,
    /// Topics by pattern, beside those in `streams`. New ones are picked up while running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic_selectors: Option<TopicSelectors>,
    /// When a segment is closed and committed. The first trigger to be reached wins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub segment_rollover_triggers: Option<RolloverTriggers>,
    /// The compression of new segments. The default is zstd at quality 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compression: Option<Compression>,
    /// The local disk that holds open segments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spool: Option<Spool>,
    /// Deletes old segments. Without it, nothing is ever deleted by age.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<BackupRetention>,
    /// Other settings for some topics. The first entry that chooses a topic replaces the fields that it has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<Override>,
    /// What to do when a topic has a new id, or is in another cluster: `Fail` stops that topic alone, and
    /// `NewGeneration` archives it beside the old one.
    #[serde(default)]
    pub on_topic_recreated: OnTopicRecreated,
    /// The name of the Backup whose tables this one takes over, after a rename.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub take_over_from: Option<String>,
    /// Spreads the partitions over several pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work_group: Option<WorkGroup>,
    #[serde(flatten)]
    pub pod: PodSettings,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BackupRetention {
    #[serde(flatten)]
    pub age: Retention,
    /// Also deletes from topics that Kafka only compacts, and with that the keys that have not changed since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub include_compacted: bool,
}

/// Within a list, the API server refuses a size's rule as too costly. A pattern checks the same, in worse words.
fn size_by_pattern(triggers: &mut schemars::Schema) {
    schemars::transform::transform_subschemas(&mut size_by_pattern, triggers);
    if triggers.get("x-kubernetes-int-or-string").is_some() {
        triggers.remove("x-kubernetes-validations");
        triggers.insert("pattern".into(), SIZE_PATTERN.into());
        triggers.insert("minimum".into(), 1.into());
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Override {
    /// Which of the Backup's topics it is for.
    pub topic_selectors: TopicSelectors,
    /// Each of the two triggers replaces the Backup's.
    #[schemars(transform = size_by_pattern)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub segment_rollover_triggers: Option<RolloverTriggers>,
    /// Replaces the Backup's `retention`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<BackupRetention>,
    /// Replaces the Backup's `compression`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compression: Option<Compression>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct Stream {
    /// The topic's name.
    pub topic: String,
    /// False pauses this topic.
    #[serde(default = "yes")]
    pub enabled: bool,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RolloverTriggers {
    /// The stored size at which a segment closes: `10 MiB`, `25Mi`, `1 GB` or bytes. The default is 100 MiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<Size>,
    /// Seconds from the writing of a segment's first record until it closes. The default is just under an hour. It is
    /// never more than a fifth of the topic's `retention.ms`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub timeout_seconds: Option<u32>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct Compression {
    /// The codec.
    #[serde(default)]
    pub algorithm: Algorithm,
    /// The level: 1 to 22 for zstd (default 1), 1 to 9 for gzip (default 6). The other codecs have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 22))]
    pub quality: Option<u8>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    #[default]
    Zstd,
    Lz4,
    Snappy,
    Gzip,
    None,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Spool {
    /// The most that each pod spools. When it is full, the largest open segment closes early. The default is 4Gi.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size_limit: Option<Size>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub enum OnTopicRecreated {
    #[default]
    Fail,
    NewGeneration,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct WorkGroup {
    /// The number of pods. The partitions of one topic are spread over them too.
    #[schemars(range(min = 1, max = 256))]
    pub workers: u32,
}

pub type BackupStatus = Status<BackupProgress>;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct BackupProgress {
    /// Topics being archived.
    pub topics: u64,
    /// Their partitions.
    pub partitions: u64,
    /// Records in committed segments.
    pub records: u64,
    /// Stored bytes of those segments.
    pub bytes: u64,
    /// Committed segments.
    pub segments: u64,
    /// Those of them under 10 MiB. It is absent until the tables of an earlier release have been counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub small_segments: Option<u64>,
    /// The topics in which small segments have piled up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fragmented_topics: Vec<String>,
    /// The newest archived record of each topic that has one with a timestamp. The oldest come first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub newest_records: Vec<NewestRecord>,
    /// Offsets in Kafka that have not been read yet. It is absent while that is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lag: Option<u64>,
    /// Since when the lag has not been known: the Backup is paused or in trouble, or cannot see some partition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lag_unknown_since: Option<Time>,
    /// How long the oldest record that is read but not committed has waited, at a precision of 10%.
    pub oldest_uncommitted_seconds: u64,
    /// The newest ranges of offsets that the archive should have, and does not.
    pub gaps: Vec<Gap>,
    /// How many such ranges there are in all.
    pub total_gaps: u64,
    /// Archived records that a Restore cannot give back exactly. There are none.
    pub inexact_records: u64,
    /// Segments closed since the pods started, by cause.
    pub rollovers: Rollovers,
    /// Records read from Kafka since the pods started.
    pub records_read: u64,
    /// The bytes of their keys, values and headers.
    pub bytes_read: u64,
    /// Rows with a value that a Table could not convert, in the segments closed since the pods started.
    pub incomplete_rows: u64,
    /// Rows of those segments that `filterFunction` hides.
    pub dropped_rows: u64,
    /// Rows of those segments with a value that was cut or replaced to fit `maxLength`.
    pub sanitized_rows: u64,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct NewestRecord {
    /// The topic.
    pub topic: String,
    /// Its timestamp, or when it was archived if that is earlier. Erasing the record does not set this back.
    pub time: Time,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gap {
    /// The topic.
    pub topic: String,
    /// The partition.
    pub partition: i32,
    /// The first lost offset.
    pub first_offset: i64,
    /// The last lost offset, inclusive.
    pub last_offset: i64,
    /// `Deleted`, `LogCut`, `TopicDeleted` or `SegmentLost`.
    #[serde(default)]
    pub cause: String,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default)]
pub struct Rollovers {
    /// Closed by `segmentRolloverTriggers.size`.
    pub size: u64,
    /// Closed by `segmentRolloverTriggers.timeoutSeconds`.
    pub timeout: u64,
    /// Closed early, because the spool or memory was full.
    pub spool: u64,
    /// Closed for a purge, a gap, a changed topic, or the end of the backup.
    pub flush: u64,
}

impl Progress for BackupProgress {
    /// Every worker sees the whole archive, but only its own partitions in Kafka.
    fn fold(&mut self, reports: &[&Self]) {
        let sum = |field: fn(&Self) -> u64| reports.iter().map(|report| field(report)).sum();
        *self = BackupProgress {
            lag: reports.iter().map(|report| report.lag).sum(),
            lag_unknown_since: self.lag_unknown_since.take(),
            records_read: sum(|report| report.records_read),
            bytes_read: sum(|report| report.bytes_read),
            incomplete_rows: sum(|report| report.incomplete_rows),
            dropped_rows: sum(|report| report.dropped_rows),
            sanitized_rows: sum(|report| report.sanitized_rows),
            oldest_uncommitted_seconds: reports
                .iter()
                .map(|r| r.oldest_uncommitted_seconds)
                .max()
                .unwrap_or(0),
            rollovers: Rollovers {
                size: sum(|report| report.rollovers.size),
                timeout: sum(|report| report.rollovers.timeout),
                spool: sum(|report| report.rollovers.spool),
                flush: sum(|report| report.rollovers.flush),
            },
            ..reports[0].clone()
        };
    }

    fn note_health(&mut self, is_good: bool) {
        self.lag.take_if(|_| !is_good);
        let since = self.lag_unknown_since.take();
        self.lag_unknown_since = self.lag.is_none().then(|| since.unwrap_or_else(now));
    }

    fn summary(&self) -> String {
        let size = crate::support::units::format_size(self.bytes);
        let lag = self.lag.map_or("unknown".into(), |lag| lag.to_string());
        format!(
            "{} records in {} segments ({size}), lag {lag}",
            self.records, self.segments
        )
    }

    fn measure(&self, samples: &mut Samples) {
        if let Some(lag) = self.lag {
            samples.gauge(
                "backup_lag",
                "Offsets in Kafka that have not been read yet",
                lag,
            );
        }
        if let Some(time) = &self.lag_unknown_since {
            samples.gauge(
                "backup_lag_unknown_seconds",
                "How long the lag has not been known",
                since(time).as_secs(),
            );
        }
        if let Some(small) = self.small_segments {
            samples.gauge(
                "backup_small_segments",
                "Committed segments under 10 MiB",
                small,
            );
        }
        for NewestRecord { topic, time } in &self.newest_records {
            samples
                .gauge(
                    "backup_newest_record_timestamp_seconds",
                    "The time of the newest archived record",
                    time.0.as_second().unsigned_abs(),
                )
                .label("topic", topic);
        }
        samples.gauge(
            "backup_records",
            "Records in committed segments",
            self.records,
        );
        samples.gauge(
            "backup_bytes",
            "Stored bytes of committed segments",
            self.bytes,
        );
        samples.gauge("backup_segments", "Committed segments", self.segments);
        let oldest = self.oldest_uncommitted_seconds;
        samples.gauge(
            "backup_oldest_uncommitted_seconds",
            "Age of the oldest record that is only in a pod",
            oldest,
        );
        samples.gauge(
            "backup_gaps",
            "Ranges that Kafka deleted before they were archived",
            self.total_gaps,
        );
        samples.counter(
            "backup_read_records",
            "Records read from Kafka",
            self.records_read,
        );
        samples.counter(
            "backup_read_bytes",
            "Bytes of keys, values and headers read from Kafka",
            self.bytes_read,
        );
        let Rollovers {
            size,
            timeout,
            spool,
            flush,
        } = self.rollovers;
        for (cause, count) in [
            ("size", size),
            ("timeout", timeout),
            ("spool", spool),
            ("flush", flush),
        ] {
            samples
                .counter("backup_rollovers", "Segments closed", count)
                .label("cause", cause);
        }
        measure_rows(
            samples,
            self.incomplete_rows,
            self.dropped_rows,
            self.sanitized_rows,
        );
    }
}

impl Kind for Backup {
    type Progress = BackupProgress;

    const ROLE: Role = Role::Stream;
}

impl Workload for Backup {
    fn pod(&self) -> &PodSettings {
        &self.spec.pod
    }

    fn enabled(&self) -> bool {
        self.spec.enabled
    }
}
