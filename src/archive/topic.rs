//! What `HEAD` knows of a topic: its generations, their partitions, and the offsets that were lost.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::pages::PageRef;
use crate::table::decode::SchemaId;

/// What tells a topic from another of the same name.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TopicIdentity {
    pub cluster_id: String,
    pub topic_id: String,
}

/// One incarnation of a topic, from its creation to its deletion.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Generation {
    /// None in an OFFLINE table, and after a recovery until the Backup has seen the topic again.
    pub topic: Option<TopicIdentity>,
    pub replication_factor: u32,
    /// Those set on the topic itself.
    pub configs: BTreeMap<String, String>,
    /// The broker's, of those that decide how long records stay.
    pub inherited_configs: BTreeMap<String, String>,
    pub partitions: Vec<Partition>,
    /// Schema ids that its records use, and that the registry has not given yet.
    pub wanted_schemas: BTreeSet<SchemaId>,
    /// The name of the copy of the schema registry that goes with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registry: Option<String>,
    /// A page of [`GroupOffsets`].
    pub group_offsets: Option<PageRef>,
}

/// Committed offsets, by consumer group and partition.
pub type GroupOffsets = BTreeMap<String, BTreeMap<i32, i64>>;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Partition {
    /// Where the next append must start.
    pub next: i64,
    /// Raised by each pod that takes the partition, which shuts the one before it out. 0: never read.
    pub epoch: u64,
    /// The latest ticket that its backup has answered.
    #[serde(skip_serializing_if = "is_default")]
    pub answered: u64,
    /// Whether a pod is following it and may hold records that are not committed.
    #[serde(skip_serializing_if = "is_default")]
    pub streaming: bool,
    /// The archive has nothing below this offset: it began here, or retention has come this far.
    #[serde(skip_serializing_if = "is_default")]
    pub expired_below: i64,
    /// The `next` at which Kafka was last found to have cut its log, so that the loss is recorded once.
    #[serde(skip_serializing_if = "is_default")]
    pub rewound_at: i64,
    /// Where its last segment ends. From there to `next` Kafka had only markers, compacted offsets and gaps.
    #[serde(skip_serializing_if = "is_default")]
    pub archived_to: i64,
    /// Kafka's leader epoch of the last record archived, by which a cut in the log shows.
    #[serde(skip_serializing_if = "is_default")]
    pub leader_epoch: Option<i32>,
    /// Rows that have left it, by which a restore and a recovery account for those that they do not find.
    #[serde(skip_serializing_if = "is_default")]
    pub purged_rows: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub expired_rows: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub compacted_rows: u64,
    /// Records have been dropped for later ones of their keys, which are all below this offset.
    #[serde(skip_serializing_if = "is_default")]
    pub compacted_below: i64,
    /// A backup saw its topic go, and has recorded what was lost.
    #[serde(skip_serializing_if = "is_default")]
    pub saw_end: bool,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Offsets whose records the archive should have, and does not.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gap {
    pub generation: usize,
    pub partition: i32,
    pub first_offset: i64,
    pub last_offset: i64,
    #[serde(default)]
    pub cause: GapCause,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub enum GapCause {
    #[default]
    Deleted,
    /// Kafka cut its log, and gave these offsets to new records.
    LogCut,
    TopicDeleted,
    SegmentLost,
}

impl Gap {
    /// None if there are no such offsets.
    pub(super) fn of(
        generation: usize,
        partition: i32,
        offsets: Range<i64>,
        cause: GapCause,
    ) -> Option<Gap> {
        (!offsets.is_empty()).then(|| Gap {
            generation,
            partition,
            first_offset: offsets.start,
            last_offset: offsets.end - 1,
            cause,
        })
    }

    pub fn offsets(&self) -> Range<i64> {
        self.first_offset..self.last_offset + 1
    }
}

impl std::fmt::Display for GapCause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            GapCause::Deleted => "Kafka deleted them before they were archived",
            GapCause::LogCut => {
                "Kafka cut its log, and used them again for records that are not archived"
            }
            GapCause::TopicDeleted => "the topic was deleted before they were archived",
            GapCause::SegmentLost => "no segment that could be found holds them",
        })
    }
}

impl Generation {
    pub fn has_topic_id(&self, id: &str) -> bool {
        self.topic
            .as_ref()
            .is_some_and(|topic| topic.topic_id == id)
    }

    /// Whether Kafka keeps each key's last record for ever.
    pub fn is_only_compacted(&self) -> bool {
        self.config("cleanup.policy")
            .is_some_and(|policy| !policy.contains("delete"))
    }

    pub fn is_compacted(&self) -> bool {
        self.config("cleanup.policy")
            .is_some_and(|policy| policy.contains("compact"))
    }

    /// The value that was in force.
    pub fn config(&self, name: &str) -> Option<&String> {
        self.configs.get(name).or(self.inherited_configs.get(name))
    }

    /// The same topic once more, after others have come between. It goes on from where this one ended.
    pub(super) fn resumed(&self) -> Generation {
        let go_on = |partition: &Partition| Partition {
            next: partition.next,
            epoch: partition.epoch.min(1),
            expired_below: partition.next,
            archived_to: partition.next,
            leader_epoch: partition.leader_epoch,
            ..Partition::default()
        };
        Generation {
            partitions: self.partitions.iter().map(go_on).collect(),
            group_offsets: None,
            ..self.clone()
        }
    }

    /// Its partitions, each with its number.
    pub fn numbered(&self) -> impl Iterator<Item = (i32, &Partition)> {
        (0..).zip(&self.partitions)
    }
}
