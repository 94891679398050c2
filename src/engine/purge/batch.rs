//! Takes a batch of requests through every table: erase, wait for the backup, erase the rest, sweep, and judge.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::erase::Scan;
use super::fields::ObservedFields;
use super::matcher::Matcher;
use super::request::Request;
use super::steps::OpenRequest;
use super::survey::{Survey, SurveyedTable};
use super::task::Purge;
use super::verdict::{Evidence, Judge};
use crate::archive::{FileVersion, Head, Landed, RequestState, Rescan};
use crate::engine::share::Share;
use crate::error::{Error, ErrorKind, Result};
use crate::support::clock::now_millis;

/// How long to wait for a pod that is following a table although no Backup of it is known. It is usually one that
/// is committing its last segments, or one that was killed.
const UNKNOWN_BACKUP_PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(250);

/// The requests of one batch, by their position in the survey.
pub struct Batch<'a> {
    pub purge: &'a Purge,
    pub survey: &'a Survey,
    pub requests: &'a BTreeMap<usize, Request>,
    pub observed: ObservedFields,
}

pub struct TableWork<'a> {
    table: &'a SurveyedTable,
    open: Vec<OpenRequest<'a>>,
    head: Arc<Head>,
    /// Why nothing can be called erased here.
    failure: Option<Error>,
}

impl<'a> Batch<'a> {
    fn judge(&self) -> Judge<'_> {
        Judge {
            purge: self.purge,
            survey: self.survey,
            requests: self.requests,
            observed: &self.observed,
        }
    }

    fn requests_for(&self, table: &SurveyedTable) -> Vec<(&'a Request, Option<u64>)> {
        self.requests
            .iter()
            .filter_map(|(at, request)| Some((request, *table.todo.get(at)?)))
            .collect()
    }

    /// Every ticket is raised before any scan, so that the backups work meanwhile.
    pub async fn open(&self) -> Result<Vec<TableWork<'a>>> {
        let mut all = Vec::new();
        for table in &self.survey.tables {
            let requests = self.requests_for(table);
            if !requests.is_empty() {
                let rescan = if self.purge.reads_clock() {
                    Rescan::Everything
                } else {
                    Rescan::NewSegments
                };
                let Landed { output: open, head } = table.target.open(&requests, rescan).await?;
                all.push(TableWork {
                    table,
                    open,
                    head,
                    failure: None,
                });
            }
        }
        Ok(all)
    }

    pub async fn plan(&mut self, all: &mut [TableWork<'_>], shares: u32) -> Result<()> {
        for work in all.iter_mut().filter(|work| work.failure.is_none()) {
            let target = work.table.target.with_schemas_of(&work.head).await?;
            target
                .plan(&mut work.open, &work.head, shares, &mut self.observed)
                .await?;
        }
        Ok(())
    }

    pub async fn erase(&self, all: &mut [TableWork<'_>], only: Option<Share>) -> Result<()> {
        for work in all.iter_mut().filter(|work| work.failure.is_none()) {
            let target = &work.table.target;
            work.failure = target
                .erase(&mut work.open, only, &|head| {
                    self.purge.note_tally(target, head)
                })
                .await?;
        }
        Ok(())
    }

    /// Gives the tables whose backups have not answered. The requests are settled only if there are none.
    pub async fn complete(
        &mut self,
        all: &mut [TableWork<'_>],
        patience: Duration,
    ) -> Result<Vec<String>> {
        self.plan(all, 1).await?;
        self.erase(all, None).await?;
        let mut waiting = self.await_backups(all, patience).await?;
        // Asked after the answers: a backup makes its new topics' tables before it answers for any.
        let known: BTreeSet<&String> = self
            .survey
            .tables
            .iter()
            .map(|table| &table.target.table.name)
            .collect();
        waiting.extend(
            self.purge
                .tables()
                .await?
                .into_iter()
                .map(|found| found.table.name.clone())
                .filter(|name| !known.contains(name)),
        );
        self.plan(all, 1).await?;
        self.erase(all, None).await?;
        let behind = |work: &&TableWork| {
            work.failure.is_none()
                && work.open.iter().any(|open| {
                    open.entry.state == RequestState::Processing
                        && open.entry.scanned_below < work.head.segments.next_id()
                })
        };
        waiting.extend(
            all.iter()
                .filter(behind)
                .map(|work| work.table.target.table.name.clone()),
        );
        if waiting.is_empty() {
            for work in all.iter_mut() {
                match work.table.target.table.sweep_for_erasure().await {
                    Err(error)
                        if matches!(error.kind, ErrorKind::StorageRefused | ErrorKind::Damaged) =>
                    {
                        work.failure =
                            Some(error.at("replaced objects are still there (is deleting denied, or Object Lock on?)"));
                    }
                    swept => swept?,
                }
            }
            self.look_again(all).await?;
            self.settle(all).await?;
        }
        Ok(waiting)
    }

    /// Leaves each table's `head` at one that has the answer, if it came.
    async fn await_backups(
        &self,
        all: &mut [TableWork<'_>],
        patience: Duration,
    ) -> Result<Vec<String>> {
        let (began, mut waiting) = (Instant::now(), Vec::new());
        for work in all {
            let target = &work.table.target;
            let ticket = work.open.iter().filter_map(|open| open.entry.ticket).max();
            loop {
                work.head = target.table.existing_head().await?;
                let expected = target.has_backup
                    || (work.head.is_streaming() && began.elapsed() < UNKNOWN_BACKUP_PATIENCE);
                if !expected || ticket.is_none_or(|ticket| work.head.has_answered(ticket)) {
                    break;
                } else if target.has_backup && began.elapsed() >= patience {
                    waiting.push(target.table.name.clone());
                    break;
                }
                target.check_running()?;
                tokio::time::sleep(POLL).await;
            }
        }
        Ok(waiting)
    }

    /// The search that missed a field may have been another pod's. What to say of the field depends on what it saw.
    async fn look_again(&mut self, all: &[TableWork<'_>]) -> Result<()> {
        let placed = |open: &OpenRequest| -> Vec<String> {
            open.request
                .fields
                .iter()
                .zip(&open.entry.paths)
                .filter(|(_, path)| path.is_some())
                .map(|(field, _)| field.clone())
                .collect()
        };
        let somewhere: BTreeSet<String> = all
            .iter()
            .flat_map(|work| &work.open)
            .flat_map(placed)
            .collect();
        for work in all {
            let (target, mut names) = (&work.table.target, BTreeSet::new());
            for OpenRequest { request, entry, .. } in &work.open {
                let unplaced = request
                    .fields
                    .iter()
                    .zip(&entry.paths)
                    .filter(|(_, path)| path.is_none())
                    .map(|(field, _)| field);
                let fails = |field: &&String| {
                    !somewhere.contains(*field)
                        || target.mapped(field) != *field
                        || entry.ambiguous_field.is_some()
                };
                names.extend(
                    unplaced
                        .filter(fails)
                        .map(|field| target.mapped(field).clone()),
                );
            }
            names.retain(|name| !self.observed.searched_whole(&target.table.name, name));
            target
                .search(names, &work.head, 0..u64::MAX, &mut self.observed)
                .await?;
        }
        Ok(())
    }

    async fn settle(&self, all: &mut [TableWork<'_>]) -> Result<()> {
        let mut evidence = BTreeMap::<&FileVersion, Vec<Evidence>>::new();
        for work in all.iter() {
            for OpenRequest { request, entry, .. } in &work.open {
                let seen = Evidence {
                    table: work.table,
                    paths: &entry.paths,
                    ambiguous_field: entry.ambiguous_field,
                    undecodable: entry.undecodable_records,
                    failure: work.failure.as_ref(),
                };
                evidence.entry(&request.version).or_default().push(seen);
            }
        }
        let failed = self.judge().judge_all(&evidence);
        for work in all {
            let offsets = |generation: &crate::archive::Generation| {
                generation
                    .partitions
                    .iter()
                    .map(|partition| partition.next)
                    .collect()
            };
            let end_offsets = Arc::new(
                work.head
                    .generations
                    .iter()
                    .map(offsets)
                    .collect::<Vec<_>>(),
            );
            let now = now_millis();
            let covered = work.head.segments.next_id();
            let settle =
                |request: &Request, entry: &mut crate::archive::LedgerEntry| match entry.state {
                    RequestState::Processing if failed.contains(&request.version) => {
                        entry.state = RequestState::Failed
                    }
                    RequestState::Processing if entry.scanned_below >= covered => {
                        (entry.state, entry.processed_at, entry.end_offsets) =
                            (RequestState::Processed, Some(now), end_offsets.clone());
                        let missing = request
                            .fields
                            .iter()
                            .zip(&entry.paths)
                            .filter(|(_, path)| path.is_none());
                        entry.missing_fields = missing.map(|(field, _)| field.clone()).collect();
                    }
                    _ => {}
                };
            work.table.target.update(&mut work.open, settle).await?;
        }
        Ok(())
    }

    /// Adds the table, segment id and offset of each record that would be erased.
    pub async fn dry_run(&mut self, matched: &mut HashSet<(usize, u64, i64)>) -> Result<()> {
        let mut seen = Vec::new();
        for (number, table) in self.survey.tables.iter().enumerate() {
            let (target, requests) = (&table.target, self.requests_for(table));
            let names = requests
                .iter()
                .flat_map(|(request, _)| &request.fields)
                .map(|field| target.mapped(field).clone());
            let search = target
                .search(
                    names.collect(),
                    &table.head,
                    0..u64::MAX,
                    &mut self.observed,
                )
                .await?;
            let place = |request: &Request| {
                request
                    .fields
                    .iter()
                    .map(|field| search.found.get(target.mapped(field)).cloned())
                    .collect::<Vec<_>>()
            };
            let paths: Vec<_> = requests.iter().map(|(request, _)| place(request)).collect();
            let placed: Vec<_> = requests
                .iter()
                .zip(&paths)
                .map(|((request, _), paths)| (*request, &paths[..]))
                .collect();
            let scan = Scan {
                target: Arc::new(target.clone()),
                matcher: Matcher::new(&target.projection, &placed)?,
                entries: None,
            };
            let scanned = scan
                .run(
                    target
                        .table
                        .segments(&table.head, table.scan_from..u64::MAX, |_| true)
                        .await?,
                    &|_| (),
                )
                .await?;
            matched.extend(
                scanned
                    .matched
                    .iter()
                    .map(|(segment, offset)| (number, *segment, *offset)),
            );
            for (at, ((request, _), paths)) in requests.iter().zip(paths).enumerate() {
                let unplaced = paths.contains(&None).then_some(search.undecodable);
                let ambiguous = request
                    .fields
                    .iter()
                    .position(|field| search.ambiguous.contains(target.mapped(field)));
                seen.push((
                    *request,
                    table,
                    paths,
                    ambiguous,
                    scanned
                        .undecodable
                        .get(&at)
                        .copied()
                        .or(unplaced)
                        .unwrap_or(0),
                    scanned.damage.clone(),
                ));
            }
        }
        let mut evidence = BTreeMap::<&FileVersion, Vec<Evidence>>::new();
        for (request, table, paths, ambiguous, undecodable, damage) in &seen {
            evidence
                .entry(&request.version)
                .or_default()
                .push(Evidence {
                    table,
                    paths,
                    ambiguous_field: *ambiguous,
                    undecodable: *undecodable,
                    failure: damage.as_ref(),
                });
        }
        self.judge().judge_all(&evidence);
        Ok(())
    }
}
