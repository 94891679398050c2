//! What a stored value means, by its column's logical type.

use bigdecimal::num_bigint::BigInt;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::data_type::Int96;
use parquet::schema::types::ColumnDescriptor;

use crate::table::moment::{MICROSECOND, MILLISECOND};
use crate::table::{Meaning, Value};

const JULIAN_DAY_OF_EPOCH: i64 = 2_440_588;
const MICROS_IN_DAY: i64 = 86_400_000_000;

pub fn integer(number: i64, column: &ColumnDescriptor) -> Value {
    let nanos = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => MILLISECOND,
        TimeUnit::MICROS => MICROSECOND,
        TimeUnit::NANOS => 1,
    };
    match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Timestamp(timestamp)), _) => {
            Value::instant(i128::from(number) * nanos(&timestamp.unit))
        }
        (Some(LogicalType::Time(time)), _) => Value::time(number, nanos(&time.unit)),
        (_, ConvertedType::TIMESTAMP_MILLIS) => Value::instant(i128::from(number) * MILLISECOND),
        (_, ConvertedType::TIMESTAMP_MICROS) => Value::instant(i128::from(number) * MICROSECOND),
        (_, ConvertedType::TIME_MILLIS) => Value::time(number, MILLISECOND),
        (_, ConvertedType::TIME_MICROS) => Value::time(number, MICROSECOND),
        (_, ConvertedType::DATE) => Value::date(number),
        (_, ConvertedType::DECIMAL) => decimal(&number.to_be_bytes(), column),
        (_, ConvertedType::UINT_32) => Value::Int((number as u32).into()),
        (_, ConvertedType::UINT_64) => Value::number(&number.cast_unsigned().to_string()),
        _ => Value::Int(number),
    }
}

/// Spark lets its microseconds overflow in far years, and the same arithmetic undoes that.
pub fn int96(stored: Int96) -> Value {
    let &[low, high, day] = stored.data() else {
        return Value::Null;
    };
    let nanos = i64::from(high) << 32 | i64::from(low);
    let days = i64::from(day.cast_signed()) - JULIAN_DAY_OF_EPOCH;
    let micros = days.wrapping_mul(MICROS_IN_DAY).wrapping_add(nanos / 1000);
    Value::instant(i128::from(micros) * MICROSECOND + i128::from(nanos % 1000))
}

pub fn binary(bytes: &[u8], column: &ColumnDescriptor) -> Value {
    match (column.logical_type_ref(), column.converted_type(), bytes) {
        (Some(LogicalType::Uuid), ..) => Value::uuid(bytes),
        (Some(LogicalType::Float16), _, [low, high]) => {
            half::f16::from_le_bytes([*low, *high]).to_f32().into()
        }
        (_, ConvertedType::DECIMAL, _) => decimal(bytes, column),
        (_, ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON, _) => {
            str::from_utf8(bytes).map_or_else(|_| Value::Bytes(bytes.to_vec()), Value::from)
        }
        _ => Value::Bytes(bytes.to_vec()),
    }
}

fn decimal(unscaled: &[u8], column: &ColumnDescriptor) -> Value {
    let scaled = Value::scaled(
        BigInt::from_signed_bytes_be(unscaled),
        column.type_scale().into(),
    );
    scaled.unwrap_or_else(|| Meaning::Opaque.of(Value::Bytes(unscaled.to_vec())))
}
