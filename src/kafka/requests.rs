//! Sends one of librdkafka's admin requests, and waits for the reply.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka_sys::{self as sys, rd_kafka_admin_op_t as Operation};

use super::action::Action;
use super::client::{self, ClientCallbacks, REQUEST_TIMEOUT};
use super::ffi::{self, Owned, Refusal};
use super::interface::TopicPartition;
use crate::error::{Error, Result, failure};

/// Any one topic's metadata names all brokers, and is far smaller than that of all topics.
pub const ANY_TOPIC: &str = "__consumer_offsets";
const REFRESH_TIMEOUT: Duration = Duration::from_secs(1);

pub type Reply = Owned<sys::rd_kafka_event_t>;

pub struct Requests {
    pub client: BaseConsumer<ClientCallbacks>,
}

impl Requests {
    pub fn refused(&self, action: Action, refusal: Refusal) -> Error {
        self.client.context().refused(action, refusal)
    }

    pub fn failed(&self, action: Action, error: KafkaError) -> Error {
        client::serve(&self.client)
            .err()
            .unwrap_or_else(|| self.client.context().failed(action, error))
    }

    /// Has `send` make a request with the client, the options and the reply queue, and gives the reply.
    pub fn request(
        &self,
        action: Action,
        operation: Operation,
        send: impl FnOnce(
            *mut sys::rd_kafka_t,
            *mut sys::rd_kafka_AdminOptions_t,
            *mut sys::rd_kafka_queue_t,
        ),
    ) -> Result<Reply> {
        self.exchange(operation, send)?.map_err(|refusal| {
            if refusal.is_silence() {
                self.find_another_controller();
            }
            self.refused(action, refusal)
        })
    }

    /// librdkafka sends most requests to the broker that the last metadata called the controller, even once that is down.
    fn find_another_controller(&self) {
        if let Err(error) = self.client.fetch_metadata(Some(ANY_TOPIC), REFRESH_TIMEOUT) {
            tracing::debug!("no broker names a controller: {error}");
        }
    }

    /// As `request`, for a caller that acts on the code of a refusal.
    pub fn exchange(
        &self,
        operation: Operation,
        send: impl FnOnce(
            *mut sys::rd_kafka_t,
            *mut sys::rd_kafka_AdminOptions_t,
            *mut sys::rd_kafka_queue_t,
        ),
    ) -> Result<std::result::Result<Reply, Refusal>> {
        client::serve(&self.client)?;
        let handle = self.client.client().native_ptr();
        // SAFETY: the client outlives the options and the queue, and each object has one owner.
        unsafe {
            let options = Owned::new(
                sys::rd_kafka_AdminOptions_new(handle, operation),
                sys::rd_kafka_AdminOptions_destroy,
            );
            let queue = Owned::new(sys::rd_kafka_queue_new(handle), sys::rd_kafka_queue_destroy);
            let (options, queue) = options.zip(queue).ok_or_else(|| {
                failure!(Environment, "cannot make a Kafka request: out of memory")
            })?;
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
            let Some(reply) = reply else {
                return Ok(Err(Refusal {
                    code: Code::OperationTimedOut,
                    words: None,
                }));
            };
            let refusal = ffi::coded(
                sys::rd_kafka_event_error(reply.pointer),
                sys::rd_kafka_event_error_string(reply.pointer),
            );
            Ok(refusal.map_or(Ok(reply), Err))
        }
    }
}

/// # Safety
/// The entry's topic is a C string.
pub unsafe fn offset_of(entry: &sys::rd_kafka_topic_partition_t) -> Option<(TopicPartition, i64)> {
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
