//! Loads files into an OFFLINE table. Each row is stored as a JSON payload, so all engines see one kind of segment.

mod decimals;
mod digest;
mod moves;
mod prepare;
mod shape;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use self::decimals::Separator;
use self::moves::{Differences, Pending};
use self::prepare::Preparer;
use self::shape::Shape;
use super::sample::sample;
use crate::archive::{ArchiveTable, BuildInfo, FileLoad, Head, Sweeper};
use crate::error::{Error, ErrorKind, Result, invalid};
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
    /// Why replaced objects stay for now.
    pub unswept: Option<Error>,
}

#[derive(Clone)]
pub struct FileFailure {
    pub uri: String,
    pub cause: String,
}

pub struct Input {
    pub directory: InputDirectory,
    /// None: each file shows its own.
    pub separator: Option<Separator>,
    pub on_deleted: OnDeleted,
}

/// What becomes of the rows of a file that has left the directory.
#[derive(Clone, Copy, PartialEq)]
pub enum OnDeleted {
    Keep,
    Unload,
}

struct Load<'a> {
    table: &'a ArchiveTable,
    build: Arc<BuildInfo>,
    state: LoadState,
    report: &'a (dyn Fn(&LoadState) + Sync),
}

/// With no `input`, it only reports what is loaded.
pub async fn run(
    table: &ArchiveTable,
    input: Option<&Input>,
    stop: &CancellationToken,
    report: &(dyn Fn(&LoadState) + Sync),
) -> Result<LoadState> {
    let head = table.existing_head().await?;
    let loaded = table
        .items(&head, |head| &head.loaded_files, 0..u64::MAX)
        .await?;
    let mut state = LoadState {
        loaded: loaded
            .iter()
            .filter(|file| !file.item.is_withdrawn)
            .map(|file| file.item.file.uri.clone())
            .collect(),
        head: head.clone(),
        ..LoadState::default()
    };
    let Some(input) = input else { return Ok(state) };
    let Differences {
        pending: mut files,
        mut deleted,
        is_empty,
    } = moves::compare(&input.directory, loaded).await?;
    deleted.retain(|_| input.on_deleted == OnDeleted::Unload);
    if is_empty && deleted.len() > 1 {
        return Err(invalid!(
            "{} is empty, as a volume that is not mounted would be, so its {} files are not unloaded; to remove them all, use `segmentry drop`",
            input.directory.store.uri(""),
            deleted.len()
        ));
    }
    let has_returned = |pending: &mut Pending| {
        pending.has_same_bytes
            && pending
                .earlier
                .as_ref()
                .is_some_and(|earlier| earlier.item.is_withdrawn)
    };
    for Pending { file, .. } in files.extract_if(.., has_returned) {
        let cause = "it was unloaded after a purge had erased from it, and would bring those people back; take them out of the file".into();
        state.failed.push(FileFailure {
            uri: file.version.uri,
            cause,
        });
    }
    if files.is_empty() && deleted.is_empty() {
        return Ok(state);
    }
    table.check_not_behind().await?;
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
        input: input.directory.clone(),
        separator: input.separator,
        recipe,
        spool: Spool::new()?,
        stop: stop.clone(),
    };
    let mut shape = earlier_shape(table, &head).await?;
    let mut load = Load {
        table,
        build,
        state,
        report,
    };
    let (mut next_offset, mut ready) = (
        head.partition(0, 0).map_or(0, |partition| partition.next),
        None,
    );
    for pending in &files {
        // One file is uploaded while the next is read.
        let (committed, prepared) = futures::join!(
            load.commit(ready.take()),
            preparer.prepare(pending, &mut shape, next_offset)
        );
        committed?;
        match prepared {
            Ok(prepared) => {
                (next_offset, ready) = (prepared.end_offset(), Some((pending, prepared)))
            }
            Err(error) if matches!(error.kind, ErrorKind::Invalid | ErrorKind::NotFound) => {
                load.state.failed.push(FileFailure {
                    uri: pending.file.version.uri.clone(),
                    cause: error.message,
                });
                report(&load.state);
            }
            Err(error) => return Err(error),
        }
    }
    load.commit(ready).await?;
    state = load.state;
    for file in &deleted {
        state.head = table.unload_file(file).await?;
        state.loaded.retain(|uri| *uri != file.item.file.uri);
        report(&state);
    }
    if state.head.commit != head.commit {
        state.unswept = Sweeper::default().finish(table).await.err();
    }
    Ok(state)
}

async fn earlier_shape(table: &ArchiveTable, head: &Arc<Head>) -> Result<Shape> {
    let mut all = Shape::default();
    for sample in sample(table, head).await? {
        let mut shape = Shape::default();
        sample
            .records
            .iter()
            .filter_map(|record| record.value.as_ref())
            .for_each(|payload| shape.note(payload));
        all.add(&shape);
    }
    Ok(all)
}

impl Load<'_> {
    async fn commit(&mut self, ready: Option<(&Pending, FileLoad)>) -> Result<()> {
        let Some((Pending { earlier, .. }, prepared)) = ready else {
            return Ok(());
        };
        self.state.head = self
            .table
            .load_file(&prepared, earlier.as_ref(), &self.build, &self.state.head)
            .await?;
        if let Some(at) = earlier.as_ref().and_then(|old| {
            self.state
                .loaded
                .iter()
                .position(|uri| *uri == old.item.file.uri)
        }) {
            self.state.loaded.remove(at);
        }
        self.state.loaded.push(prepared.version.uri.clone());
        prepared
            .segments()
            .iter()
            .for_each(|closed| self.state.counts += closed.counts);
        (self.report)(&self.state);
        Ok(())
    }
}
