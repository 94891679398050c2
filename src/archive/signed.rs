//! Signed receipts, which belong to the archive and not to a table. Each is one object that never changes.

use std::collections::BTreeSet;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::root::Archive;
use crate::error::{Error, Result, failure};

/// No table can have such a name.
const FOLDER: &str = "~archive/receipts/";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
const TRIES: u32 = 20;

pub struct StoredReceipt {
    pub task: String,
    pub number: u64,
    pub bytes: Bytes,
}

fn key(task: &str, number: u64) -> String {
    let parts: Vec<String> = task
        .split('.')
        .map(|part| utf8_percent_encode(part, ESCAPED).to_string())
        .collect();
    format!("{FOLDER}{}.{number:010}.json", parts.join("."))
}

impl Archive {
    /// The task and the number of each, in order.
    async fn receipt_names(&self) -> Result<BTreeSet<(String, u64)>> {
        let name = |key: &str| {
            let (task, number) = key
                .strip_prefix(FOLDER)?
                .strip_suffix(".json")?
                .rsplit_once('.')?;
            Some((
                percent_decode_str(task).decode_utf8().ok()?.into_owned(),
                number.parse().ok()?,
            ))
        };
        Ok(self
            .store()
            .list(FOLDER)
            .await?
            .iter()
            .filter_map(|entry| name(&entry.key))
            .collect())
    }

    /// 0 if the task has none.
    pub async fn last_receipt_number(&self, task: &str) -> Result<u64> {
        let names = self.receipt_names().await?;
        Ok(names
            .iter()
            .filter(|(own, _)| own == task)
            .map(|(_, number)| *number)
            .max()
            .unwrap_or(0))
    }

    /// Stores a receipt under the first free number after `last`, and gives that. As with `HEAD`, a conditional write
    /// decides between two writers.
    pub async fn add_receipt(
        &self,
        task: &str,
        last: u64,
        write: impl Fn(u64) -> Result<Bytes>,
    ) -> Result<u64> {
        self.probe.check(&**self.store()).await?;
        let (mut number, mut tries) = (last + 1, 0);
        while tries < TRIES {
            let (key, bytes) = (key(task, number), write(number)?);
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
            self.store().uri(FOLDER)
        ))
    }

    /// By task and number.
    pub async fn signed_receipts(&self) -> Result<Vec<StoredReceipt>> {
        let read = |(task, number): (String, u64)| async move {
            let object = self.store().get(&key(&task, number)).await?;
            Ok::<_, Error>(object.map(|object| StoredReceipt {
                task,
                number,
                bytes: object.bytes,
            }))
        };
        let found: Vec<_> = stream::iter(self.receipt_names().await?)
            .map(read)
            .buffered(16)
            .try_collect()
            .await?;
        Ok(found.into_iter().flatten().collect())
    }
}
