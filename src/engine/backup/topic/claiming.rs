//! Takes partitions and hands them to the reader, and gives them up at the end.

use std::collections::BTreeSet;

use super::TopicTask;
use crate::archive::Transaction;
use crate::engine::backup::claims::{self};
use crate::engine::backup::reader::Command;
use crate::engine::backup::watcher::{Offsets, TopicScan};
use crate::error::{Error, ErrorKind, Result};

use tokio::time::Instant;

impl TopicTask {
    /// Claims the partitions that should be read and are not. Gives whether there are none, nor any to come.
    pub(super) async fn follow_scan(&mut self, scan: &TopicScan) -> Result<bool> {
        let settings = &self.shared.clone().settings;
        let Some(info) = &scan.info else { return Ok(true) };
        // A backup that ends must read as far as its ticket asks.
        if !settings.follow && self.ticket.as_ref().is_some_and(|ticket| scan.at < ticket.seen_at) {
            return Ok(false);
        }
        let latest = self
            .head
            .generations
            .last()
            .filter(|latest| latest.topic_id == info.id && latest.cluster_id == scan.cluster_id);
        let next_of =
            |number: i32| latest.and_then(|latest| latest.partitions.get(number as usize)).map(|p| (p.next, p.epoch));
        for (number, offsets) in scan.offsets.iter().filter(|_| !settings.follow) {
            self.ends.entry(*number).or_insert(offsets.last_stable);
        }
        let is_done = |number: &i32| {
            next_of(*number).zip(self.ends.get(number)).is_some_and(|((next, epoch), end)| epoch > 0 && next >= *end)
        };
        let waiting: BTreeSet<i32> = (0..info.partitions as i32)
            .filter(|n| self.is_mine(*n) && !self.reading.contains_key(n) && !is_done(n))
            .collect();
        let known = latest.is_some_and(|latest| latest.partitions.len() >= info.partitions)
            && self.head.owner == Some(settings.owner());
        if waiting.is_empty() && known {
            return Ok(true);
        }
        if !settings.follow && self.read_failures > 2 * waiting.len() as u32 {
            let error = self.shared.monitor.topic(&self.table.name, |state| state.read_error.take());
            return Err(
                error.map_or_else(Error::interrupted, |error| Error::new(ErrorKind::BrokerRefused, error.message))
            );
        }
        // What the reader still holds of a partition, or of the topic before this one, is committed first.
        let unsettled = self.appends.iter().any(|append| waiting.contains(&append.claim.partition))
            || (latest.is_none() && !(self.reading.is_empty() && self.appends.is_empty()));
        let offered: Vec<_> = waiting.iter().filter_map(|number| Some((*number, *scan.offsets.get(number)?))).collect();
        if unsettled || self.stopped_at.is_some_and(|at| scan.at < at) || (offered.is_empty() && known) {
            return Ok(false);
        }
        // Without a stop, the head may be ahead of the scan simply because another pod was still reading.
        let is_rewound = |(number, offsets): &(i32, Offsets)| {
            self.stopped_at.is_some() && next_of(*number).is_some_and(|(next, _)| next > offsets.high_watermark)
        };
        let (rewound, offered): (Vec<_>, Vec<_>) = offered.into_iter().partition(is_rewound);
        if !rewound.is_empty() {
            self.commit(|_, transaction| {
                rewound
                    .iter()
                    .try_for_each(|(number, offsets)| claims::note_rewind(&mut transaction.head, *number, *offsets))
            })
            .await?;
            self.stopped_at = Some(Instant::now());
        }
        let claimed = self.commit(|task, transaction| {
            let (name, head) = (&task.table.name, &mut transaction.head);
            claims::take_ownership(settings, &task.table, head)?;
            let Some(generation) = claims::adopt_topic(settings, name, scan, info, head)? else {
                return Ok(Vec::new());
            };
            offered
                .iter()
                .map(|(number, offsets)| claims::claim(settings, name, head, generation, *number, *offsets))
                .collect()
        });
        let claims = claimed.await?.into_iter().map(|claim| (claim, self.ends.get(&claim.partition).copied()));
        let claims: Vec<_> = claims.filter(|(claim, end)| end.is_none_or(|end| claim.next < end)).collect();
        self.reading.extend(claims.iter().map(|(claim, _)| (claim.partition, *claim)));
        if let Some(recipe) = self.recipe.clone() {
            let (topic, decoder, events) = (self.table.name.clone(), self.decoder.clone(), self.events.0.clone());
            self.shared.command(Command::Read { topic, id: info.id.clone(), claims, recipe, decoder, events });
        }
        self.request_flush();
        Ok(self.reading.is_empty() && offered.len() == waiting.len())
    }

    /// Tells purges that nothing is waiting in this pod any more.
    pub(super) async fn leave(&mut self) -> Result<()> {
        let Some(known) = self.head.generations.last().filter(|_| self.head.is_streaming()).cloned() else {
            return Ok(());
        };
        let release = |task: &Self, transaction: &mut Transaction| {
            let latest = transaction.head.generations.last_mut().filter(|latest| latest.topic_id == known.topic_id);
            for ((partition, known), number) in
                latest.into_iter().flat_map(|latest| &mut latest.partitions).zip(&known.partitions).zip(0..)
            {
                partition.streaming &= !(task.is_mine(number) && partition.epoch == known.epoch);
            }
            Ok(())
        };
        self.commit(release).await?;
        let scan = self.scans.borrow().clone();
        self.upkeep.save_surroundings(&self.head, &scan, true).await;
        Ok(())
    }
}
