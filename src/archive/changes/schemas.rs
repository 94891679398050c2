//! Saving writer schemas. These changes always hold.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::archive::head::Head;
use crate::archive::saved_schema::{SavedSchema, SchemaOrigins};
use crate::archive::schemas::Schemas;
use crate::archive::table::ArchiveTable;
use crate::archive::transaction::Transaction;
use crate::error::Result;
use crate::support::text::fingerprint;
use crate::table::decode::{SchemaId, WriterSchema};

/// Binary payloads that only look like the wire format must not swell `HEAD`.
const MOST_WANTED_SCHEMAS: usize = 100;

/// What a backup has learnt of one generation's writer schemas since it last saved any.
#[derive(Default)]
pub struct SchemaNews {
    pub fetched: Vec<WriterSchema>,
    /// Ids that records use, and for which the registry gave no schema.
    pub wanted: Vec<SchemaId>,
    /// Ids that were wanted, and whose schemas the archive now has.
    pub answered: BTreeSet<SchemaId>,
    /// How many other names the table's schemas give to fields, with these.
    pub renames: u64,
}

impl ArchiveTable {
    pub async fn save_schemas(&self, generation: usize, news: &SchemaNews) -> Result<Arc<Head>> {
        let save = |transaction: &mut Transaction| {
            let head = &mut transaction.head;
            if let Some(saved) = head.generations.get_mut(generation) {
                let wanted = &mut saved.wanted_schemas;
                wanted.extend(
                    news.wanted
                        .iter()
                        .take(MOST_WANTED_SCHEMAS.saturating_sub(wanted.len()))
                        .cloned(),
                );
                wanted.retain(|id| {
                    !news.answered.contains(id)
                        && !news.fetched.iter().any(|schema| schema.id == *id)
                });
            }
            for schema in &news.fetched {
                // Another worker may have saved it meanwhile.
                if head
                    .schema_digests
                    .insert(fingerprint(&(generation, schema)))
                {
                    head.schemas.push(SavedSchema {
                        generation: Some(generation),
                        from_segment: head.segments.next_id(),
                        schema: schema.clone(),
                    });
                }
            }
            head.renames = head.renames.max(news.renames);
            Ok(())
        };
        Ok(self.update(save).await?.head)
    }

    /// Like [`ArchiveTable::schemas`], for a worker that may remove records: what those showed of the schemas'
    /// generations is recorded first.
    pub async fn settle_schemas(&self, head: &Arc<Head>) -> Result<Schemas> {
        let schemas = self.schemas(head).await?;
        let Some(findings) = &schemas.findings else {
            return Ok(schemas);
        };
        let settle = |transaction: &mut Transaction| {
            let now = &mut transaction.head;
            if let SchemaOrigins::Among(_) = now.schema_origins {
                now.schema_origins = findings.origins.clone();
                if let Some(latest) = now
                    .generations
                    .get_mut(head.generations.len().saturating_sub(1))
                {
                    latest
                        .wanted_schemas
                        .extend(findings.to_fetch_again.iter().cloned());
                }
            }
            Ok(())
        };
        self.schemas(&self.update(settle).await?.head).await
    }
}
