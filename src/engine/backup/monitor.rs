//! What a running backup shows of itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::time::Instant;

use super::Settings;
use super::watcher::TopicScan;
use crate::archive::{Gap, Head};
use crate::error::Error;
use crate::segment::RowCounts;

/// Why a segment closed.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Cause {
    Size,
    Timeout,
    Spool,
    Flush,
}

/// What has happened since the backup started.
#[derive(Clone, Debug, Default)]
pub struct Counters {
    pub records_read: u64,
    pub bytes_read: u64,
    pub rollovers: BTreeMap<Cause, u64>,
    pub rows: RowCounts,
}

#[derive(Clone, Debug, Default)]
pub struct BackupState {
    /// Whether Kafka and every table have been seen.
    pub started: bool,
    /// The tables that it owns.
    pub tables: BTreeMap<String, Arc<Head>>,
    pub lag: u64,
    pub oldest_uncommitted: Duration,
    /// The newest of each table.
    pub gaps: Vec<(String, Gap)>,
    pub counters: Counters,
    /// What it is waiting out.
    pub outage: Option<Error>,
    /// Topics that it has given up on.
    pub failures: Vec<Error>,
    /// Named topics that Kafka does not have.
    pub missing_topics: Vec<String>,
    /// What could not be saved beside the records: topic configs, group offsets or schemas.
    pub unsaved: Option<Error>,
}

#[derive(Default)]
pub struct TopicState {
    /// None until it is known to be this backup's.
    pub head: Option<Arc<Head>>,
    /// Whether its task has had its first look at the table and the topic.
    pub seen: bool,
    pub scan: Option<Arc<TopicScan>>,
    /// The next offset to read, for the partitions being read.
    pub positions: BTreeMap<i32, i64>,
    pub gaps: Vec<Gap>,
    pub outage: Option<Error>,
    pub read_error: Option<Error>,
    pub failure: Option<Error>,
    pub unsaved: Option<Error>,
}

#[derive(Default)]
pub struct Observed {
    pub scanned: bool,
    pub topics: BTreeMap<String, TopicState>,
    /// Topics with records that were read after Kafka last confirmed the topic's id.
    pub unconfirmed: BTreeSet<String>,
    /// When each uncommitted segment began. An entry dies with its segment.
    pub segments: Vec<Weak<Instant>>,
    pub counters: Counters,
    pub outage: Option<Error>,
    pub unsaved: Option<Error>,
}

#[derive(Default)]
pub struct Monitor(Mutex<Observed>);

impl Monitor {
    pub fn lock(&self) -> MutexGuard<'_, Observed> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn topic<T>(&self, name: &str, with: impl FnOnce(&mut TopicState) -> T) -> T {
        with(self.lock().topics.entry(name.into()).or_default())
    }

    pub fn state(&self, settings: &Settings) -> BackupState {
        let observed = self.lock();
        let topics = || observed.topics.iter();
        let first = |own: &Option<Error>, of: fn(&TopicState) -> Option<&Error>| {
            own.as_ref().or(topics().find_map(|(_, t)| of(t))).cloned()
        };
        let is_missing = |topic: &TopicState| topic.scan.as_ref().is_some_and(|scan| scan.info.is_none());
        BackupState {
            started: observed.scanned && topics().all(|(_, topic)| topic.seen || topic.failure.is_some()),
            tables: topics().filter_map(|(name, topic)| Some((name.clone(), topic.head.clone()?))).collect(),
            lag: topics().map(|(name, topic)| topic.lag(|partition| settings.is_mine(name, partition))).sum(),
            oldest_uncommitted: observed
                .segments
                .iter()
                .find_map(Weak::upgrade)
                .map_or(Duration::ZERO, |began| began.elapsed()),
            gaps: topics().flat_map(|(name, topic)| topic.gaps.iter().map(|gap| (name.clone(), gap.clone()))).collect(),
            counters: observed.counters.clone(),
            outage: first(&observed.outage, |topic| topic.outage.as_ref().or(topic.read_error.as_ref())),
            failures: topics().filter_map(|(_, topic)| topic.failure.clone()).collect(),
            missing_topics: topics()
                .filter(|(name, t)| is_missing(t) && settings.selection.named.contains(*name))
                .map(|(name, _)| name.clone())
                .collect(),
            unsaved: first(&observed.unsaved, |topic| topic.unsaved.as_ref()),
        }
    }
}

impl TopicState {
    fn lag(&self, is_mine: impl Fn(i32) -> bool) -> u64 {
        let Some(scan) = &self.scan else { return 0 };
        let archived = self.head.as_ref().and_then(|head| head.generations.last());
        let archived =
            archived.filter(|generation| scan.info.as_ref().is_some_and(|info| info.id == generation.topic_id));
        let lag_of = |(partition, offsets): (&i32, &super::watcher::Offsets)| {
            let committed =
                archived.and_then(|generation| generation.partitions.get(*partition as usize)).map(|p| p.next);
            let read = self.positions.get(partition).copied().max(committed).unwrap_or(0);
            (offsets.last_stable - read.max(offsets.earliest)).max(0).unsigned_abs()
        };
        scan.offsets.iter().filter(|(partition, _)| is_mine(**partition)).map(lag_of).sum()
    }
}
