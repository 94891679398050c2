//! The commit with which a sweep begins.

use std::sync::Arc;

use crate::archive::head::Head;
use crate::archive::table::ArchiveTable;
use crate::archive::transaction::Transaction;
use crate::error::Result;

impl ArchiveTable {
    /// Always holds. From then on, no commit accepts an object whose upload began earlier.
    pub(in crate::archive) async fn raise_sweep_number(&self) -> Result<Arc<Head>> {
        let raise = |transaction: &mut Transaction| {
            transaction.head.sweep_number += 1;
            Ok(())
        };
        Ok(self.update(raise).await?.head)
    }
}
