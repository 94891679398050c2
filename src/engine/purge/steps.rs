//! The steps that a batch of requests goes through in one table.
//!
//! Each ends in a transition that the ledger records, so any pod can go on from where another was killed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::erase::Hits;
use super::judging::Scan;
use super::matching::{Matcher, PlacedRequest};
use super::placing::Search;
use super::request::{Combine, Request};
use super::target::{Effect, Target};
use super::traces::{Tracer, is_traceable};
use crate::archive::{
    FieldState, Head, Landed, LedgerEntry, Numbered, Pass, Placement, Purpose, RequestChange,
    RequestRef, Rescan, Tracing, Transition,
};
use crate::engine::share::Share;
use crate::error::{Error, ErrorKind, Result};

/// A request, and its ledger entry in one table as last seen.
pub struct OpenRequest {
    /// Its position in the survey.
    pub file: usize,
    pub request: Arc<Request>,
    /// None until the entry is stored, which in a dry run is never.
    pub id: Option<u64>,
    pub entry: LedgerEntry,
    /// Its scan was not done when this pod's sweep began. What another pod erases for it later, that sweep has missed.
    pub is_outrun: bool,
}

pub struct TableWork {
    pub target: Arc<Target>,
    pub open: Vec<OpenRequest>,
    pub head: Arc<Head>,
    /// Why nothing can be called erased here.
    pub failure: Option<Error>,
    /// For a dry run: the offsets that would go or change, by segment id.
    pub matched: BTreeMap<u64, Hits>,
    /// How many of those matched in an element of a list.
    pub shared: u64,
    /// The names of the fields that producers encrypt, once it is time to judge.
    pub encrypted: BTreeSet<String>,
}

impl OpenRequest {
    fn unplaced(&self) -> impl Iterator<Item = &str> {
        let fields = self.request.fields.iter().zip(&self.entry.fields);
        fields
            .filter(|(_, state)| {
                !state.is_found() || state.places().iter().any(|place| !place.seen)
            })
            .map(|(name, _)| name.as_str())
    }

    fn change(&self, transition: Option<Transition>) -> RequestChange {
        let request = self.id.map_or_else(
            || RequestRef::New(self.entry.clone().into()),
            RequestRef::Stored,
        );
        RequestChange {
            request,
            transition,
        }
    }

    /// What to do about the segments that `search` looked at, which have shown these of the paths to redact.
    fn plan(&self, search: &Search, redacted_paths: &BTreeSet<String>, pass: Pass) -> Transition {
        let request = &self.request;
        let place = |(name, state): (&String, &FieldState)| match state {
            FieldState::Found(places) => search.confirm(places),
            FieldState::Ambiguous => FieldState::Ambiguous,
            FieldState::Unseen | FieldState::Obscured => match search.state_of(name) {
                FieldState::Unseen
                    if request.rules.combine == Combine::Any
                        && search.unreadable([&name[..]].into_iter()).records() > 0 =>
                {
                    FieldState::Obscured
                }
                FieldState::Unseen => state.clone(),
                found => found,
            },
        };
        let fields: Vec<FieldState> = request
            .fields
            .iter()
            .zip(&self.entry.fields)
            .map(place)
            .collect();
        let has_fields = match request.predicate {
            Some(_) => fields.iter().any(FieldState::is_found),
            None => request
                .tests()
                .iter()
                .any(|test| test.iter().all(|field| fields[*field].is_found())),
        };
        let can_redact = *redacted_paths == search.target.meaning.redacted_paths;
        let least_tracing = if has_fields {
            Tracing::Everywhere
        } else {
            Tracing::Unmatchable
        };
        let purpose = Purpose {
            matches: has_fields && can_redact,
            traces: self.entry.tracing >= least_tracing
                && (can_redact || !has_fields)
                && is_traceable(request),
        };
        let missing = request
            .fields
            .iter()
            .zip(&fields)
            .filter(|(_, state)| !has_fields && !state.is_found());
        let doubts = search.unreadable(missing.map(|(name, _)| name.as_str()));
        Transition::Plan {
            from: self.entry.scanned_below,
            placement: Placement {
                fields,
                redacted_paths: redacted_paths.clone(),
                purpose,
                doubts,
            },
            pass,
        }
    }
}

impl TableWork {
    /// Makes the transitions in one commit, and refreshes the copies. Gives the head that has them.
    pub async fn advance(
        &mut self,
        transition: impl Fn(usize, &OpenRequest) -> Option<Transition>,
    ) -> Result<Arc<Head>> {
        let changes: Vec<RequestChange> = self
            .open
            .iter()
            .enumerate()
            .map(|(at, open)| open.change(transition(at, open)))
            .collect();
        if self.target.effect == Effect::DryRun {
            for (open, change) in self.open.iter_mut().zip(changes) {
                change
                    .transition
                    .iter()
                    .for_each(|transition| open.entry.apply(transition, 0));
            }
            return Ok(self.head.clone());
        }
        let landed = self.target.table.advance_requests(&changes).await?;
        for (open, Numbered { id, item }) in self.open.iter_mut().zip(landed.output) {
            (open.id, open.entry) = (Some(id), item);
        }
        Ok(landed.head)
    }

    /// Raises one ticket for the requests that need it.
    pub async fn take(&mut self, rescan: Rescan) -> Result<()> {
        let checked = match self.target.effect {
            Effect::Erase => self.target.table.adopt_forgotten().await,
            Effect::DryRun => self.target.table.check_not_behind().await,
        };
        match checked {
            Err(error) if error.is(ErrorKind::Damaged) => self.failure = Some(error),
            other => other?,
        }
        let at = self.target.run.started_at;
        self.head = self
            .advance(|_, open| {
                Some(Transition::Take {
                    field_count: open.request.fields.len(),
                    rescan,
                    at,
                })
            })
            .await?;
        Ok(())
    }

    /// Undecodable records and traces stay, and would be counted again in a merged segment.
    async fn recount_merged(&mut self) -> Result<()> {
        let counted_below = |open: &OpenRequest| {
            open.entry
                .doubts
                .has_counts()
                .then_some(open.entry.scanned_below)
        };
        let Some(from) = self
            .open
            .iter()
            .filter_map(counted_below)
            .min()
            .filter(|_| self.head.merges > 0)
        else {
            return Ok(());
        };
        let merged = self
            .target
            .table
            .segments(&self.head, from..self.head.segments.next_id(), |live| {
                live.segment.merges > 0
            })
            .await?;
        let Some(last) = merged.last() else {
            return Ok(());
        };
        let recount = |_, open: &OpenRequest| {
            counted_below(open)
                .filter(|from| *from <= last.id)
                .map(|from| Transition::Recount { from })
        };
        self.advance(recount).await.map(drop)
    }

    /// Finds the fields that are not placed yet, and sets each request a pass over the segments up to `head`.
    pub async fn plan(&mut self, shares: u32) -> Result<()> {
        let (target, below) = (self.target.clone(), self.head.segments.next_id());
        let needs_plan =
            |open: &OpenRequest| open.entry.pass.is_none() && open.entry.scanned_below <= below;
        self.recount_merged().await?;
        let mut names = BTreeMap::<u64, BTreeSet<&str>>::new();
        for open in self.open.iter().filter(|open| needs_plan(open)) {
            names
                .entry(open.entry.scanned_below)
                .or_default()
                .extend(open.unplaced());
        }
        let known = self
            .open
            .iter()
            .flat_map(|open| open.entry.redacted_paths.iter().cloned())
            .collect();
        let mut searches = BTreeMap::new();
        for (from, names) in names {
            let redacted_paths = target
                .search_redactions(&known, &self.head, from..below)
                .await?;
            searches.insert(
                from,
                (
                    target.search(&names, &self.head, from..below).await?,
                    redacted_paths,
                ),
            );
        }
        let pass = Pass {
            below,
            shares,
            done: BTreeSet::new(),
        };
        let plan = |_, open: &OpenRequest| {
            let (search, redacted_paths) = searches
                .get(&open.entry.scanned_below)
                .filter(|_| needs_plan(open))?;
            Some(open.plan(search, redacted_paths, pass.clone()))
        };
        self.advance(plan).await.map(drop)
    }

    /// Does the shares of each pass that are not done: only `only`, or all of them. The files that are `held` wait.
    pub async fn erase(
        &mut self,
        only: Option<Share>,
        held: &BTreeSet<usize>,
        committed: &(dyn Fn(&Head) + Sync),
    ) -> Result<()> {
        let mut passes = BTreeMap::<(u64, Pass), Vec<usize>>::new();
        for (position, OpenRequest { entry, file, .. }) in self.open.iter().enumerate() {
            if let Some(pass) = entry.pass.as_ref().filter(|_| !held.contains(file)) {
                passes
                    .entry((entry.scanned_below, pass.clone()))
                    .or_default()
                    .push(position);
            }
        }
        for ((from, pass), members) in passes {
            let is_mine = |index: &u32| {
                !pass.done.contains(index)
                    && only.is_none_or(|share| share.contains((*index).into()))
            };
            let shares: BTreeSet<u32> = (0..pass.shares).filter(is_mine).collect();
            // A dry run makes one pass, over all that the head had, whichever ids a merge gives that meanwhile.
            let (head, end) = match self.target.effect {
                Effect::Erase => (self.target.table.existing_head().await?, pass.below),
                Effect::DryRun => (self.head.clone(), u64::MAX),
            };
            let in_share = |id: u64| shares.contains(&((id % u64::from(pass.shares)) as u32));
            let segments = self
                .target
                .table
                .segments(&head, from..end, |live| in_share(live.id))
                .await?;
            let scanned = self
                .scan_for(&members, &head)
                .await?
                .run(segments, committed)
                .await?;
            self.open
                .iter()
                .try_for_each(|open| open.request.check_read())?;
            for (id, hits) in scanned.matched {
                match self.matched.get_mut(&id) {
                    Some(known) => known.offsets.extend(hits.offsets),
                    None => drop(self.matched.insert(id, hits)),
                }
            }
            self.shared += scanned.shared;
            if scanned.damage.is_some() {
                self.failure = scanned.damage;
                continue;
            }
            let done = |at: usize, _: &OpenRequest| {
                let doubts = scanned
                    .doubts
                    .get(&members.binary_search(&at).ok()?)
                    .cloned()
                    .unwrap_or_default();
                Some(Transition::Scanned {
                    from,
                    pass: pass.clone(),
                    shares: shares.clone(),
                    doubts,
                })
            };
            self.advance(done).await?;
        }
        Ok(())
    }

    async fn scan_for(&self, members: &[usize], head: &Arc<Head>) -> Result<Scan> {
        let members: Vec<&OpenRequest> = members.iter().map(|at| &self.open[*at]).collect();
        let placed: Vec<_> = members
            .iter()
            .map(|open| PlacedRequest {
                request: &open.request,
                fields: &open.entry.fields,
                limit: open.entry.limit.as_ref(),
                purpose: open.entry.purpose,
            })
            .collect();
        let (matcher, entries) = (
            Matcher::new(&placed)?,
            members.iter().filter_map(|open| open.id).collect(),
        );
        Ok(Scan {
            target: self.target.clone(),
            schemas: self.target.schemas(head).await?,
            matcher,
            tracer: Tracer::new(&placed),
            entries,
        })
    }

    /// Whether some request has yet to be scanned for in a segment of `head`.
    pub fn is_behind(&self, held: &BTreeSet<usize>) -> bool {
        let is_behind = |open: &OpenRequest| {
            !held.contains(&open.file)
                && open.entry.state.is_open()
                && open.entry.scanned_below < self.head.segments.next_id()
        };
        self.failure.is_none() && self.open.iter().any(is_behind)
    }

    /// If records were merged past the scan before it began, `head` is then one that the requests are behind. Anything
    /// that is merged later comes from segments that have been scanned.
    pub async fn sweep(&mut self) -> Result<()> {
        let covered = self.head.segments.next_id();
        let changes: Vec<_> = self
            .open
            .iter()
            .map(|open| open.change(Some(Transition::Sweep { covered })))
            .collect();
        match self.target.table.sweep_for_erasure(&changes).await {
            Err(error) if matches!(error.kind, ErrorKind::StorageRefused | ErrorKind::Damaged) => {
                self.failure = Some(error.at(
                    "replaced objects are still there (is deleting denied, or Object Lock on?)",
                ));
                Ok(())
            }
            swept => {
                let Landed {
                    output: entries,
                    head,
                } = swept?;
                for (open, entry) in self.open.iter_mut().zip(entries) {
                    open.is_outrun = entry.item.scanned_below < covered;
                }
                if head.merged_below > covered {
                    self.head = head;
                }
                Ok(())
            }
        }
    }
}
