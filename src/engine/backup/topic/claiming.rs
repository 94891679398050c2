//! Takes partitions and hands them to the reader, and gives them up at the end.

use std::collections::{BTreeMap, BTreeSet};

use tokio::time::Instant;

use super::task::TopicTask;
use super::upkeep::Occasion;
use crate::archive::{ClaimRequest, Generation, Landed, TopicIdentity};
use crate::engine::backup::control::{Command, ReadOrder};
use crate::engine::backup::scan::{Offsets, TopicScan};
use crate::engine::backup::settings::PATIENCE;
use crate::error::{Error, ErrorKind, Result, failure};
use crate::kafka::TopicInfo;

impl TopicTask {
    /// Claims the partitions that should be read and are not. Gives whether there are none, nor any to come.
    pub(super) async fn follow_scan(&mut self, scan: &TopicScan) -> Result<bool> {
        if self.head.has_earlier_claims(|number| self.is_mine(number)) {
            // What the reader still holds of that topic is committed first.
            if !self.is_idle() {
                return Ok(false);
            }
            let identity = &self.shared.settings.identity;
            self.adopt(
                self.table
                    .release_earlier(identity, &|number| self.is_mine(number))
                    .await?,
            )
            .await?;
        }
        let (shared, head) = (self.shared.clone(), self.head.clone());
        let (Some(info), Some(topic)) = (&scan.info, scan.identity()) else {
            return Ok(true);
        };
        if !shared.settings.follows() {
            // A backup that ends must read as far as its ticket asks.
            if self
                .ticket
                .as_ref()
                .is_some_and(|ticket| scan.at < ticket.seen_at)
            {
                return Ok(false);
            }
            for (number, offsets) in &scan.offsets {
                self.ends.entry(*number).or_insert(offsets.last_stable);
            }
        }
        let archived = head
            .generations
            .last()
            .filter(|latest| latest.topic.as_ref() == Some(&topic));
        let unread = self.unread_partitions(info, archived);
        let is_registered = archived
            .is_some_and(|archived| archived.partitions.len() >= info.partitions)
            && head.owner == Some(shared.settings.identity.as_owner());
        if unread.is_empty() && is_registered {
            return Ok(true);
        }
        self.check_read_failures(unread.len())?;
        // What the reader still holds of a partition, or of the topic before this one, is committed first.
        let unsettled = unread.iter().any(|number| self.is_busy_with(*number))
            || (archived.is_none() && !self.is_idle());
        let mut offered = scan.offsets.clone();
        self.check_leaders(
            unread
                .iter()
                .copied()
                .find(|number| !offered.contains_key(number)),
        )?;
        // One that was cut is read again once that is recorded, and it has grown past what is archived.
        let is_ready = |number: &i32, offsets: &Offsets| {
            let partition = archived.and_then(|archived| archived.partitions.get(*number as usize));
            !self.cuts.contains_key(number)
                && partition.is_none_or(|partition| partition.next <= offsets.high_watermark)
        };
        offered.retain(|number, offsets| unread.contains(number) && is_ready(number, offsets));
        if unsettled
            || self.stopped_at.is_some_and(|at| scan.at < at)
            || (offered.is_empty() && is_registered)
        {
            return Ok(false);
        }
        self.claim(topic, info, scan.at, &offered).await?;
        let is_adopted = self
            .head
            .generations
            .last()
            .is_some_and(|latest| scan.shows(latest));
        Ok(is_adopted && self.reading.is_empty() && offered.len() == unread.len())
    }

    /// This worker's partitions that the reader does not have, and that have not reached their end.
    fn unread_partitions(&self, info: &TopicInfo, archived: Option<&Generation>) -> BTreeSet<i32> {
        let is_done = |number: i32| {
            let partition = archived.and_then(|archived| archived.partitions.get(number as usize));
            partition
                .zip(self.ends.get(&number))
                .is_some_and(|(partition, end)| partition.epoch > 0 && partition.next >= *end)
        };
        let is_unread = |number: &i32| {
            self.is_mine(*number) && !self.reading.contains_key(number) && !is_done(*number)
        };
        (0..info.partitions as i32).filter(is_unread).collect()
    }

    /// A backup that ends gives up once its partitions have failed more than twice each.
    fn check_read_failures(&mut self, partitions: usize) -> Result<()> {
        if self.shared.settings.follows() || self.read_failures <= 2 * partitions as u32 {
            return Ok(());
        }
        let cause = self.read_error.take();
        self.set_read_error(None);
        Err(cause.map_or_else(Error::interrupted, |error| {
            Error::new(ErrorKind::BrokerRefused, error.message)
        }))
    }

    /// A backup that ends cannot wait for ever.
    fn check_leaders(&mut self, leaderless: Option<i32>) -> Result<()> {
        let Some(number) = leaderless else {
            self.leaderless_since = None;
            return Ok(());
        };
        if self.shared.settings.follows()
            || self
                .leaderless_since
                .get_or_insert_with(Instant::now)
                .elapsed()
                < PATIENCE
        {
            return Ok(());
        }
        Err(failure!(
            BrokerUnavailable,
            "partition {number} of `{}` has no leader",
            self.table.name
        ))
    }

    async fn claim(
        &mut self,
        topic: TopicIdentity,
        info: &TopicInfo,
        seen_at: Instant,
        offered: &BTreeMap<i32, Offsets>,
    ) -> Result<()> {
        let settings = &self.shared.settings;
        let is_another = self
            .head
            .generations
            .last()
            .is_some_and(|latest| latest.topic.as_ref() != Some(&topic));
        // The scan may be of a topic that came before the archived one.
        if is_another && seen_at <= self.generation_seen_at {
            self.shared.control.rescan.notify_one();
            return Ok(());
        }
        let is_unknown = self
            .head
            .generations
            .last()
            .is_some_and(|latest| latest.topic.is_none());
        let continues_unknown = is_unknown && self.continues_archive().await?;
        let request = ClaimRequest {
            topic,
            partition_count: info.partitions,
            replication_factor: info.replication_factor,
            on_recreated: settings.on_recreated,
            continues_unknown,
            generations_before: self.head.generations.len(),
            tenure: settings.tenure,
            earliest: offered
                .iter()
                .map(|(number, offsets)| (*number, offsets.earliest))
                .collect(),
            is_mine: &|partition| self.is_mine(partition),
        };
        let Landed {
            output: claims,
            head,
        } = self.table.claim(&settings.identity, &request).await?;
        self.adopt(head).await?;

        let orders = claims.into_iter().map(|claim| ReadOrder {
            claim,
            until: self.ends.get(&claim.partition).copied(),
        });
        let partitions: Vec<_> = orders
            .filter(|order| order.until.is_none_or(|end| order.claim.next < end))
            .collect();
        self.reading.extend(
            partitions
                .iter()
                .map(|order| (order.claim.partition, order.claim)),
        );
        if let Some(recipe) = self.recipe.clone() {
            let topic = self.table.name.clone();
            let decoder = self
                .schemas
                .for_new_segments(self.head.generations.len().saturating_sub(1));
            let events = self.event_sender.clone();
            self.shared.control.command(Command::Read {
                topic,
                id: info.id.clone(),
                seen_at,
                partitions,
                recipe,
                decoder,
                events,
            });
        }
        self.request_flush();
        Ok(())
    }

    /// Tells purges that nothing is waiting in this pod any more.
    pub(super) async fn leave(&mut self) -> Result<()> {
        let Some(known) = self
            .head
            .generations
            .last()
            .filter(|_| self.head.is_streaming())
        else {
            return Ok(());
        };
        let head = self
            .table
            .release(&self.shared.settings.identity, known, &|partition| {
                self.is_mine(partition)
            })
            .await?;
        self.adopt(head).await?;
        let scan = self.scans.borrow().clone();
        self.upkeep
            .save_topic_settings(&self.head, &scan, Occasion::Last)
            .await;
        Ok(())
    }
}
