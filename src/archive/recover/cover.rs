//! Chooses the live segments among those that were found, and finds the offsets that none of them covers.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::archive::head::{Head, LoadedFile};
use crate::archive::paged::Numbered;
use crate::archive::publication::KeptObject;
use crate::archive::topic::{Gap, GapCause};
use crate::archive::upload::UploadedSegment;

/// A partition of one generation of the topic.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub generation: usize,
    pub partition: i32,
}

/// The offsets of a segment that was chosen.
pub struct Span {
    pub place: Place,

    pub offsets: Range<i64>,
    /// Where the segment before it ended.
    pub after: i64,
}

/// Leaves out what was only kept for Iceberg's readers. The page that says so may be of a commit that never landed, so
/// a segment whose successor is not there stays.
pub fn without_kept(
    mut candidates: Vec<UploadedSegment>,
    kept: &BTreeMap<String, Numbered<KeptObject>>,
) -> Vec<UploadedSegment> {
    let turn = |found: &UploadedSegment| kept.get(&found.object).map_or(u64::MAX, |kept| kept.id);
    let all: Vec<(u64, Range<i64>)> = candidates
        .iter()
        .map(|found| (turn(found), found.summary.offsets()))
        .collect();
    candidates.retain(|found| {
        // The successor may have been retired since, and is then kept after this one.
        let succeeds = |(later, offsets): &(u64, Range<i64>)| {
            *later > turn(found)
                && offsets.start <= found.summary.last_offset
                && found.summary.first_offset < offsets.end
        };
        kept.get(&found.object)
            .is_none_or(|kept| kept.item.has_successor && !all.iter().any(succeeds))
    });
    candidates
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

/// The offsets before each span that should have been in another, and that no gap has yet.
///
/// `head` must have its partitions' ends from the receipts alone. Below those a purge may have made the hole, if it
/// has erased that many records.
pub fn lost_before(head: &Head, spans: &[Span], gaps: &[Gap], erased: u64) -> Vec<Gap> {
    let mut lost = Vec::new();
    for of_partition in spans.chunk_by(|a, b| a.place == b.place) {
        let Place {
            generation,
            partition,
        } = of_partition[0].place;
        let known = head.partition(generation, partition);
        let erased_below = known.map_or(0, |known| known.next);
        // Only a head that knows its topic knows where the partition began.
        let knows_start = head
            .generations
            .get(generation)
            .is_some_and(|saved| saved.topic.is_some());
        let mut end = known
            .filter(|_| knows_start)
            .map_or(of_partition[0].after, |known| known.expired_below);
        for span in of_partition {
            let mut hole = end..span.after;
            end = end.max(span.offsets.end);

            if hole.end.min(erased_below) - hole.start <= erased as i64 {
                hole.start = hole.start.max(erased_below);
            }
            for gap in gaps
                .iter()
                .filter(|gap| (gap.generation, gap.partition) == (generation, partition))
            {
                lost.extend(Gap::of(
                    generation,
                    partition,
                    hole.start..hole.end.min(gap.first_offset),
                    GapCause::SegmentLost,
                ));
                hole.start = hole.start.max(gap.offsets().end).min(hole.end);
            }
            lost.extend(Gap::of(generation, partition, hole, GapCause::SegmentLost));
        }
    }
    lost
}

/// The rows of an OFFLINE table's files that no span holds, if purges and retention have not `removed` as many.
pub fn lost_from_files(files: &[LoadedFile], spans: &[Span], removed: u64) -> Vec<Gap> {
    let mut lost = Vec::new();
    for file in files {
        let within = || {
            spans.iter().filter(|span| {
                span.offsets.start < file.offsets.end && span.offsets.end > file.offsets.start
            })
        };
        let starts = [file.offsets.start]
            .into_iter()
            .chain(within().map(|span| span.offsets.end));
        let ends = within()
            .map(|span| span.offsets.start)
            .chain([file.offsets.end]);
        let holes = starts
            .zip(ends)
            .filter(|(start, end)| end - start > removed as i64);
        lost.extend(
            holes.filter_map(|(start, end)| Gap::of(0, 0, start..end, GapCause::SegmentLost)),
        );
    }
    lost
}
