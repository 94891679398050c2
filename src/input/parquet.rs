//! Parquet files from other writers.

use std::fs::File;
use std::io::BufRead;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bigdecimal::num_bigint::BigInt;
use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, FileReader, Length, SerializedFileReader};
use parquet::record::reader::RowIter;
use parquet::record::{Field, Row};
use prost_reflect::prost::encoding::decode_varint;

use super::rows::{Content, Visit};
use crate::error::{Result, invalid};
use crate::support::units::{MIB, format_size};
use crate::table::Value;

const LARGEST_PAGE: u64 = 64 * MIB;
const MOST_FIELDS: u64 = 4000;
const DEEPEST: usize = 100;

/// Refuses sizes that the library would believe, and run out of memory or stack on.
struct Bounded(File);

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

pub fn read(file: File, visit: &mut Visit) -> Result<()> {
    let reader = SerializedFileReader::new(Bounded(file))
        .map_err(|error| invalid!("its Parquet footer cannot be read: {error}"))?;
    if reader
        .metadata()
        .file_metadata()
        .schema_descr()
        .columns()
        .iter()
        .any(|leaf| leaf.path().parts().len() > DEEPEST)
    {
        return Err(invalid!("its fields are nested more than {DEEPEST} deep"));
    }
    let mut rows = RowIter::from_file_into(Box::new(reader));
    for number in 1.. {
        // The row reader panics on the types and shapes that it does not know.
        match catch_unwind(AssertUnwindSafe(|| {
            rows.next().map(|row| row_value(&row.ok()?))
        })) {
            Ok(None) => break,
            Ok(Some(Some(fields))) => visit(number, Content::Fields(fields))?,
            Ok(Some(None)) | Err(_) => {
                let limit = format_size(LARGEST_PAGE);
                return Err(invalid!(
                    "row {number} cannot be read: it is damaged, its page is over {limit}, or it uses Brotli or a rare type"
                ));
            }
        }
    }
    Ok(())
}

fn row_value(row: &Row) -> Option<Value> {
    row.get_column_iter()
        .map(|(name, field)| Some((name.clone(), value(field)?)))
        .collect::<Option<_>>()
        .map(Value::Map)
}

fn value(field: &Field) -> Option<Value> {
    Some(match field {
        Field::Null => Value::Null,
        Field::Bool(truth) => Value::Bool(*truth),
        Field::Byte(number) => Value::Int((*number).into()),
        Field::Short(number) => Value::Int((*number).into()),
        Field::Int(number) | Field::Date(number) | Field::TimeMillis(number) => {
            Value::Int((*number).into())
        }
        Field::Long(number) | Field::TimeMicros(number) | Field::TimestampMillis(number) => {
            Value::Int(*number)
        }
        Field::TimestampMicros(micros) => Value::Int(micros.div_euclid(1000)),
        Field::UByte(number) => Value::Int((*number).into()),
        Field::UShort(number) => Value::Int((*number).into()),
        Field::UInt(number) => Value::Int((*number).into()),
        Field::ULong(number) => Value::number(&number.to_string()),
        Field::Float16(number) => f32::from(*number).into(),
        Field::Float(number) => (*number).into(),
        Field::Double(number) => Value::Float(*number),
        Field::Decimal(number) => Value::scaled(
            BigInt::from_signed_bytes_be(number.data()),
            number.scale().into(),
        )?,
        Field::Str(text) => Value::Text(text.clone()),
        Field::Bytes(bytes) => Value::Bytes(bytes.data().to_vec()),
        Field::Group(row) => row_value(row)?,
        Field::ListInternal(list) => {
            Value::List(list.elements().iter().map(value).collect::<Option<_>>()?)
        }
        Field::MapInternal(map) => {
            let entries = map
                .entries()
                .iter()
                .map(|(key, item)| Some((value(key)?.into_text(), value(item)?)));
            Value::Map(entries.collect::<Option<_>>()?)
        }
    })
}
