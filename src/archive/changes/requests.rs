//! Recording the progress of purge requests in the ledger. Taking one on is what raises a ticket.

use crate::archive::commit::Landed;
use crate::archive::ledger::{LedgerEntry, Transition};
use crate::archive::paged::Numbered;
use crate::archive::table::ArchiveTable;
use crate::archive::transaction::{Prefetch, Transaction};
use crate::error::Result;

pub enum RequestRef {
    /// Its id in the ledger.
    Stored(u64),
    New(Box<LedgerEntry>),
}

pub struct RequestChange {
    pub request: RequestRef,
    /// With none, the entry is only read.
    pub transition: Option<Transition>,
}

impl ArchiveTable {
    /// Makes the transitions in one commit, and gives the entries. Each has its precondition in `ledger/machine.rs`.
    pub async fn advance_requests(
        &self,
        changes: &[RequestChange],
    ) -> Result<Landed<Vec<Numbered<LedgerEntry>>>> {
        self.commit(&prefetch_of(changes), |transaction| {
            advance(transaction, changes)
        })
        .await
    }

    /// Also raises the sweep number, like [`ArchiveTable::raise_sweep_number`].
    pub(in crate::archive) async fn begin_erasure_sweep(
        &self,
        changes: &[RequestChange],
    ) -> Result<Landed<Vec<Numbered<LedgerEntry>>>> {
        let begin = |transaction: &mut Transaction| {
            transaction.head.sweep_number += 1;
            advance(transaction, changes)
        };
        self.commit(&prefetch_of(changes), begin).await
    }
}

fn prefetch_of(changes: &[RequestChange]) -> Prefetch {
    let stored = changes.iter().filter_map(|change| match change.request {
        RequestRef::Stored(id) => Some(id),
        RequestRef::New(_) => None,
    });
    Prefetch {
        ledger: stored.collect(),
        ..Prefetch::default()
    }
}

fn advance(
    transaction: &mut Transaction,
    changes: &[RequestChange],
) -> Result<Vec<Numbered<LedgerEntry>>> {
    let (next_ticket, mut entries) = (transaction.head.ticket + 1, Vec::new());
    for RequestChange {
        request,
        transition,
    } in changes
    {
        let id = match request {
            RequestRef::Stored(id) => *id,
            RequestRef::New(entry) => transaction.add_request((**entry).clone()),
        };
        let item = transaction.update_request(id, |entry| {
            transition
                .iter()
                .for_each(|transition| entry.apply(transition, next_ticket))
        })?;
        transaction.head.ticket = transaction.head.ticket.max(item.ticket.unwrap_or(0));
        entries.push(Numbered { id, item });
    }
    Ok(entries)
}
