//! Parquet files from other writers.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use parquet::file::reader::SerializedFileReader;
use parquet::record::{Field, Row};

use super::{Content, Visit};
use crate::error::{Result, invalid};
use crate::table::Value;

pub fn read(file: File, visit: &mut Visit) -> Result<()> {
    let reader =
        SerializedFileReader::new(file).map_err(|error| invalid!("its Parquet footer cannot be read: {error}"))?;
    let mut rows = reader.into_iter();
    for number in 1.. {
        // The row reader panics on the types and shapes that it does not know.
        match catch_unwind(AssertUnwindSafe(|| rows.next())) {
            Ok(None) => break,
            Ok(Some(Ok(row))) => visit(number, Content::Fields(row_value(&row)))?,
            Ok(Some(Err(_))) | Err(_) => {
                return Err(invalid!("row {number} cannot be read: it is damaged, or uses Brotli or a rare type"));
            }
        }
    }
    Ok(())
}

fn row_value(row: &Row) -> Value {
    Value::Map(row.get_column_iter().map(|(name, field)| (name.clone(), value(field))).collect())
}

fn value(field: &Field) -> Value {
    match field {
        Field::Null => Value::Null,
        Field::Bool(truth) => Value::Bool(*truth),
        Field::Byte(number) => Value::Int((*number).into()),
        Field::Short(number) => Value::Int((*number).into()),
        Field::Int(number) | Field::Date(number) | Field::TimeMillis(number) => Value::Int((*number).into()),
        Field::Long(number) | Field::TimeMicros(number) | Field::TimestampMillis(number) => Value::Int(*number),
        Field::TimestampMicros(micros) => Value::Int(micros.div_euclid(1000)),
        Field::UByte(number) => Value::Int((*number).into()),
        Field::UShort(number) => Value::Int((*number).into()),
        Field::UInt(number) => Value::Int((*number).into()),
        Field::ULong(number) => Value::number(&number.to_string()),
        Field::Float16(number) => f32::from(*number).into(),
        Field::Float(number) => (*number).into(),
        Field::Double(number) => Value::Float(*number),
        Field::Decimal(number) => Value::number(
            &BigDecimal::new(BigInt::from_signed_bytes_be(number.data()), number.scale().into()).to_plain_string(),
        ),
        Field::Str(text) => Value::Text(text.clone()),
        Field::Bytes(bytes) => Value::Bytes(bytes.data().to_vec()),
        Field::Group(row) => row_value(row),
        Field::ListInternal(list) => Value::List(list.elements().iter().map(value).collect()),
        Field::MapInternal(map) => {
            Value::Map(map.entries().iter().map(|(key, item)| (value(key).into_text(), value(item))).collect())
        }
    }
}
