//! Protobuf messages, from the `.proto` text that a registry holds.

mod built_in;
mod messages;
mod sources;
mod well_known;

pub use messages::Messages;
