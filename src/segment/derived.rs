//! The typed columns of some records.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::layout::{StoredColumn, ValueType, physical};
use super::leaf::Leaf;
use crate::table::decode::{Decoder, Payload, PlainFields, WantedFields};
use crate::table::{Derivation, FILTERED_COLUMN, Record, Row, Value};

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct RowCounts {
    pub incomplete: u64,
    pub dropped: u64,
    pub sanitized: u64,
    /// Rows whose schema the archive does not have yet.
    pub awaiting_schema: u64,
}

impl AddAssign for RowCounts {
    fn add_assign(&mut self, more: RowCounts) {
        self.incomplete += more.incomplete;
        self.dropped += more.dropped;
        self.sanitized += more.sanitized;
        self.awaiting_schema += more.awaiting_schema;
    }
}

pub struct Derived<'a> {
    pub(super) leaf: Leaf<'a>,
    value_type: ValueType,
    /// Rows whose record has no value for it.
    pub missing_rows: usize,
    pub failed_rows: Vec<usize>,
    pub lossless: bool,
    /// See [`Derivation::holds_all_paths`]. It is worked out only for a JSON index.
    pub holds_all_paths: bool,
}

impl<'a> Derived<'a> {
    pub fn columns(
        derivations: &[&Derivation],
        records: &'a [Record],
        decoder: &Decoder,
    ) -> (Vec<Derived<'a>>, RowCounts) {
        let mut columns: Vec<Derived> = derivations
            .iter()
            .map(|derivation| Derived::new(derivation, records.len()))
            .collect();
        let mut counts = RowCounts::default();
        // Most columns copy one field of a JSON object, and are filled without building the object.
        let mut fields = PlainFields::new(
            derivations
                .iter()
                .map(|derivation| derivation.plain_field()),
        );
        let has_json_index = derivations
            .iter()
            .any(|derivation| derivation.column.encoding.json);
        let all = if has_json_index {
            WantedFields::All
        } else {
            Derivation::wanted(derivations.iter().copied())
        };
        let others = Derivation::wanted(
            derivations
                .iter()
                .copied()
                .filter(|other| other.plain_field().is_none()),
        );
        for (number, record) in records
            .iter()
            .enumerate()
            .filter(|_| !derivations.is_empty())
        {
            let plain = !has_json_index
                && record
                    .value
                    .as_deref()
                    .is_some_and(|payload| fields.read(payload));
            let row = Row::new(record, decoder, if plain { &others } else { &all });
            let plain = plain && !row.is_undecodable();
            let (mut failed, mut sanitized, mut dropped) = (false, false, false);
            for (position, (derivation, column)) in derivations.iter().zip(&mut columns).enumerate()
            {
                if let Some(text) = fields
                    .text(position)
                    .filter(|text| plain && derivation.stores_unchanged(text))
                {
                    column.leaf.push_bytes(Some(text), 0);
                    continue;
                }
                let field = if plain { fields.take(position) } else { None };
                let cell = field.map_or_else(
                    || derivation.derive(&row),
                    |field| derivation.convert(field),
                );
                failed |= cell.failed;
                sanitized |= cell.sanitized;
                dropped |=
                    cell.value == Value::Bool(true) && derivation.column.name == FILTERED_COLUMN;
                column.lossless &= cell.lossless;
                column.holds_all_paths = column.holds_all_paths
                    && !cell.failed
                    && !cell.sanitized
                    && derivation.holds_all_paths(&row);
                column.failed_rows.extend(cell.failed.then_some(number));
                column.missing_rows += usize::from(cell.missing);
                column.leaf.push(
                    stored(cell.value, column.value_type),
                    derivation.column.multi,
                );
            }
            // As in Pinot, nothing more is said of a row that is dropped.
            counts += RowCounts {
                incomplete: (failed && !dropped).into(),
                dropped: dropped.into(),
                sanitized: (sanitized && !dropped).into(),
                awaiting_schema: matches!(row.payload, Payload::UnknownSchema).into(),
            };
        }
        (columns, counts)
    }

    fn new(Derivation { column, .. }: &Derivation, rows: usize) -> Derived<'a> {
        let leaf =
            Leaf::new(physical(column.data_type), 1 + i16::from(column.multi)).with_room_for(rows);
        Derived {
            leaf,
            value_type: ValueType::of(column),
            missing_rows: 0,
            failed_rows: Vec::new(),
            lossless: true,
            holds_all_paths: column.encoding.json,
        }
    }

    pub(super) fn nulls(column: &StoredColumn, rows: usize) -> Derived<'a> {
        let mut leaf = Leaf::new(physical(column.data_type), 1 + i16::from(column.multi));
        (0..rows).for_each(|_| leaf.push(Value::Null, column.multi));
        Derived {
            leaf,
            value_type: column.value_type(),
            missing_rows: rows,
            failed_rows: Vec::new(),
            lossless: false,
            holds_all_paths: false,
        }
    }

    /// One for each record.
    pub fn values(&self) -> Vec<Value> {
        self.leaf.rows(self.value_type)
    }
}

#[inline]
fn stored(value: Value, value_type: ValueType) -> Value {
    match (value, value_type.decimal) {
        (value, None) if !value_type.micros => value,
        (Value::List(items), _) => Value::List(
            items
                .into_iter()
                .map(|item| stored(item, value_type))
                .collect(),
        ),
        (single, Some(decimal)) => decimal.encode(&single).map_or(Value::Null, Value::Bytes),
        (Value::Int(millis), None) => millis
            .checked_mul(value_type.scale())
            .map_or(Value::Null, Value::Int),
        (other, None) => other,
    }
}
