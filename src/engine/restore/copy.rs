//! Reads one topic's segments, and hands their records to the writer.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::purges::Owed;
use super::settings::{OnPurge, RestoreState, Settings};
use super::topic::Topic;
use super::writer::Writer;
use crate::archive::{Head, LiveSegment};
use crate::error::{At, Error, ErrorKind, Result, failure};
use crate::kafka::TopicPartition;
use crate::segment::ENVELOPE_LEAVES;
use crate::support::clock::Backoff;
use crate::support::cores::blocking;

/// librdkafka keeps one request in flight for each partition, so a single one would leave it and the brokers idle in turn.
const PARTITIONS_AT_ONCE: usize = 4;
const PURGE_POLL: Duration = Duration::from_secs(2);
/// How often a read from the store may fail in a row, with no progress between.
const READ_TRIES: u32 = 4;

/// Its steps break to stop for a purge.
pub struct Copier<'a, 'w> {
    topic: &'a Topic,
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
        writer: &'a Mutex<Writer<'w>>,
        settings: &'a Settings,
        stop: &'a CancellationToken,
        report: &'a (dyn Fn(&RestoreState) + Sync),
    ) -> Self {
        Copier {
            topic,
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
        let copies: Vec<_> = self
            .topic
            .keys()
            .into_iter()
            .map(|key| self.partition(key))
            .collect();
        let mut copies =
            stream::iter(copies).buffer_unordered(if limited { 1 } else { PARTITIONS_AT_ONCE });
        while let Some(flow) = copies.try_next().await? {
            if flow.is_break() {
                return Ok(flow);
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    async fn partition(&self, key: TopicPartition) -> Result<ControlFlow<()>> {
        loop {
            let place = (lock(self.writer).cursor(&key).generation, key.partition);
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
            if !blocking(|| lock(self.writer).finish_leg(&key, &head))? {
                return Ok(ControlFlow::Continue(()));
            }
        }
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

    /// Reads `HEAD` again first, so that records that were erased meanwhile stay erased.
    async fn segment(&self, key: &TopicPartition, listed: &LiveSegment) -> Result<ControlFlow<()>> {
        let (table, writer, mut failures) = (&self.topic.table, self.writer, 0);
        let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(4));
        loop {
            let Some(head) = self.head_clear_for(listed.id).await? else {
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
            let before = lock(writer).remaining(key);
            let copied = async {
                let reader = table.open(&live).await?;
                let leaves = (0..ENVELOPE_LEAVES).collect();
                let mut groups = reader.read(&reader.groups_within(&before), &leaves);
                while let Some((_, group)) = groups.try_next().await? {
                    blocking(|| lock(writer).write(key, group.records()?))?;
                }
                Ok::<_, Error>(())
            };
            match copied.await {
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
