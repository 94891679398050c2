//! `HEAD`: the one object of a table that changes. Only the verbs in `changes/` and a recovery write it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::definition::StoredDefinition;
use super::entry::{BuildInfo, LiveSegment, Segment};
use super::gauges::Gauges;
use super::ledger::{FileVersion, LedgerEntry};
use super::paged::Paged;
use super::pages::PageRef;
use super::publication::{IcebergSettings, KeptObject, Publication};
use super::saved_schema::{SavedSchema, SchemaOrigins};
use super::topic::{Gap, Generation, Partition, is_default};
use crate::error::{Result, failure};
use crate::segment::RowCounts;
use crate::table::Projection;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Head {
    /// Changes when the table is made again, or its head rebuilt. The ids in its lists then mean other items.
    pub id: String,
    /// Its first `id`, which a recovery keeps.
    pub lineage: String,
    /// The page that tells a recovery what the segments cannot.
    pub(super) identity: Option<IdentityPage>,
    /// It took the place of a newer head. It has the newer segments again, and only a recovery finds the rest.
    pub was_put_back: bool,
    /// From this sweep number on, an upload keeps its marker until it is committed.
    pub(super) marked_from: u64,
    /// The ledger's stored pages may hold digests of request files.
    pub(super) ledger_has_digests: bool,
    pub created_at: i64,
    pub commit: u64,
    /// The ids of the latest commits, by which a writer learns whether an unclear write landed.
    pub(super) recent: Vec<String>,
    /// Raised by a sweep, which may then delete any unnamed object whose upload began under a lower number.
    #[serde(rename = "sweepGeneration")]
    pub sweep_number: u64,
    pub owner: Option<Owner>,
    pub definition: Option<Arc<StoredDefinition>>,
    /// One for each time that the topic was created, oldest first. An OFFLINE table has one.
    pub generations: Vec<Generation>,
    pub rows: u64,
    pub bytes: u64,
    pub gauges: Gauges,
    /// How the live segments were built, by the id that their entries hold.
    pub(super) builds: BTreeMap<String, BuildUse>,
    pub segments: Paged<Segment>,
    /// How many times segments were merged. While it stays, an id that has gone means that its records have.
    pub merges: u64,
    /// Above the id of each segment that was merged while a request was open.
    pub merged_below: u64,
    pub merge_rest: Option<MergeRest>,
    /// Only its ledger is left. A Table or a Backup brings it back.
    pub is_dropped: bool,
    /// With that: its segments may still be in the store, so purges must not pass it by.
    #[serde(skip_serializing_if = "is_default")]
    pub is_unswept: bool,

    pub gaps: Paged<Gap>,
    pub ledger: Paged<LedgerEntry>,
    pub loaded_files: Paged<LoadedFile>,
    pub schemas: Paged<SavedSchema>,
    /// Of the saved schemas with their generations, so that two workers do not save one twice.
    pub(super) schema_digests: BTreeSet<String>,
    pub(super) schema_origins: SchemaOrigins,
    /// How many other names the schemas give to fields.
    pub renames: u64,
    /// The latest ticket that a purge raised, to ask the backup for everything now in Kafka.
    pub ticket: u64,
    /// The latest ticket that was answered while the topic had never existed.
    pub answered_without_topic: u64,
    /// Ledger entries that are being processed.
    pub open_requests: u64,
    /// What each task's latest run has done, by the task's kind and name.
    pub tallies: BTreeMap<String, RunTally>,
    #[serde(skip_serializing_if = "is_default")]
    pub iceberg: Option<Publication>,
    /// In the order in which they were replaced.
    #[serde(skip_serializing_if = "is_default")]
    pub kept: Paged<KeptObject>,
    /// Those with lower ids have been let go.
    #[serde(skip_serializing_if = "is_default")]
    pub kept_from: u64,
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

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct BuildUse {
    pub build: Arc<BuildInfo>,
    pub segments: u64,
}

/// A merge task has found nothing more to do, and need not list the segments again while this holds.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MergeRest {
    /// A digest of the task's settings.
    pub settings: String,
    pub next_segment: u64,
    /// When a segment next becomes old enough for something.
    pub until: i64,
}

/// One run of a task, whose work the table counts.
#[derive(Clone, Debug)]
pub struct TaskRun {
    /// The task's kind and name, such as `purge/gdpr`.
    pub task: String,
    pub id: String,
}

/// Of a file's bytes, in hex.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum FileDigest {
    /// Of 128 bits. It is fast on every processor.
    Xxh3(String),
    /// What format 1 recorded.
    Sha256(String),
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LoadedFile {
    pub file: FileVersion,
    #[serde(flatten)]
    pub digest: FileDigest,
    /// With `digest` and `folders`, it tells a file that was moved.
    #[serde(default)]
    pub size: Option<u64>,
    /// The `name=value` folders between the input directory and the file. None if they were not recorded.
    #[serde(default)]
    pub folders: Option<Vec<String>>,

    /// Of its rows.
    pub offsets: Range<i64>,
    /// It has no rows any more, and is kept because a purge erased some, which these bytes would bring back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_withdrawn: bool,
}

/// Committed with each replacement, so that a killed pod loses no count and repeats none.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RunTally {
    pub run: String,
    pub rewritten: u64,
    pub unchanged: u64,
    pub purged: u64,
    pub redacted: u64,
    pub rows: RowCounts,
    #[serde(skip_serializing_if = "is_default")]
    pub merged: MergeCounts,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct MergeCounts {
    pub inputs: u64,
    pub outputs: u64,
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub compacted: u64,
}

impl Head {
    pub fn projection(&self) -> Result<Arc<Projection>> {
        let definition = self
            .definition
            .as_ref()
            .map(|stored| stored.definition.clone());
        Projection::new(definition.unwrap_or_default()).map(Arc::new)
    }

    pub fn version(&self) -> u64 {
        self.definition.as_ref().map_or(0, |stored| stored.version)
    }

    pub fn segment_count(&self) -> u64 {
        self.builds.values().map(|used| used.segments).sum()
    }

    pub fn is_stale(&self, build: &BuildInfo) -> bool {
        build.version != self.version()
            || !build.complete
            || build.misses_schemas(self.schemas.next_id(), self.renames)
    }

    pub fn stale_segments(&self) -> u64 {
        self.builds
            .values()
            .filter(|used| self.is_stale(&used.build))
            .map(|used| used.segments)
            .sum()
    }

    pub fn partition(&self, generation: usize, partition: i32) -> Option<&Partition> {
        self.generations
            .get(generation)?
            .partitions
            .get(usize::try_from(partition).ok()?)
    }

    pub(super) fn partition_mut(
        &mut self,
        generation: usize,
        partition: i32,
    ) -> Result<&mut Partition> {
        let found = self
            .generations
            .get_mut(generation)
            .and_then(|g| g.partitions.get_mut(usize::try_from(partition).ok()?));
        found.ok_or_else(|| {
            failure!(
                Fenced,
                "the table no longer has partition {partition}; was it deleted?"
            )
        })
    }

    /// Whether everything that was in Kafka when the ticket was raised is committed.
    pub fn has_answered(&self, ticket: u64) -> bool {
        let Some((latest, earlier)) = self.generations.split_last() else {
            return self.answered_without_topic >= ticket;
        };
        latest
            .partitions
            .iter()
            .all(|partition| partition.answered >= ticket)
            && !earlier
                .iter()
                .flat_map(|generation| &generation.partitions)
                .any(|partition| partition.streaming)
    }

    pub fn is_offline(&self) -> bool {
        matches!(self.owner, Some(Owner::OfflineTable(_)))
    }

    pub fn is_streaming(&self) -> bool {
        self.generations
            .iter()
            .flat_map(|generation| &generation.partitions)
            .any(|partition| partition.streaming)
    }

    pub fn tally(&self, run: &TaskRun) -> RunTally {
        let same_run = self
            .tallies
            .get(&run.task)
            .filter(|tally| tally.run == run.id)
            .cloned();
        same_run.unwrap_or_else(|| RunTally {
            run: run.id.clone(),
            ..RunTally::default()
        })
    }

    /// Tells one spell of publishing from another, in which the ids of kept objects may mean others.
    pub(super) fn publication_id(&self) -> Option<String> {
        Some(format!("{}.{}", self.id, self.iceberg.as_ref()?.since))
    }

    pub(super) fn lacks(&self, settings: IcebergSettings) -> bool {
        let has = |now: &Publication| now.settings == settings && !now.is_withdrawn;
        !self.is_dropped && !self.iceberg.as_ref().is_some_and(has)
    }

    pub(super) fn withdraw(&mut self) {
        self.iceberg
            .iter_mut()
            .for_each(|publication| publication.is_withdrawn = true);
    }

    /// The last step of a change that began with `base`, by a worker whose Storage has these settings.
    pub(super) fn follow_publication(&mut self, base: &Head, settings: Option<IcebergSettings>) {
        let commit = base.commit + 1;
        if let Some(settings) = settings.filter(|settings| self.lacks(*settings)) {
            let since = self.iceberg.as_ref().map_or(commit, |old| old.since);
            self.iceberg = Some(Publication {
                changed_in: commit,
                ..Publication::new(settings, since)
            });
        }
        if let Some(publication) = &mut self.iceberg
            && (self.segments != base.segments
                || self.definition != base.definition
                || (&self.schemas, self.renames) != (&base.schemas, base.renames))
        {
            publication.changed_in = commit;
        }
    }

    pub(super) fn live(&self, id: u64, segment: Segment) -> LiveSegment {
        LiveSegment {
            id,
            offsets: segment.summary.offsets(),
            build: self
                .builds
                .get(&segment.build)
                .map(|used| used.build.clone())
                .unwrap_or_default(),
            segment,
        }
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct IdentityPage {
    pub page: PageRef,
    pub digest: String,
}
