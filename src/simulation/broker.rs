//! Kafka in memory: logs with markers and aborted records, open transactions, retention, cuts, and producers that fence
//! each other.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::faults::{Fault, strikes};
use crate::error::{Result, failure};
use crate::kafka::{
    Admin, Batch, ByGroup, Cluster, Committed, Configs, Listing, LogStorage, Polled, Position,
    Sink, Source, TopicInfo, TopicPartition, Topics,
};
use crate::table::Record;

#[derive(Clone, Default)]
pub struct Broker(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    pub topics: BTreeMap<String, Vec<Log>>,
    /// How many times each topic has been deleted.
    deletions: BTreeMap<String, u32>,
    configs: BTreeMap<String, BTreeMap<String, String>>,
    pub is_down: bool,
    /// Each transactional id's epoch and offsets.
    producers: BTreeMap<String, (u64, Committed)>,
}

#[derive(Clone, Default)]
pub struct Log {
    /// None is a marker or an aborted record.
    pub entries: Vec<Option<Record>>,
    pub open_from: Option<usize>,
    /// Retention has deleted what comes before.
    pub start: usize,
    /// Where an unclean election cut it, which is where leader epoch 1 begins.
    pub cut_at: Option<usize>,
}

impl Log {
    fn last_stable(&self) -> usize {
        self.open_from.unwrap_or(self.entries.len())
    }

    fn epoch_of(&self, offset: i64) -> i32 {
        self.cut_at.is_some_and(|cut| offset >= cut as i64).into()
    }

    pub fn committed(&self) -> impl Iterator<Item = &Record> {
        self.entries[..self.last_stable()].iter().flatten()
    }

    pub fn end_transaction(&mut self, commit: bool) {
        let Some(from) = self.open_from.take() else {
            return;
        };
        self.entries[from..]
            .iter_mut()
            .for_each(|entry| drop(entry.take_if(|_| !commit)));
        self.entries.push(None);
    }
}

impl State {
    fn log(&mut self, TopicPartition { topic, partition }: &TopicPartition) -> Option<&mut Log> {
        self.topics.get_mut(topic)?.get_mut(*partition as usize)
    }

    pub fn topic_id(&self, topic: &str) -> String {
        format!("{topic}#{}", self.deletions.get(topic).unwrap_or(&0))
    }

    pub fn delete(&mut self, topic: &str) {
        self.topics.remove(topic);
        self.configs.remove(topic);
        *self.deletions.entry(topic.into()).or_default() += 1;
    }
}

impl Broker {
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    fn answering(&self) -> Result<MutexGuard<'_, State>> {
        Some(self.lock())
            .filter(|state| !state.is_down)
            .ok_or_else(|| failure!(BrokerUnavailable, "it is down"))
    }
}

fn may_fail(chance: f64) -> Result<()> {
    if strikes(Fault::KafkaError, chance) {
        Err(failure!(BrokerUnavailable, "timed out"))
    } else {
        Ok(())
    }
}

impl Cluster for Broker {
    fn admin(&self) -> Result<Box<dyn Admin>> {
        Ok(Box::new(self.clone()))
    }

    fn source(&self, _: LogStorage) -> Result<Box<dyn Source>> {
        Ok(Box::new(Consumer {
            broker: self.clone(),
            positions: BTreeMap::new(),
        }))
    }

    fn sink(&self, id: &str, _: Option<usize>) -> Result<Box<dyn Sink>> {
        let mut state = self.lock();
        let (epoch, _) = state.producers.entry(id.into()).or_default();
        *epoch += 1;
        Ok(Box::new(Producer {
            broker: self.clone(),
            id: id.into(),
            epoch: *epoch,
            sent: Vec::new(),
        }))
    }

    fn move_group(&self, group: &str, offsets: &Committed) -> Result<()> {
        self.lock()
            .producers
            .entry(group.into())
            .or_default()
            .1
            .extend(offsets.clone());
        Ok(())
    }
}

impl Topics for Broker {
    fn delete_topic(&self, topic: &str) -> Result<()> {
        self.lock().delete(topic);
        Ok(())
    }

    fn list(&self) -> Result<Listing> {
        let topics = self
            .answering()?
            .topics
            .iter()
            .map(|(name, logs)| (name.clone(), (0..logs.len() as i32).collect()))
            .collect();
        Ok(Listing {
            cluster_id: "simulated".into(),
            brokers: 1,
            topics,
        })
    }

    fn describe(&self, topics: &[String]) -> Result<BTreeMap<String, Result<Option<TopicInfo>>>> {
        may_fail(0.01)?;
        let state = self.answering()?;
        let info = |name: &String| {
            Some(TopicInfo {
                id: state.topic_id(name),
                partitions: state.topics.get(name)?.len(),
                replication_factor: 1,
            })
        };
        Ok(topics
            .iter()
            .map(|name| (name.clone(), Ok(info(name))))
            .collect())
    }

    fn configs(&self, topic: &str) -> Result<Configs> {
        let own = self.lock().configs.get(topic).cloned().unwrap_or_default();
        Ok(Configs {
            in_force: own.clone(),
            own,
        })
    }

    fn alter_configs(&self, topic: &str, changes: &[(&str, Option<&str>)]) -> Result<()> {
        let mut state = self.lock();
        let own = state.configs.entry(topic.into()).or_default();
        for (name, value) in changes {
            own.remove(*name);
            own.extend(value.map(|value| ((*name).into(), value.into())));
        }
        Ok(())
    }

    fn create_topic(
        &self,
        topic: &str,
        partitions: usize,
        _: u32,
        configs: &BTreeMap<String, String>,
    ) -> Result<()> {
        self.lock()
            .configs
            .entry(topic.into())
            .or_insert_with(|| configs.clone());
        self.lock()
            .topics
            .entry(topic.into())
            .or_insert_with(|| vec![Log::default(); partitions]);
        Ok(())
    }
}

impl Admin for Broker {
    fn offsets(
        &self,
        partitions: &[TopicPartition],
        position: Position,
    ) -> Result<BTreeMap<TopicPartition, i64>> {
        let offset = |log: &Log| match position {
            Position::Earliest => log.start,
            Position::LastStable => log.last_stable(),
            Position::HighWatermark => log.entries.len(),
        };
        let mut state = self.lock();
        Ok(partitions
            .iter()
            .filter_map(|key| Some((key.clone(), offset(state.log(key)?) as i64)))
            .collect())
    }

    fn groups(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn group_offsets(&self, _: &[String]) -> Result<BTreeMap<String, ByGroup>> {
        Ok(BTreeMap::new())
    }
}

struct Consumer {
    broker: Broker,
    positions: BTreeMap<TopicPartition, Place>,
}

struct Place {
    next: usize,
    /// Of the record before.
    leader_epoch: Option<i32>,
    has_fetched: bool,
}

struct Fetch {
    key: TopicPartition,
    /// Each with its leader epoch.
    records: Vec<(Record, i32)>,
    ending: Ending,
}

enum Ending {
    End(Result<i64>),
    Gone,
    Cut(usize),
}

impl Place {
    /// None if there is no news.
    fn fetch(&mut self, key: &TopicPartition, log: Option<&Log>) -> Option<Fetch> {
        let mut fetch = Fetch {
            key: key.clone(),
            records: Vec::new(),
            ending: Ending::Gone,
        };
        let Some(log) = log else { return Some(fetch) };
        if let Some(cut) = log
            .cut_at
            .filter(|cut| self.leader_epoch == Some(0) && self.next > *cut)
        {
            fetch.ending = Ending::Cut(cut);
        } else if (log.start..=log.entries.len()).contains(&self.next) {
            let end = log.last_stable().max(self.next);
            if std::mem::replace(&mut self.has_fetched, true) && end == self.next {
                return None;
            }
            let news = log.entries[std::mem::replace(&mut self.next, end)..end]
                .iter()
                .flatten();
            fetch.records = news
                .map(|record| (record.clone(), log.epoch_of(record.offset)))
                .collect();
            self.leader_epoch = fetch
                .records
                .last()
                .map(|(_, epoch)| *epoch)
                .or(self.leader_epoch);
            fetch.ending = Ending::End(may_fail(0.01).map(|()| end as i64));
        }
        Some(fetch)
    }
}

impl Source for Consumer {
    fn start(
        &mut self,
        topic: &str,
        partition: i32,
        offset: i64,
        leader_epoch: Option<i32>,
    ) -> Result<()> {
        self.positions.insert(
            TopicPartition::new(topic, partition),
            Place {
                next: offset as usize,
                leader_epoch,
                has_fetched: false,
            },
        );
        Ok(())
    }

    fn stop(&mut self, topic: &str, partition: i32) {
        self.positions
            .remove(&TopicPartition::new(topic, partition));
    }

    fn serve(&self) -> Result<()> {
        Ok(())
    }

    fn poll(&mut self, _: Duration, _: usize) -> Box<dyn Batch + '_> {
        let Ok(mut state) = self.broker.answering() else {
            return Box::new(Vec::new());
        };
        let fetches = self
            .positions
            .iter_mut()
            .filter_map(|(key, place)| place.fetch(key, state.log(key).as_deref()));
        let fetches: Vec<Fetch> = fetches.collect();
        // A partition that cannot be read says so once.
        for Fetch { key, .. } in fetches
            .iter()
            .filter(|fetch| !matches!(fetch.ending, Ending::End(_)))
        {
            self.positions.remove(key);
        }
        Box::new(fetches)
    }
}

impl Batch for Vec<Fetch> {
    fn messages(&self) -> Box<dyn Iterator<Item = (&str, i32, Polled<'_>)> + '_> {
        Box::new(self.iter().flat_map(
            |Fetch {
                 key,
                 records,
                 ending,
             }| {
                let records = records.iter().map(|(record, epoch)| Polled::Record {
                    record: record.borrowed(),
                    leader_epoch: Some(*epoch),
                });
                let ending = match ending {
                    Ending::End(end) => end.clone().map_or_else(Polled::Failed, Polled::End),
                    Ending::Gone => Polled::Gone,
                    Ending::Cut(from) => Polled::Cut(Some(*from as i64)),
                };
                records
                    .chain([ending])
                    .map(|polled| (key.topic.as_str(), key.partition, polled))
            },
        ))
    }
}

struct Producer {
    broker: Broker,
    id: String,
    epoch: u64,
    /// These keep their source offsets, for the model to compare.
    sent: Vec<(TopicPartition, Record)>,
}

impl Sink for Producer {
    fn committed(&self, partitions: &[TopicPartition]) -> Result<Committed> {
        let mut offsets = self.broker.lock().producers[&self.id].1.clone();
        offsets.retain(|key, _| partitions.contains(key));
        Ok(offsets)
    }

    fn send(&mut self, topic: &CStr, partition: i32, record: &Record) -> Result<()> {
        self.sent.push((
            TopicPartition::new(&topic.to_string_lossy(), partition),
            record.clone(),
        ));
        may_fail(0.02)
    }

    fn serve(&self) {}

    fn flush(&self) -> Result<()> {
        may_fail(0.1)
    }

    fn commit(&mut self, offsets: &Committed) -> Result<()> {
        self.flush()?;
        let mut state = self.broker.lock();
        let (epoch, committed) = state.producers.get_mut(&self.id).unwrap();
        if *epoch != self.epoch {
            return Err(failure!(Fenced, "a newer producer has this id"));
        }
        committed.extend(offsets.clone());
        self.sent
            .drain(..)
            .for_each(|(key, record)| state.log(&key).unwrap().entries.push(Some(record)));
        may_fail(0.1)
    }
}
