//! The admin client, and its requests about offsets.

use std::collections::BTreeMap;
use std::time::Instant;

use rdkafka::{Offset, TopicPartitionList};
use rdkafka_sys::{
    self as sys, rd_kafka_IsolationLevel_t as Isolation, rd_kafka_admin_op_t as Operation,
};

use super::action::Action;
use super::client::{self, REQUEST_TIMEOUT};
use super::ffi;
use super::group_offsets::{GroupOffsets, list_groups};
use super::interface::{Admin, ByGroup, Position, TopicPartition};
use super::requests::{Requests, offset_of};
use super::settings::KafkaSettings;
use crate::error::Result;

/// librdkafka compares each partition of a request with every other.
const PARTITIONS_PER_REQUEST: usize = 400;

pub struct AdminClient {
    pub(super) requests: Requests,
    group_offsets: GroupOffsets,
}

impl AdminClient {
    pub fn connect(settings: &KafkaSettings) -> Result<AdminClient> {
        let config = settings.config(&[], &[("allow.auto.create.topics", "false")]);
        Ok(AdminClient {
            requests: Requests {
                client: client::create(settings, config)?,
            },
            group_offsets: GroupOffsets::new(settings),
        })
    }

    fn list_offsets(
        &self,
        partitions: &[TopicPartition],
        position: Position,
    ) -> Result<BTreeMap<TopicPartition, i64>> {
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
                .map_err(|error| self.requests.failed(Action::ListOffsets, error))?;
        }
        // SAFETY: the request copies the list, and the results are read while the reply lives.
        unsafe {
            let reply = self.requests.request(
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
}

impl Admin for AdminClient {
    fn offsets(
        &self,
        partitions: &[TopicPartition],
        position: Position,
    ) -> Result<BTreeMap<TopicPartition, i64>> {
        let (began, mut rest, mut found) = (Instant::now(), partitions, BTreeMap::new());
        while !rest.is_empty() {
            // A broker that is silent would hold up each request in turn.
            let count = if began.elapsed() < REQUEST_TIMEOUT / 2 {
                PARTITIONS_PER_REQUEST.min(rest.len())
            } else {
                rest.len()
            };
            found.extend(self.list_offsets(rest.split_off(..count).unwrap_or_default(), position)?);
        }
        Ok(found)
    }

    fn groups(&self) -> Result<Vec<String>> {
        list_groups(&self.requests)
    }

    fn group_offsets(&self, groups: &[String]) -> Result<BTreeMap<String, ByGroup>> {
        self.group_offsets.read(groups)
    }
}
