//! The committed offsets of every consumer group.
//!
//! librdkafka's own way to a group's coordinator is not used. When its request times out, it frees the request twice.
//! So each group is asked of one named broker after another. It also reads the client's own group when a broker answers
//! NOT_COORDINATOR, whether or not there is one. So the asking client has a `group.id`, which it never joins.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka_sys::{self as sys, rd_kafka_admin_op_t as Operation};

use super::action::Action;
use super::client::REQUEST_TIMEOUT;
use super::ffi::{self, Refusal};
use super::groups::Group;
use super::interface::{ByGroup, TopicPartition};
use super::requests::{ANY_TOPIC, Requests, offset_of};
use super::settings::KafkaSettings;
use crate::error::Result;

type Offsets = Vec<(TopicPartition, i64)>;

pub struct GroupOffsets {
    settings: KafkaSettings,
    /// The broker that last answered for each group.
    coordinators: Mutex<BTreeMap<String, i32>>,
}

impl GroupOffsets {
    pub fn new(settings: &KafkaSettings) -> GroupOffsets {
        GroupOffsets {
            settings: settings.clone(),
            coordinators: Mutex::default(),
        }
    }

    /// By topic. It is every group's offsets or an error, since a part would make the archive forget the rest.
    pub fn read(&self, groups: &[String]) -> Result<BTreeMap<String, ByGroup>> {
        let mut found = BTreeMap::<_, ByGroup>::new();
        let Some(any_group) = groups.first() else {
            return Ok(found);
        };
        let requests = Requests {
            client: Group::open(&self.settings, any_group)?.client,
        };
        let mut brokers = brokers(&requests)?;
        let mut coordinators = self
            .coordinators
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        // A read of one group says nothing of which others still exist.
        if groups.len() > 1 {
            let asked: BTreeSet<_> = groups.iter().collect();
            coordinators.retain(|group, _| asked.contains(group));
        }
        for group in groups {
            brokers.sort_by_key(|broker| coordinators.get(group) != Some(broker));
            let (coordinator, offsets) = ask_in_turn(&requests, &mut brokers, group)?;
            coordinators.insert(group.clone(), coordinator);
            for (TopicPartition { topic, partition }, offset) in offsets {
                found
                    .entry(topic)
                    .or_default()
                    .entry(group.clone())
                    .or_default()
                    .insert(partition, offset);
            }
        }
        Ok(found)
    }
}

pub fn list_groups(requests: &Requests) -> Result<Vec<String>> {
    // SAFETY: the listings are read while the reply lives.
    unsafe {
        let reply = requests.request(
            Action::ListGroups,
            Operation::RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPS,
            |client, options, queue| sys::rd_kafka_ListConsumerGroups(client, options, queue),
        )?;
        // Otherwise one broker's new groups would be left out in silence.
        let errors = ffi::array(|count| {
            sys::rd_kafka_ListConsumerGroups_result_errors(reply.pointer, count)
        });
        if let Some(refusal) = errors.first().and_then(|error| ffi::refusal(*error)) {
            return Err(requests.refused(Action::ListGroups, refusal));
        }
        let listings =
            ffi::array(|count| sys::rd_kafka_ListConsumerGroups_result_valid(reply.pointer, count));
        Ok(listings
            .into_iter()
            .map(|listing| ffi::text(sys::rd_kafka_ConsumerGroupListing_group_id(listing)))
            .collect())
    }
}

fn brokers(requests: &Requests) -> Result<Vec<i32>> {
    super::client::serve(&requests.client)?;
    let metadata = requests
        .client
        .fetch_metadata(Some(ANY_TOPIC), REQUEST_TIMEOUT)
        .map_err(|error| requests.failed(Action::ListGroups, error))?;
    Ok(metadata
        .brokers()
        .iter()
        .map(|broker| broker.id())
        .collect())
}

/// Gives the broker that answered, and its answer. One that is silent is taken out of `brokers`.
fn ask_in_turn(requests: &Requests, brokers: &mut Vec<i32>, group: &str) -> Result<(i32, Offsets)> {
    let mut last = Refusal {
        code: Code::CoordinatorNotAvailable,
        words: None,
    };
    for broker in brokers.clone() {
        match ask(requests, broker, group)? {
            Ok(offsets) => return Ok((broker, offsets)),
            Err(refusal) if refusal.code == Code::NotCoordinator => {}
            Err(refusal) if refusal.is_silence() => {
                brokers.retain(|other| *other != broker);
                last = refusal;
            }
            Err(refusal) => return Err(requests.refused(Action::ReadGroup(group), refusal)),
        }
    }
    Err(requests.refused(Action::ReadGroup(group), last))
}

fn ask(
    requests: &Requests,
    broker: i32,
    group: &str,
) -> Result<std::result::Result<Offsets, Refusal>> {
    let name = ffi::c_string(group)?;
    // SAFETY: the request copies its argument, and the results are read while the reply lives.
    unsafe {
        let reply = requests.exchange(
            Operation::RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPOFFSETS,
            |client, options, queue| {
                let mut unused = [0; 64];
                sys::rd_kafka_AdminOptions_set_broker(
                    options,
                    broker,
                    unused.as_mut_ptr(),
                    unused.len(),
                );
                let mut all_partitions =
                    sys::rd_kafka_ListConsumerGroupOffsets_new(name.as_ptr(), std::ptr::null());
                sys::rd_kafka_ListConsumerGroupOffsets(
                    client,
                    &mut all_partitions,
                    1,
                    options,
                    queue,
                );
                sys::rd_kafka_ListConsumerGroupOffsets_destroy(all_partitions);
            },
        )?;
        Ok(reply.map(|reply| {
            ffi::array(|count| {
                sys::rd_kafka_ListConsumerGroupOffsets_result_groups(reply.pointer, count)
            })
            .into_iter()
            .filter_map(|result| sys::rd_kafka_group_result_partitions(result).as_ref())
            .flat_map(|list| {
                (0..list.cnt as usize).filter_map(|at| offset_of(&*list.elems.add(at)))
            })
            .collect()
        }))
    }
}
