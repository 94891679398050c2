//! Deletes segments by age.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::archive::{ArchiveTable, Live, Needs, Owner};
use crate::clock::now_millis;
use crate::error::Result;

const SEGMENTS_PER_COMMIT: usize = 500;

/// Gives how many segments it removed.
pub async fn expire(table: &ArchiveTable, age: Duration) -> Result<u64> {
    let Some(head) = table.head().await? else { return Ok(0) };
    let cutoff = now_millis().saturating_sub(i64::try_from(age.as_millis()).unwrap_or(i64::MAX));
    let offline = matches!(head.owner, Some(Owner::OfflineTable(_)));
    // As in Kafka, a topic's partition loses only its oldest segments, so that what is left has no holes.
    let mut blocked = BTreeSet::new();
    let mut expired = table.all_segments(&head).await?;
    expired.retain(|live| {
        let partition = (live.segment.generation, live.segment.partition);
        let old = newest_time(live, offline) < cutoff && !blocked.contains(&partition);
        blocked.extend((!old && !offline).then_some(partition));
        old
    });
    for batch in expired.chunks(SEGMENTS_PER_COMMIT) {
        let needs = Needs { segments: batch.iter().map(|live| live.id).collect(), ..Needs::default() };
        let remove = |transaction: &mut crate::archive::Transaction| {
            // A version that a purge or a refresh has put there meanwhile holds no newer record.
            for Live { id, segment, .. } in batch {
                transaction.replace_segment(*id, None);
                let partition = transaction.head.partition_mut(segment.generation, segment.partition)?;
                // Older files of an OFFLINE table may still be live.
                if !offline {
                    partition.expired_below = partition.expired_below.max(segment.summary.last_offset + 1);
                }
            }
            Ok(())
        };
        table.commit(&needs, remove).await?;
    }
    Ok(expired.len() as u64)
}

/// A Table's time column never decides when a backup is deleted.
fn newest_time(live: &Live, offline: bool) -> i64 {
    let summary = &live.segment.summary;
    let newest =
        if offline { summary.times.map(|(_, end)| end) } else { Some(summary.timestamps.1).filter(|time| *time >= 0) };
    newest.unwrap_or(live.segment.created_at)
}
