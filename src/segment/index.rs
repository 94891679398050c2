//! The block behind inverted and range indexes: a column's distinct values, each with the row groups that hold it.

use std::collections::BTreeSet;

use bytes::{Buf, Bytes};
use parquet::data_type::ByteArray;
use prost_reflect::prost::encoding::{decode_varint, encode_varint};

use super::leaf::{Leaf, Values, binary_value};
use crate::error::{Result, failure};
use crate::table::{DataType, Value};

#[derive(Default)]
pub struct IndexBuilder {
    numbers: Vec<(i64, u32)>,
    texts: Vec<(Box<[u8]>, u32)>,
}

impl IndexBuilder {
    pub fn add(&mut self, group: usize, leaf: Leaf) {
        let mut numbers: Vec<i64> = match leaf.values {
            Values::Bool(values) => values.into_iter().map(i64::from).collect(),
            Values::Int(values) => values.into_iter().map(i64::from).collect(),
            Values::Long(values) => values,
            Values::Float(values) => values.into_iter().map(|value| f64::from(value).to_bits() as i64).collect(),
            Values::Double(values) => values.into_iter().map(|value| value.to_bits() as i64).collect(),
            Values::Bytes(values) => {
                let distinct: BTreeSet<&[u8]> = values.iter().map(ByteArray::data).collect();
                return self.texts.extend(distinct.into_iter().map(|text| (text.into(), group as u32)));
            }
        };
        numbers.sort_unstable();
        numbers.dedup();
        self.numbers.extend(numbers.into_iter().map(|number| (number, group as u32)));
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        let mut block = Vec::new();
        let mut previous = 0_i64;
        write_entries(self.numbers, &mut block, |number, block| {
            encode_varint(number.wrapping_sub(std::mem::replace(&mut previous, *number)) as u64, block);
        });
        write_entries(self.texts, &mut block, |text, block| {
            encode_varint(text.len() as u64, block);
            block.extend_from_slice(text);
        });
        Ok(zstd::bulk::compress(&block, 1)?)
    }
}

fn write_entries<K: Ord>(mut entries: Vec<(K, u32)>, block: &mut Vec<u8>, mut write_key: impl FnMut(&K, &mut Vec<u8>)) {
    // Stable, so each key's groups stay in order; and it merges the sorted runs that it is given.
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    for same_key in entries.chunk_by(|a, b| a.0 == b.0) {
        write_key(&same_key[0].0, block);
        encode_varint(same_key.len() as u64, block);
        let mut previous = 0;
        for (_, group) in same_key {
            encode_varint((group - std::mem::replace(&mut previous, *group)).into(), block);
        }
    }
}

pub struct Index {
    block: Bytes,
    data_type: DataType,
}

impl Index {
    pub(super) fn read(stored: &[u8], data_type: DataType) -> Result<Index> {
        let block = zstd::decode_all(stored).map_err(|error| failure!(Damaged, "an index does not unpack: {error}"))?;
        Ok(Index { block: block.into(), data_type })
    }

    /// The row groups that hold a value that passes the test.
    pub fn groups_where(&self, test: impl FnMut(Value) -> bool) -> Result<BTreeSet<usize>> {
        self.search(test).ok_or_else(|| failure!(Damaged, "an index ends early"))
    }

    fn search(&self, mut test: impl FnMut(Value) -> bool) -> Option<BTreeSet<usize>> {
        let mut found = BTreeSet::new();
        let (mut rest, mut number) = (&self.block[..], 0_i64);
        while rest.has_remaining() {
            let first = decode_varint(&mut rest).ok()?;
            number = number.wrapping_add(first as i64);
            let passes = test(match self.data_type {
                DataType::Int | DataType::Long | DataType::Timestamp => Value::Int(number),
                DataType::Boolean => Value::Bool(number != 0),
                DataType::Float | DataType::Double => Value::Float(f64::from_bits(number as u64)),
                text_type => binary_value(rest.split_off(..usize::try_from(first).ok()?)?, text_type),
            });
            let mut group = 0_usize;
            for _ in 0..decode_varint(&mut rest).ok()? {
                group = group.checked_add(usize::try_from(decode_varint(&mut rest).ok()?).ok()?)?;
                found.extend(passes.then_some(group));
            }
        }
        Some(found)
    }
}
