//! One leaf column of one row group, encoded.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::EncodingMask;
use parquet::bloom_filter::Sbbf;
use parquet::column::reader::{ColumnReader, get_column_reader};
use parquet::column::writer::{ColumnWriter, get_column_writer};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::Layout;
use super::leaf::{Leaf, Values, each_type};
use crate::error::{Result, failure};

#[derive(Clone)]
pub struct Chunk {
    pub info: ChunkInfo,
    /// Its pages, then its bloom filter if it has one.
    pub bytes: Bytes,
}

/// What the footer says of a chunk, apart from where it is. A copied chunk and a fresh one both go through this, so
/// that they give the same footer.
#[derive(Clone)]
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
            .set_compression(layout.compression(leaf))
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
    pub fn encode(layout: &Layout, position: usize, leaf: &Leaf, lossless: bool) -> Result<Chunk> {
        let mut sink = TrackedWrite::new(Vec::new());
        let pages = Box::new(SerializedPageWriter::new(&mut sink));
        let mut writer = get_column_writer(layout.descriptor(position), layout.properties(position), pages);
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
            (ColumnWriter::ByteArrayColumnWriter(to), Values::Bytes(values)) => {
                to.write_batch(values, definitions, repetitions)
            }
            _ => return Err(failure!(Damaged, "column {position} is not of the type that the layout gives it")),
        }?;
        let info = ChunkInfo::from_metadata(&writer.close()?.metadata);
        let mut bytes = sink.into_inner()?;
        if let Some(false_positives) = layout.column(position).and_then(|column| column.encoding.bloom) {
            let mut bloom = Sbbf::new_with_ndv_fpp(leaf.value_count() as u64, false_positives)?;
            each_type!(&leaf.values, values => values.iter().for_each(|value| bloom.insert(value)));
            bloom.write(&mut bytes)?;
        }
        let (pages, bloom) = bytes.split_at(info.pages_len as usize);
        let (pages_crc, bloom_crc) = (crc32fast::hash(pages), crc32fast::hash(bloom));
        Ok(Chunk {
            info: ChunkInfo { bloom_len: bloom.len() as u64, pages_crc, bloom_crc, lossless, ..info },
            bytes: bytes.into(),
        })
    }

    pub fn decode(&self, layout: &Layout, position: usize, rows: usize) -> Result<Leaf> {
        let metadata = self.info.metadata(layout, position, 0)?;
        let pages = SerializedPageReader::new(Arc::new(self.bytes.clone()), &metadata, rows, None)?;
        let mut leaf = Leaf::empty(metadata.column_descr());
        let (definitions, repetitions) = (Some(&mut leaf.definitions), Some(&mut leaf.repetitions));
        let (found, ..) = match (get_column_reader(layout.descriptor(position), Box::new(pages)), &mut leaf.values) {
            (ColumnReader::BoolColumnReader(mut from), Values::Bool(to)) => {
                from.read_records(rows, definitions, repetitions, to)?
            }
            (ColumnReader::Int32ColumnReader(mut from), Values::Int(to)) => {
                from.read_records(rows, definitions, repetitions, to)?
            }
            (ColumnReader::Int64ColumnReader(mut from), Values::Long(to)) => {
                from.read_records(rows, definitions, repetitions, to)?
            }
            (ColumnReader::FloatColumnReader(mut from), Values::Float(to)) => {
                from.read_records(rows, definitions, repetitions, to)?
            }
            (ColumnReader::DoubleColumnReader(mut from), Values::Double(to)) => {
                from.read_records(rows, definitions, repetitions, to)?
            }
            (ColumnReader::ByteArrayColumnReader(mut from), Values::Bytes(to)) => {
                from.read_records(rows, definitions, repetitions, to)?
            }
            _ => (0, 0, 0),
        };
        if found != rows {
            return Err(failure!(Damaged, "column {position} has {found} rows, not {rows}"));
        }
        Ok(leaf)
    }
}
