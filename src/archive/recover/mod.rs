//! Rebuilds a lost or damaged `HEAD` from the objects that are there.
//!
//! It cannot bring an erased record back, since a receipt is written only once no object holds one.

mod cover;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use self::cover::{Holes, Place, Span, holes_in_files, holes_in_topic, widest_cover, without_kept};
use super::entry::BuildInfo;
use super::format;
use super::head::{Head, LoadedFile, Owner};
use super::iceberg::Occasion;
use super::identity::Identity;
use super::ledger::{LedgerEntry, RequestState};
use super::names::{self, HEAD, PAGES, SEGMENTS, SegmentLabel, file_name};
use super::paged::{Item, Numbered, leaf_label};
use super::publication::{KeptObject, Publication};
use super::table::ArchiveTable;
use super::topic::{Gap, Partition};
use super::transaction::Transaction;
use super::upload::UploadedSegment;
use crate::archive::saved_schema::{SavedSchema, SchemaOrigins};
use crate::error::{Error, ErrorKind, Result, failure, invalid};
use crate::segment::{Summarized, summarize};
use crate::store::Entry;
use crate::support::clock::now_millis;
use crate::support::text::fingerprint;

pub enum Recovered {
    Head(Recovery),
    /// `HEAD` was sound.
    IcebergMetadata,
}

pub struct Recovery {
    pub head: Arc<Head>,
    /// URIs of segments that others supersede. A later sweep deletes them.
    pub left_out: Vec<String>,
    /// The gaps that it has added.
    pub lost: Vec<Gap>,
    /// How many offsets it takes for erased or expired, though a lost segment would look the same.
    pub put_down_to_purges: u64,
    /// How many offsets at the partitions' ends the old head had and no segment holds. The Backup reads them again.
    pub to_read_again: u64,
}

impl ArchiveTable {
    /// `backup` names the owner of a topic's table. Nothing may be writing to the table meanwhile.
    pub async fn recover(&self, backup: Option<&str>) -> Result<Recovered> {
        let replaced = self.head_to_replace().await?;
        let is_sound = replaced.readable.is_some()
            && self
                .verify_records(&|_| ())
                .await?
                .is_some_and(|report| report.ok);
        let recovered = if is_sound {
            match self.check_published().await {
                Ok(()) if self.is_published_elsewhere().await? => Recovered::IcebergMetadata,
                Ok(()) => {
                    return Err(invalid!(
                        "{}/{HEAD} is sound; to rebuild it anyway, move it away first",
                        self.uri()
                    ));
                }
                Err(error) if error.is(ErrorKind::Damaged) => Recovered::IcebergMetadata,
                Err(error) => return Err(error),
            }
        } else {
            Recovered::Head(self.rebuild_head(backup, replaced).await?)
        };
        self.publish_for(Occasion::Rebuild).await.map(|_| recovered)
    }

    async fn rebuild_head(
        &self,
        backup: Option<&str>,
        Replaced { tag, readable }: Replaced,
    ) -> Result<Recovery> {
        let objects = self.store().list(&self.key("", "")).await?;
        let newest_sweep = objects
            .iter()
            .filter_map(|entry| names::sweep_number(file_name(&entry.key)))
            .max();
        let newest_sweep = newest_sweep
            .ok_or_else(|| failure!(MissingReference, "there is no table at {}; give the name of its folder, which for a topic is the topic's", self.uri()))?;
        let files = newest_files(self.salvage(&objects, names::FILE_LIST).await?);
        let identity = self.salvage_identity(&objects, readable.as_deref()).await?;
        let owner = self.owner_of(backup, &files, identity.owner)?;
        let id = format!("{:016x}", fastrand::u64(..));
        let mut transaction = Transaction::on(Head {
            lineage: if identity.lineage.is_empty() {
                id.clone()
            } else {
                identity.lineage
            },
            id,
            commit: identity.commit + 1,
            // No upload that began under the old head can be committed to this one.
            sweep_number: newest_sweep + 1,
            marked_from: newest_sweep + 1,
            owner: Some(owner),
            generations: identity.generations,
            iceberg: identity
                .iceberg
                .map(|settings| Publication::new(settings, identity.commit + 1)),
            definition: readable.as_ref().and_then(|old| old.definition.clone()),
            ..Head::default()
        });
        let candidates = self.candidates(&objects).await?;
        let kept = self.salvage(&objects, names::KEPT_LIST).await?;
        let Adopted { spans, left_out } = adopt(candidates, &files, kept, &mut transaction);
        let head = &mut transaction.head;
        let erased = self.restore_receipts(&objects, head).await?;
        let gaps = self.restore_gaps_and_schemas(&objects, head).await?;
        let Holes {
            mut lost,
            put_down_to_purges,
        } = match head.is_offline() {
            true => holes_in_files(
                &files,
                &spans,
                erased + head.partition(0, 0).map_or(0, |all| all.expired_rows),
            ),
            false => holes_in_topic(head, &spans, &gaps, erased),
        };
        lost.retain(|gap| !gaps.contains(gap));
        lost.iter().for_each(|gap| _ = head.gaps.push(gap.clone()));
        for file in files {
            extend_to(head, 0, 0, file.offsets.end);
            head.loaded_files.push(file);
        }
        for Span { place, offsets, .. } in &spans {
            extend_to(head, place.generation, place.partition, offsets.end);
            head.partition_mut(place.generation, place.partition)?
                .archived_to = offsets.end;
        }
        for gap in &gaps {
            extend_to(head, gap.generation, gap.partition, gap.offsets().end);
        }
        resume_partitions(head);

        head.schema_origins = SchemaOrigins::Among(head.generations.len());

        self.write_pages(&self.pages, newest_sweep + 1, &mut transaction)
            .await?;
        let bytes = format::encode_head(&transaction.head);
        let written = self
            .store()
            .swap(&self.key("", HEAD), bytes, tag.as_deref())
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
            to_read_again: readable.map_or(0, |old| offsets_beyond(&old, &transaction.head)),
            head: transaction.head.into(),
            left_out,
            lost,
            put_down_to_purges,
        })
    }

    async fn head_to_replace(&self) -> Result<Replaced> {
        let Some(object) = self.store().get(&self.key("", HEAD)).await? else {
            return Ok(Replaced::default());
        };
        let readable = match format::decode_head::<Head>(&object.bytes) {
            Ok(head) => Some(Arc::new(head)),
            Err(error) if error.is(ErrorKind::Damaged) => None,
            Err(error) => return Err(error.at(self.uri())),
        };
        Ok(Replaced {
            tag: Some(object.tag),
            readable,
        })
    }

    /// The newest that a page or the old head has.
    async fn salvage_identity(&self, objects: &[Entry], old: Option<&Head>) -> Result<Identity> {
        let mut found = Vec::new();
        for entry in objects
            .iter()
            .filter(|entry| entry.key.starts_with(&self.key(PAGES, names::IDENTITY)))
        {
            found.extend(
                self.pages
                    .read_loose::<Identity>(&entry.key)
                    .await
                    .map_err(advise)?,
            );
        }
        let with_old = old.map(|old| Identity {
            commit: old.commit.saturating_sub(1),
            ..Identity::of(old)
        });
        Ok(with_old
            .into_iter()
            .chain(found)
            .max_by_key(|identity| identity.commit)
            .unwrap_or_default())
    }

    fn owner_of(
        &self,
        backup: Option<&str>,
        files: &[LoadedFile],
        saved: Option<Owner>,
    ) -> Result<Owner> {
        match (backup, saved) {
            (Some(name), Some(Owner::Backup(owner))) if name != owner => {
                return Err(invalid!(
                    "--backup: {} belongs to Backup `{owner}`",
                    self.uri()
                ));
            }
            (None, Some(owner @ Owner::OfflineTable(_))) => return Ok(owner),
            _ => {}
        }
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
    async fn candidates(&self, objects: &[Entry]) -> Result<Candidates> {
        let folder = self.key(SEGMENTS, "");
        // An unfinished upload may be listed as empty.
        let segments = objects
            .iter()
            .filter(|entry| entry.size > 0 && entry.key.starts_with(&folder));
        let read = |(place, entry): (Place, Entry)| async move {
            let Summarized { summary, columns } =
                summarize(self.store(), &entry).await.map_err(advise)?;
            Ok::<_, Error>((place, columns, UploadedSegment::found(&entry, summary)))
        };
        let placed: Vec<_> = segments
            .filter_map(|entry| {
                let SegmentLabel {
                    generation,
                    partition,
                    ..
                } = SegmentLabel::parse(file_name(&entry.key))?;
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
        let mut found = Candidates::default();
        while let Some((place, columns, candidate)) = summaries.try_next().await? {
            found.columns.extend(columns);
            found.segments.entry(place).or_default().push(candidate);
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

    /// A request without a receipt is left out, so that its task takes it as new. Gives how many records the receipts count.
    async fn restore_receipts(&self, objects: &[Entry], head: &mut Head) -> Result<u64> {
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
                        entry.first_seen_at,
                    ),
                    entry,
                )
            })
            .collect();
        let erased = latest.values().map(|entry| entry.records_purged).sum();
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
        Ok(erased)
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

/// The head that a recovery takes the place of.
#[derive(Default)]
struct Replaced {
    /// None if there is none.
    tag: Option<String>,
    readable: Option<Arc<Head>>,
}

#[derive(Default)]
struct Candidates {
    segments: BTreeMap<Place, Vec<UploadedSegment>>,
    /// Those that any of them has.
    columns: BTreeSet<String>,
}

#[derive(Default)]
struct Adopted {
    spans: Vec<Span>,
    /// The names of the objects that others supersede.
    left_out: Vec<String>,
}

/// Makes the best of the candidates live. In an OFFLINE table, only those of one of the `files` count.
fn adopt(
    candidates: Candidates,
    files: &[LoadedFile],
    kept: Vec<KeptObject>,
    transaction: &mut Transaction,
) -> Adopted {
    let kept = kept
        .into_iter()
        .zip(0..)
        .map(|(item, id)| (item.object.clone(), Numbered { id, item }))
        .collect();
    let build = Arc::new(BuildInfo::unknown(candidates.columns));
    let has_file = |found: &UploadedSegment| {
        let own = found.summary.offsets();
        let shared = |file: &LoadedFile| {
            (file.offsets.end.min(own.end) - file.offsets.start.max(own.start))
                .max(0)
                .unsigned_abs()
        };
        // A merged segment that was replaced also has the rows of a file that is gone.
        let is_loaded = |offset| files.iter().any(|file| file.offsets.contains(offset));
        is_loaded(&found.summary.first_offset)
            && is_loaded(&found.summary.last_offset)
            && found.summary.rows <= files.iter().map(shared).sum()
    };
    let mut adopted = Adopted::default();
    for (place, mut candidates) in candidates.segments {
        let mut unused: BTreeSet<String> = candidates
            .iter()
            .map(|found| found.object.clone())
            .collect();
        candidates.retain(|found| files.is_empty() || has_file(found));
        for found in widest_cover(without_kept(candidates, &kept)) {
            unused.remove(&found.object);
            transaction.add_segment(place.generation, place.partition, &found, &build);
            adopted.spans.push(Span {
                place,
                offsets: found.summary.first_offset..found.summary.last_offset + 1,
                after: SegmentLabel::parse(&found.object)
                    .map_or(found.summary.first_offset, |label| label.after),
            });
        }
        adopted.left_out.extend(unused);
    }
    adopted
}

fn offsets_beyond(old: &Head, new: &Head) -> u64 {
    let generations = old.generations.iter().zip(&new.generations);
    generations
        .flat_map(|(old, new)| old.partitions.iter().zip(&new.partitions))
        .map(|(old, new)| (old.archived_to - new.next).max(0).unsigned_abs())
        .sum()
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
}

fn resume_partitions(head: &mut Head) {
    let is_topic = !head.is_offline();
    for partition in head
        .generations
        .iter_mut()
        .flat_map(|generation| &mut generation.partitions)
    {
        partition.next = partition.next.max(partition.expired_below);
        partition.archived_to = partition.archived_to.max(partition.expired_below);
        if is_topic && partition.next > 0 {
            // Beyond any epoch that a pod from before can hold.
            partition.epoch = now_millis().unsigned_abs();
        }
    }
}
