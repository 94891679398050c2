//! What one topic's task knows, and how it takes in a newer head.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use tokio::time::Instant;

use super::groups::Groups;
use super::upkeep::Upkeep;
use crate::archive::{ArchiveTable, Claim, Head, Schemas};
use crate::engine::backup::context::BackupContext;
use crate::engine::backup::control::{Command, Event, PendingAppend};
use crate::engine::backup::monitor::TopicNews;
use crate::engine::backup::scan::TopicScan;
use crate::error::{Error, Result, failure};
use crate::segment::Recipe;

const GAPS_SHOWN: u64 = 200;

/// A purge's request for everything that is in Kafka now.
pub struct Ticket {
    pub number: u64,
    pub seen_at: Instant,
    /// The high watermarks of the first scan after that.
    pub offsets: Option<BTreeMap<i32, i64>>,
}

pub struct TopicTask {
    pub(super) shared: Arc<BackupContext>,
    pub(super) table: Arc<ArchiveTable>,
    pub(super) head: Arc<Head>,
    pub(super) head_read_at: Option<Instant>,
    /// By the archive's signal.
    head_has_changed: bool,
    pub(super) scans: watch::Receiver<Arc<TopicScan>>,
    pub(super) event_sender: UnboundedSender<Event>,
    pub(super) events: UnboundedReceiver<Event>,
    pub(super) appends: Vec<PendingAppend>,
    /// The partitions that the reader has.
    pub(super) reading: BTreeMap<i32, Claim>,
    /// Only a scan after this can say where a partition that was stopped should go on.
    pub(super) stopped_at: Option<Instant>,
    /// Where Kafka has cut partitions, until that is recorded.
    pub(super) cuts: BTreeMap<i32, Option<i64>>,
    /// The latest scan that showed the latest generation's topic.
    pub(super) last_sight: Option<Arc<TopicScan>>,
    /// Since when a partition that should be read has had no leader.
    pub(super) leaderless_since: Option<Instant>,
    /// When it first saw the latest generation.
    pub(super) generation_seen_at: Instant,
    pub(super) read_failures: u32,
    pub(super) read_error: Option<Error>,
    /// For a backup that ends: where, by partition.
    pub(super) ends: BTreeMap<i32, i64>,
    pub(super) ticket: Option<Ticket>,
    pub(super) recipe: Option<Arc<Recipe>>,
    pub(super) schemas: Schemas,
    pub(super) upkeep: Upkeep,
}

impl TopicTask {
    pub fn new(
        shared: Arc<BackupContext>,
        name: &str,
        scans: watch::Receiver<Arc<TopicScan>>,
        groups: Groups,
    ) -> Result<TopicTask> {
        let table = shared.archive.table(name)?;
        let (event_sender, events) = unbounded_channel();
        Ok(TopicTask {
            upkeep: Upkeep::new(shared.clone(), table.clone(), groups),
            head: Arc::default(),
            head_read_at: None,
            head_has_changed: false,
            event_sender,
            events,
            read_error: None,
            appends: Vec::new(),
            reading: BTreeMap::new(),
            stopped_at: None,
            read_failures: 0,
            cuts: BTreeMap::new(),
            last_sight: None,
            leaderless_since: None,
            generation_seen_at: Instant::now(),
            ends: BTreeMap::new(),
            ticket: None,
            recipe: None,
            schemas: Schemas::default(),
            shared,
            table,
            scans,
        })
    }

    pub(super) fn is_mine(&self, partition: i32) -> bool {
        self.shared.settings.is_mine(&self.table.name, partition)
    }

    /// Whether no record is between Kafka and a commit.
    pub(super) fn is_idle(&self) -> bool {
        self.reading.is_empty() && self.appends.is_empty()
    }

    /// Whether a record of the partition may be between Kafka and a commit.
    pub(super) fn is_busy_with(&self, partition: i32) -> bool {
        self.reading.contains_key(&partition)
            || self
                .appends
                .iter()
                .any(|pending| pending.append.claim.partition == partition)
    }

    pub(super) fn report(&self, news: TopicNews) {
        self.shared.monitor.tell_of(&self.table.name, news);
    }

    pub(super) fn set_read_error(&mut self, error: Option<Error>) {
        self.report(TopicNews::ReadError(error.clone()));
        self.read_error = error;
    }

    /// Reads `HEAD` at the start and then, while following, at intervals.
    pub(super) async fn read_head_if_due(&mut self) -> Result<()> {
        let BackupContext {
            settings, control, ..
        } = &*self.shared;
        self.head_has_changed |= control.pace.take_change(&self.table.name);
        let polls = settings.follows() && !control.stop.is_cancelled();
        if self.head_read_at.is_none()
            && let Some(head) = self.table.head().await?
        {
            self.table.check_owner(&settings.identity, &head)?;
            self.table.adopt_forgotten().await?;
        }
        if self.head_read_at.is_none_or(|at| {
            polls && (self.head_has_changed || at.elapsed() >= control.pace.head_interval())
        }) {
            self.adopt(self.table.head().await?.unwrap_or_default())
                .await?;
            self.head_has_changed = false;
        }
        Ok(())
    }

    /// Takes in a head that was just read or written.
    pub(super) async fn adopt(&mut self, head: Arc<Head>) -> Result<()> {
        self.table
            .check_owner(&self.shared.settings.identity, &head)?;
        if !self.reading.values().all(|claim| head.honours(claim)) {
            return Err(failure!(
                Fenced,
                "another pod has taken over `{}`",
                self.table.name
            ));
        }
        if head.id == self.head.id && head.commit < self.head.commit {
            return Err(failure!(
                Fenced,
                "an older HEAD of `{}` has come back",
                self.table.name
            ));
        }
        if head.generations.len() != self.head.generations.len() {
            self.generation_seen_at = Instant::now();
            self.cuts.clear();
            // What it asks for is of the topic before.
            self.ticket
                .iter_mut()
                .for_each(|ticket| ticket.offsets = None);
        }
        self.follow_definition(&head).await?;
        if head.gaps != self.head.gaps {
            let newest = head.gaps.next_id().saturating_sub(GAPS_SHOWN)..u64::MAX;
            let gaps = self.table.items(&head, |head| &head.gaps, newest).await?;
            self.report(TopicNews::Gaps(
                gaps.into_iter().map(|gap| gap.item).collect(),
            ));
        }
        self.notice_ticket(&head);
        self.report(TopicNews::Head(head.owner.is_some().then(|| head.clone())));
        (self.head, self.head_read_at) = (head, Some(Instant::now()));
        Ok(())
    }

    async fn follow_definition(&mut self, head: &Arc<Head>) -> Result<()> {
        let same_recipe = self
            .recipe
            .as_ref()
            .is_some_and(|recipe| recipe.version == head.version());
        if same_recipe && head.schemas == self.head.schemas {
            return Ok(());
        }
        let recipe = Arc::new(Recipe::for_ingestion(
            head.projection()?,
            head.version(),
            self.shared.settings.policy_of(&self.table.name).codec,
        )?);
        self.schemas = self.table.settle_schemas(head).await?;
        self.recipe = Some(recipe.clone());
        self.report(TopicNews::UnusableSchemas(self.schemas.unusable()));
        let topic = self.table.name.clone();
        let decoder = self
            .schemas
            .for_new_segments(head.generations.len().saturating_sub(1));
        self.shared.control.command(Command::Define {
            topic,
            recipe,
            decoder,
        });
        Ok(())
    }
}
