//! Avro container files.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use super::rows::{Content, Visit};
use crate::error::{Result, invalid};
use crate::support::units::{MIB, format_size};
use crate::table::Value;
use crate::table::decode::avro::{Schema, read_long};
use crate::table::decode::{MOST_VALUES, Renames};

/// The most that the header or one block may take, packed or not.
const LARGEST_BLOCK: u64 = 32 * MIB;
/// The magic bytes, which the caller has checked.
const MAGIC_LENGTH: i64 = 4;
const MARKER_LENGTH: u64 = 16;

pub fn read(file: File, visit: &mut Visit) -> Result<()> {
    let mut source = BufReader::new(file);
    source.seek_relative(MAGIC_LENGTH)?;
    let header = Header::read(&mut source).ok_or_else(|| {
        invalid!("its Avro header cannot be read: the file is cut short or damaged")
    })?;
    let schema = Schema::parse(&header.schema, std::iter::empty())
        .map_err(|cause| invalid!("its Avro header cannot be used: {cause}"))?;
    if !["null", "deflate", "snappy", "zstandard", "bzip2", "xz"].contains(&&header.codec[..]) {
        return Err(invalid!(
            "its Avro header names the codec `{}`, which Avro does not have",
            header.codec.escape_debug()
        ));
    }
    let (renames, mut number) = (Renames::default(), 1);
    let unreadable = |number: u64| {
        invalid!(
            "record {number} cannot be read: the file is cut short or damaged, its block is over {}, or it has over {MOST_VALUES} values",
            format_size(LARGEST_BLOCK)
        )
    };
    while !source.fill_buf()?.is_empty() {
        let block = header
            .read_block(&mut source)
            .ok_or_else(|| unreadable(number))?;
        let mut rest = &block.bytes[..];
        for _ in 0..block.records {
            match schema
                .read(&mut rest, &renames)
                .map_err(|_| unreadable(number))?
            {
                fields @ Value::Map(_) => visit(number, Content::Fields(fields))?,
                _ => return Err(invalid!("its values are not records with named fields")),
            }
            number += 1;
        }
        if !rest.is_empty() {
            return Err(unreadable(number));
        }
    }
    Ok(())
}

struct Header {
    schema: String,
    codec: String,
    /// Follows each block.
    marker: Vec<u8>,
}

struct Block {
    records: u64,
    bytes: Vec<u8>,
}

impl Header {
    fn read(source: &mut impl BufRead) -> Option<Header> {
        let (mut limited, mut metadata) = (source.take(LARGEST_BLOCK), HashMap::new());
        loop {
            let count = long(&mut limited)?;
            if count == 0 {
                break;
            } else if count < 0 {
                long(&mut limited)?;
            }
            for _ in 0..count.unsigned_abs() {
                metadata.insert(sized(&mut limited)?, sized(&mut limited)?);
            }
        }
        let mut text = |key: &str| String::from_utf8(metadata.remove(key.as_bytes())?).ok();
        Some(Header {
            schema: text("avro.schema")?,
            codec: text("avro.codec").unwrap_or("null".into()),
            marker: exactly(source, MARKER_LENGTH)?,
        })
    }

    fn read_block(&self, source: &mut impl BufRead) -> Option<Block> {
        let (records, packed) = (u64::try_from(long(source)?).ok()?, sized(source)?);
        let bytes = match &self.codec[..] {
            "deflate" => unpack(flate2::read::DeflateDecoder::new(&packed[..])),
            "zstandard" => unpack(zstd::Decoder::new(&packed[..]).ok()?),
            "bzip2" => unpack(bzip2::read::BzDecoder::new(&packed[..])),
            "xz" => unpack(lzma_rust2::XzReader::new(&packed[..], false)),
            "snappy" => unsnap(&packed),
            _ => Some(packed),
        }?;
        // Records that take no bytes could be claimed in any number.
        let is_sound =
            exactly(source, MARKER_LENGTH)? == self.marker && records <= bytes.len() as u64;
        is_sound.then_some(Block { records, bytes })
    }
}

fn long(source: &mut impl BufRead) -> Option<i64> {
    let mut varint = Vec::new();
    for byte in source.bytes().take(10) {
        varint.push(byte.ok()?);
        if varint.last() < Some(&0x80) {
            break;
        }
    }
    read_long(&mut &varint[..]).ok()
}

fn exactly(source: &mut impl BufRead, length: u64) -> Option<Vec<u8>> {
    unpack(source.take(length)).filter(|bytes| bytes.len() as u64 == length)
}

fn sized(source: &mut impl BufRead) -> Option<Vec<u8>> {
    let length = long(source)?.try_into().ok()?;
    exactly(source, length)
}

fn unpack(source: impl Read) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = source
        .take(LARGEST_BLOCK + 1)
        .read_to_end(&mut bytes)
        .ok()?;
    (length as u64 <= LARGEST_BLOCK).then_some(bytes)
}

fn unsnap(packed: &[u8]) -> Option<Vec<u8>> {
    let (packed, crc) = packed.split_last_chunk()?;
    snap::raw::decompress_len(packed)
        .ok()
        .filter(|length| *length as u64 <= LARGEST_BLOCK)?;
    snap::raw::Decoder::new()
        .decompress_vec(packed)
        .ok()
        .filter(|bytes| crc32fast::hash(bytes) == u32::from_be_bytes(*crc))
}
