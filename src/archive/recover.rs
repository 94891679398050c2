//! Rebuilds a lost or damaged `HEAD` from the objects that are there.
//!
//! It cannot bring an erased record back, since a receipt is written only once no object holds one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use super::entry::BuildInfo;
use super::format;
use super::head::{Head, LoadedFile, Owner};
use super::ledger::{LedgerEntry, RequestState};
use super::names::{self, HEAD, PAGES, SEGMENTS};
use super::paged::{Item, leaf_label};
use super::table::ArchiveTable;
use super::topic::{Gap, Partition};
use super::transaction::Transaction;
use super::upload::UploadedSegment;
use crate::error::{Error, ErrorKind, Result, failure, invalid};
use crate::segment::summarize;
use crate::store::Entry;
use crate::support::clock::now_millis;
use crate::table::decode::WriterSchema;

/// A topic's generation and a partition.
type Place = (usize, i32);

pub struct Recovery {
    pub head: Arc<Head>,
    /// URIs of segments that others supersede. A later sweep deletes them.
    pub left_out: Vec<String>,
    /// Offsets between segments that no receipt or recorded gap explains.
    pub holes: Vec<Gap>,
}

impl ArchiveTable {
    /// `backup` names the owner of a topic's table. Nothing may be writing to the table meanwhile.
    pub async fn recover(&self, backup: Option<&str>) -> Result<Recovery> {
        let damaged = self.store().get(&self.key("", HEAD)).await?;
        match damaged
            .as_ref()
            .map(|object| format::decode_head::<Head>(&object.bytes))
        {
            Some(Ok(_)) => {
                return Err(invalid!(
                    "{}/{HEAD} is sound; to rebuild it anyway, move it away first",
                    self.uri()
                ));
            }
            Some(Err(error)) if !error.is(ErrorKind::Damaged) => return Err(error.at(self.uri())),
            _ => {}
        }
        let objects = self.store().list(&self.key("", "")).await?;
        let newest_sweep = objects
            .iter()
            .filter_map(|entry| names::sweep_number(file_name(entry)))
            .max();
        let newest_sweep = newest_sweep
            .ok_or_else(|| failure!(MissingReference, "there is no table at {}", self.uri()))?;
        let files = newest_files(self.salvage(&objects, names::FILE_LIST).await?);
        let owner = match (backup, files.is_empty()) {
            (Some(name), true) => Owner::Backup(name.into()),
            (None, false) => Owner::OfflineTable(self.name.clone()),
            (None, true) => {
                return Err(invalid!(
                    "{} holds a topic; name its Backup with --backup",
                    self.uri()
                ));
            }
            (Some(_), false) => {
                return Err(invalid!(
                    "{} is an OFFLINE table; leave --backup out",
                    self.uri()
                ));
            }
        };
        let mut transaction = Transaction::on(Head {
            id: format!("{:016x}", fastrand::u64(..)),
            commit: 1,
            // No upload that began under the old head can be committed to this one.
            sweep_number: newest_sweep + 1,
            owner: Some(owner),
            ..Head::default()
        });
        let (mut left_out, mut spans) = (Vec::new(), Vec::new());
        let build = Arc::new(BuildInfo {
            complete: true,
            ..BuildInfo::default()
        });
        for (place, mut candidates) in self.candidates(&objects).await? {
            let mut unused: BTreeSet<String> = candidates
                .iter()
                .map(|found| found.object.clone())
                .collect();
            candidates.retain(|found| {
                files.is_empty()
                    || files
                        .iter()
                        .any(|file| file.offsets.contains(&found.summary.first_offset))
            });
            for found in widest_cover(candidates) {
                unused.remove(&found.object);
                let id = transaction.add_segment(place.0, place.1, &found, &build);
                spans.push((
                    place,
                    id,
                    found.summary.first_offset..found.summary.last_offset + 1,
                ));
            }
            left_out.extend(unused);
        }
        let head = &mut transaction.head;
        for file in files {
            let within = spans
                .iter()
                .filter(|(_, _, span)| file.offsets.contains(&span.start));
            extend_to(head, (0, 0), file.offsets.end);
            head.loaded_files.push(LoadedFile {
                segments: within.map(|(_, id, _)| *id).collect(),
                ..file
            });
        }
        self.restore_receipts(&objects, head).await?;
        let gaps = self.restore_gaps_and_schemas(&objects, head).await?;
        let holes = unexplained_holes(head, &spans, &gaps);
        spans
            .iter()
            .for_each(|(place, _, span)| extend_to(head, *place, span.end));
        for gap in &gaps {
            extend_to(head, (gap.generation, gap.partition), gap.last_offset + 1);
        }

        self.write_pages(&mut transaction).await?;
        let (key, tag) = (self.key("", HEAD), damaged.map(|object| object.tag));
        if self
            .store()
            .swap(&key, format::encode_head(&transaction.head), tag.as_deref())
            .await?
            .is_none()
        {
            return Err(failure!(
                Conflict,
                "{} changed meanwhile; stop what writes to it, and try again",
                self.uri()
            ));
        }
        let left_out = left_out
            .iter()
            .map(|name| self.store().uri(&self.key(SEGMENTS, name)))
            .collect();
        Ok(Recovery {
            head: transaction.head.into(),
            left_out,
            holes,
        })
    }

    /// Every segment that is there: the live ones, and any that a sweep had yet to delete.
    async fn candidates(&self, objects: &[Entry]) -> Result<BTreeMap<Place, Vec<UploadedSegment>>> {
        let folder = self.key(SEGMENTS, "");
        // An unfinished upload may be listed as empty.
        let segments = objects
            .iter()
            .filter(|entry| entry.size > 0 && entry.key.starts_with(&folder));
        let read = |(place, entry): (Place, Entry)| async move {
            let summary = summarize(self.store(), &entry).await.map_err(advise)?;
            Ok::<_, Error>((
                place,
                UploadedSegment {
                    object: file_name(&entry).into(),
                    summary,
                    sweep_number: 0,
                },
            ))
        };
        let placed: Vec<_> = segments
            .filter_map(|entry| Some((names::segment_place(file_name(entry))?, entry.clone())))
            .collect();
        let (mut summaries, mut found) = (
            stream::iter(placed).map(read).buffered(4),
            BTreeMap::<_, Vec<_>>::new(),
        );
        while let Some((place, candidate)) = summaries.try_next().await? {
            found.entry(place).or_default().push(candidate);
        }
        Ok(found)
    }

    /// The items in every leaf of a list, in the order of their ids. Replaced leaves may repeat some.
    async fn salvage<T: Item>(&self, objects: &[Entry], list: &str) -> Result<Vec<T>> {
        let (prefix, mut items) = (self.key(PAGES, &leaf_label(list)), Vec::new());
        for entry in objects
            .iter()
            .filter(|entry| entry.key.starts_with(&prefix))
        {
            let leaf: Option<BTreeMap<u64, T>> =
                self.pages.read_loose(&entry.key).await.map_err(advise)?;
            items.extend(leaf.into_iter().flatten());
        }
        items.sort_by_key(|(id, _)| *id);
        Ok(items.into_iter().map(|(_, item)| item).collect())
    }

    /// A request without a receipt is left out, so that its task takes it as new.
    async fn restore_receipts(&self, objects: &[Entry], head: &mut Head) -> Result<()> {
        let mut receipts: Vec<LedgerEntry> = self.salvage(objects, names::LEDGER_LIST).await?;
        receipts.retain(|entry| entry.processed_at.is_some());
        receipts.sort_by_key(|entry| entry.processed_at);
        let latest: BTreeMap<_, _> = receipts
            .into_iter()
            .map(|entry| {
                (
                    (
                        entry.file.clone(),
                        entry.task.clone(),
                        entry.mappings.clone(),
                    ),
                    entry,
                )
            })
            .collect();
        for entry in latest.into_values() {
            // The backup must not read these offsets again, even where nothing is left of them.
            for (generation, ends) in entry.end_offsets.iter().enumerate() {
                ends.iter()
                    .zip(0..)
                    .for_each(|(end, partition)| extend_to(head, (generation, partition), *end));
            }
            head.ledger.push(LedgerEntry {
                state: RequestState::Processed,
                ticket: None,
                scanned_below: 0,
                pass: None,
                ..entry
            });
        }
        Ok(())
    }

    async fn restore_gaps_and_schemas(
        &self,
        objects: &[Entry],
        head: &mut Head,
    ) -> Result<Vec<Gap>> {
        for schema in self
            .salvage::<WriterSchema>(objects, names::SCHEMA_LIST)
            .await?
        {
            if head.schema_ids.insert(schema.id) {
                head.schemas.push(schema);
            }
        }
        let mut gaps: Vec<Gap> = self.salvage(objects, names::GAP_LIST).await?;
        gaps.dedup();
        for gap in &gaps {
            head.gaps.push(gap.clone());
        }
        Ok(gaps)
    }
}

fn file_name(entry: &Entry) -> &str {
    entry.key.rsplit('/').next().unwrap_or_default()
}

fn advise(error: Error) -> Error {
    match error.kind {
        ErrorKind::Damaged => failure!(
            Damaged,
            "{error}; put a sound copy back, or move it away to go on without it"
        ),
        _ => error,
    }
}

fn newest_files(mut files: Vec<LoadedFile>) -> Vec<LoadedFile> {
    files.sort_by_key(|file| (file.offsets.start, file.file.modified_at));
    let newest: BTreeMap<String, LoadedFile> = files
        .into_iter()
        .map(|file| (file.file.uri.clone(), file))
        .collect();
    let mut files: Vec<_> = newest.into_values().collect();
    files.sort_by_key(|file| file.offsets.start);
    files
}

fn extend_to(head: &mut Head, (generation, partition): Place, next: i64) {
    let (generations, number) = (&mut head.generations, partition as usize);
    generations.resize(generations.len().max(generation + 1), Default::default());
    let partitions = &mut generations[generation].partitions;
    partitions.resize(partitions.len().max(number + 1), Partition::default());
    partitions[number].next = partitions[number].next.max(next);
    if next > 0 && matches!(head.owner, Some(Owner::Backup(_))) {
        // Beyond any epoch that a pod from before can hold.
        partitions[number].epoch = now_millis().unsigned_abs();
    }
}

/// Of segments that may overlap, those that span the most offsets without overlapping, and then hold the most rows.
fn widest_cover(mut candidates: Vec<UploadedSegment>) -> Vec<UploadedSegment> {
    candidates.sort_by_key(|found| found.summary.last_offset);
    let before = |found: &UploadedSegment| {
        candidates.partition_point(|other| other.summary.last_offset < found.summary.first_offset)
    };
    // For each count of candidates, the best that those alone can do.
    let mut best = vec![(0, 0)];
    for (count, found) in candidates.iter().enumerate() {
        let ((span, rows), summary) = (best[before(found)], &found.summary);
        best.push(best[count].max((
            span + summary.last_offset - summary.first_offset + 1,
            rows + summary.rows,
        )));
    }
    let (mut count, mut chosen) = (candidates.len(), Vec::new());
    while let Some(found) = candidates[..count].last() {
        let is_needed = best[count] != best[count - 1];
        chosen.extend(is_needed.then(|| found.clone()));
        count = if is_needed { before(found) } else { count - 1 };
    }
    chosen.reverse();
    chosen
}

/// `head` must have its partitions' ends from the receipts alone.
fn unexplained_holes(head: &Head, spans: &[(Place, u64, Range<i64>)], gaps: &[Gap]) -> Vec<Gap> {
    let hole = |pair: &[(Place, u64, Range<i64>)]| {
        let [((generation, partition), _, earlier), (place, _, later)] = pair else {
            return None;
        };
        let erased_below = head
            .partition(*generation, *partition)
            .map_or(0, |partition| partition.next);
        let hole = Gap {
            generation: *generation,
            partition: *partition,
            first_offset: earlier.end.max(erased_below),
            last_offset: later.start - 1,
        };
        (*place == (*generation, *partition)
            && hole.first_offset <= hole.last_offset
            && !gaps.contains(&hole))
        .then_some(hole)
    };
    spans.windows(2).filter_map(hole).collect()
}
