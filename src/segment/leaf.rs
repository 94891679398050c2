//! One leaf column of one row group, decoded: Parquet's values with their definition and repetition levels.

use std::borrow::Cow;
use std::ops::Range;

use parquet::basic::Type as Physical;
use parquet::schema::types::ColumnDescriptor;

use super::layout::ValueType;
use crate::table::{DataType, Value};

#[derive(PartialEq)]
pub enum Values<'a> {
    Bool(Vec<bool>),
    Int(Vec<i32>),
    Long(Vec<i64>),
    Float(Vec<f32>),
    Double(Vec<f64>),
    Bytes(Vec<Cow<'a, [u8]>>),
}

/// Runs the same code on whichever vector a [`Values`] holds.
macro_rules! each_type {
    ($values:expr, $name:ident => $body:expr) => {
        match $values {
            Values::Bool($name) => $body,
            Values::Int($name) => $body,
            Values::Long($name) => $body,
            Values::Float($name) => $body,
            Values::Double($name) => $body,
            Values::Bytes($name) => $body,
        }
    };
}
pub(super) use each_type;

#[derive(PartialEq)]
pub struct Leaf<'a> {
    /// Only those that are not null.
    pub values: Values<'a>,
    /// Empty for a required column.
    pub definitions: Vec<i16>,
    /// Empty for a column outside a list.
    pub repetitions: Vec<i16>,
    /// The definition level at which a value is present.
    pub present: i16,
}

impl<'a> Leaf<'a> {
    pub fn empty(descriptor: &ColumnDescriptor) -> Leaf<'a> {
        Leaf::new(descriptor.physical_type(), descriptor.max_def_level())
    }

    pub fn new(physical: Physical, present: i16) -> Leaf<'a> {
        let values = match physical {
            Physical::BOOLEAN => Values::Bool(Vec::new()),
            Physical::INT32 => Values::Int(Vec::new()),
            Physical::INT64 => Values::Long(Vec::new()),
            Physical::FLOAT => Values::Float(Vec::new()),
            Physical::DOUBLE => Values::Double(Vec::new()),
            _ => Values::Bytes(Vec::new()),
        };
        Leaf {
            values,
            definitions: Vec::new(),
            repetitions: Vec::new(),
            present,
        }
    }

    pub fn with_room_for(mut self, rows: usize) -> Leaf<'a> {
        self.definitions.reserve(rows);
        each_type!(&mut self.values, values => values.reserve(rows));
        self
    }

    /// Adds a row. `value` is what [`DataType::convert`] gave for this leaf's column.
    pub fn push(&mut self, value: Value, multi: bool) {
        match value {
            Value::List(items) => {
                for (position, item) in items.into_iter().enumerate() {
                    self.repetitions.push((position > 0).into());
                    self.push(item, false);
                }
            }
            Value::Null => {
                self.definitions.push(0);
                self.repetitions.extend(multi.then_some(0));
            }
            single => {
                self.definitions.push(self.present);
                match (&mut self.values, single) {
                    (Values::Bool(values), single) => values.push(single == Value::Bool(true)),
                    (Values::Int(values), single) => {
                        values.push(single.integer().unwrap_or_default() as i32)
                    }
                    (Values::Long(values), single) => {
                        values.push(single.integer().unwrap_or_default())
                    }
                    (Values::Float(values), single) => {
                        values.push(single.float().unwrap_or_default() as f32)
                    }
                    (Values::Double(values), single) => {
                        values.push(single.float().unwrap_or_default())
                    }
                    (Values::Bytes(values), Value::Bytes(bytes)) => values.push(bytes.into()),
                    (Values::Bytes(values), Value::Decimal(text)) => {
                        values.push(text.into_bytes().into())
                    }
                    (Values::Bytes(values), single) => {
                        values.push(single.into_text().into_bytes().into())
                    }
                }
            }
        }
    }

    /// Adds one slot of a binary leaf. `absent` is the definition level that stands for None.
    pub fn push_bytes(&mut self, bytes: Option<&'a [u8]>, absent: i16) {
        self.definitions.push(if bytes.is_some() {
            self.present
        } else {
            absent
        });
        if let (Values::Bytes(values), Some(bytes)) = (&mut self.values, bytes) {
            values.push(bytes.into());
        }
    }

    pub fn row_count(&self) -> usize {
        self.definitions.len().max(self.value_count())
            - self.repetitions.iter().filter(|level| **level > 0).count()
    }

    /// How many of these slots have a value.
    pub fn present_among(&self, slots: Range<usize>) -> usize {
        self.definitions[slots]
            .iter()
            .filter(|level| **level == self.present)
            .count()
    }

    pub fn value_count(&self) -> usize {
        each_type!(&self.values, values => values.len())
    }

    /// Each slot's row, its definition level, and where its value is if it has one.
    pub fn slots(&self) -> impl Iterator<Item = (usize, i16, Option<usize>)> {
        let (mut rows, mut values) = (0, 0);
        (0..self.definitions.len().max(self.value_count())).map(move |slot| {
            rows += usize::from(self.repetitions.get(slot).is_none_or(|level| *level == 0));
            let definition = self.definitions.get(slot).copied().unwrap_or(self.present);
            values += usize::from(definition == self.present);
            (
                rows - 1,
                definition,
                (definition == self.present).then(|| values - 1),
            )
        })
    }

    pub fn retain_rows(&mut self, keep: &[bool]) {
        fn retain<T>(items: &mut Vec<T>, mut keep: impl Iterator<Item = bool>) {
            items.retain(|_| keep.next() == Some(true));
        }
        if self.repetitions.is_empty() && self.value_count() == keep.len() {
            self.definitions
                .truncate(keep.iter().filter(|keep| **keep).count());
            return each_type!(&mut self.values, values => retain(values, keep.iter().copied()));
        }
        let slots: Vec<(bool, bool)> = self
            .slots()
            .map(|(row, _, value)| (keep[row], value.is_some()))
            .collect();
        retain(&mut self.definitions, slots.iter().map(|(kept, _)| *kept));
        retain(&mut self.repetitions, slots.iter().map(|(kept, _)| *kept));
        each_type!(&mut self.values, values => retain(values, slots.iter().filter(|slot| slot.1).map(|slot| slot.0)));
    }

    /// The same leaf, with the rows of `patch` in the places of the `changed` ones. None if the two differ in type.
    pub fn patched(&self, changed: &[bool], patch: &Leaf<'a>) -> Option<Leaf<'a>> {
        fn merged<T: Clone>(sources: [&[T]; 2], picks: &[(usize, usize)]) -> Vec<T> {
            picks
                .iter()
                .filter_map(|(source, at)| sources[*source].get(*at).cloned())
                .collect()
        }
        let mut sources = [self, patch].map(|leaf| leaf.slots().enumerate().peekable());
        let (mut slots, mut values, mut patch_row) = (Vec::new(), Vec::new(), 0);
        for (row, is_changed) in changed.iter().copied().enumerate() {
            for (source, row) in [row, patch_row]
                .into_iter()
                .enumerate()
                .take(1 + usize::from(is_changed))
            {
                while let Some((slot, (.., value))) =
                    sources[source].next_if(|(_, slot)| slot.0 == row)
                {
                    if source == usize::from(is_changed) {
                        slots.push((source, slot));
                        values.extend(value.map(|at| (source, at)));
                    }
                }
            }
            patch_row += usize::from(is_changed);
        }
        let values = match (&self.values, &patch.values) {
            (Values::Bool(old), Values::Bool(new)) => Values::Bool(merged([old, new], &values)),
            (Values::Int(old), Values::Int(new)) => Values::Int(merged([old, new], &values)),
            (Values::Long(old), Values::Long(new)) => Values::Long(merged([old, new], &values)),
            (Values::Float(old), Values::Float(new)) => Values::Float(merged([old, new], &values)),
            (Values::Double(old), Values::Double(new)) => {
                Values::Double(merged([old, new], &values))
            }
            (Values::Bytes(old), Values::Bytes(new)) => Values::Bytes(merged([old, new], &values)),
            _ => return None,
        };
        Some(Leaf {
            values,
            definitions: merged([&self.definitions, &patch.definitions], &slots),
            repetitions: merged([&self.repetitions, &patch.repetitions], &slots),
            present: self.present,
        })
    }

    pub fn integer(&self, at: usize) -> i64 {
        match &self.values {
            Values::Int(values) => values[at].into(),
            Values::Long(values) => values[at],
            _ => 0,
        }
    }

    /// The values of a binary leaf.
    pub fn binary(&self) -> &[Cow<'a, [u8]>] {
        if let Values::Bytes(values) = &self.values {
            values
        } else {
            &[]
        }
    }

    fn value(&self, at: usize, value_type: ValueType) -> Value {
        match &self.values {
            Values::Bool(values) => Value::Bool(values[at]),
            Values::Long(_) if value_type.micros => {
                Value::Int(self.integer(at) / value_type.scale())
            }
            Values::Int(_) | Values::Long(_) => Value::Int(self.integer(at)),
            Values::Float(values) => Value::Float(values[at].into()),
            Values::Double(values) => Value::Float(values[at]),
            Values::Bytes(values) => binary_value(&values[at], value_type),
        }
    }

    /// One value for each row.
    pub fn rows(&self, value_type: ValueType) -> Vec<Value> {
        let mut rows = Vec::with_capacity(self.definitions.len());
        let multi = !self.repetitions.is_empty();
        for (row, _, at) in self.slots() {
            let value = at.map_or(Value::Null, |at| self.value(at, value_type));
            match rows.get_mut(row) {
                Some(Value::List(items)) => items.push(value),
                _ if multi && at.is_some() => rows.push(Value::List(vec![value])),
                _ => rows.push(value),
            }
        }
        rows
    }
}

pub fn binary_value(
    bytes: &[u8],
    ValueType {
        data_type, decimal, ..
    }: ValueType,
) -> Value {
    match data_type {
        _ if let Some(decimal) = decimal => decimal.decode(bytes),
        DataType::Bytes => Value::Bytes(bytes.to_vec()),
        DataType::BigDecimal => Value::Decimal(String::from_utf8_lossy(bytes).into_owned()),
        _ => Value::Text(String::from_utf8_lossy(bytes).into_owned()),
    }
}
