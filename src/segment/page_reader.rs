//! Reads the pages of a binary chunk. Each is decompressed only if it is asked for, and then only once.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::{Buf, Bytes};
use parquet::basic::Compression;
use parquet::column::page::{CompressedPage, Page};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use super::leaf::{Leaf, Values};
use super::{codec, hybrid};
use crate::error::{Error, Result, failure};
use crate::table::Codec;

#[derive(Clone)]
pub struct Pages {
    descriptor: ColumnDescPtr,
    codec: Codec,
    plain_len: usize,
    dictionary: Option<StoredPage>,
    data: Vec<StoredPage>,
}

#[derive(Clone)]
struct StoredPage {
    compressed: Page,
    plain: OnceLock<Bytes>,
}

fn damaged() -> Error {
    failure!(Damaged, "a page cannot be decoded")
}

/// The pages of a chunk as they are stored.
pub fn stored_pages(
    bytes: &Bytes,
    metadata: ColumnChunkMetaData,
) -> Result<SerializedPageReader<Bytes>> {
    // Told that they are not compressed, the reader hands them over untouched.
    let metadata = metadata
        .into_builder()
        .set_compression(Compression::UNCOMPRESSED)
        .build()?;
    Ok(SerializedPageReader::new(
        Arc::new(bytes.clone()),
        &metadata,
        0,
        None,
    )?)
}

impl Pages {
    pub fn new(bytes: &Bytes, metadata: ColumnChunkMetaData, codec: Codec) -> Result<Pages> {
        let descriptor = metadata.column_descr_ptr();
        let plain_len = metadata.uncompressed_size().unsigned_abs();
        let stored = stored_pages(bytes, metadata)?.map(|page| {
            Ok(StoredPage {
                compressed: page?,
                plain: OnceLock::new(),
            })
        });
        let mut data = stored.collect::<Result<Vec<_>>>()?;
        let dictionary = data
            .first()
            .is_some_and(|page| page.compressed.is_dictionary_page())
            .then(|| data.remove(0));
        Ok(Pages {
            descriptor,
            codec,
            plain_len: plain_len as usize,
            dictionary,
            data,
        })
    }

    /// The slots of each data page. Where there are several pages, a slot is a row.
    pub fn spans(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        let mut end = 0;
        self.data.iter().map(move |page| {
            let start = end;
            end += page.compressed.num_values() as usize;
            start..end
        })
    }

    /// A data page as it is stored.
    pub fn copy(&self, number: usize) -> Result<CompressedPage> {
        let page = &self.data[number];
        let stated = codec::stated_len(self.codec, page.compressed.buffer());
        let plain_len = stated.map_or_else(|| self.plain(page).map(<[u8]>::len), Ok)?;
        Ok(CompressedPage::new(page.compressed.clone(), plain_len))
    }

    fn plain<'a>(&self, page: &'a StoredPage) -> Result<&'a [u8]> {
        if let Some(plain) = page.plain.get() {
            return Ok(plain);
        }
        let plain = codec::decompress(self.codec, page.compressed.buffer(), self.plain_len)
            .map_err(|_| damaged())?;
        Ok(page.plain.get_or_init(|| plain.into()))
    }

    /// The rows of a page that is not `wanted` may read as null.
    pub fn decode(&self, wanted: &dyn Fn(Range<usize>) -> bool) -> Result<Leaf<'_>> {
        let mut dictionary = Vec::new();
        if let Some(page) = &self.dictionary {
            let count = page.compressed.num_values() as usize;
            read_plain(self.plain(page)?, count, &mut dictionary).ok_or_else(damaged)?;
        }
        let (mut leaf, mut values) = (Leaf::empty(&self.descriptor), Vec::new());
        for (page, slots) in self.data.iter().zip(self.spans()) {
            if self.data.len() > 1 && !wanted(slots.clone()) {
                leaf.definitions.resize(slots.end, 0);
                continue;
            }
            let (mut rest, deepest) = (self.plain(page)?, self.descriptor.max_rep_level());
            read_levels(&mut rest, deepest, slots.len(), &mut leaf.repetitions)
                .ok_or_else(damaged)?;
            read_levels(&mut rest, leaf.present, slots.len(), &mut leaf.definitions)
                .ok_or_else(damaged)?;
            let count = leaf.present_among(slots);
            match self.dictionary {
                Some(_) => read_indexed(rest, count, &dictionary, &mut values),
                None => read_plain(rest, count, &mut values),
            }
            .ok_or_else(damaged)?;
        }
        Ok(Leaf {
            values: Values::Bytes(values),
            ..leaf
        })
    }

    /// A value that [`Pages::decode`] gave, with a hold on its page instead of a copy.
    pub fn share(&self, value: &[u8]) -> Bytes {
        let mut pages = self
            .dictionary
            .iter()
            .chain(&self.data)
            .filter_map(|page| page.plain.get());
        let page = pages.find(|page| page.as_ptr_range().contains(&value.as_ptr()));
        page.map_or_else(
            || Bytes::copy_from_slice(value),
            |page| page.slice_ref(value),
        )
    }
}

fn length_prefixed<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = bytes.try_get_u32_le().ok()?;
    bytes.split_off(..length as usize)
}

fn read_levels(bytes: &mut &[u8], most: i16, count: usize, levels: &mut Vec<i16>) -> Option<()> {
    if most > 0 {
        let numbers = hybrid::decode(length_prefixed(bytes)?, hybrid::width(most as u32), count)?;
        levels.extend(numbers.into_iter().map(|level| level as i16));
    }
    Some(())
}

fn read_plain<'a>(
    mut bytes: &'a [u8],
    count: usize,
    values: &mut Vec<Cow<'a, [u8]>>,
) -> Option<()> {
    values.reserve(count.min(bytes.len()));
    (0..count).try_for_each(|_| length_prefixed(&mut bytes).map(|value| values.push(value.into())))
}

fn read_indexed<T: Clone>(
    bytes: &[u8],
    count: usize,
    dictionary: &[T],
    values: &mut Vec<T>,
) -> Option<()> {
    let (width, packed) = bytes.split_first()?;
    let indexes = hybrid::decode(packed, (*width).into(), count)?;
    values.reserve(count);
    indexes.into_iter().try_for_each(|index| {
        dictionary
            .get(index as usize)
            .map(|value| values.push(value.clone()))
    })
}
