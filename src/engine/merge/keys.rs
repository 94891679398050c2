//! Finds the old records of a partition whose keys have later ones. It works on disk, in bounded memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use crate::archive::{ArchiveTable, LiveSegment};
use crate::engine::retention::EARLIEST_PLAUSIBLE;
use crate::error::{Error, Result};
use crate::segment::envelope_leaves;
use crate::store::{Blob, Spool};

/// The keys of about this many records are in memory at a time.
const ROWS_AT_ONCE: u64 = 1 << 18;
const BUFFER_BYTES: usize = 8 << 20;
const PAGE_BYTES: u64 = 64 << 10;
const OPENED_AHEAD: usize = 16;
/// A key's digest, then the record's number in the partition, doubled, plus one if it is old.
const ENTRY_BYTES: usize = 24;

/// One bit for each record, in a temporary file.
struct Bits {
    file: File,
    page: Vec<u8>,
    page_number: u64,
}

impl Bits {
    fn new(count: u64) -> Result<Bits> {
        let file = tempfile::tempfile()?;
        file.set_len((count / 8 + 1).next_multiple_of(PAGE_BYTES))?;
        Ok(Bits {
            file,
            page: vec![0; PAGE_BYTES as usize],
            page_number: 0,
        })
    }

    fn byte_of(&mut self, bit: u64) -> Result<&mut u8> {
        let wanted = bit / 8 / PAGE_BYTES;
        if wanted != self.page_number {
            self.file
                .write_all_at(&self.page, self.page_number * PAGE_BYTES)?;
            self.file
                .read_exact_at(&mut self.page, wanted * PAGE_BYTES)?;
            self.page_number = wanted;
        }
        Ok(&mut self.page[(bit / 8 % PAGE_BYTES) as usize])
    }
}

/// Tombstones are among them, since only a record's value shows those.
pub struct Superseded {
    bits: Bits,
    /// The number of each segment's first record, by the segment's id.
    starts: BTreeMap<u64, u64>,
    counts: BTreeMap<u64, u64>,
}

/// Records by the digest of their key, so that all those of one key are in one pile.
struct Piles {
    piles: Vec<(Blob, Vec<u8>)>,
}

impl Piles {
    fn add(&mut self, key: &[u8], number: u64, is_old: bool) -> Result<()> {
        let (digest, count) = (Sha256::digest(key), self.piles.len());
        let choice = digest[16..24]
            .iter()
            .fold(0, |sum, byte| sum << 8 | usize::from(*byte));
        let (pile, buffer) = &mut self.piles[choice % count];
        buffer.extend_from_slice(&digest[..16]);
        buffer.extend((2 * number + u64::from(is_old)).to_le_bytes());
        if buffer.len() >= BUFFER_BYTES / count {
            pile.append(buffer)?;
            buffer.clear();
        }
        Ok(())
    }
}

fn each_entry(pile: &Blob, mut visit: impl FnMut(u128, u64) -> Result<()>) -> Result<()> {
    for part in pile.parts(ENTRY_BYTES as u64 * 4096) {
        for entry in pile.read(part)?.chunks_exact(ENTRY_BYTES) {
            let (Some(key), Some(record)) = (entry.first_chunk(), entry.last_chunk()) else {
                continue;
            };
            visit(u128::from_le_bytes(*key), u64::from_le_bytes(*record))?;
        }
    }
    Ok(())
}

impl Superseded {
    /// `segments` are all of one partition's, by offset. A record is old if its time is below `cutoff`.
    pub async fn find(
        table: &ArchiveTable,
        segments: &[LiveSegment],
        cutoff: i64,
        spool: &Arc<Spool>,
        stop: &CancellationToken,
    ) -> Result<Superseded> {
        let rows: u64 = segments.iter().map(|live| live.segment.summary.rows).sum();
        let mut piles = Piles {
            piles: (0..=rows / ROWS_AT_ONCE)
                .map(|_| (spool.blob(), Vec::new()))
                .collect(),
        };
        let (mut firsts, mut number, leaves) = (
            Vec::new(),
            0,
            envelope_leaves(["_key", "_timestamp"], &Default::default()),
        );
        let opens: Vec<_> = segments
            .iter()
            .map(|live| async move { (live, table.open_whole(live).await) })
            .collect();
        let mut readers = stream::iter(opens).buffered(OPENED_AHEAD);
        while let Some((live, reader)) = readers.next().await {
            firsts.push(number);
            let reader = match reader {
                Ok(reader) => reader,
                // It is damage, unless other work has replaced it.
                Err(error) => return table.successor(live, error.clone()).await.and(Err(error)),
            };
            let mut groups = reader.read(&reader.all_groups(), &leaves);
            while let Some((_, group)) = groups.try_next().await? {
                if stop.is_cancelled() {
                    return Err(Error::interrupted());
                }
                for record in group.records()? {
                    let time = if record.timestamp < EARLIEST_PLAUSIBLE {
                        live.segment.created_at
                    } else {
                        record.timestamp
                    };
                    record
                        .key
                        .map_or(Ok(()), |key| piles.add(&key, number, time < cutoff))?;
                    number += 1;
                }
            }
        }
        let (mut bits, mut counts) = (Bits::new(number)?, BTreeMap::new());
        for (mut pile, buffer) in piles.piles {
            pile.append(&buffer)?;
            let mut latest = foldhash::HashMap::default();
            each_entry(&pile, |key, record| {
                latest.insert(key, record);
                Ok(())
            })?;
            each_entry(&pile, |key, record| {
                if record % 2 == 1 && latest[&key] != record {
                    let number = record / 2;
                    *bits.byte_of(number)? |= 1 << (number % 8);
                    *counts
                        .entry(segments[firsts.partition_point(|first| *first <= number) - 1].id)
                        .or_default() += 1;
                }
                Ok(())
            })?;
            tokio::task::yield_now().await;
        }
        Ok(Superseded {
            bits,
            starts: segments.iter().map(|live| live.id).zip(firsts).collect(),
            counts,
        })
    }

    pub fn count_in(&self, live: &LiveSegment) -> u64 {
        self.counts.get(&live.id).copied().unwrap_or(0)
    }

    /// `row` counts from the start of the segment.
    pub fn has(&mut self, live: &LiveSegment, row: u64) -> Result<bool> {
        let number = self.starts[&live.id] + row;
        Ok(*self.bits.byte_of(number)? >> (number % 8) & 1 == 1)
    }
}
