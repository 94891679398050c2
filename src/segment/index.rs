//! The block behind inverted and range indexes: a column's distinct values, each with the row groups that hold it.

use std::collections::BTreeSet;

use bytes::{Buf, Bytes};
use foldhash::HashMap;
use parquet::basic::Type as Physical;
use prost_reflect::prost::encoding::{decode_varint, encode_varint};

use super::codec;
use super::layout::{ValueType, physical};
use super::leaf::{Leaf, Values, binary_value};
use crate::error::{Result, failure};
use crate::table::{Codec, DataType, Value};

const CODEC: Codec = Codec::Zstd(1);
/// Only a bound: a block states its own length.
const LARGEST_BLOCK: usize = u32::MAX as usize;

#[derive(Default)]
pub struct IndexBuilder {
    /// A number, or the id of a text, with a group that holds it.
    entries: Vec<(i64, u32)>,
    /// Each text's id, and the last group that held it.
    texts: HashMap<Box<[u8]>, (u32, u32)>,
}

impl IndexBuilder {
    pub fn add(&mut self, group: usize, leaf: Leaf) {
        let mut numbers: Vec<i64> = match leaf.values {
            Values::Bool(values) => values.into_iter().map(i64::from).collect(),
            Values::Int(values) => values.into_iter().map(i64::from).collect(),
            Values::Long(values) => values,
            Values::Float(values) => values
                .into_iter()
                .map(|value| f64::from(value).to_bits() as i64)
                .collect(),
            Values::Double(values) => values
                .into_iter()
                .map(|value| value.to_bits() as i64)
                .collect(),
            Values::Bytes(values) => {
                return values
                    .iter()
                    .for_each(|text| self.add_text(group as u32, text));
            }
        };
        numbers.sort_unstable();
        numbers.dedup();
        self.entries
            .extend(numbers.into_iter().map(|number| (number, group as u32)));
    }

    /// Takes over what an earlier version of the segment has for the groups that get a new number.
    pub fn inherit(&mut self, old: &Index, renumbered: &[Option<u32>]) -> Result<()> {
        let is_text = physical(old.value_type.data_type) == Physical::BYTE_ARRAY;
        old.visit(|key, groups| {
            for group in groups.iter().filter_map(|group| *renumbered.get(*group)?) {
                match is_text {
                    true => self.add_text(group, key.text),
                    false => self.entries.push((key.number, group)),
                }
            }
        })
    }

    fn add_text(&mut self, group: u32, text: &[u8]) {
        let new_id = self.texts.len() as u32;
        match self.texts.get_mut(text) {
            Some((id, last)) => self
                .entries
                .extend((std::mem::replace(last, group) != group).then_some(((*id).into(), group))),
            None => {
                self.texts.insert(text.into(), (new_id, group));
                self.entries.push((new_id.into(), group));
            }
        }
    }

    pub fn finish(mut self) -> Result<Vec<u8>> {
        let mut texts = Vec::from_iter(self.texts);
        texts.sort_unstable();
        if !texts.is_empty() {
            let mut ranks = vec![0; texts.len()];
            texts
                .iter()
                .zip(0..)
                .for_each(|((_, (id, _)), rank)| ranks[*id as usize] = rank);
            self.entries
                .iter_mut()
                .for_each(|(id, _)| *id = ranks[*id as usize]);
        }
        // This sort takes the runs that are in order as they are.
        self.entries.sort();
        let (mut block, mut previous_key) = (Vec::new(), 0_i64);
        for (same_key, rank) in self.entries.chunk_by(|a, b| a.0 == b.0).zip(0..) {
            let key = same_key[0].0;
            match texts.get::<usize>(rank) {
                Some((text, _)) => {
                    encode_varint(text.len() as u64, &mut block);
                    block.extend_from_slice(text);
                }
                None => encode_varint(
                    key.wrapping_sub(std::mem::replace(&mut previous_key, key)) as u64,
                    &mut block,
                ),
            }
            encode_varint(same_key.len() as u64, &mut block);
            let mut previous = 0;
            for (_, group) in same_key {
                encode_varint(
                    (group - std::mem::replace(&mut previous, *group)).into(),
                    &mut block,
                );
            }
        }
        Ok(codec::compress(CODEC, &block)?)
    }
}

pub struct Index {
    block: Bytes,
    value_type: ValueType,
}

impl Index {
    pub(super) fn read(stored: &[u8], value_type: ValueType) -> Result<Index> {
        let block = codec::decompress(CODEC, stored, LARGEST_BLOCK)
            .map_err(|error| failure!(Damaged, "an index does not unpack: {error}"))?;
        Ok(Index {
            block: block.into(),
            value_type,
        })
    }

    /// The row groups that hold a value that passes the test.
    pub fn groups_where(&self, mut test: impl FnMut(Value) -> bool) -> Result<BTreeSet<usize>> {
        let mut found = BTreeSet::new();
        self.visit(|Key { number, text }, groups| {
            let value = match self.value_type.data_type {
                DataType::Int | DataType::Long | DataType::Timestamp => {
                    Value::Int(number / self.value_type.scale())
                }
                DataType::Boolean => Value::Bool(number != 0),
                DataType::Float | DataType::Double => Value::Float(f64::from_bits(number as u64)),
                _ => binary_value(text, self.value_type),
            };
            if test(value) {
                found.extend(groups);
            }
        })?;
        Ok(found)
    }

    fn visit(&self, mut visit: impl FnMut(Key, &[usize])) -> Result<()> {
        let is_text = physical(self.value_type.data_type) == Physical::BYTE_ARRAY;
        let (mut rest, mut number, mut groups) = (&self.block[..], 0_i64, Vec::new());
        let mut visit_all = || {
            while rest.has_remaining() {
                let first = decode_varint(&mut rest).ok()?;
                number = number.wrapping_add(first as i64);
                let text = if is_text {
                    rest.split_off(..usize::try_from(first).ok()?)?
                } else {
                    &[]
                };
                let mut group = 0_usize;
                groups.clear();
                for _ in 0..decode_varint(&mut rest).ok()? {
                    group =
                        group.checked_add(usize::try_from(decode_varint(&mut rest).ok()?).ok()?)?;
                    groups.push(group);
                }
                visit(Key { number, text }, &groups);
            }
            Some(())
        };
        visit_all().ok_or_else(|| failure!(Damaged, "an index ends early"))
    }
}

/// One of the two is the value, by the column's type.
struct Key<'a> {
    number: i64,
    text: &'a [u8],
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz() {
        let numbers = [5, 1, 0, 200, 1, 2, 1, 3];
        for (data_type, good) in [
            (DataType::Long, &numbers[..]),
            (DataType::Double, &numbers),
            (DataType::BigDecimal, b"\x031.5\x02\x00\x01"),
        ] {
            crate::support::fuzz::bytes(&[good], 10_000, |block| {
                Index {
                    block: Bytes::copy_from_slice(block),
                    value_type: ValueType {
                        data_type,
                        decimal: None,
                        micros: false,
                    },
                }
                .groups_where(|_| true)
                .is_ok()
            });
        }
    }
}
