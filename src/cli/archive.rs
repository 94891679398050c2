//! Finds what a command's ARCHIVE and TABLE name.

use std::path::Path;

use crate::archive::{Archive, ArchiveTable, FoundTable, Head, check_table_name};
use crate::error::{Result, failure};
use crate::store::Location;
use crate::support::text::{list_some, suggest};
use crate::table::pinot::base_name;

pub async fn open(address: &str) -> Result<Archive> {
    let location = Location::of_bucket(address, None).unwrap_or_else(|| {
        Location::Directory(Path::new(address.trim_start_matches("file://")).into())
    });
    location.open().await.map(Archive::new)
}

/// The one table that is named, or all of them.
pub async fn find(archive: &Archive, name: Option<&str>) -> Result<Vec<FoundTable>> {
    let mut tables = find_with_dropped(archive, name).await?;
    tables.retain(|found| !found.head.is_dropped);
    match name.filter(|_| tables.is_empty()) {
        Some(name) => Err(failure!(
            MissingReference,
            "{} has no table `{name}`: it was dropped",
            archive.store().uri("")
        )),
        None => Ok(tables),
    }
}

/// Likewise, also among the tables of which only the receipts are left.
pub async fn find_with_dropped(archive: &Archive, name: Option<&str>) -> Result<Vec<FoundTable>> {
    if let Some(table) = name
        .filter(|name| check_table_name(name).is_ok())
        .map(|name| archive.table(name))
        .transpose()?
        && let Some(head) = table.head().await?
    {
        return Ok(vec![FoundTable { table, head }]);
    }
    let mut tables = archive.tables_with_dropped(|_| true).await?;
    let uri = archive.store().uri("");
    let names = tables
        .iter()
        .map(|FoundTable { table, .. }| table.name.clone())
        .collect::<Vec<_>>();
    let Some(name) = name.filter(|_| !tables.is_empty()) else {
        return if tables.is_empty() {
            Err(failure!(MissingReference, "there is no archive at {uri}"))
        } else {
            Ok(tables)
        };
    };
    let is_called = |table: &ArchiveTable, head: &Head| {
        let aliases = head.definition.iter().flat_map(|stored| {
            stored
                .definition
                .pinot_name
                .iter()
                .chain([&stored.resource])
        });
        aliases
            .chain([&table.name])
            .any(|alias| alias == base_name(name))
    };
    tables.retain(|FoundTable { table, head }| is_called(table, head));
    match tables.len() {
        0 => Err(failure!(
            MissingReference,
            "{uri} has no table `{name}`{}",
            suggest(name, &names)
        )),
        1 => Ok(tables),
        _ => Err(failure!(
            Invalid,
            "`{name}` could be any of {}",
            list_some(
                tables.iter().map(|FoundTable { table, .. }| &table.name),
                10,
                ", "
            )
        )),
    }
}
