//! Parquet's footer, and the notes in it that other readers ignore.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Buf, BufMut};
use parquet::file::metadata::{
    FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter,
    RowGroupMetaData,
};
use parquet::file::statistics::Statistics;
use serde::{Deserialize, Serialize};

use super::chunk_info::ChunkInfo;
use super::layout::{Layout, StoredColumn};
use super::summary::Bounds;
use crate::error::{Result, failure};
use crate::table::Codec;

pub const MAGIC: &[u8] = b"PAR1";
const NOTES_KEY: &str = "segmentry";

/// A row group, and where it is. Its chunks follow each other with no space between.
#[derive(Clone)]
pub struct StoredGroup {
    pub rows: usize,
    pub start: u64,
    pub chunks: Vec<ChunkInfo>,
}

impl StoredGroup {
    pub fn range(&self, leaf: usize) -> Range<u64> {
        let start = self.start
            + self.chunks[..leaf]
                .iter()
                .map(ChunkInfo::stored_len)
                .sum::<u64>();
        start..start + self.chunks[leaf].stored_len()
    }
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Block {
    pub start: u64,
    pub length: u64,
    pub crc: u32,
}

#[derive(Deserialize, Serialize)]
struct Notes {
    codec: Codec,
    columns: Vec<StoredColumn>,
    /// By column name.
    indexes: BTreeMap<String, Block>,
    /// For each chunk in file order: its lossless flag, its pages' CRC, and its bloom filter's if it has one.
    chunks: String,
}

pub struct Footer {
    pub layout: Arc<Layout>,
    pub groups: Vec<StoredGroup>,
    pub indexes: BTreeMap<String, Block>,
}

pub fn write<'a>(
    layout: &Layout,
    groups: impl Iterator<Item = &'a StoredGroup>,
    indexes: BTreeMap<String, Block>,
) -> Result<Vec<u8>> {
    let (mut row_groups, mut checks) = (Vec::new(), Vec::new());
    for group in groups {
        let (mut columns, mut start) = (Vec::new(), group.start);
        for (leaf, info) in group.chunks.iter().enumerate() {
            columns.push(info.metadata(layout, leaf, start)?);
            start += info.stored_len();
            checks.put_u8(info.lossless.into());
            checks.put_u32_le(info.pages_crc);
            if info.bloom_len > 0 {
                checks.put_u32_le(info.bloom_crc);
            }
        }
        let builder =
            RowGroupMetaData::builder(layout.schema.clone()).set_num_rows(group.rows as i64);
        let builder =
            builder.set_total_byte_size(group.chunks.iter().map(|info| info.plain_len).sum());
        row_groups.push(
            builder
                .set_file_offset(group.start as i64)
                .set_column_metadata(columns)
                .build()?,
        );
    }
    let notes = Notes {
        codec: layout.codec,
        columns: layout.columns.clone(),
        indexes,
        chunks: BASE64_STANDARD.encode(checks),
    };
    let notes = KeyValue::new(
        NOTES_KEY.into(),
        serde_json::to_string(&notes).unwrap_or_default(),
    );
    let rows = row_groups.iter().map(RowGroupMetaData::num_rows).sum();
    // No version in the name: the same records must give the same bytes in every release.
    let file = FileMetaData::new(
        1,
        rows,
        Some("segmentry".into()),
        Some(vec![notes]),
        layout.schema.clone(),
        None,
    );
    let mut bytes = Vec::new();
    ParquetMetaDataWriter::new(&mut bytes, &ParquetMetaData::new(file, row_groups)).finish()?;
    Ok(bytes)
}

pub fn read(bytes: &[u8]) -> Result<Footer> {
    let damaged = || failure!(Damaged, "its footer is not a segment's");
    // The last eight bytes are the footer's length and the magic number.
    let metadata = ParquetMetaDataReader::decode_metadata(&bytes[..bytes.len().saturating_sub(8)])?;
    let mut pairs = metadata
        .file_metadata()
        .key_value_metadata()
        .into_iter()
        .flatten();
    let notes = pairs
        .find(|pair| pair.key == NOTES_KEY)
        .and_then(|pair| pair.value.as_deref())
        .ok_or_else(damaged)?;
    let notes: Notes = serde_json::from_str(notes).map_err(|_| damaged())?;
    let layout = Layout::new(notes.codec, notes.columns)?;
    let checks = BASE64_STANDARD
        .decode(notes.chunks)
        .map_err(|_| damaged())?;
    let mut checks = &checks[..];
    let mut place = |group: &RowGroupMetaData| {
        let checked = group
            .columns()
            .iter()
            .map(ChunkInfo::from_metadata)
            .map(|info| {
                let lossless = checks.try_get_u8().ok()? == 1;
                let pages_crc = checks.try_get_u32_le().ok()?;
                let bloom_crc = if info.bloom_len > 0 {
                    checks.try_get_u32_le().ok()?
                } else {
                    0
                };
                Some(ChunkInfo {
                    lossless,
                    pages_crc,
                    bloom_crc,
                    ..info
                })
            });
        let chunks = checked
            .collect::<Option<Vec<_>>>()
            .filter(|chunks| chunks.len() == layout.leaves())?;
        Some(StoredGroup {
            rows: group.num_rows().try_into().ok()?,
            start: group.file_offset()?.try_into().ok()?,
            chunks,
        })
    };
    let groups = metadata
        .row_groups()
        .iter()
        .map(&mut place)
        .collect::<Option<_>>()
        .ok_or_else(damaged)?;
    Ok(Footer {
        layout,
        groups,
        indexes: notes.indexes,
    })
}

impl StoredGroup {
    /// The least and the greatest value of a 64-bit leaf.
    pub(super) fn bounds(&self, leaf: usize) -> Option<Bounds> {
        let Statistics::Int64(values) = self.chunks[leaf].statistics.as_deref()? else {
            return None;
        };
        Some(Bounds {
            least: *values.min_opt()?,
            most: *values.max_opt()?,
        })
    }
}
