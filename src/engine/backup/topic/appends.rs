//! Uploads the segments that the reader has closed, and commits them in order.

use futures::future::join_all;

use super::task::TopicTask;
use crate::archive::{Append, Landed};
use crate::error::Result;
use crate::support::units::MIB;

const MOST_APPENDS_PER_COMMIT: usize = 256;
/// A commit takes no more appends once it has this many bytes.
const ENOUGH_BYTES_PER_COMMIT: u64 = 256 * MIB;
/// Small segments are uploaded together, to share a marker. A failure then sends all of them again.
const MOST_SEGMENTS_PER_BUNDLE: usize = 16;
const MOST_BYTES_PER_BUNDLE: u64 = 8 * MIB;

impl TopicTask {
    pub(super) async fn commit_appends(&mut self) -> Result<()> {
        let count = self.batch_length();
        if count == 0 {
            return Ok(());
        }
        let (shared, table) = (&self.shared, &self.table);
        let waiting = self.appends[..count]
            .iter_mut()
            .map(|pending| &mut pending.append);
        let bundles = bundled(waiting.filter(|append| table.needs_upload(append)));
        let uploads = bundles.into_iter().map(|mut bundle| async move {
            let _slots = shared
                .control
                .upload_slots
                .acquire_many(bundle.len() as u32)
                .await;
            table.upload_for(&mut bundle).await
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

fn bundled<'a>(appends: impl Iterator<Item = &'a mut Append>) -> Vec<Vec<&'a mut Append>> {
    let (mut bundles, mut bytes) = (Vec::<Vec<_>>::new(), 0);
    for append in appends {
        bytes += append.bytes();
        match bundles.last_mut() {
            Some(last)
                if last.len() < MOST_SEGMENTS_PER_BUNDLE && bytes <= MOST_BYTES_PER_BUNDLE =>
            {
                last.push(append)
            }
            _ => {
                bytes = append.bytes();
                bundles.push(vec![append]);
            }
        }
    }
    bundles
}
