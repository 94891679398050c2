//! A transactional producer.
//!
//! That of the `rdkafka` crate hides its configuration, to which [an interceptor](zero_timestamp) must be added.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use rdkafka::client::Client;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{ClientConfig, ClientContext, TopicPartitionList};
use rdkafka_sys as sys;

use super::client::ClientCallbacks;
use super::ffi::{self, Owned, Refusal};
use super::zero_timestamp;

pub struct Producer {
    pub client: Client<ClientCallbacks>,
}

#[derive(Clone, Copy)]
pub enum Step {
    Initialize,
    Begin,
    Commit,
    Abort,
}

impl FromClientConfigAndContext<ClientCallbacks> for Producer {
    fn from_config_and_context(
        config: &ClientConfig,
        context: ClientCallbacks,
    ) -> KafkaResult<Producer> {
        let native = config.create_native_config()?;
        zero_timestamp::install(&native);
        // Tokens are renewed by the clock, but librdkafka takes none unless their event is on.
        let events = sys::RD_KAFKA_EVENT_DR
            | sys::RD_KAFKA_EVENT_ERROR
            | sys::RD_KAFKA_EVENT_OAUTHBEARER_TOKEN_REFRESH;
        // SAFETY: the configuration is live.
        unsafe { sys::rd_kafka_conf_set_events(native.ptr(), events) };
        Ok(Producer {
            client: Client::new(config, native, sys::RDKafkaType::RD_KAFKA_PRODUCER, context)?,
        })
    }
}

impl Producer {
    /// A commit that times out, as it may while a coordinator moves, is taken up once more.
    pub fn transact(&self, step: Step, patience: Duration) -> Result<(), Refusal> {
        let (handle, millis) = (self.client.native_ptr(), patience.as_millis() as i32);
        // SAFETY: the producer is live, and the error that it gives becomes ours.
        let attempt = || unsafe {
            ffi::take_refusal(match step {
                Step::Initialize => sys::rd_kafka_init_transactions(handle, millis),
                Step::Begin => sys::rd_kafka_begin_transaction(handle),
                Step::Commit => sys::rd_kafka_commit_transaction(handle, millis),
                Step::Abort => sys::rd_kafka_abort_transaction(handle, millis),
            })
        };
        let refusal = match attempt() {
            Some(refusal)
                if matches!(step, Step::Commit) && refusal.code == Code::OperationTimedOut =>
            {
                attempt()
            }
            outcome => outcome,
        };
        refusal.map_or(Ok(()), Err)
    }

    /// Adds offsets of the consumer's group to the transaction.
    ///
    /// If the group's coordinator moves at the wrong moment, librdkafka waits for ever, whatever the timeout. So the call
    /// has a thread of its own, which is then left behind. The next producer shuts this one out.
    pub fn add_offsets(
        self: &Arc<Self>,
        offsets: TopicPartitionList,
        consumer: &Client<ClientCallbacks>,
        patience: Duration,
    ) -> Result<(), Refusal> {
        // SAFETY: the consumer is live, and gives a copy.
        let group = unsafe {
            Owned::new(
                sys::rd_kafka_consumer_group_metadata(consumer.native_ptr()),
                sys::rd_kafka_consumer_group_metadata_destroy,
            )
        };
        let (producer, (sender, answer)) = (self.clone(), mpsc::channel());
        let call = move || {
            let group = group
                .as_ref()
                .map_or(std::ptr::null_mut(), |group| group.pointer);
            // SAFETY: the thread owns the list and the group, which may be null, and keeps the producer alive.
            let refusal = unsafe {
                ffi::take_refusal(sys::rd_kafka_send_offsets_to_transaction(
                    producer.client.native_ptr(),
                    offsets.ptr(),
                    group,
                    patience.as_millis() as i32,
                ))
            };
            drop(producer);
            sender.send(refusal).ok();
        };
        std::thread::Builder::new()
            .spawn(call)
            .map_err(|error| Refusal::new(Code::Fail, error.to_string()))?;
        match answer.recv_timeout(patience + patience / 4) {
            Ok(refusal) => refusal.map_or(Ok(()), Err),
            Err(_) => Err(Refusal::new(
                Code::OperationTimedOut,
                "the group's coordinator did not answer".into(),
            )),
        }
    }

    /// Gives whether every record has been answered, and every event served.
    pub fn drain(&self, patience: Duration) -> bool {
        // SAFETY: the producer is live. While this call waits, the last batches do not linger.
        unsafe { sys::rd_kafka_flush(self.client.native_ptr(), patience.as_millis() as i32) };
        self.serve(Duration::ZERO);
        // SAFETY: the producer is live.
        unsafe { sys::rd_kafka_outq_len(self.client.native_ptr()) == 0 }
    }

    pub fn drop_unsent(&self) {
        // SAFETY: the producer is live.
        unsafe { sys::rd_kafka_purge(self.client.native_ptr(), sys::RD_KAFKA_PURGE_F_QUEUE) };
    }

    /// Hands the events to the client's callbacks. It waits this long for the first.
    pub fn serve(&self, patience: Duration) {
        let mut millis = patience.as_millis() as i32;
        // SAFETY: the producer is live, and the handle on its queue and each event have one owner.
        unsafe {
            let Some(queue) = Owned::new(
                sys::rd_kafka_queue_get_main(self.client.native_ptr()),
                sys::rd_kafka_queue_destroy,
            ) else {
                return;
            };
            while let Some(event) = Owned::new(
                sys::rd_kafka_queue_poll(queue.pointer, std::mem::take(&mut millis)),
                sys::rd_kafka_event_destroy,
            ) {
                self.pass_on(&event);
            }
        }
    }

    fn pass_on(&self, event: &Owned<sys::rd_kafka_event_t>) {
        let (context, event) = (self.client.context(), event.pointer);
        // SAFETY: each getter is that of the event's type, and what it gives is read while the event lives.
        unsafe {
            match sys::rd_kafka_event_type(event) {
                sys::RD_KAFKA_EVENT_DR => {
                    while let Some(record) = sys::rd_kafka_event_message_next(event).as_ref() {
                        if let Some(refusal) = ffi::coded(record.err, std::ptr::null()) {
                            context.note_undelivered(|| {
                                (ffi::text(sys::rd_kafka_topic_name(record.rkt)), refusal)
                            });
                        }
                    }
                }
                sys::RD_KAFKA_EVENT_ERROR => context.error(
                    KafkaError::Global(sys::rd_kafka_event_error(event).into()),
                    &ffi::text(sys::rd_kafka_event_error_string(event)),
                ),
                sys::RD_KAFKA_EVENT_LOG => {
                    let (mut facility, mut message, mut level) =
                        (std::ptr::null(), std::ptr::null(), 0);
                    sys::rd_kafka_event_log(event, &mut facility, &mut message, &mut level);
                    let level = if level == RDKafkaLogLevel::Debug as i32 {
                        RDKafkaLogLevel::Debug
                    } else {
                        RDKafkaLogLevel::Warning
                    };
                    context.log(level, &ffi::text(facility), &ffi::text(message));
                }
                _ => {}
            }
        }
    }
}
