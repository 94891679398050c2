//! What a backup saves beside the records.

use std::sync::Arc;

use super::owner::BackupIdentity;
use crate::archive::gauges::Gauges;
use crate::archive::head::Head;
use crate::archive::registries::registry_name;
use crate::archive::table::ArchiveTable;
use crate::archive::topic::GroupOffsets;
use crate::archive::transaction::Transaction;
use crate::error::Result;
use crate::kafka::Configs;

/// A part that is None stays as it is saved.
#[derive(Clone, PartialEq)]
pub struct TopicSettings {
    pub configs: Option<Configs>,
    pub group_offsets: Option<GroupOffsets>,
}

impl ArchiveTable {
    /// Counts the segments that the gauges of a migrated table lack. Gives the head that has the result.
    pub async fn complete_gauges(&self, head: &Arc<Head>) -> Result<Arc<Head>> {
        let mut counted = Gauges::default();
        let count = |_: &Head, _, segment| counted.count_in(&segment);
        let newest = self
            .walk_to_newest(head, |head| &head.segments, 0..u64::MAX, count)
            .await?;
        // The count is then of no one head.
        if newest.commit != head.commit {
            return Ok(newest);
        }
        let complete = |transaction: &mut Transaction| {
            if transaction.head.id == head.id && transaction.head.gauges.is_partial {
                transaction.head.gauges.complete(counted, head.gauges);
            }
            Ok(())
        };
        Ok(self.update(complete).await?.head)
    }

    /// Gives this Backup's latest generation the copy of the registry, if it is of this cluster.
    pub async fn name_registry(&self, backup: &BackupIdentity, cluster: &str) -> Result<()> {
        let name = Some(registry_name(&backup.name, cluster));
        let lacks_it = |head: &Head| {
            head.owner == Some(backup.as_owner())
                && head.generations.last().is_some_and(|latest| {
                    latest
                        .topic
                        .as_ref()
                        .is_some_and(|topic| topic.cluster_id == cluster)
                        && latest.registry != name
                })
        };
        let set = |transaction: &mut Transaction| {
            if lacks_it(&transaction.head)
                && let Some(latest) = transaction.head.generations.last_mut()
            {
                latest.registry = name.clone();
            }
            Ok(())
        };
        if self.head().await?.is_some_and(|head| lacks_it(&head)) {
            self.update(set).await?;
        }
        Ok(())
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
