//! Putting one segment in the place of several.

use std::sync::Arc;

use super::replace::{UPLOAD_TRIES, prefetch_of};
use crate::archive::entry::{BuildInfo, LiveSegment, Segment};
use crate::archive::head::{Head, MergeRest, TaskRun};
use crate::archive::table::ArchiveTable;
use crate::archive::transaction::Transaction;
use crate::archive::upload::{Precondition, UploadedSegment};
use crate::error::{Result, failure};
use crate::segment::BuiltSegment;

pub struct Merge<'a> {
    /// Neighbours in one partition, by offset. There is at least one.
    pub inputs: &'a [LiveSegment],
    pub listed_in: &'a Head,
    /// None if compaction has left no record.
    pub built: Option<BuiltSegment>,
    pub build: Arc<BuildInfo>,
    /// Whether a new segment would be read with the same schemas as they are.
    pub may_take_new_id: bool,
}

impl Merge<'_> {
    fn dropped_rows(&self) -> u64 {
        let before: u64 = self
            .inputs
            .iter()
            .map(|live| live.segment.summary.rows)
            .sum();
        before - self.built.as_ref().map_or(0, |built| built.summary.rows)
    }

    /// A request may be part of the way through the ids. An output that took an old one could pass for scanned.
    fn needs_new_id(&self, head: &Head) -> bool {
        self.inputs.len() > 1 && head.open_requests > 0
    }

    fn holds(&self, transaction: &Transaction) -> bool {
        let (head, place) = (&transaction.head, &self.inputs[0].segment);
        let purged = |head: &Head| {
            head.partition(place.generation, place.partition)
                .map(|partition| partition.purged_rows)
        };
        // A record is dropped only for a later one that is still there, and that nobody has asked to be erased.
        let may_drop = head.open_requests == 0 && purged(head) == purged(self.listed_in);
        head.id == self.listed_in.id
            && self.inputs.iter().all(|live| transaction.is_live(live))
            && (self.dropped_rows() == 0 || may_drop)
            && (self.may_take_new_id && head.schemas == self.listed_in.schemas
                || !self.needs_new_id(head))
    }

    fn apply(
        &self,
        transaction: &mut Transaction,
        uploaded: Option<&UploadedSegment>,
        run: &TaskRun,
    ) -> Result<()> {
        let segments = || self.inputs.iter().map(|live| &live.segment);
        let (first, highest) = (
            &self.inputs[0].segment,
            self.inputs.iter().map(|live| live.id).max().unwrap_or(0),
        );
        let mut output = uploaded.map(|uploaded| Segment {
            object: uploaded.object.clone(),
            summary: uploaded.summary.clone(),
            // Retention and the buffer go by when records were archived.
            created_at: segments()
                .map(|segment| segment.created_at)
                .max()
                .unwrap_or(0),
            refreshed_at: segments().filter_map(|segment| segment.refreshed_at).max(),
            merges: segments()
                .map(|segment| segment.merges.saturating_add(1))
                .max()
                .unwrap_or(1),
            ..first.clone()
        });
        if self.needs_new_id(&transaction.head)
            && let Some(output) = output.take()
        {
            transaction.head.merged_below = transaction.push_segment(output, &self.build) + 1;
        } else if self.inputs.len() > 1 {
            // So that no pass which is planned from now on is taken for an earlier one.
            transaction.head.segments.skip();
        }
        for live in self.inputs {
            transaction.replace_segment(
                live.id,
                output
                    .take_if(|_| live.id == highest)
                    .map(|output| (output, &self.build)),
            );
        }
        transaction.head.merges += u64::from(self.inputs.len() > 1);
        if self.dropped_rows() > 0 {
            let keys_read_to = self
                .listed_in
                .partition(first.generation, first.partition)
                .map_or(0, |partition| partition.next);
            let partition = transaction
                .head
                .partition_mut(first.generation, first.partition)?;
            partition.compacted_rows += self.dropped_rows();
            partition.compacted_below = partition.compacted_below.max(keys_read_to);
        }
        let counts = &mut transaction.tally(run).merged;
        counts.inputs += self.inputs.len() as u64;
        counts.outputs += u64::from(uploaded.is_some());
        counts.bytes_before += segments().map(|segment| segment.summary.bytes).sum::<u64>();
        counts.bytes_after += uploaded.map_or(0, |uploaded| uploaded.summary.bytes);
        counts.compacted += self.dropped_rows();
        Ok(())
    }
}

impl ArchiveTable {
    /// Holds only if every input is still exactly as it was read, which is why a merge cannot undo a purge. Gives None
    /// if it does not.
    pub async fn merge(&self, merge: &Merge<'_>, run: &TaskRun) -> Result<Option<Arc<Head>>> {
        for _ in 0..UPLOAD_TRIES {
            let mut uploaded = None;
            if let Some(built) = &merge.built {
                uploaded = self
                    .upload(built, Precondition::Replaces(merge.inputs))
                    .await?;
                if uploaded.is_none() {
                    return Ok(None);
                }
            }
            // None if the upload was swept.
            let swap = |transaction: &mut Transaction| match &uploaded {
                _ if !merge.holds(transaction) => Ok(Some(false)),
                Some(uploaded) if !transaction.accepts(uploaded) => Ok(None),
                uploaded => merge
                    .apply(transaction, uploaded.as_ref(), run)
                    .map(|()| Some(true)),
            };
            let landed = self.commit(&prefetch_of(merge.inputs), swap).await?;
            if let Some(is_merged) = landed.output {
                return Ok(is_merged.then_some(landed.head));
            }
        }
        Err(failure!(
            StorageUnavailable,
            "sweeps of {} overtook an upload {UPLOAD_TRIES} times",
            self.uri()
        ))
    }

    /// Always holds, since it says for which segments it is true.
    pub async fn rest_from_merging(&self, rest: MergeRest) -> Result<()> {
        let note = |transaction: &mut Transaction| {
            transaction.head.merge_rest = Some(rest.clone());
            Ok(())
        };
        self.update(note).await.map(drop)
    }
}
