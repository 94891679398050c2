//! The values of one leaf column, with their levels.

use std::collections::VecDeque;
use std::sync::Arc;

use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use super::bounded::Bounded;
use super::logical;
use crate::table::{Fault, Value};

const ROWS_AT_ONCE: usize = 64;

pub struct Slot {
    pub definition: i16,
    pub repetition: i16,
    pub value: Value,
}

pub struct Column {
    reader: ColumnReader,
    descriptor: ColumnDescPtr,
    slots: VecDeque<Slot>,
}

impl Column {
    pub fn open(
        file: &Arc<Bounded>,
        chunk: &ColumnChunkMetaData,
        rows: usize,
    ) -> Result<Column, Fault> {
        // Some writers put 0 for a dictionary that is not there.
        let dictionary = chunk.dictionary_page_offset().filter(|offset| *offset > 0);
        let chunk = chunk
            .clone()
            .into_builder()
            .set_dictionary_page_offset(dictionary)
            .build()
            .map_err(|_| Fault)?;
        let pages =
            SerializedPageReader::new(file.clone(), &chunk, rows, None).map_err(|_| Fault)?;
        let descriptor = chunk.column_descr_ptr();
        Ok(Column {
            reader: get_column_reader(descriptor.clone(), Box::new(pages)),
            descriptor,
            slots: VecDeque::new(),
        })
    }

    /// None at the end.
    pub fn peek(&mut self) -> Result<Option<&Slot>, Fault> {
        if self.slots.is_empty() {
            self.slots = self.read()?;
        }
        Ok(self.slots.front())
    }

    pub fn take(&mut self) -> Result<Value, Fault> {
        self.peek()?;
        self.slots.pop_front().map(|slot| slot.value).ok_or(Fault)
    }

    fn read(&mut self) -> Result<VecDeque<Slot>, Fault> {
        let column = &self.descriptor;
        match &mut self.reader {
            ColumnReader::BoolColumnReader(reader) => slots(reader, column, Value::Bool),
            ColumnReader::Int32ColumnReader(reader) => slots(reader, column, |number| {
                logical::integer(number.into(), column)
            }),
            ColumnReader::Int64ColumnReader(reader) => {
                slots(reader, column, |number| logical::integer(number, column))
            }
            ColumnReader::Int96ColumnReader(reader) => slots(reader, column, logical::int96),
            ColumnReader::FloatColumnReader(reader) => slots(reader, column, Value::from),
            ColumnReader::DoubleColumnReader(reader) => slots(reader, column, Value::Float),
            ColumnReader::ByteArrayColumnReader(reader) => slots(reader, column, |bytes| {
                logical::binary(bytes.data(), column)
            }),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => slots(reader, column, |bytes| {
                logical::binary(bytes.data(), column)
            }),
        }
    }
}

fn slots<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    column: &ColumnDescPtr,
    convert: impl Fn(T::T) -> Value,
) -> Result<VecDeque<Slot>, Fault> {
    let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
    let read = reader.read_records(
        ROWS_AT_ONCE,
        Some(&mut definitions),
        Some(&mut repetitions),
        &mut values,
    );
    let (_, _, levels) = read.map_err(|_| Fault)?;
    let mut values = values.into_iter();
    let slot = |at: usize| {
        let definition = definitions.get(at).copied().unwrap_or(0);
        let value = if definition == column.max_def_level() {
            convert(values.next().ok_or(Fault)?)
        } else {
            Value::Null
        };
        Ok(Slot {
            definition,
            repetition: repetitions.get(at).copied().unwrap_or(0),
            value,
        })
    };
    (0..levels).map(slot).collect()
}
