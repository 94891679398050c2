//! A change to a `HEAD` while it is being made: the edits that keep its totals right, and the two checks that most
//! changes share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::entry::{BuildInfo, LiveSegment, Segment};
use super::head::{BuildUse, Head, RunTally, TaskRun};
use super::ledger::LedgerEntry;
use super::marker::Marker;
use super::publication::KeptObject;
use super::topic::GroupOffsets;
use super::upload::UploadedSegment;
use crate::error::{Result, failure};
use crate::support::clock::now_millis;
use crate::support::text::fingerprint;

const REMEMBERED_TASKS: usize = 16;

/// The paged items that a change will look at. They are read before it runs, so that it need not wait.
#[derive(Default)]
pub struct Prefetch {
    pub segments: BTreeSet<u64>,
    pub ledger: BTreeSet<u64>,
}

pub struct Transaction {
    pub head: Head,
    pub segments: BTreeMap<u64, Segment>,
    pub ledger: BTreeMap<u64, LedgerEntry>,
    /// To be written to a page, by generation.
    pub group_offsets: BTreeMap<usize, GroupOffsets>,
    /// Segments whose objects this commit drops.
    pub retired: Vec<Segment>,
    /// The keys of kept objects that it lets go.
    pub released: Vec<String>,
    /// Segment objects that it makes live.
    pub committed: BTreeSet<String>,
    /// Those of them that may share a marker have it here.
    markers: BTreeSet<Arc<Marker>>,
    /// Whether to write every page of the ledger again.
    pub rewrites_ledger: bool,
}

impl Transaction {
    pub fn on(head: Head) -> Transaction {
        Transaction {
            head,
            segments: BTreeMap::new(),
            ledger: BTreeMap::new(),
            group_offsets: BTreeMap::new(),
            retired: Vec::new(),
            released: Vec::new(),
            committed: BTreeSet::new(),
            markers: BTreeSet::new(),
            rewrites_ledger: false,
        }
    }

    /// False if a sweep began after the upload did, and so may have deleted it. The writer must upload again.
    pub fn accepts(&self, uploaded: &UploadedSegment) -> bool {
        uploaded.sweep_number == self.head.sweep_number
    }

    /// Whether the segment is still exactly as it was read. Its id must be among the [`Prefetch`].
    pub fn is_live(&self, read: &LiveSegment) -> bool {
        self.segments.get(&read.id) == Some(&read.segment)
    }

    /// The upload must be one that this transaction [accepts](Self::accepts).
    pub fn add_segment(
        &mut self,
        generation: usize,
        partition: i32,
        uploaded: &UploadedSegment,
        build: &Arc<BuildInfo>,
    ) -> u64 {
        let segment = Segment {
            generation,
            partition,
            object: uploaded.object.clone(),
            summary: uploaded.summary.clone(),
            build: String::new(),
            created_at: now_millis(),
            refreshed_at: None,
            merges: 0,
        };
        self.markers.insert(uploaded.marker.clone());
        self.push_segment(segment, build)
    }

    /// The names of the markers that have no upload left once this has landed.
    pub fn spent_markers(&self) -> Vec<String> {
        let covered: BTreeSet<&String> = self
            .markers
            .iter()
            .flat_map(|marker| &marker.objects)
            .collect();
        let alone = self
            .committed
            .iter()
            .filter(|object| !covered.contains(object));
        let whole = self
            .markers
            .iter()
            .filter(|marker| marker.objects.is_subset(&self.committed));
        alone
            .map(|object| Marker::of([object.clone()].into()).name)
            .chain(whole.map(|marker| marker.name.clone()))
            .collect()
    }

    /// Adds a segment under a new id. Its upload must be one that this transaction [accepts](Self::accepts).
    pub fn push_segment(&mut self, segment: Segment, build: &Arc<BuildInfo>) -> u64 {
        self.committed.insert(segment.object.clone());
        let segment = self.count_in(segment, build);
        self.head.segments.push(segment)
    }

    /// Puts another version in a segment's place, or removes it. Its id must be among the [`Prefetch`].
    pub fn replace_segment(&mut self, id: u64, new: Option<(Segment, &Arc<BuildInfo>)>) {
        let Some(old) = self.segments.remove(&id) else {
            return;
        };
        let new = new.map(|(segment, build)| self.count_in(segment, build));
        self.head.rows -= old.summary.rows;
        self.head.bytes -= old.summary.bytes;
        self.head.gauges.count_out(&old);
        self.head.builds.retain(|build, used| {
            used.segments -= u64::from(*build == old.build);
            used.segments > 0
        });
        if new.as_ref().is_none_or(|new| new.object != old.object) {
            self.retired.push(old);
            self.committed
                .extend(new.as_ref().map(|new| new.object.clone()));
        }
        self.head.segments.set(id, new);
    }

    /// A snapshot may name what is retired, so while there are snapshots it is kept instead.
    pub fn keep_retired(&mut self) {
        if self.head.iceberg.is_none() {
            return;
        }
        for old in std::mem::take(&mut self.retired) {
            let succeeds =
                |new: &Segment| new.is_beside(&old) && new.overlaps(&old.summary.offsets());
            let has_successor = self.head.segments.unpaged().any(succeeds);
            self.head.kept.push(KeptObject {
                object: old.object,
                has_successor,
            });
        }
    }

    fn count_in(&mut self, segment: Segment, build: &Arc<BuildInfo>) -> Segment {
        let id = fingerprint(build);
        self.head.rows += segment.summary.rows;
        self.head.bytes += segment.summary.bytes;
        self.head.gauges.count_in(&segment);
        self.head
            .builds
            .entry(id.clone())
            .or_insert_with(|| BuildUse {
                build: build.clone(),
                segments: 0,
            })
            .segments += 1;
        Segment {
            build: id,
            ..segment
        }
    }

    pub fn add_request(&mut self, entry: LedgerEntry) -> u64 {
        self.head.open_requests += u64::from(entry.state.is_open());
        let id = self.head.ledger.push(entry.clone());
        self.ledger.insert(id, entry);
        id
    }

    /// Changes a ledger entry, and gives the result. Its id must be among the [`Prefetch`].
    pub fn update_request(
        &mut self,
        id: u64,
        change: impl FnOnce(&mut LedgerEntry),
    ) -> Result<LedgerEntry> {
        let entry = self
            .ledger
            .get_mut(&id)
            .ok_or_else(|| failure!(Damaged, "the ledger has no entry {id}"))?;
        let before = entry.clone();
        change(entry);
        if *entry != before {
            self.head.open_requests += u64::from(entry.state.is_open());
            self.head.open_requests -= u64::from(before.state.is_open());
            self.head.ledger.set(id, Some(entry.clone()));
        }
        Ok(entry.clone())
    }

    pub fn tally(&mut self, run: &TaskRun) -> &mut RunTally {
        let (task, tally) = (&run.task, self.head.tally(run));
        let tallies = &mut self.head.tallies;
        // Run ids start with the time, so this forgets the task that has been idle longest.
        let oldest = tallies
            .iter()
            .min_by_key(|(_, tally)| &tally.run)
            .map(|(task, _)| task.clone());
        if let Some(oldest) =
            oldest.filter(|_| tallies.len() >= REMEMBERED_TASKS && !tallies.contains_key(task))
        {
            tallies.remove(&oldest);
        }
        tallies.entry(task.clone()).insert_entry(tally).into_mut()
    }
}
