//! How to turn records into a segment's row groups under one table definition.

use std::sync::Arc;

use bytes::Bytes;

use super::{Derived, ENVELOPE_LEAVES, Group, Layout, RowCounts, StoredColumn};
use crate::error::Result;
use crate::record::Record;
use crate::table::decode::Decoder;
use crate::table::{Codec, Derivation, Projection};

pub struct Recipe {
    pub projection: Arc<Projection>,
    /// The version of the definition in its archive table. 0 where there is none.
    pub version: u64,
    pub layout: Arc<Layout>,
    /// Whether the layout has every declared index.
    pub complete: bool,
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
        let mut flat = Vec::new();
        records.iter().for_each(|record| record.borrowed().write_flat(&mut flat));
        self.encode_flat(&flat.into(), decoder)
    }

    pub(super) fn encode_flat(&self, flat: &Bytes, decoder: &Decoder) -> Result<(Group, RowCounts)> {
        let (mut group, zero_timestamps) = Group::of_flat(&self.layout, flat)?;
        let derivations: Vec<&Derivation> = self.projection.columns.iter().collect();
        let records = if derivations.is_empty() { Vec::new() } else { Record::read_flat(flat)? };
        let (columns, counts) = Derived::columns(&derivations, &records, decoder);
        for (position, column) in columns.iter().enumerate() {
            group.set_column(ENVELOPE_LEAVES + position, column)?;
        }
        Ok((group, RowCounts { zero_timestamps, ..counts }))
    }
}
