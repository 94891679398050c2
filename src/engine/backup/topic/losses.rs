//! Establishes what Kafka has lost, and whether a topic is the one that was archived.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;

use super::task::TopicTask;
use crate::archive::{Generation, LiveSegment, LogCut, Partition, Sight};
use crate::engine::backup::scan::{TopicScan, is_still};
use crate::engine::backup::settings::PATIENCE;
use crate::error::{Result, failure};
use crate::kafka::{LogStorage, Polled, Position, Source, TopicPartition};
use crate::segment::envelope_leaves;
use crate::support::clock::Patience;
use crate::support::cores::blocking;
use crate::table::Record;

/// Between two scans, which are at most 10 seconds apart while all is well.
const LONGEST_BLINK: Duration = Duration::from_secs(30);

impl TopicTask {
    pub(super) async fn record_losses(&mut self, scan: &Arc<TopicScan>) -> Result<()> {
        let Some(generation) = self.head.generations.len().checked_sub(1) else {
            return Ok(());
        };
        let (latest, identity) = (
            &self.head.generations[generation],
            &self.shared.settings.identity,
        );
        if scan.shows(latest) {
            self.last_sight = Some(scan.clone());

            let cuts = self.cuts_to_record(generation, scan)?;
            if !cuts.is_empty() {
                self.adopt(self.table.record_cuts(identity, generation, &cuts).await?)
                    .await?;
                self.cuts.retain(|number, _| !cuts.contains_key(number));
            }
        } else if let Some(last) = self
            .last_sight
            .as_ref()
            .filter(|last| last.shows(latest) && last.at < scan.at && self.is_idle())
        {
            let ends = last
                .offsets
                .iter()
                .map(|(number, offsets)| (*number, offsets.last_stable))
                .collect();
            let sight = if scan.at - last.at > LONGEST_BLINK {
                Sight::LongAgo
            } else {
                Sight::ToTheEnd
            };
            self.adopt(
                self.table
                    .record_end(identity, generation, &ends, sight)
                    .await?,
            )
            .await?;
            self.last_sight = None;
        }
        Ok(())
    }

    /// Those that the reader met, and partitions that now end below what is archived.
    fn cuts_to_record(&self, generation: usize, scan: &TopicScan) -> Result<BTreeMap<i32, LogCut>> {
        let mut cuts = BTreeMap::new();
        let latest = &self.head.generations[generation];
        for (number, partition) in latest.numbered() {
            let is_busy = self.is_busy_with(number);
            let is_short = scan
                .offsets
                .get(&number)
                .is_some_and(|offsets| offsets.high_watermark < partition.next);
            let from = match self.cuts.get(&number) {
                Some(from) if !is_busy => Some(from.unwrap_or(partition.next)),
                None if is_short && partition.rewound_at != partition.next && !is_busy => {
                    self.cut_below(latest, number, partition)?
                }
                _ => None,
            };
            cuts.extend(from.map(|from| {
                (
                    number,
                    LogCut {
                        from,
                        archived: partition.next,
                    },
                )
            }));
        }
        Ok(cuts)
    }

    /// Where a partition that looks short was cut. None if the scan was only older than the head, or the topic is
    /// another by now.
    fn cut_below(
        &self,
        latest: &Generation,
        number: i32,
        partition: &Partition,
    ) -> Result<Option<i64>> {
        let (admin, name) = (&self.shared.admin, &self.table.name);
        let key = TopicPartition::new(name, number);
        let end = blocking(|| admin.offsets(std::slice::from_ref(&key), Position::HighWatermark))?
            .remove(&key);
        let Some(end) = end.filter(|end| *end < partition.next) else {
            return Ok(None);
        };
        // It may have grown since the cut, which only a leader epoch can show.
        let by_epoch = |epoch| {
            let mut source = self.shared.settings.kafka.source(LogStorage::Local)?;
            first_answer(
                &mut *source,
                &key,
                end,
                Some(epoch),
                |answer| match answer {
                    Polled::Cut(Some(from)) => from.min(end),
                    _ => end,
                },
            )
        };
        let cut = blocking(|| partition.leader_epoch.map_or(Ok(end), by_epoch))?;
        Ok(blocking(|| is_still(&**admin, name, latest))?.then_some(cut))
    }

    /// For a rebuilt head that has no topic id: whether Kafka's records agree with the last of each partition.
    pub(super) async fn continues_archive(&self) -> Result<bool> {
        let generation = self.head.generations.len().saturating_sub(1);
        let segments = self
            .table
            .segments(&self.head, 0..u64::MAX, |live| {
                live.segment.generation == generation
            })
            .await?;
        let last_segments: BTreeMap<i32, &LiveSegment> = segments
            .iter()
            .map(|live| (live.segment.partition, live))
            .collect();
        let keys: Vec<_> = last_segments
            .keys()
            .map(|number| TopicPartition::new(&self.table.name, *number))
            .collect();
        let ends = blocking(|| self.shared.admin.offsets(&keys, Position::HighWatermark))?;
        let mut source = blocking(|| self.shared.settings.kafka.source(LogStorage::Local))?;
        for (key, live) in keys.iter().zip(last_segments.values()) {
            let reader = self.table.open(live).await?;
            let leaves = envelope_leaves(["_timestamp", "_key", "_value"], &Default::default());
            let last_group = reader.all_groups().pop_last().into_iter().collect();
            let group = reader.read(&last_group, &leaves).try_next().await?;
            let Some(archived) = group
                .map(|(_, group)| group.records())
                .transpose()?
                .and_then(|mut records| records.pop())
            else {
                continue;
            };
            if ends.get(key).is_none_or(|end| *end <= archived.offset)
                || !blocking(|| agrees(&mut *source, key, &archived))?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// True too if Kafka no longer has that offset, for then nothing is skipped by going on.
fn agrees(source: &mut dyn Source, key: &TopicPartition, archived: &Record) -> Result<bool> {
    first_answer(source, key, archived.offset, None, |answer| match answer {
        Polled::Record { record, .. } if record.offset == archived.offset => {
            (record.timestamp, record.key, record.value)
                == (
                    archived.timestamp,
                    archived.key.as_deref(),
                    archived.value.as_deref(),
                )
        }
        _ => true,
    })
}

/// Judges what Kafka first says to a read from this offset.
fn first_answer<T>(
    source: &mut dyn Source,
    key: &TopicPartition,
    offset: i64,
    leader_epoch: Option<i32>,
    judge: impl Fn(Polled) -> T,
) -> Result<T> {
    source.start(&key.topic, key.partition, offset, leader_epoch)?;
    let patience = Patience::of(PATIENCE);
    loop {
        source.serve()?;
        let batch = source.poll(Duration::from_millis(100), 1);
        let verdict = match batch
            .messages()
            .find(|(_, number, _)| *number == key.partition)
        {
            None if patience.has_run_out() => break,
            None => continue,
            Some((.., Polled::Failed(error))) => Err(error),
            Some((.., answer)) => Ok(judge(answer)),
        };
        drop(batch);
        source.stop(&key.topic, key.partition);
        return verdict;
    }
    Err(failure!(
        BrokerUnavailable,
        "partition {} of `{}` gave no record",
        key.partition,
        key.topic
    ))
}
