//! Segmentry backs Kafka up into Parquet segments, erases records from them, rebuilds them, and restores them.
//!
//! A module uses only those after it in this order: `cli`, `import`, `web`, `operator`, `worker`, `api`, `engine`,
//! `input`, `archive`, `segment`, `kafka`, `table`, `store`, and then the small ones.
//! `docs/architecture.md` has the design.

pub mod api;
pub mod archive;
pub mod cli;
pub mod clock;
pub mod cores;
pub mod engine;
pub mod error;
pub mod import;
pub mod input;
pub mod kafka;
pub mod metrics;
pub mod operator;
pub mod record;
mod safeguard;
pub mod schedule;
pub mod segment;
pub mod spool;
pub mod store;
pub mod table;
pub mod text;
pub mod units;
pub mod web;
pub mod worker;

#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod simulation;
