//! What a purge shows of itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::archive::{FileVersion, Head, LedgerEntry, RequestState, RunTally};

#[derive(Clone, Default)]
pub struct PurgeState {
    /// URIs, oldest first.
    pub processed: Vec<String>,
    pub processing: BTreeSet<String>,
    pub withdrawn: Vec<String>,
    /// With their causes.
    pub failed: BTreeMap<FileVersion, String>,
    /// Those in the directory, and those that left it with a receipt. The outstanding ones come first, oldest first, and
    /// then the others, newest first.
    pub files: Arc<Vec<FileState>>,
    /// When the oldest file that is not processed was written.
    pub oldest_unprocessed: Option<i64>,
    /// Over all runs.
    pub records_purged: u64,
    pub records_redacted: u64,
    pub watermark: i64,
    /// This run's work, by table.
    pub tallies: BTreeMap<String, RunTally>,
    /// How many rows were skipped, and the first of their lines, by URI.
    pub skipped: BTreeMap<String, (u64, Vec<u64>)>,
    pub took_files: bool,
    pub undecodable: u64,
    pub dry_run: bool,
    /// The traces that this run found: records, by table and path.
    pub traces: BTreeMap<String, BTreeMap<String, u64>>,
    /// What a dry run would do, by table.
    pub matched: BTreeMap<String, Matched>,
    /// Whose backups have yet to answer.
    pub waiting: BTreeSet<Waiting>,
    pub heads: Vec<Arc<Head>>,
}

pub struct FileState {
    pub version: FileVersion,
    pub is_outstanding: bool,
    pub is_in_directory: bool,
    pub counts: FileCounts,
}

/// What the ledgers say of one version of a file.
#[derive(Clone, Copy, Default)]
pub struct FileCounts {
    pub purged: u64,
    pub redacted: u64,
    pub rows_skipped: u64,
    pub traces: u64,
    /// When it got its latest receipt. Applying it to later data gives no new one.
    pub processed_at: Option<i64>,
}

impl FileCounts {
    pub(super) fn add(&mut self, entry: &LedgerEntry) {
        self.purged += entry.records_purged;
        self.redacted += entry.records_redacted;
        self.rows_skipped = self.rows_skipped.max(entry.rows_skipped);
        let is_processed = entry.state == RequestState::Processed;
        self.traces += entry
            .doubts
            .traces()
            .values()
            .filter(|_| is_processed)
            .sum::<u64>();
        self.processed_at = self.processed_at.max(entry.processed_at);
    }
}

#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
pub enum Waiting {
    /// There is no table yet.
    AnyTopic,
    Topic(String),
}

#[derive(Clone, Default)]
pub struct Matched {
    pub records: u64,
    pub segments: u64,
    /// With none, the records would be erased.
    pub redacted_paths: BTreeSet<String>,
}
