//! How to turn records into a segment's row groups under one table definition.

use std::ops::AddAssign;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ENVELOPE_LEAVES, Group, Layout, StoredColumn};
use crate::error::Result;
use crate::record::Record;
use crate::table::decode::{Decoder, Payload};
use crate::table::{Codec, Derivation, FILTERED_COLUMN, Projection, Row, Value};

pub struct Recipe {
    pub projection: Arc<Projection>,
    /// The version of the definition in its archive table. 0 where there is none.
    pub version: u64,
    pub layout: Arc<Layout>,
    /// Whether the layout has every declared index.
    pub complete: bool,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct RowCounts {
    pub incomplete: u64,
    pub dropped: u64,
    pub sanitized: u64,
    /// Rows whose schema the archive does not have yet.
    pub awaiting_schema: u64,
    /// Rows that a restore cannot give their exact timestamp.
    pub zero_timestamps: u64,
}

impl AddAssign for RowCounts {
    fn add_assign(&mut self, more: RowCounts) {
        self.incomplete += more.incomplete;
        self.dropped += more.dropped;
        self.sanitized += more.sanitized;
        self.awaiting_schema += more.awaiting_schema;
        self.zero_timestamps += more.zero_timestamps;
    }
}

/// One column's values for some records.
pub struct Derived {
    pub values: Vec<Value>,
    pub failed_rows: Vec<usize>,
    pub lossless: bool,
}

impl Derived {
    pub fn columns(derivations: &[&Derivation], records: &[Record], decoder: &Decoder) -> (Vec<Derived>, RowCounts) {
        let empty = |_| Derived { values: Vec::with_capacity(records.len()), failed_rows: Vec::new(), lossless: true };
        let mut columns: Vec<Derived> = derivations.iter().map(empty).collect();
        let mut counts = RowCounts::default();
        let wanted = Derivation::wanted(derivations.iter().copied());
        for (number, record) in records.iter().enumerate().filter(|_| !derivations.is_empty()) {
            let row = Row::new(record, decoder, &wanted);
            let (mut failed, mut sanitized, mut dropped) = (false, false, false);
            for (derivation, column) in derivations.iter().zip(&mut columns) {
                let cell = derivation.derive(&row);
                failed |= cell.failed;
                sanitized |= cell.sanitized;
                dropped |= derivation.column.name == FILTERED_COLUMN && cell.value == Value::Bool(true);
                column.lossless &= cell.lossless;
                column.failed_rows.extend(cell.failed.then_some(number));
                column.values.push(cell.value);
            }
            // As in Pinot, nothing more is said of a row that is dropped.
            counts += RowCounts {
                incomplete: (failed && !dropped).into(),
                dropped: dropped.into(),
                sanitized: (sanitized && !dropped).into(),
                awaiting_schema: matches!(row.payload, Payload::UnknownSchema).into(),
                zero_timestamps: 0,
            };
        }
        (columns, counts)
    }
}

impl Recipe {
    /// As in Pinot, first ingestion leaves inverted indexes out unless the table config asks for them.
    pub fn for_ingestion(projection: Arc<Projection>, version: u64, codec: Codec) -> Result<Recipe> {
        let inverted = projection.definition.index_on_ingest;
        Recipe::new(projection, version, codec, inverted)
    }

    pub fn for_refresh(projection: Arc<Projection>, version: u64, codec: Codec) -> Result<Recipe> {
        Recipe::new(projection, version, codec, true)
    }

    fn new(projection: Arc<Projection>, version: u64, codec: Codec, inverted: bool) -> Result<Recipe> {
        let stored = |Derivation { column, .. }: &Derivation| {
            let mut encoding = column.encoding.clone();
            encoding.inverted &= inverted;
            StoredColumn { name: column.name.clone(), data_type: column.data_type, multi: column.multi, encoding }
        };
        let layout = Layout::new(codec, projection.columns.iter().map(stored).collect())?;
        let complete = inverted || !projection.definition.columns.iter().any(|column| column.encoding.inverted);
        Ok(Recipe { projection, version, layout, complete })
    }

    pub fn encode(&self, records: &[Record], decoder: &Decoder) -> Result<(Group, RowCounts)> {
        let mut group = Group::of_records(&self.layout, records)?;
        let (columns, counts) = Derived::columns(&self.projection.columns.iter().collect::<Vec<_>>(), records, decoder);
        for (position, column) in columns.into_iter().enumerate() {
            group.set_values(ENVELOPE_LEAVES + position, column.values, column.lossless)?;
        }
        let zero_timestamps = records.iter().filter(|record| record.timestamp == 0).count() as u64;
        Ok((group, RowCounts { zero_timestamps, ..counts }))
    }
}
