//! The thread that reads every partition of this worker.

mod budgets;
mod partition;
mod schemas;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::budgets::OpenSegment;
use self::partition::{CutContext, PartitionReader, Round};
use self::schemas::{SchemaFetcher, SeenIds};
use super::context::BackupContext;
use super::control::{Backlog, Command, Ending, Event, ReadOrder};
use super::monitor::{News, TopicNews};
use crate::error::Result;
use crate::kafka::{LogStorage, Polled, Source};
use crate::segment::{Cutter, Recipe};
use crate::store::Spool;
use crate::support::cores::blocking;
use crate::support::units::MIB;
use crate::table::decode::Decoder;

const POLL: Duration = Duration::from_millis(25);
const TICK: Duration = Duration::from_millis(500);
/// No topic is taken to be created, written to and deleted in less.
const SHORTEST_LIFE: Duration = Duration::from_secs(3);

struct Topic {
    id: String,
    /// When Kafka last gave that id.
    confirmed_at: Instant,
    recipe: Arc<Recipe>,
    decoder: Decoder,
    seen_ids: SeenIds,
    events: UnboundedSender<Event>,
    partitions: BTreeMap<i32, PartitionReader>,
}

pub struct Reader {
    shared: Arc<BackupContext>,
    inbox: Receiver<Command>,
    abandon: CancellationToken,
    source: Box<dyn Source>,
    storage: LogStorage,
    spool: Arc<Spool>,
    /// That of the settings, or what the disk has room for.
    spool_limit: u64,
    backlog: Backlog,
    schemas: SchemaFetcher,
    topics: BTreeMap<String, Topic>,
    deadlines: BTreeMap<String, Duration>,
    stopping_since: Option<Instant>,
    tended_at: Instant,
    ticked_at: Instant,
}

impl Reader {
    pub fn new(
        shared: Arc<BackupContext>,
        inbox: Receiver<Command>,
        abandon: CancellationToken,
    ) -> Result<Reader> {
        let spool = Spool::new()?;
        Ok(Reader {
            spool_limit: shared.settings.spool_limit.min(spool.capacity()),
            source: shared.settings.kafka.source(LogStorage::Local)?,
            storage: LogStorage::Local,
            spool,
            backlog: Backlog::default(),
            schemas: SchemaFetcher::new(shared.settings.registry.clone()),
            topics: BTreeMap::new(),
            deadlines: BTreeMap::new(),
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
            if self.shared.control.stop.is_cancelled() {
                self.stopping_since.get_or_insert_with(Instant::now);
            }
            let has_room = self.make_room()? && self.stopping_since.is_none();
            let has_read = has_room && self.read_batch()?;
            if self.tended_at.elapsed() >= POLL {
                self.tend()?;
            }
            if !has_read {
                return Ok(Some(if has_room { POLL } else { POLL / 5 }));
            }
        }
        Ok(None)
    }

    fn obey(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Read {
                topic: name,
                id,
                seen_at,
                partitions,
                recipe,
                decoder,
                events,
            } => {
                let topic = self.topics.entry(name.clone()).or_insert(Topic {
                    id,
                    confirmed_at: seen_at,
                    recipe,
                    decoder,
                    seen_ids: SeenIds::default(),
                    events,
                    partitions: BTreeMap::new(),
                });
                for ReadOrder { claim, until } in partitions {
                    let mut reader = PartitionReader::new(
                        claim,
                        until,
                        Cutter::new(
                            &self.spool,
                            self.shared.settings.policy_of(&name).segment_size,
                        ),
                    );
                    // The epoch is that of the last record archived, so Kafka is asked about the offset after that.
                    let from = claim.leader_epoch.map_or(claim.next, |_| claim.archived_to);
                    if let Err(error) =
                        self.source
                            .start(&name, claim.partition, from, claim.leader_epoch)
                    {
                        reader.ending = Some(Ending::Failed(error));
                    }
                    topic.partitions.insert(claim.partition, reader);
                }
            }
            Command::Define {
                topic,
                recipe,
                decoder,
            } => {
                if let Some(topic) = self.topics.get_mut(&topic) {
                    topic.recipe = recipe;
                    topic.decoder.catch_up(decoder);
                }
            }
            Command::Suit {
                topic,
                timeout,
                storage,
            } => self.suit(topic, timeout, storage)?,
            Command::FlushAt { topic, offsets } => {
                for (number, partition) in self
                    .topics
                    .get_mut(&topic)
                    .into_iter()
                    .flat_map(|topic| &mut topic.partitions)
                {
                    partition.flush_at = offsets.get(number).copied();
                }
            }
            Command::IdsChecked { at, ids } => {
                for (name, id) in ids {
                    self.topics
                        .get_mut(&name)
                        .map_or(Ok(()), |topic| topic.id_checked(at, id))?;
                }
            }
            Command::Stop { topic, partition } => {
                let reader = self
                    .topics
                    .get_mut(&topic)
                    .and_then(|topic| topic.partitions.get_mut(&partition));
                reader.into_iter().for_each(PartitionReader::stop);
            }
            Command::Abandon { topic } => {
                for number in self
                    .topics
                    .remove(&topic)
                    .into_iter()
                    .flat_map(|topic| topic.partitions.into_keys())
                {
                    self.source.stop(&topic, number);
                }
            }
        }
        Ok(())
    }

    fn suit(
        &mut self,
        topic: String,
        timeout: Option<Duration>,
        storage: LogStorage,
    ) -> Result<()> {
        self.deadlines
            .insert(topic, timeout.unwrap_or(Duration::MAX));
        if storage == LogStorage::Tiered && std::mem::replace(&mut self.storage, storage) != storage
        {
            // Their tasks take them again, and the new client reads them.
            self.topics
                .values_mut()
                .flat_map(|topic| topic.partitions.values_mut())
                .for_each(PartitionReader::stop);
            self.source = self.shared.settings.kafka.source(storage)?;
        }
        Ok(())
    }

    /// Gives whether Kafka had any news.
    fn read_batch(&mut self) -> Result<bool> {
        let batch = self
            .source
            .poll(POLL, (self.spool_limit / 16).clamp(1, 4 * MIB) as usize);
        let read_at = Instant::now();
        let (mut records, mut bytes, mut news) = (0, 0, false);
        for (name, number, fetched) in batch.messages() {
            news = true;
            let Some(Topic {
                recipe,
                decoder,
                seen_ids,
                events,
                partitions,
                ..
            }) = self.topics.get_mut(name)
            else {
                continue;
            };
            let Some(partition) = partitions
                .get_mut(&number)
                .filter(|partition| partition.is_reading())
            else {
                continue;
            };
            match fetched {
                Polled::Record {
                    record,
                    leader_epoch,
                } => {
                    (records, bytes) = (records + 1, bytes + record.size() as u64);
                    self.schemas
                        .look_at(name, &record, seen_ids, decoder, events);
                    partition.take(
                        &record,
                        leader_epoch,
                        read_at,
                        &CutContext {
                            recipe,
                            decoder,
                            monitor: &self.shared.monitor,
                            backlog: &self.backlog,
                        },
                    )?;
                }
                Polled::End(offset) => partition.pass_to(offset, read_at),
                Polled::Gone => partition.stop(),
                Polled::Cut(from) => partition.ending = Some(Ending::Cut(from)),
                Polled::Failed(error) => partition.ending = Some(Ending::Failed(error)),
            }
        }
        self.shared.monitor.tell(News::Read { records, bytes });
        Ok(news)
    }

    /// Closes the segments whose time has come, hands over what is confirmed, and lets go of stopped partitions.
    fn tend(&mut self) -> Result<()> {
        self.tended_at = Instant::now();
        let mut round = Round {
            is_tick: self.ticked_at.elapsed() >= TICK,
            stopping_for: self.stopping_since.map(|since| since.elapsed()),
            segment_timeout: self.shared.settings.policy.segment_timeout,
        };
        let monitor = &self.shared.monitor;
        for (name, topic) in &mut self.topics {
            let wanted = self.shared.settings.policy_of(name).segment_timeout;
            round.segment_timeout = self
                .deadlines
                .get(name)
                .map_or(wanted, |deadline| wanted.min(*deadline));
            let context = CutContext {
                recipe: &topic.recipe,
                decoder: &topic.decoder,
                monitor,
                backlog: &self.backlog,
            };
            let mut ended = Vec::new();
            for (number, partition) in &mut topic.partitions {
                ended.extend(partition.tend(&round, &context)?.then_some(*number));
                partition
                    .release()
                    .for_each(|event| drop(topic.events.send(event)));
            }
            if round.is_tick || !ended.is_empty() {
                let positions = topic
                    .partitions
                    .iter()
                    .map(|(number, partition)| (*number, partition.position));
                monitor.tell_of(name, TopicNews::Positions(positions.collect()));
            }
            for number in ended {
                self.source.stop(name, number);
                let ending = topic
                    .partitions
                    .remove(&number)
                    .and_then(|reader| reader.ending)
                    .unwrap_or(Ending::Stopped);
                topic
                    .events
                    .send(Event::Stopped {
                        partition: number,
                        ending,
                    })
                    .ok();
            }
        }
        self.topics.retain(|_, topic| !topic.partitions.is_empty());
        self.ask_for_confirmation();
        if round.is_tick {
            self.ticked_at = self.tended_at;
            self.spool_limit = self.shared.settings.spool_limit.min(self.spool.capacity());
            self.source
                .serve()
                .unwrap_or_else(|error| tracing::warn!("{error}"));
        }
        Ok(())
    }

    fn ask_for_confirmation(&self) {
        let control = &self.shared.control;
        let unconfirmed = self
            .topics
            .iter()
            .filter(|(_, topic)| !topic.partitions.values().all(PartitionReader::is_confirmed));
        control
            .unconfirmed
            .send_replace(unconfirmed.map(|(name, _)| name.clone()).collect());
        let left = || {
            self.topics
                .values()
                .flat_map(|topic| topic.partitions.values())
        };
        if !left().all(PartitionReader::is_confirmed)
            && left().all(|partition| partition.until == Some(partition.position))
        {
            // Only the last check of the topics' ids is wanting, so it need not wait for its turn.
            control.rescan.notify_one();
        }
    }

    /// Gives whether there is room for another batch.
    fn make_room(&mut self) -> Result<bool> {
        let (monitor, backlog) = (&self.shared.monitor, &self.backlog);
        let mut open = Vec::new();
        for Topic {
            recipe,
            decoder,
            partitions,
            ..
        } in self.topics.values_mut()
        {
            let (recipe, decoder) = (&*recipe, &*decoder);
            let filling = partitions
                .values_mut()
                .filter(|partition| !partition.cutter.is_empty());
            open.extend(filling.map(|partition| OpenSegment {
                partition,
                context: CutContext {
                    recipe,
                    decoder,
                    monitor,
                    backlog,
                },
            }));
        }
        budgets::enforce(open, &self.spool, self.spool_limit, backlog)
    }
}

impl Topic {
    fn id_checked(&mut self, at: Instant, id: Option<String>) -> Result<()> {
        // A topic that has only just gone had no successor for these records to come from.
        let is_its_own = id
            .as_ref()
            .map_or(self.confirmed_at.elapsed() < SHORTEST_LIFE, |id| {
                *id == self.id
            });
        if id.as_ref() == Some(&self.id) {
            self.confirmed_at = at;
        }
        for partition in self.partitions.values_mut() {
            if is_its_own {
                partition.confirm(at)
            } else {
                partition.drop_unconfirmed()?
            }
            partition
                .release()
                .for_each(|event| drop(self.events.send(event)));
            if id.as_ref() != Some(&self.id) {
                partition.stop();
            }
        }
        Ok(())
    }
}
