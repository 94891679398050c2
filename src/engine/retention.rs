//! Deletes segments by age.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::archive::{ArchiveTable, Generation, Head, LiveSegment};
use crate::error::Result;
use crate::support::clock::now_millis;

const SEGMENTS_PER_COMMIT: usize = 500;

/// 1980. An earlier time is far more often seconds taken for milliseconds, or a stand-in for none, than the truth.
pub const EARLIEST_PLAUSIBLE: i64 = 315_532_800_000;

#[derive(Clone, Copy)]
pub struct Retention {
    pub age: Duration,
    pub compacted: Compacted,
}

/// What becomes of a topic that Kafka only compacts, and whose old records are thus its present state.
#[derive(Clone, Copy, PartialEq)]
pub enum Compacted {
    Keep,
    Expire,
}

impl Retention {
    /// How often it is worth applying.
    pub fn interval(self) -> Duration {
        (self.age / 10).clamp(Duration::from_secs(5), Duration::from_secs(600))
    }

    pub fn passes_by(self, generation: &Generation) -> bool {
        self.compacted == Compacted::Keep && generation.is_only_compacted()
    }
}

/// Gives how many segments it removed.
pub async fn expire(table: &ArchiveTable, retention: Retention) -> Result<u64> {
    let Some(head) = table.head().await? else {
        return Ok(0);
    };
    let cutoff =
        now_millis().saturating_sub(i64::try_from(retention.age.as_millis()).unwrap_or(i64::MAX));

    // As in Kafka, a topic's partition loses only its oldest segments, so that what is left has no holes.
    let mut blocked = BTreeSet::new();
    let mut expired = table.all_segments(&head).await?;
    expired.retain(|live| {
        let partition = (live.segment.generation, live.segment.partition);
        let is_kept = head
            .generations
            .get(live.segment.generation)
            .is_some_and(|saved| retention.passes_by(saved));
        let old = !is_kept && newest_time(live, &head) < cutoff && !blocked.contains(&partition);
        blocked.extend((!old && !head.is_offline()).then_some(partition));
        old
    });
    let mut removed = 0;
    for batch in expired.chunks(SEGMENTS_PER_COMMIT) {
        // What a merge has got to first is for the next time.
        if !table.expire(batch, &head).await? {
            break;
        }
        removed += batch.len() as u64;
    }
    Ok(removed)
}

/// A row with no plausible time counts from when it was archived. A Table's time column never decides when a backup
/// is deleted.
pub fn newest_time(live: &LiveSegment, head: &Head) -> i64 {
    let (summary, archived) = (&live.segment.summary, live.segment.created_at);
    let time_now = head
        .definition
        .as_ref()
        .and_then(|stored| stored.definition.time.as_ref());
    let times = match head.is_offline() {
        // The Table may have been mended since its times were read.
        true => summary
            .times
            .filter(|_| live.build.time.as_ref() == time_now),
        false => Some(summary.timestamps),
    };
    match times {
        Some(times)
            if times.least >= EARLIEST_PLAUSIBLE
                && !(head.is_offline() && summary.has_untimed_rows) =>
        {
            times.most
        }
        Some(times) => times.most.max(archived),
        None => archived,
    }
}
