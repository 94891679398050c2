//! Lists an archive's receipts, and checks them against public keys.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

use super::from_ledgers::{self, Stated};
use super::receipt::Receipt;
use crate::archive::{Archive, FoundTable, RequestState, StoredReceipt};
use crate::error::Result;
use crate::support::signing::PublicKey;

/// Each narrows the choice.
#[derive(Default)]
pub struct Choice {
    pub table: Option<String>,
    pub file: Option<String>,
    pub task: Option<String>,
    pub since: Option<jiff::Timestamp>,
}

impl Choice {
    fn has_task(&self, tasks: &str) -> bool {
        self.task
            .as_ref()
            .is_none_or(|task| tasks.split(", ").any(|own| own == task))
    }

    fn has(&self, receipt: &Receipt) -> bool {
        self.has_task(&receipt.task)
            && self.file.as_ref().is_none_or(|file| *file == receipt.file)
            && self
                .table
                .as_ref()
                .is_none_or(|name| receipt.tables.iter().any(|table| table.table == *name))
            && self
                .since
                .is_none_or(|since| receipt.time().is_none_or(|time| time >= since))
    }
}

struct Filed {
    stored: StoredReceipt,
    /// None if it is not a receipt.
    receipt: Option<Receipt>,
}

pub struct Audit {
    choice: Choice,
    stated: Vec<Stated>,
    filed: Vec<Filed>,
}

impl Audit {
    pub async fn read(archive: &Archive, tables: &[FoundTable], choice: Choice) -> Result<Audit> {
        let stated = from_ledgers::read(tables, |entry| {
            choice
                .file
                .as_ref()
                .is_none_or(|file| *file == entry.file.uri)
        })
        .await?;
        let stored = archive
            .signed_receipts()
            .await?
            .into_iter()
            .filter(|stored| choice.has_task(&stored.task));
        let filed = stored
            .map(|stored| Filed {
                receipt: serde_json::from_slice(&stored.bytes).ok(),
                stored,
            })
            .collect();
        Ok(Audit {
            choice,
            stated,
            filed,
        })
    }

    fn is_chosen(&self, filed: &Filed) -> bool {
        filed
            .receipt
            .as_ref()
            .is_none_or(|receipt| self.choice.has(receipt))
    }

    /// What only the ledgers state.
    fn unsigned(&self) -> impl Iterator<Item = &Stated> {
        let is_filed = |stated: &Stated| {
            let place = self
                .filed
                .binary_search_by_key(&(&stated.receipt.task, stated.signed_as), |filed| {
                    (&filed.stored.task, Some(filed.stored.number))
                });
            place.is_ok_and(|at| {
                self.filed[at].receipt.as_ref().is_some_and(|signed| {
                    signed.is_for_the_request_of(&stated.receipt)
                        && signed.counts_agree_with(&stated.receipt)
                })
            })
        };
        self.stated
            .iter()
            .filter(move |stated| self.choice.has(&stated.receipt) && !is_filed(stated))
    }

    /// Oldest first, with the requests that have no receipt.
    pub fn receipts(&self) -> Vec<Receipt> {
        let signed = self
            .filed
            .iter()
            .filter(|filed| self.is_chosen(filed))
            .filter_map(|filed| filed.receipt.clone());
        let mut receipts: Vec<Receipt> = signed
            .chain(self.unsigned().map(|stated| stated.receipt.clone()))
            .collect();
        receipts.sort_by_cached_key(|receipt| {
            receipt
                .processed_at
                .as_ref()
                .unwrap_or(&receipt.first_seen_at)
                .parse::<jiff::Timestamp>()
                .ok()
        });
        receipts
    }

    /// Nothing only if every chosen receipt is there, and is as one of the keys signed it.
    pub fn problems(&self, keys: &[PublicKey]) -> Vec<String> {
        let (mut known, mut named) = (BTreeMap::<_, BTreeSet<&String>>::new(), BTreeSet::new());
        for Stated {
            receipt,
            signed_as,
            first_seen,
            ..
        } in &self.stated
        {
            known
                .entry((&receipt.task, &receipt.file, &receipt.modified_at))
                .or_default()
                .extend(first_seen);
            named.extend(
                signed_as
                    .filter(|_| self.choice.has(receipt))
                    .map(|number| (&receipt.task, number)),
            );
        }
        // An edit must not take a receipt out of the choice, so the ledgers choose too.
        let is_checked = |filed: &&Filed| {
            self.is_chosen(filed) || named.contains(&(&filed.stored.task, filed.stored.number))
        };
        let mut problems = Vec::new();
        for filed in self.filed.iter().filter(is_checked) {
            let is_foreign = filed.receipt.as_ref().is_some_and(|receipt| {
                let times = known.get(&(&receipt.task, &receipt.file, &receipt.modified_at));
                // One table alone may have seen it later.
                !times.is_some_and(|times| {
                    self.choice.table.is_some() || times.contains(&receipt.first_seen_at)
                })
            });
            let fault = filed
                .fault(keys)
                .or(is_foreign.then_some("is for a request that no table of this archive knows"));
            problems.extend(fault.map(|fault| {
                format!(
                    "receipt {} of the task `{}` {fault}",
                    filed.stored.number, filed.stored.task
                )
            }));
        }
        for Stated {
            receipt, signed_as, ..
        } in self
            .unsigned()
            .filter(|stated| stated.receipt.state == RequestState::Processed)
        {
            let (task, file) = (&receipt.task, receipt.file.escape_debug());
            problems.push(match signed_as {
                Some(number) => format!("receipt {number} of the task `{task}`, for {file}, is missing"),
                None => format!("the receipt of the task `{task}` for {file} is not signed, or has changed since it was"),
            });
        }
        problems.extend(self.gaps());
        problems
    }

    /// A missing receipt could have been for any file or table, and of any time after the one before it.
    fn gaps(&self) -> Vec<String> {
        let (mut last, mut gaps) = (BTreeMap::new(), Vec::new());
        for Filed {
            stored: StoredReceipt { task, number, .. },
            receipt,
        } in &self.filed
        {
            let before = last.insert(task, *number);
            let is_recent = |since| {
                receipt
                    .as_ref()
                    .and_then(Receipt::time)
                    .is_none_or(|time| time >= since)
            };
            let first_missing = before.map_or(1, |before: u64| before.saturating_add(1));
            if first_missing < *number
                && self
                    .choice
                    .since
                    .is_none_or(|since| before.is_some() && is_recent(since))
            {
                gaps.push(format!("the task `{task}` has no receipt {first_missing}, and goes on with {number}: some are missing"));
            }
        }
        gaps
    }
}

impl Filed {
    fn fault(&self, keys: &[PublicKey]) -> Option<&'static str> {
        let Some(receipt) = &self.receipt else {
            return Some("cannot be read");
        };
        let Some(signed) = &receipt.signed else {
            return Some("is not signed");
        };
        let [payload, signature] = [&signed.payload, &signed.signature]
            .map(|text| BASE64_STANDARD.decode(text).unwrap_or_default());
        let mut shown: Json = serde_json::from_slice(&self.stored.bytes).unwrap_or_default();
        shown.as_object_mut().map(|fields| fields.remove("signed"));
        if !keys.iter().any(|key| key.has_signed(&payload, &signature)) {
            Some("is not signed by any of these keys, or has been edited")
        } else if serde_json::from_slice::<Json>(&payload).ok() != Some(shown) {
            Some("has been edited: it disagrees with its signed payload")
        } else {
            ((&receipt.task, receipt.number) != (&self.stored.task, Some(self.stored.number)))
                .then_some("is a copy of another receipt")
        }
    }
}
