//! Taking purge requests on, which raises a ticket, and recording their progress in the ledger.

use crate::archive::commit::Landed;
use crate::archive::ledger::{LedgerEntry, RequestState};
use crate::archive::paged::Numbered;
use crate::archive::table::ArchiveTable;
use crate::archive::transaction::{Prefetch, Transaction};
use crate::error::Result;

/// A request that a run is about to work on.
pub struct WantedRequest {
    /// Its id in the ledger, if it has one.
    pub id: Option<u64>,
    /// What to add if it has none.
    pub new_entry: LedgerEntry,
    pub field_count: usize,
}

/// What to scan for a request that was processed before.
#[derive(Clone, Copy, PartialEq)]
pub enum Rescan {
    NewSegments,
    Everything,
}

impl ArchiveTable {
    /// Marks requests as being processed, and raises one ticket for those that have no receipt. Leaves one that is being
    /// processed as it is.
    pub async fn take_requests(
        &self,
        requests: &[WantedRequest],
        rescan: Rescan,
        taken_at: i64,
    ) -> Result<Landed<Vec<Numbered<LedgerEntry>>>> {
        let prefetch = Prefetch {
            ledger: requests.iter().filter_map(|request| request.id).collect(),
            ..Prefetch::default()
        };
        let take_all = |transaction: &mut Transaction| {
            let ticket = transaction.head.ticket + 1;
            let mut taken = Vec::new();
            for request in requests {
                let id = request
                    .id
                    .unwrap_or_else(|| transaction.add_request(request.new_entry.clone()));
                let item = transaction.update_request(id, |entry| {
                    if entry.state == RequestState::Processing {
                        return;
                    }
                    if entry.state == RequestState::Failed || rescan == Rescan::Everything {
                        (entry.scanned_below, entry.undecodable_records) = (0, 0);
                        (entry.paths, entry.ambiguous_field) =
                            (vec![None; request.field_count], None);
                    }
                    // Applying a processed request to later data does not make the backup close its segments each time.
                    entry.ticket = (entry.state == RequestState::Failed).then_some(ticket);
                    (entry.state, entry.pass, entry.taken_at) =
                        (RequestState::Processing, None, taken_at);
                })?;
                transaction.head.ticket = transaction.head.ticket.max(item.ticket.unwrap_or(0));
                taken.push(Numbered { id, item });
            }
            Ok(taken)
        };
        self.commit(&prefetch, take_all).await
    }

    /// Changes ledger entries and nothing else, and gives them. `change` is given a position in `ids`, and the entry as it
    /// is at the commit, on which it must check its own precondition.
    pub async fn change_requests(
        &self,
        ids: &[u64],
        change: impl Fn(usize, &mut LedgerEntry) + Sync,
    ) -> Result<Vec<LedgerEntry>> {
        let prefetch = Prefetch {
            ledger: ids.iter().copied().collect(),
            ..Prefetch::default()
        };
        let change_all = |transaction: &mut Transaction| {
            let one = |(position, id): (usize, &u64)| {
                transaction.update_request(*id, |entry| change(position, entry))
            };
            ids.iter().enumerate().map(one).collect()
        };
        Ok(self.commit(&prefetch, change_all).await?.output)
    }
}
