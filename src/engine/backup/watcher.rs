//! Asks Kafka which topics exist, with what ids and offsets, and starts a task for each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::context::BackupContext;
use super::control::Command;
use super::monitor::{News, TopicNews};
use super::rival;
use super::scan::{Offsets, TopicScan};
use super::settings::{PATIENCE, Settings};
use super::topic::{Groups, TopicTask};
use crate::archive::Owner;
use crate::error::{ErrorKind, Result};
use crate::kafka::{Listing, Position, TopicInfo, TopicPartition};
use crate::support::clock::Backoff;
use crate::support::cores::blocking;

const SCAN_INTERVAL: Duration = Duration::from_secs(2);
/// Bounds what is lost if a topic is deleted and made again: records read since the last check could be of either.
const CONFIRM_INTERVAL: Duration = Duration::from_millis(100);
/// Asking Kafka takes at most this share of the time, however large the cluster is.
const DUTY_CYCLE: u32 = 10;
/// A scan wakes those who asked for it, and they may ask again at once.
const LEAST_RESCAN_INTERVAL: Duration = Duration::from_millis(5);

pub struct Watcher {
    shared: Arc<BackupContext>,
    feeds: BTreeMap<String, watch::Sender<Arc<TopicScan>>>,
    tasks: JoinSet<Result<()>>,
    groups: Groups,
    /// Topics to watch even if Kafka lacks them, since a purge may be waiting to hear so.
    expected: BTreeSet<String>,
    has_scanned: bool,
    next_scan: Instant,
    next_confirmation: Instant,
}

impl Watcher {
    pub fn new(shared: Arc<BackupContext>) -> Watcher {
        let now = Instant::now();
        let (groups, expected) = (Groups::default(), BTreeSet::new());
        Watcher {
            shared,
            feeds: BTreeMap::new(),
            tasks: JoinSet::new(),
            groups,
            expected,
            has_scanned: false,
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
                // One failure is no outage, however long it took: the process may have been paused.
                Err(error)
                    if error.is_transient()
                        && (shared.settings.follows()
                            || failing_since
                                .is_none_or(|since: Instant| since.elapsed() < PATIENCE)) =>
                {
                    failing_since.get_or_insert(began);
                    if !shared.control.in_outage.swap(true, Ordering::Relaxed) {
                        tracing::warn!("waiting: {error}");
                    }
                    shared.monitor.tell(News::Outage(error));
                    backoff.wait().await;
                }
                Err(error) => return Err(error),
            }
            let ending = shared.control.stop.is_cancelled()
                || (!shared.settings.follows() && self.has_scanned);
            if ending && self.tasks.is_empty() {
                return Ok(());
            }
            tokio::select! {
                biased;
                Some(ended) = self.tasks.join_next() => ended??,
                () = shared.control.rescan.notified() => {
                    tokio::time::sleep_until(began + LEAST_RESCAN_INTERVAL).await;
                    self.next_scan = Instant::now();
                }
                () = tokio::time::sleep(CONFIRM_INTERVAL / 4) => {}
            }
        }
    }

    /// Looks at the archive before anything is written, so that a second Backup of the same topics writes nothing.
    async fn prepare(&mut self) -> Result<()> {
        if self.shared.settings.follows() {
            let waited = self
                .shared
                .control
                .stop
                .run_until_cancelled(rival::give_way(&self.shared))
                .await;
            if waited.transpose()?.is_none() {
                return Ok(());
            }
        }
        let Settings {
            identity,
            selection,
            ..
        } = &self.shared.settings;
        let tables = self
            .shared
            .archive
            .tables(|name| selection.reads(name) || identity.take_over_from.is_some())
            .await;
        // A damaged table must not stop the others. Its own task reports it.
        let mut tables = tables.or_else(|error| {
            if error.is(ErrorKind::Damaged) {
                Ok(Vec::new())
            } else {
                Err(error)
            }
        })?;
        // Also the tables whose topics are gone, or a purge of this Backup would one day pass them by.
        let predecessor = identity.take_over_from.clone().map(Owner::Backup);
        for found in tables
            .iter()
            .filter(|found| predecessor.is_some() && found.head.owner == predecessor)
        {
            found.table.take_ownership(identity).await?;
        }
        // An OFFLINE table is in the way only of a topic that has its name, whose own task then says so.
        tables.retain(|found| {
            selection.reads(&found.table.name)
                && (!found.head.is_offline() || selection.named.contains(&found.table.name))
        });
        // Once it has tables of its own, one conflict must not stop the rest.
        if !tables
            .iter()
            .any(|found| found.head.owner == Some(identity.as_owner()))
        {
            tables
                .iter()
                .try_for_each(|found| found.table.check_owner(identity, &found.head))?;
        }
        let named = selection
            .named
            .iter()
            .filter(|topic| selection.reads(topic))
            .cloned();
        self.expected = tables
            .iter()
            .map(|found| found.table.name.clone())
            .chain(named)
            .collect();
        Ok(())
    }

    async fn round(&mut self) -> Result<()> {
        let began = Instant::now();
        if began >= self.next_confirmation {
            let topics: Vec<String> = self
                .shared
                .control
                .unconfirmed
                .borrow()
                .iter()
                .cloned()
                .collect();
            if !topics.is_empty() {
                self.describe(&topics)?;
                self.next_confirmation = began
                    + CONFIRM_INTERVAL
                        .max(began.elapsed() * DUTY_CYCLE)
                        .min(SCAN_INTERVAL);
            }
        }
        if began >= self.next_scan && !self.shared.control.stop.is_cancelled() {
            self.scan().await?;
            self.next_scan = Instant::now()
                + SCAN_INTERVAL.max((began.elapsed() * DUTY_CYCLE).min(5 * SCAN_INTERVAL));
            self.has_scanned = true;
            self.shared
                .control
                .in_outage
                .store(false, Ordering::Relaxed);
            self.shared.monitor.tell(News::Scanned);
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
                Err(error) if self.feeds.contains_key(&topic) => self
                    .shared
                    .monitor
                    .tell_of(&topic, TopicNews::ReadError(Some(error))),
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => self
                    .shared
                    .monitor
                    .tell_of(&topic, TopicNews::Failed(error)),
            }
        }
        let ids = found
            .iter()
            .map(|(topic, info)| (topic.clone(), info.as_ref().map(|info| info.id.clone())));
        self.shared.control.command(Command::IdsChecked {
            at,
            ids: ids.collect(),
        });
        Ok(found)
    }

    /// Hands each topic's task a new scan, and starts the tasks of new topics.
    async fn scan(&mut self) -> Result<()> {
        let (at, shared) = (Instant::now(), self.shared.clone());
        let listing = blocking(|| shared.admin.list())?;
        if shared.settings.follows() || !self.has_scanned {
            self.expected.extend(
                listing
                    .topics
                    .keys()
                    .filter(|topic| shared.settings.selection.reads(topic))
                    .cloned(),
            );
        }
        shared.control.pace.set_table_count(self.expected.len());
        let scans = self.look_at_topics(at, &listing)?;
        self.register(&scans).await?;
        for (topic, scan) in scans {
            shared
                .monitor
                .tell_of(&topic, TopicNews::Scanned(scan.clone()));
            if let Some(feed) = self.feeds.get(&topic) {
                feed.send_replace(scan);
            } else {
                let (feed, scans) = watch::channel(scan);
                self.tasks.spawn(
                    TopicTask::new(shared.clone(), &topic, scans, self.groups.clone())?.run(),
                );
                self.feeds.insert(topic, feed);
            }
        }
        Ok(())
    }

    fn look_at_topics(
        &self,
        at: Instant,
        listing: &Listing,
    ) -> Result<BTreeMap<String, Arc<TopicScan>>> {
        let names: Vec<String> = self.expected.iter().cloned().collect();
        // The ids come both before and after the offsets, so that one topic's offsets are never taken for another's.
        let before = self.describe(&names)?;
        let mut offsets = self.own_offsets(listing)?;
        let mut found = self.describe(&names)?;
        found.retain(|topic, info| before.get(topic) == Some(info));
        let scan = |(topic, info): (String, _)| {
            let offsets = offsets.remove(&topic).unwrap_or_default();
            (
                topic,
                Arc::new(TopicScan {
                    at,
                    cluster_id: listing.cluster_id.clone(),
                    info,
                    offsets,
                }),
            )
        };
        Ok(found.into_iter().map(scan).collect())
    }

    /// Those of this worker's partitions that have a leader, by topic.
    fn own_offsets(&self, listing: &Listing) -> Result<BTreeMap<String, BTreeMap<i32, Offsets>>> {
        let mut partitions = Vec::new();
        for (topic, led) in listing
            .topics
            .iter()
            .filter(|(topic, _)| self.expected.contains(*topic))
        {
            let own = led
                .iter()
                .filter(|partition| self.shared.settings.is_mine(topic, **partition));
            partitions.extend(own.map(|partition| TopicPartition::new(topic, *partition)));
        }
        let offsets = |position| blocking(|| self.shared.admin.offsets(&partitions, position));
        // In this order, the last stable offset is below the high watermark only if a transaction is open.
        let earliest = offsets(Position::Earliest)?;
        let high = offsets(Position::HighWatermark)?;
        let stable = offsets(Position::LastStable)?;
        let mut found = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (key, earliest) in earliest {
            if let (Some(&high_watermark), Some(&last_stable)) = (high.get(&key), stable.get(&key))
            {
                found.entry(key.topic).or_default().insert(
                    key.partition,
                    Offsets {
                        earliest,
                        high_watermark,
                        last_stable,
                    },
                );
            }
        }
        Ok(found)
    }

    /// Gives each new topic its table before any task sees the scan. A purge that hears from one table then finds
    /// all those whose topics existed when it asked.
    async fn register(&self, scans: &BTreeMap<String, Arc<TopicScan>>) -> Result<()> {
        let new = scans
            .iter()
            .filter(|(topic, scan)| scan.info.is_some() && !self.feeds.contains_key(*topic));
        let register = |topic: String| async move {
            let table = self.shared.archive.table(&topic)?;
            match table.take_ownership(&self.shared.settings.identity).await {
                Err(error) if !matches!(error.kind, ErrorKind::Conflict | ErrorKind::Damaged) => {
                    Err(error)
                }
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
