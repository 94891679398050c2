//! Writes records in transactions.

use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka_sys::{self as sys, rd_kafka_vtype_t as Field, rd_kafka_vu_s__bindgen_ty_1 as Content};

use super::action::Action;
use super::ffi::{self, Owned, Refusal};
use super::groups::{Group, partition_list};
use super::interface::{Committed, Sink, TopicPartition};
use super::producer::{Producer, Step};
use super::settings::KafkaSettings;
use super::{client, zero_timestamp};
use crate::error::{Error, Result, invalid};
use crate::table::Record;

const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(60);

const LARGEST_BATCH: usize = 4000;
/// Half the queue, for the batches that are filling. If it were full before any of them, all would linger.
const FILLING: usize = 10_000;
const DEFAULTS: &[(&str, &str)] = &[
    ("message.max.bytes", "104857600"),
    // It bounds memory, yet must hold the largest record.
    ("queue.buffering.max.kbytes", "102400"),
    ("compression.type", "lz4"),
    // librdkafka spins while a record that has lingered this long waits behind a request. So the queue is kept
    // short enough to drain sooner, yet holds a whole batch for each partition that is being written.
    ("linger.ms", "250"),
    ("queue.buffering.max.messages", "20000"),
    ("delivery.report.only.error", "true"),
];

struct TopicHandle {
    name: CString,
    handle: Owned<sys::rd_kafka_topic_t>,
}

/// The fields are dropped in this order, and a topic must go before its producer.
pub struct SinkClient {
    /// The one that was last written to. Looking it up for each record takes a lock that the client's threads share.
    topic: Option<TopicHandle>,
    producer: Arc<Producer>,
    group: Group,
    in_transaction: bool,
}

impl SinkClient {
    pub fn connect(
        settings: &KafkaSettings,
        transactional_id: &str,
        spread: Option<usize>,
    ) -> Result<SinkClient> {
        let batch = spread
            .map_or(LARGEST_BATCH, |partitions| {
                (FILLING / partitions.max(1)).clamp(1, LARGEST_BATCH)
            })
            .to_string();
        let defaults = [DEFAULTS, &[("batch.num.messages", batch.as_str())]].concat();
        let required = [
            ("transactional.id", transactional_id),
            ("allow.auto.create.topics", "false"),
        ];
        let sink = SinkClient {
            topic: None,
            producer: Arc::new(client::create(
                settings,
                settings.config(&defaults, &required),
            )?),
            group: Group::open(settings, transactional_id)?,
            in_transaction: false,
        };
        client::renew_token(&sink.producer.client)?;
        // With no broker connected yet, librdkafka would look for the coordinator only half a second later.
        sink.producer
            .client
            .fetch_cluster_id(Duration::from_secs(1));
        sink.transact(sink.transacting(), Step::Initialize)?;
        Ok(sink)
    }

    fn transacting(&self) -> Action<'_> {
        Action::Transact(&self.group.name)
    }

    fn transact(&self, action: Action, step: Step) -> Result<()> {
        self.producer
            .transact(step, TRANSACTION_TIMEOUT)
            .map_err(|refusal| self.refused(action, refusal))
    }

    fn refused(&self, action: Action, refusal: Refusal) -> Error {
        self.serve();
        self.earlier_failure(action)
            .unwrap_or_else(|| self.producer.client.context().refused(action, refusal))
    }

    /// Being shut out fails every record, and a refused record fails the transaction. The first cause explains most.
    fn earlier_failure(&self, action: Action) -> Option<Error> {
        let context = self.producer.client.context();
        if let Some((code, words)) = self.producer.client.fatal_error() {
            return Some(context.refused(action, Refusal::new(code, words)));
        }
        let (topic, mut refusal) = context.take_delivery_error()?;
        // A transaction that has failed drops its records, and tells why to whoever tries to begin another.
        if refusal.code == Code::PurgeQueue && self.in_transaction {
            refusal = self
                .producer
                .transact(Step::Begin, Duration::ZERO)
                .err()
                .unwrap_or(refusal);
        }
        Some(context.refused(Action::Write(&topic), refusal))
    }

    fn begin(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.in_transaction, true) {
            client::renew_token(&self.producer.client)?;
            self.transact(self.transacting(), Step::Begin)?;
        }
        Ok(())
    }

    fn handle_of(&mut self, name: &CStr) -> Result<*mut sys::rd_kafka_topic_t> {
        if let Some(topic) = self.topic.as_ref().filter(|topic| *topic.name == *name) {
            return Ok(topic.handle.pointer);
        }
        // SAFETY: the name is copied, and the producer outlives the handle.
        let handle = unsafe {
            let handle = sys::rd_kafka_topic_new(
                self.producer.client.native_ptr(),
                name.as_ptr(),
                std::ptr::null_mut(),
            );
            Owned::new(handle, sys::rd_kafka_topic_destroy)
        };
        let handle = handle.ok_or_else(|| invalid!("{name:?} cannot be the name of a topic"))?;
        Ok(self
            .topic
            .insert(TopicHandle {
                name: name.into(),
                handle,
            })
            .handle
            .pointer)
    }

    fn try_send(
        &self,
        rkt: *mut sys::rd_kafka_topic_t,
        partition: i32,
        record: &Record,
    ) -> Option<Refusal> {
        let start = |bytes: &Option<bytes::Bytes>| {
            bytes
                .as_ref()
                .map_or(std::ptr::null(), |bytes| bytes.as_ptr())
        };
        let length = |bytes: &Option<bytes::Bytes>| bytes.as_ref().map_or(0, bytes::Bytes::len);
        let memory = |bytes| Content {
            mem: sys::rd_kafka_vu_s__bindgen_ty_1__bindgen_ty_1 {
                ptr: start(bytes).cast_mut().cast(),
                size: length(bytes),
            },
        };
        // SAFETY: everything that is pointed to outlives the calls, which copy it. The headers pass to the producer
        // when it accepts the record, and are destroyed here when it does not.
        unsafe {
            let headers = sys::rd_kafka_headers_new(record.headers.len());
            for header in &record.headers {
                let (name, value) = (&header.key, &header.value);
                sys::rd_kafka_header_add(
                    headers,
                    name.as_ptr().cast(),
                    name.len() as isize,
                    start(value).cast(),
                    length(value) as isize,
                );
            }
            let field = |vtype, u| sys::rd_kafka_vu_t { vtype, u };
            let timestamp = zero_timestamp::disguise(record.timestamp);
            let fields = [
                field(Field::RD_KAFKA_VTYPE_RKT, Content { rkt }),
                field(Field::RD_KAFKA_VTYPE_PARTITION, Content { i32_: partition }),
                field(
                    Field::RD_KAFKA_VTYPE_MSGFLAGS,
                    Content {
                        i: sys::RD_KAFKA_MSG_F_COPY,
                    },
                ),
                field(Field::RD_KAFKA_VTYPE_KEY, memory(&record.key)),
                field(Field::RD_KAFKA_VTYPE_VALUE, memory(&record.value)),
                field(Field::RD_KAFKA_VTYPE_TIMESTAMP, Content { i64_: timestamp }),
                field(Field::RD_KAFKA_VTYPE_HEADERS, Content { headers }),
            ];
            let refusal = ffi::take_refusal(sys::rd_kafka_produceva(
                self.producer.client.native_ptr(),
                fields.as_ptr(),
                fields.len(),
            ));
            if refusal.is_some() {
                sys::rd_kafka_headers_destroy(headers);
            }
            refusal
        }
    }
}

impl Sink for SinkClient {
    fn committed(&self, partitions: &[TopicPartition]) -> Result<Committed> {
        self.group.committed(partitions)
    }

    fn send(&mut self, topic: &CStr, partition: i32, record: &Record) -> Result<()> {
        self.begin()?;
        let handle = self.handle_of(topic)?;
        loop {
            match self.try_send(handle, partition, record) {
                None => return zero_timestamp::check(),
                Some(refusal) if refusal.code == Code::QueueFull => {
                    self.producer.serve(Duration::from_millis(2))
                }
                Some(refusal) => {
                    return Err(self.refused(Action::Write(&topic.to_string_lossy()), refusal));
                }
            }
        }
    }

    fn serve(&self) {
        self.producer.serve(Duration::ZERO);
    }

    fn flush(&self) -> Result<()> {
        let deadline = std::time::Instant::now() + 2 * TRANSACTION_TIMEOUT;
        while !self.producer.drain(Duration::from_millis(50)) {
            if std::time::Instant::now() > deadline {
                return Err(self.refused(
                    self.transacting(),
                    Refusal {
                        code: Code::OperationTimedOut,
                        words: None,
                    },
                ));
            }
        }
        self.earlier_failure(self.transacting()).map_or(Ok(()), Err)
    }

    fn commit(&mut self, offsets: &Committed) -> Result<()> {
        self.begin()?;
        self.flush()?;
        let action = Action::Commit(&self.group.name);
        let list = partition_list(offsets)
            .map_err(|error| self.producer.client.context().failed(action, error))?;
        self.producer
            .add_offsets(list, self.group.client.client(), TRANSACTION_TIMEOUT / 2)
            .map_err(|refusal| self.refused(action, refusal))?;
        self.transact(action, Step::Commit)?;
        self.in_transaction = false;
        Ok(())
    }
}

impl Drop for SinkClient {
    /// An open transaction would hold the topic's other readers back until it timed out.
    fn drop(&mut self) {
        if self.in_transaction {
            self.producer.drop_unsent();
            self.flush().ok();
            if let Err(refusal) = self.producer.transact(Step::Abort, Duration::from_secs(5)) {
                tracing::debug!("while aborting a transaction: {}", refusal.code);
            }
        }
    }
}
