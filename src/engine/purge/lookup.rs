//! Finds and reads a person's records. It is a dry run of one request, with another last step.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::TryStreamExt;

use super::batch::Batch;
use super::erase::Hits;
use super::intake::RunLimits;
use super::steps::TableWork;
use super::target::Target;
use super::task::Purge;
use crate::archive::{Head, LiveSegment};
use crate::error::{Result, invalid};
use crate::segment::ENVELOPE_LEAVES;
use crate::table::Record;
use crate::table::decode::Decoder;

/// What one table holds of the request's people.
pub struct Holdings {
    pub table: String,
    pub records: u64,
    /// How many of them matched in an element of a list.
    pub shared_records: u64,
    pub undecodable_records: u64,
    /// Of the request, and so the same for each table.
    pub rows_skipped: u64,
    pub missing_fields: Vec<String>,
    /// Other records that hold a row's cells, by path.
    pub traces: BTreeMap<String, u64>,
    target: Arc<Target>,
    head: Arc<Head>,
    /// By generation, partition and offset.
    hits: Vec<Hits>,
}

/// Is given the matching records of one row group.
pub type Visit<'a> = dyn FnMut(&LiveSegment, &Decoder, &[Record]) -> Result<()> + Send + 'a;

impl Purge {
    /// For a dry run of [`Requests::Given`](super::Requests::Given). Fails where the request itself would.
    pub async fn look_up(&self) -> Result<Vec<Holdings>> {
        let survey = self.survey(&self.list().await?).await?;
        let requests = self
            .load_batch(
                &survey,
                &mut vec![0].into_iter().peekable(),
                &mut RunLimits::default(),
            )
            .await?;
        let mut batch = Batch::open(self, &survey, &requests).await?;
        batch.dry_run().await?;
        match self.state().failed.into_iter().next() {
            Some((file, reason)) => Err(invalid!("{}: {reason}", file.uri)),
            None => Ok(batch.tables.into_iter().filter_map(Holdings::of).collect()),
        }
    }
}

impl Holdings {
    fn of(mut work: TableWork) -> Option<Holdings> {
        let entry = work.open.pop()?.entry;
        let mut hits: Vec<Hits> = work.matched.into_values().collect();
        hits.sort_by_key(|Hits { segment: live, .. }| {
            (
                live.segment.generation,
                live.segment.partition,
                live.offsets.start,
            )
        });
        Some(Holdings {
            table: work.target.name().into(),
            records: hits.iter().map(|hits| hits.offsets.len() as u64).sum(),
            shared_records: work.shared,
            undecodable_records: entry.doubts.records(),
            rows_skipped: entry.rows_skipped,
            traces: entry.doubts.traces().clone(),
            missing_fields: entry.missing_fields,
            target: work.target,
            head: work.head,
            hits,
        })
    }

    /// By generation, partition and offset. Records that a purge has erased meanwhile are left out.
    pub async fn read(&self, visit: &mut Visit<'_>) -> Result<()> {
        let table = &self.target.table;
        for Hits { segment, offsets } in &self.hits {
            let (mut left, mut next) = (
                BTreeSet::from_iter(offsets.iter().copied()),
                Some(segment.clone()),
            );
            while let Some(live) = next.take() {
                if let Err(error) = self.read_segment(&live, &mut left, visit).await {
                    next = table.successor(&live, error).await?;
                }
            }
        }
        Ok(())
    }

    async fn read_segment(
        &self,
        live: &LiveSegment,
        left: &mut BTreeSet<i64>,
        visit: &mut Visit<'_>,
    ) -> Result<()> {
        let (reader, schemas) = (
            self.target.table.open(live).await?,
            self.target.schemas(&self.head).await?,
        );
        let leaves = (0..ENVELOPE_LEAVES).collect();
        let mut groups = reader.read(&reader.groups_holding(left), &leaves);
        while let Some((_, group)) = groups.try_next().await? {
            self.target.check_running()?;
            let mut records = group.records()?;
            records.retain(|record| left.remove(&record.offset));
            visit(live, schemas.of(live), &records)?;
        }
        Ok(())
    }
}
