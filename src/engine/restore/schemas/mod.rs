//! Writes the archive's schemas to the target's registry, before any record.

mod import;
mod import_mode;
mod needs;
mod register;

use std::sync::Arc;

use self::needs::Needs;
pub use self::register::NewIds;
use super::settings::{SchemaMode, SchemaTarget};
use super::topic::Topic;
use crate::archive::Archive;
use crate::error::{At, Result};
use crate::support::cores::blocking;

/// Gives each topic's new ids, if its records are to be rewritten. Doing it again changes nothing more.
pub async fn write(
    archive: &Archive,
    topics: &[&Topic],
    target: &SchemaTarget,
) -> Result<Vec<Option<Arc<NewIds>>>> {
    let mut all = Vec::new();
    for topic in topics {
        all.push(Needs::of(topic).await?);
    }
    if target.mode == SchemaMode::Import {
        let highest = needs::highest_id(archive).await?;
        blocking(|| import::import(&target.registry, &all, highest)).at("schemas: Import")?;
        return Ok(vec![None; all.len()]);
    }
    let registered = |needs| {
        blocking(|| register::register(&target.registry, needs)).map(|ids| Some(ids.into()))
    };
    all.iter()
        .map(registered)
        .collect::<Result<_>>()
        .at("schemas: Register")
}
