//! The ledger: each purge request's state in one table. A processed entry is its receipt.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// One exact version of an input file.
#[derive(Clone, Debug, Default, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FileVersion {
    pub uri: String,
    pub etag: String,
    pub modified_at: i64,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub enum RequestState {
    #[default]
    Processing,
    Processed,
    Failed,
}

/// Holds no key from the request.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct LedgerEntry {
    pub file: FileVersion,
    pub sha256: String,
    pub task: String,
    pub state: RequestState,
    pub first_seen_at: i64,
    /// When the latest run that took it began.
    pub taken_at: i64,
    pub processed_at: Option<i64>,
    /// The ticket that the backup must answer.
    pub ticket: Option<u64>,
    /// No segment with a lower id holds a match.
    pub scanned_below: u64,
    /// The scan in progress.
    pub pass: Option<Pass>,
    /// Where each of the request's fields is in this table, once a record or the schema has shown it.
    /// Names that nothing has confirmed are not kept: a file with no header would put keys here.
    pub paths: Vec<Option<String>>,
    /// The position of a field that could be more than one path.
    pub ambiguous_field: Option<usize>,
    /// A digest of the task's field mappings for this table. Under other mappings, the file is another request.
    pub mappings: Option<String>,
    /// Fields that this table lacks, though another has them.
    pub missing_fields: Vec<String>,
    pub records_purged: u64,
    pub segments_rewritten: u64,
    pub undecodable_records: u64,
    pub rows_skipped: u64,
    /// The exclusive end of what is covered, by generation and partition.
    pub end_offsets: Arc<Vec<Vec<i64>>>,
}

/// A scan of the segments from `scanned_below` up to `below`, in shares by segment id.
#[derive(Clone, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pass {
    pub below: u64,
    pub shares: u32,
    pub done: BTreeSet<u32>,
}
