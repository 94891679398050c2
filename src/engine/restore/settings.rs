//! What a restore is asked to do, and what it shows of itself.

use std::ops::Range;
use std::sync::Arc;

use crate::kafka::Cluster;

pub struct Settings {
    /// The same for every pod of one Restore, and for no other.
    pub identity: String,
    pub kafka: Arc<dyn Cluster>,
    /// Empty: every topic, under its own name.
    pub topics: Vec<TopicChoice>,
    pub timestamps: Option<Range<i64>>,
    pub consumer_groups: Vec<String>,
    pub allow_non_empty: bool,
    pub on_purge: OnPurge,
    pub offset_header: Option<String>,
    pub records_per_second: Option<u64>,
    pub bytes_per_second: Option<u64>,
}

/// What to do while a purge of a topic is in progress.
#[derive(Clone, Copy, PartialEq)]
pub enum OnPurge {
    Wait,
    /// Return, with a state that says so.
    Stop,
    GoOn,
}

#[derive(Clone)]
pub struct TopicChoice {
    pub source: String,
    pub target: String,
    /// Counted from 0.
    pub generation: Option<usize>,
    /// Empty: all of them, whole.
    pub partitions: Vec<(i32, Range<i64>)>,
}

#[derive(Clone, Debug, Default)]
pub struct RestoreState {
    pub records: u64,
    pub inexact_records: u64,
    pub partitions: u64,
    pub partitions_done: u64,
    /// The topic whose purge it is waiting for.
    pub waiting_for: Option<String>,
    /// Targets whose retention will delete restored records at once.
    pub short_retention: Vec<String>,
    /// What the archive's retention removed after the restore began.
    pub removed: Vec<String>,
}
