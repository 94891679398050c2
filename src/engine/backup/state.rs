//! What a running backup shows of itself.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::archive::{Gap, Head};
use crate::error::Error;
use crate::segment::RowCounts;

/// Why a segment closed.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Rollover {
    Size,
    Timeout,
    Spool,
    Flush,
}

/// Work beside the records that can fail by itself.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Chore {
    Retention,
    Sweep,
}

/// What has happened since the backup started.
#[derive(Clone, Debug, Default)]
pub struct Counters {
    pub records_read: u64,
    pub bytes_read: u64,
    pub rollovers: BTreeMap<Rollover, u64>,
    pub rows: RowCounts,
}

#[derive(Clone, Debug, Default)]
pub struct BackupState {
    /// Whether Kafka and every table have been seen.
    pub started: bool,
    /// The tables that it owns.
    pub tables: BTreeMap<String, Arc<Head>>,
    pub lag: u64,
    /// Partitions whose lag is not known, or that an open transaction has held up for long, each with the cause.
    pub unseen: Vec<String>,
    pub oldest_uncommitted: Duration,
    /// The newest of each table.
    pub gaps: BTreeMap<String, Vec<Gap>>,
    pub counters: Counters,
    /// What it is waiting out.
    pub outage: Option<Error>,
    /// Topics that it has given up on.
    pub failures: Vec<Error>,
    /// Named topics that Kafka does not have.
    pub missing_topics: Vec<String>,
    /// What could not be saved beside the records: topic configs, group offsets or schemas.
    pub unsaved: Option<Error>,
    /// Sweeps and retention that were refused.
    pub refused_chores: Vec<Error>,
    /// Saved schemas that cannot be used, each with its topic and the cause.
    pub unusable_schemas: Vec<String>,
    pub idle_transforms: Vec<String>,
}
