//! Works out a segment's manifest entry from its object alone.

use std::sync::Arc;

use bytes::Buf;
use futures::TryStreamExt;

use super::{SegmentReader, Summary};
use crate::error::{Result, failure};
use crate::store::{Entry, Store};
use crate::units::MIB;

/// The footer's length and the magic number.
const TRAILER: u64 = 8;
const PIECE: u64 = 8 * MIB;

/// Checks every column chunk and index against the footer's CRCs on the way.
pub async fn summarize(store: &Arc<dyn Store>, Entry { key, size, .. }: &Entry) -> Result<Summary> {
    let damaged = || failure!(Damaged, "{} is corrupt: it is not a whole segment", store.uri(key));
    let mut trailer = store.get_range(key, size.saturating_sub(TRAILER)..*size).await?;
    let footer_bytes = u64::from(trailer.try_get_u32_le().map_err(|_| damaged())?) + TRAILER;
    let footer_start =
        size.checked_sub(footer_bytes).filter(|_| trailer == super::footer::MAGIC).ok_or_else(damaged)?;
    let mut crc = crc32fast::Hasher::new();
    for start in (0..*size).step_by(PIECE as usize) {
        crc.update(&store.get_range(key, start..(start + PIECE).min(*size)).await?);
    }
    let mut summary = Summary {
        first_offset: i64::MAX,
        timestamps: (i64::MAX, i64::MIN),
        bytes: *size,
        crc: crc.finalize(),
        footer_bytes,
        footer_crc: crc32fast::hash(&store.get_range(key, footer_start..*size).await?),
        ..Summary::default()
    };
    let reader = SegmentReader::open(store, key.clone(), &summary).await?;
    let leaves = reader.all_leaves();
    let mut groups = reader.read(&reader.all_groups(), &leaves);
    while let Some((_, group)) = groups.try_next().await? {
        for record in group.records()? {
            (summary.first_offset, summary.last_offset) = (summary.first_offset.min(record.offset), record.offset);
            summary.timestamps =
                (summary.timestamps.0.min(record.timestamp), summary.timestamps.1.max(record.timestamp));
            summary.rows += 1;
        }
    }
    for leaf in reader.layout().indexed_leaves() {
        reader.index(leaf).await?;
    }
    summary.times = (summary.timestamps.1 >= 0).then_some((summary.timestamps.0.max(0), summary.timestamps.1));
    if summary.rows == 0 { Err(damaged()) } else { Ok(summary) }
}
