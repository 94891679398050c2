//! The Kafka client. Every call here blocks, so async code goes through [`blocking`].
//!
//! The `rdkafka` crate has no topic ids, batch reads or binary header names, so those use librdkafka directly.

mod admin;
mod client;
mod embedded;
mod ffi;
mod groups;
mod registry;
mod settings;
mod sink;
mod source;
mod tokens;
mod topics;

pub use admin::{Admin, Position};
pub use embedded::EmbeddedBroker;
pub use groups::{Committed, Group};
pub use registry::Registry;
pub use settings::{KafkaSettings, check_property};
pub use sink::Sink;
pub use source::{Fetched, Source};
pub use topics::{Configs, Listing, TopicInfo};

/// Runs a blocking call without holding up the runtime's other tasks.
pub fn blocking<T>(call: impl FnOnce() -> T) -> T {
    tokio::task::block_in_place(call)
}
