//! One adapter for each kind that has work to do.

mod adapter;
mod backup;
mod purge;
mod refresh;
mod restore;
mod table;

pub use adapter::{Adapter, Host, Reporter, WAITING_FOR_BACKUP, WorkerContext, perform, snapshot};
