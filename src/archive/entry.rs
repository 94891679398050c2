//! A segment's entry in the table's list, and the record of how it was built.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::topic::is_default;
use crate::segment::{BuiltSegment, Recipe, RowCounts, SegmentSummary};
use crate::support::text::fingerprint;
use crate::table::decode::Decoder;
use crate::table::{Derivation, TimeColumn, Value};

/// In bytes. Below this, a segment costs more in requests than in storage.
pub const SMALL_SEGMENT: u64 = 10 << 20;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Segment {
    /// Its topic's generation, counted from 0.
    pub generation: usize,
    pub partition: i32,
    /// Its name in the table's `segments/`.
    pub object: String,
    pub summary: SegmentSummary,
    pub build: String,
    pub created_at: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refreshed_at: Option<i64>,
    /// The most merges that any of its records has been through.
    #[serde(default, skip_serializing_if = "is_default")]
    pub merges: u8,
}

impl Segment {
    pub fn is_beside(&self, other: &Segment) -> bool {
        (self.generation, self.partition) == (other.generation, other.partition)
    }

    pub fn overlaps(&self, offsets: &Range<i64>) -> bool {
        self.summary.first_offset < offsets.end && self.summary.last_offset >= offsets.start
    }
}

/// A segment as some head listed it. A rewrite keeps its id.
#[derive(Clone, Debug)]
pub struct LiveSegment {
    pub id: u64,
    pub segment: Segment,
    pub build: Arc<BuildInfo>,
    /// Those to read it for. A [successor](super::ArchiveTable::successor) may hold other segments' records too.
    pub offsets: Range<i64>,
}

impl LiveSegment {
    pub fn has_same_bytes(&self, built: &BuiltSegment) -> bool {
        let (old, new) = (&self.segment.summary, &built.summary);
        (old.crc, old.footer_crc, old.bytes) == (new.crc, new.footer_crc, new.bytes)
    }

    /// The range of `_offset` or `_timestamp`, or of the time column if the caller `trusts` that.
    pub fn range_of(
        &self,
        name: &str,
        trusts: impl FnOnce() -> bool,
    ) -> Option<RangeInclusive<i64>> {
        let summary = &self.segment.summary;
        match name {
            "_offset" => Some(summary.first_offset..=summary.last_offset),
            "_timestamp" => Some(summary.timestamps.inclusive()),
            _ => {
                let time = self
                    .build
                    .time
                    .as_ref()
                    .filter(|time| time.name == name && summary.has_exact_times && trusts())?;
                let count = |millis| match time.format.value_at(millis).ok()? {
                    Value::Int(count) => Some(count),
                    _ => None,
                };
                // The summary has whole milliseconds, and the column may count in smaller or larger steps.
                let times = summary.times?;
                Some(
                    count(times.least.checked_sub(1)?)?.checked_sub(1)?
                        ..=count(times.most.checked_add(1)?)?.checked_add(1)?,
                )
            }
        }
    }

    /// Its offsets, for messages.
    pub fn describe(&self) -> String {
        let SegmentSummary {
            first_offset,
            last_offset,
            ..
        } = self.segment.summary;
        format!(
            "partition {}, offsets {first_offset}-{last_offset}",
            self.segment.partition
        )
    }
}

/// How segments were built. It is kept out of their files, so that an edit that changes no value changes no byte.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BuildInfo {
    /// The version of the definition.
    pub version: u64,
    /// Whether every declared index is there.
    pub complete: bool,
    /// A digest of the columns' order, types, encodings and indexes.
    pub shape: String,
    /// A digest of how each column was derived.
    pub derivations: BTreeMap<String, String>,
    /// The other columns that the files may have, whose values are not to be trusted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub untrusted: BTreeSet<String>,
    /// What stood for a missing value in each column.
    #[serde(default)]
    pub defaults: BTreeMap<String, String>,
    pub time: Option<TimeColumn>,
    pub indexes: Vec<ColumnIndex>,
    /// If some rows lacked their writer schema: how many schemas there were.
    pub short_of_schemas: Option<u64>,
    /// How many other names the schemas gave to fields.
    #[serde(default)]
    pub renames: u64,
}

impl BuildInfo {
    pub fn new(recipe: &Recipe, counts: RowCounts, decoder: &Decoder) -> BuildInfo {
        let columns = &recipe.layout.columns;
        let digests = recipe
            .projection
            .columns
            .iter()
            .map(|column| (column.column.name.clone(), column.digest.clone()));
        BuildInfo {
            version: recipe.version,
            complete: recipe.complete,
            shape: fingerprint(columns),
            derivations: digests.collect(),
            untrusted: BTreeSet::new(),
            defaults: recipe
                .projection
                .definition
                .columns
                .iter()
                .map(|column| (column.name.clone(), column.default.clone()))
                .collect(),
            time: recipe.projection.definition.time.clone(),
            indexes: columns
                .iter()
                .flat_map(|c| {
                    c.encoding.index_types().map(|kind| ColumnIndex {
                        column: c.name.clone(),
                        r#type: kind.into(),
                    })
                })
                .collect(),
            short_of_schemas: (counts.awaiting_schema > 0).then_some(decoder.schema_count),
            renames: decoder.rename_count,
        }
    }

    /// For a segment that was found with no entry. A Table's refresh takes it for stale.
    pub(super) fn unknown(columns: BTreeSet<String>) -> BuildInfo {
        BuildInfo {
            complete: true,
            untrusted: columns,
            ..BuildInfo::default()
        }
    }

    /// For a segment in which these columns no longer have every value. It is stale until they are derived again.
    pub fn without(&self, columns: &[&str]) -> BuildInfo {
        let mut build = BuildInfo {
            complete: self.complete && columns.is_empty(),
            ..self.clone()
        };
        build
            .derivations
            .retain(|name, _| !columns.contains(&&name[..]));
        build
            .untrusted
            .extend(columns.iter().map(|name| (*name).to_owned()));
        if !columns.is_empty() {
            build.shape.clear();
        }
        build
    }

    /// Whether schemas that were saved since could give its columns other values.
    pub fn misses_schemas(&self, schemas: u64, renames: u64) -> bool {
        self.short_of_schemas.is_some_and(|then| then < schemas)
            || (self.renames < renames && !self.derivations.is_empty())
    }

    /// Whether the stored column holds what deriving it now would give.
    pub fn stores(&self, derivation: &Derivation, decoder: &Decoder) -> bool {
        self.holds(derivation, decoder.schema_count, decoder.rename_count)
    }

    pub(super) fn holds(&self, derivation: &Derivation, schemas: u64, renames: u64) -> bool {
        self.derivations.get(&derivation.column.name) == Some(&derivation.digest)
            && !self.misses_schemas(schemas, renames)
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct ColumnIndex {
    pub column: String,
    pub r#type: String,
}
