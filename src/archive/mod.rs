//! An archive: tables of segments in a store, each changed only by swapping its `HEAD`.
//!
//! Other modules can read a `Head`, and change one only through the verbs in `changes/`.

mod backlog;
mod changes;
mod commit;
mod definition;
mod documents;
mod entry;
mod forgotten;
mod format;
mod gauges;
mod head;
mod iceberg;
mod identity;
mod ledger;
mod marker;
mod names;
mod paged;
mod pages;
mod publication;
mod recover;
mod registries;
mod rivalry;
mod root;
mod saved_schema;
mod schemas;

mod signal;
mod sweep;
mod table;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod topic;
mod transaction;
mod upload;
mod verify;

pub use backlog::Pace;
pub use changes::{
    Append, BackupIdentity, Claim, ClaimRequest, DefinitionProposal, FileContent, FileLoad, LogCut,
    Merge, OnBusy, OnRecreated, RequestChange, RequestRef, Rewrite, SchemaNews, Sight, TableType,
    Tenure, TicketAnswer, TopicSettings,
};
pub use commit::Landed;
pub use definition::Revision;
pub use documents::{Shelf, StoredReceipt};
pub use entry::{BuildInfo, LiveSegment, SMALL_SEGMENT};
pub use head::{FileDigest, Head, LoadedFile, MergeRest, Owner, RunTally, TaskRun};
pub use iceberg::{CurrentMetadata, columns_awaiting_refresh};
pub use ledger::{
    Doubts, EndOffsets, Erased, FieldState, FileVersion, LedgerEntry, MATCHER, Obstacle, Pass,
    Place, Placement, Purpose, RequestState, Rescan, RowNumber, Tracing, Transition,
};
pub use names::check_table_name;
pub use paged::Numbered;
pub use publication::IcebergSettings;
pub use recover::{Recovered, Recovery};
pub use registries::registry_name;
pub use root::{Archive, FoundTable};
pub use schemas::Schemas;
pub use signal::Changed;
pub use sweep::Sweeper;
pub use table::ArchiveTable;
#[cfg(test)]
pub use topic::GapCause;
pub use topic::{Gap, Generation, GroupOffsets, Partition, TopicIdentity};
