//! `segmentry usage`: what each table takes, from its metadata alone.

use serde::Serialize;

use super::archive::{find, open};
use super::inspect::Inspect;
use super::output::{Output, print_json, print_table};
use crate::archive::{FoundTable, SMALL_SEGMENT};
use crate::error::Result;
use crate::segment::Bounds;
use crate::support::clock::format_millis;
use crate::support::units::format_size;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Usage {
    table: String,
    segments: u64,
    small_segments: u64,
    rows: u64,
    bytes: u64,
    start_time: Option<i64>,
    end_time: Option<i64>,
}

impl Usage {
    async fn of(FoundTable { table, head }: &FoundTable) -> Result<Usage> {
        let segments = table.segments(head, 0..u64::MAX, |_| true).await?;
        let summaries = || segments.iter().map(|live| &live.segment.summary);
        let times = summaries()
            .filter_map(|summary| summary.times)
            .reduce(Bounds::widen);
        Ok(Usage {
            table: table.name.clone(),
            segments: segments.len() as u64,
            small_segments: summaries()
                .filter(|summary| summary.bytes < SMALL_SEGMENT)
                .count() as u64,
            rows: summaries().map(|summary| summary.rows).sum(),
            bytes: summaries().map(|summary| summary.bytes).sum(),
            start_time: times.map(|times| times.least),
            end_time: times.map(|times| times.most),
        })
    }

    fn row(&self) -> Vec<String> {
        let counts = [self.segments, self.small_segments, self.rows].map(|count| count.to_string());
        let times = [self.start_time, self.end_time]
            .map(|time| time.map(format_millis).unwrap_or_default());
        [self.table.clone()]
            .into_iter()
            .chain(counts)
            .chain([format_size(self.bytes)])
            .chain(times)
            .collect()
    }
}

impl Inspect {
    pub async fn usage(&self) -> Result<()> {
        let mut tables = Vec::new();
        for found in find(&open(&self.archive).await?, self.table.as_deref()).await? {
            tables.push(Usage::of(&found).await?);
        }
        let header = ["TABLE", "SEGMENTS", "SMALL", "ROWS", "SIZE", "FROM", "TO"]
            .map(str::to_owned)
            .to_vec();
        match self.output {
            Output::Json => print_json(&tables),
            Output::Text => print_table(&Vec::from_iter(
                [header].into_iter().chain(tables.iter().map(Usage::row)),
            )),
        }
    }
}
