//! A few of a table's records, for what can be told without reading them all.

use std::sync::Arc;

use futures::TryStreamExt;

use crate::archive::{ArchiveTable, Head, LiveSegment};
use crate::error::{ErrorKind, Result};
use crate::segment::envelope_leaves;
use crate::table::decode::{Payload, WantedFields};
use crate::table::{Record, Row};

const RECORDS_PER_SEGMENT: usize = 1000;

pub struct Sample {
    pub live: LiveSegment,
    pub records: Vec<Record>,
}

/// From the start of the oldest segment, and of the newest. One that cannot be read is left out.
pub async fn sample(table: &ArchiveTable, head: &Arc<Head>) -> Result<Vec<Sample>> {
    let mut segments = table.segments(head, 0..u64::MAX, |_| true).await?;
    let (newest, mut samples) = (segments.pop(), Vec::new());
    for live in segments.into_iter().take(1).chain(newest) {
        let read = async {
            let reader = table.open(&live).await?;
            let leaves = envelope_leaves(["_value", "_headers"], &Default::default());
            reader
                .read(&[0].into(), &leaves)
                .try_next()
                .await?
                .map_or(Ok(Vec::new()), |(_, group)| group.records())
        };
        match read.await {
            Ok(mut records) => {
                records.truncate(RECORDS_PER_SEGMENT);
                samples.push(Sample { live, records });
            }
            Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Damaged) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(samples)
}

/// The fields whose transforms applied to none of the sampled records, since each payload had the field itself.
pub async fn idle_transforms(table: &ArchiveTable, head: &Arc<Head>) -> Result<Vec<String>> {
    let mut idle: Vec<&String> = head
        .definition
        .iter()
        .flat_map(|stored| stored.definition.transforms.keys())
        .collect();
    if idle.is_empty() {
        return Ok(Vec::new());
    }
    let (schemas, mut has_records) = (table.schemas(head).await?, false);
    for Sample { live, records } in sample(table, head).await? {
        for record in &records {
            if let Payload::Fields(fields) =
                Row::new(record, schemas.of(&live), &WantedFields::All).payload
            {
                has_records = true;
                idle.retain(|name| {
                    fields
                        .find(name)
                        .is_ok_and(|own| own.is_some_and(|own| !own.is_null()))
                });
            }
        }
    }
    Ok(idle.into_iter().filter(|_| has_records).cloned().collect())
}
