//! Raising and answering tickets. Taking a request on, in `requests`, raises one too.

use std::sync::Arc;

use super::claim::Claim;
use super::owner::BackupIdentity;
use crate::archive::head::Head;
use crate::archive::table::ArchiveTable;
use crate::archive::transaction::Transaction;
use crate::error::Result;

/// Says that a worker's partitions are committed as far as Kafka had them when the ticket was raised.
pub struct TicketAnswer<'a> {
    pub ticket: u64,
    /// None while the topic has never existed.
    pub generation: Option<usize>,
    pub is_mine: &'a (dyn Fn(i32) -> bool + Sync),
    /// Those under which the pod may hold records.
    pub claims: Vec<Claim>,
}

impl TicketAnswer<'_> {
    fn has_claim(&self, generation: usize, partition: i32) -> bool {
        let is_on_it =
            |claim: &Claim| (claim.generation, claim.partition) == (generation, partition);
        self.claims.iter().any(is_on_it)
    }
}

impl ArchiveTable {
    /// For no request: an answer shows that a pod is alive. Always holds.
    pub async fn raise_ticket(&self) -> Result<u64> {
        let raise = |transaction: &mut Transaction| {
            transaction.head.ticket += 1;
            Ok(transaction.head.ticket)
        };
        Ok(self.update(raise).await?.output)
    }

    /// Holds if the table is the Backup's, and the claims are still good. An answer never goes back.
    ///
    /// Another pod may hold records that Kafka has lost, with their topic or in a cut, and the purge will not see those.
    /// So the answer shuts every pod out of the partitions that it has no claim on.
    pub async fn answer_ticket(
        &self,
        backup: &BackupIdentity,
        answer: &TicketAnswer<'_>,
    ) -> Result<Arc<Head>> {
        let answer = |transaction: &mut Transaction| {
            let head = &mut transaction.head;
            if let Some(lost) = answer.claims.iter().find(|claim| !head.honours(claim)) {
                return Err(self.taken_over(lost));
            }
            let Some(answered_for) = answer.generation else {
                head.answered_without_topic = head.answered_without_topic.max(answer.ticket);
                return Ok(());
            };
            for (generation, saved) in (0..=answered_for).zip(&mut head.generations) {
                let partitions = (0..).zip(&mut saved.partitions);
                for (number, partition) in
                    partitions.filter(|(number, _)| (answer.is_mine)(*number))
                {
                    if generation == answered_for {
                        partition.answered = partition.answered.max(answer.ticket);
                    }
                    // Epoch 0 says that it was never claimed.
                    if partition.epoch > 0 && !answer.has_claim(generation, number) {
                        partition.epoch += 1;
                    }
                }
            }
            Ok(())
        };
        Ok(self.update_as(backup, answer).await?.head)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::archive::changes::{ClaimRequest, OnRecreated, Tenure};
    use crate::archive::testing::TestTable;
    use crate::archive::topic::TopicIdentity;
    use crate::error::ErrorKind;

    #[tokio::test]
    async fn after_an_answer_no_other_pod_can_append() {
        let test = TestTable::empty();
        let backup = BackupIdentity {
            name: "backup".into(),
            take_over_from: None,
        };
        let request = ClaimRequest {
            topic: TopicIdentity {
                cluster_id: "cluster".into(),
                topic_id: "topic".into(),
            },
            partition_count: 3,
            replication_factor: 1,
            on_recreated: OnRecreated::Fail,
            continues_unknown: false,
            generations_before: 0,
            tenure: Tenure::UntilStopped,
            earliest: [(0, 0), (1, 0), (2, 0)].into(),
            is_mine: &|_| true,
        };
        let claims = test.table.claim(&backup, &request).await.unwrap().output;
        let holding = |claim: Claim| TicketAnswer {
            ticket: 1,
            generation: Some(0),
            is_mine: &|partition| partition < 2,
            claims: vec![claim],
        };

        let head = test
            .table
            .answer_ticket(&backup, &holding(claims[0]))
            .await
            .unwrap();
        let honoured = claims.iter().map(|claim| head.honours(claim));
        assert_eq!(Vec::from_iter(honoured), [true, false, true]);

        let stale = test.table.answer_ticket(&backup, &holding(claims[1])).await;
        assert!(stale.is_err_and(|error| error.is(ErrorKind::Fenced)));
    }
}
