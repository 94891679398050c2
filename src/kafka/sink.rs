//! Writes records in transactions.

use super::action::Action;
use super::zero_timestamp;
use std::ffi::CStr;
use std::time::Duration;

use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::producer::{BaseProducer, Producer};
use rdkafka_sys::{self as sys, rd_kafka_vtype_t as Field, rd_kafka_vu_s__bindgen_ty_1 as Content};

use super::client::{self, ClientCallbacks};
use super::ffi::{self, Refusal};
use super::groups::{Group, partition_list};
use super::interface::{Committed, Sink, TopicPartition};
use super::settings::KafkaSettings;
use crate::error::{Error, Result, failure};
use crate::table::Record;

const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(60);

const DEFAULTS: &[(&str, &str)] = &[
    ("message.max.bytes", "104857600"),
    // It bounds memory, yet must hold the largest record.
    ("queue.buffering.max.kbytes", "102400"),
    ("compression.type", "lz4"),
    // librdkafka spins while a record that has lingered this long waits behind a request. So the queue is kept
    // short enough to drain sooner, yet holds a whole batch for each partition that is being written.
    ("linger.ms", "250"),
    ("queue.buffering.max.messages", "20000"),
    ("batch.num.messages", "4000"),
    ("delivery.report.only.error", "true"),
];

pub struct SinkClient {
    producer: BaseProducer<ClientCallbacks>,
    group: Group,
    in_transaction: bool,
}

impl SinkClient {
    pub fn connect(settings: &KafkaSettings, transactional_id: &str) -> Result<SinkClient> {
        let required = [
            ("transactional.id", transactional_id),
            ("allow.auto.create.topics", "false"),
        ];
        let sink = SinkClient {
            producer: client::create(settings, settings.config(DEFAULTS, &required))?,
            group: Group::open(settings, transactional_id)?,
            in_transaction: false,
        };
        zero_timestamp::install(&sink.producer)?;
        client::renew_token(sink.producer.client())?;
        sink.check(
            Action::Transact(transactional_id),
            sink.producer.init_transactions(TRANSACTION_TIMEOUT),
        )?;
        Ok(sink)
    }

    fn transacting(&self) -> Action<'_> {
        Action::Transact(&self.group.name)
    }

    fn check(&self, action: Action, result: KafkaResult<()>) -> Result<()> {
        result.map_err(|error| self.failed(action, error))
    }

    /// The first record that was refused explains more than the transaction that failed because of it.
    fn failed(&self, action: Action, error: KafkaError) -> Error {
        self.serve();
        let context = self.producer.context();
        match (
            self.producer.client().fatal_error(),
            context.take_delivery_error(),
        ) {
            (Some((code, words)), _) => context.refused(action, Refusal::new(code, words)),
            (None, delivery) => delivery.unwrap_or_else(|| context.failed(action, error)),
        }
    }

    fn begin(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.in_transaction, true) {
            client::renew_token(self.producer.client())?;
            self.check(self.transacting(), self.producer.begin_transaction())?;
        }
        Ok(())
    }

    fn try_send(&self, topic: &CStr, partition: i32, record: &Record) -> Option<Refusal> {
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
            let fields = [
                (
                    Field::RD_KAFKA_VTYPE_TOPIC,
                    Content {
                        cstr: topic.as_ptr(),
                    },
                ),
                (Field::RD_KAFKA_VTYPE_PARTITION, Content { i32_: partition }),
                (
                    Field::RD_KAFKA_VTYPE_MSGFLAGS,
                    Content {
                        i: sys::RD_KAFKA_MSG_F_COPY,
                    },
                ),
                (Field::RD_KAFKA_VTYPE_KEY, memory(&record.key)),
                (Field::RD_KAFKA_VTYPE_VALUE, memory(&record.value)),
                (
                    Field::RD_KAFKA_VTYPE_TIMESTAMP,
                    Content {
                        i64_: zero_timestamp::disguise(record.timestamp),
                    },
                ),
                (Field::RD_KAFKA_VTYPE_HEADERS, Content { headers }),
            ];
            let fields = fields.map(|(vtype, u)| sys::rd_kafka_vu_t { vtype, u });
            let refusal = ffi::take_refusal(sys::rd_kafka_produceva(
                self.producer.client().native_ptr(),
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
        loop {
            match self.try_send(topic, partition, record) {
                None => return zero_timestamp::check(),
                Some(Refusal {
                    code: Code::QueueFull,
                    ..
                }) => self.producer.poll(Duration::from_millis(2)),
                Some(Refusal { code, .. }) => {
                    return Err(self.failed(
                        Action::Write(&topic.to_string_lossy()),
                        KafkaError::MessageProduction(code),
                    ));
                }
            }
        }
    }

    fn serve(&self) {
        (0..client::waiting_events(self.producer.client()))
            .for_each(|_| self.producer.poll(Duration::ZERO));
    }

    fn flush(&self) -> Result<()> {
        let deadline = std::time::Instant::now() + 2 * TRANSACTION_TIMEOUT;
        while self.producer.in_flight_count() > 0 {
            if std::time::Instant::now() > deadline {
                return Err(self.failed(
                    self.transacting(),
                    KafkaError::Flush(Code::OperationTimedOut),
                ));
            }
            // SAFETY: the producer is live. Unlike the crate's flush, this call keeps the last batches from lingering.
            unsafe { sys::rd_kafka_flush(self.producer.client().native_ptr(), 50) };
            self.serve();
        }
        // A producer that has been shut out fails every record, and that is the cause to give.
        let fatal = self.producer.client().fatal_error().map(|(code, words)| {
            self.producer
                .context()
                .refused(self.transacting(), Refusal::new(code, words))
        });
        fatal
            .or(self.producer.context().take_delivery_error())
            .map_or(Ok(()), Err)
    }

    fn commit(&mut self, offsets: &Committed) -> Result<()> {
        self.begin()?;
        self.flush()?;
        let membership = self
            .group
            .client
            .group_metadata()
            .ok_or_else(|| failure!(Environment, "the group has no metadata"))?;
        let action = Action::Commit(&self.group.name);
        let list = partition_list(offsets).map_err(|error| self.failed(action, error))?;
        self.check(
            action,
            again(|| {
                self.producer
                    .send_offsets_to_transaction(&list, &membership, TRANSACTION_TIMEOUT)
            }),
        )?;
        self.check(
            action,
            again(|| self.producer.commit_transaction(TRANSACTION_TIMEOUT)),
        )?;
        self.in_transaction = false;
        Ok(())
    }
}

/// Goes on with a step that timed out, as it may while a coordinator moves.
fn again(step: impl Fn() -> KafkaResult<()>) -> KafkaResult<()> {
    match step() {
        Err(KafkaError::Transaction(error)) if error.is_retriable() => step(),
        outcome => outcome,
    }
}

impl Drop for SinkClient {
    /// An open transaction would hold the topic's other readers back until it timed out.
    fn drop(&mut self) {
        if self.in_transaction {
            self.producer
                .purge(rdkafka::producer::PurgeConfig::default().queue());
            if let Err(error) = self.flush().and(self.check(
                self.transacting(),
                self.producer.abort_transaction(Duration::from_secs(5)),
            )) {
                tracing::debug!("while aborting a transaction: {error}");
            }
        }
    }
}
