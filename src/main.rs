//! Segmentry backs Kafka up into Parquet segments, erases records from them, rebuilds them, and restores them.
//!
//! `docs/architecture.md` has the design, and the order in which these modules may use each other.

mod api;
mod archive;
mod cli;
mod engine;
mod error;
mod import;
mod input;
mod kafka;
mod operator;
mod segment;
#[cfg(test)]
mod simulation;
mod store;
mod support;
mod table;
mod web;
mod worker;

/// It replaces the C allocator too, which librdkafka calls several times for each record.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    cli::main()
}
