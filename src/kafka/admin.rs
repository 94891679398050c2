//! Admin requests, and those about offsets.

use super::action::Action;
use std::collections::BTreeMap;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};
use rdkafka_sys::{
    self as sys, rd_kafka_IsolationLevel_t as Isolation, rd_kafka_admin_op_t as Operation,
};

use super::client::{self, ClientCallbacks, REQUEST_TIMEOUT};
use super::ffi::{self, Owned, Refusal};
use super::interface::{Admin, ByGroup, Position, TopicPartition};
use super::settings::KafkaSettings;
use crate::error::{Error, Result, failure};

pub struct AdminClient {
    pub(super) client: BaseConsumer<ClientCallbacks>,
}

impl AdminClient {
    pub fn connect(settings: &KafkaSettings) -> Result<AdminClient> {
        Ok(AdminClient {
            client: client::create(
                settings,
                settings.config(&[], &[("allow.auto.create.topics", "false")]),
            )?,
        })
    }

    pub(super) fn refused(&self, action: Action, refusal: Refusal) -> Error {
        self.client.context().refused(action, refusal)
    }

    pub(super) fn failed(&self, action: Action, error: KafkaError) -> Error {
        client::serve(&self.client)
            .err()
            .unwrap_or_else(|| self.client.context().failed(action, error))
    }

    /// Has `send` make a request with the client, the options and the reply queue, and gives the reply.
    pub(super) fn request(
        &self,
        action: Action,
        operation: Operation,
        send: impl FnOnce(
            *mut sys::rd_kafka_t,
            *mut sys::rd_kafka_AdminOptions_t,
            *mut sys::rd_kafka_queue_t,
        ),
    ) -> Result<Owned<sys::rd_kafka_event_t>> {
        client::serve(&self.client)?;
        let handle = self.client.client().native_ptr();
        // SAFETY: the client outlives the options and the queue, and each object has one owner.
        unsafe {
            let options = Owned::new(
                sys::rd_kafka_AdminOptions_new(handle, operation),
                sys::rd_kafka_AdminOptions_destroy,
            );
            let queue = Owned::new(sys::rd_kafka_queue_new(handle), sys::rd_kafka_queue_destroy);
            let (options, queue) = options
                .zip(queue)
                .ok_or_else(|| failure!(Environment, "cannot {action}: out of memory"))?;
            let mut unused = [0; 64];
            let millis = REQUEST_TIMEOUT.as_millis() as i32;
            sys::rd_kafka_AdminOptions_set_request_timeout(
                options.pointer,
                millis,
                unused.as_mut_ptr(),
                unused.len(),
            );
            send(handle, options.pointer, queue.pointer);
            let reply = Owned::new(
                sys::rd_kafka_queue_poll(queue.pointer, 2 * millis),
                sys::rd_kafka_event_destroy,
            );
            client::serve(&self.client)?;
            let reply = reply.ok_or_else(|| {
                self.refused(
                    action,
                    Refusal {
                        code: Code::OperationTimedOut,
                        words: None,
                    },
                )
            })?;
            match ffi::coded(
                sys::rd_kafka_event_error(reply.pointer),
                sys::rd_kafka_event_error_string(reply.pointer),
            ) {
                Some(refusal) => Err(self.refused(action, refusal)),
                None => Ok(reply),
            }
        }
    }

    fn offsets_of_group(&self, group: &str) -> Result<Vec<(TopicPartition, i64)>> {
        let name = ffi::c_string(group)?;
        // SAFETY: the request copies its argument, and the results are read while the reply lives.
        unsafe {
            let reply = self.request(
                Action::ReadGroup(group),
                Operation::RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPOFFSETS,
                |client, options, queue| {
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
            let results = ffi::array(|count| {
                sys::rd_kafka_ListConsumerGroupOffsets_result_groups(reply.pointer, count)
            });
            let lists = results
                .into_iter()
                .filter_map(|result| sys::rd_kafka_group_result_partitions(result).as_ref());
            Ok(lists
                .flat_map(|list| {
                    (0..list.cnt as usize).filter_map(|at| offset_of(&*list.elems.add(at)))
                })
                .collect())
        }
    }
}

impl Admin for AdminClient {
    fn offsets(
        &self,
        partitions: &[TopicPartition],
        position: Position,
    ) -> Result<BTreeMap<TopicPartition, i64>> {
        if partitions.is_empty() {
            return Ok(BTreeMap::new());
        }
        let (offset, isolation) = match position {
            Position::Earliest => (
                Offset::Beginning,
                Isolation::RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED,
            ),
            Position::LastStable => (
                Offset::End,
                Isolation::RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED,
            ),
            Position::HighWatermark => (
                Offset::End,
                Isolation::RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED,
            ),
        };
        let mut list = TopicPartitionList::with_capacity(partitions.len());
        for TopicPartition { topic, partition } in partitions {
            list.add_partition(topic, *partition)
                .set_offset(offset)
                .map_err(|error| self.failed(Action::ListOffsets, error))?;
        }
        // SAFETY: the request copies the list, and the results are read while the reply lives.
        unsafe {
            let reply = self.request(
                Action::ListOffsets,
                Operation::RD_KAFKA_ADMIN_OP_LISTOFFSETS,
                |client, options, queue| {
                    ffi::take_refusal(sys::rd_kafka_AdminOptions_set_isolation_level(
                        options, isolation,
                    ));
                    sys::rd_kafka_ListOffsets(client, list.ptr(), options, queue);
                },
            )?;
            let results =
                ffi::array(|count| sys::rd_kafka_ListOffsets_result_infos(reply.pointer, count));
            Ok(results
                .into_iter()
                .filter_map(|info| {
                    offset_of(&*sys::rd_kafka_ListOffsetsResultInfo_topic_partition(info))
                })
                .collect())
        }
    }

    fn group_offsets(&self, wanted: &dyn Fn(&str) -> bool) -> Result<BTreeMap<String, ByGroup>> {
        // SAFETY: the listings are read while the reply lives.
        let groups: Vec<String> = unsafe {
            let send = |client, options: *mut _, queue| {
                sys::rd_kafka_ListConsumerGroups(client, options, queue)
            };
            let reply = self.request(
                Action::ListGroups,
                Operation::RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPS,
                send,
            )?;
            // A listing that lacks one broker's groups would make the archive forget them.
            let errors = ffi::array(|count| {
                sys::rd_kafka_ListConsumerGroups_result_errors(reply.pointer, count)
            });
            if let Some(refusal) = errors.first().and_then(|error| ffi::refusal(*error)) {
                return Err(self.refused(Action::ListGroups, refusal));
            }
            let listings = ffi::array(|count| {
                sys::rd_kafka_ListConsumerGroups_result_valid(reply.pointer, count)
            });
            listings
                .into_iter()
                .map(|listing| ffi::text(sys::rd_kafka_ConsumerGroupListing_group_id(listing)))
                .collect()
        };
        let mut found = BTreeMap::<_, BTreeMap<_, BTreeMap<_, _>>>::new();
        for group in groups.iter().filter(|group| wanted(group)) {
            for (TopicPartition { topic, partition }, offset) in self.offsets_of_group(group)? {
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

/// # Safety
/// The entry's topic is a C string.
unsafe fn offset_of(entry: &sys::rd_kafka_topic_partition_t) -> Option<(TopicPartition, i64)> {
    let known = Code::from(entry.err) == Code::NoError && entry.offset >= 0;
    // SAFETY: as the caller promises.
    let topic = known.then(|| unsafe { ffi::text(entry.topic) })?;
    Some((
        TopicPartition {
            topic,
            partition: entry.partition,
        },
        entry.offset,
    ))
}
