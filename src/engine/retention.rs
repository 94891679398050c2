//! Deletes segments by age.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::archive::{ArchiveTable, Head, LiveSegment};
use crate::error::Result;
use crate::support::clock::now_millis;

const SEGMENTS_PER_COMMIT: usize = 500;

/// Gives how many segments it removed.
pub async fn expire(table: &ArchiveTable, age: Duration) -> Result<u64> {
    let Some(head) = table.head().await? else {
        return Ok(0);
    };
    let cutoff = now_millis().saturating_sub(i64::try_from(age.as_millis()).unwrap_or(i64::MAX));

    // As in Kafka, a topic's partition loses only its oldest segments, so that what is left has no holes.
    let mut blocked = BTreeSet::new();
    let mut expired = table.all_segments(&head).await?;
    expired.retain(|live| {
        let partition = (live.segment.generation, live.segment.partition);
        let old = newest_time(live, &head) < cutoff && !blocked.contains(&partition);
        blocked.extend((!old && !head.is_offline()).then_some(partition));
        old
    });
    for batch in expired.chunks(SEGMENTS_PER_COMMIT) {
        table.expire(batch).await?;
    }
    Ok(expired.len() as u64)
}

/// A Table's time column never decides when a backup is deleted.
fn newest_time(live: &LiveSegment, head: &Head) -> i64 {
    let summary = &live.segment.summary;
    let newest = if head.is_offline() {
        summary.times.map(|times| times.most)
    } else {
        Some(summary.timestamps.most).filter(|time| *time >= 0)
    };
    newest.unwrap_or(live.segment.created_at)
}
