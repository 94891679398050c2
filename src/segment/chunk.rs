//! One leaf column of one row group, encoded.

use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;
use parquet::bloom_filter::Sbbf;
use parquet::data_type::AsBytes;

use super::chunk_info::ChunkInfo;
use super::layout::Layout;
use super::leaf::{Leaf, Values, each_type};
use super::page_reader::Pages;
use super::page_writer::BinaryLeaf;
use super::{numbers, terms};
use crate::error::{Result, failure};

#[derive(Clone)]
pub struct Chunk {
    pub info: ChunkInfo,
    /// Its pages, then its bloom filter if it has one.
    pub bytes: Bytes,
    /// For a text or JSON index. They are read only with a whole row group.
    pub terms: Bytes,
    /// Those of a binary chunk, once they have been looked at.
    pages: OnceLock<Pages>,
}

struct PageChange {
    /// How many it has now.
    rows: usize,
    is_intact: bool,
}

impl Chunk {
    pub fn new(info: ChunkInfo, bytes: Bytes) -> Chunk {
        Chunk {
            info,
            bytes,
            terms: Bytes::new(),
            pages: OnceLock::new(),
        }
    }

    pub fn encode(layout: &Layout, position: usize, leaf: &Leaf) -> Result<Chunk> {
        let (info, pages) = match leaf.values {
            Values::Bytes(_) => BinaryLeaf {
                layout,
                position,
                leaf,
            }
            .encode()?,
            _ => numbers::encode(layout, position, leaf)?,
        };
        Chunk::seal(layout, position, leaf, info, pages)
    }

    /// For a chunk that holds the values of `source`, or some of them.
    pub fn inheriting_from(mut self, source: &Chunk) -> Chunk {
        (self.info.lossless, self.info.holds_all_paths) =
            (source.info.lossless, source.info.holds_all_paths);
        self
    }

    /// Adds the bloom filter, the terms and the CRCs.
    fn seal(
        layout: &Layout,
        position: usize,
        leaf: &Leaf,
        info: ChunkInfo,
        mut bytes: Vec<u8>,
    ) -> Result<Chunk> {
        if let Some(false_positives) = layout
            .column(position)
            .and_then(|column| column.encoding.bloom)
        {
            let mut bloom = Sbbf::new_with_ndv_fpp(leaf.value_count() as u64, false_positives)?;
            each_type!(&leaf.values, values => values.iter().for_each(|value| bloom.insert(value.as_bytes())));
            bloom.write(&mut bytes)?;
        }
        let (pages, bloom) = bytes.split_at(info.pages_len as usize);
        let (pages_crc, bloom_crc) = (crc32fast::hash(pages), crc32fast::hash(bloom));
        let terms = terms::encode(layout.column(position), leaf)?;
        let info = ChunkInfo {
            bloom_len: bloom.len() as u64,
            pages_crc,
            bloom_crc,
            terms_len: terms.len() as u32,
            terms_crc: crc32fast::hash(&terms),
            ..info
        };
        Ok(Chunk {
            terms: terms.into(),
            ..Chunk::new(info, bytes.into())
        })
    }

    /// The chunk without some rows. Pages that lose none are copied; all else is built afresh.
    pub fn retain(&self, layout: &Layout, position: usize, keep: &[bool]) -> Result<Chunk> {
        let loses = |rows: Range<usize>| keep.get(rows).is_none_or(|keep| keep.contains(&false));
        // A typed column's statistics and bloom filter need every value.
        let typed = layout.column(position).is_some();
        let mut leaf =
            self.decode_where(layout, position, keep.len(), &|rows| typed || loses(rows))?;
        leaf.retain_rows(keep);
        self.encode_again(layout, position, &leaf, |rows| {
            let kept = keep[rows.clone()].iter().filter(|keep| **keep).count();
            PageChange {
                rows: kept,
                is_intact: kept == rows.len(),
            }
        })
    }

    /// The chunk with the rows of `patch` in the places of the `changed` ones. Pages with no such row are copied.
    pub fn patched(
        &self,
        layout: &Layout,
        position: usize,
        changed: &[bool],
        patch: &Chunk,
    ) -> Result<Chunk> {
        let changes = |rows: Range<usize>| {
            changed
                .get(rows)
                .is_none_or(|changed| changed.contains(&true))
        };
        let new = patch.decode_where(
            layout,
            position,
            changed.iter().filter(|changed| **changed).count(),
            &|_| true,
        )?;

        let touched = self.decode_where(layout, position, changed.len(), &changes)?;
        let mut chunk = if touched.patched(changed, &new).as_ref() == Some(&touched) {
            self.clone()
        } else {
            // A typed column's statistics and bloom filter need every value.
            let old = match layout.column(position) {
                Some(_) => self.decode_where(layout, position, changed.len(), &|_| true)?,
                None => touched,
            };
            let leaf = old
                .patched(changed, &new)
                .ok_or_else(|| failure!(Damaged, "column {position} is not of its type"))?;
            self.encode_again(layout, position, &leaf, |rows| PageChange {
                rows: rows.len(),
                is_intact: !changes(rows),
            })?
        };
        chunk.info.lossless &= patch.info.lossless;
        chunk.info.holds_all_paths &= patch.info.holds_all_paths;
        Ok(chunk)
    }

    /// `leaf` is this chunk after a change, and `change` says what that did to the page of some rows.
    fn encode_again(
        &self,
        layout: &Layout,
        position: usize,
        leaf: &Leaf,
        change: impl Fn(Range<usize>) -> PageChange,
    ) -> Result<Chunk> {
        let Some(pages) = self.pages.get().filter(|pages| pages.spans().len() > 1) else {
            return Ok(Chunk::encode(layout, position, leaf)?.inheriting_from(self));
        };
        let mut pieces = Vec::new();
        for (number, PageChange { rows, is_intact }) in pages.spans().map(change).enumerate() {
            if rows > 0 {
                pieces.push((rows, is_intact.then(|| pages.copy(number)).transpose()?));
            }
        }
        let (info, bytes) = BinaryLeaf {
            layout,
            position,
            leaf,
        }
        .encode_pieces(pieces)?;
        Ok(Chunk::seal(layout, position, leaf, info, bytes)?.inheriting_from(self))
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
            found => Err(failure!(
                Damaged,
                "column {position} has {found} rows, not {rows}"
            )),
        }
    }

    /// One of the values that it has decoded, without a copy.
    pub fn share(&self, value: &[u8]) -> Bytes {
        self.pages
            .get()
            .map_or_else(|| Bytes::copy_from_slice(value), |pages| pages.share(value))
    }
}
