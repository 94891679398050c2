//! Erases records from an archive. See `docs/purge.md` for what "processed" promises.

mod advice;
mod batch;
mod closing;
mod cycle;
mod erase;
mod history;
mod intake;
mod matching;
mod objections;
mod placing;
mod publish;
pub mod receipts;
mod request;
mod settings;
mod state;
mod steps;
mod survey;
mod target;
mod task;

pub use settings::{Mapping, Requests, RunInfo, Scope, Settings};
pub use state::{PurgeState, Waiting};
pub use task::{Purge, Step};
