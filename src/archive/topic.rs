//! What `HEAD` knows of a topic: its generations, their partitions, and the offsets that were lost.

use crate::table::decode::SchemaId;
use std::collections::BTreeMap;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::pages::PageRef;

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
    pub partitions: Vec<Partition>,
    /// Schema ids that its records use, and that the registry has not given yet.
    pub wanted_schemas: BTreeSet<SchemaId>,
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
    /// Retention has removed everything below this offset.
    #[serde(skip_serializing_if = "is_default")]
    pub expired_below: i64,
    /// The `next` at which Kafka was last found to end below it, so that the loss is recorded once.
    #[serde(skip_serializing_if = "is_default")]
    pub rewound_at: i64,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Offsets that Kafka deleted before they were archived.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gap {
    pub generation: usize,
    pub partition: i32,
    pub first_offset: i64,
    pub last_offset: i64,
}

impl Generation {
    pub fn has_topic_id(&self, id: &str) -> bool {
        self.topic
            .as_ref()
            .is_some_and(|topic| topic.topic_id == id)
    }

    /// Its partitions, each with its number.
    pub fn numbered(&self) -> impl Iterator<Item = (i32, &Partition)> {
        (0..).zip(&self.partitions)
    }
}
