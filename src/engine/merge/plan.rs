//! Chooses which of a partition's segments to merge, so that no record is written again more than three times.
//!
//! While a time bucket still grows, new segments are merged, and then those outputs once there are many. The third
//! merge is kept for when the bucket is complete.

use std::ops::Range;

use super::settings::Settings;
use crate::support::units::MIB;

const MOST_MERGES: u8 = 3;
/// While its bucket grows, a merged segment is merged again only into one this many times its size.
const GROWTH: u64 = 8;
/// A new segment below this is worth merging, however little is added to it.
const TINY: u64 = MIB;

/// What the plan needs to know of a segment.
#[derive(Clone)]
pub struct Candidate {
    pub rows: u64,
    pub bytes: u64,
    pub merges: u8,
    pub created_at: i64,
    /// The time that retention goes by.
    pub time: i64,
    /// Whether it may be merged with the segment before it.
    pub follows_on: bool,
}

impl Settings {
    pub(super) fn is_cold(&self, created_at: i64, now: i64) -> bool {
        created_at.saturating_add(self.buffer) <= now
    }
}

/// Positions among `segments`, which are in offset order. Each group has several.
pub fn groups(segments: &[Candidate], settings: &Settings, now: i64) -> Vec<Range<usize>> {
    let bucket = |segment: &Candidate| segment.time.div_euclid(settings.bucket);
    let is_free = |segment: &Candidate| {
        settings.is_cold(segment.created_at, now) && segment.bytes <= settings.target_size / 2
    };
    let are_linked = |a: &Candidate, b: &Candidate| {
        b.follows_on && bucket(a) == bucket(b) && is_free(a) && is_free(b)
    };
    let (mut groups, mut start) = (Vec::new(), 0);
    for run in segments.chunk_by(are_linked) {
        let has_moved_on = segments
            .last()
            .is_some_and(|last| bucket(last) != bucket(&run[0]));
        let is_followed = segments.get(start + run.len()).is_some_and(|next| {
            bucket(next) == bucket(&run[0]) && !settings.is_cold(next.created_at, now)
        });
        let is_idle = run
            .iter()
            .all(|segment| segment.created_at.saturating_add(settings.bucket) <= now);
        divide(
            segments,
            start..start + run.len(),
            !is_followed && (has_moved_on || is_idle),
            &mut groups,
        );
        start += run.len();
    }
    groups
}

/// Leaves out the segments that would be written again for too little, and looks at what lies between them.
fn divide(
    segments: &[Candidate],
    run: Range<usize>,
    is_complete: bool,
    groups: &mut Vec<Range<usize>>,
) {
    let total: u64 = segments[run.clone()]
        .iter()
        .map(|segment| segment.rows)
        .sum();
    let stays = |segment: &Candidate| match segment.merges {
        0 if segment.bytes < TINY => false,
        MOST_MERGES.. => true,
        merges if merges == 0 || is_complete => 4 * segment.rows > 3 * total,
        merges => merges == MOST_MERGES - 1 || GROWTH * segment.rows > total,
    };
    let left_out: Vec<usize> = run.clone().filter(|at| stays(&segments[*at])).collect();
    if left_out.is_empty() {
        return groups.extend((run.len() > 1).then_some(run));
    }
    let starts = [run.start]
        .into_iter()
        .chain(left_out.iter().map(|at| at + 1));
    for (start, end) in starts.zip(left_out.iter().copied().chain([run.end])) {
        divide(segments, start..end, is_complete, groups);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: i64 = 3_600_000;

    fn settings(bucket_hours: i64) -> Settings {
        Settings {
            target_size: 100 * MIB,
            buffer: HOUR,
            bucket: bucket_hours * HOUR,
            codec: None,
            compact_keys_after: None,
        }
    }

    fn fresh(time: i64, rows: u64) -> Candidate {
        Candidate {
            rows,
            bytes: 100 * rows,
            merges: 0,
            created_at: time,
            time,
            follows_on: true,
        }
    }

    /// Gives how many rows it wrote.
    fn run(segments: &mut Vec<Candidate>, settings: &Settings, now: i64) -> u64 {
        let mut written = 0;
        while let Some(group) = groups(segments, settings, now).pop() {
            let inputs = &segments[group.clone()];
            let rows = inputs.iter().map(|input| input.rows).sum();
            let merges = inputs.iter().map(|input| input.merges + 1).max().unwrap();
            let output = Candidate {
                merges,
                ..fresh(inputs[inputs.len() - 1].time, rows)
            };
            segments.splice(group, [output]);
            written += rows;
        }
        written
    }

    #[test]
    fn hourly_runs_for_a_month_write_no_row_more_than_three_times_again() {
        for (bucket_hours, per_hour, most_left) in
            [(24, 60, 36), (24, 1, 36), (7 * 24, 12, 12), (1, 60, 720)]
        {
            let (settings, mut random) = (settings(bucket_hours), fastrand::Rng::with_seed(18));
            let (mut segments, mut rows, mut written) = (Vec::new(), 0, 0);
            for hour in 0..30 * 24 {
                for part in 0..per_hour {
                    segments.push(fresh(
                        hour * HOUR + part * HOUR / per_hour,
                        random.u64(1..200),
                    ));
                    rows += segments.last().unwrap().rows;
                }
                written += run(&mut segments, &settings, (hour + 1) * HOUR);
                assert!(segments.iter().all(|segment| segment.merges <= MOST_MERGES));
            }
            written += run(&mut segments, &settings, 40 * 24 * HOUR);
            assert!(written <= 3 * rows, "{written} of {rows}");
            assert!(
                segments.len() <= most_left,
                "{} are left of {bucket_hours} hours",
                segments.len()
            );
        }
    }

    #[test]
    fn a_large_segment_is_not_written_again_to_add_a_small_one() {
        for large in [
            fresh(0, 400_000),
            Candidate {
                merges: 1,
                ..fresh(0, 1000)
            },
        ] {
            let segments = [large, fresh(1, 10), fresh(2, 10)];
            assert_eq!(groups(&segments, &settings(24), 100 * HOUR), vec![1..3; 1]);
        }
    }
}
