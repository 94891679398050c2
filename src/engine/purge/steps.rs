//! The steps that a request goes through in one table.
//!
//! Each step is recorded in the table's ledger, so any pod can go on from where another was killed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::erase::Scan;
use super::fields::{ObservedFields, Search};
use super::matcher::Matcher;
use super::request::Request;
use super::target::Target;
use crate::archive::{
    Head, Landed, LedgerEntry, Numbered, Pass, RequestState, Rescan, WantedRequest,
};
use crate::engine::share::Share;
use crate::error::{Error, Result};
use crate::support::clock::now_millis;

/// A request, and its ledger entry in one table as last seen.
pub struct OpenRequest<'a> {
    pub request: &'a Request,
    pub id: u64,
    pub entry: LedgerEntry,
}

impl Target {
    /// Finds the fields that are not placed yet, and sets each request a pass over the segments up to `head`.
    pub async fn plan(
        &self,
        open: &mut [OpenRequest<'_>],
        head: &Arc<Head>,
        shares: u32,
        observed: &mut ObservedFields,
    ) -> Result<()> {
        let below = head.segments.next_id();
        let unplaced = |open: &OpenRequest| -> Vec<String> {
            let fields = open.request.fields.iter().zip(&open.entry.paths);
            fields
                .filter(|(_, path)| path.is_none())
                .map(|(field, _)| self.mapped(field).clone())
                .collect()
        };
        let mut names = BTreeMap::<u64, BTreeSet<String>>::new();
        for open in open.iter().filter(|open| open.entry.pass.is_none()) {
            names
                .entry(open.entry.scanned_below)
                .or_default()
                .extend(unplaced(open));
        }
        let mut searches = BTreeMap::new();
        for (from, names) in names {
            searches.insert(from, self.search(names, head, from..below, observed).await?);
        }
        self.update(open, |request, entry| {
            let unplanned = entry.state == RequestState::Processing && entry.pass.is_none();
            if let Some(search) = searches.get(&entry.scanned_below).filter(|_| unplanned) {
                self.place(
                    request,
                    entry,
                    search,
                    Pass {
                        below,
                        shares,
                        done: BTreeSet::new(),
                    },
                );
            }
        })
        .await
    }

    fn place(&self, request: &Request, entry: &mut LedgerEntry, search: &Search, pass: Pass) {
        let before = entry.paths.clone();
        for (field, path) in request.fields.iter().zip(&mut entry.paths) {
            *path = path
                .take()
                .or_else(|| search.found.get(self.mapped(field)).cloned());
        }
        let ambiguous = request
            .fields
            .iter()
            .position(|field| search.ambiguous.contains(self.mapped(field)));
        entry.ambiguous_field = entry.ambiguous_field.or(ambiguous);
        let placed = entry.paths.iter().filter(|path| path.is_some()).count();
        if request.predicate.is_some() && entry.paths != before {
            // `IS NULL` also holds for the records from before a field first appeared.
            (entry.scanned_below, entry.undecodable_records) = (0, 0);
        }
        if entry.scanned_below >= pass.below {
            return;
        }
        if placed == entry.paths.len() || (request.predicate.is_some() && placed > 0) {
            entry.pass = Some(pass);
        } else {
            // The search has read these segments whole, and no record that it could read has the fields.
            entry.undecodable_records += search.undecodable;
            entry.scanned_below = pass.below;
        }
    }

    /// Does the shares of each pass that are not done: only `only`, or all of them. Gives the damage that it met.
    pub async fn erase(
        &self,
        open: &mut [OpenRequest<'_>],
        only: Option<Share>,
        committed: &(dyn Fn(&Head) + Sync),
    ) -> Result<Option<Error>> {
        let mut passes = BTreeMap::<(u64, Pass), Vec<usize>>::new();
        for (position, OpenRequest { entry, .. }) in open.iter().enumerate() {
            entry.pass.iter().for_each(|pass| {
                passes
                    .entry((entry.scanned_below, pass.clone()))
                    .or_default()
                    .push(position)
            });
        }
        let mut damage = None;
        for ((from, pass), members) in passes {
            let mine = |index: &u32| {
                !pass.done.contains(index)
                    && only.is_none_or(|share| share.contains((*index).into()))
            };
            let shares: BTreeSet<u32> = (0..pass.shares).filter(mine).collect();
            let head = self.table.existing_head().await?;
            let in_share = |id: u64| shares.contains(&((id % u64::from(pass.shares)) as u32));
            let segments = self
                .table
                .segments(&head, from..pass.below, |live| in_share(live.id))
                .await?;
            let requests: Vec<_> = members
                .iter()
                .map(|at| (open[*at].request, &open[*at].entry.paths[..]))
                .collect();
            let scan = Scan {
                target: self.with_schemas_of(&head).await?,
                matcher: Matcher::new(&self.projection, &requests)?,
                entries: Some(members.iter().map(|at| open[*at].id).collect()),
            };
            let scanned = scan.run(segments, committed).await?;
            if scanned.damage.is_some() {
                damage = scanned.damage;
                continue;
            }
            let counts: BTreeMap<_, _> = members
                .iter()
                .enumerate()
                .map(|(n, at)| {
                    (
                        &open[*at].request.version,
                        scanned.undecodable.get(&n).copied(),
                    )
                })
                .collect();
            self.update(open, |request, entry| {
                let same_pass = entry.pass.as_mut().filter(|now| {
                    (entry.scanned_below, now.below, now.shares) == (from, pass.below, pass.shares)
                });
                let Some((now, undecodable)) = same_pass.zip(counts.get(&request.version)) else {
                    return;
                };
                // Another pod may have done the same shares meanwhile.
                entry.undecodable_records += undecodable
                    .filter(|_| !shares.is_subset(&now.done))
                    .unwrap_or(0);
                now.done.extend(&shares);
                if now.done.len() == now.shares as usize {
                    (entry.scanned_below, entry.pass) = (pass.below, None);
                }
            })
            .await?;
        }
        Ok(damage)
    }

    /// Takes the requests on, each with its ledger id if it has one.
    pub async fn open<'a>(
        &self,
        requests: &[(&'a Request, Option<u64>)],
        rescan: Rescan,
    ) -> Result<Landed<Vec<OpenRequest<'a>>>> {
        let wanted = |(request, id): &(&Request, Option<u64>)| WantedRequest {
            id: *id,
            new_entry: self.new_entry(request),
            field_count: request.fields.len(),
        };
        let wanted: Vec<_> = requests.iter().map(wanted).collect();
        let Landed { output, head } = self
            .table
            .take_requests(&wanted, rescan, self.run.started_at)
            .await?;
        let open = requests
            .iter()
            .zip(output)
            .map(|((request, _), Numbered { id, item })| OpenRequest {
                request,
                id,
                entry: item,
            });
        Ok(Landed {
            output: open.collect(),
            head,
        })
    }

    fn new_entry(&self, request: &Request) -> LedgerEntry {
        LedgerEntry {
            file: request.version.clone(),
            sha256: request.sha256.clone(),
            task: self.run.task.clone(),
            // Like a failed one, it is yet to be scanned from the start.
            state: RequestState::Failed,
            first_seen_at: now_millis(),
            mappings: self.mappings_digest(),
            rows_skipped: request.rows_skipped,
            ..LedgerEntry::default()
        }
    }

    /// Fails those of these entries that are being processed.
    pub async fn close(&self, ids: Vec<u64>) -> Result<()> {
        let close = |_, entry: &mut LedgerEntry| {
            if entry.state == RequestState::Processing {
                entry.state = RequestState::Failed;
            }
        };
        if ids.is_empty() {
            Ok(())
        } else {
            self.table.change_requests(&ids, close).await.map(drop)
        }
    }

    /// Changes the entries in one commit, and refreshes the copies.
    pub async fn update(
        &self,
        open: &mut [OpenRequest<'_>],
        change: impl Fn(&Request, &mut LedgerEntry) + Sync,
    ) -> Result<()> {
        let ids: Vec<u64> = open.iter().map(|open| open.id).collect();
        let entries = self
            .table
            .change_requests(&ids, |at, entry| change(open[at].request, entry))
            .await?;
        open.iter_mut()
            .zip(entries)
            .for_each(|(open, entry)| open.entry = entry);
        Ok(())
    }
}
