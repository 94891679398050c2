//! What is done to records between the archive and Kafka: `where`, and new schema ids.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::schemas::NewIds;
use crate::archive::LiveSegment;
use crate::engine::purge::Filter;
use crate::error::Result;
use crate::segment::SegmentReader;
use crate::table::Record;
use crate::table::decode::{Decoder, Framing, Part, with_schema_id};

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Restore,
    /// It is restored as it is, and names a schema that the archive lacks, or that does not fit it.
    SchemaUnknown,
    Filtered,
    /// It cannot be told whether `where` holds.
    Unjudged,
}

pub struct Prepared {
    pub record: Record,
    pub fate: Fate,
}

#[derive(Clone, Default)]
pub struct Preparer {
    pub filter: Option<Arc<Filter>>,
    pub new_ids: Option<Arc<NewIds>>,
}

impl Preparer {
    pub fn has_work(&self) -> bool {
        self.filter.is_some() || self.new_ids.is_some()
    }

    /// Those that may have a record to restore.
    pub async fn groups(
        &self,
        live: &LiveSegment,
        reader: &SegmentReader,
        decoder: &Decoder,
    ) -> Result<BTreeSet<usize>> {
        match &self.filter {
            Some(filter) => filter.groups(live, reader, decoder).await,
            None => Ok(reader.all_groups()),
        }
    }

    pub fn prepare(&self, records: Vec<Record>, decoder: &Decoder) -> Vec<Prepared> {
        let prepare = |mut record: Record| {
            let fate = match self
                .filter
                .as_ref()
                .map_or(Some(true), |filter| filter.chooses(&record, decoder))
            {
                None => Fate::Unjudged,
                Some(false) => Fate::Filtered,
                Some(true) => self
                    .new_ids
                    .as_ref()
                    .map_or(Fate::Restore, |ids| rewrite(&mut record, decoder, ids)),
            };
            Prepared { record, fate }
        };
        records.into_iter().map(prepare).collect()
    }
}

fn rewrite(record: &mut Record, decoder: &Decoder, ids: &NewIds) -> Fate {
    let mut fate = Fate::Restore;
    for part in [Part::Key, Part::Value] {
        match decoder.framing(record, part) {
            Framing::Fits { digest, is_likely } => match ids.0.get(digest) {
                // A number of eight bytes can pass for a record of a schema that no key uses.
                Some(new) if !is_likely && !new.parts.contains(&part) => {}
                Some(new) if new.is_another => with_schema_id(record, part, new.id),
                Some(_) => {}
                None if is_likely => fate = Fate::SchemaUnknown,
                None => {}
            },
            Framing::Unknown(_) | Framing::Misfit(_) => fate = Fate::SchemaUnknown,
            Framing::None => {}
        }
    }
    fate
}
