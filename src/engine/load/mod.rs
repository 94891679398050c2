//! Loads files into an OFFLINE table. Each row is stored as a JSON payload, so all engines see one kind of segment.

mod prepare;

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use self::prepare::Preparer;
use crate::archive::{ArchiveTable, BuildInfo, FileLoad, Head, LoadedFile, Numbered, Sweeper};
use crate::error::{ErrorKind, Result};
use crate::input::InputDirectory;
use crate::segment::{Recipe, RowCounts};
use crate::store::Spool;
use crate::table::Codec;
use crate::table::decode::Decoder;

#[derive(Clone, Default)]
pub struct LoadState {
    pub head: Arc<Head>,
    /// Every file that the table holds, oldest first.
    pub loaded: Vec<String>,
    pub failed: Vec<FileFailure>,
    pub counts: RowCounts,
}

#[derive(Clone)]
pub struct FileFailure {
    pub uri: String,
    pub cause: String,
}

struct Load<'a> {
    table: &'a ArchiveTable,
    /// The files that the table held at the start, by URI.
    earlier: &'a BTreeMap<String, Numbered<LoadedFile>>,
    build: Arc<BuildInfo>,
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
    let earlier = table
        .items(&head, |head| &head.loaded_files, 0..u64::MAX)
        .await?;
    let state = LoadState {
        loaded: earlier
            .iter()
            .map(|file| file.item.file.uri.clone())
            .collect(),
        head: head.clone(),
        ..LoadState::default()
    };
    let Some(input) = input else { return Ok(state) };
    let earlier: BTreeMap<String, _> = earlier
        .into_iter()
        .map(|file| (file.item.file.uri.clone(), file))
        .collect();
    let recipe = Arc::new(Recipe::for_ingestion(
        head.projection()?,
        head.version(),
        Codec::default(),
    )?);
    let build = Arc::new(BuildInfo::new(
        &recipe,
        RowCounts::default(),
        &Decoder::default(),
    ));
    let preparer = Preparer {
        input: input.clone(),
        recipe,
        spool: Spool::new()?,
        stop: stop.clone(),
    };
    let mut load = Load {
        table,
        earlier: &earlier,
        build,
        state,
        report,
    };
    let mut next_offset = head.partition(0, 0).map_or(0, |partition| partition.next);
    let mut ready = None;
    for file in input.list().await? {
        let loaded = earlier.get(&file.version.uri).map(|loaded| &loaded.item);
        if loaded.is_some_and(|loaded| loaded.file == file.version) {
            continue;
        }
        // One file is uploaded while the next is read.
        let (committed, prepared) = futures::join!(
            load.commit(ready.take()),
            preparer.prepare(&file, loaded, next_offset)
        );
        committed?;
        match prepared {
            Ok(prepared) => (next_offset, ready) = (prepared.end_offset(), Some(prepared)),
            Err(error) if matches!(error.kind, ErrorKind::Invalid | ErrorKind::NotFound) => {
                load.state.failed.push(FileFailure {
                    uri: file.version.uri,
                    cause: error.message,
                });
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
    async fn commit(&mut self, prepared: Option<FileLoad>) -> Result<()> {
        let Some(prepared) = prepared else {
            return Ok(());
        };
        let uri = &prepared.version.uri;
        let earlier = self.earlier.get(uri);
        self.state.head = self
            .table
            .load_file(&prepared, earlier, &self.build)
            .await?;
        self.state
            .loaded
            .retain(|loaded| earlier.is_none() || loaded != uri);
        self.state.loaded.push(uri.clone());
        prepared
            .segments()
            .iter()
            .for_each(|closed| self.state.counts += closed.counts);
        (self.report)(&self.state);
        Ok(())
    }
}
