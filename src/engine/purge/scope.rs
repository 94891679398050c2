//! Which tables a purge is about.

use std::sync::Arc;

use super::settings::Scope;
use super::task::Purge;
use crate::archive::{FoundTable, Owner};
use crate::engine::selection::Selection;
use crate::error::{Result, failure, invalid};
use crate::support::text::suggest;

impl Purge {
    /// One that is only expected so far has an empty head.
    pub(super) async fn tables(&self) -> Result<Vec<FoundTable>> {
        let (mut tables, owner) = match &self.settings.scope {
            Scope::Table(name) => {
                let table = self.archive.table(name)?;
                return Ok(vec![FoundTable {
                    head: table.checked_head().await?.unwrap_or_default(),
                    table,
                }]);
            }
            Scope::Backup {
                names, selection, ..
            } => (self.tables_of_backup(names, selection).await?, "Backup"),
            Scope::Storage { .. } => (
                self.tables_with_expected(&self.settings.backups).await?,
                "Storage",
            ),
        };
        let (all, narrowed) = (tables.len(), self.settings.scope.narrowed());
        tables.retain(|found| narrowed.is_none_or(|narrowed| narrowed.chooses(&found.table.name)));
        if tables.is_empty() && all > 0 {
            return Err(invalid!(
                "topicSelectors match none of the {owner}'s {all} topics"
            ));
        }
        Ok(tables)
    }

    async fn tables_with_expected(&self, backups: &[Selection]) -> Result<Vec<FoundTable>> {
        let mut tables = self.archive.tables(|_| true).await?;
        for backup in backups {
            for name in backup.named.iter().filter(|name| backup.chooses(name)) {
                if !tables.iter().any(|found| found.table.name == *name) {
                    tables.push(FoundTable {
                        table: self.archive.table(name)?,
                        head: Arc::default(),
                    });
                }
            }
        }
        Ok(tables)
    }

    async fn tables_of_backup(
        &self,
        names: &[String],
        selection: &Selection,
    ) -> Result<Vec<FoundTable>> {
        let mut tables = self
            .tables_with_expected(std::slice::from_ref(selection))
            .await?;
        for FoundTable { table, head } in &tables {
            if let Some(owner @ Owner::Backup(name)) = &head.owner
                && !names.contains(name)
                && selection.named.contains(&table.name)
                && self.settings.scope.may_cover(&table.name)
            {
                return Err(failure!(
                    Conflict,
                    "`{}` is among the Backup's topics, but belongs to {owner}, and so would be passed by; give the Backup `takeOverFrom`, or leave the topic out",
                    table.name
                ));
            }
        }
        tables.retain(|FoundTable { table, head }| match &head.owner {
            Some(owner) => matches!(owner, Owner::Backup(name) if names.contains(name)),
            None => selection.chooses(&table.name),
        });
        Ok(tables)
    }

    /// Whether a Backup of the Storage has no table yet through which to answer. It may be just starting.
    pub(super) fn lacks_a_backup(&self, tables: &[FoundTable]) -> bool {
        let has_table = |backup: &Selection| {
            tables
                .iter()
                .any(|found| !found.head.is_offline() && backup.chooses(&found.table.name))
        };
        let may_add_one = |backup: &&Selection| backup.everything || !backup.patterns.is_empty();
        matches!(self.settings.scope, Scope::Storage { narrowed: None })
            && !self
                .settings
                .backups
                .iter()
                .filter(may_add_one)
                .all(has_table)
    }

    /// Selectors can choose a misspelt name too, so only the tables show that a setting's topic is one.
    pub(super) fn check_topics(&self, tables: &[FoundTable]) -> Result<()> {
        let names: Vec<&String> = tables.iter().map(|found| &found.table.name).collect();
        match self
            .settings
            .topics()
            .find(|(_, topic)| !names.is_empty() && !names.contains(topic))
        {
            Some((setting, stray)) => Err(invalid!(
                "{setting}: `{stray}` is not among the topics that this task erases from{}",
                suggest(stray, names)
            )),
            None => Ok(()),
        }
    }
}
