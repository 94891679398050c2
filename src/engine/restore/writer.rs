//! The Kafka side of a restore: records, cursors and consumer groups. Every call blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;
use std::ops::Range;
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::cursor::{Cursor, Finished};
use super::prepare::{Fate, Prepared};
use super::settings::{Cautions, OnUnjudged, RestoreState, Settings};
use super::spread;
use super::summary::summarize;
use super::targets::offsets_of;
use super::topic::{Topic, overlaps, removed_rows};
use crate::archive::Head;
use crate::error::{Error, Result, failure, invalid};
use crate::kafka::{
    Admin, Committed, CommittedOffset, OWN_GROUP_PREFIX, Position, Sink, TopicPartition,
};
use crate::segment::SegmentSummary;
use crate::support::clock::now_millis;
use crate::table::{Header, Record};

const COMMIT_INTERVAL: Duration = Duration::from_secs(1);
/// Sleeps shorter than this are saved up.
const SHORTEST_SLEEP: Duration = Duration::from_millis(10);

pub struct Writer<'a> {
    settings: &'a Settings,
    stop: &'a CancellationToken,
    report: &'a (dyn Fn(&RestoreState) + Sync),
    pub admin: Box<dyn Admin>,
    sink: Box<dyn Sink>,
    cursors: BTreeMap<TopicPartition, Cursor>,
    /// The cursors that have moved since the last commit.
    moved: BTreeSet<TopicPartition>,
    committed_at: Instant,
    /// When the rate limit allows the next record.
    allowed_at: Instant,
    pub cautions: Cautions,
    /// Whether any topic was finished by this run.
    has_finished_any: bool,
}

impl<'a> Writer<'a> {
    pub fn connect(
        settings: &'a Settings,
        admin: Box<dyn Admin>,
        spread: Option<usize>,
        stop: &'a CancellationToken,
        report: &'a (dyn Fn(&RestoreState) + Sync),
    ) -> Result<Writer<'a>> {
        // This ends an earlier pod's transaction, after which the cursors stand still.
        let sink = settings
            .kafka
            .sink(&format!("{OWN_GROUP_PREFIX}{}", settings.identity), spread)?;
        let now = Instant::now();
        let (cursors, moved, cautions) = Default::default();
        Ok(Writer {
            settings,
            stop,
            report,
            admin,
            sink,
            cursors,
            moved,
            committed_at: now,
            allowed_at: now,
            cautions,
            has_finished_any: false,
        })
    }

    /// Takes on the cursors that Kafka has for these partitions, and gives them.
    pub fn resume(
        &mut self,
        keys: &[TopicPartition],
        what: &str,
    ) -> Result<BTreeMap<TopicPartition, Cursor>> {
        let committed = if keys.is_empty() {
            Committed::new()
        } else {
            self.sink.committed(keys)?
        };
        let mut cursors = BTreeMap::new();
        for (key, saved) in &committed {
            let own = Cursor::from_committed(saved).map(|cursor| (key.partition, cursor));
            let held = spread::unpack(saved)
                .into_iter()
                .flatten()
                .chain(own)
                .filter(|(_, cursor)| cursor.what == what);
            cursors.extend(
                held.map(|(source, cursor)| (TopicPartition::new(&key.topic, source), cursor)),
            );
        }
        self.cursors.extend(cursors.clone());
        Ok(cursors)
    }

    pub fn cursors(&self) -> impl Iterator<Item = &Cursor> {
        self.cursors.values()
    }

    pub fn cursor(&self, key: &TopicPartition) -> Cursor {
        self.cursors.get(key).cloned().unwrap_or_default()
    }

    /// The broker's defaults, if this restore has created the topic's target.
    pub fn created(&self, topic: &Topic) -> Option<BTreeMap<String, String>> {
        topic.keys().iter().find_map(|key| self.cursor(key).created)
    }

    pub fn begin(&mut self, cursors: BTreeMap<TopicPartition, Cursor>) {
        self.moved.extend(cursors.keys().cloned());
        self.cursors.extend(cursors);
    }

    /// Empty for a partition that was added to the archive after the restore began.
    pub fn remaining(&self, key: &TopicPartition) -> Range<i64> {
        self.cursors
            .get(key)
            .map_or(0..0, |cursor| cursor.next..cursor.end)
    }

    /// Whether the segment must be read. One that lies wholly outside the time filter is counted, and passed.
    pub fn wants(&mut self, key: &TopicPartition, segment: &SegmentSummary) -> bool {
        let offsets = self.remaining(key);
        let is_filtered = self
            .settings
            .timestamps
            .as_ref()
            .is_some_and(|window| !segment.timestamps.overlaps(window));
        if is_filtered
            && offsets.contains(&segment.first_offset)
            && offsets.contains(&segment.last_offset)
        {
            self.advance(key, |cursor| cursor.pass(segment.last_offset, segment.rows));
            return false;
        }
        overlaps(&offsets, segment.first_offset, segment.last_offset)
    }

    pub fn note_expiry(&mut self, key: &TopicPartition, expired_below: i64) {
        if let Some(cursor) = self
            .cursors
            .get_mut(key)
            .filter(|cursor| cursor.next < expired_below.min(cursor.end))
        {
            let first = cursor.removed.map_or(cursor.next, |(first, _)| first);
            cursor.next = expired_below.min(cursor.end);
            cursor.removed = Some((first, cursor.next - 1));
            self.moved.insert(key.clone());
        }
    }

    pub fn write(&mut self, key: &TopicPartition, records: Vec<Prepared>) -> Result<()> {
        let (settings, offsets) = (self.settings, self.remaining(key));
        let topic = CString::new(key.topic.as_str()).unwrap_or_default();
        let Cursor {
            spread,
            records: mut written,
            ..
        } = self.cursor(key);

        for Prepared { mut record, fate } in records
            .into_iter()
            .filter(|one| offsets.contains(&one.record.offset))
        {
            if fate == Fate::Filtered
                || settings
                    .timestamps
                    .as_ref()
                    .is_some_and(|window| !window.contains(&record.timestamp))
            {
                self.advance(key, |cursor| cursor.pass(record.offset, 1));
                continue;
            }
            if fate == Fate::Unjudged {
                self.pass_unjudged(key, record.offset)?;
                continue;
            }
            self.pace(&record)?;
            self.place_groups(key, record.offset)?;
            if let Some(name) = &settings.offset_header {
                record.headers.push(Header {
                    key: name.clone().into(),
                    value: Some(record.offset.to_string().into()),
                });
            }
            let turn = written + u64::from(key.partition.unsigned_abs());
            let partition = spread.map_or(key.partition, |count| {
                spread::partition_for(record.key.as_deref(), turn, count)
            });
            self.sink.send(&topic, partition, &record)?;
            written += 1;
            self.advance(key, |cursor| {
                cursor.next = record.offset + 1;
                cursor.records = written;
                cursor.tally.iter_mut().for_each(|tally| {
                    tally.with_unknown_schema += u64::from(fate == Fate::SchemaUnknown)
                });
            });
        }
        self.sink.serve();
        self.commit_if_due()
    }

    fn pass_unjudged(&mut self, key: &TopicPartition, offset: i64) -> Result<()> {
        if self.settings.on_unjudged == OnUnjudged::Fail {
            self.commit()?;
            return Err(invalid!(
                "filters.where: the record at offset {offset} of partition {} is undecodable or cannot be compared; filters.onUndecodable: Report leaves such records out, and counts them",
                key.partition
            ));
        }
        self.advance(key, |cursor| {
            cursor.pass(offset, 1);
            cursor
                .tally
                .iter_mut()
                .for_each(|tally| tally.unjudged += 1);
        });
        Ok(())
    }

    fn advance(&mut self, key: &TopicPartition, change: impl FnOnce(&mut Cursor)) {
        if let Some(cursor) = self.cursors.get_mut(key) {
            change(cursor);
        }
        if !self.moved.contains(key) {
            self.moved.insert(key.clone());
        }
    }

    /// Notes the target's end for the groups whose next record is the one about to be sent. It is asked for, not
    /// counted, because markers and aborted tries take offsets too.
    fn place_groups(&mut self, key: &TopicPartition, offset: i64) -> Result<()> {
        let reaching = self
            .cursors
            .get_mut(key)
            .map(|cursor| cursor.groups_reaching(offset))
            .unwrap_or_default();
        if !reaching.is_empty() {
            self.sink.flush()?;
            let end = offsets_of(
                &*self.admin,
                std::slice::from_ref(key),
                Position::HighWatermark,
            )?
            .remove(key);
            reaching.into_iter().for_each(|target| *target = end);
            self.moved.insert(key.clone());
        }
        Ok(())
    }

    fn pace(&mut self, record: &Record) -> Result<()> {
        let by_records = self
            .settings
            .records_per_second
            .map(|rate| 1.0 / rate as f64);
        let by_bytes = self
            .settings
            .bytes_per_second
            .map(|rate| record.size() as f64 / rate as f64);
        let Some(cost) = by_records.into_iter().chain(by_bytes).reduce(f64::max) else {
            return Ok(());
        };
        while self.allowed_at > Instant::now() + SHORTEST_SLEEP {
            self.commit_if_due()?;
            std::thread::sleep(
                self.allowed_at
                    .saturating_duration_since(Instant::now())
                    .min(10 * SHORTEST_SLEEP),
            );
        }
        // Time that was spent waiting for something else does not turn into a burst.
        let earliest = Instant::now()
            .checked_sub(10 * SHORTEST_SLEEP)
            .unwrap_or(self.allowed_at);
        self.allowed_at = self.allowed_at.max(earliest) + Duration::from_secs_f64(cost);
        Ok(())
    }

    /// Ends the generation that the cursor is in.
    pub fn finish_leg(&mut self, key: &TopicPartition, pinned: &Head, head: &Head) -> Result<()> {
        let floor = |generation| {
            head.partition(generation, key.partition)
                .map_or(0, |partition| partition.expired_below)
        };
        let cursor = self.cursor(key);
        self.note_expiry(key, floor(cursor.generation));
        self.place_groups(key, i64::MAX)?;
        if let Some((&generation, &end)) = cursor.legs.range(cursor.generation + 1..).next() {
            self.advance(key, |cursor| {
                (cursor.generation, cursor.next, cursor.end) = (generation, floor(generation), end)
            });
            return Ok(());
        }
        let mut settled = Ok(());
        self.advance(key, |cursor| {
            cursor.next = cursor.next.max(cursor.end);
            settled = cursor.settle(removed_rows(head, cursor.ends().into_keys(), key.partition));
        });
        settled.map_err(|counts| {
            failure!(
                Damaged,
                "partition {} of `{}` does not add up: {counts}; run `segmentry verify`",
                key.partition,
                key.topic
            )
        })?;
        let has_lost_some = self
            .cursor(key)
            .tally
            .is_some_and(|tally| tally.purged > Some(0));
        let compacted = |head: &Head| {
            head.partition(cursor.generation, key.partition)
                .map(|partition| partition.compacted_rows)
        };
        if (has_lost_some || compacted(pinned) != compacted(head))
            && head
                .partition(cursor.generation, key.partition)
                .is_some_and(|now| now.compacted_below > cursor.end)
        {
            return Err(failure!(
                Conflict,
                "partition {} of `{}` may lack keys: a merge has meanwhile compacted records for later ones, past the end of this restore; restore to a new topic",
                key.partition,
                key.topic
            ));
        }
        self.commit_if_due()
    }

    /// Fails unless the target still has all that was written to these partitions. Where Kafka is `expected` to delete
    /// the oldest, only its end is checked.
    pub fn check_target(&self, topic: &Topic, expected: &[String]) -> Result<()> {
        let (keys, written) = (topic.keys(), topic.written());
        let (starts, ends) = (
            offsets_of(&*self.admin, &written, Position::Earliest)?,
            offsets_of(&*self.admin, &written, Position::HighWatermark)?,
        );
        // Spread records can be counted only over all partitions.
        let size = if topic.spread().is_some() {
            usize::MAX
        } else {
            1
        };
        for (keys, written) in keys.chunks(size).zip(written.chunks(size)) {
            let Some(tally) = self.cursor(&keys[0]).tally else {
                continue;
            };
            let records: u64 = keys.iter().map(|key| self.cursor(key).records).sum();
            let sum = |offsets: &BTreeMap<TopicPartition, i64>| {
                written.iter().map(|key| offsets[key]).sum::<i64>()
            };
            let first = if expected.is_empty() {
                tally.target_start.max(sum(&starts))
            } else {
                tally.target_start
            };
            if records > 0 && (first > tally.target_start || sum(&ends) - first < records as i64) {
                let place = if let [key] = written {
                    format!("partition {} of ", key.partition)
                } else {
                    String::new()
                };
                return Err(failure!(
                    BrokerRefused,
                    "Kafka no longer has all {records} records that were written to {place}`{}`; restore to a new topic",
                    topic.choice.target
                ));
            }
        }
        Ok(())
    }

    pub fn finish_topic(&mut self, keys: &[TopicPartition], changed: BTreeMap<String, String>) {
        let finished = Finished {
            at: now_millis(),
            changed,
        };
        keys.iter()
            .for_each(|key| self.advance(key, |cursor| cursor.finished = Some(finished.clone())));
        self.has_finished_any = true;
    }

    fn commit_if_due(&mut self) -> Result<()> {
        if self.stop.is_cancelled() {
            return self.commit().and(Err(Error::interrupted()));
        }
        if self.committed_at.elapsed() >= COMMIT_INTERVAL {
            self.commit()
        } else {
            Ok(())
        }
    }

    pub fn commit(&mut self) -> Result<()> {
        let state = self.pause()?;
        (self.report)(&state);
        Ok(())
    }

    /// Commits, so that no transaction is open, and gives the state.
    pub fn pause(&mut self) -> Result<RestoreState> {
        let mut offsets = Committed::new();
        for key in std::mem::take(&mut self.moved) {
            let Some(cursor) = self.cursors.get(&key) else {
                continue;
            };
            let Some(count) = cursor.spread.map(|count| count as i32) else {
                offsets.insert(key, cursor.to_committed());
                continue;
            };
            let home = TopicPartition::new(&key.topic, key.partition % count);
            let others = self
                .cursors
                .range(home.clone()..)
                .take_while(|(other, _)| other.topic == key.topic);
            let together = others
                .filter(|(other, _)| other.partition % count == home.partition)
                .map(|(other, cursor)| (other.partition, cursor));
            let packed = spread::pack(together)?;
            offsets.insert(home, packed);
        }
        if !offsets.is_empty() {
            self.sink.commit(&offsets)?;
        }
        self.committed_at = Instant::now();
        let mut state = summarize(&self.cursors, &self.cautions);
        state.finished_earlier.take_if(|_| self.has_finished_any);
        Ok(state)
    }

    /// Once only: the groups' consumers may have gone on since.
    pub fn move_groups(&mut self) -> Result<()> {
        let unmoved: Vec<TopicPartition> = self
            .cursors
            .iter()
            .filter(|(_, cursor)| !cursor.groups_moved && !cursor.groups.is_empty())
            .map(|(key, _)| key.clone())
            .collect();
        for (position, name) in self.settings.consumer_groups.iter().enumerate() {
            let offset = |key: &TopicPartition| {
                let offset = (*self.cursors.get(key)?.groups.get(position)?)?.in_target?;
                Some((
                    key.clone(),
                    CommittedOffset {
                        offset,
                        metadata: None,
                    },
                ))
            };
            let offsets: Committed = unmoved.iter().filter_map(offset).collect();
            if !offsets.is_empty() {
                self.settings.kafka.move_group(name, &offsets)?;
            }
        }
        unmoved
            .iter()
            .for_each(|key| self.advance(key, |cursor| cursor.groups_moved = true));
        Ok(())
    }
}
