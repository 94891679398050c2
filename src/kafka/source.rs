//! Reads partitions through librdkafka's simple consumer, which needs no group.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{CStr, c_char};
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{Offset, TopicPartitionList};
use rdkafka_sys::{self as sys, rd_kafka_timestamp_type_t as TimestampType};

use super::action::Action;
use super::client::{self, ClientCallbacks};
use super::ffi::{self, Owned, Refusal, bytes, c_string};
use super::interface::{Batch, LogStorage, Polled, Source};
use super::settings::KafkaSettings;
use crate::error::{Result, failure};
use crate::support::cores;
use crate::table::RecordRef;

const BATCH: usize = 1000;

/// Bounds what librdkafka holds in memory, however many partitions there are.
const DEFAULTS: &[(&str, &str)] = &[
    ("queued.max.messages.kbytes", "16384"),
    ("fetch.max.bytes", "4194304"),
    ("fetch.queue.backoff.ms", "5"),
];
const REQUIRED: &[(&str, &str)] = &[
    ("isolation.level", "read_committed"),
    ("auto.offset.reset", "error"),
    ("enable.auto.commit", "false"),
    ("auto.commit.enable", "false"),
    ("enable.partition.eof", "true"),
    ("check.crcs", "true"),
    ("allow.auto.create.topics", "false"),
];

/// The fields are dropped in this order, and the client must be last.
pub struct SourceClient {
    topics: HashMap<String, (Owned<sys::rd_kafka_topic_t>, BTreeSet<i32>)>,
    queue: Owned<sys::rd_kafka_queue_t>,
    client: BaseConsumer<ClientCallbacks>,
}

struct Messages<'a> {
    messages: Vec<Owned<sys::rd_kafka_message_t>>,
    context: &'a ClientCallbacks,
}

impl SourceClient {
    pub fn connect(settings: &KafkaSettings, storage: LogStorage) -> Result<SourceClient> {
        // A partition's end shows only after this wait, so it is short unless the broker may need it.
        let wait = if storage == LogStorage::Tiered {
            "10000"
        } else {
            "200"
        };
        let mut config = settings.config(
            &[DEFAULTS, &[("fetch.wait.max.ms", wait)]].concat(),
            REQUIRED,
        );
        // librdkafka refuses a fetch size below the message size, which a user may have raised for restores.
        if config.get("message.max.bytes").is_some()
            && !settings.properties.contains_key("fetch.max.bytes")
        {
            config.remove("fetch.max.bytes");
        }
        let client: BaseConsumer<ClientCallbacks> = client::create(settings, config)?;
        // SAFETY: the client outlives the queue.
        let queue = unsafe {
            Owned::new(
                sys::rd_kafka_queue_new(client.client().native_ptr()),
                sys::rd_kafka_queue_destroy,
            )
        };
        Ok(SourceClient {
            topics: HashMap::new(),
            queue: queue.ok_or_else(|| failure!(Environment, "out of memory"))?,
            client,
        })
    }

    /// A seek with an epoch drops what was fetched, and asks the leader where that epoch ended before it goes on.
    fn validate(&self, topic: &str, partition: i32, offset: i64, leader_epoch: i32) -> Result<()> {
        let failed = |error| {
            self.client
                .context()
                .failed(Action::Read(topic, partition), error)
        };
        let mut list = TopicPartitionList::with_capacity(1);
        list.add_partition_offset(topic, partition, Offset::Offset(offset))
            .map_err(failed)?;
        // SAFETY: the list has one element.
        unsafe {
            sys::rd_kafka_topic_partition_set_leader_epoch((*list.ptr()).elems, leader_epoch)
        };
        let sought = self
            .client
            .seek_partitions(list, client::REQUEST_TIMEOUT)
            .map_err(failed)?;
        sought
            .elements()
            .iter()
            .try_for_each(|one| one.error())
            .map_err(failed)
    }

    fn take(&self, patience: Duration) -> Option<Owned<sys::rd_kafka_message_t>> {
        // SAFETY: the queue is live, and the message that it gives becomes ours.
        unsafe {
            Owned::new(
                sys::rd_kafka_consume_queue(self.queue.pointer, patience.as_millis() as i32),
                sys::rd_kafka_message_destroy,
            )
        }
    }
}

impl Source for SourceClient {
    fn start(
        &mut self,
        topic: &str,
        partition: i32,
        offset: i64,
        leader_epoch: Option<i32>,
    ) -> Result<()> {
        let failed = || {
            failure!(
                BrokerUnavailable,
                "cannot start reading partition {partition} of `{topic}`"
            )
        };
        if !self.topics.contains_key(topic) {
            // SAFETY: the name is copied, and the client outlives the handle.
            let handle = unsafe {
                let handle = sys::rd_kafka_topic_new(
                    self.client.client().native_ptr(),
                    c_string(topic)?.as_ptr(),
                    std::ptr::null_mut(),
                );
                Owned::new(handle, sys::rd_kafka_topic_destroy)
            };
            self.topics
                .insert(topic.into(), (handle.ok_or_else(failed)?, BTreeSet::new()));
        }
        let (handle, started) = self.topics.get_mut(topic).ok_or_else(failed)?;
        // SAFETY: both objects are live.
        let code = unsafe {
            sys::rd_kafka_consume_start_queue(handle.pointer, partition, offset, self.queue.pointer)
        };
        started.extend((code == 0).then_some(partition));
        match (code, leader_epoch) {
            (0, Some(epoch)) => self.validate(topic, partition, offset, epoch),
            (0, None) => Ok(()),
            _ => Err(failed()),
        }
    }

    fn stop(&mut self, topic: &str, partition: i32) {
        let Some((handle, started)) = self.topics.get_mut(topic) else {
            return;
        };
        if started.remove(&partition) {
            // SAFETY: the handle is live, and the partition was started.
            unsafe { sys::rd_kafka_consume_stop(handle.pointer, partition) };
        }
        if started.is_empty() {
            self.topics.remove(topic);
        }
    }

    fn serve(&self) -> Result<()> {
        client::serve(&self.client)
    }

    fn poll(&mut self, patience: Duration, most_bytes: usize) -> Box<dyn Batch + '_> {
        let (deadline, mut messages, mut taken) = (Instant::now() + patience, Vec::new(), 0);
        while messages.len() < BATCH && taken < most_bytes {
            // Reading the clock for each message would cost more than taking it.
            let waited = || self.take(deadline.saturating_duration_since(Instant::now()));
            let Some(message) = self.take(Duration::ZERO).or_else(waited) else {
                break;
            };
            // SAFETY: an owned message is not null.
            taken += unsafe { (*message.pointer).len + (*message.pointer).key_len };
            messages.push(message);
        }
        for message in &messages {
            // SAFETY: a message's payload is null, or as long as it says.
            cores::preload(
                unsafe { bytes((*message.pointer).payload, (*message.pointer).len) }
                    .unwrap_or_default(),
            );
        }
        Box::new(Messages {
            messages,
            context: self.client.context(),
        })
    }
}

impl Drop for SourceClient {
    fn drop(&mut self) {
        for (handle, started) in self.topics.values() {
            for partition in started {
                // SAFETY: the handle is live, and the partition was started.
                unsafe { sys::rd_kafka_consume_stop(handle.pointer, *partition) };
            }
        }
    }
}

impl Batch for Messages<'_> {
    fn messages(&self) -> Box<dyn Iterator<Item = (&str, i32, Polled<'_>)> + '_> {
        Box::new(self.messages.iter().filter_map(|message| {
            // SAFETY: the batch owns the message, and all that is borrowed here lives as long as the message does.
            unsafe {
                let message = &*message.pointer;
                let topic = CStr::from_ptr(sys::rd_kafka_topic_name(message.rkt.as_ref()?))
                    .to_str()
                    .ok()?;
                let fetched = match Code::from(message.err) {
                    Code::NoError => {
                        let leader_epoch = Some(sys::rd_kafka_message_leader_epoch(message))
                            .filter(|epoch| *epoch >= 0);
                        record(message).map_or_else(Polled::Failed, |record| Polled::Record {
                            record,
                            leader_epoch,
                        })
                    }
                    Code::PartitionEOF => Polled::End(message.offset),
                    Code::AutoOffsetReset => {
                        why_reset(&ffi::text(sys::rd_kafka_message_errstr(message)))
                    }
                    Code::OffsetOutOfRange => Polled::Gone,
                    Code::UnknownTopicOrPartition | Code::UnknownPartition | Code::UnknownTopic => {
                        Polled::Gone
                    }
                    code => {
                        let refusal =
                            Refusal::new(code, ffi::text(sys::rd_kafka_message_errstr(message)));
                        Polled::Failed(
                            self.context
                                .refused(Action::Read(topic, message.partition), refusal),
                        )
                    }
                };
                Some((topic, message.partition, fetched))
            }
        }))
    }
}

/// librdkafka gives the offset of a cut only in its words.
fn why_reset(words: &str) -> Polled<'static> {
    let end = words
        .split_once("broker end offset is ")
        .and_then(|(_, rest)| rest.split(' ').next()?.parse::<i64>().ok());
    end.map_or(Polled::Gone, |end| Polled::Cut((end >= 0).then_some(end)))
}

/// # Safety
/// `message` is a fetched record.
unsafe fn record(message: &sys::rd_kafka_message_t) -> Result<RecordRef<'_>> {
    // SAFETY: a fetched record's pointers are null or point to as many bytes as its lengths say.
    unsafe {
        let mut kind = TimestampType::RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
        let timestamp = sys::rd_kafka_message_timestamp(message, &mut kind);
        let mut record = RecordRef {
            offset: message.offset,
            timestamp,
            timestamp_type: kind as i32 - 1,
            key: bytes(message.key, message.key_len),
            value: bytes(message.payload, message.len),
            headers: Vec::new(),
        };
        let mut headers = std::ptr::null_mut();
        match Code::from(sys::rd_kafka_message_headers(message, &mut headers)) {
            Code::NoError => {}
            Code::NoEnt => return Ok(record),
            code => {
                return Err(failure!(
                    BrokerRefused,
                    "the headers at offset {} cannot be read: {code}",
                    message.offset
                ));
            }
        }
        for position in 0..sys::rd_kafka_header_cnt(headers) {
            let (mut name, mut value, mut length) = (std::ptr::null(), std::ptr::null(), 0);
            sys::rd_kafka_header_get_all(headers, position, &mut name, &mut value, &mut length);
            record.headers.push((
                bytes(name.cast(), header_name_length(name)).unwrap_or_default(),
                bytes(value, length),
            ));
        }
        Ok(record)
    }
}

/// librdkafka hands a name over as a C string, which would cut it at a NUL. Its true length is in the header that
/// holds it: `struct { size_t serialized, value_size, name_size; char *value; char name[]; }`.
///
/// # Safety
/// `name` comes from `rd_kafka_header_get_all`, in the librdkafka version that Cargo.toml pins.
unsafe fn header_name_length(name: *const c_char) -> usize {
    // SAFETY: as the caller promises.
    unsafe { name.cast::<usize>().sub(2).read() }
}
