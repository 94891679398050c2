//! One leaf column of one row group, encoded.

use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;
use parquet::basic::EncodingMask;
use parquet::bloom_filter::Sbbf;
use parquet::data_type::AsBytes;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;

use super::leaf::{Leaf, Values, each_type};
use super::page_reader::Pages;
use super::page_writer::BinaryLeaf;
use super::{Layout, numbers};
use crate::error::{Result, failure};

#[derive(Clone)]
pub struct Chunk {
    pub info: ChunkInfo,
    /// Its pages, then its bloom filter if it has one.
    pub bytes: Bytes,
    /// Those of a binary chunk, once they have been looked at.
    pages: OnceLock<Pages>,
}

/// What the footer says of a chunk, apart from where it is. A copied chunk and a fresh one both go through this, so
/// that they give the same footer.
#[derive(Clone, Default)]
pub struct ChunkInfo {
    pub pages_len: u64,
    pub bloom_len: u64,
    pub pages_crc: u32,
    pub bloom_crc: u32,
    /// Whether its values can stand in for the payloads when a purge looks for a key.
    pub lossless: bool,
    pub plain_len: i64,
    pub slots: i64,
    pub dictionary_len: i64,
    pub encodings: EncodingMask,
    pub statistics: Option<Box<Statistics>>,
}

impl ChunkInfo {
    pub fn from_metadata(metadata: &ColumnChunkMetaData) -> ChunkInfo {
        ChunkInfo {
            pages_len: metadata.compressed_size().unsigned_abs(),
            bloom_len: metadata.bloom_filter_length().unwrap_or(0).unsigned_abs().into(),
            pages_crc: 0,
            bloom_crc: 0,
            lossless: false,
            plain_len: metadata.uncompressed_size(),
            slots: metadata.num_values(),
            dictionary_len: metadata.dictionary_page_offset().map_or(0, |start| metadata.data_page_offset() - start),
            encodings: *metadata.encodings_mask(),
            statistics: metadata.statistics().cloned().map(without_legacy_bounds).map(Box::new),
        }
    }

    pub fn metadata(&self, layout: &Layout, leaf: usize, start: u64) -> Result<ColumnChunkMetaData> {
        let (start, has_bloom) = (start as i64, self.bloom_len > 0);
        let mut builder = ColumnChunkMetaData::builder(layout.descriptor(leaf))
            .set_compression(layout.compression(leaf)?)
            .set_encodings_mask(self.encodings)
            .set_num_values(self.slots)
            .set_total_compressed_size(self.pages_len as i64)
            .set_total_uncompressed_size(self.plain_len)
            .set_dictionary_page_offset((self.dictionary_len > 0).then_some(start))
            .set_data_page_offset(start + self.dictionary_len)
            .set_bloom_filter_offset(has_bloom.then_some(start + self.pages_len as i64))
            .set_bloom_filter_length(has_bloom.then_some(self.bloom_len as i32));
        if let Some(statistics) = &self.statistics {
            builder = builder.set_statistics((**statistics).clone());
        }
        Ok(builder.build()?)
    }

    pub fn stored_len(&self) -> u64 {
        self.pages_len + self.bloom_len
    }
}

/// A fresh chunk would also write its bounds in Parquet's deprecated fields, and one read from a footer would not.
fn without_legacy_bounds(statistics: Statistics) -> Statistics {
    match statistics {
        Statistics::Boolean(typed) => Statistics::Boolean(typed.with_backwards_compatible_min_max(false)),
        Statistics::Int32(typed) => Statistics::Int32(typed.with_backwards_compatible_min_max(false)),
        Statistics::Int64(typed) => Statistics::Int64(typed.with_backwards_compatible_min_max(false)),
        Statistics::Float(typed) => Statistics::Float(typed.with_backwards_compatible_min_max(false)),
        Statistics::Double(typed) => Statistics::Double(typed.with_backwards_compatible_min_max(false)),
        Statistics::ByteArray(typed) => Statistics::ByteArray(typed.with_backwards_compatible_min_max(false)),
        unused => unused,
    }
}

impl Chunk {
    pub fn new(info: ChunkInfo, bytes: Bytes) -> Chunk {
        Chunk { info, bytes, pages: OnceLock::new() }
    }

    pub fn encode(layout: &Layout, position: usize, leaf: &Leaf, lossless: bool) -> Result<Chunk> {
        let (info, pages) = match leaf.values {
            Values::Bytes(_) => BinaryLeaf { layout, position, leaf }.encode()?,
            _ => numbers::encode(layout, position, leaf)?,
        };
        Chunk::seal(layout, position, leaf, ChunkInfo { lossless, ..info }, pages)
    }

    /// Adds the bloom filter and the CRCs.
    fn seal(layout: &Layout, position: usize, leaf: &Leaf, info: ChunkInfo, mut bytes: Vec<u8>) -> Result<Chunk> {
        if let Some(false_positives) = layout.column(position).and_then(|column| column.encoding.bloom) {
            let mut bloom = Sbbf::new_with_ndv_fpp(leaf.value_count() as u64, false_positives)?;
            each_type!(&leaf.values, values => values.iter().for_each(|value| bloom.insert(value.as_bytes())));
            bloom.write(&mut bytes)?;
        }
        let (pages, bloom) = bytes.split_at(info.pages_len as usize);
        let (pages_crc, bloom_crc) = (crc32fast::hash(pages), crc32fast::hash(bloom));
        Ok(Chunk::new(ChunkInfo { bloom_len: bloom.len() as u64, pages_crc, bloom_crc, ..info }, bytes.into()))
    }

    /// The chunk without some rows. Pages that lose none are copied; all else is built afresh.
    pub fn retain(&self, layout: &Layout, position: usize, keep: &[bool]) -> Result<Chunk> {
        let loses = |rows: Range<usize>| keep.get(rows).is_none_or(|keep| keep.contains(&false));
        // A typed column's statistics and bloom filter need every value.
        let typed = layout.column(position).is_some();
        let mut leaf = self.decode_where(layout, position, keep.len(), &|rows| typed || loses(rows))?;
        leaf.retain_rows(keep);
        let Some(pages) = self.pages.get().filter(|pages| pages.spans().len() > 1) else {
            return Chunk::encode(layout, position, &leaf, self.info.lossless);
        };
        let mut pieces = Vec::new();
        for (number, rows) in pages.spans().enumerate() {
            let kept = keep[rows.clone()].iter().filter(|keep| **keep).count();
            if kept > 0 {
                pieces.push((kept, (kept == rows.len()).then(|| pages.copy(number)).transpose()?));
            }
        }
        let (info, bytes) = BinaryLeaf { layout, position, leaf: &leaf }.encode_pieces(pieces)?;
        Chunk::seal(layout, position, &leaf, ChunkInfo { lossless: self.info.lossless, ..info }, bytes)
    }

    /// Rows that are not `wanted` may read as null.
    pub fn decode_where(
        &self,
        layout: &Layout,
        position: usize,
        rows: usize,
        wanted: &dyn Fn(Range<usize>) -> bool,
    ) -> Result<Leaf<'_>> {
        let metadata = self.info.metadata(layout, position, 0)?;
        let leaf = match self.pages.get() {
            Some(pages) => pages.decode(wanted)?,
            None if metadata.column_type() == parquet::basic::Type::BYTE_ARRAY => {
                let pages = Pages::new(&self.bytes, metadata, layout.codec_of(position))?;
                self.pages.get_or_init(|| pages).decode(wanted)?
            }
            None => numbers::decode(&self.bytes, metadata, layout.codec_of(position), rows)?,
        };
        match leaf.row_count() {
            found if found == rows => Ok(leaf),
            found => Err(failure!(Damaged, "column {position} has {found} rows, not {rows}")),
        }
    }

    /// One of the values that it has decoded, without a copy.
    pub fn share(&self, value: &[u8]) -> Bytes {
        self.pages.get().map_or_else(|| Bytes::copy_from_slice(value), |pages| pages.share(value))
    }
}
