//! Reading one table.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::backlog::Backlog;
use super::entry::LiveSegment;
use super::format;
use super::head::Head;
use super::names::{self, HEAD, PAGES, SEGMENTS};
use super::paged::{CONCURRENT_PAGES, Item, LEAF_IDS, Numbered, Paged};
use super::pages::Pages;
use super::signal::Signal;
use super::topic::GroupOffsets;
use crate::error::{Error, ErrorKind, Result, failure};
use crate::segment::SegmentReader;
use crate::store::{Probe, Store};

/// A commit takes a head of this age for the current one, and so saves a read unless another writer has been there.
const LIKELY_CURRENT_FOR: Duration = Duration::from_secs(1);

pub struct ArchiveTable {
    pub name: String,
    store: Arc<dyn Store>,
    probe: Arc<Probe>,
    pub(super) backlog: Arc<Backlog>,
    pub(super) pages: Pages,
    /// Commits from one process take turns instead of racing each other at the store.
    pub(super) committing: Mutex<()>,
    pub(super) shared_read: SharedRead,
    pub(super) signal: Arc<Signal>,
    /// As of the latest head that was read. An upload starts from this guess.
    pub(super) sweep_number: AtomicU64,
    latest_seen: std::sync::Mutex<Option<SeenHead>>,
}

/// A head that was read or written.
#[derive(Clone)]
pub(super) struct SeenHead {
    pub head: Arc<Head>,
    pub tag: String,
    at: Instant,
}

#[derive(Default)]
pub(super) struct SharedRead {
    /// How many reads have begun.
    begun: AtomicU64,
    /// The latest to end, with its number among those.
    latest: Mutex<Option<Numbered<Arc<Head>>>>,
}

impl ArchiveTable {
    pub(super) fn new(
        store: Arc<dyn Store>,
        probe: Arc<Probe>,
        backlog: Arc<Backlog>,
        signal: Arc<Signal>,
        name: &str,
    ) -> ArchiveTable {
        let pages = Pages::new(store.clone(), format!("{name}/{PAGES}"));
        ArchiveTable {
            name: name.into(),
            store,
            probe,
            backlog,
            pages,
            committing: Mutex::new(()),
            shared_read: SharedRead::default(),
            signal,
            sweep_number: AtomicU64::new(0),
            latest_seen: Default::default(),
        }
    }

    pub(super) fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// Comes before every write, since commits would be lost on a store that ignores conditions.
    pub(super) async fn check_store(&self) -> Result<()> {
        self.probe.check(&*self.store).await
    }

    /// Every version of one object. If versioning is turned on later, a sweep finds what this misses.
    pub(super) async fn destroy(&self, key: &str) -> Result<()> {
        match self.probe.only_version(key) {
            Some(only) => self.store.delete(&only).await,
            None => self.store.destroy(key).await,
        }
    }

    pub(super) async fn destroy_all(&self, keys: &BTreeSet<String>) -> Result<()> {
        match keys
            .iter()
            .map(|key| self.probe.only_version(key))
            .collect::<Option<Vec<_>>>()
        {
            Some(only) if !only.is_empty() => self.store.delete_many(&only).await,
            _ => self.store.destroy_all(keys).await,
        }
    }

    pub(super) fn key(&self, folder: &str, name: &str) -> String {
        format!("{}/{folder}{name}", self.name)
    }

    pub fn uri(&self) -> String {
        self.store().uri(&self.name)
    }

    pub fn segment_uri(&self, live: &LiveSegment) -> String {
        self.store().uri(&self.key(SEGMENTS, &live.segment.object))
    }

    pub(super) async fn read_head(&self) -> Result<Option<SeenHead>> {
        let key = self.key("", HEAD);
        let Some(object) = self.store().get(&key).await? else {
            return Ok(None);
        };
        let head: Head = format::decode_head(&object.bytes)
            .map_err(|error| error.about(self.store().uri(&key)))?;
        Ok(Some(self.note_seen(head, object.tag)))
    }

    pub(super) fn note_seen(&self, head: Head, tag: String) -> SeenHead {
        self.sweep_number
            .store(head.sweep_number, Ordering::Relaxed);
        self.backlog.notice(&self.name, &head);
        let seen = SeenHead {
            head: head.into(),
            tag,
            at: Instant::now(),
        };
        let mut latest = self
            .latest_seen
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        // A slow read may end after a later commit.
        if latest
            .as_ref()
            .is_none_or(|latest| latest.head.commit <= seen.head.commit)
        {
            *latest = Some(seen.clone());
        }
        seen
    }

    pub(super) fn take_latest_seen(&self) -> Option<SeenHead> {
        let latest = self
            .latest_seen
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
        latest.filter(|seen| seen.at.elapsed() < LIKELY_CURRENT_FOR)
    }

    /// The head as it is now. None if the table does not exist.
    pub async fn head(&self) -> Result<Option<Arc<Head>>> {
        Ok(self.read_head().await?.map(|seen| seen.head))
    }

    /// A head that was read after this call began. Callers who come together share the request.
    pub(super) async fn head_from_now(&self) -> Result<Arc<Head>> {
        let begun_before = self.shared_read.begun.load(Ordering::SeqCst);
        let mut latest = self.shared_read.latest.lock().await;
        if let Some(read) = latest.as_ref().filter(|read| read.id > begun_before) {
            return Ok(read.item.clone());
        }
        let id = self.shared_read.begun.fetch_add(1, Ordering::SeqCst) + 1;
        Ok(latest
            .insert(Numbered {
                id,
                item: self.existing_head().await?,
            })
            .item
            .clone())
    }

    /// For a table that has no head: fails if that is because it was lost. A new head would make every segment an
    /// orphan for the next sweep, and a purge or a restore that passed the table by would leave its records out.
    pub(super) async fn check_absent(&self) -> Result<()> {
        let segments = self.store().list(&self.key(SEGMENTS, "")).await?;
        let pages = self.store().list(&self.pages.folder).await?;
        // A purge may have erased every segment, and left only its receipt.
        let was_swept = pages
            .iter()
            .any(|page| names::sweep_number(&page.key[self.pages.folder.len()..]) > Some(0));
        if (segments.is_empty() && !was_swept) || self.head().await?.is_some() {
            return Ok(());
        }
        let head = self.store().uri(&self.key("", HEAD));
        Err(failure!(
            Damaged,
            "{head} is missing, though the table has other objects; rebuild it with `segmentry recover`"
        ))
    }

    /// Like [`ArchiveTable::head`], and fails if the head was lost.
    pub async fn checked_head(&self) -> Result<Option<Arc<Head>>> {
        match self.head().await? {
            None => self.check_absent().await.map(|()| None),
            found => Ok(found),
        }
    }

    pub async fn existing_head(&self) -> Result<Arc<Head>> {
        self.checked_head()
            .await?
            .ok_or_else(|| failure!(MissingReference, "there is no table at {}", self.uri()))
    }

    /// What to do about an error met while reading through `head`. An object is deleted only after a commit has
    /// dropped it, so a newer head explains a missing one. With no newer head, it is damage.
    pub(super) async fn newer_than(&self, head: &Head, error: Error) -> Result<Arc<Head>> {
        if !error.is(ErrorKind::NotFound) {
            return Err(error);
        }
        let newer = self.existing_head().await?;
        if newer.commit == head.commit {
            Err(failure!(
                Damaged,
                "{error}; put it back, or rebuild HEAD with `segmentry recover`"
            ))
        } else {
            Ok(newer)
        }
    }

    /// Visits the items of a list that have these ids, in order. If a commit replaces a page meanwhile, it goes on
    /// from the newer head, which is passed to `visit` too.
    pub async fn walk<T: Item>(
        &self,
        head: &Arc<Head>,
        list: fn(&Head) -> &Paged<T>,
        ids: Range<u64>,
        visit: impl FnMut(&Head, u64, T) + Send,
    ) -> Result<()> {
        self.walk_to_newest(head, list, ids, visit).await.map(drop)
    }

    /// Gives the head that it ended on.
    pub(super) async fn walk_to_newest<T: Item>(
        &self,
        head: &Arc<Head>,
        list: fn(&Head) -> &Paged<T>,
        ids: Range<u64>,
        mut visit: impl FnMut(&Head, u64, T) + Send,
    ) -> Result<Arc<Head>> {
        let mut ids = ids.start..ids.end.min(list(head).next_id());
        let mut head = head.clone();
        loop {
            let paged = list(&head);
            let walked = async {
                let leaves = paged.leaves(&self.pages, ids.clone()).await?;
                let read = |(number, page)| async move {
                    paged
                        .leaf(&self.pages, number, page)
                        .await
                        .map(|items| (number, items))
                };
                let mut leaves = stream::iter(leaves)
                    .map(read)
                    .buffered(CONCURRENT_PAGES)
                    .boxed();
                while let Some((number, items)) = leaves.try_next().await? {
                    items
                        .into_iter()
                        .filter(|(id, _)| ids.contains(id))
                        .for_each(|(id, item)| visit(&head, id, item));
                    ids.start = (number + 1) * LEAF_IDS;
                }
                Ok(())
            };
            match walked.await {
                Ok(()) => return Ok(head),
                Err(error) => head = self.newer_than(&head, error).await?,
            }
        }
    }

    pub async fn items<T: Item>(
        &self,
        head: &Arc<Head>,
        list: fn(&Head) -> &Paged<T>,
        ids: Range<u64>,
    ) -> Result<Vec<Numbered<T>>> {
        let mut items = Vec::new();
        self.walk(head, list, ids, |_, id, item| {
            items.push(Numbered { id, item })
        })
        .await?;
        Ok(items)
    }

    pub(super) async fn kept_objects(&self, head: &Arc<Head>) -> Result<BTreeSet<String>> {
        let kept = self
            .items(head, |head| &head.kept, head.kept_from..u64::MAX)
            .await?;
        Ok(kept.into_iter().map(|kept| kept.item.object).collect())
    }

    /// The live segments with these ids that are wanted, in id order. If `ids` has no end, then whatever is merged
    /// meanwhile, each record that `head` has and that is still there is in exactly one of them.
    pub async fn segments(
        &self,
        head: &Arc<Head>,
        ids: Range<u64>,
        wanted: impl Fn(&LiveSegment) -> bool + Sync,
    ) -> Result<Vec<LiveSegment>> {
        let (mut found, mut walked, mut from) = (Vec::new(), head.clone(), ids.start);
        loop {
            let is_wanted = |live: &LiveSegment| {
                (live.id < head.segments.next_id() || live.segment.merges > 0) && wanted(live)
            };
            let visit = |head: &Head, id, segment| {
                found.extend(Some(head.live(id, segment)).filter(is_wanted))
            };
            let newest = self
                .walk_to_newest(&walked, |head| &head.segments, from..ids.end, visit)
                .await?;
            from = from.max(walked.segments.next_id());
            walked = newest;
            if ids.end < u64::MAX || walked.merged_below <= from {
                break;
            }
        }
        if walked.merges != head.merges {
            drop_merged_inputs(&mut found);
        }
        Ok(found)
    }

    /// Every live segment, by generation, partition and offset.
    pub async fn all_segments(&self, head: &Arc<Head>) -> Result<Vec<LiveSegment>> {
        let mut all = self.segments(head, 0..u64::MAX, |_| true).await?;
        all.sort_by_key(|live| {
            (
                live.segment.generation,
                live.segment.partition,
                live.segment.summary.first_offset,
            )
        });
        Ok(all)
    }

    /// The segment with this id as it is now. None if it has been removed.
    pub async fn current(&self, id: u64) -> Result<Option<LiveSegment>> {
        Ok(self
            .segments(&self.existing_head().await?, id..id + 1, |_| true)
            .await?
            .pop())
    }

    /// The segment of `head` that has what is left of this one's records: itself, a later version, or one that it was
    /// merged into. It is to be read for the same offsets.
    pub async fn holder(
        &self,
        head: &Arc<Head>,
        read: &LiveSegment,
    ) -> Result<Option<LiveSegment>> {
        let holds = |live: &LiveSegment| {
            live.segment.is_beside(&read.segment) && live.segment.overlaps(&read.offsets)
        };
        // A merged segment's id is never below an input's, and is mostly near.
        let (mut head, mut from, mut count) = (head.clone(), read.id, 1);
        while from < head.segments.next_id() {
            let (mut found, end) = (None, (from + count).min(head.segments.next_id()));
            let visit = |head: &Head, id, segment| {
                found = Some(head.live(id, segment)).filter(holds).or(found.take())
            };
            head = self
                .walk_to_newest(&head, |head| &head.segments, from..end, visit)
                .await?;
            if found.is_some() || head.merges == 0 {
                return Ok(found.map(|live| LiveSegment {
                    offsets: read.offsets.clone(),
                    ..live
                }));
            }
            (from, count) = (end, (2 * count).max(LEAF_IDS));
        }
        Ok(None)
    }

    /// What to do about an error met while reading a segment: go on with its [holder](Self::holder), if it has one.
    /// Missing but still live is damage.
    pub async fn successor(&self, read: &LiveSegment, error: Error) -> Result<Option<LiveSegment>> {
        if error.is(ErrorKind::Damaged) {
            return Err(error.at(read.describe()));
        } else if !error.is(ErrorKind::NotFound) {
            return Err(error);
        }
        match self.holder(&self.existing_head().await?, read).await? {
            Some(now) if now.segment.object == read.segment.object => Err(failure!(
                Damaged,
                "{}: {} is missing",
                read.describe(),
                self.segment_uri(read)
            )),
            other => Ok(other),
        }
    }

    pub async fn open(&self, live: &LiveSegment) -> Result<SegmentReader> {
        SegmentReader::open(
            self.store(),
            self.key(SEGMENTS, &live.segment.object),
            &live.segment.summary,
        )
        .await
    }

    /// For a caller that will read all of it.
    pub async fn open_whole(&self, live: &LiveSegment) -> Result<SegmentReader> {
        SegmentReader::open_whole(
            self.store(),
            self.key(SEGMENTS, &live.segment.object),
            &live.segment.summary,
        )
        .await
    }

    pub async fn group_offsets(&self, head: &Arc<Head>, generation: usize) -> Result<GroupOffsets> {
        let mut head = head.clone();
        loop {
            let Some(page) = head
                .generations
                .get(generation)
                .and_then(|g| g.group_offsets.as_ref())
            else {
                return Ok(GroupOffsets::new());
            };
            match self.pages.read(page).await {
                Ok(offsets) => return Ok(offsets),
                Err(error) => head = self.newer_than(&head, error).await?,
            }
        }
    }
}

/// A listing that spans a merge may have its output after some of its inputs.
fn drop_merged_inputs(listed: &mut Vec<LiveSegment>) {
    let merged: Vec<LiveSegment> = listed
        .iter()
        .filter(|live| live.segment.merges > 0)
        .cloned()
        .collect();
    listed.retain(|live| {
        !merged.iter().any(|later| {
            later.id > live.id
                && later.segment.is_beside(&live.segment)
                && later.segment.overlaps(&live.offsets)
        })
    });
}
