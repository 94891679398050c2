//! What the ledger holds of one request.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::findings::Doubts;
use crate::table::ColumnSource;

/// Raised when the matching rules change so that earlier receipts cannot be trusted.
pub const MATCHER: u32 = 2;

/// One exact version of an input file.
#[derive(Clone, Debug, Default, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FileVersion {
    pub uri: String,
    pub etag: String,
    pub modified_at: i64,
}

impl FileVersion {
    /// Without a tag that is a digest of the content, since a guess at a short request could be checked against that.
    pub fn without_digest(mut self) -> FileVersion {
        if is_digest(&self.etag) {
            self.etag.clear();
        }
        self
    }
}

pub fn is_digest(etag: &str) -> bool {
    etag.split(|letter: char| !letter.is_ascii_hexdigit())
        .any(|digits| digits.len() >= 32)
}

/// `machine` has the ways from one to another.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub enum RequestState {
    #[default]
    Seen,
    /// The backup has been asked to commit all that Kafka holds.
    Ticketed,
    /// A pass over some segments is under way.
    Erasing,
    /// All that was archived is scanned.
    WaitingForBackup,
    /// The backup has answered, and replaced objects are being deleted.
    Sweeping,
    Processed,
    Failed,
    /// Its file went away, or got another meaning, before it was processed.
    Withdrawn,
}

impl RequestState {
    /// Whether it is being worked on, which holds Restores up.
    pub fn is_open(self) -> bool {
        use RequestState::{Erasing, Sweeping, Ticketed, WaitingForBackup};
        matches!(self, Ticketed | Erasing | WaitingForBackup | Sweeping)
    }
}

/// Holds no key from the request.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct LedgerEntry {
    pub file: FileVersion,

    pub task: String,
    /// A digest of the task's field mappings for this table. Under other mappings, the file is another request.
    pub mappings: Option<String>,
    pub matcher: u32,
    /// Its task also applies it to later data, so a restore of that data must wait for it.
    pub persistent: bool,
    /// For a request that checks an earlier receipt again: its offsets. Later records are left alone.
    pub limit: Option<EndOffsets>,
    pub state: RequestState,
    pub first_seen_at: i64,
    /// When the latest run that took it began.
    pub taken_at: i64,
    /// The first time.
    pub processed_at: Option<i64>,
    pub last_processed_at: Option<i64>,
    /// The ticket that the backup must answer.
    pub ticket: Option<u64>,
    /// No segment with a lower id holds a match.
    pub scanned_below: u64,
    /// The scan in progress.
    pub pass: Option<Pass>,
    /// For each of the request's fields.
    pub fields: Vec<FieldState>,
    /// Fields that this table lacks, though another has them.
    pub missing_fields: Vec<String>,
    pub records_purged: u64,
    pub segments_rewritten: u64,
    pub doubts: Doubts,
    pub rows_skipped: u64,
    /// What the receipt covers.
    pub end_offsets: EndOffsets,
}

impl LedgerEntry {
    pub fn has_all_fields(&self) -> bool {
        self.fields.iter().all(FieldState::is_found)
    }

    /// The lowest id of a segment that it may have yet to erase from. None if it asks for nothing more.
    pub fn owed_from(&self) -> Option<u64> {
        // A file whose fields were never found was not accepted. A predicate can match by some of its fields.
        let is_accepted = self.has_all_fields() || self.records_purged > 0;
        match self.state {
            state if state.is_open() && self.processed_at.is_none() => Some(0),
            state if state.is_open() => Some(self.scanned_below),
            RequestState::Failed if is_accepted && self.doubts.records() > 0 => Some(0),
            RequestState::Failed if is_accepted => Some(self.scanned_below),
            RequestState::Processed if self.persistent => Some(self.scanned_below),
            _ => None,
        }
    }

    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.fields.iter().flat_map(FieldState::places)
    }
}

/// Exclusive ends, by generation and partition.
#[derive(Clone, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct EndOffsets(pub Arc<Vec<Vec<i64>>>);

impl EndOffsets {
    pub fn of(&self, generation: usize, partition: i32) -> i64 {
        self.0
            .get(generation)
            .and_then(|ends| ends.get(partition as usize))
            .copied()
            .unwrap_or(0)
    }
}

/// A name that nothing has confirmed is not kept: a file with no header would put a key here.
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum FieldState {
    /// No record has shown a value in it.
    Unseen,
    /// It could be more than one path.
    Ambiguous,
    /// A record is the person's if any of these holds the cell.
    Found(Vec<Place>),
}

impl FieldState {
    pub fn is_found(&self) -> bool {
        matches!(self, FieldState::Found(_))
    }

    pub fn places(&self) -> &[Place] {
        if let FieldState::Found(places) = self {
            places
        } else {
            &[]
        }
    }
}

#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Place {
    pub path: String,
    /// If the path was a column when the request was accepted: what it meant then.
    pub column: Option<ColumnSource>,
    /// False for an alternative that has only been null so far, and so may yet turn out to be misspelt.
    pub seen: bool,
}

/// A scan of the segments from `scanned_below` up to `below`, in shares by segment id.
#[derive(Clone, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pass {
    pub below: u64,
    pub shares: u32,
    pub done: BTreeSet<u32>,
}
