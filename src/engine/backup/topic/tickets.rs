//! Answers a purge once everything that Kafka held when it asked is committed.

use std::collections::BTreeMap;

use super::TopicTask;
use crate::archive::{Head, Transaction};
use crate::engine::backup::reader::Command;
use crate::engine::backup::watcher::TopicScan;
use crate::error::Result;

use tokio::time::Instant;

/// A purge's request for everything that is in Kafka now.
pub struct Ticket {
    pub number: u64,
    pub seen_at: Instant,
    /// The high watermarks of the first scan after that.
    pub offsets: Option<BTreeMap<i32, i64>>,
}

impl TopicTask {
    pub(super) fn owes_answer(&self, head: &Head, ticket: u64) -> bool {
        match head.generations.last() {
            Some(latest) => latest
                .partitions
                .iter()
                .zip(0..)
                .any(|(partition, number)| self.is_mine(number) && partition.answered < ticket),
            None => head.answered_without_topic < ticket,
        }
    }

    pub(super) fn request_flush(&self) {
        if let Some(offsets) = self.ticket.as_ref().and_then(|ticket| ticket.offsets.clone()) {
            self.shared.command(Command::FlushAt { topic: self.table.name.clone(), offsets });
        }
    }

    pub(super) async fn answer_ticket(&mut self, scan: &TopicScan) -> Result<()> {
        let mine: Vec<i32> =
            (0..scan.info.as_ref().map_or(0, |info| info.partitions as i32)).filter(|n| self.is_mine(*n)).collect();
        let latest = self.head.generations.last();
        let registered = scan
            .info
            .as_ref()
            .is_none_or(|info| latest.is_some_and(|l| l.topic_id == info.id && l.partitions.len() >= info.partitions));
        let Some(ticket) = self.ticket.as_mut().filter(|ticket| scan.at > ticket.seen_at && registered) else {
            return Ok(());
        };
        if scan.info.is_none()
            || (ticket.offsets.is_none() && mine.iter().all(|number| scan.offsets.contains_key(number)))
        {
            ticket.offsets =
                Some(scan.offsets.iter().map(|(number, offsets)| (*number, offsets.high_watermark)).collect());
            self.request_flush();
        }
        let Some(Ticket { number: ticket, offsets: Some(offsets), .. }) = &self.ticket else { return Ok(()) };
        // A partition with no offset here was made after the ticket, or went with its topic.
        let reached = |(partition, number): (&crate::archive::Partition, i32)| {
            partition.next >= offsets.get(&number).copied().unwrap_or(0)
        };
        let all_reached = latest.is_none_or(|latest| latest.partitions.iter().zip(0..).all(reached));
        if !all_reached || (scan.info.is_none() && !(self.reading.is_empty() && self.appends.is_empty())) {
            return Ok(());
        }
        let (ticket, generation) = (*ticket, self.head.generations.len().checked_sub(1));
        let answer = |task: &Self, transaction: &mut Transaction| {
            let head = &mut transaction.head;
            match generation.and_then(|generation| head.generations.get_mut(generation)) {
                Some(latest) => {
                    let mine = latest.partitions.iter_mut().zip(0..).filter(|(_, number)| task.is_mine(*number));
                    mine.for_each(|(partition, _)| partition.answered = partition.answered.max(ticket));
                }
                None => head.answered_without_topic = head.answered_without_topic.max(ticket),
            }
            Ok(())
        };
        self.commit(answer).await?;
        self.ticket = None;
        Ok(())
    }
}
