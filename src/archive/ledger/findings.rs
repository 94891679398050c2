//! What a scan finds besides matches: the records of which it cannot tell whose they are, and traces.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// Keeps `HEAD` small. Past it, near misses stand and exact matches explain none.
const MOST_ROWS: usize = 1000;

/// Past it, traces are counted under [`OTHER_PATHS`].
const MOST_PATHS: usize = 50;
const OTHER_PATHS: &str = "*";

/// Why it cannot be told whose a record is.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Obstacle {
    Payload,
    /// The archive does not have the payload's schema for its generation.
    Schema,
    Key,
    /// The field holds what a cell cannot spell, or what could be read in several ways.
    Value,
    /// A transform or a `where` fails on it.
    Expression,
    /// It would match if one side had not lost something, such as leading zeros.
    Spelling,
    /// It matches, but has another value in a field that a calendar folder of the request names too.
    Folder,
    /// It is the person's, and the values to be taken out of it cannot be told or cannot be removed.
    Redaction,
}

/// The number of a request's row, which names it without its content.
pub type RowNumber = u32;

/// What one request took out of a segment.
#[derive(Clone, Default)]
pub struct Erased {
    pub records: u64,
    /// Records that stay, without some of their values.
    pub redacted: u64,
    /// The rows that matched exactly, which shows their near misses to be other people.
    pub explains: BTreeSet<RowNumber>,
}

/// Counts of records.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Doubts {
    obstacles: BTreeMap<Obstacle, u64>,
    near_misses: BTreeMap<RowNumber, u64>,
    explained: BTreeSet<RowNumber>,
    /// Records that remain and hold a row's cells, by a path that shows no key.
    traces: BTreeMap<String, u64>,
}

impl Doubts {
    pub fn count(&mut self, obstacle: Obstacle, records: u64) {
        *self.obstacles.entry(obstacle).or_default() += records;
    }

    pub fn count_near(&mut self, row: RowNumber, records: u64) {
        if self.near_misses.len() < MOST_ROWS || self.near_misses.contains_key(&row) {
            *self.near_misses.entry(row).or_default() += records;
        } else {
            self.count(Obstacle::Spelling, records);
        }
    }

    pub fn count_trace(&mut self, path: &str, records: u64) {
        let has_room = self.traces.len() < MOST_PATHS || self.traces.contains_key(path);
        *self
            .traces
            .entry(if has_room { path } else { OTHER_PATHS }.into())
            .or_default() += records;
    }

    pub fn traces(&self) -> &BTreeMap<String, u64> {
        &self.traces
    }

    pub fn explain(&mut self, rows: &BTreeSet<RowNumber>) {
        self.explained.extend(
            rows.iter()
                .take(MOST_ROWS.saturating_sub(self.explained.len())),
        );
    }

    pub fn add(&mut self, more: &Doubts) {
        more.obstacles
            .iter()
            .for_each(|(obstacle, records)| self.count(*obstacle, *records));
        more.near_misses
            .iter()
            .for_each(|(row, records)| self.count_near(*row, *records));
        more.traces
            .iter()
            .for_each(|(path, records)| self.count_trace(path, *records));
        self.explain(&more.explained);
    }

    /// For a scan from the start. The records that explained a near miss are gone, so that is kept.
    pub fn forget_counts(&mut self) {
        self.obstacles.clear();
        self.near_misses.clear();
        self.traces.clear();
    }

    pub fn standing(&self) -> BTreeMap<Obstacle, u64> {
        let mut standing = self.obstacles.clone();
        for (_, records) in self
            .near_misses
            .iter()
            .filter(|(row, _)| !self.explained.contains(row))
        {
            *standing.entry(Obstacle::Spelling).or_default() += records;
        }
        standing.retain(|_, records| *records > 0);
        standing
    }

    pub fn has_counts(&self) -> bool {
        self.records() > 0 || !self.traces.is_empty()
    }

    pub fn records(&self) -> u64 {
        self.standing().values().sum()
    }
}
