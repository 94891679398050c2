//! Signs the receipts that a batch has just earned.

use std::collections::BTreeMap;

use super::from_ledgers::{self, Stated};
use super::receipt::Receipt;
use crate::archive::{FoundTable, RequestState, Shelf, Transition};
use crate::engine::purge::steps::{OpenRequest, TableWork};
use crate::engine::purge::survey::Survey;
use crate::engine::purge::task::Purge;
use crate::error::Result;

impl Purge {
    /// A pod that dies before the ledgers say so leaves the file outstanding, and the next run checks it and signs.
    pub(in crate::engine::purge) async fn sign(
        &self,
        survey: &Survey,
        batch: &mut [TableWork],
    ) -> Result<()> {
        let is_due = |open: &&OpenRequest| {
            open.entry.state == RequestState::Processed && !open.entry.is_signed()
        };
        let due: BTreeMap<_, _> = batch
            .iter()
            .flat_map(|work| &work.open)
            .filter(is_due)
            .map(|open| (open.entry.file.clone(), open.request.digest.clone()))
            .collect();
        let (Some(key), false) = (&self.settings.signing_key, due.is_empty()) else {
            return Ok(());
        };
        let (task, mut tables) = (&self.run.task, Vec::new());
        for table in survey
            .tables
            .iter()
            .map(|surveyed| surveyed.target.table.clone())
        {
            tables.extend(table.head().await?.map(|head| FoundTable { table, head }));
        }
        // The ledgers remember a number whose receipt has been deleted, so that the gap stays.
        let mut last = self
            .archive
            .last_document_number(Shelf::Receipts, task)
            .await?
            .max(survey.last_signed);
        let mut numbers = BTreeMap::new();
        let stated = from_ledgers::read(&tables, |entry| {
            entry.task == *task && due.contains_key(&entry.file)
        })
        .await?;
        for Stated {
            version, receipt, ..
        } in stated
            .into_iter()
            .filter(|stated| stated.receipt.state == RequestState::Processed)
        {
            let write = |number| {
                let mut receipt = Receipt {
                    number: Some(number),
                    request_digest: due[&version].clone(),
                    ..receipt.clone()
                };
                receipt.signed = Some(key.seal(&receipt)?);
                Ok(serde_json::to_vec_pretty(&receipt)
                    .unwrap_or_default()
                    .into())
            };
            last = self
                .archive
                .add_document(Shelf::Receipts, task, last, write)
                .await?;
            numbers.insert(version, last);
        }
        for work in batch {
            work.advance(|_, open| {
                numbers
                    .get(&open.entry.file)
                    .copied()
                    .map(Transition::Signed)
            })
            .await?;
        }
        Ok(())
    }
}
