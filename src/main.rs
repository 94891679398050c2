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

use std::ffi::{c_int, c_long};

/// It replaces the C allocator too, which librdkafka calls several times for each record.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// By default the allocator holds freed memory for a second, in which a task frees more than it ever needs at once.
fn give_memory_back_soon() {
    const PURGE_DELAY_OPTION: c_int = 15;
    const MILLISECONDS: c_long = 10;
    unsafe extern "C" {
        safe fn mi_option_set_default(option: c_int, value: c_long);
    }
    mi_option_set_default(PURGE_DELAY_OPTION, MILLISECONDS);
}

fn main() {
    give_memory_back_soon();
    cli::main()
}
