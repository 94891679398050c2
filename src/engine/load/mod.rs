//! Loads files into an OFFLINE table. Each row is stored as a JSON payload, so all engines see one kind of segment.

mod prepare;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::try_join_all;
use tokio_util::sync::CancellationToken;

use self::prepare::{Prepared, Preparer};
use crate::archive::{ArchiveTable, Build, Head, LoadedFile, Needs, Precondition, Sweeper, Transaction};
use crate::error::{ErrorKind, Result, failure};
use crate::input::InputDirectory;
use crate::segment::{Recipe, RowCounts};
use crate::spool::Spool;
use crate::table::Codec;
use crate::table::decode::Decoder;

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
    /// The files that the table held at the start, by URI, with their ids.
    earlier: &'a BTreeMap<String, (u64, LoadedFile)>,
    build: Arc<Build>,
    state: LoadState,
    report: &'a (dyn Fn(&LoadState) + Sync),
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
    let build = Arc::new(Build::new(&recipe, RowCounts::default(), &Decoder::default()));
    let preparer = Preparer { input: input.clone(), recipe, spool: Spool::new()?, stop: stop.clone() };
    let mut load = Load { table, earlier: &earlier, build, state, report };
    let (mut next_offset, mut ready) = (head.partition(0, 0).map_or(0, |partition| partition.next), None);
    for file in input.list().await? {
        let loaded = earlier.get(&file.version.uri).map(|(_, loaded)| loaded);
        if loaded.is_some_and(|loaded| loaded.file == file.version) {
            continue;
        }
        // One file is uploaded while the next is read.
        let (committed, prepared) =
            futures::join!(load.commit(ready.take()), preparer.prepare(&file, loaded, next_offset));
        committed?;
        match prepared {
            Ok(prepared) => (next_offset, ready) = (prepared.end_offset(), Some(prepared)),
            Err(error) if matches!(error.kind, ErrorKind::Invalid | ErrorKind::NotFound) => {
                load.state.failed.push((file.version.uri, error.message));
                report(&load.state);
            }
            Err(error) => return Err(error),
        }
    }
    load.commit(ready).await?;
    if load.state.head.commit != head.commit {
        Sweeper::default().finish(table).await;
    }
    Ok(load.state)
}

impl Load<'_> {
    /// The file commits whole or not at all, and takes the place of its earlier version's segments.
    async fn commit(&mut self, prepared: Option<Prepared>) -> Result<()> {
        let Some(prepared) = prepared else { return Ok(()) };
        let (uri, from) = (&prepared.version.uri, prepared.first_offset);
        let earlier = self.earlier.get(uri);
        let (cuts, kept, replaced) = match (&prepared.cuts, earlier) {
            (Some(cuts), _) => (&cuts[..], None, earlier.map_or(&[][..], |(_, old)| &old.segments)),
            (None, _) => (&[][..], earlier.map(|(_, old)| old), &[][..]),
        };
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
                let added = uploads.iter().map(|uploaded| transaction.add_segment(0, 0, uploaded, &self.build));
                let (segments, offsets) = match kept {
                    Some(old) => (old.segments.clone(), old.offsets.clone()),
                    None => (added.collect(), from..prepared.end_offset()),
                };
                let (head, file, sha256) = (&mut transaction.head, prepared.version.clone(), prepared.sha256.clone());
                head.partition_mut(0, 0)?.next = prepared.end_offset();
                earlier.into_iter().for_each(|(id, _)| head.loaded_files.set(*id, None));
                head.loaded_files.push(LoadedFile { file, sha256, segments, offsets });
                Ok(true)
            };
            if let (true, head) = self.table.commit(&needs, append).await? {
                self.state.head = head;
                self.state.loaded.retain(|loaded| earlier.is_none() || loaded != uri);
                self.state.loaded.push(uri.clone());
                cuts.iter().for_each(|cut| self.state.counts += cut.counts);
                (self.report)(&self.state);
                return Ok(());
            }
        }
        Err(failure!(StorageUnavailable, "sweeps of {} overtook a load {UPLOADS} times", self.table.uri()))
    }
}
