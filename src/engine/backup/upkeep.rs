//! What a backup does for a table besides its records: schemas, topic configs, group offsets, retention and sweeps.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::schemas::MOST_UNKNOWN_IDS;
use super::watcher::TopicScan;
use super::{OWN_GROUP_PREFIX, Shared};
use crate::archive::{ArchiveTable, GroupOffsets, Head, Sweeper, Transaction};
use crate::cores::blocking;
use crate::engine::retention;
use crate::error::{ErrorKind, Result};
use crate::table::decode::{Decoder, WriterSchema};

const SAVE_INTERVAL: Duration = Duration::from_secs(60);
const SCHEMA_INTERVAL: Duration = Duration::from_secs(15);
/// The second sweep comes soon, to remove what a killed pod left. The interval then doubles up to the longest.
const SWEEP_INTERVALS: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(600));

type ByTopic = Arc<BTreeMap<String, GroupOffsets>>;
type Fetched = (Instant, Result<ByTopic>);

/// Every group's offsets, asked for once on behalf of all topics.
#[derive(Clone, Default)]
pub struct Groups(Arc<Mutex<Option<Fetched>>>);

impl Groups {
    async fn get(&self, shared: &Shared, freshness: Duration) -> Result<ByTopic> {
        let mut cached = self.0.lock().await;
        let fresh = cached.take().filter(|(at, _)| at.elapsed() < freshness);
        let fetch =
            || blocking(|| shared.admin.group_offsets(&|group| !group.starts_with(OWN_GROUP_PREFIX))).map(Arc::new);
        let (at, offsets) = fresh.unwrap_or_else(|| {
            let offsets = fetch();
            (Instant::now(), offsets)
        });
        cached.insert((at, offsets)).1.clone()
    }
}

pub struct Upkeep {
    shared: Arc<Shared>,
    table: Arc<ArchiveTable>,
    pub groups: Groups,
    /// From the reader, not yet in the archive.
    pub schemas: Vec<WriterSchema>,
    pub wanted_schemas: Vec<u32>,
    sweeper: Sweeper,
    sweep_interval: Duration,
    next_schemas: Instant,
    next_save: Instant,
    next_sweep: Instant,
    next_retention: Instant,
}

/// Whether the time has come, and if so, sets the next.
fn due(next: &mut Instant, interval: Duration) -> bool {
    let due = *next <= Instant::now();
    if due {
        *next = Instant::now() + interval;
    }
    due
}

impl Upkeep {
    pub fn new(shared: Arc<Shared>, table: Arc<ArchiveTable>, groups: Groups) -> Upkeep {
        let now = Instant::now();
        Upkeep {
            shared,
            table,
            groups,
            schemas: Vec::new(),
            wanted_schemas: Vec::new(),
            sweeper: Sweeper::default(),
            sweep_interval: SWEEP_INTERVALS.0,
            next_schemas: now,
            next_save: now,
            next_sweep: now,
            next_retention: now,
        }
    }

    /// Gives the new head, if it committed.
    pub async fn save_schemas(&mut self, head: &Head, saved: &Decoder) -> Result<Option<Arc<Head>>> {
        let mut answered = BTreeSet::<u32>::new();
        if let Some(registry) =
            self.shared.settings.registry.as_ref().filter(|_| due(&mut self.next_schemas, SCHEMA_INTERVAL))
        {
            let fetched =
                blocking(|| head.wanted_schemas.iter().map(|id| registry.schema(*id)).collect::<Result<Vec<_>>>());
            self.shared.monitor.lock().unsaved = fetched.as_ref().err().cloned();
            answered.extend(head.wanted_schemas.iter().filter(|_| fetched.is_ok()));
            self.schemas.extend(fetched.into_iter().flatten().flatten());
        }
        self.schemas.retain(|schema| !saved.knows(schema.id));
        if self.schemas.is_empty() && self.wanted_schemas.is_empty() && answered.is_empty() {
            return Ok(None);
        }
        let save = |transaction: &mut Transaction| {
            let head = &mut transaction.head;
            head.wanted_schemas.retain(|id| !answered.contains(id));
            let room = MOST_UNKNOWN_IDS.saturating_sub(head.wanted_schemas.len());
            head.wanted_schemas.extend(self.wanted_schemas.iter().take(room));
            for schema in &self.schemas {
                head.wanted_schemas.remove(&schema.id);
                // Another worker may have saved it meanwhile.
                if head.schema_ids.insert(schema.id) {
                    head.schemas.push(schema.clone());
                }
            }
            Ok(())
        };
        let (_, head) = self.table.update(save).await?;
        (self.schemas, self.wanted_schemas) = (Vec::new(), Vec::new());
        Ok(Some(head))
    }

    /// Does what is due, or all of it if this is the `last` time. None of it holds the records up by failing.
    /// Gives a newer head, if it may have changed.
    pub async fn tend(&mut self, head: &Arc<Head>, scan: &TopicScan, last: bool) -> Option<Arc<Head>> {
        let (settings, table) = (&self.shared.clone().settings, self.table.clone());
        if head.generations.is_empty() || !settings.is_mine(&table.name, 0) {
            return None;
        }
        let periodic = |next: &mut Instant, interval| last || (settings.follow && due(next, interval));
        if periodic(&mut self.next_save, SAVE_INTERVAL) {
            self.save_surroundings(head, scan, last).await;
        }
        let mut expired = false;
        if let Some(age) = settings
            .retention
            .filter(|age| periodic(&mut self.next_retention, (*age / 10).clamp(SWEEP_INTERVALS.0, SWEEP_INTERVALS.1)))
        {
            expired = retention::expire(&table, age)
                .await
                .inspect_err(|error| tracing::warn!("retention: {error}"))
                .is_ok_and(|count| count > 0);
        }
        if last {
            self.sweeper.finish(&table).await;
        } else if periodic(&mut self.next_sweep, self.sweep_interval) {
            self.sweep_interval = (self.sweep_interval * 2).min(SWEEP_INTERVALS.1);
            self.sweeper.pass(&table).await.unwrap_or_else(|error| tracing::warn!("sweep: {error}"));
        }
        if expired { table.head().await.ok().flatten() } else { None }
    }

    /// Saves the topic's configs and its groups' offsets, where they have changed.
    pub async fn save_surroundings(&self, head: &Arc<Head>, scan: &TopicScan, last: bool) {
        let (shared, name) = (&self.shared, &self.table.name);
        let generation =
            head.generations.iter().rposition(|g| scan.info.as_ref().is_some_and(|info| info.id == g.topic_id));
        let reachable = shared.monitor.lock().outage.is_none();
        let Some(generation) = generation.filter(|_| reachable && shared.settings.is_mine(name, 0)) else { return };
        let saved = async {
            let configs = blocking(|| shared.admin.configs(name));
            let groups = self.groups.get(shared, if last { Duration::from_secs(2) } else { SAVE_INTERVAL / 2 }).await;
            let offsets = groups.as_ref().ok().map(|by_topic| by_topic.get(name).cloned().unwrap_or_default());
            let before = self.table.group_offsets(head, generation).await?;
            // Both were asked for by name. A deleted topic has lost its offsets, and that must not be saved over them.
            let now =
                blocking(|| shared.admin.describe(std::slice::from_ref(name)))?.remove(name).transpose()?.flatten();
            if now.map(|info| info.id).as_ref() != Some(&head.generations[generation].topic_id) {
                return Ok(());
            }
            let save = |transaction: &mut Transaction| {
                if let (Ok(configs), Some(saved)) = (&configs, transaction.head.generations.get_mut(generation)) {
                    saved.configs = configs
                        .iter()
                        .filter(|(_, (_, own))| *own)
                        .map(|(name, (value, _))| (name.clone(), value.clone()))
                        .collect();
                }
                if let Some(offsets) = offsets.as_ref().filter(|offsets| **offsets != before) {
                    transaction.set_group_offsets(generation, offsets.clone());
                }
                Ok(())
            };
            self.table.update(save).await?;
            configs.and(groups).map(drop)
        };
        let error = saved.await.err().filter(|error| !error.is(ErrorKind::StorageUnavailable));
        shared.monitor.topic(name, |state| state.unsaved = error);
    }
}
