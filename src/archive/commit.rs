//! The commit protocol: read `HEAD`, change it, and swap it if nobody else has.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};

use super::names::{self, HEAD, SEGMENTS};
use super::{ArchiveTable, Build, GroupOffsets, Head, LedgerEntry, Live, RequestState, Segment, Tally, Uploaded};
use crate::clock::{Backoff, now_millis};
use crate::error::{ErrorKind, Result, failure};
use crate::safeguard::Safeguard;
use crate::text::fingerprint;

/// How many segment changes `HEAD` holds before they move to a page.
const RECENT_SEGMENTS: usize = 32;
const RECENT_REQUESTS: usize = 16;
const REMEMBERED_COMMITS: usize = 32;
const REMEMBERED_TASKS: usize = 16;
const TRIES_WHILE_UNAVAILABLE: u32 = 4;
const TRIES_WHILE_CONTENDED: u32 = 200;

/// The paged items that a change will look at. They are read before it runs, so that it need not wait.
#[derive(Default)]
pub struct Needs {
    pub segments: BTreeSet<u64>,
    pub ledger: BTreeSet<u64>,
}

pub struct Transaction {
    pub head: Head,
    segments: BTreeMap<u64, Segment>,
    ledger: BTreeMap<u64, LedgerEntry>,
    group_offsets: Option<(usize, GroupOffsets)>,
    /// Segment objects that this commit drops.
    retired: Vec<String>,
}

impl Transaction {
    pub(super) fn on(head: Head) -> Transaction {
        Transaction {
            head,
            segments: BTreeMap::new(),
            ledger: BTreeMap::new(),
            group_offsets: None,
            retired: Vec::new(),
        }
    }

    /// False if a sweep began after the upload did, and so may have deleted it. The writer must upload again.
    pub fn accepts(&self, uploaded: &Uploaded) -> bool {
        uploaded.sweep_generation == self.head.sweep_generation || Safeguard::SweepGeneration.is_removed()
    }

    /// Whether the segment is still exactly as it was read. Its id must be among the [`Needs`].
    pub fn is_live(&self, read: &Live) -> bool {
        self.segments.get(&read.id) == Some(&read.segment) || Safeguard::StillLive.is_removed()
    }

    /// The upload must be one that this transaction [accepts](Self::accepts).
    pub fn add_segment(&mut self, generation: usize, partition: i32, uploaded: &Uploaded, build: &Arc<Build>) -> u64 {
        let segment = Segment {
            generation,
            partition,
            object: uploaded.object.clone(),
            summary: uploaded.summary.clone(),
            build: String::new(),
            created_at: now_millis(),
            refreshed_at: None,
        };
        let segment = self.count_in(segment, build);
        self.head.segments.push(segment)
    }

    /// Puts another version in a segment's place, or removes it. Its id must be among the [`Needs`].
    pub fn replace_segment(&mut self, id: u64, new: Option<(Segment, &Arc<Build>)>) {
        let Some(old) = self.segments.remove(&id) else { return };
        let new = new.map(|(segment, build)| self.count_in(segment, build));
        self.head.rows -= old.summary.rows;
        self.head.bytes -= old.summary.bytes;
        self.head.builds.retain(|build, (_, count)| {
            *count -= u64::from(*build == old.build);
            *count > 0
        });
        if new.as_ref().is_none_or(|new| new.object != old.object) {
            self.retired.push(old.object);
        }
        self.head.segments.set(id, new);
    }

    fn count_in(&mut self, segment: Segment, build: &Arc<Build>) -> Segment {
        let id = fingerprint(build);
        self.head.rows += segment.summary.rows;
        self.head.bytes += segment.summary.bytes;
        self.head.builds.entry(id.clone()).or_insert_with(|| (build.clone(), 0)).1 += 1;
        Segment { build: id, ..segment }
    }

    pub fn add_request(&mut self, entry: LedgerEntry) -> u64 {
        self.head.open_requests += u64::from(entry.state == RequestState::Processing);
        let id = self.head.ledger.push(entry.clone());
        self.ledger.insert(id, entry);
        id
    }

    /// Changes a ledger entry, and gives the result. Its id must be among the [`Needs`].
    pub fn update_request(&mut self, id: u64, change: impl FnOnce(&mut LedgerEntry)) -> Result<LedgerEntry> {
        let entry = self.ledger.get_mut(&id).ok_or_else(|| failure!(Damaged, "the ledger has no entry {id}"))?;
        let before = entry.clone();
        change(entry);
        if *entry != before {
            self.head.open_requests += u64::from(entry.state == RequestState::Processing);
            self.head.open_requests -= u64::from(before.state == RequestState::Processing);
            self.head.ledger.set(id, Some(entry.clone()));
        }
        Ok(entry.clone())
    }

    pub fn set_group_offsets(&mut self, generation: usize, offsets: GroupOffsets) {
        self.group_offsets = Some((generation, offsets));
    }

    pub fn tally(&mut self, task: &str, run: &str) -> &mut Tally {
        let tally = self.head.tally(task, run);
        let tallies = &mut self.head.tallies;
        // Run ids start with the time, so this forgets the task that has been idle longest.
        let oldest = tallies.iter().min_by_key(|(_, tally)| &tally.run).map(|(task, _)| task.clone());
        if let Some(oldest) = oldest.filter(|_| tallies.len() >= REMEMBERED_TASKS && !tallies.contains_key(task)) {
            tallies.remove(&oldest);
        }
        tallies.entry(task.into()).insert_entry(tally).into_mut()
    }
}

/// A change that was sent, and whose fate the next read of `HEAD` tells.
struct Sent<T> {
    output: T,
    /// Keys that nothing names once it has landed.
    garbage: Vec<String>,
}

impl ArchiveTable {
    /// Applies `change` atomically, creating the table if need be, and gives its output and the resulting head.
    /// It runs again on a newer head each time that another writer gets in first. If it changes nothing, nothing is
    /// written. After an error the change may or may not have landed, so it must check for itself.
    pub async fn commit<T: Send>(
        &self,
        needs: &Needs,
        mut change: impl FnMut(&mut Transaction) -> Result<T> + Send,
    ) -> Result<(T, Arc<Head>)> {
        let turn = self.turn.lock().await;
        let id = format!("{:012x}", fastrand::u64(..1 << 48));
        let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(1));
        let (mut sent, mut outages) = (None, 0);
        for _ in 0..TRIES_WHILE_CONTENDED {
            match self.try_commit(&id, needs, &mut change, &mut sent).await {
                Ok(Some((landed, head))) => {
                    drop(turn);
                    self.discard(landed.garbage).await;
                    return Ok((landed.output, head));
                }
                Ok(None) => {}
                Err(error) if error.is(ErrorKind::StorageUnavailable) && outages < TRIES_WHILE_UNAVAILABLE => {
                    outages += 1
                }
                Err(error) => return Err(error),
            }
            backoff.wait().await;
        }
        Err(failure!(StorageUnavailable, "other writers kept changing {}", self.uri()))
    }

    /// A change that needs no paged item.
    pub async fn update<T: Send>(
        &self,
        change: impl FnMut(&mut Transaction) -> Result<T> + Send,
    ) -> Result<(T, Arc<Head>)> {
        self.commit(&Needs::default(), change).await
    }

    async fn try_commit<T: Send>(
        &self,
        id: &str,
        needs: &Needs,
        change: &mut (impl FnMut(&mut Transaction) -> Result<T> + Send),
        sent: &mut Option<Sent<T>>,
    ) -> Result<Option<(Sent<T>, Arc<Head>)>> {
        let (base, tag) = self.tagged_head().await?.map_or((Head::default(), None), |(head, tag)| (head, Some(tag)));
        // Every try carries one id, and all that can still land were made from the same head.
        if let Some(landed) = sent.take_if(|_| base.recent.iter().any(|recent| recent == id)) {
            return Ok(Some((landed, base.into())));
        }
        let prepared = async {
            let mut transaction = Transaction {
                segments: base.segments.load(&self.pages, &needs.segments).await?,
                ledger: base.ledger.load(&self.pages, &needs.ledger).await?,
                ..Transaction::on(base.clone())
            };
            let output = change(&mut transaction)?;
            if transaction.head == base && transaction.group_offsets.is_none() {
                return Ok((Sent { output, garbage: Vec::new() }, None));
            }
            self.archive.probe_once().await?;
            let garbage = self.write_pages(&mut transaction).await?;
            Ok((Sent { output, garbage }, Some(transaction.head)))
        };
        let (attempt, mut head) = match prepared.await {
            Ok((unchanged, None)) => return Ok(Some((unchanged, base.into()))),
            Ok((attempt, Some(head))) => (attempt, head),
            Err(error) => return self.newer_than(&base, error).await.map(|_| None),
        };
        if tag.is_none() {
            self.check_absent().await?;
            head.created_at = now_millis();
            head.id = format!("{:016x}", fastrand::u64(..));
        }
        head.commit += 1;
        head.recent.push(id.into());
        head.recent.drain(..head.recent.len().saturating_sub(REMEMBERED_COMMITS));
        *sent = Some(attempt);
        let swapped = self.store().swap(&self.key("", HEAD), head.encode(), tag.as_deref()).await?;
        Ok(sent.take_if(|_| swapped.is_some()).map(|landed| (landed, head.into())))
    }

    /// Gives the keys that the commit makes garbage.
    pub(super) async fn write_pages(&self, transaction: &mut Transaction) -> Result<Vec<String>> {
        let (head, pages) = (&mut transaction.head, &self.pages);
        let sweep = head.sweep_generation;
        let mut replaced = head.segments.flush(pages, names::SEGMENT_LIST, sweep, RECENT_SEGMENTS).await?;
        // These must outlive a lost `HEAD`, so they go to pages at once.
        replaced.extend(head.gaps.flush(pages, names::GAP_LIST, sweep, 0).await?);
        replaced.extend(head.loaded_files.flush(pages, names::FILE_LIST, sweep, 0).await?);
        replaced.extend(head.schemas.flush(pages, names::SCHEMA_LIST, sweep, 0).await?);
        // So must a receipt. A request in progress changes with every segment, and would make each commit slow.
        let in_progress = head.ledger.unpaged().all(|entry| entry.state == RequestState::Processing);
        replaced.extend(
            head.ledger.flush(pages, names::LEDGER_LIST, sweep, if in_progress { RECENT_REQUESTS } else { 0 }).await?,
        );
        if let Some((generation, offsets)) = &transaction.group_offsets
            && let Some(generation) = head.generations.get_mut(*generation)
        {
            replaced.extend(generation.group_offsets.replace(pages.write("groups", sweep, offsets).await?));
        }
        let segments = transaction.retired.iter().map(|object| self.key(SEGMENTS, object));
        Ok(replaced.iter().map(|page| pages.key(page)).chain(segments).collect())
    }

    /// What a landed commit dropped can never be live again. Whatever this fails to delete, a sweep finds.
    pub(super) async fn discard(&self, keys: Vec<String>) {
        let destroy = |key: String| async move {
            if let Err(error) = self.store().destroy(&key).await {
                tracing::debug!("left for a sweep: {error}");
            }
        };
        stream::iter(keys).for_each_concurrent(8, destroy).await;
    }
}
