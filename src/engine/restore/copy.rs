//! Reads one topic's segments, and hands their records to the writer.

use std::ops::{ControlFlow, Range};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::prepare::{Fate, Prepared, Preparer};
use super::purges::Owed;
use super::settings::{OnPurge, RestoreState, Settings};
use super::topic::Topic;
use super::writer::Writer;
use crate::archive::{Head, LiveSegment};
use crate::error::{At, Error, ErrorKind, Result, failure};
use crate::kafka::TopicPartition;
use crate::segment::{ENVELOPE_LEAVES, Group, envelope_leaves};
use crate::support::clock::Backoff;
use crate::support::cores::{aside, blocking};

/// librdkafka keeps one request in flight for each partition, so a single one would leave it and the brokers idle in turn.
const PARTITIONS_AT_ONCE: usize = 4;
/// Row groups of one partition that are being decoded, filtered or rewritten, on other threads.
const PREPARED_AHEAD: usize = 2;
const PURGE_POLL: Duration = Duration::from_secs(2);
/// How often a read from the store may fail in a row, with no progress between.
const READ_TRIES: u32 = 4;

/// Its steps break to stop for a purge.
pub struct Copier<'a, 'w> {
    topic: &'a Topic,
    preparer: Preparer,
    writer: &'a Mutex<Writer<'w>>,
    settings: &'a Settings,
    stop: &'a CancellationToken,
    report: &'a (dyn Fn(&RestoreState) + Sync),
    owed: tokio::sync::Mutex<Owed>,
}

pub fn lock<'a, 'w>(writer: &'a Mutex<Writer<'w>>) -> MutexGuard<'a, Writer<'w>> {
    writer.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a, 'w> Copier<'a, 'w> {
    pub fn new(
        topic: &'a Topic,
        preparer: Preparer,
        writer: &'a Mutex<Writer<'w>>,
        settings: &'a Settings,
        stop: &'a CancellationToken,
        report: &'a (dyn Fn(&RestoreState) + Sync),
    ) -> Self {
        Copier {
            topic,
            preparer,
            writer,
            settings,
            stop,
            report,
            owed: Default::default(),
        }
    }

    /// Until every request has covered all that is to be restored.
    pub async fn await_purges(&self) -> Result<ControlFlow<()>> {
        let last = self.topic.selected().map(|live| live.id).max().unwrap_or(0);
        Ok(self
            .head_clear_for(last)
            .await?
            .map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(())))
    }

    pub async fn copy(&self) -> Result<ControlFlow<()>> {
        // A rate limit sleeps, which would leave the other partitions' downloads hanging.
        let limited = self
            .settings
            .records_per_second
            .or(self.settings.bytes_per_second)
            .is_some();
        // A key may have been in another partition in an earlier generation, and must keep its order.
        for generation in self.topic.ends.keys() {
            let keys = self
                .topic
                .keys()
                .into_iter()
                .filter(|key| lock(self.writer).cursor(key).generation == *generation);
            let copies: Vec<_> = keys.map(|key| self.leg(key, *generation)).collect();
            let mut copies =
                stream::iter(copies).buffer_unordered(if limited { 1 } else { PARTITIONS_AT_ONCE });
            while let Some(flow) = copies.try_next().await? {
                if flow.is_break() {
                    return Ok(flow);
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// One partition's records of one generation.
    async fn leg(&self, key: TopicPartition, generation: usize) -> Result<ControlFlow<()>> {
        let place = (generation, key.partition);
        for live in self
            .topic
            .segments
            .iter()
            .filter(|live| (live.segment.generation, live.segment.partition) == place)
        {
            if lock(self.writer).wants(&key, &live.segment.summary)
                && self
                    .segment(&key, live)
                    .await
                    .at(format_args!("topic `{}`", self.topic.table.name))?
                    .is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
        }
        let head = self.head().await?;
        blocking(|| lock(self.writer).finish_leg(&key, &self.topic.head, &head))
            .map(ControlFlow::Continue)
    }

    async fn head(&self) -> Result<Arc<Head>> {
        let head = self.topic.table.existing_head().await?;
        // Its segments have other ids.
        if head.id != self.topic.head.id {
            return Err(failure!(
                Fenced,
                "the HEAD of `{}` was rebuilt meanwhile; the next run goes on from here",
                self.topic.table.name
            ));
        }
        Ok(head)
    }

    /// One in which no request is owed the segments up to this id. None if it is not to wait for that.
    async fn head_clear_for(&self, last_segment: u64) -> Result<Option<Arc<Head>>> {
        loop {
            let head = self.head().await?;
            if self.settings.on_purge == OnPurge::GoOn {
                return Ok(Some(head));
            }
            let mut owed = self.owed.lock().await;
            owed.update(&self.topic.table, &head).await?;
            let Some(obstacle) = owed.obstacle(&self.topic.table.name, last_segment) else {
                return Ok(Some(head));
            };
            drop(owed);
            (self.report)(&RestoreState {
                waiting_for: Some(obstacle),
                ..blocking(|| lock(self.writer).pause())?
            });
            if self.settings.on_purge == OnPurge::Stop {
                return Ok(None);
            }
            self.stop
                .run_until_cancelled(tokio::time::sleep(PURGE_POLL))
                .await
                .ok_or_else(Error::interrupted)?;
        }
    }

    /// Of the row groups that the filter rules out, only the offsets are read, for the count.
    async fn send(
        &self,
        key: &TopicPartition,
        live: &LiveSegment,
        offsets: &Range<i64>,
    ) -> Result<()> {
        let (reader, decoder) = (
            self.topic.table.open(live).await?,
            self.topic.schemas.of(live),
        );
        let (possible, all) = (
            self.preparer.groups(live, &reader, decoder).await?,
            Vec::from_iter(reader.groups_within(offsets)),
        );
        for run in all.chunk_by(|a, b| possible.contains(a) == possible.contains(b)) {
            let is_ruled_out = !possible.contains(&run[0]);
            let leaves = if is_ruled_out {
                envelope_leaves([], decoder)
            } else {
                (0..ENVELOPE_LEAVES).collect()
            };
            let prepare = |(_, group): (usize, Group)| {
                let (preparer, decoder) = (self.preparer.clone(), decoder.clone());
                aside(move || {
                    let (records, fate) = (
                        group.records()?,
                        if is_ruled_out {
                            Fate::Filtered
                        } else {
                            Fate::Restore
                        },
                    );
                    Ok(match preparer.has_work() && !is_ruled_out {
                        true => preparer.prepare(records, &decoder),
                        false => records
                            .into_iter()
                            .map(|record| Prepared { record, fate })
                            .collect(),
                    })
                })
            };
            let mut groups = reader
                .read(&run.iter().copied().collect(), &leaves)
                .map_ok(prepare)
                .try_buffered(PREPARED_AHEAD)
                .boxed();
            while let Some(records) = groups.try_next().await? {
                blocking(|| lock(self.writer).write(key, records))?;
            }
        }
        Ok(())
    }

    /// Reads `HEAD` again first, so that records that were erased meanwhile stay erased.
    async fn segment(&self, key: &TopicPartition, listed: &LiveSegment) -> Result<ControlFlow<()>> {
        let (table, writer, mut failures) = (&self.topic.table, self.writer, 0);
        let mut holder_id = listed.id;
        let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(4));
        loop {
            let Some(head) = self.head_clear_for(holder_id).await? else {
                return Ok(ControlFlow::Break(()));
            };
            lock(writer).note_expiry(
                key,
                head.partition(listed.segment.generation, key.partition)
                    .map_or(0, |partition| partition.expired_below),
            );
            let Some(live) = table.holder(&head, listed).await? else {
                return Ok(ControlFlow::Continue(()));
            };
            // A merge may have moved the records to an id that a purge has yet to scan.
            if live.id > holder_id {
                holder_id = live.id;
                continue;
            }
            let before = lock(writer).remaining(key);
            match self.send(key, &live, &before).await {
                Ok(()) => return Ok(ControlFlow::Continue(())),
                Err(error) if error.is(ErrorKind::StorageUnavailable) && failures < READ_TRIES => {
                    failures = if lock(writer).remaining(key) == before {
                        failures + 1
                    } else {
                        0
                    };
                    blocking(|| lock(writer).pause())?;
                    backoff.wait().await;
                }
                Err(error) if error.is(ErrorKind::NotFound) || error.is(ErrorKind::Damaged) => {
                    // What came before the damage is good, and need not be sent again once it is mended.
                    blocking(|| lock(writer).commit())?;
                    table.successor(&live, error).await?;
                }
                Err(error) => return Err(error),
            }
        }
    }
}
