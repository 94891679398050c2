//! Keeps a worker's open segments within one budget of memory and one of spool, however many partitions it has.

use std::cmp::Reverse;

use super::monitor::{Cause, Monitor};
use super::partition::{PartitionReader, Tools};
use crate::error::Result;
use crate::segment::{Cutter, Urgency};
use crate::spool::Spool;
use crate::units::MIB;

/// For records that wait for their row group, and again for the footers of open segments.
const MEMORY_BUDGET: u64 = 48 * MIB;
/// Reading pauses while more closed segments than this wait for the store.
const MOST_CLOSED_SEGMENTS: usize = 512;

type Measure = fn(&Cutter) -> u64;
type Open<'a> = (&'a mut PartitionReader, Tools<'a>);

fn total(open: &[Open], measure: Measure) -> u64 {
    open.iter().map(|(partition, _)| measure(&partition.cutter)).sum()
}

/// Closes or spills the largest segments. Gives whether there is room for more records within the spool's `limit`.
pub fn enforce(mut open: Vec<Open>, spool: &Spool, limit: u64, monitor: &Monitor) -> Result<bool> {
    open.iter_mut().try_for_each(|(partition, _)| partition.cutter.collect_finished())?;

    // Open segments get most of the spool, and the rest is for closed ones on their way to the store.
    let budgets: [(Measure, u64); 2] = [(Cutter::footprint, limit / 4 * 3), (Cutter::footer_memory, MEMORY_BUDGET)];
    for (measure, budget) in budgets {
        while total(&open, measure) > budget {
            let Some((largest, tools)) = open.iter_mut().max_by_key(|(partition, _)| measure(&partition.cutter)) else {
                break;
            };
            largest.advance(Urgency::Close, Cause::Spool, tools)?;
        }
    }
    let mut buffered = total(&open, Cutter::buffered);
    if buffered > MEMORY_BUDGET {
        open.sort_by_key(|(partition, _)| Reverse(partition.cutter.buffered()));
        for (partition, _) in &mut open {
            if buffered > MEMORY_BUDGET / 2 {
                buffered -= partition.cutter.buffered();
                partition.cutter.spill()?;
            }
        }
    }
    let mut observed = monitor.lock();
    observed.segments.retain(|segment| segment.strong_count() > 0);
    let closed = observed.segments.len().saturating_sub(open.len());
    Ok(closed == 0 || (closed < MOST_CLOSED_SEGMENTS && spool.used() + total(&open, Cutter::unspilled) < limit / 8 * 7))
}
