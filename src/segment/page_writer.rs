//! Writes the pages of a binary chunk.
//!
//! The parquet crate's writer cannot copy a page, and takes a reference count for each value. Binary columns are
//! nearly all of a segment's bytes, so they are encoded here, and the crate writes only the page headers.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::Range;

use foldhash::{HashMap, HashMapExt};
use parquet::basic::{Encoding, EncodingMask};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::chunk_info::ChunkInfo;
use super::layout::Layout;
use super::leaf::Leaf;
use super::{codec, hybrid};
use crate::error::Result;
use crate::table::Codec;

/// A purge compresses again only the pages that lose a row. More or smaller pages than this compress badly.
const MOST_PAGES: usize = 8;
const SMALLEST_PAGE: usize = 16 << 10;
/// Where half of a row group's values are repeats, this many nearly always hold more than one repeat in sixteen.
const SAMPLE: usize = 256;
/// A longer least or greatest value would swell the footer.
const LONGEST_BOUND: usize = 64;

/// The slots of one data page, and the page itself if it is to be copied.
pub type Piece = (usize, Option<CompressedPage>);

pub struct BinaryLeaf<'a> {
    pub layout: &'a Layout,
    pub position: usize,
    pub leaf: &'a Leaf<'a>,
}

impl BinaryLeaf<'_> {
    pub fn encode(&self) -> Result<(ChunkInfo, Vec<u8>)> {
        let values = self.leaf.binary();
        let plain_len: usize = values.iter().map(|value| 4 + value.len()).sum();
        // Where most values differ, a dictionary saves nothing, and would rule out copying pages.
        let most = if plain_len > SMALLEST_PAGE {
            values.len() / 2
        } else {
            values.len()
        };
        let indexed = self
            .layout
            .has_dictionary(self.position)
            .then(|| index_values(values, most))
            .flatten();
        let Some((distinct, indexes)) = indexed else {
            return self.encode_pieces(self.pieces(plain_len));
        };

        let mut plain = Vec::new();
        write_plain(&distinct, &mut plain);
        let buf = codec::compress(self.codec(), &plain)?.into();
        let num_values = distinct.len() as u32;
        let dictionary = Page::DictionaryPage {
            buf,
            num_values,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        let dictionary = CompressedPage::new(dictionary, plain.len());
        let data = self.data_page(
            0..self.leaf.definitions.len(),
            Encoding::RLE_DICTIONARY,
            &mut plain,
            |plain| {
                let width = hybrid::width(num_values - 1);
                plain.push(width as u8);
                hybrid::encode(&indexes, width, plain);
            },
        )?;
        self.assemble(vec![dictionary, data], &distinct)
    }

    /// Pages of about equal size. A list must not straddle two, so it gets one.
    fn pieces(&self, plain_len: usize) -> Vec<Piece> {
        let pages = if self.leaf.repetitions.is_empty() {
            (plain_len / SMALLEST_PAGE).clamp(1, MOST_PAGES)
        } else {
            1
        };
        let (mut pieces, mut start, mut written, values) = (Vec::new(), 0, 0, self.leaf.binary());
        for (row, _, at) in self.leaf.slots().take_while(|_| pages > 1) {
            if written >= plain_len / pages * (pieces.len() + 1) && pieces.len() + 1 < pages {
                pieces.push((row - std::mem::replace(&mut start, row), None));
            }
            written += at.map_or(0, |at| 4 + values[at].len());
        }
        pieces.push((self.leaf.definitions.len() - start, None));
        pieces
    }

    pub fn encode_pieces(&self, pieces: Vec<Piece>) -> Result<(ChunkInfo, Vec<u8>)> {
        let (mut pages, mut plain, mut slots, mut rest) =
            (Vec::new(), Vec::new(), 0..0, self.leaf.binary());
        for (count, copied) in pieces {
            slots = slots.end..slots.end + count;
            let values = rest
                .split_off(..self.leaf.present_among(slots.clone()))
                .unwrap_or_default();
            pages.push(match copied {
                Some(page) => page,
                None => self.data_page(slots.clone(), Encoding::PLAIN, &mut plain, |plain| {
                    write_plain(values, plain)
                })?,
            });
        }
        self.assemble(pages, self.leaf.binary())
    }

    fn codec(&self) -> Codec {
        self.layout.codec_of(self.position)
    }

    fn data_page(
        &self,
        slots: Range<usize>,
        encoding: Encoding,
        plain: &mut Vec<u8>,
        write_values: impl FnOnce(&mut Vec<u8>),
    ) -> Result<CompressedPage> {
        plain.clear();
        for (levels, most) in [
            (&self.leaf.repetitions, 1),
            (&self.leaf.definitions, self.leaf.present),
        ] {
            let Some(levels) = levels.get(slots.clone()) else {
                continue;
            };
            let numbers = Vec::from_iter(levels.iter().map(|level| *level as u32));
            let mut packed = Vec::new();
            hybrid::encode(&numbers, hybrid::width(most as u32), &mut packed);
            write_plain(&[packed], plain);
        }
        write_values(plain);
        let page = Page::DataPage {
            buf: codec::compress(self.codec(), plain)?.into(),
            num_values: slots.len() as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        Ok(CompressedPage::new(page, plain.len()))
    }

    fn assemble(
        &self,
        pages: Vec<CompressedPage>,
        values: &[impl AsRef<[u8]>],
    ) -> Result<(ChunkInfo, Vec<u8>)> {
        let encodings: Vec<Encoding> = pages
            .iter()
            .map(CompressedPage::encoding)
            .chain([Encoding::RLE])
            .collect();
        let mut info = ChunkInfo {
            slots: self.leaf.definitions.len() as i64,
            encodings: EncodingMask::new_from_encodings(encodings.iter()),
            statistics: self
                .layout
                .column(self.position)
                .map(|_| self.statistics(values).into()),
            ..ChunkInfo::default()
        };
        let mut sink = TrackedWrite::new(Vec::with_capacity(
            pages.iter().map(|page| page.data().len() + 32).sum(),
        ));
        let mut writer = SerializedPageWriter::new(&mut sink);
        for page in pages {
            let is_dictionary = page.compressed_page().is_dictionary_page();
            let written = writer.write_page(page)?;
            info.pages_len += written.bytes_written;
            info.plain_len += written.uncompressed_size as i64;
            info.dictionary_len += if is_dictionary {
                written.bytes_written as i64
            } else {
                0
            };
        }
        Ok((info, sink.into_inner()?))
    }

    fn statistics(&self, values: &[impl AsRef<[u8]>]) -> Statistics {
        let values = || values.iter().map(AsRef::as_ref);
        let bounds = values()
            .min_by(|a, b| compare(a, b))
            .zip(values().max_by(|a, b| compare(a, b)));
        // The bytes of decimals are not in the order of their numbers.
        let is_ordered = self
            .layout
            .column(self.position)
            .is_some_and(|column| column.decimal.is_none());
        let bounds =
            bounds.filter(|(min, max)| is_ordered && min.len().max(max.len()) <= LONGEST_BOUND);
        let (min, max) = bounds
            .map(|(min, max)| (min.to_vec().into(), max.to_vec().into()))
            .unzip();
        let nulls = self.leaf.definitions.len() - self.leaf.value_count();
        Statistics::byte_array(min, max, None, Some(nulls as u64), false)
    }
}

/// As `cmp`, and mostly without its call to `memcmp`.
fn compare(a: &[u8], b: &[u8]) -> Ordering {
    let starts = a
        .first_chunk()
        .zip(b.first_chunk())
        .map(|(a, b)| u64::from_be_bytes(*a).cmp(&u64::from_be_bytes(*b)));
    starts.unwrap_or(Ordering::Equal).then_with(|| a.cmp(b))
}

/// The distinct values, and each value's place among them. None if there are none, or more than `most`, or if the
/// first values show that there will be.
fn index_values<'a>(values: &'a [Cow<[u8]>], most: usize) -> Option<(Vec<&'a [u8]>, Vec<u32>)> {
    // As in most headers. The first value that differs ends the look.
    if let Some(only) = values
        .first()
        .filter(|first| most > 0 && values.iter().all(|value| value == *first))
    {
        return Some((vec![only], vec![0; values.len()]));
    }
    let (mut distinct, mut indexes) = (Vec::new(), Vec::with_capacity(values.len()));
    let mut places = HashMap::with_capacity(most.min(1024));
    for value in values {
        indexes.push(*places.entry(&**value).or_insert_with(|| {
            distinct.push(&**value);
            distinct.len() as u32 - 1
        }));
        let hopeless =
            indexes.len() == SAMPLE && most < values.len() && distinct.len() > SAMPLE - SAMPLE / 16;
        if distinct.len() > most || hopeless {
            return None;
        }
    }
    (!distinct.is_empty()).then_some((distinct, indexes))
}

fn write_plain(values: &[impl AsRef<[u8]>], plain: &mut Vec<u8>) {
    plain.reserve(values.iter().map(|value| 4 + value.as_ref().len()).sum());
    for value in values {
        plain.extend_from_slice(&(value.as_ref().len() as u32).to_le_bytes());
        plain.extend_from_slice(value.as_ref());
    }
}
