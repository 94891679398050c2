//! An archive: tables of segments in a store, each changed only by swapping its `HEAD`. See `docs/architecture.md`.

mod commit;
mod definition;
mod head;
mod ledger;
mod names;
mod paged;
mod pages;
mod recover;
mod replace;
mod sweep;
mod table;
mod upload;
mod verify;

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::OnceCell;

pub use commit::{Needs, Transaction};
pub use definition::{Proposal, Revision, StoredDefinition};
pub use head::{Build, Gap, Generation, GroupOffsets, Head, Live, LoadedFile, Owner, Partition, Segment, Tally};
pub use ledger::{FileVersion, LedgerEntry, Pass, RequestState};
pub use names::check_table_name;
pub use recover::Recovery;
pub use replace::Replacement;
pub use sweep::Sweeper;
pub use table::ArchiveTable;
pub use upload::{Precondition, Uploaded};
pub use verify::{Problem, Verification};

use crate::error::Result;
use crate::store::Store;

#[derive(Clone)]
pub struct Archive {
    store: Arc<dyn Store>,
    probed: Arc<OnceCell<()>>,
}

impl Archive {
    pub fn new(store: Arc<dyn Store>) -> Archive {
        Archive { store, probed: Arc::default() }
    }

    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// A handle on a table, which need not exist yet.
    pub fn table(&self, name: &str) -> Result<Arc<ArchiveTable>> {
        check_table_name(name)?;
        Ok(Arc::new(ArchiveTable::new(self.clone(), name)))
    }

    /// The names of the folders that could be tables, in order.
    pub async fn folders(&self) -> Result<Vec<String>> {
        let mut names = self.store.folders().await?;
        names.retain(|name| check_table_name(name).is_ok());
        names.sort();
        Ok(names)
    }

    /// The tables whose names are wanted, each with its head.
    pub async fn tables(&self, wanted: impl Fn(&str) -> bool) -> Result<Vec<(Arc<ArchiveTable>, Arc<Head>)>> {
        let names = self.folders().await?;
        let tables =
            names.iter().filter(|name| wanted(name)).map(|name| self.table(name)).collect::<Result<Vec<_>>>()?;
        let with_head = |table: Arc<ArchiveTable>| async { Ok(table.checked_head().await?.map(|head| (table, head))) };
        stream::iter(tables).map(with_head).buffered(16).try_filter_map(|found| async { Ok(found) }).try_collect().await
    }

    async fn probe_once(&self) -> Result<()> {
        self.probed.get_or_try_init(|| crate::store::probe(&*self.store)).await.copied()
    }
}
