//! One look at a table's segments, and the merges that follow from it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use futures::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::keys::Superseded;
use super::output::Output;
use super::plan::{Candidate, groups};
use super::settings::Settings;
use crate::archive::{ArchiveTable, Gap, Head, LiveSegment, Merge, Schemas, TaskRun};
use crate::engine::retention::newest_time;
use crate::error::{Error, ErrorKind, Result};
use crate::segment::Recipe;
use crate::store::Spool;
use crate::support::units::MIB;
use crate::table::Projection;

const OPENED_AHEAD: u64 = 32;
/// For compaction alone, a segment above this size is written again only to lose this part of its records.
const ALWAYS_COMPACTED: u64 = MIB;
const LEAST_COMPACTED_PART: u64 = 10;

/// Is told a table's name and its head, whenever that has changed.
pub type Report = Box<dyn Fn(&str, &Arc<Head>) + Send + Sync>;

/// What stays the same through a task's run.
pub struct Context {
    pub settings: Settings,
    pub run: TaskRun,
    /// When it began, so that it ends though the backup goes on.
    pub now: i64,
    pub spool: Arc<Spool>,
    pub stop: CancellationToken,
    pub report: Report,
}

pub struct Round {
    pub context: Arc<Context>,
    pub table: Arc<ArchiveTable>,
    pub head: Arc<Head>,
    pub projection: Arc<Projection>,
    pub schemas: Schemas,
    pub gaps: Vec<Gap>,
    /// The ids of the segments that could not be read.
    pub damaged: BTreeSet<u64>,
}

/// One partition's segments, by offset, and what to do with them.
pub struct Work {
    pub segments: Vec<LiveSegment>,
    pub groups: Vec<Range<usize>>,
    pub compacts: bool,
}

#[derive(Default)]
pub struct Outcome {
    pub has_committed: bool,
    /// Whether another writer got to a segment first.
    pub was_overtaken: bool,
    pub damage: Vec<(u64, Error)>,
}

impl Work {
    /// The segments that it will read.
    pub fn inputs(&self) -> impl Iterator<Item = &LiveSegment> {
        let all = self.compacts.then_some(0..self.segments.len());
        all.into_iter()
            .chain(self.groups.iter().filter(|_| !self.compacts).cloned())
            .flat_map(|group| &self.segments[group])
    }

    /// Adds a group for each segment that is in none, and needs writing again by itself.
    fn add_singles(&mut self, needs_it: impl Fn(&LiveSegment) -> bool) {
        let grouped: BTreeSet<usize> = self.groups.iter().cloned().flatten().collect();
        let singles = self
            .segments
            .iter()
            .enumerate()
            .filter(|(at, live)| !grouped.contains(at) && needs_it(live));
        self.groups.extend(singles.map(|(at, _)| at..at + 1));
    }
}

fn is_worth_compacting(live: &LiveSegment, dropped: u64) -> bool {
    let summary = &live.segment.summary;
    dropped > 0
        && (summary.bytes <= ALWAYS_COMPACTED || dropped * LEAST_COMPACTED_PART >= summary.rows)
}

impl Round {
    fn is_free(&self, live: &LiveSegment) -> bool {
        self.context
            .settings
            .is_cold(live.segment.created_at, self.context.now)
            && !self.damaged.contains(&live.id)
    }

    fn needs_recompressing(&self, live: &LiveSegment) -> bool {
        self.context
            .settings
            .codec
            .is_some_and(|codec| live.segment.summary.codec != Some(codec))
    }

    /// A restore tells from a gap's neighbours which times were lost, and one segment has one set of schemas.
    fn follows_on(&self, before: &LiveSegment, live: &LiveSegment) -> bool {
        let is_between = |gap: &Gap| {
            (gap.generation, gap.partition) == (live.segment.generation, live.segment.partition)
                && (before.offsets.end..=live.offsets.start).contains(&gap.first_offset)
        };
        [before, live]
            .iter()
            .all(|one| !self.damaged.contains(&one.id))
            && std::ptr::eq(self.schemas.of(before), self.schemas.of(live))
            && !self.gaps.iter().any(is_between)
    }

    pub fn plan(&self, segments: &[LiveSegment], may_compact: bool) -> Work {
        let Context { settings, now, .. } = &*self.context;
        let candidate = |(at, live): (usize, &LiveSegment)| Candidate {
            rows: live.segment.summary.rows,
            bytes: live.segment.summary.bytes,
            merges: live.segment.merges,
            created_at: live.segment.created_at,
            time: newest_time(live, &self.head),
            follows_on: at > 0 && self.follows_on(&segments[at - 1], live),
        };
        let has_old_records = |live: &LiveSegment| {
            let is_compacted = self
                .head
                .generations
                .get(live.segment.generation)
                .is_some_and(|saved| saved.is_compacted());
            is_compacted
                && self.is_free(live)
                && settings
                    .compact_keys_after
                    .is_some_and(|age| live.segment.summary.timestamps.least < now - age)
        };
        let mut work = Work {
            segments: segments.to_vec(),
            groups: groups(
                &Vec::from_iter(segments.iter().enumerate().map(candidate)),
                settings,
                *now,
            ),
            compacts: may_compact && segments.iter().any(has_old_records),
        };
        work.add_singles(|live| self.is_free(live) && self.needs_recompressing(live));
        work
    }

    pub async fn carry_out(&self, mut work: Work) -> Result<Outcome> {
        let (
            Context {
                settings,
                now,
                spool,
                stop,
                ..
            },
            mut outcome,
            mut superseded,
        ) = (&*self.context, Outcome::default(), None);
        if let Some(age) = settings.compact_keys_after.filter(|_| work.compacts) {
            match Superseded::find(&self.table, &work.segments, now - age, spool, stop).await {
                Ok(found) => {
                    work.add_singles(|live| {
                        self.is_free(live) && is_worth_compacting(live, found.count_in(live))
                    });
                    superseded = Some(found);
                }
                Err(error) if error.is(ErrorKind::NotFound) => outcome.was_overtaken = true,
                Err(error) if error.is(ErrorKind::Damaged) => {
                    outcome.damage.push((u64::MAX, error))
                }
                Err(error) => return Err(error),
            }
        }
        for group in work.groups {
            let mut rest = &work.segments[group];
            while !rest.is_empty() {
                let taken = self
                    .merge_some(rest, superseded.as_mut(), &mut outcome)
                    .await?;
                rest = &rest[taken..];
            }
        }
        Ok(outcome)
    }

    /// Makes one segment of the first inputs, and gives how many of them it is done with.
    async fn merge_some(
        &self,
        inputs: &[LiveSegment],
        mut superseded: Option<&mut Superseded>,
        outcome: &mut Outcome,
    ) -> Result<usize> {
        let (
            Context {
                settings,
                spool,
                stop,
                run,
                report,
                ..
            },
            table,
        ) = (&*self.context, &self.table);
        let (decoder, mut output, mut taken) = (self.schemas.of(&inputs[0]), None::<Output>, 0);
        let ahead =
            (settings.target_size / inputs[0].segment.summary.bytes.max(1)).clamp(1, OPENED_AHEAD);
        let mut readers = stream::iter(0..inputs.len())
            .map(|at| table.open_whole(&inputs[at]))
            .buffered(ahead as usize)
            .boxed();
        for live in inputs {
            if let Some(output) = &mut output
                && !output.has_room_for(live, settings.target_size)?
            {
                break;
            }
            let added = async {
                let reader = readers.next().await.ok_or_else(Error::interrupted)??;
                let output = match &mut output {
                    Some(output) => output,
                    None => {
                        let newest = inputs
                            .iter()
                            .rev()
                            .find_map(|live| live.segment.summary.codec);
                        let recipe = Recipe::for_refresh(
                            self.projection.clone(),
                            self.head.version(),
                            settings.codec.or(newest).unwrap_or(reader.layout().codec),
                        )?;
                        output.insert(Output::new(recipe, decoder, spool))
                    }
                };
                output
                    .add(live, &reader, superseded.as_deref_mut(), stop)
                    .await
            };
            if let Err(error) = added.await {
                match table.successor(live, error).await {
                    Err(error) if error.is(ErrorKind::Damaged) => {
                        outcome.damage.push((live.id, error))
                    }
                    successor => outcome.was_overtaken |= successor.map(|_| true)?,
                }
                return Ok(inputs.len());
            }
            taken += 1;
        }
        drop(readers);
        let Some((built, build)) = output.map(Output::finish).transpose()? else {
            return Ok(inputs.len());
        };
        let left = built.as_ref().map_or(0, |built| built.summary.rows);
        if let [only] = &inputs[..taken]
            && !self.needs_recompressing(only)
            && !is_worth_compacting(only, only.segment.summary.rows - left)
        {
            return Ok(taken);
        }
        let merge = Merge {
            inputs: &inputs[..taken],
            listed_in: &self.head,
            built,
            build: build.into(),
            may_take_new_id: std::ptr::eq(
                decoder,
                self.schemas.of(&LiveSegment {
                    id: u64::MAX,
                    ..inputs[0].clone()
                }),
            ),
        };
        match table.merge(&merge, run).await? {
            Some(head) => {
                report(&table.name, &head);
                outcome.has_committed = true;
            }
            None => outcome.was_overtaken = true,
        }
        Ok(taken)
    }

    /// When time alone next changes what there is to do.
    pub fn next_change(&self, segments: &[LiveSegment]) -> i64 {
        let Context { settings, now, .. } = &*self.context;
        let times = |live: &LiveSegment| {
            let (created_at, timestamps) =
                (live.segment.created_at, live.segment.summary.timestamps);
            let ages = settings
                .compact_keys_after
                .into_iter()
                .flat_map(move |age| {
                    // From its oldest record's turn on, more of them may be old at any time.
                    let next = timestamps.least.saturating_add(age).max(now + 1);
                    [
                        next.min(timestamps.most.saturating_add(age)),
                        created_at.saturating_add(age),
                    ]
                });
            [settings.buffer, settings.bucket]
                .map(|wait| created_at.saturating_add(wait))
                .into_iter()
                .chain(ages)
        };
        segments
            .iter()
            .flat_map(times)
            .filter(|time| time > now)
            .min()
            .unwrap_or(i64::MAX)
    }
}
