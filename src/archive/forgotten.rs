//! Notices that `HEAD` is older than the objects beside it, as when it came back from a replica.
//!
//! An upload keeps its marker until it is committed. So a segment with no marker was committed once, and if `HEAD`
//! neither names it nor has gone past it, `HEAD` has forgotten it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::entry::LiveSegment;
use super::head::Head;
use super::marker::Markers;
use super::names::{self, PAGES, SEGMENTS, SegmentLabel, UPLOADS, file_name};
use super::table::ArchiveTable;
use crate::error::{Error, ErrorKind, Result, failure};
use crate::segment::last_offset;
use crate::store::Entry;

pub struct Forgotten {
    pub entry: Entry,
    pub label: SegmentLabel,
}

/// A head, and what the table's objects say of it.
pub struct Inspection {
    pub head: Arc<Head>,
    pub live: Vec<LiveSegment>,
    /// Segments with offsets that the head has not reached.
    pub beyond: Vec<Forgotten>,
    /// Whether it has also forgotten a rewrite or a sweep, and so perhaps an erasure.
    pub missed_changes: bool,
}

impl Inspection {
    pub fn is_behind(&self) -> bool {
        self.missed_changes || !self.beyond.is_empty()
    }
}

impl ArchiveTable {
    /// What to say of a head that is behind, or was put back.
    pub fn older_head(&self) -> Error {
        failure!(
            Damaged,
            "the HEAD of {} is older than its other objects, as if from a replica; those are kept, so rebuild it with `segmentry recover`",
            self.uri()
        )
    }

    /// Fails if the head lacks segments that were committed. It only lists and reads.
    pub async fn check_not_behind(&self) -> Result<()> {
        match self.inspect().await? {
            Some(found) if found.is_behind() => Err(self.older_head()),
            _ => Ok(()),
        }
    }

    pub(super) async fn inspect(&self) -> Result<Option<Inspection>> {
        // In this order, a segment whose marker has gone is in the head, or was before a later commit dropped it.
        let segments = self.store().list(&self.key(SEGMENTS, "")).await?;
        let pages = self.store().list(&self.key(PAGES, "")).await?;
        let markers = self.store().list(&self.key(UPLOADS, "")).await?;
        let Some(head) = self.head().await? else {
            return Ok(None);
        };
        let live = self.segments(&head, 0..u64::MAX, |_| true).await?;

        let number = |entry: &Entry| names::sweep_number(file_name(&entry.key));
        let mut missed_changes = segments
            .iter()
            .chain(&pages)
            .any(|entry| number(entry) > Some(head.sweep_number));
        let markers = Markers::among(&markers);
        let listed: BTreeSet<&str> = segments.iter().map(|entry| file_name(&entry.key)).collect();
        let named: BTreeSet<&str> = live
            .iter()
            .map(|live| live.segment.object.as_str())
            .collect();
        let unlisted: Vec<&LiveSegment> = live
            .iter()
            .filter(|live| !listed.contains(live.segment.object.as_str()))
            .collect();
        let (kept, mut beyond) = (self.kept_objects(&head).await?, Vec::new());
        for entry in &segments {
            let name = file_name(&entry.key);
            let is_settled = named.contains(name)
                || kept.contains(name)
                || markers.cover(name)
                || entry.size == 0;
            let Some(label) = SegmentLabel::parse(name).filter(|_| !is_settled) else {
                continue;
            };
            if self.replaces_a_missing_one(label, &unlisted).await? {
                missed_changes = true;
            } else if self.reaches_beyond(&head, entry, label).await? {
                beyond.push(Forgotten {
                    entry: entry.clone(),
                    label,
                });
            }
        }
        let is_marked = |entry: &&Entry| markers.cover(file_name(&entry.key));
        self.add_predecessors(&head, segments.iter().filter(is_marked), &mut beyond)
            .await?;
        Ok(Some(Inspection {
            head,
            live,
            beyond,
            missed_changes,
        }))
    }

    /// A writer may die before it deletes a marker. An upload that ends where a forgotten segment says that the one
    /// before it did has that one's records.
    async fn add_predecessors(
        &self,
        head: &Head,
        marked: impl DoubleEndedIterator<Item = &Entry>,
        beyond: &mut Vec<Forgotten>,
    ) -> Result<()> {
        for entry in marked.rev() {
            let Some(label) = SegmentLabel::parse(file_name(&entry.key)) else {
                continue;
            };
            let next = head
                .partition(label.generation, label.partition)
                .map_or(0, |partition| partition.next);
            let ends: Vec<i64> = beyond
                .iter()
                .map(|later| later.label)
                .filter(|later| {
                    (later.generation, later.partition) == (label.generation, label.partition)
                })
                .map(|later| later.after)
                .collect();
            if label.first_offset >= next
                && !ends.is_empty()
                && self
                    .end_of(entry)
                    .await?
                    .is_some_and(|end| ends.contains(&end))
            {
                beyond.push(Forgotten {
                    entry: entry.clone(),
                    label,
                });
            }
        }
        Ok(())
    }

    /// The offset after its last. None if it has gone, or is not whole.
    async fn end_of(&self, entry: &Entry) -> Result<Option<i64>> {
        match last_offset(self.store(), entry).await {
            Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Damaged) => {
                Ok(None)
            }
            last => Ok(Some(last? + 1)),
        }
    }

    async fn replaces_a_missing_one(
        &self,
        label: SegmentLabel,
        unlisted: &[&LiveSegment],
    ) -> Result<bool> {
        for live in unlisted {
            let (segment, summary) = (&live.segment, &live.segment.summary);
            let is_its_place = (segment.generation, segment.partition)
                == (label.generation, label.partition)
                && (summary.first_offset..=summary.last_offset).contains(&label.first_offset);
            // It may only be newer than the listing.
            if is_its_place && let Err(error) = self.open(live).await {
                match self.successor(live, error).await {
                    Err(error) if error.is(ErrorKind::Damaged) => return Ok(true),
                    other => drop(other?),
                }
            }
        }
        Ok(false)
    }

    async fn reaches_beyond(
        &self,
        head: &Head,
        entry: &Entry,
        label: SegmentLabel,
    ) -> Result<bool> {
        // Without markers, part of a file that never loaded cannot be told from one that did.
        if head.is_offline() && !head.marks(file_name(&entry.key)) {
            return Ok(false);
        }
        let next = head
            .partition(label.generation, label.partition)
            .map_or(0, |partition| partition.next);
        Ok(self.end_of(entry).await?.is_some_and(|end| end > next))
    }
}

impl Head {
    /// Whether this object would still have its marker if it had never been committed.
    pub(super) fn marks(&self, object: &str) -> bool {
        names::sweep_number(object) >= Some(self.marked_from)
    }
}
