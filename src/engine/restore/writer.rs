//! The Kafka side of a restore: records, cursors and consumer groups. Every call blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;
use std::ops::Range;
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::cursor::Cursor;
use super::settings::{RestoreState, Settings};
use super::topic::Topic;
use crate::archive::LiveSegment;
use crate::error::{Error, Result, failure};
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
    short_retention: Vec<String>,
}

impl<'a> Writer<'a> {
    pub fn connect(
        settings: &'a Settings,
        admin: Box<dyn Admin>,
        stop: &'a CancellationToken,
        report: &'a (dyn Fn(&RestoreState) + Sync),
    ) -> Result<Writer<'a>> {
        // This ends an earlier pod's transaction, after which the cursors stand still.
        let sink = settings
            .kafka
            .sink(&format!("{OWN_GROUP_PREFIX}{}", settings.identity))?;
        let now = Instant::now();
        let (cursors, moved, short_retention) = Default::default();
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
            short_retention,
        })
    }

    /// Takes on the cursors that Kafka has for these partitions, and gives them.
    pub fn resume(&mut self, keys: &[TopicPartition], what: &str) -> Result<Vec<Cursor>> {
        let committed = if keys.is_empty() {
            Committed::new()
        } else {
            self.sink.committed(keys)?
        };
        let cursors: BTreeMap<TopicPartition, Cursor> = committed
            .iter()
            .filter_map(|(key, saved)| {
                Some((
                    key.clone(),
                    Cursor::from_committed(saved).filter(|cursor| cursor.what == what)?,
                ))
            })
            .collect();
        self.cursors.extend(cursors.clone());
        Ok(cursors.into_values().collect())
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

    pub fn wants(&self, key: &TopicPartition, segment: &SegmentSummary) -> bool {
        let offsets = self.remaining(key);
        let in_window = self
            .settings
            .timestamps
            .as_ref()
            .is_none_or(|window| segment.timestamps.overlaps(window));
        !offsets.is_empty()
            && segment.first_offset < offsets.end
            && segment.last_offset >= offsets.start
            && in_window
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

    pub fn write(&mut self, key: &TopicPartition, records: Vec<Record>) -> Result<()> {
        let (settings, offsets) = (self.settings, self.remaining(key));
        let topic = CString::new(key.topic.as_str()).unwrap_or_default();
        let wanted = |record: &Record| {
            offsets.contains(&record.offset)
                && settings
                    .timestamps
                    .as_ref()
                    .is_none_or(|window| window.contains(&record.timestamp))
        };
        for mut record in records.into_iter().filter(wanted) {
            self.pace(&record)?;
            self.place_groups(key, record.offset)?;
            if let Some(name) = &settings.offset_header {
                record.headers.push(Header {
                    key: name.clone().into(),
                    value: Some(record.offset.to_string().into()),
                });
            }
            self.sink.send(&topic, key.partition, &record)?;
            self.advance(key, |cursor| {
                cursor.next = record.offset + 1;
                cursor.records += 1;
                cursor.inexact_records += u64::from(record.timestamp == 0);
            });
        }
        self.sink.serve();
        self.commit_if_due()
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
            let end = self
                .admin
                .offsets(std::slice::from_ref(key), Position::HighWatermark)?
                .remove(key);
            let end = end.ok_or_else(|| {
                failure!(
                    BrokerUnavailable,
                    "partition {} of `{}` has no leader",
                    key.partition,
                    key.topic
                )
            })?;
            reaching.into_iter().for_each(|target| *target = Some(end));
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

    pub fn finish_partition(&mut self, key: &TopicPartition, expired_below: i64) -> Result<()> {
        self.note_expiry(key, expired_below);
        self.place_groups(key, i64::MAX)?;
        if !self.remaining(key).is_empty() {
            self.advance(key, |cursor| cursor.next = cursor.end);
        }
        self.commit_if_due()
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
        let moved = std::mem::take(&mut self.moved).into_iter();
        let offsets: Committed = moved
            .filter_map(|key| Some((self.cursors.get(&key)?.to_committed(), key)))
            .map(|(saved, key)| (key, saved))
            .collect();
        if !offsets.is_empty() {
            self.sink.commit(&offsets)?;
        }
        self.committed_at = Instant::now();
        let cursors = || self.cursors.values();
        let removed =
            |(TopicPartition { topic, partition }, cursor): (&TopicPartition, &Cursor)| {
                cursor.removed.map(|(first, last)| {
                    format!("`{topic}` partition {partition}, offsets {first}-{last}")
                })
            };
        Ok(RestoreState {
            records: cursors().map(|cursor| cursor.records).sum(),
            inexact_records: cursors().map(|cursor| cursor.inexact_records).sum(),
            partitions: cursors().len() as u64,
            partitions_done: cursors().filter(|cursor| cursor.next >= cursor.end).count() as u64,
            waiting_for: None,
            short_retention: self.short_retention.clone(),
            removed: self.cursors.iter().filter_map(removed).collect(),
        })
    }

    pub fn check_retention(&mut self, topic: &Topic, segments: &[&LiveSegment]) -> Result<()> {
        let name = &topic.choice.target;
        let window = self.settings.timestamps.clone().unwrap_or(0..i64::MAX);
        let configs = self.admin.configs(name)?.in_force;
        let deletes = configs
            .get("cleanup.policy")
            .is_none_or(|policy| policy.contains("delete"));
        let retention = configs
            .get("retention.ms")
            .and_then(|millis| millis.parse::<i64>().ok())
            .filter(|millis| deletes && *millis >= 0);
        let times = segments
            .iter()
            .map(|live| live.segment.summary.timestamps)
            .filter(|times| times.most >= window.start);
        let oldest = times.map(|times| times.least.max(window.start)).min();
        if let Some((retention, _)) = retention
            .zip(oldest)
            .filter(|(retention, oldest)| *oldest < now_millis().saturating_sub(*retention))
        {
            tracing::warn!(
                "`{name}` has retention.ms={retention}, so Kafka will at once delete the oldest restored records"
            );
            self.short_retention
                .push(format!("`{name}` (retention.ms={retention})"));
        }
        Ok(())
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
        self.commit()
    }
}
