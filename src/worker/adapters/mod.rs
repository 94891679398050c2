//! One adapter for each kind that has work to do.

mod adapter;
mod backup;
mod drill;
mod findings;
mod merge;
mod purge;
mod refresh;
mod restore;
mod table;

pub use adapter::{
    Adapter, DELETION, Host, Reporter, WAITING_FOR_BACKUP, WorkerContext, perform, snapshot,
};
