//! Gathers what the parts of a backup report.
//!
//! A [`Monitor`] can only be told things, and the [`MonitorView`] stays with the caller. So no decision of the backup
//! can rest on reporting, and removing all of it would change nothing that the backup does.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::time::Instant;

use super::scan::{Offsets, TopicScan};
use super::settings::Settings;
use super::state::{BackupState, Chore, Counters, Rollover};
use crate::archive::{Gap, Head};
use crate::error::Error;
use crate::segment::RowCounts;

/// Kafka's default limit. One that is older hangs.
const LONGEST_TRANSACTION: Duration = Duration::from_secs(900);

pub enum News {
    /// Kafka was scanned, which also ends an outage.
    Scanned,
    Outage(Error),
    Read {
        records: u64,
        bytes: u64,
    },
    Closed {
        cause: Rollover,
        rows: RowCounts,
    },
    /// The outcome of asking the registry for the wanted schemas.
    SchemasUnsaved(Option<Error>),
    /// The outcome of copying the whole registry.
    RegistryUnsaved(Option<Error>),
    /// What retention was refused in the topics that are no longer chosen.
    RetiredTopics(Vec<Error>),
}

pub enum TopicNews {
    Scanned(Arc<TopicScan>),
    /// None until it is known to be this backup's.
    Head(Option<Arc<Head>>),
    Gaps(Vec<Gap>),
    /// The next offset to read, for the partitions being read.
    Positions(BTreeMap<i32, i64>),
    PartitionStopped(i32),
    ReadError(Option<Error>),
    /// Its task has looked at the table and the topic, and met no problem.
    Healthy,
    Outage(Error),
    Failed(Error),
    /// The outcome of saving its configs and group offsets.
    Unsaved(Option<Error>),
    Chore(Chore, Option<Error>),
    UnusableSchemas(Vec<String>),
    IdleTransforms(Vec<String>),
}

/// Counts as the oldest uncommitted record for as long as it lives.
pub struct Uncommitted {
    _since: Arc<Instant>,
}

#[derive(Default)]
pub struct Monitor(Arc<Mutex<Gathered>>);

pub struct MonitorView(Arc<Mutex<Gathered>>);

#[derive(Default)]
struct Gathered {
    retired_refusals: Vec<Error>,
    unsaved_registry: Option<Error>,
    scanned: bool,
    topics: BTreeMap<String, TopicState>,
    /// Oldest first.
    uncommitted: Vec<Weak<Instant>>,
    counters: Counters,
    outage: Option<Error>,
    unsaved: Option<Error>,
}

#[derive(Default)]
struct TopicState {
    head: Option<Arc<Head>>,
    was_healthy: bool,
    scan: Option<Arc<TopicScan>>,
    positions: BTreeMap<i32, i64>,
    gaps: Vec<Gap>,
    outage: Option<Error>,
    read_error: Option<Error>,
    failure: Option<Error>,
    refused_chores: BTreeMap<Chore, Option<Error>>,
    unusable_schemas: Vec<String>,
    idle_transforms: Vec<String>,
    /// For each partition with an open transaction: its first offset, and since when that has been so.
    held_up: BTreeMap<i32, (i64, Instant)>,
    unsaved: Option<Error>,
}

fn lock(gathered: &Mutex<Gathered>) -> MutexGuard<'_, Gathered> {
    gathered.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Monitor {
    pub fn with_view() -> (Monitor, MonitorView) {
        let monitor = Monitor::default();
        let view = MonitorView(monitor.0.clone());
        (monitor, view)
    }

    pub fn tell(&self, news: News) {
        let gathered = &mut *lock(&self.0);
        match news {
            News::Scanned => (gathered.scanned, gathered.outage) = (true, None),
            News::Outage(error) => gathered.outage = Some(error),
            News::Read { records, bytes } => {
                gathered.counters.records_read += records;
                gathered.counters.bytes_read += bytes;
            }
            News::Closed { cause, rows } => {
                *gathered.counters.rollovers.entry(cause).or_default() += 1;
                gathered.counters.rows += rows;
            }
            News::SchemasUnsaved(error) => gathered.unsaved = error,
            News::RegistryUnsaved(error) => gathered.unsaved_registry = error,
            News::RetiredTopics(refusals) => gathered.retired_refusals = refusals,
        }
    }

    pub fn tell_of(&self, topic: &str, news: TopicNews) {
        let mut gathered = lock(&self.0);
        let state = gathered.topics.entry(topic.into()).or_default();
        match news {
            TopicNews::Scanned(scan) => state.note_scan(scan),
            TopicNews::Chore(chore, error) => drop(state.refused_chores.insert(chore, error)),
            TopicNews::IdleTransforms(fields) => state.idle_transforms = fields,
            TopicNews::UnusableSchemas(causes) => state.unusable_schemas = causes,
            TopicNews::Head(head) => state.head = head,
            TopicNews::Gaps(gaps) => state.gaps = gaps,
            TopicNews::Positions(positions) => state.positions = positions,
            TopicNews::PartitionStopped(partition) => drop(state.positions.remove(&partition)),
            TopicNews::ReadError(error) => state.read_error = error,
            TopicNews::Healthy => {
                (state.was_healthy, state.outage, state.failure) = (true, None, None)
            }
            TopicNews::Outage(error) => state.outage = Some(error),
            TopicNews::Failed(error) => (state.failure, state.outage) = (Some(error), None),
            TopicNews::Unsaved(error) => state.unsaved = error,
        }
    }

    pub fn segment_opened(&self) -> Uncommitted {
        let since = Arc::new(Instant::now());
        lock(&self.0).uncommitted.push(Arc::downgrade(&since));
        Uncommitted { _since: since }
    }
}

impl MonitorView {
    pub fn state(&self, settings: &Settings) -> BackupState {
        let mut gathered = lock(&self.0);
        gathered
            .uncommitted
            .retain(|since| since.strong_count() > 0);
        let topics = || gathered.topics.iter();
        let first = |own: &Option<Error>, of: fn(&TopicState) -> Option<&Error>| {
            own.as_ref()
                .or(topics().find_map(|(_, topic)| of(topic)))
                .cloned()
        };
        let missing = topics()
            .filter(|(name, topic)| topic.is_missing() && settings.selection.named.contains(*name));
        let oldest = gathered.uncommitted.iter().find_map(Weak::upgrade);
        BackupState {
            started: gathered.scanned
                && topics().all(|(_, topic)| topic.was_healthy || topic.failure.is_some()),
            tables: topics()
                .filter_map(|(name, topic)| Some((name.clone(), topic.head.clone()?)))
                .collect(),
            lag: topics()
                .map(|(name, topic)| topic.lag(|partition| settings.is_mine(name, partition)))
                .sum(),
            unseen: topics()
                .flat_map(|(name, topic)| topic.unseen(name, settings))
                .collect(),
            refused_chores: topics()
                .flat_map(|(_, topic)| topic.refused_chores.values().flatten().cloned())
                .chain(gathered.retired_refusals.iter().cloned())
                .collect(),
            unusable_schemas: topics()
                .flat_map(|(name, topic)| {
                    topic
                        .unusable_schemas
                        .iter()
                        .map(move |cause| format!("`{name}`: {cause}"))
                })
                .collect(),
            idle_transforms: topics()
                .flat_map(|(_, topic)| topic.idle_transforms.clone())
                .collect(),
            oldest_uncommitted: oldest.map_or(Duration::ZERO, |since| since.elapsed()),
            gaps: topics()
                .filter(|(_, topic)| !topic.gaps.is_empty())
                .map(|(name, topic)| (name.clone(), topic.gaps.clone()))
                .collect(),
            counters: gathered.counters.clone(),
            outage: first(&gathered.outage, |topic| {
                topic.outage.as_ref().or(topic.read_error.as_ref())
            }),
            failures: topics()
                .filter_map(|(_, topic)| topic.failure.clone())
                .collect(),
            missing_topics: missing.map(|(name, _)| name.clone()).collect(),
            unsaved: first(&gathered.unsaved, |topic| topic.unsaved.as_ref())
                .or(gathered.unsaved_registry.clone()),
        }
    }
}

impl TopicState {
    fn note_scan(&mut self, scan: Arc<TopicScan>) {
        let open = scan
            .offsets
            .iter()
            .filter(|(_, offsets)| offsets.last_stable < offsets.high_watermark);
        let held = |(number, offsets): (&i32, &Offsets)| {
            let before = self
                .held_up
                .get(number)
                .filter(|(offset, _)| *offset == offsets.last_stable);
            (
                *number,
                before.copied().unwrap_or((offsets.last_stable, scan.at)),
            )
        };
        self.held_up = open.map(held).collect();
        self.scan = Some(scan);
    }

    fn unseen(&self, topic: &str, settings: &Settings) -> Vec<String> {
        let Some(scan) = &self.scan else {
            return vec![format!("Kafka has not described `{topic}`")];
        };
        let count = scan.info.as_ref().map_or(0, |info| info.partitions as i32);
        let leaderless = (0..count).filter(|number| {
            settings.is_mine(topic, *number) && !scan.offsets.contains_key(number)
        });
        let stuck = self
            .held_up
            .iter()
            .filter(|(_, (_, since))| since.elapsed() > LONGEST_TRANSACTION);
        let stuck = stuck.map(|(number, (offset, _))| {
            format!("a transaction at offset {offset} holds up partition {number} of `{topic}`")
        });
        leaderless
            .map(|number| format!("partition {number} of `{topic}` has no leader"))
            .chain(stuck)
            .collect()
    }

    fn is_missing(&self) -> bool {
        self.scan.as_ref().is_some_and(|scan| scan.info.is_none())
    }

    fn lag(&self, is_mine: impl Fn(i32) -> bool) -> u64 {
        let Some(scan) = &self.scan else { return 0 };
        let archived = self
            .head
            .as_ref()
            .and_then(|head| head.generations.last())
            .filter(|latest| scan.shows(latest));
        let lag_of = |(partition, offsets): (&i32, &Offsets)| {
            let committed =
                archived.and_then(|generation| generation.partitions.get(*partition as usize));
            let read = self
                .positions
                .get(partition)
                .copied()
                .max(committed.map(|partition| partition.next));
            (offsets.last_stable - read.unwrap_or(0).max(offsets.earliest))
                .max(0)
                .unsigned_abs()
        };
        scan.offsets
            .iter()
            .filter(|(partition, _)| is_mine(**partition))
            .map(lag_of)
            .sum()
    }
}
