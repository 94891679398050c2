//! One partition's records on their way from Kafka into closed segments.
//!
//! Kafka gives records by topic name. Only a check of the topic's id, begun after a record was read, shows that it is
//! not from a newer topic of that name. So what this gives out waits for such a check.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::archive::{Append, BuildInfo, Claim};
use crate::engine::backup::control::{Backlog, Ending, Event, PendingAppend};
use crate::engine::backup::monitor::{Monitor, News, Uncommitted};
use crate::engine::backup::state::Rollover;
use crate::error::Result;
use crate::segment::{CutTrigger, Cutter, Recipe};
use crate::table::RecordRef;
use crate::table::decode::Decoder;

/// How long a stopping backup waits for Kafka to confirm its last records. The next pod reads them again otherwise.
const LAST_CONFIRMATION: Duration = Duration::from_secs(5);

/// What cutting a segment needs, besides the partition.
pub struct CutContext<'a> {
    pub recipe: &'a Arc<Recipe>,
    pub decoder: &'a Decoder,
    pub monitor: &'a Monitor,
    pub backlog: &'a Backlog,
}

/// The circumstances in which the reader tends its partitions.
pub struct Round {
    /// Whether it is also time for what is done only now and then.
    pub is_tick: bool,
    /// How long ago the backup was asked to stop.
    pub stopping_for: Option<Duration>,
    pub segment_timeout: Duration,
}

/// When the open segment's first record was written.
struct Opened {
    at: Instant,
    uncommitted: Uncommitted,
}

/// Reads that no check has confirmed yet.
struct UnconfirmedRead {
    at: Instant,
    position_before: i64,
}

struct EpochStart {
    offset: i64,
    leader_epoch: Option<i32>,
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
    opened: Option<Opened>,
    /// None while it is being read.
    pub ending: Option<Ending>,
    /// Where each leader epoch began among the records that are not handed over.
    epochs: Vec<EpochStart>,
    unconfirmed: VecDeque<UnconfirmedRead>,
    /// Appends that wait for a check.
    held: VecDeque<PendingAppend>,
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
            ending: None,
            epochs: Vec::new(),
            unconfirmed: VecDeque::new(),
            held: VecDeque::new(),
        }
    }

    /// Moves the position forward. `read_at` is a time after Kafka gave the news.
    pub fn pass_to(&mut self, offset: i64, read_at: Instant) {
        let offset = offset.min(self.until.unwrap_or(i64::MAX));
        if offset > self.position {
            if self
                .unconfirmed
                .back()
                .is_none_or(|read| read.at != read_at)
            {
                self.unconfirmed.push_back(UnconfirmedRead {
                    at: read_at,
                    position_before: self.position,
                });
            }
            self.position = offset;
        }
        if self.until == Some(self.position) {
            self.stop();
        }
    }

    pub fn take(
        &mut self,
        record: &RecordRef,
        leader_epoch: Option<i32>,
        read_at: Instant,
        context: &CutContext,
    ) -> Result<()> {
        // Reading began at the last segment's end, and there was no record between that and the position.
        if record.offset < self.position {
            self.ending = Some(Ending::Cut(Some(record.offset)));
            return Ok(());
        }
        let wanted = (self.position..self.until.unwrap_or(i64::MAX)).contains(&record.offset);
        self.pass_to(record.offset + 1, read_at);
        if wanted {
            if self
                .epochs
                .last()
                .is_none_or(|last| last.leader_epoch != leader_epoch)
            {
                self.epochs.push(EpochStart {
                    offset: record.offset,
                    leader_epoch,
                });
            }
            self.cutter.push(record, context.recipe);
            self.note_opening(context);
            self.advance(CutTrigger::Arrival, Rollover::Size, context)?;
        }
        Ok(())
    }

    fn note_opening(&mut self, context: &CutContext) {
        if self.opened.is_none() && !self.cutter.is_empty() {
            self.opened = Some(Opened {
                at: Instant::now(),
                uncommitted: context.monitor.segment_opened(),
            });
        }
    }

    /// `cause` is for a segment that closes before it is full.
    pub fn advance(
        &mut self,
        trigger: CutTrigger,
        cause: Rollover,
        context: &CutContext,
    ) -> Result<()> {
        while let Some(cut) = self
            .cutter
            .advance(trigger, context.recipe, context.decoder)?
        {
            let cause = if cut.full { Rollover::Size } else { cause };
            context.monitor.tell(News::Closed {
                cause,
                rows: cut.counts,
            });
            let next = if self.cutter.is_empty() {
                self.position
            } else {
                cut.built.summary.last_offset + 1
            };
            let build = Arc::new(BuildInfo::new(&cut.recipe, cut.counts, context.decoder));
            let _uncommitted = self.opened.take().map(|opened| opened.uncommitted);
            let begun = self
                .epochs
                .partition_point(|epoch| epoch.offset <= cut.built.summary.last_offset);
            self.epochs.drain(..begun.saturating_sub(1));
            let mut append = Append::of_segment(self.claim, next, cut, build);
            append.leader_epoch = self.epochs.first().and_then(|epoch| epoch.leader_epoch);
            self.hold(PendingAppend {
                append,
                _in_backlog: Some(context.backlog.clone()),
                _uncommitted,
            });
            self.note_opening(context);
        }
        Ok(())
    }

    /// Commits progress past transaction markers and compacted offsets, when there is no segment to carry it.
    fn pass_markers(&mut self) {
        if self.cutter.is_empty() && self.position > self.claim.next {
            let append = Append::empty(self.claim, self.position);
            self.hold(PendingAppend {
                append,
                _in_backlog: None,
                _uncommitted: None,
            });
        }
    }

    fn hold(&mut self, pending: PendingAppend) {
        self.claim = pending.append.claim_after();
        self.held.push_back(pending);
    }

    pub fn is_reading(&self) -> bool {
        self.ending.is_none()
    }

    /// Takes no more records. A failure that came first is kept.
    pub fn stop(&mut self) {
        self.ending.get_or_insert(Ending::Stopped);
    }

    /// Closes the open segment if its time has come. Gives whether the partition has ended.
    pub fn tend(&mut self, round: &Round, context: &CutContext) -> Result<bool> {
        if round
            .stopping_for
            .is_some_and(|waited| waited > LAST_CONFIRMATION)
        {
            self.drop_unconfirmed()?;
        }
        let ends = (round.stopping_for.is_some() || !self.is_reading()) && self.is_confirmed();
        let flushes = self
            .flush_at
            .take_if(|offset| self.position >= *offset)
            .is_some()
            || ends;
        let age = self.opened.as_ref().map(|opened| opened.at.elapsed());
        if age.is_some_and(|age| age >= round.segment_timeout) {
            self.advance(CutTrigger::Close, Rollover::Timeout, context)?;
        } else if flushes {
            self.advance(CutTrigger::Close, Rollover::Flush, context)?;
        } else if round.is_tick {
            self.advance(CutTrigger::Tick, Rollover::Size, context)?;
        }
        if flushes || round.is_tick {
            self.pass_markers();
        }
        Ok(ends)
    }

    pub fn is_confirmed(&self) -> bool {
        self.unconfirmed.is_empty()
    }

    /// A check that began `at` found the same topic.
    pub fn confirm(&mut self, at: Instant) {
        self.unconfirmed.retain(|read| read.at > at);
    }

    /// Forgets all that no check has confirmed. Appends that were confirmed must have been [released](Self::release).
    pub fn drop_unconfirmed(&mut self) -> Result<()> {
        let Some(UnconfirmedRead {
            position_before: confirmed,
            ..
        }) = std::mem::take(&mut self.unconfirmed).pop_front()
        else {
            return Ok(());
        };
        self.cutter.truncate(confirmed)?;
        self.position = confirmed;
        if let Some(first) = std::mem::take(&mut self.held).pop_front() {
            // A closed segment goes whole, and the open one came after it.
            (self.position, self.claim) = (first.append.claim.next, first.append.claim);
        }
        self.opened.take_if(|_| self.cutter.is_empty());
        Ok(())
    }

    /// The appends that are confirmed, in order.
    pub fn release(&mut self) -> impl Iterator<Item = Event> {
        let confirmed = self
            .unconfirmed
            .front()
            .map_or(i64::MAX, |read| read.position_before);
        std::iter::from_fn(move || {
            self.held
                .pop_front_if(|held| held.append.next <= confirmed)
                .map(|held| Event::Append(held.into()))
        })
    }
}
