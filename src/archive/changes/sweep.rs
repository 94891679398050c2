//! The commits with which a sweep begins.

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

    /// Also stores the ledger's pages again, without the digests that reading them drops. Holds until it has been done.
    pub(in crate::archive) async fn drop_digests(&self) -> Result<Arc<Head>> {
        let clean = |transaction: &mut Transaction| {
            let head = &mut transaction.head;
            if std::mem::take(&mut head.ledger_has_digests) {
                head.sweep_number += 1;
                head.marked_from = head.sweep_number;
                transaction.rewrites_ledger = true;
            }
            Ok(())
        };
        Ok(self.update(clean).await?.head)
    }
}
