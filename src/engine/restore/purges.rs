//! Keeps a restore from bringing back people whose erasure has been asked for, and is not done.

use std::sync::Arc;

use crate::archive::{ArchiveTable, Head, LedgerEntry, RequestState};
use crate::error::Result;

/// The request that is furthest behind, as of one state of a table's ledger.
#[derive(Default)]
pub struct Owed {
    seen_in: Arc<Head>,
    /// With the lowest id of a segment that it has yet to cover.
    request: Option<(u64, LedgerEntry)>,
}

impl Owed {
    pub async fn update(&mut self, table: &ArchiveTable, head: &Arc<Head>) -> Result<()> {
        if head.ledger != self.seen_in.ledger {
            let entries = table
                .items(head, |head| &head.ledger, 0..u64::MAX)
                .await?
                .into_iter();
            self.request = entries
                .filter_map(|entry| Some((entry.item.owed_from()?, entry.item)))
                .min_by_key(|(from, _)| *from);
            self.seen_in = head.clone();
        }
        Ok(())
    }

    /// Why the segments up to this id must wait, if they must.
    pub fn obstacle(&self, topic: &str, last_segment: u64) -> Option<String> {
        let (_, entry) = self
            .request
            .as_ref()
            .filter(|(from, _)| *from <= last_segment)?;
        let state = match entry.state {
            RequestState::Failed => {
                "has failed part of the way; mend or remove it, and run the task"
            }
            RequestState::Processed => {
                "is persistent, and has yet to be applied to the newest records; run the task"
            }
            _ => "is in progress",
        };
        Some(format!(
            "a purge of `{topic}` could still erase some of its records: {} of the task `{}` {state}",
            entry.file.uri, entry.task
        ))
    }
}
