//! Merges small segments, recompresses cold ones, and drops superseded records of compacted topics.

mod keys;
mod output;
mod plan;
mod round;
mod settings;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use self::round::Context;
use self::round::{Outcome, Round, Work};
pub use self::settings::Settings;
use super::share::{Share, in_parallel, pods_for};
use crate::archive::{ArchiveTable, FoundTable, Head, LiveSegment, MergeRest, Sweeper};
use crate::error::{Error, ErrorKind, Result};
use crate::support::text::fingerprint;

/// After so many rounds in which others got to segments first, the rest is for the next run.
const MOST_LOST_ROUNDS: u32 = 4;
/// Below this many ids, listing the segments takes too few requests to be worth a note in `HEAD`.
const CHEAP_LISTING: u64 = 512;

/// What a run leaves in one table.
#[derive(Default)]
pub struct Leftovers {
    pub damage: Vec<Error>,
    /// Why replaced objects stay for now.
    pub unswept: Option<Error>,
    /// Whether other work kept it from some of its own.
    pub was_put_off: bool,
}

/// A table's segments, and the work for each partition that has any.
struct Survey {
    round: Arc<Round>,
    segments: Vec<LiveSegment>,
    work: Vec<Work>,
}

impl Context {
    fn is_resting(&self, head: &Head) -> bool {
        head.merge_rest
            .as_ref()
            .is_some_and(|rest| rest.until > self.now && *rest == self.rest(head, rest.until))
    }

    fn rest(&self, head: &Head, until: i64) -> MergeRest {
        let compacted: Vec<bool> = head
            .generations
            .iter()
            .map(|saved| saved.is_compacted())
            .collect();
        MergeRest {
            settings: fingerprint(&(&self.settings, compacted)),
            next_segment: head.segments.next_id(),
            until,
        }
    }

    async fn survey(
        self: &Arc<Self>,
        found: &FoundTable,
        share: Share,
        damaged: &BTreeSet<u64>,
        may_compact: bool,
    ) -> Result<Survey> {
        let FoundTable { table, head } = found.clone();
        let segments = table.all_segments(&head).await?;
        let gaps = table
            .items(&head, |head| &head.gaps, 0..u64::MAX)
            .await?
            .into_iter()
            .map(|gap| gap.item)
            .collect();
        let (projection, schemas) = (head.projection()?, table.schemas(&head).await?);
        let round = Arc::new(Round {
            context: self.clone(),
            table,
            head,
            projection,
            schemas,
            gaps,
            damaged: damaged.clone(),
        });
        let first_share = u64::from(crc32fast::hash(found.table.name.as_bytes()));
        let partitions = segments.chunk_by(|a, b| a.segment.is_beside(&b.segment));
        let own = partitions.filter(|segments| {
            share.contains(first_share + u64::from(segments[0].segment.partition.unsigned_abs()))
        });
        let work = own
            .map(|segments| round.plan(segments, may_compact))
            .filter(|work| work.inputs().next().is_some())
            .collect();
        Ok(Survey {
            round,
            segments,
            work,
        })
    }

    /// A pod takes whole partitions.
    pub async fn pods(self: &Arc<Self>, tables: &[FoundTable], most: u32) -> Result<u32> {
        let (mut partitions, mut segments, mut bytes) = (0, 0, 0);
        for found in tables
            .iter()
            .filter(|found| most > 1 && !self.is_resting(&found.head))
        {
            for work in self
                .survey(found, Share::WHOLE, &BTreeSet::new(), true)
                .await?
                .work
            {
                partitions += 1;
                segments += work.inputs().count() as u64;
                bytes += work
                    .inputs()
                    .map(|live| live.segment.summary.bytes)
                    .sum::<u64>();
            }
        }
        Ok(pods_for(segments, bytes, most.min(partitions)))
    }

    /// Goes on until a new look at the table finds nothing to do.
    pub async fn merge(self: &Arc<Self>, mut found: FoundTable, share: Share) -> Result<Leftovers> {
        let (mut left, mut damaged) = (Leftovers::default(), BTreeSet::new());
        (self.report)(&found.table.name, &found.head);
        if self.is_resting(&found.head) {
            return Ok(left);
        }
        let (mut has_worked, mut has_compacted, mut lost_rounds) = (false, false, 0);
        let Survey {
            round, segments, ..
        } = loop {
            let may_compact = !has_compacted && found.head.open_requests == 0;
            let mut survey = self.survey(&found, share, &damaged, may_compact).await?;
            if survey.work.is_empty() {
                break survey;
            } else if !std::mem::replace(&mut has_worked, true) {
                found.table.check_not_behind().await?;
            }
            let outcome = carry_out(&survey.round, std::mem::take(&mut survey.work)).await?;
            has_compacted |= may_compact && !outcome.was_overtaken;
            lost_rounds += u32::from(outcome.was_overtaken);
            left.was_put_off = lost_rounds == MOST_LOST_ROUNDS;
            let has_news = outcome.has_committed
                || outcome.was_overtaken
                || outcome.damage.iter().any(|(id, _)| !damaged.contains(id));
            for (id, error) in outcome.damage {
                left.damage.extend(damaged.insert(id).then_some(error));
            }
            if !has_news || left.was_put_off {
                break survey;
            }
            found.head = found.table.existing_head().await?;
        };
        let wants_compacting = self.settings.compact_keys_after.is_some()
            && round
                .head
                .generations
                .iter()
                .any(|saved| saved.is_compacted());
        left.was_put_off |= wants_compacting && !has_compacted && round.head.open_requests > 0;
        let is_settled = share.of == 1 && !left.was_put_off && left.damage.is_empty();
        if is_settled && (has_worked || round.head.segments.next_id() > CHEAP_LISTING) {
            found
                .table
                .rest_from_merging(self.rest(&round.head, round.next_change(&segments)))
                .await?;
        }
        if share.of == 1 && (has_worked || round.head.tally(&self.run).merged.inputs > 0) {
            left.unswept = sweep(&found.table).await?;
        }
        Ok(left)
    }
}

async fn carry_out(round: &Arc<Round>, work: Vec<Work>) -> Result<Outcome> {
    let mut all = Outcome::default();
    let start = |work| {
        let round = round.clone();
        async move { round.carry_out(work).await }
    };
    let add = |outcome: Result<Outcome>| {
        let outcome = outcome?;
        all.has_committed |= outcome.has_committed;
        all.was_overtaken |= outcome.was_overtaken;
        all.damage.extend(outcome.damage);
        Ok(())
    };
    in_parallel(work, start, add).await?;
    Ok(all)
}

/// Gives why replaced objects stay for now.
async fn sweep(table: &ArchiveTable) -> Result<Option<Error>> {
    match Sweeper::default().finish(table).await {
        Err(error) if error.is(ErrorKind::Damaged) => Err(error),
        swept => Ok(swept.err()),
    }
}
