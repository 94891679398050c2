//! Chooses the offsets of one run. Every partition gets its share, and goes on where the run before stopped.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::archive::LiveSegment;

/// The next offset, by `generation/partition`.
pub type Positions = BTreeMap<String, i64>;
/// By partition.
pub type Ranges = BTreeMap<i32, Range<i64>>;

#[derive(Default)]
pub struct Sample {
    /// By generation.
    pub ranges: BTreeMap<usize, Ranges>,
    /// As stored.
    pub bytes: u64,
    pub next: Positions,
}

impl Sample {
    /// `segments` are by generation, partition and offset.
    pub fn after(positions: &Positions, segments: &[LiveSegment], most_bytes: u64) -> Sample {
        let size = |segments: &[LiveSegment]| {
            segments
                .iter()
                .map(|live| live.segment.summary.bytes)
                .sum::<u64>() as f64
        };
        let (share, mut sample) = (most_bytes as f64 / size(segments), Sample::default());
        for stream in segments.chunk_by(|a, b| a.segment.is_beside(&b.segment)) {
            let (generation, partition) =
                (stream[0].segment.generation, stream[0].segment.partition);
            let (name, end) = (
                format!("{}/{partition}", generation + 1),
                stream[stream.len() - 1].offsets.end,
            );
            let position = positions
                .get(&name)
                .copied()
                .filter(|position| *position < end && share < 1.0);
            // The range begins before the first segment, so that a gap there is counted.
            let position = position.unwrap_or(0);
            let start = position.max(stream[0].offsets.start);
            let (mut left, mut until) = (
                if share < 1.0 {
                    share * size(stream)
                } else {
                    f64::INFINITY
                },
                start,
            );
            for live in stream.iter().filter(|live| live.offsets.end > start) {
                let each = live.segment.summary.bytes as f64
                    / (live.offsets.end - live.offsets.start) as f64;
                let from = start.max(live.offsets.start);
                // Every run moves on, however small its share.
                let count = ((left / each) as i64)
                    .max((until == start).into())
                    .min(live.offsets.end - from);
                if count > 0 {
                    (until, left) = (from + count, left - each * count as f64);
                    sample.bytes += (each * count as f64).round() as u64;
                }
                if until < live.offsets.end {
                    break;
                }
            }
            sample
                .ranges
                .entry(generation)
                .or_default()
                .insert(partition, position..until);
            // Or a partition that grows would keep its runs at the end for ever.
            sample
                .next
                .insert(name, if until < end { until } else { 0 });
        }
        sample
    }
}
