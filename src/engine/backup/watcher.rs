//! Asks Kafka which topics exist, with what ids and offsets, and starts a task for each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::reader::Command;
use super::topic::TopicTask;
use super::upkeep::Groups;
use super::{PATIENCE, Shared, claims};
use crate::archive::Owner;
use crate::clock::Backoff;
use crate::cores::blocking;
use crate::error::{Error, ErrorKind, Result};
use crate::kafka::{Position, TopicInfo};

const SCAN_INTERVAL: Duration = Duration::from_secs(2);
/// Bounds what is lost if a topic is deleted and made again: records read since the last check could be of either.
const CONFIRM_INTERVAL: Duration = Duration::from_millis(100);
/// Asking Kafka takes at most this share of the time, however large the cluster is.
const DUTY_CYCLE: u32 = 10;

#[derive(Clone, Copy, Debug)]
pub struct Offsets {
    pub earliest: i64,
    pub high_watermark: i64,
    pub last_stable: i64,
}

#[derive(Debug)]
pub struct TopicScan {
    /// All of it was true at some time after this.
    pub at: Instant,
    pub cluster_id: String,
    /// None if the topic does not exist.
    pub info: Option<TopicInfo>,
    /// For this worker's partitions that have a leader.
    pub offsets: BTreeMap<i32, Offsets>,
}

pub struct Watcher {
    shared: Arc<Shared>,
    feeds: BTreeMap<String, watch::Sender<Arc<TopicScan>>>,
    tasks: JoinSet<Result<()>>,
    groups: Groups,
    /// Topics to watch even if Kafka lacks them, since a purge may be waiting to hear so.
    expected: BTreeSet<String>,
    next_scan: Instant,
    next_confirmation: Instant,
}

impl Watcher {
    pub fn new(shared: Arc<Shared>) -> Watcher {
        let now = Instant::now();
        let (groups, expected) = (Groups::default(), BTreeSet::new());
        Watcher {
            shared,
            feeds: BTreeMap::new(),
            tasks: JoinSet::new(),
            groups,
            expected,
            next_scan: now,
            next_confirmation: now,
        }
    }

    pub async fn run(mut self) -> Result<()> {
        let shared = self.shared.clone();
        let (mut prepared, mut failing_since) = (false, None);
        let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(2));
        loop {
            let began = Instant::now();
            let mut round = Ok(());
            if !prepared {
                round = self.prepare().await;
                prepared = round.is_ok();
            }
            match round.and(if prepared { self.round().await } else { Ok(()) }) {
                Ok(()) => failing_since = None,
                Err(error)
                    if error.is_transient()
                        && (shared.settings.follow || failing_since.get_or_insert(began).elapsed() < PATIENCE) =>
                {
                    if shared.monitor.lock().outage.replace(error.clone()).is_none() {
                        tracing::warn!("waiting: {error}");
                    }
                    backoff.wait().await;
                }
                Err(error) => return Err(error),
            }
            let ending = shared.stop.is_cancelled() || (!shared.settings.follow && shared.monitor.lock().scanned);
            if ending && self.tasks.is_empty() {
                return Ok(());
            }
            tokio::select! {
                biased;
                Some(ended) = self.tasks.join_next() => ended??,
                () = shared.rescan.notified() => self.next_scan = Instant::now(),
                () = tokio::time::sleep(CONFIRM_INTERVAL / 4) => {}
            }
        }
    }

    /// Looks at the archive before anything is written, so that a second Backup of the same topics writes nothing.
    async fn prepare(&mut self) -> Result<()> {
        let settings = &self.shared.settings;
        let tables = self
            .shared
            .archive
            .tables(|name| settings.selection.reads(name) || settings.take_over_from.is_some())
            .await;
        // A damaged table must not stop the others. Its own task reports it.
        let tables = tables.or_else(|error| if error.is(ErrorKind::Damaged) { Ok(Vec::new()) } else { Err(error) })?;
        // Also the tables whose topics are gone, or a purge of this Backup would one day pass them by.
        for (table, _) in tables.iter().filter(|(_, head)| {
            head.owner.is_some() && head.owner == settings.take_over_from.clone().map(Owner::Backup)
        }) {
            table.update(|transaction| claims::take_ownership(settings, table, &mut transaction.head)).await?;
        }
        let tables: Vec<_> = tables.into_iter().filter(|(table, _)| settings.selection.reads(&table.name)).collect();
        let own = Some(settings.owner());
        let conflict = tables.iter().find_map(|(table, head)| claims::check_owner(settings, table, head).err());
        // Once it has tables of its own, one conflict must not stop the rest.
        if let Some(conflict) = conflict.filter(|_| !tables.iter().any(|(_, head)| head.owner == own)) {
            return Err(conflict);
        }
        let named = settings.selection.named.iter().filter(|topic| settings.selection.reads(topic)).cloned();
        self.expected = tables.iter().map(|(table, _)| table.name.clone()).chain(named).collect();
        Ok(())
    }

    async fn round(&mut self) -> Result<()> {
        let began = Instant::now();
        if began >= self.next_confirmation {
            let topics: Vec<String> = self.shared.monitor.lock().unconfirmed.iter().cloned().collect();
            if !topics.is_empty() {
                self.describe(&topics)?;
                self.next_confirmation = began + CONFIRM_INTERVAL.max(began.elapsed() * DUTY_CYCLE).min(SCAN_INTERVAL);
            }
        }
        if began >= self.next_scan && !self.shared.stop.is_cancelled() {
            self.scan().await?;
            self.next_scan = Instant::now() + SCAN_INTERVAL.max((began.elapsed() * DUTY_CYCLE).min(5 * SCAN_INTERVAL));
            let mut observed = self.shared.monitor.lock();
            (observed.scanned, observed.outage) = (true, None);
        }
        Ok(())
    }

    /// Tells the reader what it finds, too.
    fn describe(&self, topics: &[String]) -> Result<BTreeMap<String, Option<TopicInfo>>> {
        let at = Instant::now();
        let mut found = BTreeMap::new();
        for (topic, info) in blocking(|| self.shared.admin.describe(topics))? {
            match info {
                Ok(info) => found.extend([(topic, info)]),
                Err(error) if self.feeds.contains_key(&topic) => {
                    self.shared.monitor.topic(&topic, |state| state.read_error = Some(error))
                }
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => self.fail(&topic, error),
            }
        }
        let ids = found.iter().map(|(topic, info)| (topic.clone(), info.as_ref().map(|info| info.id.clone())));
        self.shared.command(Command::Sighted { at, ids: ids.collect() });
        Ok(found)
    }

    fn fail(&self, topic: &str, error: Error) {
        self.shared.monitor.topic(topic, |state| state.failure = Some(error));
    }

    async fn scan(&mut self) -> Result<()> {
        let (at, shared) = (Instant::now(), self.shared.clone());
        let (admin, settings) = (&shared.admin, &shared.settings);
        let listing = blocking(|| admin.list())?;
        if settings.follow || !shared.monitor.lock().scanned {
            self.expected.extend(listing.topics.keys().filter(|topic| settings.selection.reads(topic)).cloned());
        }
        let led = listing.topics.iter().filter(|(topic, _)| self.expected.contains(*topic));
        let partitions =
            led.flat_map(|(topic, partitions)| partitions.iter().map(move |partition| (topic.clone(), *partition)));
        let partitions: Vec<_> = partitions.filter(|(topic, partition)| settings.is_mine(topic, *partition)).collect();
        let names: Vec<String> = self.expected.iter().cloned().collect();
        // The ids come both before and after the offsets, so that one topic's offsets are never taken for another's.
        let before = self.describe(&names)?;
        let offsets = |position| blocking(|| admin.offsets(&partitions, position));
        // In this order, the last stable offset is below the high watermark only if a transaction is open.
        let (earliest, high, stable) =
            (offsets(Position::Earliest)?, offsets(Position::HighWatermark)?, offsets(Position::LastStable)?);
        let mut found = self.describe(&names)?;
        found.retain(|topic, info| before.get(topic) == Some(info));

        let mut scans = Vec::new();
        for (topic, info) in found {
            let of_topic = earliest.range((topic.clone(), 0)..(topic.clone(), i32::MAX));
            let offsets = of_topic.filter_map(|(key, earliest)| {
                Some((
                    key.1,
                    Offsets { earliest: *earliest, high_watermark: *high.get(key)?, last_stable: *stable.get(key)? },
                ))
            });
            scans.push((
                topic,
                Arc::new(TopicScan { at, cluster_id: listing.cluster_id.clone(), info, offsets: offsets.collect() }),
            ));
        }
        self.register(&scans).await?;
        for (topic, scan) in scans {
            shared.monitor.topic(&topic, |state| state.scan = Some(scan.clone()));
            if let Some(feed) = self.feeds.get(&topic) {
                feed.send_replace(scan);
            } else {
                let (feed, scans) = watch::channel(scan);
                self.tasks.spawn(TopicTask::new(shared.clone(), &topic, scans, self.groups.clone())?.run());
                self.feeds.insert(topic, feed);
            }
        }
        Ok(())
    }

    /// Gives each new topic its table before any task sees the scan. A purge that hears from one table then finds
    /// all those whose topics existed when it asked.
    async fn register(&self, scans: &[(String, Arc<TopicScan>)]) -> Result<()> {
        let new = scans.iter().filter(|(topic, scan)| scan.info.is_some() && !self.feeds.contains_key(topic));
        let register = |topic: String| async move {
            let table = self.shared.archive.table(&topic)?;
            match table
                .update(|transaction| claims::take_ownership(&self.shared.settings, &table, &mut transaction.head))
                .await
            {
                Err(error) if !matches!(error.kind, ErrorKind::Conflict | ErrorKind::Damaged) => Err(error),
                // The topic's task meets the same problem, and reports it.
                _ => Ok(()),
            }
        };
        futures::stream::iter(new.map(|(topic, _)| topic.clone()).collect::<Vec<_>>())
            .map(register)
            .buffer_unordered(16)
            .try_collect()
            .await
    }
}
