//! Finds the column that a setting names.

use crate::error::{Result, invalid};
use crate::support::text::suggest;
use crate::table::definition::Definition;

pub fn column_position(definition: &Definition, name: &str) -> Result<usize> {
    let names = || definition.columns.iter().map(|column| &column.name);
    names().position(|known| known == name).ok_or_else(|| {
        invalid!(
            "the schema has no column `{name}`{}",
            suggest(name, names())
        )
    })
}
