//! Rebuilds a lost or damaged `HEAD` from the objects that are there.
//!
//! It cannot bring an erased record back, since a receipt is written only once no object holds one.

mod cover;

use crate::archive::saved_schema::{SavedSchema, SchemaOrigins};
use crate::support::text::fingerprint;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use self::cover::{Place, Span, unexplained_holes, widest_cover};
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
        let damaged_tag = self.damaged_head_tag().await?;
        let objects = self.store().list(&self.key("", "")).await?;
        let newest_sweep = objects
            .iter()
            .filter_map(|entry| names::sweep_number(file_name(entry)))
            .max();
        let newest_sweep = newest_sweep
            .ok_or_else(|| failure!(MissingReference, "there is no table at {}", self.uri()))?;
        let files = newest_files(self.salvage(&objects, names::FILE_LIST).await?);
        let owner = self.owner_of(backup, &files)?;
        let mut transaction = Transaction::on(Head {
            id: format!("{:016x}", fastrand::u64(..)),
            commit: 1,
            // No upload that began under the old head can be committed to this one.
            sweep_number: newest_sweep + 1,
            owner: Some(owner),
            ..Head::default()
        });
        let candidates = self.candidates(&objects).await?;
        let Adopted { spans, left_out } = adopt(candidates, &files, &mut transaction);
        let head = &mut transaction.head;
        for file in files {
            let within = spans
                .iter()
                .filter(|span| file.offsets.contains(&span.offsets.start));
            extend_to(head, 0, 0, file.offsets.end);
            head.loaded_files.push(LoadedFile {
                segments: within.map(|span| span.id).collect(),
                ..file
            });
        }
        self.restore_receipts(&objects, head).await?;
        let gaps = self.restore_gaps_and_schemas(&objects, head).await?;
        let holes = unexplained_holes(head, &spans, &gaps);
        for Span { place, offsets, .. } in &spans {
            extend_to(head, place.generation, place.partition, offsets.end);
        }
        for gap in &gaps {
            extend_to(head, gap.generation, gap.partition, gap.last_offset + 1);
        }

        head.schema_origins = SchemaOrigins::Among(head.generations.len());

        self.write_pages(&mut transaction).await?;
        let bytes = format::encode_head(&transaction.head);
        let written = self
            .store()
            .swap(&self.key("", HEAD), bytes, damaged_tag.as_deref())
            .await?;
        if written.is_none() {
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

    /// None if there is no head. A sound one is refused.
    async fn damaged_head_tag(&self) -> Result<Option<String>> {
        let Some(object) = self.store().get(&self.key("", HEAD)).await? else {
            return Ok(None);
        };
        match format::decode_head::<Head>(&object.bytes) {
            Ok(_) => Err(invalid!(
                "{}/{HEAD} is sound; to rebuild it anyway, move it away first",
                self.uri()
            )),
            Err(error) if error.is(ErrorKind::Damaged) => Ok(Some(object.tag)),
            Err(error) => Err(error.at(self.uri())),
        }
    }

    fn owner_of(&self, backup: Option<&str>, files: &[LoadedFile]) -> Result<Owner> {
        match (backup, files) {
            (Some(name), []) => Ok(Owner::Backup(name.into())),
            (None, []) => Err(invalid!(
                "{} holds a topic; name its Backup with --backup",
                self.uri()
            )),
            (None, _) => Ok(Owner::OfflineTable(self.name.clone())),
            (Some(_), _) => Err(invalid!(
                "{} is an OFFLINE table; leave --backup out",
                self.uri()
            )),
        }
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
            .filter_map(|entry| {
                let (generation, partition) = names::segment_place(file_name(entry))?;
                Some((
                    Place {
                        generation,
                        partition,
                    },
                    entry.clone(),
                ))
            })
            .collect();
        let mut summaries = stream::iter(placed).map(read).buffered(4);
        let mut found = BTreeMap::<_, Vec<_>>::new();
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
                        entry.matcher,
                    ),
                    entry,
                )
            })
            .collect();
        for entry in latest.into_values() {
            // The backup must not read these offsets again, even where nothing is left of them.
            for (generation, ends) in entry.end_offsets.0.iter().enumerate() {
                ends.iter()
                    .zip(0..)
                    .for_each(|(end, partition)| extend_to(head, generation, partition, *end));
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
        for saved in self
            .salvage::<SavedSchema>(objects, names::SCHEMA_LIST)
            .await?
        {
            if head
                .schema_digests
                .insert(fingerprint(&(saved.generation, &saved.schema)))
            {
                head.schemas.push(saved);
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

#[derive(Default)]
struct Adopted {
    spans: Vec<Span>,
    /// The names of the objects that others supersede.
    left_out: Vec<String>,
}

/// Makes the best of the candidates live. In an OFFLINE table, only those of one of the `files` count.
fn adopt(
    candidates: BTreeMap<Place, Vec<UploadedSegment>>,
    files: &[LoadedFile],
    transaction: &mut Transaction,
) -> Adopted {
    let build = Arc::new(BuildInfo {
        complete: true,
        ..BuildInfo::default()
    });
    let has_file = |found: &UploadedSegment| {
        files
            .iter()
            .any(|file| file.offsets.contains(&found.summary.first_offset))
    };
    let mut adopted = Adopted::default();
    for (place, mut candidates) in candidates {
        let mut unused: BTreeSet<String> = candidates
            .iter()
            .map(|found| found.object.clone())
            .collect();
        candidates.retain(|found| files.is_empty() || has_file(found));
        for found in widest_cover(candidates) {
            unused.remove(&found.object);
            adopted.spans.push(Span {
                place,
                id: transaction.add_segment(place.generation, place.partition, &found, &build),
                offsets: found.summary.first_offset..found.summary.last_offset + 1,
            });
        }
        adopted.left_out.extend(unused);
    }
    adopted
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

fn extend_to(head: &mut Head, generation: usize, partition: i32, next: i64) {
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
