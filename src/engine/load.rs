//! Loads files into an OFFLINE table. Each row is stored as a JSON payload, so all engines see one kind of segment.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;

use futures::future::try_join_all;
use tokio_util::sync::CancellationToken;

use crate::archive::{ArchiveTable, Build, Head, LoadedFile, Needs, Precondition, Sweeper, Transaction};
use crate::cores::{self, blocking};
use crate::error::{Error, ErrorKind, Result, failure, invalid};
use crate::input::{self, Content, Format, InputDirectory, InputFile};
use crate::record::RecordRef;
use crate::segment::{Cut, Cutter, Recipe, RowCounts, Urgency};
use crate::spool::Spool;
use crate::table::decode::{Decoder, Payload};
use crate::table::{Codec, Derivation, Value};
use crate::units::MIB;

const SEGMENT_SIZE: u64 = 100 * MIB;
const UPLOADS: u32 = 8;

#[derive(Clone, Default)]
pub struct LoadState {
    pub head: Arc<Head>,
    /// Every file that the table holds, oldest first.
    pub loaded: Vec<String>,
    /// Files and causes.
    pub failed: Vec<(String, String)>,
    pub counts: RowCounts,
}

struct Load<'a> {
    table: &'a ArchiveTable,
    input: &'a InputDirectory,
    recipe: Arc<Recipe>,
    spool: Arc<Spool>,
    stop: &'a CancellationToken,
    state: LoadState,
}

/// With no `input`, it only reports what is loaded.
pub async fn run(
    table: &ArchiveTable,
    input: Option<&InputDirectory>,
    stop: &CancellationToken,
    report: &(dyn Fn(&LoadState) + Sync),
) -> Result<LoadState> {
    let head = table.existing_head().await?;
    let earlier = table.items(&head, |head| &head.loaded_files, 0..u64::MAX).await?;
    let state = LoadState {
        loaded: earlier.iter().map(|(_, file)| file.file.uri.clone()).collect(),
        head: head.clone(),
        ..LoadState::default()
    };
    let Some(input) = input else { return Ok(state) };
    let earlier: BTreeMap<String, _> =
        earlier.into_iter().map(|(id, file)| (file.file.uri.clone(), (id, file))).collect();
    let recipe = Arc::new(Recipe::for_ingestion(head.projection()?, head.version(), Codec::default())?);
    let mut load = Load { table, input, recipe, spool: Spool::new()?, stop, state };
    for file in input.list().await? {
        let earlier = earlier.get(&file.version.uri);
        if earlier.is_some_and(|(_, loaded)| loaded.file == file.version) {
            continue;
        }
        match load.file(&file, earlier).await {
            Ok(()) => {}
            Err(error) if matches!(error.kind, ErrorKind::Invalid | ErrorKind::NotFound) => {
                load.state.failed.push((file.version.uri, error.message))
            }
            Err(error) => return Err(error),
        }
        report(&load.state);
    }
    if load.state.head.commit != head.commit {
        Sweeper::default().finish(table).await;
    }
    Ok(load.state)
}

impl Load<'_> {
    /// The file commits whole or not at all, and takes the place of its earlier version's segments.
    async fn file(&mut self, file: &InputFile, earlier: Option<&(u64, LoadedFile)>) -> Result<()> {
        let content = self.input.store.open(&file.entry).await?;
        let (from, copy) =
            (self.state.head.partition(0, 0).map_or(0, |partition| partition.next), content.try_clone()?);
        let hashing = cores::spawn(move || input::sha256(&copy));
        let (sha256, cuts) = blocking(|| {
            let known = earlier.map(|_| hashing.wait()).transpose()?;
            // Loading the same bytes again would only bring back rows that were purged since.
            let same = earlier.is_some_and(|(_, old)| Some(&old.sha256) == known.as_ref());
            let cuts = if same { Vec::new() } else { self.cut(content, from)? };
            known.map_or_else(|| hashing.wait(), Ok).map(|sha256| (sha256, cuts))
        })?;
        let (same, replaced) = earlier.map_or((None, &[][..]), |(_, old)| {
            if old.sha256 == sha256 { (Some(old), &[][..]) } else { (None, &old.segments[..]) }
        });
        let rows: u64 = cuts.iter().map(|cut| cut.built.summary.rows).sum();
        let fenced = || failure!(Fenced, "another pod is loading `{}`", self.table.name);
        let needs = Needs { segments: replaced.iter().copied().collect(), ..Needs::default() };
        let precondition = Precondition::Appends { generation: 0, partition: 0, epoch: 0, from };
        for _ in 0..UPLOADS {
            let uploads = try_join_all(cuts.iter().map(|cut| self.table.upload(&cut.built, &precondition))).await?;
            let uploads = uploads.into_iter().collect::<Option<Vec<_>>>().ok_or_else(fenced)?;
            let append = |transaction: &mut Transaction| {
                if transaction.head.partition_mut(0, 0)?.next != from {
                    return Err(fenced());
                } else if !uploads.iter().all(|uploaded| transaction.accepts(uploaded)) {
                    return Ok(false);
                }
                replaced.iter().for_each(|id| transaction.replace_segment(*id, None));
                let build = Arc::new(Build::new(&self.recipe, RowCounts::default(), &Decoder::default()));
                let added = uploads.iter().map(|uploaded| transaction.add_segment(0, 0, uploaded, &build));
                let segments = added.chain(same.into_iter().flat_map(|old| old.segments.clone())).collect();
                let head = &mut transaction.head;
                head.partition_mut(0, 0)?.next += rows as i64;
                earlier.into_iter().for_each(|(id, _)| head.loaded_files.set(*id, None));
                let offsets = same.map_or(from..from + rows as i64, |old| old.offsets.clone());
                head.loaded_files.push(LoadedFile {
                    file: file.version.clone(),
                    sha256: sha256.clone(),
                    segments,
                    offsets,
                });
                Ok(true)
            };
            if let (true, head) = self.table.commit(&needs, append).await? {
                self.state.head = head;
                self.state.loaded.retain(|uri| earlier.is_none() || *uri != file.version.uri);
                self.state.loaded.push(file.version.uri.clone());
                cuts.iter().for_each(|cut| self.state.counts += cut.counts);
                return Ok(());
            }
        }
        Err(failure!(StorageUnavailable, "sweeps of {} overtook a load {UPLOADS} times", self.table.uri()))
    }

    fn cut(&self, content: File, first_offset: i64) -> Result<Vec<Cut>> {
        let (recipe, decoder) = (&self.recipe, Decoder::default());
        let wanted = Derivation::wanted(&recipe.projection.columns);
        let known = wanted.names();
        let (mut cutter, mut cuts) = (Cutter::new(&self.spool, SEGMENT_SIZE), Vec::new());
        let (mut offset, mut recognised) = (first_offset, known.is_empty());
        let mut header = Vec::new();
        input::read_rows(content, self.input.format, &known, &mut |_, row| {
            if self.stop.is_cancelled() {
                return Err(Error::interrupted());
            }
            let payload = match row {
                Content::Json(text) => text,
                Content::Fields(fields) => &fields.to_json(),
                Content::Header(names) => {
                    header = spell_like(names, &known);
                    return Ok(());
                }
                Content::Cells(cells) if cells.iter().all(|cell| cell.trim().is_empty()) => return Ok(()),
                Content::Cells(cells) => &csv_payload(&header, cells),
            };
            recognised = recognised
                || matches!(decoder.decode(payload.as_bytes(), &wanted), Payload::Fields(fields) if !fields.entries().is_empty());
            cutter.push(
                &RecordRef {
                    offset,
                    timestamp: -1,
                    timestamp_type: -1,
                    value: Some(payload.as_bytes()),
                    ..RecordRef::default()
                },
                recipe,
            );
            offset += 1;
            cuts.extend(cutter.advance(Urgency::Arrival, recipe, &decoder)?);
            Ok(())
        })?;
        if !recognised && offset > first_offset {
            let hint = if matches!(self.input.format, Format::Csv(_)) { "its header" } else { "the names in its rows" };
            return Err(invalid!("it has none of the schema's fields; check {hint} and inputFormat"));
        }
        while let Some(cut) = cutter.advance(Urgency::Close, recipe, &decoder)? {
            cuts.push(cut);
        }
        Ok(cuts)
    }
}

/// Gives a header's names the schema's letter case, where that is the only difference.
fn spell_like(names: &[String], known: &[String]) -> Vec<String> {
    let respell = |name: &String| {
        let mut alike =
            known.iter().filter(|field| field.to_lowercase() == name.to_lowercase() && !names.contains(field));
        alike.next().filter(|_| alike.next().is_none() && !known.contains(name)).unwrap_or(name).clone()
    };
    names.iter().map(respell).collect()
}

fn csv_payload(names: &[String], cells: &[&str]) -> String {
    let value = |cell: &&str| if cell.trim().is_empty() { Value::Null } else { cell.trim().into() };
    Value::Map(names.iter().cloned().zip(cells.iter().map(value)).collect()).to_json()
}
