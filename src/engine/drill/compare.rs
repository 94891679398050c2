//! Reads a scratch topic back from Kafka, beside the segments that it was restored from.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::time::Duration;

use futures::TryStreamExt;
use tokio_util::sync::CancellationToken;

use super::report::TopicReport;
use super::sample::Ranges;
use crate::archive::{ArchiveTable, LiveSegment, Schemas};
use crate::error::{Error, Result, failure};
use crate::kafka::{Cluster, LogStorage, Polled, Position, Source, TopicPartition};
use crate::segment::ENVELOPE_LEAVES;
use crate::support::clock::Patience;
use crate::support::cores::blocking;
use crate::table::Record;
use crate::table::decode::{Framing, Part};

/// Says which archived record each restored one stands for.
pub const OFFSET_HEADER: &str = "segmentry-drill-offset";
const POLL_BYTES: usize = 4 << 20;
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Comparer<'a> {
    pub table: &'a ArchiveTable,
    pub schemas: &'a Schemas,
    pub segments: &'a [LiveSegment],
    pub generation: usize,
    pub stop: &'a CancellationToken,
}

/// One partition's records, each with its offset in the archive.
struct ReadBack<'a> {
    source: &'a mut dyn Source,
    key: TopicPartition,
    /// None once it is reached.
    end: Option<i64>,
    waiting: VecDeque<Record>,
}

#[derive(Default)]
struct Comparison {
    compared: u64,
    mismatches: u64,
    first_mismatch: Option<i64>,
    schema_problems: BTreeSet<String>,
}

impl ReadBack<'_> {
    /// The next one, if it stands for a record below this offset.
    fn next_below(&mut self, offset: i64) -> Result<Option<Record>> {
        let patience = Patience::of(PATIENCE);
        while self.lacks_more() {
            blocking(|| self.poll())?;
            if self.lacks_more() && patience.has_run_out() {
                return Err(failure!(
                    BrokerUnavailable,
                    "partition {} of `{}` gives no records",
                    self.key.partition,
                    self.key.topic
                ));
            }
        }
        Ok(self.waiting.pop_front_if(|record| record.offset < offset))
    }

    fn lacks_more(&self) -> bool {
        self.waiting.is_empty() && self.end.is_some()
    }

    fn poll(&mut self) -> Result<()> {
        self.source.serve()?;
        let (batch, mut flat) = (
            self.source.poll(Duration::from_millis(20), POLL_BYTES),
            Vec::new(),
        );
        for (_, _, polled) in batch
            .messages()
            .filter(|(_, partition, _)| *partition == self.key.partition)
        {
            match polled {
                Polled::Record { mut record, .. } => {
                    let header = record
                        .headers
                        .pop_if(|(name, _)| *name == OFFSET_HEADER.as_bytes());
                    record.offset = header
                        .and_then(|(_, value)| str::from_utf8(value?).ok()?.parse().ok())
                        .unwrap_or(-1);
                    record.write_flat(&mut flat);
                }
                Polled::End(offset) => self.end = self.end.filter(|end| offset < *end),
                Polled::Failed(error) => return Err(error),
                Polled::Gone | Polled::Cut(_) => {
                    return Err(failure!(
                        BrokerRefused,
                        "Kafka has lost records of `{}`",
                        self.key.topic
                    ));
                }
            }
        }
        self.waiting.extend(Record::read_flat(&flat.into())?);
        Ok(())
    }
}

impl Comparison {
    fn mismatch(&mut self, offset: i64) {
        self.mismatches += 1;
        self.first_mismatch.get_or_insert(offset);
    }

    /// Whatever Kafka has below this offset, the archive does not.
    fn expect_none_below(&mut self, offset: i64, back: &mut ReadBack) -> Result<()> {
        while let Some(extra) = back.next_below(offset)? {
            self.mismatch(extra.offset);
        }
        Ok(())
    }
}

impl Comparer<'_> {
    pub async fn compare(
        &self,
        kafka: &dyn Cluster,
        topic: &str,
        ranges: &Ranges,
        report: &mut TopicReport,
    ) -> Result<()> {
        let keys: Vec<_> = ranges
            .keys()
            .map(|number| TopicPartition::new(topic, *number))
            .collect();
        let ends = blocking(|| kafka.admin()?.offsets(&keys, Position::HighWatermark))?;
        let (mut source, mut schema_problems) = (
            blocking(|| kafka.source(LogStorage::Local))?,
            BTreeSet::new(),
        );
        for (key, range) in keys.into_iter().zip(ranges.values()) {
            let partition = key.partition;
            let end = *ends.get(&key).ok_or_else(|| {
                failure!(
                    BrokerUnavailable,
                    "partition {partition} of `{topic}` has no leader"
                )
            })?;
            blocking(|| source.start(topic, partition, 0, None))?;
            let mut back = ReadBack {
                source: &mut *source,
                key,
                end: Some(end),
                waiting: VecDeque::new(),
            };
            let all = self.partition(&mut back, range, report).await?;
            blocking(|| source.stop(topic, partition));
            report.records_compared += all.compared;
            report.mismatches += all.mismatches;
            report.problems.extend(all.first_mismatch.map(|offset| format!("{} records of partition {partition} came back changed or not at all, the first at offset {offset}", all.mismatches)));
            schema_problems.extend(all.schema_problems);
        }
        report.problems.extend(schema_problems);
        Ok(())
    }

    async fn partition(
        &self,
        back: &mut ReadBack<'_>,
        range: &Range<i64>,
        report: &mut TopicReport,
    ) -> Result<Comparison> {
        let (place, mut all) = ((self.generation, back.key.partition), Comparison::default());
        let is_sampled = |live: &&LiveSegment| {
            (live.segment.generation, live.segment.partition) == place
                && live.segment.overlaps(range)
        };
        for live in self.segments.iter().filter(is_sampled) {
            let offsets = range.start.max(live.offsets.start)..range.end.min(live.offsets.end);
            let one = match self.segment(live, &offsets, back).await {
                Ok(one) if one.mismatches == 0 || !self.is_replaced(live).await? => one,
                outcome => {
                    if let Err(error) = outcome {
                        self.table.successor(live, error).await?;
                    }
                    while back.next_below(offsets.end)?.is_some() {}
                    report.segments_replaced += 1;
                    continue;
                }
            };
            (all.compared, all.mismatches) =
                (all.compared + one.compared, all.mismatches + one.mismatches);
            all.first_mismatch = all.first_mismatch.or(one.first_mismatch);
            all.schema_problems.extend(one.schema_problems);
        }
        all.expect_none_below(i64::MAX, back)?;
        Ok(all)
    }

    async fn is_replaced(&self, live: &LiveSegment) -> Result<bool> {
        let now = self
            .table
            .holder(&self.table.existing_head().await?, live)
            .await?;
        Ok(now.is_none_or(|now| now.segment.object != live.segment.object))
    }

    async fn segment(
        &self,
        live: &LiveSegment,
        offsets: &Range<i64>,
        back: &mut ReadBack<'_>,
    ) -> Result<Comparison> {
        let (reader, decoder) = (self.table.open(live).await?, self.schemas.of(live));
        let (leaves, mut found) = ((0..ENVELOPE_LEAVES).collect(), Comparison::default());
        let mut groups = reader.read(&reader.groups_within(offsets), &leaves);
        while let Some((_, group)) = groups.try_next().await? {
            if self.stop.is_cancelled() {
                return Err(Error::interrupted());
            }
            for archived in group
                .records()?
                .into_iter()
                .filter(|record| offsets.contains(&record.offset))
            {
                found.expect_none_below(archived.offset, back)?;
                // A broker's timestamp comes back as the producer's.
                let restored = back.next_below(archived.offset + 1)?.map(|record| Record {
                    timestamp_type: archived.timestamp_type,
                    ..record
                });
                found.compared += 1;
                if restored.as_ref() != Some(&archived) {
                    found.mismatch(archived.offset);
                }
                for part in [Part::Key, Part::Value] {
                    found
                        .schema_problems
                        .extend(match decoder.framing(&archived, part) {
                            Framing::Unknown(id) => Some(format!(
                                "the archive lacks schema {id}, which its records use"
                            )),
                            Framing::Misfit(id) => {
                                Some(format!("some records do not decode with their schema {id}"))
                            }
                            Framing::Fits { .. } | Framing::None => None,
                        });
                }
            }
        }
        found.expect_none_below(offsets.end, back)?;
        Ok(found)
    }
}
