//! Sizes up what a restore will write, before it writes any of it.

use std::collections::BTreeMap;
use std::ops::Range;

use futures::{StreamExt, TryStreamExt, stream};

use super::settings::Settings;
use super::topic::Topic;
use crate::archive::{Gap, LiveSegment};
use crate::error::{ErrorKind, Result};
use crate::segment::{Bounds, envelope_leaves};

/// More than Kafka adds to a record.
const BYTES_PER_RECORD: u64 = 32;

#[derive(Default)]
pub struct Contents {
    /// Records within the chosen offsets, by partition. The time filter has yet to be applied to them.
    pub archived: BTreeMap<i32, u64>,
    /// Uncompressed, by partition.
    pub bytes: BTreeMap<i32, u64>,
    /// No record is larger.
    pub largest: u64,
    /// Of the records that have one.
    pub timestamps: Option<Bounds>,
    /// Counted only if that was asked for.
    pub keyless: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Keys {
    Count,
    Ignore,
}

impl Contents {
    pub async fn of(topic: &Topic, settings: &Settings, keys: Keys) -> Result<Contents> {
        let parts: Vec<_> = topic
            .selected()
            .map(|live| Contents::of_latest(topic, live, settings, keys))
            .collect();
        let mut parts = stream::iter(parts).buffered(8);
        let mut all = Contents::default();
        while let Some(part) = parts.try_next().await? {
            part.archived.into_iter().for_each(|(partition, count)| {
                *all.archived.entry(partition).or_default() += count
            });
            part.bytes
                .into_iter()
                .for_each(|(partition, count)| *all.bytes.entry(partition).or_default() += count);
            (all.largest, all.keyless) =
                (all.largest.max(part.largest), all.keyless + part.keyless);
            all.timestamps = all
                .timestamps
                .into_iter()
                .chain(part.timestamps)
                .reduce(Bounds::widen);
        }
        if topic.spread().is_some() {
            // One key may have them all.
            all.bytes = [(0, all.bytes.values().sum())].into();
        }
        Ok(all)
    }

    async fn of_latest(
        topic: &Topic,
        listed: &LiveSegment,
        settings: &Settings,
        keys: Keys,
    ) -> Result<Contents> {
        let mut next = Some(listed.clone());
        while let Some(live) = next {
            let error = match Contents::of_segment(topic, &live, settings, keys).await {
                Ok(contents) => return Ok(contents),
                Err(error) => error,
            };
            next = match topic.table.successor(&live, error).await {
                // The restore stops when it gets there, with what came before committed.
                Err(error) if error.is(ErrorKind::Damaged) && is_inside(topic, &live) => {
                    return Ok(Contents::listed(&live));
                }
                successor => successor?,
            };
        }
        Ok(Contents::default())
    }

    /// What the segment's entry says, for one that is restored whole.
    fn listed(live: &LiveSegment) -> Contents {
        let summary = &live.segment.summary;
        Contents {
            archived: [(live.segment.partition, summary.rows)].into(),
            timestamps: Some(summary.timestamps).filter(|times| times.least >= 0),
            ..Contents::default()
        }
    }

    async fn of_segment(
        topic: &Topic,
        live: &LiveSegment,
        settings: &Settings,
        keys: Keys,
    ) -> Result<Contents> {
        let (partition, times) = (live.segment.partition, live.segment.summary.timestamps);
        let window = settings.timestamps.clone().unwrap_or(i64::MIN..i64::MAX);
        if is_inside(topic, live) && !times.overlaps(&window) {
            return Ok(Contents {
                timestamps: None,
                ..Contents::listed(live)
            });
        }
        let (reader, offsets) = (
            topic.table.open(live).await?,
            topic.pinned(live.segment.generation, partition),
        );
        let offsets = offsets.start.max(live.offsets.start)..offsets.end.min(live.offsets.end);
        let groups = reader.groups_within(&offsets);
        let sizes = || groups.iter().map(|group| reader.envelope_bytes(*group));
        let mut contents = Contents {
            bytes: [(
                partition,
                sizes().sum::<u64>() + BYTES_PER_RECORD * live.segment.summary.rows,
            )]
            .into(),
            largest: sizes().max().unwrap_or(0),
            ..Contents::listed(live)
        };
        if is_inside(topic, live)
            && keys == Keys::Ignore
            && times.least >= window.start.max(0)
            && times.most < window.end
        {
            return Ok(contents);
        }
        let (mut archived, fields) = (
            0,
            ["_timestamp"]
                .into_iter()
                .chain((keys == Keys::Count).then_some("_key")),
        );
        let leaves = envelope_leaves(fields, &Default::default());
        let mut groups = reader.read(&groups, &leaves);
        contents.timestamps = None;
        while let Some((_, group)) = groups.try_next().await? {
            for record in group
                .records()?
                .iter()
                .filter(|record| offsets.contains(&record.offset))
            {
                archived += 1;
                if window.contains(&record.timestamp) {
                    contents.keyless += u64::from(keys == Keys::Count && record.key.is_none());
                    let own = (record.timestamp >= 0).then(|| Bounds::of(record.timestamp));
                    contents.timestamps = contents
                        .timestamps
                        .into_iter()
                        .chain(own)
                        .reduce(Bounds::widen);
                }
            }
        }
        contents.archived.insert(partition, archived);
        Ok(contents)
    }
}

fn is_inside(
    topic: &Topic,
    LiveSegment {
        segment, offsets, ..
    }: &LiveSegment,
) -> bool {
    let has_it = |range: &Range<i64>| {
        range.contains(&segment.summary.first_offset)
            && range.contains(&segment.summary.last_offset)
    };
    has_it(&topic.pinned(segment.generation, segment.partition)) && has_it(offsets)
}

/// How many of a gap's offsets were asked for. Its records' times were between those of its neighbours.
pub fn lost_in(gap: &Gap, topic: &Topic, window: Option<&Range<i64>>) -> u64 {
    let Some(asked) = topic
        .asked(gap.partition)
        .filter(|_| topic.ends.contains_key(&gap.generation))
    else {
        return 0;
    };
    let neighbours = || {
        topic
            .segments
            .iter()
            .map(|live| &live.segment)
            .filter(|segment| {
                (segment.generation, segment.partition) == (gap.generation, gap.partition)
            })
    };
    let before = neighbours()
        .rfind(|segment| segment.summary.first_offset < gap.first_offset)
        .map_or(i64::MIN, |segment| segment.summary.timestamps.most);
    let after = neighbours()
        .find(|segment| segment.summary.first_offset > gap.last_offset)
        .map_or(i64::MAX, |segment| segment.summary.timestamps.least);
    if window.is_some_and(|window| !Bounds::of(before).widen(Bounds::of(after)).overlaps(window)) {
        return 0;
    }
    let start = asked.start.max(
        topic
            .head
            .partition(gap.generation, gap.partition)
            .map_or(0, |partition| partition.expired_below),
    );
    (gap.offsets().end.min(asked.end) - gap.first_offset.max(start))
        .max(0)
        .unsigned_abs()
}
