//! Takes a batch of requests through every table: erase, wait for the backup, erase the rest, sweep, and judge.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::advice;
use super::objections::Case;
use super::request::{Combine, Request};
use super::state::Waiting;
use super::steps::{OpenRequest, TableWork};
use super::survey::{Survey, SurveyedTable};
use super::task::Purge;
use crate::archive::{EndOffsets, Head, LedgerEntry, Rescan, Transition};
use crate::engine::share::Share;
use crate::error::Result;
use crate::support::clock::now_millis;
use crate::support::units::MIB;

/// How long to wait for a pod that `HEAD` says is following a table. It may be at work elsewhere, be committing its
/// last segments, or have been killed.
const STREAMING_PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(250);
const TABLES_AT_ONCE: usize = 12;
/// Each scan has its own index of the requests, and its own row groups in memory. So only these go side by side.
const FEW_ROWS: usize = 10_000;
const SMALL_TABLE: u64 = 4 * MIB;
const SHORT_LISTING: u64 = 2000;

pub struct Batch<'a> {
    purge: &'a Purge,
    survey: &'a Survey,
    /// By their position in the survey.
    requests: &'a BTreeMap<usize, Arc<Request>>,
    pub tables: Vec<TableWork>,
}

impl<'a> Batch<'a> {
    /// Every ticket is raised before any scan, so that the backups work meanwhile.
    pub async fn open(
        purge: &'a Purge,
        survey: &'a Survey,
        requests: &'a BTreeMap<usize, Arc<Request>>,
    ) -> Result<Batch<'a>> {
        let rescan = if purge.reads_clock() {
            Rescan::Everything
        } else {
            Rescan::NewSegments
        };
        let mut tables: Vec<TableWork> = survey
            .tables
            .iter()
            .map(|table| work_in(table, requests))
            .collect();
        tables.retain(|work| !work.open.is_empty());
        by_weight(tables.iter_mut(), has_short_listing, |work| {
            work.take(rescan)
        })
        .await?;
        Ok(Batch {
            purge,
            survey,
            requests,
            tables,
        })
    }

    pub async fn plan(&mut self, shares: u32) -> Result<()> {
        let sound = self.tables.iter_mut().filter(|work| work.failure.is_none());
        by_weight(sound, is_small, |work| work.plan(shares)).await
    }

    /// The files for which nothing may be erased yet.
    fn held(&self) -> BTreeSet<usize> {
        let cases = Case::of_each(self.requests, self.survey, &self.tables);
        cases
            .iter()
            .filter(|(_, case)| case.is_held())
            .map(|(file, _)| *file)
            .collect()
    }

    pub async fn erase(&mut self, only: Option<Share>) -> Result<()> {
        let (held, purge) = (&self.held(), self.purge);
        let has_few_rows = self
            .requests
            .values()
            .map(|request| request.row_count())
            .sum::<usize>()
            <= FEW_ROWS;
        let sound = self.tables.iter_mut().filter(|work| work.failure.is_none());
        by_weight(
            sound,
            |head| has_few_rows && is_small(head),
            |work| purge.erase_in(work, only, held),
        )
        .await
    }

    /// Up to each table's `head`.
    async fn catch_up(&mut self) -> Result<()> {
        self.plan(1).await?;
        self.erase(None).await?;
        // A pass that was held back, or planned by another pod, ends below the head.
        if !self.behind().is_empty() {
            self.plan(1).await?;
            self.erase(None).await?;
        }
        Ok(())
    }

    fn behind(&self) -> Vec<String> {
        let held = self.held();
        self.tables
            .iter()
            .filter(|work| work.is_behind(&held))
            .map(|work| work.target.name().to_owned())
            .collect()
    }

    /// A dry run waits for no backup, and has nothing to sweep.
    pub async fn dry_run(&mut self) -> Result<()> {
        self.catch_up().await?;
        self.settle().await
    }

    /// Gives the backups that have not answered. The requests are settled only if there are none.
    pub async fn complete(&mut self, patience: Duration) -> Result<Vec<Waiting>> {
        self.catch_up().await?;
        let mut waiting = self.await_backups(patience).await?;
        // Asked after the answers: a backup makes its new topics' tables before it answers for any.
        let known: BTreeSet<&str> = self
            .survey
            .tables
            .iter()
            .map(|table| table.target.name())
            .collect();
        let tables = self.purge.tables().await?;
        let names = tables.iter().map(|found| found.table.name.clone());
        waiting.extend(names.filter(|name| !known.contains(&name[..])));
        self.catch_up().await?;
        waiting.extend(self.behind());
        let mut waiting: Vec<Waiting> = waiting.into_iter().map(Waiting::Topic).collect();
        waiting.extend(
            self.purge
                .lacks_a_backup(&tables)
                .then_some(Waiting::AnyTopic),
        );
        if waiting.is_empty() {
            let mut unswept: BTreeSet<usize> = (0..self.tables.len()).collect();
            while !unswept.is_empty() {
                let covered: Vec<u64> = self
                    .tables
                    .iter()
                    .map(|work| work.head.segments.next_id())
                    .collect();
                let due = self
                    .tables
                    .iter_mut()
                    .enumerate()
                    .filter(|(at, work)| unswept.contains(at) && work.failure.is_none());
                by_weight(
                    due.map(|(_, work)| work),
                    has_short_listing,
                    TableWork::sweep,
                )
                .await?;
                // A merge has moved records past the scan in these.
                unswept.retain(|at| self.tables[*at].head.segments.next_id() != covered[*at]);
                if !unswept.is_empty() {
                    self.catch_up().await?;
                }
            }
            self.settle().await?;
            self.purge.sign(self.survey, &mut self.tables).await?;
        }
        Ok(waiting)
    }

    /// Leaves each table's `head` at one that has the answer, if it came.
    async fn await_backups(&mut self, patience: Duration) -> Result<Vec<String>> {
        let (began, signal) = (Instant::now(), &self.purge.archive.signal);
        let waits: Vec<_> = self
            .tables
            .iter_mut()
            .map(|work| await_backup(work, began, patience))
            .collect();
        let silent: Vec<Option<String>> = stream::iter(waits)
            .buffered(TABLES_AT_ONCE)
            .try_collect()
            .await?;
        // The pod that raised the ticket may have died before it said so.
        Ok(silent
            .into_iter()
            .flatten()
            .inspect(|table| signal.note_change(table))
            .collect())
    }

    /// Fails the requests that anything speaks against, and gives the others their receipts.
    async fn settle(&mut self) -> Result<()> {
        for work in self.tables.iter_mut().filter(|work| work.failure.is_none()) {
            work.encrypted = work.target.schemas(&work.head).await?.encrypted_fields();
        }
        let cases = Case::of_each(self.requests, self.survey, &self.tables);
        let undecodable = cases.values().map(Case::undecodable).max().unwrap_or(0);
        let objections = cases
            .iter()
            .filter_map(|(file, case)| Some((*file, case, case.objection(&self.purge.settings)?)));
        let reasons = advice::explain(objections.collect(), self.purge.effect()).await?;
        let seen: BTreeMap<usize, BTreeSet<usize>> = cases
            .iter()
            .map(|(file, case)| (*file, case.seen_fields()))
            .collect();
        for (file, reason) in &reasons {
            self.purge
                .fail(&self.requests[file].version, reason.clone());
        }
        self.purge.change(|state| {
            state.undecodable = state.undecodable.max(undecodable);
            for seen in cases.values().flat_map(|case| &case.evidence) {
                for (path, records) in seen.entry.doubts.traces() {
                    let known = state
                        .traces
                        .entry(seen.work.target.name().into())
                        .or_default()
                        .entry(path.clone())
                        .or_default();
                    *known = *records.max(known);
                }
            }
        });
        let (reasons, seen) = (&reasons, &seen);
        let mut settlements = Vec::new();
        for work in &mut self.tables {
            let (covered, end_offsets, at) = (
                work.head.segments.next_id(),
                end_offsets(&work.head),
                now_millis(),
            );
            let settle = move |_, open: &OpenRequest| {
                if reasons.contains_key(&open.file) {
                    return Some(Transition::Fail);
                } else if open.is_outrun {
                    return None;
                }
                // A name that no table has shown may be a key, from a file with no header.
                let missing = seen[&open.file].iter().filter(|field| {
                    open.entry
                        .fields
                        .get(**field)
                        .is_some_and(|state| !state.is_found())
                });
                let missing_fields = missing
                    .map(|field| open.request.fields[*field].clone())
                    .collect();
                Some(Transition::Process {
                    covered,
                    at,
                    end_offsets: end_offsets.clone(),
                    missing_fields,
                })
            };
            settlements.push(work.advance(settle));
        }
        together(settlements).await
    }
}

impl Purge {
    async fn erase_in(
        &self,
        work: &mut TableWork,
        only: Option<Share>,
        held: &BTreeSet<usize>,
    ) -> Result<()> {
        let target = work.target.clone();
        work.erase(only, held, &|head| self.note_tally(&target, head))
            .await
    }
}

fn is_small(head: &Head) -> bool {
    head.bytes <= SMALL_TABLE
}

fn has_short_listing(head: &Head) -> bool {
    head.segment_count() <= SHORT_LISTING
}

/// Takes a step in each table: side by side where it needs little memory, and then in the others in turn.
fn by_weight<'w, F: Future<Output = Result<()>> + Send + 'w>(
    tables: impl Iterator<Item = &'w mut TableWork>,
    is_light: impl Fn(&Head) -> bool,
    step: impl Fn(&'w mut TableWork) -> F,
) -> BoxFuture<'w, Result<()>> {
    let (light, heavy): (Vec<_>, Vec<_>) = tables.partition(|work| is_light(&work.head));
    let [light, heavy] = [light, heavy].map(|tables| Vec::from_iter(tables.into_iter().map(&step)));
    Box::pin(async {
        together(light).await?;
        for step in heavy {
            step.await?;
        }
        Ok(())
    })
}

/// One step for each of several tables, which mostly waits for the store.
async fn together<T>(steps: Vec<impl Future<Output = Result<T>>>) -> Result<()> {
    stream::iter(steps)
        .buffer_unordered(TABLES_AT_ONCE)
        .try_for_each(|_| async { Ok(()) })
        .await
}

/// Gives the table's name if its Backup has not answered.
async fn await_backup(
    work: &mut TableWork,
    began: Instant,
    patience: Duration,
) -> Result<Option<String>> {
    let (target, ticket) = (
        &work.target,
        work.open.iter().filter_map(|open| open.entry.ticket).max(),
    );
    loop {
        work.head = target.table.existing_head().await?;
        let may_answer = work.head.is_streaming() && began.elapsed() < STREAMING_PATIENCE;
        let expected = target.has_backup || may_answer;
        if !expected || ticket.is_none_or(|ticket| work.head.has_answered(ticket)) {
            return Ok(None);
        } else if !may_answer && began.elapsed() >= patience {
            return Ok(Some(target.name().into()));
        }
        target.check_running()?;
        tokio::time::sleep(POLL).await;
    }
}

fn work_in(table: &SurveyedTable, requests: &BTreeMap<usize, Arc<Request>>) -> TableWork {
    let open = |(file, request): (&usize, &Arc<Request>)| {
        let todo = table.todo.get(file)?;
        let mut entry = LedgerEntry::clone(&todo.entry);
        if todo.id.is_none() {
            (entry.rows_skipped, entry.first_seen_at) = (request.rows_skipped, now_millis());
        }
        // Whichever matcher gave that receipt, a file of one row shows which row matched.
        if todo.erased_before && request.row_count() == 1 && request.rules.combine == Combine::All {
            entry.doubts.explain(&[0].into());
        }
        Some(OpenRequest {
            file: *file,
            request: request.clone(),
            id: todo.id,
            entry,
            is_outrun: false,
        })
    };
    TableWork {
        target: table.target.clone(),
        open: requests.iter().filter_map(open).collect(),
        head: table.head.clone(),
        failure: None,
        matched: BTreeMap::new(),
        shared: 0,
        encrypted: BTreeSet::new(),
    }
}

fn end_offsets(head: &Head) -> EndOffsets {
    let ends = head.generations.iter().map(|generation| {
        generation
            .partitions
            .iter()
            .map(|partition| partition.next)
            .collect()
    });
    EndOffsets(Arc::new(ends.collect()))
}
