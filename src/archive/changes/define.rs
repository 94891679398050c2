//! Storing a Table's definition.

use std::sync::Arc;

use crate::archive::definition::{Revision, StoredDefinition};
use crate::archive::head::{Head, Owner};
use crate::archive::table::ArchiveTable;
use crate::archive::topic::{Generation, Partition};
use crate::archive::transaction::Transaction;
use crate::error::{Result, failure};
use crate::support::clock::now_millis;
use crate::table::Definition;

#[derive(Clone, Copy)]
pub enum TableType {
    /// A Backup fills it from a topic.
    Realtime,
    /// The Table fills it from files.
    Offline,
}

/// A Table's wish to define an archive table.
#[derive(Clone)]
pub struct DefinitionProposal {
    pub resource: String,
    pub take_over_from: Option<String>,
    pub revision: Revision,
    pub table_type: TableType,
    pub definition: Definition,
}

impl ArchiveTable {
    /// Holds if the table is of the proposal's type, and no other Table defines it. A revision that is older than the
    /// stored one changes nothing, so that a pod that started before an edit cannot undo it.
    pub async fn define(&self, proposal: &DefinitionProposal) -> Result<Arc<Head>> {
        let define = |transaction: &mut Transaction| {
            let head = &mut transaction.head;
            self.settle_type(proposal, head)?;
            if self.supersedes(proposal, head.definition.as_deref())? {
                head.definition = Some(Arc::new(successor(proposal, head)));
                head.is_dropped = false;
            }
            Ok(())
        };
        Ok(self.update(define).await?.head)
    }

    fn settle_type(&self, proposal: &DefinitionProposal, head: &mut Head) -> Result<()> {
        match (&head.owner, proposal.table_type) {
            (None, TableType::Offline) => {
                head.owner = Some(Owner::OfflineTable(proposal.resource.clone()));
                head.generations = vec![Generation {
                    partitions: vec![Partition::default()],
                    ..Generation::default()
                }];
                Ok(())
            }
            (Some(owner @ Owner::Backup(_)), TableType::Offline)
            | (Some(owner @ Owner::OfflineTable(_)), TableType::Realtime) => Err(failure!(
                Conflict,
                "{} belongs to {owner}; use another name or another Storage",
                self.uri()
            )),
            _ => Ok(()),
        }
    }

    fn supersedes(
        &self,
        proposal: &DefinitionProposal,
        stored: Option<&StoredDefinition>,
    ) -> Result<bool> {
        let Some(stored) = stored else {
            return Ok(true);
        };
        let other = &stored.resource;
        if *other == proposal.resource {
            // Each process has a revision of its own, which is not worth a commit.
            let is_repeat = stored.definition == proposal.definition
                && matches!(proposal.revision, Revision::Process { .. });
            Ok(!stored.revision.is_after(proposal.revision) && !is_repeat)
        } else if proposal.take_over_from.as_ref() == Some(other) {
            Ok(true)
        } else {
            Err(failure!(
                Conflict,
                "Table `{other}` defines {}; if it was renamed, set `takeOverFrom: {other}`",
                self.uri()
            ))
        }
    }
}

fn successor(proposal: &DefinitionProposal, head: &Head) -> StoredDefinition {
    let (old, new) = (head.definition.as_deref(), &proposal.definition);
    let same_schema = old.filter(|old| old.definition.schema_digest == new.schema_digest);
    let same_config = old.filter(|old| old.definition.config_digest == new.config_digest);
    StoredDefinition {
        version: head.version() + u64::from(old.is_none_or(|old| old.definition != *new)),
        resource: proposal.resource.clone(),
        revision: proposal.revision,
        schema_changed_at: same_schema.map_or_else(now_millis, |old| old.schema_changed_at),
        config_changed_at: same_config.map_or_else(now_millis, |old| old.config_changed_at),
        definition: new.clone(),
    }
}
