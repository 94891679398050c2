//! Taking back the segments that an older `HEAD` has forgotten.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::archive::entry::BuildInfo;
use crate::archive::forgotten::{Forgotten, Inspection};
use crate::archive::names::SegmentLabel;
use crate::archive::table::ArchiveTable;
use crate::archive::topic::{Gap, GapCause};
use crate::archive::transaction::Transaction;
use crate::archive::upload::UploadedSegment;
use crate::error::Result;
use crate::segment::{Summarized, summarize};

impl ArchiveTable {
    /// Comes before any work that takes `HEAD` for the whole table. Forgotten segments of a topic become live again,
    /// so that a backup goes on after them and a purge erases from them. Anything more needs a recovery, and fails.
    ///
    /// Each holds only if it starts at or after its partition's next offset.
    pub async fn adopt_forgotten(&self) -> Result<()> {
        let Some(Inspection {
            head,
            beyond,
            missed_changes,
            ..
        }) = self.inspect().await?
        else {
            return Ok(());
        };
        let has_place = |found: &Forgotten| {
            head.partition(found.label.generation, found.label.partition)
                .is_some()
        };
        if missed_changes
            || (head.is_offline() && !beyond.is_empty())
            || !beyond.iter().all(has_place)
        {
            return Err(self.older_head());
        }
        let (mut segments, mut all_columns) = (Vec::new(), BTreeSet::new());
        for Forgotten { entry, label } in &beyond {
            let Summarized { summary, columns } = summarize(self.store(), entry).await?;
            all_columns.extend(columns);
            segments.push((*label, UploadedSegment::found(entry, summary)));
        }
        // Of two versions, the one with fewer rows has been through a purge.
        segments.sort_by_key(|(label, found)| (label.after, found.summary.rows));
        let build = Arc::new(BuildInfo::unknown(all_columns));
        let adopt_all = |transaction: &mut Transaction| {
            segments
                .iter()
                .try_for_each(|(label, found)| adopt(transaction, *label, found, &build))
        };
        if !segments.is_empty() {
            self.update(adopt_all).await?;
        }
        Ok(())
    }
}

fn adopt(
    transaction: &mut Transaction,
    label: SegmentLabel,
    found: &UploadedSegment,
    build: &Arc<BuildInfo>,
) -> Result<()> {
    let partition = transaction
        .head
        .partition_mut(label.generation, label.partition)?;
    if found.summary.first_offset < partition.next {
        return Ok(());
    }
    let lost = Gap::of(
        label.generation,
        label.partition,
        partition.next..label.after,
        GapCause::SegmentLost,
    );
    partition.next = found.summary.last_offset + 1;
    (partition.archived_to, partition.leader_epoch) = (partition.next, None);
    // Shuts out any pod that is reading these offsets again.
    partition.epoch += 1;
    if let Some(gap) = lost {
        transaction.head.gaps.push(gap);
    }
    transaction.head.was_put_back |= transaction.head.marks(&found.object);
    transaction.add_segment(label.generation, label.partition, found, build);
    Ok(())
}
