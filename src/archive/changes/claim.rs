//! Which topic a table holds, which pod may append to each partition, and which offsets were lost.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::owner::BackupIdentity;
use crate::archive::commit::Landed;
use crate::archive::head::Head;
use crate::archive::table::ArchiveTable;
use crate::archive::topic::{Gap, GapCause, Generation, Partition, TopicIdentity};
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
    pub archived_to: i64,
    /// Kafka's, of the last record before `next`.
    pub leader_epoch: Option<i32>,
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
    /// Whether Kafka's records show it to be the latest generation's topic, where that has no id.
    pub continues_unknown: bool,
    /// How many generations the table had before Kafka showed the topic. Only a topic seen after the latest may follow it.
    pub generations_before: usize,
    pub tenure: Tenure,
    /// The partitions to take, each with the first offset that Kafka still has.
    pub earliest: BTreeMap<i32, i64>,
    /// Whether a partition is in this worker's share, be it taken now or not.
    pub is_mine: &'a (dyn Fn(i32) -> bool + Sync),
}

impl Head {
    /// Whether a pod may still hold records of these partitions from before the topic was re-created.
    pub fn has_earlier_claims(&self, is_mine: impl Fn(i32) -> bool) -> bool {
        let mut partitions = self
            .generations
            .iter()
            .rev()
            .skip(1)
            .flat_map(Generation::numbered);
        partitions.any(|(number, partition)| partition.streaming && is_mine(number))
    }

    /// No pod may go on holding records of an earlier topic, or a purge would wait for it.
    fn end_earlier_claims(&mut self, is_mine: impl Fn(i32) -> bool) {
        let earlier = self.generations.iter_mut().rev().skip(1);
        for (number, partition) in
            earlier.flat_map(|generation| (0..).zip(&mut generation.partitions))
        {
            if partition.streaming && is_mine(number) {
                partition.streaming = false;
                partition.epoch += 1;
            }
        }
    }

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
            (head.owner, head.is_dropped) = (Some(backup.as_owner()), false);
            let known = head
                .generations
                .last()
                .filter(|latest| latest.topic.as_ref() == Some(&request.topic));
            let first_added = known
                .map(|latest| latest.partitions.len())
                .filter(|count| *count > 0);
            let Some(generation) = self.adopt_topic(head, request)? else {
                return Ok(Vec::new());
            };
            // A partition that was added to an archived topic is owed from its first offset.
            let added = head.generations[generation]
                .partitions
                .iter_mut()
                .skip(first_added.unwrap_or(usize::MAX));
            added.for_each(|partition| partition.epoch = 1);
            let take = |(number, earliest): (&i32, &i64)| {
                self.take_partition(head, generation, *number, *earliest, request.tenure)
            };
            request.earliest.iter().map(take).collect()
        };
        self.update_as(backup, claim_all).await
    }

    /// Makes the topic the latest generation, and gives its number. None if it may be an earlier one.
    fn adopt_topic(&self, head: &mut Head, request: &ClaimRequest) -> Result<Option<usize>> {
        if let Some(latest) = head.generations.last_mut() {
            // A rebuilt head may not know its topic.
            if latest.topic.is_none() && request.continues_unknown {
                latest.topic = Some(request.topic.clone());
            }
        }
        let known = head
            .generations
            .iter()
            .rposition(|generation| generation.topic.as_ref() == Some(&request.topic));
        match (known, head.generations.last()) {
            (Some(known), _) if known + 1 == head.generations.len() => {}
            // Another worker may have seen a newer topic since.
            _ if head.generations.len() != request.generations_before => return Ok(None),
            (_, Some(latest)) if request.on_recreated == OnRecreated::Fail => {
                return Err(self.recreated(latest, &request.topic));
            }
            (Some(earlier), _) => head.generations.push(head.generations[earlier].resumed()),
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
        let number = earlier.len();
        head.end_earlier_claims(request.is_mine);
        Ok(Some(number))
    }

    fn recreated(&self, archived: &Generation, now: &TopicIdentity) -> Error {
        let same_cluster = archived
            .topic
            .as_ref()
            .is_none_or(|topic| topic.cluster_id == now.cluster_id);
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
        if partition.epoch == 0 {
            let start = partition.next.max(earliest);
            (
                partition.next,
                partition.archived_to,
                partition.expired_below,
            ) = (start, start, start);
        }
        let lost = Gap::of(
            generation,
            number,
            partition.next..earliest,
            GapCause::Deleted,
        );
        partition.next = partition.next.max(earliest);
        (partition.epoch, partition.saw_end) = (partition.epoch + 1, false);
        partition
            .leader_epoch
            .take_if(|_| partition.archived_to < earliest);
        partition.streaming = tenure == Tenure::UntilStopped;
        let claim = Claim {
            generation,
            partition: number,
            epoch: partition.epoch,
            next: partition.next,
            archived_to: partition.archived_to,
            leader_epoch: partition.leader_epoch,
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

    /// For a worker that may have no partition of the latest generation to claim. Always holds.
    pub async fn release_earlier(
        &self,
        backup: &BackupIdentity,
        is_mine: &(dyn Fn(i32) -> bool + Sync),
    ) -> Result<Arc<Head>> {
        let release = |transaction: &mut Transaction| {
            transaction.head.end_earlier_claims(is_mine);
            Ok(())
        };
        Ok(self.update_as(backup, release).await?.head)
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
}
