//! What a purge shows of itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::archive::{FileVersion, Head, RunTally};

#[derive(Clone, Default)]
pub struct PurgeState {
    /// URIs, oldest first.
    pub processed: Vec<String>,
    pub processing: BTreeSet<String>,
    /// With their causes.
    pub failed: BTreeMap<FileVersion, String>,
    /// When the oldest file that is not processed was written.
    pub oldest_unprocessed: Option<i64>,
    /// Over all runs.
    pub records_purged: u64,
    pub watermark: i64,
    /// This run's work, by table.
    pub tallies: BTreeMap<String, RunTally>,
    /// How many rows were skipped, and the first of their lines, by URI.
    pub skipped: BTreeMap<String, (u64, Vec<u64>)>,
    pub took_files: bool,
    pub undecodable: u64,
    /// What a dry run would erase: records, and segments.
    pub matched: (u64, u64),
    /// The tables whose backups have yet to answer. A name is empty if there is no table yet.
    pub waiting: Vec<String>,
    pub heads: Vec<Arc<Head>>,
}
