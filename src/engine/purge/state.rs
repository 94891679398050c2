//! What a purge shows of itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::archive::{FileVersion, Head, RunTally};

#[derive(Clone, Default)]
pub struct PurgeState {
    /// URIs, oldest first.
    pub processed: Vec<String>,
    pub processing: BTreeSet<String>,
    pub withdrawn: Vec<String>,
    /// With their causes.
    pub failed: BTreeMap<FileVersion, String>,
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
