//! One topic of a restore: what was chosen, and what the archive has of it.

use std::ops::Range;
use std::sync::Arc;

use super::settings::{Settings, TopicChoice};
use crate::archive::{ArchiveTable, Generation, Head};
use crate::error::{Result, invalid};
use crate::kafka::{TopicInfo, TopicPartition};
use crate::support::text::fingerprint;

pub struct Topic {
    pub choice: TopicChoice,
    pub table: Arc<ArchiveTable>,
    pub head: Arc<Head>,
    /// Chosen by `plan::pin`.
    pub generation: usize,
    /// The target, as `plan::pin` found it.
    pub existing: Option<TopicInfo>,
}

impl Topic {
    pub fn saved(&self) -> &Generation {
        &self.head.generations[self.generation]
    }

    pub fn expired_below(&self, head: &Head, partition: i32) -> i64 {
        head.partition(self.generation, partition)
            .map_or(0, |partition| partition.expired_below)
    }

    /// The partitions to restore, each with its offsets.
    pub fn partitions(&self) -> Result<Vec<(i32, Range<i64>)>> {
        let count = self.saved().partitions.len() as i32;
        if let Some((number, _)) = self
            .choice
            .partitions
            .iter()
            .find(|(number, _)| *number >= count)
        {
            return Err(invalid!(
                "`{}` has no partition {number}: it has {count}",
                self.table.name
            ));
        }
        let all = || (0..count).map(|number| (number, 0..i64::MAX)).collect();
        Ok(if self.choice.partitions.is_empty() {
            all()
        } else {
            self.choice.partitions.clone()
        })
    }

    /// Leaves out the other topics and the settings that only say how, so that editing those repeats nothing here.
    pub fn digest(&self, settings: &Settings) -> String {
        let TopicChoice {
            generation,
            partitions,
            ..
        } = &self.choice;
        fingerprint(&(
            &self.head.id,
            generation,
            partitions,
            &settings.timestamps,
            &settings.consumer_groups,
            &settings.offset_header,
        ))
    }

    pub fn target_partition(&self, number: i32) -> TopicPartition {
        TopicPartition::new(&self.choice.target, number)
    }

    pub fn keys(&self) -> Result<Vec<TopicPartition>> {
        Ok(self
            .partitions()?
            .into_iter()
            .map(|(number, _)| self.target_partition(number))
            .collect())
    }
}
