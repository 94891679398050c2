//! Chooses the live segments among those that were found, and finds the offsets that none of them covers.

use crate::archive::head::Head;
use crate::archive::topic::Gap;
use crate::archive::upload::UploadedSegment;
use std::ops::Range;

/// A partition of one generation of the topic.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub generation: usize,
    pub partition: i32,
}

/// The offsets of a segment that was chosen.
pub struct Span {
    pub place: Place,
    pub id: u64,
    pub offsets: Range<i64>,
}

/// Of segments that may overlap, those that span the most offsets without overlapping, and then hold the most rows.
pub fn widest_cover(mut candidates: Vec<UploadedSegment>) -> Vec<UploadedSegment> {
    candidates.sort_by_key(|found| found.summary.last_offset);
    let before = |found: &UploadedSegment| {
        candidates.partition_point(|other| other.summary.last_offset < found.summary.first_offset)
    };
    // For each count of candidates, the best that those alone can do.
    let mut best = vec![(0, 0)];
    for (count, found) in candidates.iter().enumerate() {
        let ((span, rows), summary) = (best[before(found)], &found.summary);
        best.push(best[count].max((
            span + summary.last_offset - summary.first_offset + 1,
            rows + summary.rows,
        )));
    }
    let (mut count, mut chosen) = (candidates.len(), Vec::new());
    while let Some(found) = candidates[..count].last() {
        let is_needed = best[count] != best[count - 1];
        chosen.extend(is_needed.then(|| found.clone()));
        count = if is_needed { before(found) } else { count - 1 };
    }
    chosen.reverse();
    chosen
}

/// `head` must have its partitions' ends from the receipts alone.
pub fn unexplained_holes(head: &Head, spans: &[Span], gaps: &[Gap]) -> Vec<Gap> {
    let hole = |(earlier, later): (&Span, &Span)| {
        let Place {
            generation,
            partition,
        } = earlier.place;
        let erased_below = head
            .partition(generation, partition)
            .map_or(0, |partition| partition.next);
        let hole = Gap {
            generation,
            partition,
            first_offset: earlier.offsets.end.max(erased_below),
            last_offset: later.offsets.start - 1,
        };
        (earlier.place == later.place
            && hole.first_offset <= hole.last_offset
            && !gaps.contains(&hole))
        .then_some(hole)
    };
    spans
        .iter()
        .zip(spans.iter().skip(1))
        .filter_map(hole)
        .collect()
}
