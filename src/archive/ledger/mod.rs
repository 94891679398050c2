//! The ledger: each purge request's state in one table. A processed entry is its receipt.

mod entry;
mod findings;
mod machine;

pub use entry::{
    EndOffsets, FieldState, FileVersion, LedgerEntry, MATCHER, Pass, Place, Purpose, RequestState,
    Tracing, is_digest,
};
pub use findings::{Doubts, Erased, Obstacle, RowNumber};
pub use machine::{Placement, Rescan, Transition};
