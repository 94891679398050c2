//! Works out a segment's manifest entry from its object alone.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures::TryStreamExt;

use super::footer;
use super::footer::MAGIC;
use super::layout::OFFSET;
use super::reader::SegmentReader;
use super::summary::{Bounds, SegmentSummary};
use crate::error::{Error, Result, failure};
use crate::store::{Entry, Store};

/// The footer's length and the magic number.
const TRAILER: u64 = 8;

async fn read_footer(store: &Arc<dyn Store>, Entry { key, size, .. }: &Entry) -> Result<Bytes> {
    let damaged = || not_whole(store, key);
    let mut trailer = store
        .get_range(key, size.saturating_sub(TRAILER)..*size)
        .await?;
    let footer_bytes = u64::from(trailer.try_get_u32_le().map_err(|_| damaged())?) + TRAILER;
    let start = size
        .checked_sub(footer_bytes)
        .filter(|_| trailer == MAGIC)
        .ok_or_else(damaged)?;
    store.get_range(key, start..*size).await
}

fn not_whole(store: &Arc<dyn Store>, key: &str) -> Error {
    failure!(
        Damaged,
        "{} is corrupt: it is not a whole segment",
        store.uri(key)
    )
}

/// From the footer alone.
pub async fn last_offset(store: &Arc<dyn Store>, entry: &Entry) -> Result<i64> {
    let footer = footer::read(&read_footer(store, entry).await?)?;
    let bounds = footer.groups.last().and_then(|group| group.bounds(OFFSET));
    bounds
        .map(|offsets| offsets.most)
        .ok_or_else(|| not_whole(store, &entry.key))
}

pub struct Summarized {
    pub summary: SegmentSummary,
    /// The names of its typed columns.
    pub columns: BTreeSet<String>,
}

/// Checks every column chunk and index against the footer's CRCs on the way.
pub async fn summarize(store: &Arc<dyn Store>, entry: &Entry) -> Result<Summarized> {
    let Entry { key, size, .. } = entry;
    let footer = read_footer(store, entry).await?;
    let footer_bytes = footer.len() as u64;
    let mut summary = SegmentSummary {
        first_offset: i64::MAX,
        timestamps: Bounds {
            least: i64::MAX,
            most: i64::MIN,
        },
        bytes: *size,
        footer_bytes,
        footer_crc: crc32fast::hash(&footer),
        ..SegmentSummary::default()
    };
    let reader = SegmentReader::open(store, key.clone(), &summary).await?;
    let leaves = reader.all_leaves();
    summary.codec = Some(reader.layout().codec);
    let (mut crc, mut data_end) = (crc32fast::Hasher::new(), MAGIC.len() as u64);
    crc.update(MAGIC);
    let mut groups = reader.read(&reader.all_groups(), &leaves);
    while let Some((_, group)) = groups.try_next().await? {
        group
            .chunks
            .values()
            .for_each(|chunk| crc.update(&chunk.bytes));
        data_end += group.stored_len();
        for record in group.records()? {
            (summary.first_offset, summary.last_offset) =
                (summary.first_offset.min(record.offset), record.offset);
            summary.timestamps = summary.timestamps.widen(Bounds::of(record.timestamp));
            summary.rows += 1;
        }
    }
    for leaf in reader.layout().indexed_leaves() {
        reader.index(leaf).await?;
    }
    crc.update(&store.get_range(key, data_end..*size).await?);
    (summary.crc, summary.times) = (crc.finalize(), summary.timestamps.as_times());
    if summary.rows == 0 {
        Err(not_whole(store, key))
    } else {
        Ok(Summarized {
            summary,
            columns: reader
                .layout()
                .columns
                .iter()
                .map(|column| column.name.clone())
                .collect(),
        })
    }
}
