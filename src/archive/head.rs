//! `HEAD`: the one object of a table that changes, and the records that it and its pages hold.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::paged::Paged;
use super::pages::PageRef;
use super::{FileVersion, LedgerEntry, StoredDefinition};
use crate::error::{Result, failure};
use crate::segment::{Recipe, RowCounts, Summary};
use crate::table::decode::{Decoder, WriterSchema};
use crate::table::{Derivation, TimeColumn};
use crate::text::fingerprint;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Head {
    /// Tells this table from one that was deleted and made again under the same name.
    pub id: String,
    pub created_at: i64,
    pub commit: u64,
    /// The ids of the latest commits, by which a writer learns whether an unclear write landed.
    pub(super) recent: Vec<String>,
    pub sweep_generation: u64,
    pub owner: Option<Owner>,
    pub definition: Option<Arc<StoredDefinition>>,
    /// One for each time that the topic was created, oldest first. An OFFLINE table has one.
    pub generations: Vec<Generation>,
    pub rows: u64,
    pub bytes: u64,
    /// Records that a restore cannot give back exactly.
    pub inexact_records: u64,
    /// How the live segments were built, by id, each with how many they are.
    pub(super) builds: BTreeMap<String, (Arc<Build>, u64)>,
    pub segments: Paged<Segment>,
    pub gaps: Paged<Gap>,
    pub ledger: Paged<LedgerEntry>,
    pub loaded_files: Paged<LoadedFile>,
    pub schemas: Paged<WriterSchema>,
    pub schema_ids: BTreeSet<u32>,
    /// Schema ids that records use, and that the registry has not given yet.
    pub wanted_schemas: BTreeSet<u32>,
    /// The latest ticket that a purge raised, to ask the backup for everything now in Kafka.
    pub ticket: u64,
    /// The latest ticket that was answered while the topic had never existed.
    pub answered_without_topic: u64,
    /// Ledger entries that are being processed.
    pub open_requests: u64,
    /// What each task's latest run has done, by the task's kind and name.
    pub tallies: BTreeMap<String, Tally>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Owner {
    Backup(String),
    OfflineTable(String),
}

impl std::fmt::Display for Owner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Owner::Backup(name) => write!(f, "Backup `{name}`"),
            Owner::OfflineTable(name) => write!(f, "the OFFLINE Table `{name}`"),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Generation {
    pub cluster_id: String,
    pub topic_id: String,
    pub replication_factor: u32,
    /// Those set on the topic itself.
    pub configs: BTreeMap<String, String>,
    pub partitions: Vec<Partition>,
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

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Segment {
    /// Its topic's generation, counted from 0.
    pub generation: usize,
    pub partition: i32,
    /// Its name in the table's `segments/`.
    pub object: String,
    pub summary: Summary,
    pub build: String,
    pub created_at: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refreshed_at: Option<i64>,
}

/// A segment as some head listed it. A rewrite keeps its id.
#[derive(Clone, Debug)]
pub struct Live {
    pub id: u64,
    pub segment: Segment,
    pub build: Arc<Build>,
}

impl Live {
    /// Its offsets, for messages.
    pub fn describe(&self) -> String {
        let Summary { first_offset, last_offset, .. } = self.segment.summary;
        format!("partition {}, offsets {first_offset}-{last_offset}", self.segment.partition)
    }
}

/// How segments were built. It is kept out of their files, so that an edit that changes no value changes no byte.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Build {
    /// The version of the definition.
    pub version: u64,
    /// Whether every declared index is there.
    pub complete: bool,
    /// A digest of the columns' order, types, encodings and indexes.
    pub shape: String,
    /// A digest of how each column was derived.
    pub derivations: BTreeMap<String, String>,
    pub time: Option<TimeColumn>,
    /// Columns and index types.
    pub indexes: Vec<(String, String)>,
    /// If some rows lacked their writer schema: how many schemas there were.
    pub short_of_schemas: Option<u64>,
}

impl Build {
    pub fn new(recipe: &Recipe, counts: RowCounts, decoder: &Decoder) -> Build {
        let columns = &recipe.layout.columns;
        let digests =
            recipe.projection.columns.iter().map(|column| (column.column.name.clone(), column.digest.clone()));
        Build {
            version: recipe.version,
            complete: recipe.complete,
            shape: fingerprint(columns),
            derivations: digests.collect(),
            time: recipe.projection.definition.time.clone(),
            indexes: columns
                .iter()
                .flat_map(|c| c.encoding.index_types().map(|kind| (c.name.clone(), kind.into())))
                .collect(),
            short_of_schemas: (counts.awaiting_schema > 0).then(|| decoder.schema_count()),
        }
    }

    pub fn misses_schemas(&self, available: u64) -> bool {
        self.short_of_schemas.is_some_and(|then| then < available)
    }

    /// Whether the stored column holds what deriving it now would give.
    pub fn stores(&self, derivation: &Derivation, decoder: &Decoder) -> bool {
        self.derivations.get(&derivation.column.name) == Some(&derivation.digest)
            && !self.misses_schemas(decoder.schema_count())
    }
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

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LoadedFile {
    pub file: FileVersion,
    pub sha256: String,
    /// The ids of its segments.
    pub segments: Vec<u64>,
    /// Of its rows.
    pub offsets: Range<i64>,
}

/// Committed with each replacement, so that a killed pod loses no count and repeats none.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Tally {
    pub run: String,
    pub rewritten: u64,
    pub unchanged: u64,
    pub purged: u64,
    pub rows: RowCounts,
}

impl Head {
    pub fn version(&self) -> u64 {
        self.definition.as_ref().map_or(0, |stored| stored.version)
    }

    pub fn segment_count(&self) -> u64 {
        self.builds.values().map(|(_, count)| count).sum()
    }

    pub fn is_stale(&self, build: &Build) -> bool {
        build.version != self.version() || !build.complete || build.misses_schemas(self.schemas.next_id())
    }

    pub fn stale_segments(&self) -> u64 {
        self.builds.values().filter(|(build, _)| self.is_stale(build)).map(|(_, count)| count).sum()
    }

    pub fn partition(&self, generation: usize, partition: i32) -> Option<&Partition> {
        self.generations.get(generation)?.partitions.get(usize::try_from(partition).ok()?)
    }

    pub fn partition_mut(&mut self, generation: usize, partition: i32) -> Result<&mut Partition> {
        let found =
            self.generations.get_mut(generation).and_then(|g| g.partitions.get_mut(usize::try_from(partition).ok()?));
        found.ok_or_else(|| failure!(Fenced, "the table no longer has partition {partition}; was it deleted?"))
    }

    /// Whether everything that was in Kafka when the ticket was raised is committed.
    pub fn has_answered(&self, ticket: u64) -> bool {
        let Some((latest, earlier)) = self.generations.split_last() else {
            return self.answered_without_topic >= ticket;
        };
        latest.partitions.iter().all(|partition| partition.answered >= ticket)
            && !earlier.iter().flat_map(|generation| &generation.partitions).any(|partition| partition.streaming)
    }

    pub fn is_streaming(&self) -> bool {
        self.generations.iter().flat_map(|generation| &generation.partitions).any(|partition| partition.streaming)
    }

    pub fn tally(&self, task: &str, run: &str) -> Tally {
        let same_run = self.tallies.get(task).filter(|tally| tally.run == run).cloned();
        same_run.unwrap_or_else(|| Tally { run: run.into(), ..Tally::default() })
    }

    pub(super) fn live(&self, id: u64, segment: Segment) -> Live {
        Live { id, build: self.builds.get(&segment.build).map(|(build, _)| build.clone()).unwrap_or_default(), segment }
    }

    /// A line with the format version and the CRC of the rest, then JSON.
    pub(super) fn encode(&self) -> Bytes {
        let json = serde_json::to_string(self).unwrap_or_default();
        format!("segmentry {FORMAT} {:08x}\n{json}", crc32fast::hash(json.as_bytes())).into()
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Head> {
        let damaged = |cause: &str| failure!(Damaged, "is corrupt: {cause}; rebuild it with `segmentry recover`");
        let parts = std::str::from_utf8(bytes).ok().and_then(|text| text.strip_prefix("segmentry ")?.split_once('\n'));
        let (first_line, json) = parts.ok_or_else(|| damaged("it is not a table head"))?;
        let (format, crc) = first_line.split_once(' ').ok_or_else(|| damaged("it is not a table head"))?;
        if let Some(newer) = format.parse::<u32>().ok().filter(|format| *format > FORMAT) {
            return Err(failure!(
                Invalid,
                "has format version {newer}, and this release reads up to {FORMAT}; upgrade Segmentry"
            ));
        }
        if format != FORMAT.to_string() || crc != format!("{:08x}", crc32fast::hash(json.as_bytes())) {
            return Err(damaged("it fails its CRC check"));
        }
        serde_json::from_str(json).map_err(|error| damaged(&error.to_string()))
    }
}
