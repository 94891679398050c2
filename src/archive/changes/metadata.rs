//! What a backup saves beside the records. These changes always hold.

use std::collections::BTreeMap;

use crate::archive::table::ArchiveTable;
use crate::archive::topic::GroupOffsets;
use crate::archive::transaction::Transaction;
use crate::error::Result;

/// A part that is None stays as it is saved.
pub struct TopicSettings {
    pub configs: Option<BTreeMap<String, String>>,
    pub group_offsets: Option<GroupOffsets>,
}

impl ArchiveTable {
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
