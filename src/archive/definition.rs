//! The table definition in `HEAD`, and who may change it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ArchiveTable, Generation, Head, Owner, Partition};
use crate::clock::now_millis;
use crate::error::{Result, failure};
use crate::table::{Definition, Projection};

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredDefinition {
    /// Goes up each time that the schema or the config changes.
    pub version: u64,
    /// The name of the Table.
    pub resource: String,
    pub revision: Revision,
    pub schema_changed_at: i64,
    pub config_changed_at: i64,
    pub definition: Definition,
}

/// Orders the states of a Table. One from a cluster and one from a process are not ordered: the later write wins.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Revision {
    /// The resource's creation time and generation, which holds across its deletion and re-creation.
    Cluster(i64, i64),
    /// When a process without a cluster read the manifest.
    Process(i64),
}

impl Revision {
    fn is_after(self, other: Revision) -> bool {
        match (self, other) {
            (Revision::Cluster(a, b), Revision::Cluster(c, d)) => (a, b) > (c, d),
            (Revision::Process(a), Revision::Process(b)) => a > b,
            _ => false,
        }
    }
}
/// A Table's wish to define an archive table.
#[derive(Clone)]
pub struct Proposal {
    pub resource: String,
    pub take_over_from: Option<String>,
    pub revision: Revision,
    pub offline: bool,
    pub definition: Definition,
}

impl Head {
    pub fn projection(&self) -> Result<Arc<Projection>> {
        let definition = self.definition.as_ref().map(|stored| stored.definition.clone());
        Projection::new(definition.unwrap_or_default()).map(Arc::new)
    }
}

impl ArchiveTable {
    pub async fn define(&self, proposal: &Proposal) -> Result<Arc<Head>> {
        Ok(self.update(|transaction| self.apply(proposal, &mut transaction.head)).await?.1)
    }

    fn apply(&self, proposal: &Proposal, head: &mut Head) -> Result<()> {
        let (name, uri) = (&proposal.resource, self.uri());
        match (&head.owner, proposal.offline) {
            (None, true) => {
                head.owner = Some(Owner::OfflineTable(name.clone()));
                head.generations = vec![Generation { partitions: vec![Partition::default()], ..Generation::default() }];
            }
            (Some(owner @ Owner::Backup(_)), true) | (Some(owner @ Owner::OfflineTable(_)), false) => {
                return Err(failure!(Conflict, "{uri} belongs to {owner}; use another name or another Storage"));
            }
            _ => {}
        }
        let (old, new) = (head.definition.as_deref(), &proposal.definition);
        match old {
            Some(old) if old.resource != *name && proposal.take_over_from.as_ref() != Some(&old.resource) => {
                let other = &old.resource;
                return Err(failure!(
                    Conflict,
                    "Table `{other}` defines {uri}; if it was renamed, set `takeOverFrom: {other}`"
                ));
            }
            // A pod that started before an edit must not undo it.
            Some(old) if old.resource == *name && old.revision.is_after(proposal.revision) => return Ok(()),
            Some(old)
                if old.resource == *name
                    && old.definition == *new
                    && matches!(proposal.revision, Revision::Process(_)) =>
            {
                return Ok(());
            }
            _ => {}
        }
        let same_schema = old.filter(|old| old.definition.schema_digest == new.schema_digest);
        let same_config = old.filter(|old| old.definition.config_digest == new.config_digest);
        head.definition = Some(Arc::new(StoredDefinition {
            version: head.version() + u64::from(old.is_none_or(|old| old.definition != *new)),
            resource: name.clone(),
            revision: proposal.revision,
            schema_changed_at: same_schema.map_or_else(now_millis, |old| old.schema_changed_at),
            config_changed_at: same_config.map_or_else(now_millis, |old| old.config_changed_at),
            definition: new.clone(),
        }));
        Ok(())
    }
}
