//! One table that a purge erases from.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::settings::{RunInfo, TableMeaning};
use crate::archive::{ArchiveTable, Head, Schemas, TaskRun};
use crate::error::{Error, Result};
use crate::store::Spool;
use crate::table::{DataType, Derivation, Projection};

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Erase,
    /// A dry run. It takes the same steps, with its ledger entries in memory, and writes nothing.
    DryRun,
}

pub(super) struct Target {
    pub table: Arc<ArchiveTable>,
    pub run: Arc<RunInfo>,
    pub effect: Effect,
    pub projection: Arc<Projection>,
    pub spool: Arc<Spool>,
    pub meaning: TableMeaning,
    /// Paths by which earlier requests erased records. Those may have been the only ones to show them.
    pub confirmed_paths: BTreeSet<String>,
    /// Likewise the paths that earlier requests redacted.
    pub confirmed_redactions: BTreeSet<String>,
    /// Whether a Backup of it exists, which must answer before a request is complete.
    pub has_backup: bool,
    pub loaded_schemas: Mutex<Option<Arc<Schemas>>>,
}

impl Target {
    pub fn name(&self) -> &str {
        &self.table.name
    }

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

    pub fn is_mapped(&self, field: &str) -> bool {
        self.meaning.mappings.contains_key(&field.to_lowercase())
    }

    /// The names to look for in this table.
    pub fn paths_of<'a>(&'a self, field: &'a str) -> Vec<&'a str> {
        self.meaning
            .mappings
            .get(&field.to_lowercase())
            .map_or(vec![field], |paths| {
                paths.iter().map(String::as_str).collect()
            })
    }

    /// The column of this name, or else those that differ from it only in case.
    pub fn columns_like(&self, name: &str) -> Vec<&Derivation> {
        let alike = || {
            self.projection
                .visible()
                .iter()
                .filter(|derivation| derivation.column.name.to_lowercase() == name.to_lowercase())
                .collect()
        };
        self.projection
            .column(name)
            .map_or_else(alike, |exact| vec![exact])
    }

    pub fn data_types(&self, field: &str) -> Vec<DataType> {
        let columns = self
            .paths_of(field)
            .into_iter()
            .flat_map(|path| self.columns_like(path));
        columns
            .map(|derivation| derivation.column.data_type)
            .collect()
    }

    /// All that `head` has. The backup may save more while a purge runs.
    pub async fn schemas(&self, head: &Arc<Head>) -> Result<Arc<Schemas>> {
        let mut loaded = self.loaded_schemas.lock().await;
        if let Some(schemas) = loaded
            .as_ref()
            .filter(|schemas| schemas.counts().schema_count >= head.schemas.next_id())
        {
            return Ok(schemas.clone());
        }
        let schemas = match self.effect {
            Effect::Erase => self.table.settle_schemas(head).await?,
            Effect::DryRun => self.table.schemas(head).await?,
        };
        Ok(loaded.insert(schemas.into()).clone())
    }
}
