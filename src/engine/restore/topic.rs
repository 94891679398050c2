//! One topic of a restore: what was chosen, and what the archive has of it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::settings::{Generations, OtherCount, Settings, TopicChoice};
use crate::archive::{ArchiveTable, Generation, Head, LiveSegment, Schemas};
use crate::error::{Result, invalid};
use crate::kafka::{TopicInfo, TopicPartition};
use crate::support::clock::format_millis;
use crate::support::text::{fingerprint, list_some};

pub struct Topic {
    pub choice: TopicChoice,
    pub table: Arc<ArchiveTable>,
    /// As of the start. A new restore ends where this does.
    pub head: Arc<Head>,
    /// By generation, partition and offset.
    pub segments: Vec<LiveSegment>,
    /// Those to restore, oldest first, each with the end of each partition. There is at least one once it is pinned.
    pub ends: BTreeMap<usize, BTreeMap<i32, i64>>,
    /// The target, as it was found.
    pub existing: Option<TopicInfo>,
    /// Read only where records are decoded, or a registry is written.
    pub schemas: Arc<Schemas>,
}

impl Topic {
    /// The last generation to restore, whose settings the target gets.
    pub fn saved(&self) -> &Generation {
        &self.head.generations[self
            .ends
            .keys()
            .max()
            .map_or(0, |last| *last)
            .min(self.head.generations.len() - 1)]
    }

    /// How many partitions each of the generations has.
    pub fn partition_counts(&self) -> impl Iterator<Item = usize> {
        self.ends
            .keys()
            .filter_map(|number| self.head.generations.get(*number))
            .map(|saved| saved.partitions.len())
    }

    /// How many partitions the target has, or will get.
    pub fn target_count(&self) -> usize {
        let existing = self.existing.as_ref().map(|info| info.partitions);
        existing
            .or(self.choice.partition_count)
            .or(self.partition_counts().max())
            .unwrap_or(1)
    }

    /// How many partitions its keys are hashed over, if they are.
    pub fn spread(&self) -> Option<usize> {
        (self.choice.other_count == OtherCount::ByKey).then(|| self.target_count())
    }

    /// The offsets that were asked for. None if the partition was not.
    pub fn asked(&self, partition: i32) -> Option<Range<i64>> {
        let named = self
            .choice
            .partitions
            .iter()
            .find(|(number, _)| *number == partition)
            .map(|(_, offsets)| offsets.clone());
        named.or(self.choice.partitions.is_empty().then_some(0..i64::MAX))
    }

    /// The offsets to restore.
    pub fn pinned(&self, generation: usize, partition: i32) -> Range<i64> {
        let end = self
            .ends
            .get(&generation)
            .and_then(|ends| ends.get(&partition));
        self.asked(partition)
            .zip(end)
            .map_or(0..0, |(asked, end)| asked.start..*end)
    }

    /// The segments that hold any of those.
    pub fn selected(&self) -> impl Iterator<Item = &LiveSegment> {
        self.segments.iter().filter(|LiveSegment { segment, .. }| {
            overlaps(
                &self.pinned(segment.generation, segment.partition),
                segment.summary.first_offset,
                segment.summary.last_offset,
            )
        })
    }

    /// Whether the restore ends before records for which earlier ones may have been compacted away.
    pub fn ends_amid_compaction(&self, settings: &Settings) -> bool {
        let until = settings
            .timestamps
            .as_ref()
            .map_or(i64::MAX, |window| window.end);
        self.segments.iter().any(|LiveSegment { segment, .. }| {
            let (pinned, summary) = (
                self.pinned(segment.generation, segment.partition),
                &segment.summary,
            );
            let compacted_below = self
                .head
                .partition(segment.generation, segment.partition)
                .map_or(0, |partition| partition.compacted_below);
            !pinned.is_empty()
                && summary.first_offset < compacted_below
                && (pinned.end < compacted_below || summary.timestamps.most >= until)
        })
    }

    /// Fixes the ends of a restore that has yet to begin.
    pub fn pin(&mut self, settings: &Settings) -> Result<()> {
        let generations = self.choose_generations(settings)?;
        for number in generations {
            let saved = &self.head.generations[number];
            let ends = saved
                .numbered()
                .filter_map(|(at, partition)| Some((at, self.asked(at)?.end.min(partition.next))));
            self.ends.insert(number, ends.collect());
        }
        let (name, count) = (&self.table.name, self.partition_counts().max().unwrap_or(0));
        if let Some((number, _)) = self
            .choice
            .partitions
            .iter()
            .find(|(number, _)| *number as usize >= count)
        {
            return Err(invalid!(
                "`{name}` has no partition {number}: it has {count}"
            ));
        } else if self.ends.len() > 1
            && self
                .choice
                .partitions
                .iter()
                .any(|(_, offsets)| *offsets != (0..i64::MAX))
        {
            return Err(invalid!(
                "`{name}`: offsets mean something only in one generation; name it in topics[].generation"
            ));
        }
        Ok(())
    }

    fn choose_generations(&self, settings: &Settings) -> Result<Vec<usize>> {
        let mut filled = BTreeMap::<usize, Vec<&LiveSegment>>::new();
        self.segments.iter().for_each(|live| {
            filled
                .entry(live.segment.generation)
                .or_default()
                .push(live)
        });
        let latest = filled
            .keys()
            .copied()
            .max()
            .unwrap_or(self.head.generations.len() - 1);
        let in_window = |live: &&LiveSegment| {
            settings
                .timestamps
                .as_ref()
                .is_none_or(|window| live.segment.summary.timestamps.overlaps(window))
        };
        filled.retain(|_, segments| segments.iter().any(in_window));
        match (self.choice.generation, settings.generations) {
            (Some(named), _) => Ok(vec![named]),
            (None, Some(Generations::Latest)) => Ok(vec![latest]),
            _ if filled.is_empty() => Ok(vec![latest]),
            (None, None) if filled.len() > 1 => Err(invalid!(
                "`{}` was re-created, and several generations hold records: {}; set config.generations to Latest or All, or name one in topics[].generation",
                self.table.name,
                list_some(
                    filled
                        .iter()
                        .map(|(number, segments)| describe(*number, segments)),
                    10,
                    "; "
                )
            )),
            _ => Ok(filled.into_keys().collect()),
        }
    }

    /// Leaves out the other topics and the settings that only say how, so that editing those repeats nothing here.
    pub fn digest(&self, settings: &Settings) -> String {
        let TopicChoice {
            generation,
            partitions,
            ..
        } = &self.choice;
        let digest = fingerprint(&(
            &self.head.lineage,
            generation,
            partitions,
            &settings.timestamps,
            &settings.consumer_groups,
            &settings.offset_header,
        ));
        // Only where they are set, so that a restore that an earlier release began goes on.
        let changes = (
            &settings.predicate,
            settings.rewrites_ids(),
            self.spread().is_some(),
        );
        let digest = if changes == (&None, false, false) {
            digest
        } else {
            fingerprint(&(digest, changes))
        };
        if generation.is_none() && settings.generations == Some(Generations::All) {
            digest + "+"
        } else {
            digest
        }
    }

    pub fn target_partition(&self, number: i32) -> TopicPartition {
        TopicPartition::new(&self.choice.target, number)
    }

    /// The target's partitions that it writes.
    pub fn written(&self) -> Vec<TopicPartition> {
        match self.spread() {
            Some(count) => (0..count as i32)
                .map(|number| self.target_partition(number))
                .collect(),
            None => self.keys(),
        }
    }

    /// What its cursors go by: the target's name, with each source partition's number.
    pub fn keys(&self) -> Vec<TopicPartition> {
        let numbers: std::collections::BTreeSet<i32> = self
            .ends
            .values()
            .flat_map(BTreeMap::keys)
            .copied()
            .collect();
        numbers
            .into_iter()
            .map(|number| self.target_partition(number))
            .collect()
    }
}

pub fn overlaps(offsets: &Range<i64>, first: i64, last: i64) -> bool {
    !offsets.is_empty() && first < offsets.end && last >= offsets.start
}

/// How many rows have left a partition of these generations, ever.
pub fn removed_rows(head: &Head, generations: impl Iterator<Item = usize>, partition: i32) -> u64 {
    generations
        .filter_map(|generation| head.partition(generation, partition))
        .map(|now| now.purged_rows + now.expired_rows + now.compacted_rows)
        .sum()
}

fn describe(generation: usize, segments: &[&LiveSegment]) -> String {
    let summaries = || segments.iter().map(|live| &live.segment.summary);
    let records: u64 = summaries().map(|summary| summary.rows).sum();
    let from = summaries()
        .map(|summary| summary.timestamps.least)
        .min()
        .unwrap_or(0);
    let to = summaries()
        .map(|summary| summary.timestamps.most)
        .max()
        .unwrap_or(0);
    format!(
        "generation {} has {records} records, from {} to {}",
        generation + 1,
        format_millis(from),
        format_millis(to)
    )
}
