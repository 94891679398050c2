//! Decides what a restore covers, and pins it.

use std::collections::BTreeMap;
use std::ops::Range;

use super::cursor::{Cursor, GroupPosition};
use super::settings::{Settings, TopicChoice};
use super::targets;
use super::topic::Topic;
use super::writer::Writer;
use crate::archive::{Archive, FoundTable, Generation, Head, Owner};
use crate::error::{Result, failure, invalid};
use crate::kafka::{TopicInfo, TopicPartition};
use crate::support::cores::blocking;
use crate::support::text::suggest;

pub async fn topics(archive: &Archive, settings: &Settings) -> Result<Vec<Topic>> {
    let named = |name: &str| {
        settings.topics.is_empty() || settings.topics.iter().any(|choice| choice.source == name)
    };
    let mut tables = archive.tables(named).await?;
    tables.retain(|FoundTable { head, .. }| {
        !head.generations.is_empty()
            && (!settings.topics.is_empty() || matches!(head.owner, Some(Owner::Backup(_))))
    });
    let whole = |name: &String| TopicChoice {
        source: name.clone(),
        target: name.clone(),
        generation: None,
        partitions: Vec::new(),
    };
    let choices = if settings.topics.is_empty() {
        tables
            .iter()
            .map(|FoundTable { table, .. }| whole(&table.name))
            .collect()
    } else {
        settings.topics.clone()
    };
    if choices.is_empty() {
        return Err(failure!(
            MissingReference,
            "{} holds no topic",
            archive.store().uri("")
        ));
    }

    let mut topics = Vec::new();
    for choice in choices {
        let Some(FoundTable { table, head }) = tables
            .iter()
            .find(|FoundTable { table, .. }| table.name == choice.source)
            .cloned()
        else {
            let hint = suggest(
                &choice.source,
                archive
                    .folders()
                    .await?
                    .iter()
                    .filter(|name| **name != choice.source),
            );
            return Err(failure!(
                MissingReference,
                "{} holds no topic `{}`{hint}",
                archive.store().uri(""),
                choice.source
            ));
        };
        if let Some(named) = choice
            .generation
            .filter(|named| *named >= head.generations.len())
        {
            let (source, latest) = (&choice.source, head.generations.len());
            return Err(invalid!(
                "`{source}` has no generation {}: its latest is {latest}",
                named + 1
            ));
        }
        topics.push(Topic {
            choice,
            table,
            head,
            generation: 0,
            existing: None,
        });
    }
    Ok(topics)
}

fn default_generation(head: &Head, target: Option<&TopicInfo>) -> usize {
    let latest = head.generations.len() - 1;
    // After a disaster, the Backup may see the empty target first, and open a generation for it.
    let is_empty_target = |saved: &Generation| {
        target.is_some_and(|target| saved.has_topic_id(&target.id))
            && saved.partitions.iter().all(|p| p.next == 0)
    };
    latest - usize::from(latest > 0 && is_empty_target(&head.generations[latest]))
}

/// Goes on from the cursors in Kafka. For a topic that has none, it checks or creates the target, and commits new ones.
pub async fn pin(
    topics: &mut [Topic],
    settings: &Settings,
    writer: &mut Writer<'_>,
    brokers: usize,
) -> Result<()> {
    let (mut fresh, mut groups_seen) = (Vec::new(), vec![false; settings.consumer_groups.len()]);
    // Not sooner: until the writer shut them out, another pod could still create a target and fill it.
    let names: Vec<String> = topics
        .iter()
        .map(|topic| topic.choice.target.clone())
        .collect();
    let mut targets = blocking(|| writer.admin.describe(&names))?;
    for topic in topics.iter_mut() {
        topic.existing = targets.remove(&topic.choice.target).transpose()?.flatten();
        let existing = (0..topic
            .existing
            .as_ref()
            .map_or(0, |info| info.partitions as i32))
            .map(|number| topic.target_partition(number));
        let resumed =
            blocking(|| writer.resume(&existing.collect::<Vec<_>>(), &topic.digest(settings)))?;
        let chosen = resumed
            .first()
            .map(|cursor| cursor.generation)
            .or(topic.choice.generation);
        let generation =
            chosen.unwrap_or_else(|| default_generation(&topic.head, topic.existing.as_ref()));
        topic.generation = generation.min(topic.head.generations.len() - 1);
        let cursors = if resumed.is_empty() {
            new_cursors(topic, settings).await?
        } else {
            BTreeMap::new()
        };
        for cursor in resumed.iter().chain(cursors.values()) {
            groups_seen
                .iter_mut()
                .zip(&cursor.groups)
                .for_each(|(seen, offset)| *seen |= offset.is_some());
        }
        fresh.extend(resumed.is_empty().then_some((&*topic, cursors)));
    }
    if let Some(unknown) = groups_seen.iter().position(|seen| !seen) {
        return Err(invalid!(
            "consumerGroups: the archive has no offsets of `{}` for these topics",
            settings.consumer_groups[unknown]
        ));
    }
    blocking(|| {
        // Nothing is created until every target has passed.
        fresh.iter().try_for_each(|(topic, _)| {
            targets::check(&*writer.admin, topic, &topic.keys()?, settings)
        })?;
        for (topic, cursors) in fresh {
            targets::create(&*writer.admin, topic, &topic.keys()?, brokers)?;
            writer.begin(cursors);
        }
        writer.commit()
    })
}

async fn new_cursors(
    topic: &Topic,
    settings: &Settings,
) -> Result<BTreeMap<TopicPartition, Cursor>> {
    let saved = topic
        .table
        .group_offsets(&topic.head, topic.generation)
        .await?;
    let cursor = |(number, offsets): (i32, Range<i64>)| {
        let partition = &topic.saved().partitions[number as usize];
        let groups = settings
            .consumer_groups
            .iter()
            .map(|group| {
                Some(GroupPosition {
                    in_source: *saved.get(group)?.get(&number)?,
                    in_target: None,
                })
            })
            .collect();
        let next = offsets.start.max(partition.expired_below);
        let end = offsets.end.min(partition.next);
        (
            topic.target_partition(number),
            Cursor {
                next,
                end,
                what: topic.digest(settings),
                generation: topic.generation,
                groups,
                ..Cursor::default()
            },
        )
    };
    Ok(topic.partitions()?.into_iter().map(cursor).collect())
}
