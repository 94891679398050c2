//! The thread that reads every partition of this worker.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::claims::Claim;
use super::monitor::Cause;
use super::partition::{PartitionReader, Tools};
use super::schemas::SchemaFetcher;
use super::topic::Event;
use super::{Shared, budgets};
use crate::cores::blocking;
use crate::error::Result;
use crate::kafka::{Fetched, Source};
use crate::segment::{Cutter, Recipe, Urgency};
use crate::spool::Spool;
use crate::table::decode::Decoder;
use crate::units::MIB;

const POLL: Duration = Duration::from_millis(25);
const TICK: Duration = Duration::from_millis(500);
/// How long a stopping backup waits for Kafka to confirm its last records. The next pod reads them again otherwise.
const LAST_CONFIRMATION: Duration = Duration::from_secs(5);

pub enum Command {
    /// Starts reading partitions, each with the offset at which to stop if it has one.
    Read {
        topic: String,
        id: String,
        claims: Vec<(Claim, Option<i64>)>,
        recipe: Arc<Recipe>,
        decoder: Decoder,
        events: UnboundedSender<Event>,
    },
    /// For the segments that begin from now on.
    Define { topic: String, recipe: Arc<Recipe>, decoder: Decoder },
    /// Closes each partition's segment once it has been read up to this offset.
    FlushAt { topic: String, offsets: BTreeMap<i32, i64> },
    /// What a check that began `at` found: each topic's id, or None if it is gone.
    Sighted { at: Instant, ids: Vec<(String, Option<String>)> },
    /// Stops reading a topic, and drops what is not committed.
    Abandon { topic: String },
}

impl Shared {
    pub(super) fn command(&self, command: Command) {
        // A reader that has ended has an error, which ends the whole backup.
        self.reader.send(command).ok();
    }
}

struct Topic {
    id: String,
    recipe: Arc<Recipe>,
    decoder: Decoder,
    events: UnboundedSender<Event>,
    partitions: BTreeMap<i32, PartitionReader>,
}

pub struct Reader {
    shared: Arc<Shared>,
    inbox: Receiver<Command>,
    abandon: CancellationToken,
    source: Box<dyn Source>,
    spool: Arc<Spool>,
    schemas: SchemaFetcher,
    topics: BTreeMap<String, Topic>,
    stopping_since: Option<Instant>,
    tended_at: Instant,
    ticked_at: Instant,
}

impl Reader {
    pub fn new(shared: Arc<Shared>, inbox: Receiver<Command>, abandon: CancellationToken) -> Result<Reader> {
        Ok(Reader {
            source: shared.settings.kafka.source()?,
            spool: Spool::new()?,
            schemas: SchemaFetcher::new(shared.settings.registry.clone()),
            topics: BTreeMap::new(),
            stopping_since: None,
            tended_at: Instant::now(),
            ticked_at: Instant::now(),
            shared,
            inbox,
            abandon,
        })
    }

    pub async fn run(mut self) -> Result<()> {
        while let Some(rest) = blocking(|| self.read_while_busy())? {
            tokio::time::sleep(rest).await;
        }
        blocking(|| drop(self));
        Ok(())
    }

    /// Gives how long to rest once there is nothing to read, or no room for it. None if it is abandoned.
    fn read_while_busy(&mut self) -> Result<Option<Duration>> {
        while !self.abandon.is_cancelled() {
            while let Ok(command) = self.inbox.try_recv() {
                self.obey(command)?;
            }
            if self.shared.stop.is_cancelled() {
                self.stopping_since.get_or_insert_with(Instant::now);
            }
            let has_room = self.make_room()? && self.stopping_since.is_none();
            let has_read = has_room && self.read_batch()?;
            if self.tended_at.elapsed() >= POLL {
                let tick = self.ticked_at.elapsed() >= TICK;
                self.tended_at = Instant::now();
                self.ticked_at = if tick { self.tended_at } else { self.ticked_at };
                self.tend(tick)?;
            }
            if !has_read {
                return Ok(Some(if has_room { POLL } else { POLL / 5 }));
            }
        }
        Ok(None)
    }

    fn obey(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Read { topic: name, id, claims, recipe, decoder, events } => {
                let topic = self.topics.entry(name.clone()).or_insert(Topic {
                    id,
                    recipe,
                    decoder,
                    events,
                    partitions: BTreeMap::new(),
                });
                for (claim, until) in claims {
                    let mut reader =
                        PartitionReader::new(claim, until, Cutter::new(&self.spool, self.shared.settings.segment_size));
                    reader.stopping = self.source.start(&name, claim.partition, claim.next).err().map(Some);
                    topic.partitions.insert(claim.partition, reader);
                }
            }
            Command::Define { topic, recipe, decoder } => {
                if let Some(topic) = self.topics.get_mut(&topic) {
                    topic.recipe = recipe;
                    topic.decoder.merge(decoder);
                }
            }
            Command::FlushAt { topic, offsets } => {
                for (number, partition) in
                    self.topics.get_mut(&topic).into_iter().flat_map(|topic| &mut topic.partitions)
                {
                    partition.flush_at = offsets.get(number).copied();
                }
            }
            Command::Sighted { at, ids } => {
                for (name, id) in ids {
                    self.topics.get_mut(&name).map_or(Ok(()), |topic| topic.sighted(at, id))?;
                }
            }
            Command::Abandon { topic } => {
                for number in self.topics.remove(&topic).into_iter().flat_map(|topic| topic.partitions.into_keys()) {
                    self.source.stop(&topic, number);
                }
            }
        }
        Ok(())
    }

    /// Gives whether Kafka had any news.
    fn read_batch(&mut self) -> Result<bool> {
        let batch = self.source.poll(POLL, (self.shared.settings.spool_limit / 16).min(4 * MIB) as usize);
        let read_at = Instant::now();
        let (mut records, mut bytes, mut news) = (0, 0, false);
        for (name, number, fetched) in batch.messages() {
            news = true;
            let Some(Topic { recipe, decoder, events, partitions, .. }) = self.topics.get_mut(name) else { continue };
            let Some(partition) = partitions.get_mut(&number).filter(|partition| partition.stopping.is_none()) else {
                continue;
            };
            match fetched {
                Fetched::Record(record) => {
                    (records, bytes) = (records + 1, bytes + record.size() as u64);
                    self.schemas.look_at(name, &record, decoder, events);
                    partition.take(&record, read_at, &Tools { recipe, decoder, monitor: &self.shared.monitor })?;
                }
                Fetched::End(offset) => partition.pass_to(offset, read_at),
                Fetched::Gone => partition.stopping = Some(None),
                Fetched::Failed(error) => partition.stopping = Some(Some(error)),
            }
        }
        let counters = &mut self.shared.monitor.lock().counters;
        counters.records_read += records;
        counters.bytes_read += bytes;
        Ok(news)
    }

    /// Closes the segments whose time has come, hands over what is confirmed, and lets go of stopped partitions.
    fn tend(&mut self, tick: bool) -> Result<()> {
        let (monitor, settings) = (&self.shared.monitor, &self.shared.settings);
        let out_of_time = self.stopping_since.is_some_and(|since| since.elapsed() > LAST_CONFIRMATION);
        for (name, topic) in &mut self.topics {
            let tools = Tools { recipe: &topic.recipe, decoder: &topic.decoder, monitor };
            let mut ended = Vec::new();
            for (number, partition) in &mut topic.partitions {
                if out_of_time {
                    partition.drop_unconfirmed()?;
                }
                let stopping = self.stopping_since.is_some() || partition.stopping.is_some();
                let flush = partition.flush_at.take_if(|offset| partition.position >= *offset).is_some();
                let age = partition.opened.as_ref().map(|began| began.elapsed());
                let ends = stopping && partition.is_confirmed();
                match age.zip(settings.segment_timeout) {
                    Some((age, timeout)) if age >= timeout => {
                        partition.advance(Urgency::Close, Cause::Timeout, &tools)?
                    }
                    _ if flush || ends => partition.advance(Urgency::Close, Cause::Flush, &tools)?,
                    _ if tick => partition.advance(Urgency::Tick, Cause::Size, &tools)?,
                    _ => {}
                }
                if flush || ends || tick {
                    partition.pass_markers();
                }
                partition.release().for_each(|event| drop(topic.events.send(event)));
                ended.extend(ends.then_some(*number));
            }
            if tick || !ended.is_empty() {
                let positions =
                    topic.partitions.iter().map(|(number, partition)| (*number, partition.position)).collect();
                monitor.topic(name, |state| state.positions = positions);
            }
            for number in ended {
                self.source.stop(name, number);
                let error = topic.partitions.remove(&number).and_then(|partition| partition.stopping?);
                topic.events.send(Event::Stopped { partition: number, error }).ok();
            }
        }
        self.topics.retain(|_, topic| !topic.partitions.is_empty());
        let unconfirmed =
            self.topics.iter().filter(|(_, topic)| !topic.partitions.values().all(PartitionReader::is_confirmed));
        monitor.lock().unconfirmed = unconfirmed.map(|(name, _)| name.clone()).collect();
        let mut left = self.topics.values().flat_map(|topic| topic.partitions.values()).peekable();
        if left.peek().is_some() && left.all(|partition| partition.until == Some(partition.position)) {
            // Only the last check of the topics' ids is wanting, so it need not wait for its turn.
            self.shared.rescan.notify_one();
        }
        if let Some(error) = tick.then(|| self.source.serve().err()).flatten() {
            tracing::warn!("{error}");
        }
        Ok(())
    }

    /// Gives whether there is room for another batch.
    fn make_room(&mut self) -> Result<bool> {
        let monitor = &self.shared.monitor;
        let mut open: Vec<(&mut PartitionReader, Tools)> = Vec::new();
        for Topic { recipe, decoder, partitions, .. } in self.topics.values_mut() {
            let (recipe, decoder) = (&*recipe, &*decoder);
            let filling = partitions.values_mut().filter(|partition| !partition.cutter.is_empty());
            open.extend(filling.map(|partition| (partition, Tools { recipe, decoder, monitor })));
        }
        budgets::enforce(open, &self.spool, self.shared.settings.spool_limit, monitor)
    }
}

impl Topic {
    fn sighted(&mut self, at: Instant, id: Option<String>) -> Result<()> {
        for partition in self.partitions.values_mut() {
            match &id {
                Some(id) if *id != self.id => partition.drop_unconfirmed()?,
                // A topic that is gone had no successor for these records to come from.
                _ => partition.confirm(at),
            }
            partition.release().for_each(|event| drop(self.events.send(event)));
            if id.as_ref() != Some(&self.id) {
                partition.stopping.get_or_insert(None);
            }
        }
        Ok(())
    }
}
