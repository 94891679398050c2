//! What a table's list of segments says of each object.

use std::ops::{Range, RangeInclusive};

use serde::{Deserialize, Serialize};

use crate::table::Codec;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SegmentSummary {
    pub first_offset: i64,
    pub last_offset: i64,
    pub rows: u64,
    pub bytes: u64,
    pub crc: u32,
    pub footer_bytes: u64,
    pub footer_crc: u32,
    pub timestamps: Bounds,
    /// The range of the time column in epoch milliseconds, or of the timestamps where there is no such column.
    pub times: Option<Bounds>,
    /// Whether some row has no time that can be read in the time column.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_untimed_rows: bool,
    /// Whether `times` spans the time column of every row, as its payload has it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_exact_times: bool,
    /// None for a segment of format 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub codec: Option<Codec>,
}

impl SegmentSummary {
    pub fn offsets(&self) -> Range<i64> {
        self.first_offset..self.last_offset + 1
    }
}

/// The least and the greatest of some numbers, stored as a pair.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(from = "[i64; 2]", into = "[i64; 2]")]
pub struct Bounds {
    pub least: i64,
    pub most: i64,
}

impl Bounds {
    pub fn of(only: i64) -> Bounds {
        Bounds {
            least: only,
            most: only,
        }
    }

    pub fn widen(self, other: Bounds) -> Bounds {
        Bounds {
            least: self.least.min(other.least),
            most: self.most.max(other.most),
        }
    }

    pub fn inclusive(self) -> RangeInclusive<i64> {
        self.least..=self.most
    }

    pub fn overlaps(self, range: &Range<i64>) -> bool {
        self.least < range.end && self.most >= range.start
    }

    /// From timestamps to the time range of a segment with no time column. A record with no timestamp has -1.
    pub(super) fn as_times(self) -> Option<Bounds> {
        (self.most >= 0).then_some(Bounds {
            least: self.least.max(0),
            ..self
        })
    }
}

impl From<[i64; 2]> for Bounds {
    fn from([least, most]: [i64; 2]) -> Bounds {
        Bounds { least, most }
    }
}

impl From<Bounds> for [i64; 2] {
    fn from(bounds: Bounds) -> [i64; 2] {
        [bounds.least, bounds.most]
    }
}
