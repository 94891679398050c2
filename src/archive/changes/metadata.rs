//! What a backup saves beside the records. These changes always hold.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::archive::head::Head;
use crate::archive::table::ArchiveTable;
use crate::archive::topic::GroupOffsets;
use crate::archive::transaction::Transaction;
use crate::error::Result;
use crate::table::decode::WriterSchema;

/// Binary payloads that only look like the wire format must not swell `HEAD`.
const MOST_WANTED_SCHEMAS: usize = 100;

/// What a backup has learnt of writer schemas since it last saved any.
#[derive(Default)]
pub struct SchemaNews {
    pub fetched: Vec<WriterSchema>,
    /// Ids that records use, and for which the registry gave no answer.
    pub wanted: Vec<u32>,
    /// Ids that were wanted, and for which the registry has now answered, with a schema or without.
    pub answered: BTreeSet<u32>,
}

impl SchemaNews {
    pub fn is_empty(&self) -> bool {
        self.fetched.is_empty() && self.wanted.is_empty() && self.answered.is_empty()
    }
}

/// A part that is None stays as it is saved.
pub struct TopicSettings {
    pub configs: Option<BTreeMap<String, String>>,
    pub group_offsets: Option<GroupOffsets>,
}

impl ArchiveTable {
    pub async fn save_schemas(&self, news: &SchemaNews) -> Result<Arc<Head>> {
        let save = |transaction: &mut Transaction| {
            let head = &mut transaction.head;
            head.wanted_schemas.retain(|id| !news.answered.contains(id));
            let room = MOST_WANTED_SCHEMAS.saturating_sub(head.wanted_schemas.len());
            head.wanted_schemas.extend(news.wanted.iter().take(room));
            for schema in &news.fetched {
                head.wanted_schemas.remove(&schema.id);
                // Another worker may have saved it meanwhile.
                if head.schema_ids.insert(schema.id) {
                    head.schemas.push(schema.clone());
                }
            }
            Ok(())
        };
        Ok(self.update(save).await?.head)
    }

    pub async fn save_topic_settings(
        &self,
        generation: usize,
        settings: &TopicSettings,
    ) -> Result<()> {
        let save = |transaction: &mut Transaction| {
            if let Some((saved, configs)) = transaction
                .head
                .generations
                .get_mut(generation)
                .zip(settings.configs.clone())
            {
                saved.configs = configs;
            }
            transaction.group_offsets.extend(
                settings
                    .group_offsets
                    .clone()
                    .map(|offsets| (generation, offsets)),
            );
            Ok(())
        };
        self.update(save).await.map(drop)
    }
}
