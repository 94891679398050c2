//! What a restore is asked to do, and what it shows of itself.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::kafka::{Cluster, Registry};

pub struct Settings {
    /// The same for every pod of one Restore, and for no other.
    pub identity: String,
    pub kafka: Arc<dyn Cluster>,
    /// Empty: every topic, under its own name.
    pub topics: Vec<TopicChoice>,
    /// For a topic that names none. With None, only one may hold records.
    pub generations: Option<Generations>,
    pub timestamps: Option<Range<i64>>,
    pub consumer_groups: Vec<String>,
    pub allow_non_empty: bool,
    pub on_purge: OnPurge,
    pub offset_header: Option<String>,
    pub records_per_second: Option<u64>,
    pub bytes_per_second: Option<u64>,
    /// The text of `where`.
    pub predicate: Option<String>,
    pub on_unjudged: OnUnjudged,
    pub schemas: Option<SchemaTarget>,
}

impl Settings {
    /// Every topic, whole and unchanged.
    pub fn new(identity: String, kafka: Arc<dyn Cluster>) -> Settings {
        Settings {
            identity,
            kafka,
            topics: Vec::new(),
            generations: None,
            timestamps: None,
            consumer_groups: Vec::new(),
            allow_non_empty: false,
            on_purge: OnPurge::Wait,
            offset_header: None,
            records_per_second: None,
            bytes_per_second: None,
            predicate: None,
            on_unjudged: OnUnjudged::Fail,
            schemas: None,
        }
    }

    pub(super) fn rewrites_ids(&self) -> bool {
        self.schemas
            .as_ref()
            .is_some_and(|target| target.mode == SchemaMode::Register)
    }
}

/// What to do about a record of which it cannot be told whether `where` holds.
#[derive(Clone, Copy, PartialEq)]
pub enum OnUnjudged {
    Fail,
    Count,
}

pub struct SchemaTarget {
    pub registry: Registry,
    pub mode: SchemaMode,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SchemaMode {
    /// Under their old ids.
    Import,
    /// Under new ids, which the records get too.
    Register,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Generations {
    Latest,
    All,
}

/// What to do about a target with another number of partitions.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum OtherCount {
    #[default]
    Refuse,
    KeepNumbers,
    ByKey,
}

/// What to do while a purge of a topic is in progress.
#[derive(Clone, Copy, PartialEq)]
pub enum OnPurge {
    Wait,
    /// Return, with a state that says so.
    Stop,
    GoOn,
}

#[derive(Clone, Default)]
pub struct TopicChoice {
    pub source: String,
    pub target: String,
    /// Counted from 0.
    pub generation: Option<usize>,
    /// Empty: all of them, whole.
    pub partitions: Vec<(i32, Range<i64>)>,
    pub other_count: OtherCount,
    /// The target's. The default is what it has, or else the source's.
    pub partition_count: Option<usize>,
    /// Over the saved ones. None leaves one out.
    pub configs: BTreeMap<String, Option<String>>,
}

#[derive(Clone, Debug, Default)]
pub struct RestoreState {
    /// What the archive held for the selection at the start. In the end it is the sum of the next three.
    pub archived: u64,
    pub records: u64,
    pub filtered: u64,
    /// Purged or expired before their turn.
    pub purged: u64,
    pub offsets_lost: u64,
    /// Among the filtered: those of which `where` could not tell.
    pub unjudged: u64,
    /// Among the restored: those that keep the id of a schema that the archive lacks.
    pub with_unknown_schema: u64,
    pub partitions: u64,
    pub partitions_done: u64,
    /// What it is waiting for, in a sentence.
    pub waiting_for: Option<String>,
    /// When it finished, if that was before this run.
    pub finished_earlier: Option<i64>,
    /// Configs of created topics that differ from the saved ones, so that Kafka keeps the records.
    pub changed_configs: Vec<String>,

    /// What the archive's retention removed before it was restored.
    pub removed: Vec<String>,
    pub cautions: Cautions,
}

/// What a user should know though the restore succeeds.
#[derive(Clone, Debug, Default)]
pub struct Cautions {
    /// Why Kafka will delete restored records all the same.
    pub short_retention: Vec<String>,
    /// Targets whose keys have new schema ids, and stay in their old partitions.
    pub rehashed: Vec<String>,
    /// Targets that are restored up to a point, of which compaction may have dropped values for later ones.
    pub cut_short: Vec<String>,
    /// Schemas that records name, and that the archive could not give the registry.
    pub missing_schemas: Vec<String>,
}
