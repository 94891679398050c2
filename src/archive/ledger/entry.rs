//! What the ledger holds of one request.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::findings::Doubts;
use crate::support::text::fingerprint;
use crate::table::{ColumnSource, Projection};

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
    /// A digest of all that the task says of matching and redaction in this table. Under another, the file is another
    /// request.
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
    /// What the passes over this table do for it.
    pub purpose: Purpose,
    /// Where its task asked for traces to be looked for.
    pub tracing: Tracing,
    /// The paths to redact that a record has shown.
    pub redacted_paths: BTreeSet<String>,
    pub records_purged: u64,
    pub records_redacted: u64,
    pub segments_rewritten: u64,
    pub doubts: Doubts,
    pub rows_skipped: u64,
    /// What the receipt covers.
    pub end_offsets: EndOffsets,
    /// Whether its task signs receipts.
    pub signs: bool,
    pub signature: Option<Signature>,
}

/// Each includes those before it.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Tracing {
    #[default]
    Nowhere,
    /// In the tables that lack the request's fields.
    Unmatchable,
    Everywhere,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Purpose {
    /// Whether the table has the fields that it takes to match a record.
    pub matches: bool,
    pub traces: bool,
}

/// The latest signed receipt of a request.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Signature {
    pub number: u64,
    /// A digest of the entry's counts then.
    pub counts: String,
}

impl LedgerEntry {
    /// Whether records were erased or redacted, which may have been the only ones to show its fields.
    pub fn changed_records(&self) -> bool {
        self.records_purged + self.records_redacted > 0
    }

    pub fn counts_digest(&self) -> String {
        fingerprint(&(
            self.records_purged,
            self.records_redacted,
            self.doubts.records(),
            self.doubts.traces(),
        ))
    }

    /// Whether a signed receipt states its counts as they are now.
    pub fn is_signed(&self) -> bool {
        self.signature
            .as_ref()
            .is_some_and(|signature| signature.counts == self.counts_digest())
    }

    /// Whether a record of this table could match it.
    pub fn can_match(&self) -> bool {
        self.purpose.matches || self.has_all_fields()
    }

    pub fn has_all_fields(&self) -> bool {
        self.fields.iter().all(FieldState::is_found)
    }

    /// The lowest id of a segment that it may have yet to erase from. None if it asks for nothing more.
    pub fn owed_from(&self) -> Option<u64> {
        // A file whose fields were never found was not accepted.
        let is_accepted = self.can_match() || self.changed_records();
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
    /// Likewise, and some records that could have one cannot be read.
    Obscured,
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

#[derive(Clone, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    pub path: String,
    /// If the path was a column when the request was accepted: what it meant then.
    pub column: Option<ColumnSource>,
    /// False for an alternative that has only been null so far, and so may yet turn out to be misspelt.
    pub seen: bool,
    /// Whether a cell is looked for as a whole word in it, and need not equal it.
    #[serde(default)]
    pub contains: bool,
    #[serde(default)]
    pub ignores_case: bool,
}

impl Place {
    /// For a name in a `where`, which means a column if there is one.
    pub fn named(name: &str, projection: &Projection) -> Place {
        Place {
            path: name.into(),
            column: projection.column(name).map(|column| column.origin.clone()),
            seen: true,
            ..Place::default()
        }
    }
}

/// A scan of the segments from `scanned_below` up to `below`, in shares by segment id.
#[derive(Clone, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pass {
    pub below: u64,
    pub shares: u32,
    pub done: BTreeSet<u32>,
}
