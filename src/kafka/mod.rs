//! Kafka: the `interface` that the engines use, and librdkafka behind it.
//!
//! The `rdkafka` crate has no topic ids, batch reads or binary header names, so those use librdkafka directly.

mod action;
mod admin;
mod client;
mod cluster;
mod embedded;
mod ffi;
mod group_offsets;
mod groups;
mod interface;
mod producer;
mod registry;
mod requests;
mod settings;
mod sink;
mod source;
mod tokens;
mod topics;
mod zero_timestamp;

pub use embedded::EmbeddedBroker;
pub use interface::{
    Admin, Cluster, Committed, CommittedOffset, Configs, Listing, LogStorage, OWN_GROUP_PREFIX,
    Polled, Position, Sink, Source, TopicInfo, TopicPartition,
};
#[cfg(test)]
pub use interface::{Batch, ByGroup, Topics};
pub use registry::{
    IMPORT, NO_COMPATIBILITY, Reference, Registered, Registry, RegistryContents, Version,
    context_of,
};
pub use settings::{KafkaSettings, check_property};
