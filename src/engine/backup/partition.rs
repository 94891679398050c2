//! One partition's records on their way from Kafka into closed segments.
//!
//! Kafka gives records by topic name. Only a check of the topic's id, begun after a record was read, shows that it is
//! not from a newer topic of that name. So what this gives out waits for such a check.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::time::Instant;

use super::appends::Append;
use super::claims::Claim;
use super::monitor::{Cause, Monitor};
use super::topic::Event;
use crate::archive::Build;
use crate::error::{Error, Result};
use crate::record::RecordRef;
use crate::segment::{Cutter, Recipe, Urgency};
use crate::table::decode::Decoder;

/// What cutting a segment needs, besides the partition.
pub struct Tools<'a> {
    pub recipe: &'a Arc<Recipe>,
    pub decoder: &'a Decoder,
    pub monitor: &'a Monitor,
}

pub struct PartitionReader {
    /// Its `next` is where the next append starts.
    claim: Claim,
    /// The next offset to read.
    pub position: i64,
    /// Where to stop, for a backup that ends.
    pub until: Option<i64>,
    /// Close the open segment once this offset is reached, for a purge.
    pub flush_at: Option<i64>,
    pub cutter: Cutter,
    /// When the open segment's first record was written.
    pub opened: Option<Arc<Instant>>,
    /// No more records are taken. Holds the error, if that is why.
    pub stopping: Option<Option<Error>>,
    /// When reads since the last check took place, and the position before each.
    unconfirmed: VecDeque<(Instant, i64)>,
    /// Appends that wait for a check.
    held: VecDeque<Append>,
}

impl PartitionReader {
    pub fn new(claim: Claim, until: Option<i64>, cutter: Cutter) -> PartitionReader {
        PartitionReader {
            position: claim.next,
            claim,
            until,
            flush_at: None,
            cutter,
            opened: None,
            stopping: None,
            unconfirmed: VecDeque::new(),
            held: VecDeque::new(),
        }
    }

    /// Moves the position forward. `read_at` is a time after Kafka gave the news.
    pub fn pass_to(&mut self, offset: i64, read_at: Instant) {
        let offset = offset.min(self.until.unwrap_or(i64::MAX));
        if offset > self.position {
            if self.unconfirmed.back().is_none_or(|(at, _)| *at != read_at) {
                self.unconfirmed.push_back((read_at, self.position));
            }
            self.position = offset;
        }
        if self.until == Some(self.position) {
            self.stopping.get_or_insert(None);
        }
    }

    pub fn take(&mut self, record: &RecordRef, read_at: Instant, tools: &Tools) -> Result<()> {
        let wanted = (self.position..self.until.unwrap_or(i64::MAX)).contains(&record.offset);
        self.pass_to(record.offset + 1, read_at);
        if wanted {
            self.cutter.push(record, tools.recipe);
            self.note_opening(tools);
            self.advance(Urgency::Arrival, Cause::Size, tools)?;
        }
        Ok(())
    }

    fn note_opening(&mut self, tools: &Tools) {
        if self.opened.is_none() && !self.cutter.is_empty() {
            let began = self.opened.insert(Arc::new(Instant::now()));
            tools.monitor.lock().segments.push(Arc::downgrade(began));
        }
    }

    /// `cause` is for a segment that closes before it is full.
    pub fn advance(&mut self, urgency: Urgency, cause: Cause, tools: &Tools) -> Result<()> {
        while let Some(cut) = self.cutter.advance(urgency, tools.recipe, tools.decoder)? {
            let mut observed = tools.monitor.lock();
            *observed.counters.rollovers.entry(if cut.full { Cause::Size } else { cause }).or_default() += 1;
            observed.counters.rows += cut.counts;
            drop(observed);
            let next = if self.cutter.is_empty() { self.position } else { cut.built.summary.last_offset + 1 };
            let build = Arc::new(Build::new(&cut.recipe, cut.counts, tools.decoder));
            let append = Append::segment(self.claim, next, cut, build, self.opened.take());
            self.hold(append);
            self.note_opening(tools);
        }
        Ok(())
    }

    /// Commits progress past transaction markers and compacted offsets, when there is no segment to carry it.
    pub fn pass_markers(&mut self) {
        if self.cutter.is_empty() && self.position > self.claim.next {
            self.hold(Append::empty(self.claim, self.position));
        }
    }

    fn hold(&mut self, append: Append) {
        self.claim.next = append.next;
        self.held.push_back(append);
    }

    pub fn is_confirmed(&self) -> bool {
        self.unconfirmed.is_empty()
    }

    /// A check that began `at` found the same topic.
    pub fn confirm(&mut self, at: Instant) {
        self.unconfirmed.retain(|(read_at, _)| *read_at > at);
    }

    /// Forgets all that no check has confirmed. Appends that were confirmed must have been [released](Self::release).
    pub fn drop_unconfirmed(&mut self) -> Result<()> {
        let Some((_, confirmed)) = std::mem::take(&mut self.unconfirmed).pop_front() else { return Ok(()) };
        self.cutter.truncate(confirmed)?;
        self.position = confirmed;
        if let Some(first) = std::mem::take(&mut self.held).pop_front() {
            // A closed segment goes whole, and the open one came after it.
            (self.position, self.claim) = (first.claim.next, first.claim);
        }
        self.opened.take_if(|_| self.cutter.is_empty());
        Ok(())
    }

    /// The appends that are confirmed, in order.
    pub fn release(&mut self) -> impl Iterator<Item = Event> {
        let confirmed = self.unconfirmed.front().map_or(i64::MAX, |(_, position)| *position);
        std::iter::from_fn(move || {
            self.held.pop_front_if(|append| append.next <= confirmed).map(|append| Event::Append(append.into()))
        })
    }
}
