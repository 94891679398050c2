//! Keeps a worker's open segments within one budget of memory and one of spool, however many partitions it has.

use std::cmp::Reverse;

use super::partition::{CutContext, PartitionReader};
use crate::engine::backup::control::Backlog;
use crate::engine::backup::state::Rollover;
use crate::error::Result;
use crate::segment::{CutTrigger, Cutter};
use crate::store::Spool;
use crate::support::units::MIB;

/// For records that wait for their row group, and again for the footers of open segments.
const MEMORY_BUDGET: u64 = 48 * MIB;
/// Reading pauses while more closed segments than this wait for the store.
const MOST_CLOSED_SEGMENTS: usize = 512;

type Measure = fn(&Cutter) -> u64;

pub struct OpenSegment<'a> {
    pub partition: &'a mut PartitionReader,
    pub context: CutContext<'a>,
}

fn total(open: &[OpenSegment], measure: Measure) -> u64 {
    open.iter()
        .map(|OpenSegment { partition, .. }| measure(&partition.cutter))
        .sum()
}

/// Closes or spills the largest segments. Gives whether there is room for more records within the spool's `limit`.
pub fn enforce(
    mut open: Vec<OpenSegment>,
    spool: &Spool,
    limit: u64,
    backlog: &Backlog,
) -> Result<bool> {
    open.iter_mut()
        .try_for_each(|OpenSegment { partition, .. }| partition.cutter.collect_finished())?;

    // Open segments get most of the spool, and the rest is for closed ones on their way to the store.
    let budgets: [(Measure, u64); 2] = [
        (Cutter::footprint, limit / 4 * 3),
        (Cutter::footer_memory, MEMORY_BUDGET),
    ];
    for (measure, budget) in budgets {
        while total(&open, measure) > budget {
            let Some(OpenSegment {
                partition: largest,
                context,
            }) = open
                .iter_mut()
                .max_by_key(|OpenSegment { partition, .. }| measure(&partition.cutter))
            else {
                break;
            };
            largest.advance(CutTrigger::Close, Rollover::Spool, context)?;
        }
    }
    let mut buffered = total(&open, Cutter::buffered);
    if buffered > MEMORY_BUDGET {
        open.sort_by_key(|OpenSegment { partition, .. }| Reverse(partition.cutter.buffered()));
        for OpenSegment { partition, .. } in &mut open {
            if buffered > MEMORY_BUDGET / 2 {
                buffered -= partition.cutter.buffered();
                partition.cutter.spill()?;
            }
        }
    }
    let closed = backlog.len();
    Ok(closed == 0
        || (closed < MOST_CLOSED_SEGMENTS
            && spool.used() + total(&open, Cutter::unspilled) < limit / 8 * 7))
}
