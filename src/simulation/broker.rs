//! Kafka in memory: logs with markers and aborted records, open transactions, and producers that fence each other.

use crate::kafka::LogStorage;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::faults::{Fault, strikes};
use crate::error::{Result, failure};
use crate::kafka::{
    Admin, Batch, ByGroup, Cluster, Committed, Configs, Listing, Polled, Position, Sink, Source,
    TopicInfo, TopicPartition, Topics,
};
use crate::table::Record;

#[derive(Clone, Default)]
pub struct Broker(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    pub topics: BTreeMap<String, Vec<Log>>,
    /// Each transactional id's epoch and offsets.
    producers: BTreeMap<String, (u64, Committed)>,
}

#[derive(Clone, Default)]
pub struct Log {
    /// None is a marker or an aborted record.
    pub entries: Vec<Option<Record>>,
    pub open_from: Option<usize>,
}

impl Log {
    fn last_stable(&self) -> usize {
        self.open_from.unwrap_or(self.entries.len())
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
    fn log(&mut self, TopicPartition { topic, partition }: &TopicPartition) -> &mut Log {
        &mut self.topics.get_mut(topic).unwrap()[*partition as usize]
    }
}

impl Broker {
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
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
        self.lock().topics.remove(topic);
        Ok(())
    }

    fn list(&self) -> Result<Listing> {
        let topics = self
            .lock()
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
        let info = |name: &String| {
            Some(TopicInfo {
                id: name.clone(),
                partitions: self.lock().topics.get(name)?.len(),
                replication_factor: 1,
            })
        };
        Ok(topics
            .iter()
            .map(|name| (name.clone(), Ok(info(name))))
            .collect())
    }

    fn configs(&self, _: &str) -> Result<Configs> {
        Ok(Configs::default())
    }

    fn alter_configs(&self, topic: &str, _: &[(&str, Option<&str>)]) -> Result<()> {
        Err(failure!(BrokerRefused, "`{topic}` has no configs"))
    }

    fn create_topic(
        &self,
        topic: &str,
        partitions: usize,
        _: u32,
        _: &BTreeMap<String, String>,
    ) -> Result<()> {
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
            Position::Earliest => 0,
            Position::LastStable => log.last_stable(),
            Position::HighWatermark => log.entries.len(),
        };
        Ok(partitions
            .iter()
            .map(|key| (key.clone(), offset(self.lock().log(key)) as i64))
            .collect())
    }

    fn group_offsets(&self, _: &dyn Fn(&str) -> bool) -> Result<BTreeMap<String, ByGroup>> {
        Ok(BTreeMap::new())
    }
}

struct Consumer {
    broker: Broker,
    positions: BTreeMap<TopicPartition, usize>,
}

/// Each partition's records, and then its end or an error.
struct Fetches(Vec<(TopicPartition, Vec<Record>, Result<i64>)>);

impl Source for Consumer {
    fn start(&mut self, topic: &str, partition: i32, offset: i64, _: Option<i32>) -> Result<()> {
        self.positions
            .insert(TopicPartition::new(topic, partition), offset as usize);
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
        let (mut state, mut fetches) = (self.broker.lock(), Vec::new());
        for (key, position) in &mut self.positions {
            let log = state.log(key);
            if *position < log.last_stable() {
                let news =
                    &log.entries[std::mem::replace(position, log.last_stable())..log.last_stable()];
                fetches.push((
                    key.clone(),
                    news.iter().flatten().cloned().collect(),
                    may_fail(0.01).map(|()| *position as i64),
                ));
            }
        }
        Box::new(Fetches(fetches))
    }
}

impl Batch for Fetches {
    fn messages(&self) -> Box<dyn Iterator<Item = (&str, i32, Polled<'_>)> + '_> {
        Box::new(
            self.0
                .iter()
                .flat_map(|(TopicPartition { topic, partition }, records, end)| {
                    let records = records.iter().map(|record| Polled::Record {
                        record: record.borrowed(),
                        leader_epoch: Some(0),
                    });
                    records
                        .chain([end.clone().map_or_else(Polled::Failed, Polled::End)])
                        .map(|fetched| (topic.as_str(), *partition, fetched))
                }),
        )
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
            .for_each(|(key, record)| state.log(&key).entries.push(Some(record)));
        may_fail(0.1)
    }
}
