//! Writes archived topics back into Kafka, exactly once.
//!
//! Records and the position in the archive are committed in one Kafka transaction, under an id that every pod of the
//! Restore shares. So a killed pod repeats nothing, and a doubled one is shut out.

mod cursor;
mod plan;
mod settings;
mod targets;
mod topic;
mod writer;

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use tokio_util::sync::CancellationToken;

pub use self::settings::{OnPurge, RestoreState, Settings, TopicChoice};
use self::topic::Topic;
use self::writer::Writer;
use crate::archive::{Archive, Head, LiveSegment};
use crate::error::{At, Error, ErrorKind, Result};

use crate::segment::ENVELOPE_LEAVES;
use crate::support::clock::Backoff;
use crate::support::cores::blocking;

/// librdkafka keeps one request in flight for each partition, so a single one would leave it and the brokers idle in turn.
const PARTITIONS_AT_ONCE: usize = 4;
const PURGE_POLL: Duration = Duration::from_secs(2);
/// How often a read from the store may fail in a row, with no progress between.
const READ_TRIES: u32 = 4;

struct Restore<'a> {
    settings: &'a Settings,
    stop: &'a CancellationToken,
    report: &'a (dyn Fn(&RestoreState) + Sync),
}

/// If the state that it last reported is `waiting_for` a purge, it is not finished.
pub async fn run(
    archive: &Archive,
    settings: &Settings,
    stop: &CancellationToken,
    report: &(dyn Fn(&RestoreState) + Sync),
) -> Result<()> {
    let restore = Restore {
        settings,
        stop,
        report,
    };
    let admin = blocking(|| settings.kafka.admin())?;
    let brokers = blocking(|| admin.list())?.brokers;
    let mut topics = plan::topics(archive, settings).await?;
    for topic in &mut topics {
        match restore
            .head_without_purges(topic, &mut || Ok(RestoreState::default()))
            .await?
        {
            Some(head) => topic.head = head,
            None => return Ok(()),
        }
    }
    let mut writer = blocking(|| Writer::connect(settings, admin, stop, report))?;
    plan::pin(&mut topics, settings, &mut writer, brokers).await?;
    let shared = Mutex::new(writer);
    for topic in &topics {
        if restore.topic(topic, &shared).await?.is_break() {
            return Ok(());
        }
    }
    let mut writer = lock(&shared);
    blocking(|| {
        writer.commit()?;
        topics
            .iter()
            .try_for_each(|topic| targets::finish(&*writer.admin, topic))?;
        writer.move_groups()
    })
}

fn lock<'a, 'w>(writer: &'a Mutex<Writer<'w>>) -> MutexGuard<'a, Writer<'w>> {
    writer.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Restore<'_> {
    /// Breaks to stop for a purge.
    async fn topic(&self, topic: &Topic, writer: &Mutex<Writer<'_>>) -> Result<ControlFlow<()>> {
        let segments = topic
            .table
            .all_segments(&topic.table.existing_head().await?)
            .await?;
        let segments: Vec<&LiveSegment> = segments
            .iter()
            .filter(|live| live.segment.generation == topic.generation)
            .collect();
        blocking(|| lock(writer).check_retention(topic, &segments))?;
        // A rate limit sleeps, which would leave the other partitions' downloads hanging.
        let limited = self
            .settings
            .records_per_second
            .or(self.settings.bytes_per_second)
            .is_some();
        let copies: Vec<_> = topic
            .partitions()?
            .into_iter()
            .map(|(number, _)| self.partition(topic, number, &segments, writer))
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

    async fn partition(
        &self,
        topic: &Topic,
        number: i32,
        segments: &[&LiveSegment],
        writer: &Mutex<Writer<'_>>,
    ) -> Result<ControlFlow<()>> {
        let key = topic.target_partition(number);
        for live in segments
            .iter()
            .filter(|live| live.segment.partition == number)
        {
            if lock(writer).wants(&key, &live.segment.summary)
                && self
                    .segment(topic, live, writer)
                    .await
                    .at(format_args!("topic `{}`", topic.table.name))?
                    .is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
        }
        let expired_below = topic.expired_below(&*topic.table.existing_head().await?, number);
        blocking(|| lock(writer).finish_partition(&key, expired_below)).map(ControlFlow::Continue)
    }

    /// None if it is not to wait. `pause` is called before any waiting.
    async fn head_without_purges(
        &self,
        topic: &Topic,
        pause: &mut (dyn FnMut() -> Result<RestoreState> + Send),
    ) -> Result<Option<Arc<Head>>> {
        loop {
            let head = topic.table.existing_head().await?;
            if head.open_requests == 0 || self.settings.on_purge == OnPurge::GoOn {
                return Ok(Some(head));
            }
            (self.report)(&RestoreState {
                waiting_for: Some(topic.table.name.clone()),
                ..pause()?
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
    async fn segment(
        &self,
        topic: &Topic,
        listed: &LiveSegment,
        writer: &Mutex<Writer<'_>>,
    ) -> Result<ControlFlow<()>> {
        let key = topic.target_partition(listed.segment.partition);
        let mut failures = 0;
        let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(4));
        loop {
            let Some(head) = self
                .head_without_purges(topic, &mut || blocking(|| lock(writer).pause()))
                .await?
            else {
                return Ok(ControlFlow::Break(()));
            };
            lock(writer).note_expiry(&key, topic.expired_below(&head, key.partition));
            let Some(live) = topic
                .table
                .segments(&head, listed.id..listed.id + 1, |_| true)
                .await?
                .pop()
            else {
                return Ok(ControlFlow::Continue(()));
            };
            let before = lock(writer).remaining(&key);
            let copied = async {
                let reader = topic.table.open(&live).await?;
                let leaves = (0..ENVELOPE_LEAVES).collect();
                let mut groups = reader.read(&reader.groups_within(&before), &leaves);
                while let Some((_, group)) = groups.try_next().await? {
                    blocking(|| lock(writer).write(&key, group.records()?))?;
                }
                Ok::<_, Error>(())
            };
            match copied.await {
                Ok(()) => return Ok(ControlFlow::Continue(())),
                Err(error) if error.is(ErrorKind::StorageUnavailable) && failures < READ_TRIES => {
                    failures = if lock(writer).remaining(&key) == before {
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
                    topic.table.successor(&live, error).await?;
                }
                Err(error) => return Err(error),
            }
        }
    }
}
