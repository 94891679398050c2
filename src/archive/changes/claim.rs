//! Which topic a table holds, which pod may append to each partition, and which offsets were lost.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::owner::BackupIdentity;
use crate::archive::commit::Landed;
use crate::archive::head::Head;
use crate::archive::table::ArchiveTable;
use crate::archive::topic::{Gap, Generation, Partition, TopicIdentity};
use crate::archive::transaction::Transaction;
use crate::error::{Error, Result, failure};

/// A pod's right to append to a partition.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub generation: usize,
    pub partition: i32,
    pub epoch: u64,
    /// Where its next append starts.
    pub next: i64,
}

/// What to do about a topic that is not the one archived.
#[derive(Clone, Copy, PartialEq)]
pub enum OnRecreated {
    Fail,
    NewGeneration,
}

/// How long a backup goes on.
#[derive(Clone, Copy, PartialEq)]
pub enum Tenure {
    UntilStopped,
    /// To the end offsets that it sees at its start.
    UntilCaughtUp,
}

pub struct ClaimRequest<'a> {
    pub topic: TopicIdentity,
    pub partition_count: usize,
    pub replication_factor: u32,
    pub on_recreated: OnRecreated,
    pub tenure: Tenure,
    /// The partitions to take, each with the first offset that Kafka still has.
    pub earliest: BTreeMap<i32, i64>,
    /// Whether a partition is in this worker's share, be it taken now or not.
    pub is_mine: &'a (dyn Fn(i32) -> bool + Sync),
}

impl Head {
    /// Whether no other pod has taken the partition since.
    pub fn honours(&self, claim: &Claim) -> bool {
        self.partition(claim.generation, claim.partition)
            .is_some_and(|partition| partition.epoch == claim.epoch)
    }
}

impl ArchiveTable {
    /// Takes the table, and takes partitions from whichever pod had them. Holds if the topic is the latest generation's,
    /// or may start a new one. Gives no claim if another worker has already seen a newer topic.
    pub async fn claim(
        &self,
        backup: &BackupIdentity,
        request: &ClaimRequest<'_>,
    ) -> Result<Landed<Vec<Claim>>> {
        let claim_all = |transaction: &mut Transaction| {
            let head = &mut transaction.head;
            head.owner = Some(backup.as_owner());
            let Some(generation) = self.adopt_topic(head, request)? else {
                return Ok(Vec::new());
            };
            let take = |(number, earliest): (&i32, &i64)| {
                self.take_partition(head, generation, *number, *earliest, request.tenure)
            };
            request.earliest.iter().map(take).collect()
        };
        self.update_as(backup, claim_all).await
    }

    /// Makes the topic the latest generation, and gives its number. None if it is an earlier one.
    fn adopt_topic(&self, head: &mut Head, request: &ClaimRequest) -> Result<Option<usize>> {
        if let Some(latest) = head.generations.last_mut() {
            // A rebuilt head does not know its topic.
            latest.topic.get_or_insert_with(|| request.topic.clone());
        }
        let known = head
            .generations
            .iter()
            .position(|generation| generation.topic.as_ref() == Some(&request.topic));
        match (known, head.generations.last()) {
            (Some(earlier), _) if earlier + 1 < head.generations.len() => return Ok(None),
            (Some(_), _) => {}
            (None, Some(latest)) if request.on_recreated == OnRecreated::Fail => {
                return Err(self.recreated(latest, &request.topic));
            }
            (None, _) => head.generations.push(Generation {
                topic: Some(request.topic.clone()),
                ..Generation::default()
            }),
        }
        let Some((latest, earlier)) = head.generations.split_last_mut() else {
            return Ok(None);
        };
        latest.replication_factor = request.replication_factor;
        latest.partitions.resize(
            request.partition_count.max(latest.partitions.len()),
            Partition::default(),
        );
        // No pod may go on holding records of an earlier topic, or a purge would wait for it.
        for (number, partition) in earlier
            .iter_mut()
            .flat_map(|generation| (0..).zip(&mut generation.partitions))
        {
            if partition.streaming && (request.is_mine)(number) {
                partition.streaming = false;
                partition.epoch += 1;
            }
        }
        Ok(Some(earlier.len()))
    }

    fn recreated(&self, archived: &Generation, now: &TopicIdentity) -> Error {
        let same_cluster = archived
            .topic
            .as_ref()
            .is_some_and(|topic| topic.cluster_id == now.cluster_id);
        let change = if same_cluster {
            "was deleted and created again"
        } else {
            "is now in another cluster"
        };
        failure!(
            TopicRecreated,
            "topic `{}` {change}, so it is not the one archived; set `onTopicRecreated: NewGeneration` to archive it \
             beside the old one",
            self.name
        )
    }

    /// Records what Kafka has deleted since the partition was last read as a gap.
    fn take_partition(
        &self,
        head: &mut Head,
        generation: usize,
        number: i32,
        earliest: i64,
        tenure: Tenure,
    ) -> Result<Claim> {
        let partition = head.partition_mut(generation, number)?;
        let lost = (partition.epoch > 0 && partition.next < earliest).then(|| Gap {
            generation,
            partition: number,
            first_offset: partition.next,
            last_offset: earliest - 1,
        });
        partition.next = partition.next.max(earliest);
        partition.epoch += 1;
        partition.streaming = tenure == Tenure::UntilStopped;
        let claim = Claim {
            generation,
            partition: number,
            epoch: partition.epoch,
            next: partition.next,
        };
        if let Some(gap) = lost {
            tracing::warn!(
                "Kafka deleted offsets {}-{} of `{}` partition {number} before they were archived",
                gap.first_offset,
                gap.last_offset,
                self.name
            );
            head.gaps.push(gap);
        }
        Ok(claim)
    }

    /// Tells purges that this pod holds no more records. Holds for each of its partitions that is still in the epoch
    /// that `known` gives it.
    pub async fn release(
        &self,
        backup: &BackupIdentity,
        known: &Generation,
        is_mine: &(dyn Fn(i32) -> bool + Sync),
    ) -> Result<Arc<Head>> {
        let release = |transaction: &mut Transaction| {
            let latest = transaction
                .head
                .generations
                .last_mut()
                .filter(|latest| latest.topic == known.topic);
            let partitions = latest.into_iter().flat_map(|latest| &mut latest.partitions);
            for (partition, (number, known)) in partitions.zip(known.numbered()) {
                partition.streaming &= !(is_mine(number) && partition.epoch == known.epoch);
            }
            Ok(())
        };
        Ok(self.update_as(backup, release).await?.head)
    }

    /// Records a gap for each partition that now ends below what is archived. Holds once for each archived end.
    ///
    /// After an unclean leader election, Kafka gives new records offsets that the archive already has. Those cannot be
    /// archived, and reading goes on once the partition has grown past them.
    pub async fn record_rewinds(
        &self,
        backup: &BackupIdentity,
        high_watermarks: &BTreeMap<i32, i64>,
    ) -> Result<Arc<Head>> {
        let record = |transaction: &mut Transaction| {
            high_watermarks
                .iter()
                .try_for_each(|(number, end)| note_rewind(&mut transaction.head, *number, *end))
        };
        Ok(self.update_as(backup, record).await?.head)
    }
}

fn note_rewind(head: &mut Head, number: i32, high_watermark: i64) -> Result<()> {
    let generation = head.generations.len().saturating_sub(1);
    let partition = head.partition_mut(generation, number)?;
    if std::mem::replace(&mut partition.rewound_at, partition.next) != partition.next {
        let gap = Gap {
            generation,
            partition: number,
            first_offset: high_watermark,
            last_offset: partition.next - 1,
        };
        head.gaps.push(gap);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rewind_is_one_gap_however_often_it_is_seen() {
        let mut head = Head::default();
        head.generations.push(Generation {
            partitions: vec![Partition {
                next: 10,
                ..Partition::default()
            }],
            ..Generation::default()
        });
        let mut expected = head.gaps.clone();
        expected.push(Gap {
            generation: 0,
            partition: 0,
            first_offset: 7,
            last_offset: 9,
        });
        for end in [7, 7, 8] {
            note_rewind(&mut head, 0, end).unwrap();
        }
        assert_eq!(
            (head.gaps, head.generations[0].partitions[0].next),
            (expected, 10)
        );
    }
}
