//! Answers a purge once everything that Kafka held when it asked is committed.

use std::collections::BTreeMap;

use tokio::time::Instant;

use super::task::{Ticket, TopicTask};
use crate::archive::{Generation, Head, TicketAnswer};
use crate::engine::backup::control::Command;
use crate::engine::backup::scan::TopicScan;
use crate::error::Result;

impl TopicTask {
    pub(super) fn notice_ticket(&mut self, head: &Head) {
        // A backup that ends answers only the ticket that it found at its start.
        let takes_tickets = self.shared.settings.follows() || self.head_read_at.is_none();
        if self.ticket.is_none() && takes_tickets && self.owes_answer(head) {
            self.ticket = Some(Ticket {
                number: head.ticket,
                seen_at: Instant::now(),
                offsets: None,
            });
            self.shared.control.rescan.notify_one();
        }
    }

    fn owes_answer(&self, head: &Head) -> bool {
        match head.generations.last() {
            Some(latest) => latest.numbered().any(|(number, partition)| {
                self.is_mine(number) && partition.answered < head.ticket
            }),
            None => head.answered_without_topic < head.ticket,
        }
    }

    pub(super) fn request_flush(&self) {
        if let Some(offsets) = self
            .ticket
            .as_ref()
            .and_then(|ticket| ticket.offsets.clone())
        {
            self.shared.control.command(Command::FlushAt {
                topic: self.table.name.clone(),
                offsets,
            });
        }
    }

    pub(super) async fn answer_ticket_if_due(&mut self, scan: &TopicScan) -> Result<()> {
        if !self.can_pin_ticket(scan) {
            return Ok(());
        }
        self.pin_ticket(scan);
        let Some(Ticket {
            number,
            offsets: Some(offsets),
            ..
        }) = &self.ticket
        else {
            return Ok(());
        };
        // Of a topic that is gone, the reader may still hold records.
        if !self.has_committed(offsets) || (scan.info.is_none() && !self.is_idle()) {
            return Ok(());
        }
        let waiting = self.appends.iter().map(|pending| pending.append.claim);
        let answer = TicketAnswer {
            ticket: *number,
            generation: self.head.generations.len().checked_sub(1),
            is_mine: &|partition| self.is_mine(partition),
            claims: waiting.chain(self.reading.values().copied()).collect(),
        };
        let backup = &self.shared.settings.identity;
        let head = self.table.answer_ticket(backup, &answer).await?;
        // First, since the head may have a newer one.
        self.ticket = None;
        self.adopt(head).await
    }

    /// Whether the scan is newer than the ticket, and the table has every partition that the scan shows.
    fn can_pin_ticket(&self, scan: &TopicScan) -> bool {
        let latest = self
            .head
            .generations
            .last()
            .filter(|latest| scan.shows(latest));
        let registered = scan.info.as_ref().is_none_or(|info| {
            latest.is_some_and(|latest| latest.partitions.len() >= info.partitions)
        });
        registered
            && self
                .ticket
                .as_ref()
                .is_some_and(|ticket| scan.at > ticket.seen_at)
    }

    /// Fixes the offsets that the answer must reach, once the scan has those of all of this worker's partitions.
    fn pin_ticket(&mut self, scan: &TopicScan) {
        let count = scan.info.as_ref().map_or(0, |info| info.partitions as i32);
        let has_all =
            (0..count).all(|number| !self.is_mine(number) || scan.offsets.contains_key(&number));
        let Some(ticket) = &mut self.ticket else {
            return;
        };
        if scan.info.is_none() || (ticket.offsets.is_none() && has_all) {
            ticket.offsets = Some(
                scan.offsets
                    .iter()
                    .map(|(number, offsets)| (*number, offsets.high_watermark))
                    .collect(),
            );
            self.request_flush();
        }
    }

    /// A partition that Kafka has cut may never again reach the offset that the answer waits for. The reader may hold
    /// records from before the cut, so it has to hand those over first.
    pub(super) fn shorten_ticket(&mut self, scan: &TopicScan) {
        if !self.can_pin_ticket(scan) {
            return;
        }
        for (&partition, now) in &scan.offsets {
            let is_busy = self.is_busy_with(partition);
            let pinned = self
                .ticket
                .as_mut()
                .and_then(|ticket| ticket.offsets.as_mut()?.get_mut(&partition));
            match pinned.filter(|pinned| **pinned > now.high_watermark) {
                Some(_) if is_busy => self.shared.control.command(Command::Stop {
                    topic: self.table.name.clone(),
                    partition,
                }),
                Some(pinned) => *pinned = now.high_watermark,
                None => {}
            }
        }
    }

    /// A partition with no offset here was made after the ticket, or went with its topic.
    fn has_committed(&self, offsets: &BTreeMap<i32, i64>) -> bool {
        let mut partitions = self
            .head
            .generations
            .last()
            .into_iter()
            .flat_map(Generation::numbered);
        partitions.all(|(number, partition)| {
            offsets
                .get(&number)
                .is_none_or(|offset| partition.next >= *offset)
        })
    }
}
