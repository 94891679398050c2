//! A restore's state, from its cursors.

use std::collections::{BTreeMap, BTreeSet};

use super::cursor::{Cursor, Tally};
use super::settings::{Cautions, RestoreState};
use crate::kafka::TopicPartition;

pub fn summarize(
    by_partition: &BTreeMap<TopicPartition, Cursor>,
    cautions: &Cautions,
) -> RestoreState {
    let cursors = || by_partition.values();
    let sum = |count: fn(&Tally) -> u64| {
        cursors()
            .filter_map(|cursor| cursor.tally.as_ref())
            .map(count)
            .sum()
    };
    let removed = |(TopicPartition { topic, partition }, cursor): (&TopicPartition, &Cursor)| {
        cursor
            .removed
            .map(|(first, last)| format!("`{topic}` partition {partition}, offsets {first}-{last}"))
    };
    let changed = by_partition.iter().flat_map(|(key, cursor)| {
        cursor
            .finished
            .iter()
            .flat_map(|finished| &finished.changed)
            .map(|(name, value)| format!("`{}` has {name}={value}", key.topic))
    });
    let finished_at = cursors()
        .map(|cursor| cursor.finished.as_ref().map(|finished| finished.at))
        .collect::<Option<Vec<_>>>();
    RestoreState {
        archived: sum(|tally| tally.archived),
        records: cursors().map(|cursor| cursor.records).sum(),
        filtered: sum(|tally| tally.filtered),
        purged: sum(|tally| tally.purged.unwrap_or(0)),
        offsets_lost: sum(|tally| tally.offsets_lost),
        partitions: cursors().len() as u64,
        partitions_done: cursors().filter(|cursor| cursor.is_done()).count() as u64,
        waiting_for: None,
        finished_earlier: finished_at.and_then(|times| times.into_iter().max()),
        changed_configs: changed.collect::<BTreeSet<_>>().into_iter().collect(),
        cautions: cautions.clone(),
        unjudged: sum(|tally| tally.unjudged),
        with_unknown_schema: sum(|tally| tally.with_unknown_schema),
        removed: by_partition.iter().filter_map(removed).collect(),
    }
}
