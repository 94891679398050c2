//! One value in Avro's binary encoding.

use prost_reflect::prost::encoding::decode_varint;

use super::schema::{Annotation, Schema, Type};
use crate::table::decode::connect;
use crate::table::decode::json::{MOST_NESTING, MOST_VALUES};
use crate::table::decode::renames::Renames;
use crate::table::moment::{MICROSECOND, MILLISECOND};
use crate::table::value::{Fault, Value};

impl Schema {
    /// Takes one value from the start of `bytes`.
    pub fn read(&self, bytes: &mut &[u8], renames: &Renames) -> Result<Value, Fault> {
        Datum {
            schema: self,
            renames,
            values_left: MOST_VALUES,
        }
        .value(&self.root, bytes, 0)
    }

    /// Takes one value of a type from the start of `bytes`, and gives it as it is encoded.
    pub fn skip<'a>(&self, of: &Type, bytes: &mut &'a [u8]) -> Result<&'a [u8], Fault> {
        let (before, renames) = (*bytes, &Renames::default());
        Datum {
            schema: self,
            renames,
            values_left: MOST_VALUES,
        }
        .pass(of, bytes, 0)?;
        Ok(&before[..before.len() - bytes.len()])
    }
}

pub fn read_long(bytes: &mut &[u8]) -> Result<i64, Fault> {
    let zigzag = decode_varint(bytes).map_err(|_| Fault)?;
    Ok((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
}

pub fn read_size(bytes: &mut &[u8]) -> Result<usize, Fault> {
    read_long(bytes)?.try_into().map_err(|_| Fault)
}

fn take<'a>(bytes: &mut &'a [u8], length: usize) -> Result<&'a [u8], Fault> {
    bytes.split_off(..length).ok_or(Fault)
}

fn take_array<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], Fault> {
    take(bytes, N)?.try_into().map_err(|_| Fault)
}

pub fn read_bytes<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], Fault> {
    let length = read_size(bytes)?;
    take(bytes, length)
}

struct Datum<'a> {
    schema: &'a Schema,
    renames: &'a Renames,
    values_left: usize,
}

impl Datum<'_> {
    /// Like [`Datum::value`], and several times as fast, since it builds nothing.
    fn pass(&mut self, of: &Type, bytes: &mut &[u8], depth: usize) -> Result<(), Fault> {
        match of {
            Type::Union(branches) => {
                return self.pass(branches.get(read_size(bytes)?).ok_or(Fault)?, bytes, depth);
            }
            Type::Reference {
                full_name,
                as_written,
            } => {
                return self.pass(
                    self.schema.named(full_name, as_written).ok_or(Fault)?,
                    bytes,
                    depth,
                );
            }
            Type::Annotated(plain, _) => return self.pass(plain, bytes, depth),
            _ if depth > MOST_NESTING => return Err(Fault),
            _ => self.values_left = self.values_left.checked_sub(1).ok_or(Fault)?,
        }
        match of {
            Type::Array(item) => blocks(bytes, |bytes| self.pass(item, bytes, depth + 1)).map(drop),
            Type::Map(item) => blocks(bytes, |bytes| {
                read_bytes(bytes)?;
                self.pass(item, bytes, depth + 1)
            })
            .map(drop),
            Type::Record(record) => record
                .fields
                .iter()
                .try_for_each(|field| self.pass(&field.of, bytes, depth + 1)),
            Type::Bytes | Type::String => read_bytes(bytes).map(drop),
            single => single_value(single, bytes).map(drop),
        }
    }

    fn value(&mut self, of: &Type, bytes: &mut &[u8], depth: usize) -> Result<Value, Fault> {
        match of {
            Type::Union(branches) => {
                return self.value(branches.get(read_size(bytes)?).ok_or(Fault)?, bytes, depth);
            }
            Type::Reference {
                full_name,
                as_written,
            } => {
                return self.value(
                    self.schema.named(full_name, as_written).ok_or(Fault)?,
                    bytes,
                    depth,
                );
            }
            Type::Annotated(plain, annotation) => {
                let value = logical(annotation, self.value(plain, bytes, depth)?);
                return if value.is_opaque() {
                    Err(Fault)
                } else {
                    Ok(value)
                };
            }
            _ if depth > MOST_NESTING => return Err(Fault),
            _ => self.values_left = self.values_left.checked_sub(1).ok_or(Fault)?,
        }
        match of {
            Type::Array(item) => {
                blocks(bytes, |bytes| self.value(item, bytes, depth + 1)).map(Value::List)
            }
            Type::Map(item) => {
                let entry = |bytes: &mut &[u8]| {
                    Ok((
                        String::from_utf8_lossy(read_bytes(bytes)?).into_owned(),
                        self.value(item, bytes, depth + 1)?,
                    ))
                };
                let mut entries = blocks(bytes, entry)?;
                // Writers give them in hash order, and equal maps should fill a column alike.
                entries.sort_by(|a, b| a.0.cmp(&b.0));
                Ok(Value::Map(entries))
            }
            Type::Record(record) => {
                let mut fields = Vec::with_capacity(record.fields.len());
                for field in &record.fields {
                    fields.push((field.name.clone(), self.value(&field.of, bytes, depth + 1)?));
                }
                Ok(self.renames.record(&record.name, fields))
            }
            single => single_value(single, bytes),
        }
    }
}

fn single_value(of: &Type, bytes: &mut &[u8]) -> Result<Value, Fault> {
    Ok(match of {
        Type::Boolean => match take_array(bytes)? {
            [0] => Value::Bool(false),
            [1] => Value::Bool(true),
            _ => return Err(Fault),
        },
        Type::Integer => Value::Int(read_long(bytes)?),
        Type::Float => f32::from_le_bytes(take_array(bytes)?).into(),
        Type::Double => Value::Float(f64::from_le_bytes(take_array(bytes)?)),
        Type::Bytes => Value::Bytes(read_bytes(bytes)?.to_vec()),
        Type::String => String::from_utf8(read_bytes(bytes)?.to_vec())
            .map_or_else(|error| Value::Bytes(error.into_bytes()), Value::Text),
        Type::Fixed(size) => Value::Bytes(take(bytes, *size)?.to_vec()),
        Type::Enum(symbols) => symbols.get(read_size(bytes)?).ok_or(Fault)?.as_str().into(),
        _ => Value::Null,
    })
}

/// The items of an array or a map. A negative count is followed by the block's size.
pub fn blocks<T>(
    bytes: &mut &[u8],
    mut item: impl FnMut(&mut &[u8]) -> Result<T, Fault>,
) -> Result<Vec<T>, Fault> {
    let mut items = Vec::new();
    loop {
        let count = read_long(bytes)?;
        if count == 0 {
            return Ok(items);
        } else if count < 0 {
            read_long(bytes)?;
        }
        for _ in 0..count.unsigned_abs() {
            items.push(item(bytes)?);
        }
    }
}

/// As in Java, an annotation that does not fit its type is ignored.
fn logical(annotation: &Annotation, value: Value) -> Value {
    match (annotation.name.trim_start_matches("local-"), &value) {
        ("date", Value::Int(days)) => Value::date(*days),
        ("time-millis", Value::Int(count)) => Value::time(*count, MILLISECOND),
        ("time-micros", Value::Int(count)) => Value::time(*count, MICROSECOND),
        ("timestamp-millis", Value::Int(count)) => Value::instant(i128::from(*count) * MILLISECOND),
        ("timestamp-micros", Value::Int(count)) => Value::instant(i128::from(*count) * MICROSECOND),
        ("timestamp-nanos", Value::Int(count)) => Value::instant((*count).into()),
        ("decimal", Value::Bytes(bytes)) => connect::decimal(bytes, annotation.scale),
        ("big-decimal", Value::Bytes(bytes)) => big_decimal(bytes).unwrap_or(value),
        ("uuid", Value::Bytes(bytes)) => Value::uuid(bytes),
        (name, _) => connect::named(name, annotation.scale, value),
    }
}

fn big_decimal(mut bytes: &[u8]) -> Result<Value, Fault> {
    let unscaled = read_bytes(&mut bytes)?;
    Ok(connect::decimal(unscaled, read_long(&mut bytes)?))
}
