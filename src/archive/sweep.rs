//! Deletes what `HEAD` does not name. It trusts no clock.
//!
//! An object's name carries the sweep number under which its upload began, and a commit refuses a new object of a
//! lower one. So an unnamed object with a lower number can never become live, and may go, unless `HEAD` has
//! [forgotten](super::forgotten) it.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, stream};

use super::changes::RequestChange;
use super::commit::Landed;
use super::entry::Segment;
use super::head::Head;
use super::ledger::LedgerEntry;
use super::marker::Marker;
use super::names::{self, HEAD, PAGES, SEGMENTS, UPLOADS, file_name};
use super::paged::Numbered;
use super::table::ArchiveTable;
use crate::error::{ErrorKind, Result};
use crate::store::Version;

/// Routine sweeps of one table.
#[derive(Default)]
pub struct Sweeper {
    /// Unnamed objects with the current number at the last pass: orphans, or uploads about to be committed.
    suspects: BTreeSet<String>,
    /// The markers at the last glance.
    uploads: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// Gives up at the first refusal: under Object Lock, every other would fail too.
    Tidy,
    /// Goes on past refusals, and fails if anything that could hold a record stays.
    Erase,
}

impl Sweeper {
    /// Raises the number only for an orphan that an earlier pass saw too, so slow uploads are not starved.
    pub async fn pass(&mut self, table: &ArchiveTable) -> Result<()> {
        let Some(head) = table.head().await? else {
            return Ok(());
        };
        let earlier = std::mem::take(&mut self.suspects);
        self.suspects = table.sweep(&head, Purpose::Tidy).await?;
        if head.ledger_has_digests {
            self.suspects = table
                .sweep(&table.drop_digests().await?, Purpose::Tidy)
                .await?;
        } else if !self.suspects.is_disjoint(&earlier) {
            self.suspects = table
                .sweep(&table.raise_sweep_number().await?, Purpose::Tidy)
                .await?;
        }
        Ok(())
    }

    pub fn has_suspects(&self) -> bool {
        !self.suspects.is_empty()
    }

    /// One request, unless an upload has stayed open since the last glance. It then makes a pass.
    pub async fn glance(&mut self, table: &ArchiveTable) -> Result<()> {
        let markers = table.store().list(&table.key(UPLOADS, "")).await?;
        let earlier = std::mem::replace(
            &mut self.uploads,
            markers.into_iter().map(|marker| marker.key).collect(),
        );
        if self.uploads.is_disjoint(&earlier) {
            Ok(())
        } else {
            self.pass(table).await
        }
    }

    /// At the end of a piece of work, with no later pass to come. A failure here loses nothing.
    pub async fn finish(&mut self, table: &ArchiveTable) -> Result<()> {
        self.pass(table).await?;
        if self.suspects.is_empty() {
            Ok(())
        } else {
            self.pass(table).await
        }
    }
}

impl ArchiveTable {
    /// Makes sure that no stored page or old `HEAD` holds the digest of a request.
    pub async fn sweep_digests(&self, head: &Head) -> Result<()> {
        if !head.ledger_has_digests {
            return Ok(());
        }
        // What a refusal or an older head leaves, the purge that meets it reports.
        match Sweeper::default().pass(self).await {
            Err(error) if matches!(error.kind, ErrorKind::StorageRefused | ErrorKind::Damaged) => {
                Ok(())
            }
            swept => swept,
        }
    }

    /// Once this succeeds, no object, version or upload that was begun before it exists, unless it is live.
    /// The commit with which it begins also makes the `changes`. Gives that commit.
    pub async fn sweep_for_erasure(
        &self,
        changes: &[RequestChange],
    ) -> Result<Landed<Vec<Numbered<LedgerEntry>>>> {
        let begun = self.begin_erasure_sweep(changes).await?;
        self.sweep(&self.let_go_of_kept(&begun.head).await?, Purpose::Erase)
            .await?;
        self.store().check_erasure().await.map(|()| begun)
    }

    /// Gives the unnamed objects that are too young to delete.
    async fn sweep(&self, head: &Arc<Head>, purpose: Purpose) -> Result<BTreeSet<String>> {
        // Uploads are cancelled before objects are listed, so that none can finish unseen in between.
        let markers = self.store().versions(&self.key(UPLOADS, "")).await?;
        let (old_markers, _) = self.by_age(head, UPLOADS, markers.clone());
        for marker in old_markers.iter().filter(|marker| marker.latest) {
            let Some(stored) = self.store().get(&marker.key).await? else {
                continue;
            };
            for (object, upload) in Marker::decode(&marker.key, &stored.bytes)? {
                self.store()
                    .cancel_upload(&self.key(SEGMENTS, &object), &upload)
                    .await?;
            }
        }

        let mut versions = self.store().versions(&self.key("", "")).await?;
        let mut named = self.named_keys(head).await?;
        let is_stray = |version: &Version| {
            !named.contains(&version.key)
                && !version.key.starts_with(&self.key(UPLOADS, ""))
                && names::sweep_number(file_name(&version.key)).is_some()
        };
        let mut keeps_pages = head.was_put_back && !head.is_dropped;
        if !head.is_dropped
            && versions.iter().any(is_stray)
            && let Some(found) = self.inspect().await?
        {
            if found.is_behind() {
                return Err(self.older_head());
            }
            // A forgotten segment may have been taken back since `head`.
            named.extend(
                found
                    .live
                    .iter()
                    .map(|live| self.key(SEGMENTS, &live.segment.object)),
            );
            keeps_pages |= found.head.was_put_back;
        }
        // All versions of a live object stay. If someone has deleted it, they are the only way to get it back.
        // A recovery needs the pages that a head which was put back does not know.
        versions.retain(|version| {
            !(named.contains(&version.key)
                || keeps_pages && version.key.starts_with(&self.pages.folder))
        });
        let is_committed = |marker: &Version| {
            Marker::only_object(&marker.key)
                .is_some_and(|object| named.contains(&self.key(SEGMENTS, object)))
        };
        let (done_markers, open_markers): (Vec<_>, Vec<_>) =
            markers.into_iter().partition(is_committed);
        let (old_markers, mut young) = self.by_age(head, UPLOADS, open_markers);
        let (segments, young_segments) = self.by_age(head, SEGMENTS, versions.clone());
        let (pages, young_pages) = self.by_age(head, PAGES, versions.clone());
        young.extend(young_segments.into_iter().chain(young_pages));
        self.delete_all(segments, purpose).await?;

        let head_key = self.key("", HEAD);
        let old_heads = versions
            .into_iter()
            .filter(|version| version.key == head_key && !version.latest);
        match self
            .delete_all(
                old_heads
                    .chain(pages)
                    .chain(old_markers)
                    .chain(done_markers)
                    .collect(),
                Purpose::Tidy,
            )
            .await
        {
            // None of these holds a record.
            Err(error) if purpose == Purpose::Erase && error.is(ErrorKind::StorageRefused) => {
                Ok(young)
            }
            deleted => deleted.map(|()| young),
        }
    }

    /// Splits a folder's own objects into those with lower sweep numbers, and the keys of the rest.
    fn by_age(
        &self,
        head: &Head,
        folder: &str,
        versions: Vec<Version>,
    ) -> (Vec<Version>, BTreeSet<String>) {
        let (folder, mut old, mut young) = (self.key(folder, ""), Vec::new(), BTreeSet::new());
        for version in versions {
            match version
                .key
                .strip_prefix(&folder)
                .and_then(names::sweep_number)
            {
                Some(number) if number < head.sweep_number => old.push(version),
                Some(_) => young.extend([version.key]),
                None => {}
            }
        }
        (old, young)
    }

    /// A newer head serves as well: an old object that it does not name was dropped for good.
    pub(super) async fn named_keys(&self, head: &Arc<Head>) -> Result<BTreeSet<String>> {
        let mut head = head.clone();
        let mut named = loop {
            match self.page_keys(&head).await {
                Ok(keys) => break keys,
                Err(error) => head = self.newer_than(&head, error).await?,
            }
        };
        let name =
            |_: &Head, _, segment: Segment| named.extend([self.key(SEGMENTS, &segment.object)]);
        // What was replaced during the walk is kept by the head on which it ends.
        let head = self
            .walk_to_newest(&head, |head| &head.segments, 0..u64::MAX, name)
            .await?;
        named.extend(
            self.kept_objects(&head)
                .await?
                .iter()
                .map(|object| self.key(SEGMENTS, object)),
        );
        Ok(named)
    }

    async fn page_keys(&self, head: &Head) -> Result<BTreeSet<String>> {
        let pages = &self.pages;
        let mut all = head.segments.all_pages(pages).await?;
        all.extend(head.gaps.all_pages(pages).await?);
        all.extend(head.ledger.all_pages(pages).await?);
        all.extend(head.loaded_files.all_pages(pages).await?);
        all.extend(head.schemas.all_pages(pages).await?);
        all.extend(head.kept.all_pages(pages).await?);
        all.extend(head.identity.iter().map(|identity| identity.page.clone()));
        all.extend(
            head.generations
                .iter()
                .filter_map(|generation| generation.group_offsets.clone()),
        );
        Ok(all.iter().map(|page| pages.key(page)).collect())
    }

    async fn delete_all(&self, versions: Vec<Version>, purpose: Purpose) -> Result<()> {
        let delete = |version: Version| async move { self.store().delete(&version).await };
        let mut deletions = stream::iter(versions).map(delete).buffer_unordered(16);
        let mut outcome = Ok(());
        while let Some(deleted) = deletions.next().await {
            outcome = outcome.and(deleted);
            if outcome.is_err() && purpose == Purpose::Tidy {
                break;
            }
        }
        outcome
    }
}
