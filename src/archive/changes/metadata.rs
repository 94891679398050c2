//! What a backup saves beside the records. These changes always hold.

use crate::kafka::Configs;

use crate::archive::table::ArchiveTable;
use crate::archive::topic::GroupOffsets;
use crate::archive::transaction::Transaction;
use crate::error::Result;

/// A part that is None stays as it is saved.
pub struct TopicSettings {
    pub configs: Option<Configs>,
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
                .zip(settings.configs.as_ref())
            {
                saved.configs = configs.own.clone();
                saved.inherited_configs = configs.inherited_lifetime();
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
