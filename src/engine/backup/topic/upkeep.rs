//! What a backup does for a table besides its records: schemas, topic configs, group offsets, retention and sweeps.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::Instant;

use super::groups::{Groups, Need, with_unlisted};
use super::sweeps::Sweeps;
use crate::archive::{ArchiveTable, GroupOffsets, Head, SchemaNews, Schemas, TopicSettings};
use crate::engine::backup::context::BackupContext;
use crate::engine::backup::control::Command;
use crate::engine::backup::monitor::{News, TopicNews};
use crate::engine::backup::scan::{TopicScan, is_still};
use crate::engine::backup::state::Chore;
use crate::engine::retention::{self, Compacted, Retention};
use crate::engine::sample::idle_transforms;
use crate::error::{Error, ErrorKind, Result, failure};
use crate::support::cores::blocking;

/// A segment closes after this part of `retention.ms`, and so is committed within a quarter.
const SHARE_OF_RETENTION: u32 = 5;
const SAVE_INTERVAL: Duration = Duration::from_secs(60);
const SCHEMA_INTERVAL: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    /// Each chore is done only if it is due.
    Routine,
    /// The backup is about to end, so all are.
    Last,
}

pub struct Upkeep {
    shared: Arc<BackupContext>,
    table: Arc<ArchiveTable>,
    pub groups: Groups,
    /// Not yet in the archive, by generation.
    schemas: BTreeMap<usize, SchemaNews>,
    sweeps: Sweeps,
    checked: Option<Checked>,
    next_schemas: Instant,
    next_deadline: Instant,
    /// Whether it has learnt how Kafka cleans the topic up, without which retention could delete live keys.
    knows_configs: bool,
    /// The definition whose transforms it has tried on some records.
    sampled_version: u64,
    next_save: Instant,
    next_retention: Instant,
    next_count: Instant,
}

/// What the archive was last brought in line with. While Kafka says the same, the store need not be asked.
#[derive(PartialEq)]
struct Checked {
    head_id: String,
    generation: usize,
    found: TopicSettings,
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
    pub fn new(shared: Arc<BackupContext>, table: Arc<ArchiveTable>, groups: Groups) -> Upkeep {
        let now = Instant::now();
        Upkeep {
            shared,
            table,
            groups,
            schemas: BTreeMap::new(),
            sweeps: Sweeps::new(),
            checked: None,
            next_schemas: now,
            next_deadline: now,
            knows_configs: false,
            sampled_version: 0,
            next_save: now,
            next_retention: now,
            next_count: now,
        }
    }

    pub fn news_of(&mut self, generation: usize) -> &mut SchemaNews {
        self.schemas.entry(generation).or_default()
    }

    /// Gives the new head, if it committed.
    pub async fn save_schemas(
        &mut self,
        head: &Head,
        saved: &Schemas,
    ) -> Result<Option<Arc<Head>>> {
        self.ask_again(head);
        let mut newest = None;
        while let Some(mut entry) = self.schemas.first_entry() {
            let (generation, news) = (*entry.key(), entry.get_mut());
            let mut decoder = saved.for_new_segments(generation);
            news.answered
                .extend(news.fetched.iter().map(|schema| schema.id.clone()));
            news.fetched.retain(|schema| !decoder.has(schema));
            news.fetched.iter().for_each(|schema| decoder.learn(schema));
            news.renames = decoder.rename_count;
            if !news.fetched.is_empty() {
                self.shared.new_schema.notify_one();
            }
            newest = Some(self.table.save_schemas(generation, news).await?);
            entry.remove();
        }
        Ok(newest)
    }

    /// Only for the latest generation: the registry of an earlier one may have been another.
    fn ask_again(&mut self, head: &Head) {
        let registry = self
            .shared
            .settings
            .registry
            .as_ref()
            .filter(|_| !head.generations.is_empty());
        let Some((registry, latest)) = registry
            .filter(|_| due(&mut self.next_schemas, SCHEMA_INTERVAL))
            .zip(head.generations.last())
        else {
            return;
        };
        let wanted = &latest.wanted_schemas;
        let answers = blocking(|| {
            wanted
                .iter()
                .map(|id| registry.schema(id, &self.table.name))
                .collect::<Result<Vec<_>>>()
        });
        self.shared
            .monitor
            .tell(News::SchemasUnsaved(answers.as_ref().err().cloned()));
        let answers: Vec<_> = answers.into_iter().flatten().flatten().collect();
        if !answers.is_empty() {
            let news = self.news_of(head.generations.len() - 1);
            news.fetched.extend(answers);
        }
    }

    /// Does the chores, none of which holds the records up by failing. Gives a newer head, if it may have changed.
    pub async fn tend(
        &mut self,
        head: &Arc<Head>,
        scan: &TopicScan,
        occasion: Occasion,
    ) -> Option<Arc<Head>> {
        let (settings, table) = (&self.shared.clone().settings, self.table.clone());
        if scan.info.is_some() && due(&mut self.next_deadline, SAVE_INTERVAL) {
            self.suit_reader(head).await;
        }
        if head.generations.is_empty() || !settings.is_mine(&table.name, 0) {
            return None;
        }
        let is_due = |next: &mut Instant, interval| {
            occasion == Occasion::Last || (settings.follows() && due(next, interval))
        };
        if is_due(&mut self.next_save, SAVE_INTERVAL) {
            self.save_topic_settings(head, scan, occasion).await;
        }
        let report = |chore: Chore, error: Option<Error>| {
            let refusal = error.filter(|error| !error.is_transient());
            self.shared
                .monitor
                .tell_of(&table.name, TopicNews::Chore(chore, refusal));
        };
        if head.rows > 0
            && self.sampled_version != head.version()
            && let Ok(idle) = idle_transforms(&table, head).await
        {
            self.sampled_version = head.version();
            self.shared
                .monitor
                .tell_of(&table.name, TopicNews::IdleTransforms(idle));
        }
        let (mut expired, retention) = (0, settings.policy_of(&table.name).retention);
        let may_expire = |retention: &Retention| {
            retention.compacted == Compacted::Expire || self.knows_configs || scan.info.is_none()
        };
        if let Some(retention) = retention.filter(may_expire)
            && is_due(&mut self.next_retention, retention.interval())
        {
            let outcome = retention::expire(&table, retention).await;
            report(Chore::Retention, outcome.map(|count| expired = count).err());
        }
        if occasion == Occasion::Last {
            report(Chore::Sweep, self.sweeps.finish(&table).await.err());
        } else if settings.follows()
            && let Some(swept) = self
                .sweeps
                .if_due(&table, head, &self.shared.control.pace)
                .await
        {
            report(Chore::Sweep, swept.err());
        }
        if head.gauges.is_partial
            && is_due(&mut self.next_count, SAVE_INTERVAL)
            && let Ok(counted) = table.complete_gauges(head).await
        {
            return Some(counted);
        }
        if expired > 0 || occasion == Occasion::Last && retention.is_some() {
            table.head().await.ok().flatten()
        } else {
            None
        }
    }

    /// A record must be committed well before Kafka deletes it, or a pod that dies would take the only copy along.
    async fn suit_reader(&mut self, head: &Head) {
        if self.shared.control.in_outage.load(Ordering::Relaxed) {
            self.next_deadline = Instant::now();
            return;
        }
        let topic = self.table.name.clone();
        let saved = || {
            head.generations
                .last()?
                .config("retention.ms")?
                .parse()
                .ok()
        };
        let configs = self
            .shared
            .ask_kafka(|admin| admin.configs(&topic))
            .await
            .unwrap_or_default();
        let kept = configs.number("retention.ms").or_else(saved);
        let timeout = kept
            .and_then(|millis| u64::try_from(millis).ok())
            .map(|millis| Duration::from_millis(millis) / SHARE_OF_RETENTION);
        self.shared.control.command(Command::Suit {
            topic,
            timeout,
            storage: configs.storage(),
        });
    }

    /// Saves the topic's configs and its groups' offsets, where they have changed.
    pub async fn save_topic_settings(
        &mut self,
        head: &Arc<Head>,
        scan: &TopicScan,
        occasion: Occasion,
    ) {
        let (shared, name) = (&self.shared.clone(), &self.table.name.clone());
        let Some(generation) = head
            .generations
            .iter()
            .rposition(|generation| scan.shows(generation))
        else {
            return;
        };
        if !shared.settings.is_mine(name, 0) {
            return;
        }
        let need = match occasion {
            Occasion::Routine => Need::Routine,
            Occasion::Last if shared.control.stop.is_cancelled() => Need::AtStop,
            Occasion::Last => Need::AtEnd,
        };
        let error = match occasion {
            _ if !shared.control.in_outage.load(Ordering::Relaxed) => {
                self.fetch_and_save(head, generation, need).await.err()
            }
            Occasion::Routine => {
                self.next_save = Instant::now();
                return;
            }
            Occasion::Last => Some(failure!(
                BrokerUnavailable,
                "cannot save topic configs and group offsets: Kafka does not answer"
            )),
        };
        shared.monitor.tell_of(
            name,
            TopicNews::Unsaved(error.filter(|error| !error.is(ErrorKind::StorageUnavailable))),
        );
    }

    /// Saves either part even if Kafka refuses the other.
    async fn fetch_and_save(
        &mut self,
        head: &Arc<Head>,
        generation: usize,
        need: Need,
    ) -> Result<()> {
        let (admin, name) = (&*self.shared.admin, &self.table.name);
        let configs = self.shared.ask_kafka(|admin| admin.configs(name)).await;
        let of_topic = |by_topic: &BTreeMap<String, GroupOffsets>| {
            by_topic.get(name).cloned().unwrap_or_default()
        };
        let listed = self.groups.offsets(admin, need).await;
        let listed = listed.map(|by_topic| of_topic(&by_topic));
        let checked = |groups: &Result<GroupOffsets>| Checked {
            head_id: head.id.clone(),
            generation,
            found: TopicSettings {
                configs: configs.clone().ok(),
                group_offsets: groups.clone().ok(),
            },
        };
        if self.checked == Some(checked(&listed)) {
            return configs.and(listed).map(drop);
        }
        let saved_offsets = self.table.group_offsets(head, generation).await?;
        let shared = &self.shared;
        let by_name = |group: String| async move {
            let by_topic = shared.ask_kafka(|admin| admin.group_offsets(&[group]));
            Ok(of_topic(&by_topic.await?))
        };
        let groups = async { with_unlisted(listed?, &saved_offsets, need, by_name).await }.await;
        let checked = checked(&groups);
        let found = checked.found.clone();
        // Both were asked for by name. A deleted topic has lost its offsets, and that must not be saved over them.
        let archived = &head.generations[generation];
        if !shared
            .ask_kafka(|admin| is_still(admin, name, archived))
            .await?
        {
            return Ok(());
        }
        let settings = TopicSettings {
            group_offsets: found
                .group_offsets
                .filter(|offsets| *offsets != saved_offsets),
            ..found
        };
        self.table
            .save_topic_settings(generation, &settings)
            .await?;
        self.knows_configs |= configs.is_ok();
        self.checked = Some(checked);
        configs.and(groups).map(drop)
    }
}
