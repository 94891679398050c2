//! Uploads the segments that the reader has closed, and commits them in order.

use futures::future::join_all;

use super::task::TopicTask;
use crate::archive::{Append, Landed};
use crate::error::Result;
use crate::support::units::MIB;

const MOST_APPENDS_PER_COMMIT: usize = 256;
/// A commit takes no more appends once it has this many bytes.
const ENOUGH_BYTES_PER_COMMIT: u64 = 256 * MIB;

impl TopicTask {
    pub(super) async fn commit_appends(&mut self) -> Result<()> {
        let count = self.batch_length();
        if count == 0 {
            return Ok(());
        }
        let (shared, table) = (&self.shared, &self.table);
        let uploads = self.appends[..count].iter_mut().map(|pending| async move {
            let _slot = shared.control.upload_slots.acquire().await;
            table.upload_for(&mut pending.append).await
        });
        join_all(uploads.collect::<Vec<_>>())
            .await
            .into_iter()
            .collect::<Result<()>>()?;
        let batch: Vec<&Append> = self.appends[..count]
            .iter()
            .map(|pending| &pending.append)
            .collect();
        let Landed {
            output: committed,
            head,
        } = table.append(&shared.settings.identity, &batch).await?;
        self.adopt(head).await?;
        let mut committed = committed.into_iter();
        self.appends.retain(|_| committed.next() != Some(true));
        self.set_read_error(None);
        Ok(())
    }

    fn batch_length(&self) -> usize {
        let mut bytes = 0;
        let fitting = self
            .appends
            .iter()
            .take(MOST_APPENDS_PER_COMMIT)
            .take_while(|pending| {
                let fits = bytes < ENOUGH_BYTES_PER_COMMIT;
                bytes += pending.append.bytes();
                fits
            });
        fitting.count()
    }
}
