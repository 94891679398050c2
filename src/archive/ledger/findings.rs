//! What a scan finds besides matches: the records of which it cannot tell whose they are.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// Keeps `HEAD` small. Past it, near misses stand and exact matches explain none.
const MOST_SPELLINGS: usize = 1000;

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
}

/// Names the cells that a near miss is about, without their content: one field's of a number of digits, or one row's.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct NearMiss(i64);

impl NearMiss {
    pub fn of_digits(field: usize, length: u32) -> NearMiss {
        NearMiss(-100 * field as i64 - i64::from(length))
    }

    pub fn of_row(row: u32) -> NearMiss {
        NearMiss(row.into())
    }
}

/// What one request took out of a segment.
#[derive(Clone, Default)]
pub struct Erased {
    pub records: u64,
    /// The near misses that these exact matches show to be other people.
    pub explains: BTreeSet<NearMiss>,
}

/// Counts of records.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Doubts {
    obstacles: BTreeMap<Obstacle, u64>,
    near_misses: BTreeMap<NearMiss, u64>,
    explained: BTreeSet<NearMiss>,
}

impl Doubts {
    pub fn count(&mut self, obstacle: Obstacle, records: u64) {
        *self.obstacles.entry(obstacle).or_default() += records;
    }

    pub fn count_near(&mut self, miss: NearMiss, records: u64) {
        if self.near_misses.len() < MOST_SPELLINGS || self.near_misses.contains_key(&miss) {
            *self.near_misses.entry(miss).or_default() += records;
        } else {
            self.count(Obstacle::Spelling, records);
        }
    }

    pub fn explain(&mut self, misses: &BTreeSet<NearMiss>) {
        self.explained.extend(
            misses
                .iter()
                .take(MOST_SPELLINGS.saturating_sub(self.explained.len())),
        );
    }

    pub fn add(&mut self, more: &Doubts) {
        more.obstacles
            .iter()
            .for_each(|(obstacle, records)| self.count(*obstacle, *records));
        more.near_misses
            .iter()
            .for_each(|(miss, records)| self.count_near(*miss, *records));
        self.explain(&more.explained);
    }

    /// For a scan from the start. The records that explained a near miss are gone, so that is kept.
    pub fn forget_counts(&mut self) {
        self.obstacles.clear();
        self.near_misses.clear();
    }

    pub fn standing(&self) -> BTreeMap<Obstacle, u64> {
        let mut standing = self.obstacles.clone();
        for (_, records) in self
            .near_misses
            .iter()
            .filter(|(miss, _)| !self.explained.contains(miss))
        {
            *standing.entry(Obstacle::Spelling).or_default() += records;
        }
        standing.retain(|_, records| *records > 0);
        standing
    }

    pub fn records(&self) -> u64 {
        self.standing().values().sum()
    }
}
