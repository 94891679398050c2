//! Adding a file's rows to an OFFLINE table, which has one generation with one partition.

use std::sync::Arc;

use futures::future::try_join_all;

use super::replace::UPLOAD_TRIES;
use crate::archive::commit::Landed;
use crate::archive::entry::BuildInfo;
use crate::archive::head::{FileDigest, Head, LoadedFile};
use crate::archive::ledger::FileVersion;
use crate::archive::paged::Numbered;
use crate::archive::table::ArchiveTable;
use crate::archive::transaction::Transaction;
use crate::archive::upload::{Precondition, UploadedSegment};
use crate::error::{Result, failure};
use crate::segment::ClosedSegment;

/// One version of an input file, ready to commit.
pub struct FileLoad {
    pub version: FileVersion,
    pub digest: FileDigest,
    pub size: u64,
    pub folders: Vec<String>,
    pub first_offset: i64,
    pub content: FileContent,
}

pub enum FileContent {
    Rows(Vec<ClosedSegment>),
    /// The table has these very bytes. Loading them again would only bring back rows that were purged since.
    AlreadyLoaded,
}

impl FileLoad {
    pub fn segments(&self) -> &[ClosedSegment] {
        match &self.content {
            FileContent::Rows(segments) => segments,
            FileContent::AlreadyLoaded => &[],
        }
    }

    pub fn end_offset(&self) -> i64 {
        self.first_offset
            + self
                .segments()
                .iter()
                .map(|closed| closed.built.summary.rows as i64)
                .sum::<i64>()
    }
}

impl ArchiveTable {
    /// Commits the file whole, in place of the `earlier` version and its segments. Holds only if its rows start at the
    /// table's next offset, no file has been loaded or moved since the head that it was `compared` with, and no sweep has
    /// begun since their upload did.
    pub async fn load_file(
        &self,
        load: &FileLoad,
        earlier: Option<&Numbered<LoadedFile>>,
        build: &Arc<BuildInfo>,
        compared: &Head,
    ) -> Result<Arc<Head>> {
        let fenced = || failure!(Fenced, "another pod is loading `{}`", self.name);
        let replaced = earlier
            .filter(|_| matches!(load.content, FileContent::Rows(_)))
            .map_or(0..0, |earlier| earlier.item.offsets.clone());
        let precondition = Precondition::Loads {
            from: load.first_offset,
            next_file_id: compared.loaded_files.next_id(),
        };
        for _ in 0..UPLOAD_TRIES {
            let Some(removal) = self.prepare_removal(&replaced).await? else {
                continue;
            };
            let uploads = load
                .segments()
                .iter()
                .map(|closed| self.upload(&closed.built, precondition));
            let uploads = try_join_all(uploads)
                .await?
                .into_iter()
                .collect::<Option<Vec<_>>>()
                .ok_or_else(fenced)?;
            let add = |transaction: &mut Transaction| {
                if transaction.head.partition_mut(0, 0)?.next != load.first_offset
                    || transaction.head.loaded_files.next_id() != compared.loaded_files.next_id()
                {
                    return Err(fenced());
                }
                let accepted = removal.holds(transaction)
                    && uploads.iter().all(|uploaded| transaction.accepts(uploaded));
                if accepted {
                    removal.apply(transaction)?;
                    add_file(transaction, load, earlier, &uploads, build)?;
                }
                Ok(accepted)
            };
            if let Landed { output: true, head } = self.commit(&removal.prefetch(), add).await? {
                return Ok(head);
            }
        }
        Err(failure!(
            StorageUnavailable,
            "other work on {} overtook a load {UPLOAD_TRIES} times",
            self.uri()
        ))
    }

    /// Removes a file and its rows. Holds only if the segments that it shares with other files are as they were read.
    pub async fn unload_file(&self, file: &Numbered<LoadedFile>) -> Result<Arc<Head>> {
        let (offsets, head) = (&file.item.offsets, self.existing_head().await?);
        let ledger = self.items(&head, |head| &head.ledger, 0..u64::MAX).await?;
        let (was_erased_from, was_redacted) = (
            ledger.iter().any(|entry| entry.item.changed_records()),
            ledger.iter().any(|entry| entry.item.records_redacted > 0),
        );
        for _ in 0..UPLOAD_TRIES {
            let Some(removal) = self.prepare_removal(&file.item.offsets).await? else {
                continue;
            };
            let remove = |transaction: &mut Transaction| {
                let holds = removal.holds(transaction);
                if holds {
                    let before = transaction.head.rows;
                    removal.apply(transaction)?;
                    let was_whole =
                        before - transaction.head.rows == offsets.end.abs_diff(offsets.start);
                    let withdrawn = LoadedFile {
                        offsets: offsets.start..offsets.start,
                        is_withdrawn: true,
                        ..file.item.clone()
                    };
                    transaction.head.loaded_files.set(
                        file.id,
                        (was_redacted || (was_erased_from && !was_whole)).then_some(withdrawn),
                    );
                }
                Ok(holds)
            };
            if let Landed { output: true, head } = self.commit(&removal.prefetch(), remove).await? {
                return Ok(head);
            }
        }
        Err(failure!(
            StorageUnavailable,
            "other work on {} overtook an unload {UPLOAD_TRIES} times",
            self.uri()
        ))
    }
}

fn add_file(
    transaction: &mut Transaction,
    load: &FileLoad,
    earlier: Option<&Numbered<LoadedFile>>,
    uploads: &[UploadedSegment],
    build: &Arc<BuildInfo>,
) -> Result<()> {
    let (file, digest) = (load.version.clone(), load.digest.clone());
    let (size, folders) = (Some(load.size), Some(load.folders.clone()));
    let loaded = match (&load.content, earlier) {
        (FileContent::AlreadyLoaded, Some(earlier)) => LoadedFile {
            file,
            digest,
            size,
            folders,
            ..earlier.item.clone()
        },
        _ => {
            for uploaded in uploads {
                transaction.add_segment(0, 0, uploaded, build);
            }
            LoadedFile {
                file,
                digest,
                size,
                folders,
                offsets: load.first_offset..load.end_offset(),
                is_withdrawn: false,
            }
        }
    };
    let head = &mut transaction.head;
    head.partition_mut(0, 0)?.next = load.end_offset();
    if let Some(earlier) = earlier {
        head.loaded_files.set(earlier.id, None);
    }
    head.loaded_files.push(loaded);
    Ok(())
}
