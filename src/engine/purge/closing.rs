//! Closes the ledger entries that no batch will finish.

use std::collections::{BTreeMap, BTreeSet};

use super::history::Outdated;
use super::survey::{Survey, SurveyedTable};
use crate::archive::{FileVersion, Numbered, RequestChange, RequestRef, Transition};
use crate::error::Result;

impl Survey {
    /// Closes the entries of files that were taken on earlier, and cannot be read any more.
    pub async fn close_failed(&self, failed: &BTreeMap<FileVersion, String>) -> Result<()> {
        for table in &self.tables {
            let stuck = table
                .todo
                .values()
                .filter(|todo| todo.entry.state.is_open() && failed.contains_key(&todo.entry.file));
            table
                .close(stuck.filter_map(|todo| todo.id), Transition::Fail)
                .await?;
        }
        Ok(())
    }

    /// Mends what the entries say of requests that the task has since dropped, or treats otherwise.
    pub async fn update_entries(&self) -> Result<()> {
        let mut tags = BTreeMap::new();
        for table in &self.tables {
            table.target.table.sweep_digests(&table.head).await?;
            let mut change = |Numbered { id, item }: &Numbered<Outdated>| RequestChange {
                request: RequestRef::Stored(*id),
                transition: Some(match item {
                    Outdated::Persistence(now) => Transition::Persist(*now),
                    Outdated::Tag(version) => Transition::Retag(
                        tags.entry(version.clone())
                            .or_insert_with(|| format!("{:x}", fastrand::u64(..)))
                            .clone(),
                    ),
                }),
            };
            let changes: Vec<_> = table.outdated.iter().map(&mut change).collect();
            if !changes.is_empty() {
                table.target.table.advance_requests(&changes).await?;
            }
        }
        Ok(())
    }

    /// Withdraws the entries that no file will take up, or Restores would wait for them for ever. Gives the URIs that
    /// went away in the middle of their work, and have no newer version either.
    pub async fn withdraw_abandoned(&self) -> Result<BTreeSet<String>> {
        let mut uris = BTreeSet::new();
        for table in &self.tables {
            table
                .close(
                    table.abandoned.iter().map(|entry| entry.id),
                    Transition::Withdraw,
                )
                .await?;
            let open = table
                .abandoned
                .iter()
                .filter(|entry| entry.item.state.is_open());
            uris.extend(open.map(|entry| entry.item.file.uri.clone()));
        }
        for file in &self.files {
            uris.remove(&file.version.uri);
        }
        Ok(uris)
    }
}

impl SurveyedTable {
    async fn close(&self, ids: impl Iterator<Item = u64>, transition: Transition) -> Result<()> {
        let changes: Vec<_> = ids
            .map(|id| RequestChange {
                request: RequestRef::Stored(id),
                transition: Some(transition.clone()),
            })
            .collect();
        if !changes.is_empty() {
            self.target.table.advance_requests(&changes).await?;
        }
        Ok(())
    }
}
