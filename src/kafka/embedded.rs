//! librdkafka's in-process broker, for the demo. It keeps 5 MiB a partition, and has no configs or groups to list.

use std::ffi::c_int;
use std::time::Duration;

use ::rdkafka_sys as sys;
use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use crate::error::{Error, Result, failure};

unsafe extern "C" {
    /// In librdkafka, but not in the crate's bindings.
    fn rd_kafka_mock_set_controller_id(cluster: *mut sys::rd_kafka_mock_cluster_t, broker: c_int);
}

/// The broker lives inside this producer.
pub struct EmbeddedBroker(BaseProducer);

fn broken(error: KafkaError) -> Error {
    failure!(Environment, "the embedded broker failed: {error}")
}

impl EmbeddedBroker {
    /// Gives the broker and its address.
    pub fn start(topic: &str, partitions: i32) -> Result<(EmbeddedBroker, String)> {
        let producer: BaseProducer = ClientConfig::new()
            .set("test.mock.num.brokers", "1")
            .create()
            .map_err(broken)?;
        let cluster = producer
            .client()
            .mock_cluster()
            .ok_or_else(|| broken(KafkaError::Canceled))?;
        cluster.create_topic(topic, partitions, 1).map_err(broken)?;
        // SAFETY: the producer has a mock cluster, as was just seen. Admin requests go to its controller.
        unsafe {
            rd_kafka_mock_set_controller_id(
                sys::rd_kafka_handle_mock_cluster(producer.client().native_ptr()),
                1,
            )
        };
        let address = cluster.bootstrap_servers();
        drop(cluster);
        Ok((EmbeddedBroker(producer), address))
    }

    /// Takes partitions, keys and values.
    pub fn produce(
        &self,
        topic: &str,
        records: impl IntoIterator<Item = (i32, String, String)>,
    ) -> Result<()> {
        for (partition, key, value) in records {
            self.0
                .send(
                    BaseRecord::to(topic)
                        .partition(partition)
                        .key(&key)
                        .payload(&value),
                )
                .map_err(|(error, _)| broken(error))?;
        }
        self.0.flush(Duration::from_secs(30)).map_err(broken)
    }
}
