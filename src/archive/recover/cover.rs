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

/// The offsets that no segment holds, and no gap has yet.
#[derive(Default)]
pub struct Holes {
    pub lost: Vec<Gap>,
    /// How many others purges may have emptied. Nothing shows that they did.
    pub put_down_to_purges: u64,
}

/// `head` must have its partitions' ends from the receipts alone. Below those a purge may have made a hole, if it has
/// erased that many records.
pub fn holes_in_topic(head: &Head, spans: &[Span], gaps: &[Gap], erased: u64) -> Holes {
    let known = head
        .generations
        .iter()
        .enumerate()
        .flat_map(|(generation, saved)| {
            saved.numbered().map(move |(partition, _)| Place {
                generation,
                partition,
            })
        });
    let mut by_place = BTreeMap::from_iter(known.map(|place| (place, Vec::new())));
    for span in spans {
        by_place.entry(span.place).or_default().push(span);
    }
    let mut holes = Holes::default();
    for (place, spans) in by_place {
        let known = head.partition(place.generation, place.partition);
        let erased_below = known.map_or(0, |known| known.next);
        // Only a head that knows its topic knows where the partition began.
        let knows_start = head
            .generations
            .get(place.generation)
            .is_some_and(|saved| saved.topic.is_some());
        let mut end = known.filter(|_| knows_start).map_or_else(
            || spans.first().map_or(erased_below, |first| first.after),
            |known| known.expired_below,
        );
        let mut between = Vec::new();
        for span in spans {
            between.push(end..span.after);
            end = end.max(span.offsets.end);
        }
        // The Backup goes on after the receipts, so it will not read these again. One may be a transaction's marker.
        between.extend((erased_below - end > 1).then_some(end..erased_below));
        for mut hole in between
            .into_iter()
            .flat_map(|hole| outside_gaps(hole, place, gaps))
        {
            let covered = hole.end.min(erased_below) - hole.start;
            let markers = i64::from(hole.start >= end);
            if (1..=erased as i64 + markers).contains(&covered) {
                hole.start += covered;
                holes.put_down_to_purges += covered.unsigned_abs().min(erased);
            }
            holes.lost.extend(Gap::of(
                place.generation,
                place.partition,
                hole,
                GapCause::SegmentLost,
            ));
        }
    }
    holes
}

fn outside_gaps(mut hole: Range<i64>, place: Place, gaps: &[Gap]) -> Vec<Range<i64>> {
    let is_own =
        |gap: &&Gap| (gap.generation, gap.partition) == (place.generation, place.partition);
    let mut pieces = Vec::new();
    for gap in gaps.iter().filter(is_own) {
        pieces.push(hole.start..hole.end.min(gap.first_offset));
        hole.start = hole.start.max(gap.offsets().end).min(hole.end);
    }
    pieces.push(hole);
    pieces.retain(|piece| !piece.is_empty());
    pieces
}

/// The rows of an OFFLINE table's files that no span holds are lost, if purges and retention have not `removed` as many.
pub fn holes_in_files(files: &[LoadedFile], spans: &[Span], removed: u64) -> Holes {
    let mut holes = Holes::default();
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
        for (start, end) in starts.zip(ends).filter(|(start, end)| start < end) {
            if end - start > removed as i64 {
                holes
                    .lost
                    .extend(Gap::of(0, 0, start..end, GapCause::SegmentLost));
            } else {
                holes.put_down_to_purges += end.abs_diff(start);
            }
        }
    }
    holes
}
