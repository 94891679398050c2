//! Chunks that are not binary. The parquet crate encodes their pages, and [`codec`] compresses them: the crate would
//! make two zstd contexts for each chunk, which takes longer than the chunk does.

use bytes::Bytes;
use parquet::column::page::{
    CompressedPage, Page, PageMetadata, PageReader, PageWriteSpec, PageWriter,
};
use parquet::column::reader::{ColumnReader, get_column_reader};
use parquet::column::writer::{ColumnWriter, get_column_writer};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::chunk_info::ChunkInfo;
use super::codec;
use super::layout::Layout;
use super::leaf::{Leaf, Values};
use super::page_reader::stored_pages;
use crate::error::{Result, failure};
use crate::table::Codec;

pub fn encode(layout: &Layout, position: usize, leaf: &Leaf) -> Result<(ChunkInfo, Vec<u8>)> {
    let mut sink = TrackedWrite::new(Vec::new());
    let pages = Box::new(Compressing(
        SerializedPageWriter::new(&mut sink),
        layout.codec_of(position),
    ));
    let mut writer = get_column_writer(
        layout.descriptor(position),
        layout.properties(position),
        pages,
    );
    let definitions = (!leaf.definitions.is_empty()).then_some(&leaf.definitions[..]);
    let repetitions = (!leaf.repetitions.is_empty()).then_some(&leaf.repetitions[..]);
    match (&mut writer, &leaf.values) {
        (ColumnWriter::BoolColumnWriter(to), Values::Bool(values)) => {
            to.write_batch(values, definitions, repetitions)
        }
        (ColumnWriter::Int32ColumnWriter(to), Values::Int(values)) => {
            to.write_batch(values, definitions, repetitions)
        }
        (ColumnWriter::Int64ColumnWriter(to), Values::Long(values)) => {
            to.write_batch(values, definitions, repetitions)
        }
        (ColumnWriter::FloatColumnWriter(to), Values::Float(values)) => {
            to.write_batch(values, definitions, repetitions)
        }
        (ColumnWriter::DoubleColumnWriter(to), Values::Double(values)) => {
            to.write_batch(values, definitions, repetitions)
        }
        _ => {
            return Err(failure!(
                Damaged,
                "column {position} is not of the type that the layout gives it"
            ));
        }
    }?;
    Ok((
        ChunkInfo::from_metadata(&writer.close()?.metadata),
        sink.into_inner()?,
    ))
}

pub fn decode(
    bytes: &Bytes,
    metadata: ColumnChunkMetaData,
    codec: Codec,
    rows: usize,
) -> Result<Leaf<'static>> {
    let descriptor = metadata.column_descr_ptr();
    let plain_len = metadata.uncompressed_size().unsigned_abs() as usize;
    let pages = Decompressing {
        pages: stored_pages(bytes, metadata)?,
        codec,
        plain_len,
    };
    let mut leaf = Leaf::empty(&descriptor);
    let (definitions, repetitions) = (Some(&mut leaf.definitions), Some(&mut leaf.repetitions));
    match (
        get_column_reader(descriptor, Box::new(pages)),
        &mut leaf.values,
    ) {
        (ColumnReader::BoolColumnReader(mut from), Values::Bool(to)) => {
            from.read_records(rows, definitions, repetitions, to)
        }
        (ColumnReader::Int32ColumnReader(mut from), Values::Int(to)) => {
            from.read_records(rows, definitions, repetitions, to)
        }
        (ColumnReader::Int64ColumnReader(mut from), Values::Long(to)) => {
            from.read_records(rows, definitions, repetitions, to)
        }
        (ColumnReader::FloatColumnReader(mut from), Values::Float(to)) => {
            from.read_records(rows, definitions, repetitions, to)
        }
        (ColumnReader::DoubleColumnReader(mut from), Values::Double(to)) => {
            from.read_records(rows, definitions, repetitions, to)
        }
        _ => {
            return Err(failure!(
                Damaged,
                "a column is not of the type that the layout gives it"
            ));
        }
    }?;
    Ok(leaf)
}

fn with_bytes(
    mut page: Page,
    change: impl FnOnce(&[u8]) -> std::io::Result<Vec<u8>>,
) -> ParquetResult<Page> {
    let (Page::DataPage { buf, .. }
    | Page::DataPageV2 { buf, .. }
    | Page::DictionaryPage { buf, .. }) = &mut page;
    *buf = change(buf)?.into();
    Ok(page)
}

struct Compressing<W>(W, Codec);

impl<W: PageWriter> PageWriter for Compressing<W> {
    fn write_page(&mut self, plain: CompressedPage) -> ParquetResult<PageWriteSpec> {
        let page = with_bytes(plain.compressed_page().clone(), |bytes| {
            codec::compress(self.1, bytes)
        })?;
        self.0
            .write_page(CompressedPage::new(page, plain.uncompressed_size()))
    }

    fn close(&mut self) -> ParquetResult<()> {
        self.0.close()
    }
}

struct Decompressing {
    pages: SerializedPageReader<Bytes>,
    codec: Codec,
    plain_len: usize,
}

impl Iterator for Decompressing {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        let decompress = |page| {
            with_bytes(page, |bytes| {
                codec::decompress(self.codec, bytes, self.plain_len)
            })
        };
        Some(self.pages.next()?.and_then(decompress))
    }
}

impl PageReader for Decompressing {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        self.next().transpose()
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.pages.skip_next_page()
    }
}
