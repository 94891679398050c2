//! Avro, read as Java's library reads it. The `apache-avro` crate refuses names and defaults that Java and the
//! registries accept, and sets no limit on a record's values.

mod datum;
mod schema;

pub use datum::read_long;
pub(super) use datum::{blocks, read_bytes, read_size};
pub use schema::Schema;
pub(super) use schema::Type;
