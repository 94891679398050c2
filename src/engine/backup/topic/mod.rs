//! One topic's side of the store: it claims partitions, commits what the reader closes, and answers purge tickets.

mod claiming;
mod tickets;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use tokio::time::Instant;

use self::tickets::Ticket;
use super::appends::Append;
use super::claims::{self, Claim};
use super::reader::Command;
use super::upkeep::{Groups, Upkeep};
use super::watcher::TopicScan;
use super::{PATIENCE, Shared};
use crate::archive::{ArchiveTable, Head, Transaction};
use crate::clock::Backoff;
use crate::error::{Error, ErrorKind, Result, failure};
use crate::segment::Recipe;
use crate::table::decode::{Decoder, WriterSchema};
use crate::units::MIB;

const HEAD_INTERVAL: Duration = Duration::from_secs(2);
/// With many tables, each is asked less often, so that an idle backup makes ten requests a second at most.
const HEAD_INTERVAL_PER_TABLE: Duration = Duration::from_millis(100);
/// One commit takes at most this many appends, and no more once it has this many bytes.
const BATCH: (usize, u64) = (256, 256 * MIB);
const GAPS_SHOWN: u64 = 200;
const RETRY_AFTER_FAILURE: Duration = Duration::from_secs(30);

pub enum Event {
    Append(Box<Append>),
    /// Comes after the partition's last append.
    Stopped {
        partition: i32,
        error: Option<Error>,
    },
    Schema(WriterSchema),
    SchemaWanted(u32),
}

pub struct TopicTask {
    shared: Arc<Shared>,
    table: Arc<ArchiveTable>,
    head: Arc<Head>,
    head_read_at: Option<Instant>,
    scans: watch::Receiver<Arc<TopicScan>>,
    events: (UnboundedSender<Event>, UnboundedReceiver<Event>),
    appends: Vec<Append>,
    /// The partitions that the reader has.
    reading: BTreeMap<i32, Claim>,
    /// Only a scan after this can say where a partition that was stopped should go on.
    stopped_at: Option<Instant>,
    read_failures: u32,
    /// For a backup that ends: where, by partition.
    ends: BTreeMap<i32, i64>,
    ticket: Option<Ticket>,
    recipe: Option<Arc<Recipe>>,
    decoder: Decoder,
    upkeep: Upkeep,
}

impl TopicTask {
    pub fn new(
        shared: Arc<Shared>,
        name: &str,
        scans: watch::Receiver<Arc<TopicScan>>,
        groups: Groups,
    ) -> Result<TopicTask> {
        let table = shared.archive.table(name)?;
        Ok(TopicTask {
            upkeep: Upkeep::new(shared.clone(), table.clone(), groups),
            head: Arc::default(),
            head_read_at: None,
            events: unbounded_channel(),
            appends: Vec::new(),
            reading: BTreeMap::new(),
            stopped_at: None,
            read_failures: 0,
            ends: BTreeMap::new(),
            ticket: None,
            recipe: None,
            decoder: Decoder::default(),
            shared,
            table,
            scans,
        })
    }

    /// Gives an error only if the whole backup must end.
    pub async fn run(mut self) -> Result<()> {
        let (shared, name) = (self.shared.clone(), self.table.name.clone());
        let mut outage: Option<(Instant, Backoff)> = None;
        loop {
            let began = Instant::now();
            let error = match self.step().await {
                Ok(done) => {
                    outage = None;
                    shared.monitor.topic(&name, |state| (state.seen, state.outage, state.failure) = (true, None, None));
                    if done {
                        return Ok(());
                    }
                    self.wait().await;
                    continue;
                }
                Err(error) => error,
            };
            let (since, backoff) = outage.get_or_insert_with(|| {
                tracing::warn!("{error}");
                (began, Backoff::new(Duration::from_millis(200), Duration::from_secs(5)))
            });
            match error.kind {
                ErrorKind::Conflict | ErrorKind::TopicRecreated | ErrorKind::Damaged | ErrorKind::BrokerRefused => {
                    shared.command(Command::Abandon { topic: name.clone() });
                    shared.monitor.topic(&name, |state| (state.failure, state.outage) = (Some(error), None));
                    // What it met may be mended meanwhile, and the other topics keep the pod from restarting.
                    let rest = tokio::time::sleep(RETRY_AFTER_FAILURE);
                    if !shared.settings.follow || shared.stop.run_until_cancelled(rest).await.is_none() {
                        return Ok(());
                    }
                    self = TopicTask::new(shared.clone(), &name, self.scans, self.upkeep.groups)?;
                }
                ErrorKind::StorageUnavailable | ErrorKind::BrokerUnavailable | ErrorKind::Environment
                    if shared.settings.follow || since.elapsed() < PATIENCE =>
                {
                    shared.monitor.topic(&name, |state| state.outage = Some(error));
                    backoff.wait().await;
                }
                _ => return Err(error),
            }
        }
    }

    async fn wait(&mut self) {
        let stop = &self.shared.stop;
        tokio::select! {
            biased;
            Some(event) = self.events.1.recv() => self.note(event),
            Ok(()) = self.scans.changed() => {}
            () = stop.cancelled(), if !stop.is_cancelled() => {}
            () = tokio::time::sleep(HEAD_INTERVAL / 4) => {}
            () = std::future::ready(()), if !self.appends.is_empty() => {}
        }
    }

    fn note(&mut self, event: Event) {
        match event {
            Event::Append(append) => {
                self.read_failures = 0;
                self.appends.push(*append);
            }
            Event::Stopped { partition, error } => {
                self.reading.remove(&partition);
                self.stopped_at = Some(Instant::now());
                self.read_failures += u32::from(error.is_some());
                self.shared.monitor.topic(&self.table.name, |state| {
                    state.positions.remove(&partition);
                    state.read_error = error.or(state.read_error.take());
                });
            }
            Event::Schema(schema) => self.upkeep.schemas.push(schema),
            Event::SchemaWanted(id) => self.upkeep.wanted_schemas.push(id),
        }
    }

    /// Gives whether there is nothing more to do.
    async fn step(&mut self) -> Result<bool> {
        while let Ok(event) = self.events.1.try_recv() {
            self.note(event);
        }
        let (stopping, follow) = (self.shared.stop.is_cancelled(), self.shared.settings.follow);
        let interval = HEAD_INTERVAL.max(HEAD_INTERVAL_PER_TABLE * self.shared.monitor.lock().topics.len() as u32);
        if self.head_read_at.is_none_or(|at| follow && !stopping && at.elapsed() >= interval) {
            let head = self.table.head().await?.unwrap_or_default();
            self.adopt(head).await?;
        }
        // A segment must never be in the archive without the schemas that it needs.
        if let Some(head) = self.upkeep.save_schemas(&self.head, &self.decoder).await? {
            self.adopt(head).await?;
        }
        self.commit_appends().await?;
        let scan = self.scans.borrow_and_update().clone();
        let idle = self.reading.is_empty() && self.appends.is_empty();
        if stopping {
            return if idle { self.leave().await.map(|()| true) } else { Ok(false) };
        }
        let caught_up = self.follow_scan(&scan).await?;
        self.answer_ticket(&scan).await?;
        let done = !follow && caught_up && idle && self.ticket.as_ref().is_none_or(|ticket| ticket.offsets.is_some());
        if let Some(head) = self.upkeep.tend(&self.head, &scan, done).await {
            self.adopt(head).await?;
        }
        Ok(done)
    }

    /// Takes in a head that was just read or written.
    async fn adopt(&mut self, head: Arc<Head>) -> Result<()> {
        let (settings, name) = (&self.shared.settings, &self.table.name);
        claims::check_owner(settings, &self.table, &head)?;
        if self
            .reading
            .values()
            .any(|claim| head.partition(claim.generation, claim.partition).is_none_or(|p| p.epoch != claim.epoch))
        {
            return Err(failure!(Fenced, "another pod has taken over `{name}`"));
        }
        if self.recipe.as_ref().is_none_or(|recipe| recipe.version != head.version())
            || head.schemas != self.head.schemas
        {
            let recipe = Arc::new(Recipe::for_ingestion(head.projection()?, head.version(), settings.codec)?);
            self.decoder = self.table.decoder(&head).await?;
            self.shared.command(Command::Define {
                topic: name.clone(),
                recipe: recipe.clone(),
                decoder: self.decoder.clone(),
            });
            self.recipe = Some(recipe);
        }
        if head.gaps != self.head.gaps {
            let newest = head.gaps.next_id().saturating_sub(GAPS_SHOWN)..u64::MAX;
            let gaps = self.table.items(&head, |head| &head.gaps, newest).await?;
            self.shared.monitor.topic(name, |state| state.gaps = gaps.into_iter().map(|(_, gap)| gap).collect());
        }
        // A backup that ends answers only the ticket that it found at its start.
        if self.ticket.is_none()
            && (settings.follow || self.head_read_at.is_none())
            && self.owes_answer(&head, head.ticket)
        {
            self.ticket = Some(Ticket { number: head.ticket, seen_at: Instant::now(), offsets: None });
            self.shared.rescan.notify_one();
        }
        self.shared.monitor.topic(name, |state| state.head = head.owner.is_some().then(|| head.clone()));
        (self.head, self.head_read_at) = (head, Some(Instant::now()));
        Ok(())
    }

    fn is_mine(&self, partition: i32) -> bool {
        self.shared.settings.is_mine(&self.table.name, partition)
    }

    /// Commits a change under this backup's ownership.
    async fn commit<T: Send>(
        &mut self,
        mut change: impl FnMut(&Self, &mut Transaction) -> Result<T> + Send,
    ) -> Result<T> {
        let task = &*self;
        let owned = |transaction: &mut Transaction| {
            claims::check_owner(&task.shared.settings, &task.table, &transaction.head)?;
            change(task, transaction)
        };
        let (output, head) = self.table.update(owned).await?;
        self.adopt(head).await?;
        Ok(output)
    }

    async fn commit_appends(&mut self) -> Result<()> {
        let mut bytes = 0;
        let fitting = self.appends.iter().take(BATCH.0).take_while(|append| {
            bytes += append.bytes();
            bytes - append.bytes() < BATCH.1
        });
        let count = fitting.count();
        if count == 0 {
            return Ok(());
        }
        let uploads = self.appends[..count].iter_mut().map(|append| append.upload(&self.shared, &self.table));
        join_all(uploads.collect::<Vec<_>>()).await.into_iter().collect::<Result<()>>()?;
        let applied = self
            .commit(|task, transaction| Append::apply_all(&task.appends[..count], &task.table, transaction))
            .await?;
        let mut positions = 0..;
        self.appends.retain(|_| !positions.next().is_some_and(|position| applied.contains(&position)));
        self.appends.iter_mut().for_each(|append| append.forget_if_swept(self.head.sweep_generation));
        self.shared.monitor.topic(&self.table.name, |state| state.read_error = None);
        Ok(())
    }
}
