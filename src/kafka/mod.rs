//! Kafka: the `interface` that the engines use, and librdkafka behind it.
//!
//! The `rdkafka` crate has no topic ids, batch reads or binary header names, so those use librdkafka directly.

mod admin;
mod client;
mod embedded;
mod ffi;
mod groups;
mod interface;
mod registry;
mod settings;
mod sink;
mod source;
mod tokens;
mod topics;

pub use embedded::EmbeddedBroker;
pub use interface::{
    Admin, Batch, ByGroup, Cluster, Committed, Configs, Fetched, Listing, Position, Sink, Source, TopicInfo, Topics,
};
pub use registry::Registry;
pub use settings::{KafkaSettings, check_property};

use crate::error::Result;

impl Cluster for KafkaSettings {
    fn admin(&self) -> Result<Box<dyn Admin>> {
        Ok(Box::new(admin::AdminClient::connect(self)?))
    }

    fn source(&self) -> Result<Box<dyn Source>> {
        Ok(Box::new(source::SourceClient::connect(self)?))
    }

    fn sink(&self, id: &str) -> Result<Box<dyn Sink>> {
        Ok(Box::new(sink::SinkClient::connect(self, id)?))
    }

    fn move_group(&self, group: &str, offsets: &Committed) -> Result<()> {
        groups::Group::open(self, group)?.commit(offsets)
    }
}
