//! Whose a table is, which topic it holds, and which pod may append to each partition.

use super::Settings;
use super::watcher::{Offsets, TopicScan};
use crate::archive::{ArchiveTable, Gap, Generation, Head, Owner};
use crate::error::{Result, failure};
use crate::kafka::TopicInfo;

pub fn check_owner(settings: &Settings, table: &ArchiveTable, head: &Head) -> Result<()> {
    match &head.owner {
        None => Ok(()),
        Some(Owner::Backup(name)) if *name == settings.name || Some(name) == settings.take_over_from.as_ref() => Ok(()),
        Some(owner @ Owner::Backup(name)) => Err(failure!(
            Conflict,
            "{} belongs to {owner}; if that was renamed, set `takeOverFrom: {name}`",
            table.uri()
        )),
        Some(owner) => Err(failure!(Conflict, "{} belongs to {owner}; use another Storage or prefix", table.uri())),
    }
}

pub fn take_ownership(settings: &Settings, table: &ArchiveTable, head: &mut Head) -> Result<()> {
    check_owner(settings, table, head)?;
    head.owner = Some(settings.owner());
    Ok(())
}

/// Makes the head's latest generation the topic that was scanned, and gives its number. None if the scan is out of
/// date: another worker has already seen a newer topic.
pub fn adopt_topic(
    settings: &Settings,
    topic: &str,
    scan: &TopicScan,
    info: &TopicInfo,
    head: &mut Head,
) -> Result<Option<usize>> {
    if let Some(recovered) = head.generations.last_mut().filter(|latest| latest.topic_id.is_empty()) {
        // A rebuilt head does not know its topic's id.
        (recovered.cluster_id, recovered.topic_id) = (scan.cluster_id.clone(), info.id.clone());
    }
    let same = |generation: &Generation| generation.topic_id == info.id && generation.cluster_id == scan.cluster_id;
    match (head.generations.iter().position(same), head.generations.last()) {
        (Some(earlier), _) if earlier + 1 < head.generations.len() => return Ok(None),
        (Some(_), _) => {}
        (None, Some(latest)) if !settings.new_generations => {
            let change = if latest.cluster_id == scan.cluster_id {
                "was deleted and created again"
            } else {
                "is now in another cluster"
            };
            return Err(failure!(
                TopicRecreated,
                "topic `{topic}` {change}, so it is not the one archived; set `onTopicRecreated: NewGeneration` to archive it beside the old one"
            ));
        }
        (None, _) => head.generations.push(Generation {
            cluster_id: scan.cluster_id.clone(),
            topic_id: info.id.clone(),
            ..Generation::default()
        }),
    }
    let Some((latest, earlier)) = head.generations.split_last_mut() else { return Ok(None) };
    latest.replication_factor = info.replication_factor;
    latest.partitions.resize(info.partitions.max(latest.partitions.len()), Default::default());
    earlier.iter_mut().for_each(|generation| release(settings, topic, generation));
    Ok(Some(earlier.len()))
}

/// Says that no pod holds uncommitted records of this worker's partitions, and makes sure of it.
pub fn release(settings: &Settings, topic: &str, generation: &mut Generation) {
    for (partition, number) in generation.partitions.iter_mut().zip(0..) {
        if partition.streaming && settings.is_mine(topic, number) {
            partition.streaming = false;
            partition.epoch += 1;
        }
    }
}

/// A pod's right to append to a partition.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub generation: usize,
    pub partition: i32,
    pub epoch: u64,
    pub next: i64,
}

/// Takes a partition from whichever pod had it, and notes what Kafka has deleted since it was last read.
pub fn claim(
    settings: &Settings,
    topic: &str,
    head: &mut Head,
    generation: usize,
    number: i32,
    offsets: Offsets,
) -> Result<Claim> {
    let partition = head.partition_mut(generation, number)?;
    let lost = (partition.epoch > 0 && partition.next < offsets.earliest).then(|| Gap {
        generation,
        partition: number,
        first_offset: partition.next,
        last_offset: offsets.earliest - 1,
    });
    partition.next = partition.next.max(offsets.earliest);
    partition.epoch += 1;
    partition.streaming = settings.follow;
    let claim = Claim { generation, partition: number, epoch: partition.epoch, next: partition.next };
    if let Some(gap) = lost {
        tracing::warn!(
            "Kafka deleted offsets {}-{} of `{topic}` partition {number} before they were archived",
            gap.first_offset,
            gap.last_offset
        );
        head.gaps.push(gap);
    }
    Ok(claim)
}

/// After an unclean leader election, Kafka gives new records offsets that the archive already has. Those cannot be
/// archived, so they are recorded as lost, and reading goes on once the partition has grown past them.
pub fn note_rewind(head: &mut Head, number: i32, offsets: Offsets) -> Result<()> {
    let generation = head.generations.len().saturating_sub(1);
    let partition = head.partition_mut(generation, number)?;
    if std::mem::replace(&mut partition.rewound_at, partition.next) != partition.next {
        let gap = Gap {
            generation,
            partition: number,
            first_offset: offsets.high_watermark,
            last_offset: partition.next - 1,
        };
        head.gaps.push(gap);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::archive::Partition;

    #[test]
    fn a_rewind_is_one_gap_however_often_it_is_seen() {
        let mut head = Head::default();
        head.generations.push(Generation {
            partitions: vec![Partition { next: 10, ..Partition::default() }],
            ..Generation::default()
        });
        let mut expected = head.gaps.clone();
        expected.push(Gap { generation: 0, partition: 0, first_offset: 7, last_offset: 9 });
        for end in [7, 7, 8] {
            note_rewind(&mut head, 0, Offsets { earliest: 0, high_watermark: end, last_stable: end }).unwrap();
        }
        assert_eq!((head.gaps, head.generations[0].partitions[0].next), (expected, 10));
    }
}
