//! Rewriting, restamping and expiring live segments.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::archive::commit::Landed;
use crate::archive::entry::{BuildInfo, LiveSegment, Segment};
use crate::archive::head::{Head, TaskRun};
use crate::archive::ledger::Erased;
use crate::archive::table::ArchiveTable;
use crate::archive::transaction::{Prefetch, Transaction};
use crate::archive::upload::Precondition;
use crate::error::{Result, failure};
use crate::segment::{BuiltSegment, RowCounts};
use crate::support::clock::now_millis;

pub(super) const UPLOAD_TRIES: u32 = 8;

/// Why a segment was rewritten. It is counted in the same commit, so a killed pod loses no count and repeats none.
pub enum Rewrite {
    Purge {
        /// What each request took out, by its id in the ledger.
        erased: BTreeMap<u64, Erased>,
        build: Arc<BuildInfo>,
    },
    Refresh {
        build: Arc<BuildInfo>,
        rows: RowCounts,
    },
}

enum Swap {
    Done,
    NoLongerLive,
    UploadSwept,
}

impl ArchiveTable {
    /// Puts `built` in a segment's place, or removes the segment if no row is left.
    ///
    /// Holds only if the segment is still exactly the one that was read, which is why a refresh cannot undo a purge.
    /// Gives None if it is not: the caller starts again from the winner's version.
    pub async fn replace(
        &self,
        read: &LiveSegment,
        built: Option<&BuiltSegment>,
        rewrite: &Rewrite,
        run: &TaskRun,
    ) -> Result<Option<Arc<Head>>> {
        let (ledger, build, refreshed_at) = match rewrite {
            Rewrite::Purge { erased, build } => (
                erased.keys().copied().collect(),
                build,
                read.segment.refreshed_at,
            ),
            Rewrite::Refresh { build, .. } => (BTreeSet::new(), build, Some(now_millis())),
        };
        let prefetch = Prefetch {
            segments: [read.id].into(),
            ledger,
        };
        let same_bytes = built.is_some_and(|built| read.has_same_bytes(built));
        for _ in 0..UPLOAD_TRIES {
            let mut uploaded = None;
            if let Some(built) = built.filter(|_| !same_bytes) {
                uploaded = self
                    .upload(built, Precondition::Replaces(std::slice::from_ref(read)))
                    .await?;
                if uploaded.is_none() {
                    return Ok(None);
                }
            }
            let object = uploaded
                .as_ref()
                .map_or(&read.segment.object, |new| &new.object);
            let new = built.map(|built| Segment {
                object: object.clone(),
                summary: built.summary.clone(),
                refreshed_at,
                ..read.segment.clone()
            });
            let swap = |transaction: &mut Transaction| {
                if !transaction.is_live(read) {
                    return Ok(Swap::NoLongerLive);
                } else if uploaded
                    .as_ref()
                    .is_some_and(|new| !transaction.accepts(new))
                {
                    return Ok(Swap::UploadSwept);
                }
                transaction.replace_segment(read.id, new.clone().map(|segment| (segment, build)));
                let left = new.as_ref().map_or(0, |new| new.summary.rows);
                let partition = transaction
                    .head
                    .partition_mut(read.segment.generation, read.segment.partition)?;
                partition.purged_rows += read.segment.summary.rows.saturating_sub(left);
                let tally = transaction.tally(run);
                *if same_bytes {
                    &mut tally.unchanged
                } else {
                    &mut tally.rewritten
                } += 1;
                rewrite.count(transaction, run).map(|()| Swap::Done)
            };
            let landed = self.commit(&prefetch, swap).await?;
            match landed.output {
                Swap::Done => return Ok(Some(landed.head)),
                Swap::NoLongerLive => return Ok(None),
                Swap::UploadSwept => {}
            }
        }
        Err(failure!(
            StorageUnavailable,
            "sweeps of {} overtook an upload {UPLOAD_TRIES} times",
            self.uri()
        ))
    }

    /// Records that segments need no rewrite to be of the `target` build. Holds for each that is still exactly the one
    /// that was listed, and gives the others.
    pub async fn restamp(
        &self,
        listed: &[LiveSegment],
        target: &BuildInfo,
        run: &TaskRun,
    ) -> Result<Landed<Vec<LiveSegment>>> {
        let stamp = |transaction: &mut Transaction| {
            let (live, overtaken): (Vec<_>, Vec<_>) = listed
                .iter()
                .cloned()
                .partition(|live| transaction.is_live(live));
            transaction.tally(run).unchanged += live.len() as u64;
            for LiveSegment {
                id, segment, build, ..
            } in live
            {
                let build = Arc::new(BuildInfo {
                    short_of_schemas: build.short_of_schemas,
                    ..target.clone()
                });
                transaction.replace_segment(
                    id,
                    Some((
                        Segment {
                            refreshed_at: Some(now_millis()),
                            ..segment
                        },
                        &build,
                    )),
                );
            }
            Ok(overtaken)
        };
        self.commit(&prefetch_of(listed), stamp).await
    }

    /// Removes segments for their age, and gives whether it did. Holds only if nothing was merged since `listed_in`: a
    /// version that a purge or a refresh has put in the place of one has no newer record, but a merged one may.
    pub async fn expire(&self, expired: &[LiveSegment], listed_in: &Head) -> Result<bool> {
        let remove = |transaction: &mut Transaction| {
            if transaction.head.merges != listed_in.merges {
                return Ok(false);
            }
            // Older files of an OFFLINE table may still be live.
            let oldest_go_first = !transaction.head.is_offline();
            for LiveSegment { id, segment, .. } in expired {
                let rows = transaction
                    .segments
                    .get(id)
                    .map_or(0, |now| now.summary.rows);
                transaction.replace_segment(*id, None);
                let partition = transaction
                    .head
                    .partition_mut(segment.generation, segment.partition)?;
                partition.expired_rows += rows;
                if oldest_go_first {
                    partition.expired_below =
                        partition.expired_below.max(segment.summary.last_offset + 1);
                }
            }
            Ok(true)
        };
        Ok(self.commit(&prefetch_of(expired), remove).await?.output)
    }
}

pub(super) fn prefetch_of(segments: &[LiveSegment]) -> Prefetch {
    Prefetch {
        segments: segments.iter().map(|live| live.id).collect(),
        ..Prefetch::default()
    }
}

impl Rewrite {
    fn count(&self, transaction: &mut Transaction, run: &TaskRun) -> Result<()> {
        match self {
            Rewrite::Refresh { rows, .. } => transaction.tally(run).rows += *rows,
            Rewrite::Purge { erased, .. } => {
                for (
                    request,
                    Erased {
                        records,
                        redacted,
                        explains,
                    },
                ) in erased
                {
                    transaction.tally(run).redacted += redacted;
                    transaction.tally(run).purged += records;
                    transaction.update_request(*request, |entry| {
                        entry.records_purged += records;
                        entry.records_redacted += redacted;
                        entry.segments_rewritten += u64::from(records + redacted > 0);
                        entry.doubts.explain(explains);
                    })?;
                }
            }
        }
        Ok(())
    }
}
