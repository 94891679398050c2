//! One table that a purge erases from, and the steps that a request goes through there.
//!
//! Each step is recorded in the table's ledger, so any pod can go on from where another was killed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::RunInfo;
use super::erase::Scan;
use super::fields::{Search, Sightings};
use super::matcher::Matcher;
use super::request::Request;
use crate::archive::{ArchiveTable, Head, LedgerEntry, Needs, Pass, RequestState, Transaction};
use crate::clock::now_millis;
use crate::engine::Share;
use crate::error::{Error, Result};
use crate::spool::Spool;
use crate::table::decode::Decoder;
use crate::table::{DataType, Projection};
use crate::text::fingerprint;

#[derive(Clone)]
pub struct Target {
    pub table: Arc<ArchiveTable>,
    pub run: Arc<RunInfo>,
    pub projection: Arc<Projection>,
    pub decoder: Decoder,
    pub spool: Arc<Spool>,
    /// Paths by field name, in lower case.
    pub mappings: BTreeMap<String, String>,
    /// Paths that earlier requests found in the records, which may all be erased since.
    pub confirmed_paths: Arc<BTreeSet<String>>,
    /// Whether a Backup of it exists, which must answer before a request is complete.
    pub has_backup: bool,
}

/// A request, and its ledger entry in one table as last seen.
pub struct Open<'a> {
    pub request: &'a Request,
    pub id: u64,
    pub entry: LedgerEntry,
}

fn needs(open: &[Open]) -> Needs {
    Needs { ledger: open.iter().map(|open| open.id).collect(), ..Needs::default() }
}

impl Target {
    pub fn check_running(&self) -> Result<()> {
        if self.run.stop.is_cancelled() { Err(Error::interrupted()) } else { Ok(()) }
    }

    pub fn tally_key(&self) -> String {
        format!("purge/{}", self.run.task)
    }

    pub fn mappings_digest(&self) -> String {
        if self.mappings.is_empty() { String::new() } else { fingerprint(&self.mappings) }
    }

    pub fn known_names(&self) -> Vec<String> {
        let columns = self.projection.visible().iter().map(|derivation| derivation.column.name.clone());
        columns.chain(self.confirmed_paths.iter().cloned()).chain(["_key".into()]).collect()
    }

    /// The name to look for in this table.
    pub fn mapped<'a>(&'a self, field: &'a String) -> &'a String {
        self.mappings.get(&field.to_lowercase()).unwrap_or(field)
    }

    pub fn data_type(&self, field: &String) -> Option<DataType> {
        let name = self.mapped(field);
        let alike =
            || self.projection.visible().iter().find(|derivation| derivation.column.name.eq_ignore_ascii_case(name));
        self.projection.column(name).or_else(alike).map(|derivation| derivation.column.data_type)
    }

    /// Takes the requests on, each with its ledger id if it has one, and raises a ticket for those that are new.
    pub async fn open<'a>(
        &self,
        requests: &[(&'a Request, Option<u64>)],
        from_start: bool,
    ) -> Result<(Vec<Open<'a>>, Arc<Head>)> {
        let needs = Needs { ledger: requests.iter().filter_map(|(_, id)| *id).collect(), ..Needs::default() };
        let open_all = |transaction: &mut Transaction| {
            let ticket = transaction.head.ticket + 1;
            let mut opened = Vec::new();
            for (request, id) in requests {
                let id = id.unwrap_or_else(|| transaction.add_request(self.new_entry(request)));
                let entry = transaction.update_request(id, |entry| self.take(entry, request, ticket, from_start))?;
                transaction.head.ticket = transaction.head.ticket.max(entry.ticket);
                opened.push(Open { request, id, entry });
            }
            Ok(opened)
        };
        self.table.commit(&needs, open_all).await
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

    fn take(&self, entry: &mut LedgerEntry, request: &Request, ticket: u64, from_start: bool) {
        if entry.state == RequestState::Processing {
            return;
        }
        if entry.state == RequestState::Failed || from_start {
            (entry.scanned_below, entry.undecodable_records, entry.paths) = (0, 0, vec![None; request.fields.len()]);
            entry.ambiguous_field = None;
        }
        // Applying a processed request to later data does not make the backup close its segments each time.
        entry.ticket = if entry.state == RequestState::Failed { ticket } else { 0 };
        (entry.state, entry.pass, entry.taken_at) = (RequestState::Processing, None, self.run.started_at);
    }

    /// Finds the fields that are not placed yet, and sets each request a pass over the segments up to `head`.
    pub async fn plan(
        &self,
        open: &mut [Open<'_>],
        head: &Arc<Head>,
        shares: u32,
        sightings: &mut Sightings,
    ) -> Result<()> {
        let below = head.segments.next_id();
        let unplaced = |open: &Open| -> Vec<String> {
            let fields = open.request.fields.iter().zip(&open.entry.paths);
            fields.filter(|(_, path)| path.is_none()).map(|(field, _)| self.mapped(field).clone()).collect()
        };
        let mut names = BTreeMap::<u64, BTreeSet<String>>::new();
        for open in open.iter().filter(|open| open.entry.pass.is_none()) {
            names.entry(open.entry.scanned_below).or_default().extend(unplaced(open));
        }
        let mut searches = BTreeMap::new();
        for (from, names) in names {
            searches.insert(from, self.search(names, head, from..below, sightings).await?);
        }
        self.update(open, |request, entry| {
            let unplanned = entry.state == RequestState::Processing && entry.pass.is_none();
            if let Some(search) = searches.get(&entry.scanned_below).filter(|_| unplanned) {
                self.place(request, entry, search, Pass { below, shares, done: BTreeSet::new() });
            }
        })
        .await
    }

    fn place(&self, request: &Request, entry: &mut LedgerEntry, search: &Search, pass: Pass) {
        let before = entry.paths.clone();
        for (field, path) in request.fields.iter().zip(&mut entry.paths) {
            *path = path.take().or_else(|| search.found.get(self.mapped(field)).cloned());
        }
        let ambiguous = request.fields.iter().position(|field| search.ambiguous.contains(self.mapped(field)));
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
        open: &mut [Open<'_>],
        only: Option<Share>,
        committed: &(dyn Fn(&Head) + Sync),
    ) -> Result<Option<Error>> {
        let mut passes = BTreeMap::<(u64, Pass), Vec<usize>>::new();
        for (position, Open { entry, .. }) in open.iter().enumerate() {
            entry
                .pass
                .iter()
                .for_each(|pass| passes.entry((entry.scanned_below, pass.clone())).or_default().push(position));
        }
        let mut damage = None;
        for ((from, pass), members) in passes {
            let mine =
                |index: &u32| !pass.done.contains(index) && only.is_none_or(|share| share.contains((*index).into()));
            let shares: BTreeSet<u32> = (0..pass.shares).filter(mine).collect();
            let head = self.table.existing_head().await?;
            let in_share = |id: u64| shares.contains(&((id % u64::from(pass.shares)) as u32));
            let segments = self.table.segments(&head, from..pass.below, |live| in_share(live.id)).await?;
            let requests: Vec<_> = members.iter().map(|at| (open[*at].request, &open[*at].entry.paths[..])).collect();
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
                .map(|(n, at)| (&open[*at].request.version, scanned.undecodable.get(&n).copied()))
                .collect();
            self.update(open, |request, entry| {
                let same_pass = entry
                    .pass
                    .as_mut()
                    .filter(|now| (entry.scanned_below, now.below, now.shares) == (from, pass.below, pass.shares));
                let Some((now, undecodable)) = same_pass.zip(counts.get(&request.version)) else { return };
                // Another pod may have done the same shares meanwhile.
                entry.undecodable_records += undecodable.filter(|_| !shares.is_subset(&now.done)).unwrap_or(0);
                now.done.extend(&shares);
                if now.done.len() == now.shares as usize {
                    (entry.scanned_below, entry.pass) = (pass.below, None);
                }
            })
            .await?;
        }
        Ok(damage)
    }

    /// The backup may have saved schemas since this target was made.
    pub async fn with_schemas_of(&self, head: &Arc<Head>) -> Result<Arc<Target>> {
        let current = head.schema_ids.iter().all(|id| self.decoder.knows(*id));
        Ok(Arc::new(Target {
            decoder: if current { self.decoder.clone() } else { self.table.decoder(head).await? },
            ..self.clone()
        }))
    }

    /// Fails those of these entries that are being processed.
    pub async fn close(&self, ledger: BTreeSet<u64>) -> Result<()> {
        let needs = Needs { ledger, ..Needs::default() };
        let close = |entry: &mut LedgerEntry| {
            if entry.state == RequestState::Processing {
                entry.state = RequestState::Failed;
            }
        };
        let close_all = |transaction: &mut Transaction| {
            needs.ledger.iter().try_for_each(|id| transaction.update_request(*id, close).map(drop))
        };
        if needs.ledger.is_empty() { Ok(()) } else { self.table.commit(&needs, close_all).await.map(drop) }
    }

    /// Changes the entries in one commit, and refreshes the copies.
    pub async fn update(
        &self,
        open: &mut [Open<'_>],
        change: impl Fn(&Request, &mut LedgerEntry) + Sync,
    ) -> Result<()> {
        let change_all = |transaction: &mut Transaction| {
            open.iter()
                .map(|open| transaction.update_request(open.id, |entry| change(open.request, entry)))
                .collect::<Result<Vec<_>>>()
        };
        let (entries, _) = self.table.commit(&needs(open), change_all).await?;
        open.iter_mut().zip(entries).for_each(|(open, entry)| open.entry = entry);
        Ok(())
    }
}
