//! A file that refuses sizes which the library would believe, and run out of memory or stack on.

use std::fs::File;
use std::io::BufRead;

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use prost_reflect::prost::encoding::decode_varint;

use crate::support::units::{MIB, format_size};

pub const LARGEST_PAGE: u64 = 64 * MIB;
const MOST_FIELDS: u64 = 4000;

pub struct Bounded(pub File);

impl Length for Bounded {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

/// Both a page header and the footer start with a Thrift integer. Gives the varint after it, if `tag` comes between.
fn second_number(bytes: &[u8], tag: &[u8]) -> Option<u64> {
    let mut rest = bytes.strip_prefix(&[0x15])?;
    decode_varint(&mut rest).ok()?;
    decode_varint(&mut rest.strip_prefix(tag)?).ok()
}

impl ChunkReader for Bounded {
    type T = <File as ChunkReader>::T;

    /// Each page header is read this way. Its second field is the unpacked size, doubled.
    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        let mut reader = self.0.get_read(start)?;
        match second_number(reader.fill_buf()?, &[0x15]) {
            Some(size) if size / 2 > LARGEST_PAGE => {
                Err(ParquetError::General("a page is too large".into()))
            }
            _ => Ok(reader),
        }
    }

    /// The footer is read this way, and its second field is the schema's list of fields. So are the pages' bodies.
    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if length as u64 > LARGEST_PAGE {
            return Err(ParquetError::General(format!(
                "it is over {}",
                format_size(LARGEST_PAGE)
            )));
        }
        let bytes = self.0.get_bytes(start, length)?;
        let is_footer = start + length as u64 + 8 == self.len();
        match second_number(&bytes, &[0x19, 0xfc]) {
            Some(count) if is_footer && count > MOST_FIELDS => Err(ParquetError::General(format!(
                "it has over {MOST_FIELDS} fields"
            ))),
            _ => Ok(bytes),
        }
    }
}
