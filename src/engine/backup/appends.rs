//! Uploads closed segments, and commits them in order.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::time::Instant;

use super::Shared;
use super::claims::Claim;
use crate::archive::{ArchiveTable, Build, Precondition, Transaction, Uploaded};
use crate::error::{Error, Result, failure};
use crate::safeguard::Safeguard;
use crate::segment::Cut;

/// The offsets from `claim.next` up to `next`, and the segment that holds their records if there are any.
pub struct Append {
    pub claim: Claim,
    pub next: i64,
    segment: Option<Closed>,
}

struct Closed {
    cut: Cut,
    build: Arc<Build>,
    uploaded: Option<Uploaded>,
    /// Keeps it among the monitor's uncommitted segments.
    _began: Option<Arc<Instant>>,
}

fn fenced(table: &ArchiveTable, claim: Claim) -> Error {
    failure!(Fenced, "another pod has taken over partition {} of `{}`", claim.partition, table.name)
}

impl Append {
    pub fn segment(claim: Claim, next: i64, cut: Cut, build: Arc<Build>, began: Option<Arc<Instant>>) -> Append {
        Append { claim, next, segment: Some(Closed { cut, build, uploaded: None, _began: began }) }
    }

    pub fn empty(claim: Claim, next: i64) -> Append {
        Append { claim, next, segment: None }
    }

    pub fn bytes(&self) -> u64 {
        self.segment.as_ref().map_or(0, |closed| closed.cut.built.summary.bytes)
    }

    pub async fn upload(&mut self, shared: &Shared, table: &ArchiveTable) -> Result<()> {
        let Some(closed) = self.segment.as_mut().filter(|closed| closed.uploaded.is_none()) else { return Ok(()) };
        let Claim { generation, partition, epoch, next: from } = self.claim;
        let _slot = shared.uploads.acquire().await;
        let uploaded =
            table.upload(&closed.cut.built, &Precondition::Appends { generation, partition, epoch, from }).await?;
        closed.uploaded = Some(uploaded.ok_or_else(|| fenced(table, self.claim))?);
        Ok(())
    }

    /// Applies the appends that can be, and gives the positions of those that are now in the head.
    pub fn apply_all(
        appends: &[Append],
        table: &ArchiveTable,
        transaction: &mut Transaction,
    ) -> Result<BTreeSet<usize>> {
        let mut applied = BTreeSet::new();
        for (position, Append { claim, next, segment }) in appends.iter().enumerate() {
            let partition = transaction.head.partition_mut(claim.generation, claim.partition)?.clone();
            if partition.epoch != claim.epoch {
                return Err(fenced(table, *claim));
            }
            // Only this pod writes in this epoch, so being past the start means that an unclear commit had landed.
            if partition.next == claim.next || Safeguard::OffsetCheck.is_removed() {
                match segment.as_ref().map(|closed| (closed, &closed.uploaded)) {
                    Some((closed, Some(uploaded))) if transaction.accepts(uploaded) => {
                        transaction.add_segment(claim.generation, claim.partition, uploaded, &closed.build);
                        transaction.head.inexact_records += closed.cut.counts.zero_timestamps;
                    }
                    Some(_) => continue,
                    None => {}
                }
                transaction.head.partition_mut(claim.generation, claim.partition)?.next = *next;
            }
            applied.extend((partition.next >= claim.next).then_some(position));
        }
        Ok(applied)
    }

    /// Forgets an upload that a sweep has overtaken, so that it is made again.
    pub fn forget_if_swept(&mut self, sweep_generation: u64) {
        if let Some(closed) = &mut self.segment {
            closed.uploaded.take_if(|uploaded| uploaded.sweep_generation != sweep_generation);
        }
    }
}
