//! `repartition: ByKey`: where records go, and where the cursors of their source partitions are kept.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::cursor::Cursor;
use crate::error::Result;
use crate::kafka::CommittedOffset;

/// So many cursors fit into the 4 KiB that a broker keeps with an offset.
pub const MOST_SOURCES_FOR_EACH: usize = 64;
const PACKED: &str = "z:";

/// As Kafka's Java producer places a key. Records with none take their `turn`.
pub fn partition_for(key: Option<&[u8]>, turn: u64, count: usize) -> i32 {
    let choice = key.map_or(turn, |key| u64::from(murmur2(key) & 0x7fff_ffff));
    (choice % count as u64) as i32
}

/// librdkafka has it too, and does not export it.
fn murmur2(bytes: &[u8]) -> u32 {
    const SEED: u32 = 0x9747_b28c;
    const FACTOR: u32 = 0x5bd1_e995;
    let (words, rest) = bytes.as_chunks::<4>();
    let mut hash = words.iter().fold(SEED ^ bytes.len() as u32, |hash, word| {
        let word = u32::from_le_bytes(*word).wrapping_mul(FACTOR);
        hash.wrapping_mul(FACTOR) ^ (word ^ word >> 24).wrapping_mul(FACTOR)
    });
    if !rest.is_empty() {
        let tail = rest
            .iter()
            .rev()
            .fold(0, |tail, byte| tail << 8 | u32::from(*byte));
        hash = (hash ^ tail).wrapping_mul(FACTOR);
    }
    hash = (hash ^ hash >> 13).wrapping_mul(FACTOR);
    hash ^ hash >> 15
}

/// A group has an offset only for the partitions that exist, so one may have to hold several cursors.
pub fn pack<'a>(cursors: impl Iterator<Item = (i32, &'a Cursor)>) -> Result<CommittedOffset> {
    let listed: Vec<(i32, i64, &Cursor)> = cursors
        .map(|(source, cursor)| (source, cursor.next, cursor))
        .collect();
    let packed = zstd::bulk::compress(&serde_json::to_vec(&listed).unwrap_or_default(), 9)?;
    Ok(CommittedOffset {
        offset: 0,
        metadata: Some(format!("{PACKED}{}", BASE64_STANDARD.encode(packed))),
    })
}

/// By source partition. None if it is not packed.
pub fn unpack(committed: &CommittedOffset) -> Option<BTreeMap<i32, Cursor>> {
    let packed = BASE64_STANDARD
        .decode(committed.metadata.as_ref()?.strip_prefix(PACKED)?)
        .ok()?;
    let listed: Vec<(i32, i64, Cursor)> =
        serde_json::from_slice(&zstd::bulk::decompress(&packed, 1 << 20).ok()?).ok()?;
    Some(
        listed
            .into_iter()
            .map(|(source, next, cursor)| (source, Cursor { next, ..cursor }))
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::super::cursor::Tally;
    use super::*;

    #[test]
    fn the_most_cursors_of_large_partitions_fit_into_one_offset() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut count = || random.u64(..10_000_000_000);
        let mut cursor = || Cursor {
            next: count() as i64,
            end: count() as i64,
            records: count(),
            what: "0123456789abcdef".into(),
            tally: Some(Tally {
                archived: count(),
                filtered: count(),
                removed_before: count(),
                ..Tally::default()
            }),
            ..Cursor::default()
        };
        let cursors: Vec<Cursor> = (0..MOST_SOURCES_FOR_EACH).map(|_| cursor()).collect();
        let packed = pack((0..).zip(&cursors)).unwrap();
        assert!(packed.metadata.as_ref().unwrap().len() <= 4096);
        let next: Vec<i64> = unpack(&packed)
            .unwrap()
            .values()
            .map(|cursor| cursor.next)
            .collect();
        assert_eq!(
            next,
            Vec::from_iter(cursors.iter().map(|cursor| cursor.next))
        );
    }
}
