//! One table that a purge erases from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::settings::RunInfo;
use crate::archive::{ArchiveTable, Head, TaskRun};
use crate::error::{Error, Result};
use crate::store::Spool;
use crate::support::text::fingerprint;
use crate::table::decode::Decoder;
use crate::table::{DataType, Projection};

#[derive(Clone)]
pub struct Target {
    pub table: Arc<ArchiveTable>,
    pub run: Arc<RunInfo>,
    pub projection: Arc<Projection>,
    pub decoder: Decoder,
    pub spool: Arc<Spool>,
    /// Paths by field name, in lower case.
    pub mappings: BTreeMap<String, String>,
    /// Paths that earlier requests found in the records, which may all be erased since.
    pub confirmed_paths: Arc<BTreeSet<String>>,
    /// Whether a Backup of it exists, which must answer before a request is complete.
    pub has_backup: bool,
}

impl Target {
    pub fn check_running(&self) -> Result<()> {
        if self.run.stop.is_cancelled() {
            Err(Error::interrupted())
        } else {
            Ok(())
        }
    }

    pub fn task_run(&self) -> TaskRun {
        TaskRun {
            task: format!("purge/{}", self.run.task),
            id: self.run.id.clone(),
        }
    }

    pub fn mappings_digest(&self) -> Option<String> {
        (!self.mappings.is_empty()).then(|| fingerprint(&self.mappings))
    }

    pub fn known_names(&self) -> Vec<String> {
        let columns = self
            .projection
            .visible()
            .iter()
            .map(|derivation| derivation.column.name.clone());
        columns
            .chain(self.confirmed_paths.iter().cloned())
            .chain(["_key".into()])
            .collect()
    }

    /// The name to look for in this table.
    pub fn mapped<'a>(&'a self, field: &'a String) -> &'a String {
        self.mappings.get(&field.to_lowercase()).unwrap_or(field)
    }

    pub fn data_type(&self, field: &String) -> Option<DataType> {
        let name = self.mapped(field);
        let alike = || {
            self.projection
                .visible()
                .iter()
                .find(|derivation| derivation.column.name.eq_ignore_ascii_case(name))
        };
        self.projection
            .column(name)
            .or_else(alike)
            .map(|derivation| derivation.column.data_type)
    }

    /// The backup may have saved schemas since this target was made.
    pub async fn with_schemas_of(&self, head: &Arc<Head>) -> Result<Arc<Target>> {
        let current = head.schema_ids.iter().all(|id| self.decoder.knows(*id));
        Ok(Arc::new(Target {
            decoder: if current {
                self.decoder.clone()
            } else {
                self.table.decoder(head).await?
            },
            ..self.clone()
        }))
    }
}
