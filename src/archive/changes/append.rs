//! Adding a partition's next offsets.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::claim::Claim;
use super::owner::BackupIdentity;
use crate::archive::commit::Landed;
use crate::archive::entry::BuildInfo;
use crate::archive::table::ArchiveTable;
use crate::archive::transaction::Transaction;
use crate::archive::upload::{Precondition, Upload, UploadedSegment};
use crate::error::{Error, Result, failure};
use crate::segment::ClosedSegment;

/// The offsets from `claim.next` up to `next`, and the segment that holds their records if there are any.
pub struct Append {
    pub claim: Claim,
    pub next: i64,
    /// Of the last record read.
    pub leader_epoch: Option<i32>,
    segment: Option<NewSegment>,
}

struct NewSegment {
    closed: ClosedSegment,
    build: Arc<BuildInfo>,
    uploaded: Option<UploadedSegment>,
}

impl Append {
    pub fn of_segment(
        claim: Claim,
        next: i64,
        closed: ClosedSegment,
        build: Arc<BuildInfo>,
    ) -> Append {
        Append {
            claim,
            next,
            leader_epoch: claim.leader_epoch,
            segment: Some(NewSegment {
                closed,
                build,
                uploaded: None,
            }),
        }
    }

    /// Passes transaction markers and compacted offsets.
    pub fn empty(claim: Claim, next: i64) -> Append {
        Append {
            claim,
            next,
            leader_epoch: claim.leader_epoch,
            segment: None,
        }
    }

    /// The claim as it stands once this is committed.
    pub fn claim_after(&self) -> Claim {
        let end = self
            .segment
            .as_ref()
            .map(|segment| segment.closed.built.summary.last_offset + 1);
        Claim {
            next: self.next,
            archived_to: end.unwrap_or(self.claim.archived_to),
            leader_epoch: self.leader_epoch,
            ..self.claim
        }
    }

    fn upload(&self) -> Option<Upload<'_>> {
        Some(Upload {
            built: &self.segment.as_ref()?.closed.built,
            precondition: Precondition::Appends {
                generation: self.claim.generation,
                partition: self.claim.partition,
                epoch: self.claim.epoch,
                from: self.claim.next,
                after: self.claim.archived_to,
            },
        })
    }

    pub fn bytes(&self) -> u64 {
        self.segment
            .as_ref()
            .map_or(0, |segment| segment.closed.built.summary.bytes)
    }
}

impl ArchiveTable {
    pub(super) fn taken_over(&self, claim: &Claim) -> Error {
        failure!(
            Fenced,
            "another pod has taken over partition {} of `{}`",
            claim.partition,
            self.name
        )
    }

    /// Whether the append has a segment that is not uploaded, or that a sweep has overtaken since.
    pub fn needs_upload(&self, append: &Append) -> bool {
        let now = self.sweep_number.load(Ordering::Relaxed);
        append.segment.as_ref().is_some_and(|segment| {
            segment
                .uploaded
                .as_ref()
                .is_none_or(|uploaded| uploaded.sweep_number != now)
        })
    }

    /// Uploads their segments under one marker, which the commit that has them all deletes.
    pub async fn upload_for(&self, appends: &mut [&mut Append]) -> Result<()> {
        let uploads: Vec<Upload> = appends
            .iter()
            .filter_map(|append| append.upload())
            .collect();
        let Some(uploaded) = self.upload_together(&uploads).await? else {
            return Err(failure!(
                Fenced,
                "another pod has taken over a partition of `{}`",
                self.name
            ));
        };
        let segments = appends
            .iter_mut()
            .filter_map(|append| append.segment.as_mut());
        for (segment, uploaded) in segments.zip(uploaded) {
            segment.uploaded = Some(uploaded);
        }
        Ok(())
    }

    /// Each append holds only in its claim's epoch, if it starts at the partition's next offset, and if no sweep has
    /// begun since its upload did. Gives, for each, whether the table now has it.
    pub async fn append(
        &self,
        backup: &BackupIdentity,
        appends: &[&Append],
    ) -> Result<Landed<Vec<bool>>> {
        self.update_as(backup, |transaction| {
            appends
                .iter()
                .map(|append| self.apply_append(append, transaction))
                .collect()
        })
        .await
    }

    fn apply_append(&self, append: &Append, transaction: &mut Transaction) -> Result<bool> {
        let claim = &append.claim;
        let partition = transaction
            .head
            .partition_mut(claim.generation, claim.partition)?;
        if partition.epoch != claim.epoch {
            return Err(self.taken_over(claim));
        }
        if partition.next != claim.next {
            // Only this pod writes in this epoch, so being past the start means that an unclear commit had landed.
            return Ok(partition.next > claim.next);
        }
        if let Some(segment) = &append.segment {
            let Some(uploaded) = segment
                .uploaded
                .as_ref()
                .filter(|uploaded| transaction.accepts(uploaded))
            else {
                return Ok(false);
            };
            transaction.add_segment(claim.generation, claim.partition, uploaded, &segment.build);
        }
        let after = append.claim_after();
        let partition = transaction
            .head
            .partition_mut(claim.generation, claim.partition)?;
        (
            partition.next,
            partition.archived_to,
            partition.leader_epoch,
        ) = (after.next, after.archived_to, after.leader_epoch);
        Ok(true)
    }
}
