//! Signed receipts and drills' reports, which belong to the archive and not to a table. Each is one object that never changes.

use std::collections::BTreeSet;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::root::Archive;
use crate::error::{Error, Result, failure};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
const TRIES: u32 = 20;

#[derive(Clone, Copy)]
pub enum Shelf {
    Receipts,
    Drills,
}

impl Shelf {
    /// No table can have such a name.
    fn folder(self) -> &'static str {
        match self {
            Shelf::Receipts => "~archive/receipts/",
            Shelf::Drills => "~archive/drills/",
        }
    }
}

pub struct StoredReceipt {
    pub task: String,
    pub number: u64,
    pub bytes: Bytes,
}

fn key(shelf: Shelf, task: &str, number: u64) -> String {
    let parts: Vec<String> = task
        .split('.')
        .map(|part| utf8_percent_encode(part, ESCAPED).to_string())
        .collect();
    format!("{}{}.{number:010}.json", shelf.folder(), parts.join("."))
}

impl Archive {
    /// The task and the number of each, in order.
    async fn document_names(&self, shelf: Shelf) -> Result<BTreeSet<(String, u64)>> {
        let name = |key: &str| {
            let (task, number) = key
                .strip_prefix(shelf.folder())?
                .strip_suffix(".json")?
                .rsplit_once('.')?;
            Some((
                percent_decode_str(task).decode_utf8().ok()?.into_owned(),
                number.parse().ok()?,
            ))
        };
        Ok(self
            .store()
            .list(shelf.folder())
            .await?
            .iter()
            .filter_map(|entry| name(&entry.key))
            .collect())
    }

    /// 0 if the task has none.
    pub async fn last_document_number(&self, shelf: Shelf, task: &str) -> Result<u64> {
        let names = self.document_names(shelf).await?;
        Ok(names
            .iter()
            .filter(|(own, _)| own == task)
            .map(|(_, number)| *number)
            .max()
            .unwrap_or(0))
    }

    /// Stores one under the first free number after `last`, and gives that. As with `HEAD`, a conditional write
    /// decides between two writers.
    pub async fn add_document(
        &self,
        shelf: Shelf,
        task: &str,
        last: u64,
        write: impl Fn(u64) -> Result<Bytes>,
    ) -> Result<u64> {
        self.probe.check(&**self.store()).await?;
        let (mut number, mut tries) = (last + 1, 0);
        while tries < TRIES {
            let (key, bytes) = (key(shelf, task, number), write(number)?);
            if self
                .store()
                .swap(&key, bytes.clone(), None)
                .await?
                .is_some()
            {
                return Ok(number);
            }
            match self.store().get(&key).await? {
                Some(object) if object.bytes == bytes => return Ok(number),
                Some(_) => number += 1,
                None => tries += 1,
            }
        }
        Err(failure!(
            StorageUnavailable,
            "{} took none of {TRIES} writes",
            self.store().uri(shelf.folder())
        ))
    }

    pub async fn document(&self, shelf: Shelf, task: &str, number: u64) -> Result<Option<Bytes>> {
        Ok(self
            .store()
            .get(&key(shelf, task, number))
            .await?
            .map(|object| object.bytes))
    }

    pub fn document_uri(&self, shelf: Shelf, task: &str, number: u64) -> String {
        self.store().uri(&key(shelf, task, number))
    }

    /// By task and number.
    pub async fn signed_receipts(&self) -> Result<Vec<StoredReceipt>> {
        let read = |(task, number): (String, u64)| async move {
            let bytes = self.document(Shelf::Receipts, &task, number).await?;
            Ok::<_, Error>(bytes.map(|bytes| StoredReceipt {
                task,
                number,
                bytes,
            }))
        };
        let found: Vec<_> = stream::iter(self.document_names(Shelf::Receipts).await?)
            .map(read)
            .buffered(16)
            .try_collect()
            .await?;
        Ok(found.into_iter().flatten().collect())
    }
}
