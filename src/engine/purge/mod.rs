//! Erases records from an archive. See `docs/purge.md` for what "processed" promises.

mod batch;
mod cycle;
mod erase;
mod fields;
mod intake;
mod keys;
mod matcher;
mod publish;
pub mod receipts;
mod request;
mod settings;
mod state;
mod steps;
mod survey;
mod target;
mod task;
mod verdict;

pub use settings::{Mapping, Requests, RunInfo, Scope, Settings};
pub use state::PurgeState;
pub use task::{Purge, Step};
