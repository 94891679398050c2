//! Replacing a segment with a rewritten version.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{ArchiveTable, Build, Head, Live, Needs, Precondition, Segment, Transaction};
use crate::error::{Result, failure};
use crate::segment::Built;

const UPLOADS: u32 = 8;

pub struct Replacement<'a> {
    /// None if no row is left.
    pub built: Option<&'a Built>,
    pub build: &'a Arc<Build>,
    pub refreshed_at: Option<i64>,
    /// The ledger entries that `count` updates.
    pub ledger: BTreeSet<u64>,
    /// Records the work in the same commit.
    pub count: &'a (dyn Fn(&mut Transaction) -> Result<()> + Sync),
}

impl Live {
    pub fn has_same_bytes(&self, built: &Built) -> bool {
        let (old, new) = (&self.segment.summary, &built.summary);
        (old.crc, old.footer_crc, old.bytes) == (new.crc, new.footer_crc, new.bytes)
    }
}

impl ArchiveTable {
    /// Holds only if the segment that was read is still live, which is why a refresh cannot undo a purge.
    /// Gives None if it is not: the caller starts again from the winner's version.
    pub async fn replace(&self, read: &Live, replacement: Replacement<'_>) -> Result<Option<Arc<Head>>> {
        let Replacement { built, build, refreshed_at, ledger, count } = replacement;
        let needs = Needs { segments: [read.id].into(), ledger };
        for _ in 0..UPLOADS {
            let mut uploaded = None;
            if let Some(built) = built.filter(|built| !read.has_same_bytes(built)) {
                uploaded = self.upload(built, &Precondition::Replaces(read)).await?;
                if uploaded.is_none() {
                    return Ok(None);
                }
            }
            let swap = |transaction: &mut Transaction| {
                let (live, accepted) =
                    (transaction.is_live(read), uploaded.as_ref().is_none_or(|new| transaction.accepts(new)));
                if live && accepted {
                    let object = uploaded.as_ref().map_or(&read.segment.object, |new| &new.object).clone();
                    let new = built.map(|built| Segment {
                        object,
                        summary: built.summary.clone(),
                        refreshed_at,
                        ..read.segment.clone()
                    });
                    transaction.replace_segment(read.id, new.map(|segment| (segment, build)));
                    count(transaction)?;
                }
                Ok((live, accepted))
            };
            match self.commit(&needs, swap).await? {
                ((true, true), head) => return Ok(Some(head)),
                ((false, _), _) => return Ok(None),
                ((true, false), _) => {}
            }
        }
        Err(failure!(StorageUnavailable, "sweeps of {} overtook an upload {UPLOADS} times", self.uri()))
    }
}
