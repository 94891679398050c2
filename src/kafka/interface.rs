//! What the engines ask of Kafka. Every call blocks.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::table::{Record, RecordRef};

/// The consumer groups in which restores keep their positions start with this, and are not backed up.
pub const OWN_GROUP_PREFIX: &str = "segmentry-restore-";

pub trait Cluster: Send + Sync {
    fn admin(&self) -> Result<Box<dyn Admin>>;

    fn source(&self, storage: LogStorage) -> Result<Box<dyn Source>>;

    /// `id` is its transactional id, and the consumer group that it commits offsets for. This shuts out any other
    /// producer with that id, and aborts its open transaction.
    /// `spread` is the most partitions that it will write to record by record.
    fn sink(&self, id: &str, spread: Option<usize>) -> Result<Box<dyn Sink>>;

    /// Sets the offsets of a consumer group that has no members.
    fn move_group(&self, group: &str, offsets: &Committed) -> Result<()>;
}

pub trait Topics {
    fn list(&self) -> Result<Listing>;

    /// Gives None for a topic that does not exist.
    fn describe(&self, topics: &[String]) -> Result<BTreeMap<String, Result<Option<TopicInfo>>>>;

    fn configs(&self, topic: &str) -> Result<Configs>;

    /// A value of None puts the broker's default back.
    fn alter_configs(&self, topic: &str, changes: &[(&str, Option<&str>)]) -> Result<()>;

    /// A topic that someone else has just created counts as created.
    fn create_topic(
        &self,
        topic: &str,
        partitions: usize,
        replicas: u32,
        configs: &BTreeMap<String, String>,
    ) -> Result<()>;

    /// One that is gone already counts as deleted.
    fn delete_topic(&self, topic: &str) -> Result<()>;
}

pub trait Admin: Topics + Send + Sync {
    /// Leaves out the partitions that give no answer.
    fn offsets(
        &self,
        partitions: &[TopicPartition],
        position: Position,
    ) -> Result<BTreeMap<TopicPartition, i64>>;

    /// It may lack a group whose coordinator is moving, with no error.
    fn groups(&self) -> Result<Vec<String>>;

    /// What these groups have committed, by topic, from their coordinators.
    fn group_offsets(&self, groups: &[String]) -> Result<BTreeMap<String, ByGroup>>;
}

/// Reads partitions from given offsets, with no consumer group: progress is kept in the archive.
pub trait Source: Send {
    /// `leader_epoch` is that of the record before `offset`. With it, Kafka says whether it has cut its log since.
    fn start(
        &mut self,
        topic: &str,
        partition: i32,
        offset: i64,
        leader_epoch: Option<i32>,
    ) -> Result<()>;

    /// What was fetched for it, and is still queued, is dropped.
    fn stop(&mut self, topic: &str, partition: i32);

    /// Keeps the client signed in. Call it often, also while not polling.
    fn serve(&self) -> Result<()>;

    /// Returns once it has about `most_bytes`, or after `patience`.
    fn poll(&mut self, patience: Duration, most_bytes: usize) -> Box<dyn Batch + '_>;
}

/// Messages that are read and not yet looked at.
pub trait Batch {
    /// Each message's topic, partition and content.
    fn messages(&self) -> Box<dyn Iterator<Item = (&str, i32, Polled<'_>)> + '_>;
}

/// Writes records in transactions.
pub trait Sink: Send {
    /// Its group's offsets.
    fn committed(&self, partitions: &[TopicPartition]) -> Result<Committed>;

    /// Waits while the client's queue is full.
    fn send(&mut self, topic: &CStr, partition: i32, record: &Record) -> Result<()>;

    /// Frees what has been delivered. Call it between batches of records.
    fn serve(&self);

    /// Waits until the brokers have every record that was sent.
    fn flush(&self) -> Result<()>;

    /// Commits the records that were sent and the group's offsets, together or not at all.
    fn commit(&mut self, offsets: &Committed) -> Result<()>;
}

pub struct Listing {
    pub cluster_id: String,
    pub brokers: usize,
    /// Each topic's partitions that have a leader.
    pub topics: BTreeMap<String, Vec<i32>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TopicInfo {
    /// Changes when a topic is deleted and created again.
    pub id: String,
    pub partitions: usize,
    pub replication_factor: u32,
}

/// A topic's configs, by name.
#[derive(Clone, Default, PartialEq)]
pub struct Configs {
    /// With the broker's defaults.
    pub in_force: BTreeMap<String, String>,
    /// Those set on the topic itself.
    pub own: BTreeMap<String, String>,
}

impl Configs {
    pub fn number(&self, name: &str) -> Option<i64> {
        self.in_force.get(name)?.parse().ok()
    }

    pub fn storage(&self) -> LogStorage {
        let is_on = |name| self.in_force.get(name).is_some_and(|value| value == "true");
        if is_on("remote.storage.enable") || is_on("confluent.tier.enable") {
            LogStorage::Tiered
        } else {
            LogStorage::Local
        }
    }

    /// The broker's defaults that decide how long the topic's records stay.
    pub fn inherited_lifetime(&self) -> BTreeMap<String, String> {
        let names = ["cleanup.policy", "retention.ms", "retention.bytes"]
            .into_iter()
            .filter(|name| !self.own.contains_key(*name));
        names
            .filter_map(|name| Some((name.into(), self.in_force.get(name)?.clone())))
            .collect()
    }
}

/// Offsets by group and partition.
pub type ByGroup = BTreeMap<String, BTreeMap<i32, i64>>;

/// A consumer group's offsets.
pub type Committed = BTreeMap<TopicPartition, CommittedOffset>;

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct TopicPartition {
    pub topic: String,
    pub partition: i32,
}

impl TopicPartition {
    pub fn new(topic: &str, partition: i32) -> TopicPartition {
        TopicPartition {
            topic: topic.into(),
            partition,
        }
    }
}

#[derive(Clone)]
pub struct CommittedOffset {
    pub offset: i64,
    pub metadata: Option<String>,
}

/// Where the brokers keep old records.
#[derive(Clone, Copy, PartialEq)]
pub enum LogStorage {
    Local,
    /// Before 3.8, a broker gives up a remote read when the fetch's wait is over, and starts again at the next.
    Tiered,
}

/// A place in a partition.
#[derive(Clone, Copy)]
pub enum Position {
    Earliest,
    /// The end of what is committed. An open transaction holds it back.
    LastStable,
    HighWatermark,
}

pub enum Polled<'a> {
    Record {
        record: RecordRef<'a>,
        leader_epoch: Option<i32>,
    },
    /// There is no committed record between the last one and this offset, the partition's end for now.
    End(i64),
    /// The offset, the partition or the topic is not there any more.
    Gone,
    /// Kafka has dropped records that were read, from this offset on. None if it no longer knows their epoch.
    Cut(Option<i64>),
    Failed(Error),
}
