//! Rebuilds the row groups of one segment: copies the columns that still hold, and derives the others.

use std::collections::BTreeMap;

use crate::archive::BuildInfo;
use crate::error::Result;
use crate::segment::{Derived, ENVELOPE_LEAVES, Group, Layout, Recipe, RowCounts};
use crate::table::decode::Decoder;
use crate::table::{Derivation, FILTERED_COLUMN};

/// Values that used to convert and no longer do, by column.
pub type Regressions = BTreeMap<String, u64>;

#[derive(Clone, Copy)]
struct NewColumn<'a> {
    derivation: &'a Derivation,
    leaf: usize,
    /// Where the old segment has a column of that name.
    old_leaf: Option<usize>,
}

pub struct Rebuilder<'a> {
    recipe: &'a Recipe,
    decoder: &'a Decoder,
    copied: Vec<NewColumn<'a>>,
    derived: Vec<NewColumn<'a>>,
    pub counts: RowCounts,
    pub regressions: Regressions,
    old_build: &'a BuildInfo,
    /// For each column that has no value so far: how many it had.
    emptied: BTreeMap<&'a str, u64>,
}

impl<'a> Rebuilder<'a> {
    pub fn new(
        recipe: &'a Recipe,
        old_build: &'a BuildInfo,
        old_layout: &Layout,
        decoder: &'a Decoder,
    ) -> Self {
        let columns = recipe.projection.columns.iter().zip(ENVELOPE_LEAVES..);
        let (copied, mut derived): (Vec<_>, Vec<_>) = columns
            .map(|(derivation, leaf)| NewColumn {
                derivation,
                leaf,
                old_leaf: old_layout.leaf_of(&derivation.column.name),
            })
            .partition(|column| {
                // Only the payloads tell whether a new JSON index can stand in for them.
                let had_json_index = column
                    .old_leaf
                    .and_then(|leaf| old_layout.column(leaf))
                    .is_some_and(|old| old.encoding.json);
                old_build.stores(column.derivation, decoder)
                    && (had_json_index || !column.derivation.column.encoding.json)
            });
        // The filter is cheap, and says which rows the counters are about.
        if let (Some(last), Some(filter)) = (copied.last(), recipe.projection.filter())
            && std::ptr::eq(filter, last.derivation)
            && !derived.is_empty()
        {
            derived.push(*last);
        }
        let may_empty = derived.iter().filter(|column| {
            column.old_leaf.is_some() && !recipe.projection.definition.continue_on_error
        });
        let emptied = may_empty
            .map(|column| (column.derivation.column.name.as_str(), 0))
            .filter(|(name, _)| *name != FILTERED_COLUMN)
            .collect();
        Rebuilder {
            old_build,
            emptied,
            recipe,
            decoder,
            copied,
            derived,
            counts: RowCounts::default(),
            regressions: Regressions::new(),
        }
    }

    pub fn only_copies_columns(&self) -> bool {
        self.derived.is_empty() && !self.copied.is_empty()
    }

    pub fn derives_nothing(&self) -> bool {
        self.derived.is_empty()
    }

    pub fn rebuild(&mut self, old: &Group) -> Result<Group> {
        let mut new = Group::empty(&self.recipe.layout, old.rows);
        for leaf in 0..ENVELOPE_LEAVES {
            new.carry_over(leaf, old, leaf)?;
        }
        for column in &self.copied {
            if let Some(old_leaf) = column.old_leaf {
                new.carry_over(column.leaf, old, old_leaf)?;
            }
        }
        if self.derived.is_empty() {
            return Ok(new);
        }
        let derivations: Vec<&Derivation> = self
            .derived
            .iter()
            .map(|column| column.derivation)
            .collect();
        let records = old.records()?;
        let (values, counts) = Derived::columns(&derivations, &records, self.decoder);
        self.counts += counts;
        for (values, column) in values.iter().zip(&self.derived) {
            let regressed = self.regressed(column, values, old)?;
            if regressed > 0 {
                *self
                    .regressions
                    .entry(column.derivation.column.name.clone())
                    .or_default() += regressed;
            }
            let name = column.derivation.column.name.as_str();
            if values.missing_rows < old.rows {
                self.emptied.remove(name);
            } else if let Some((had, old_leaf)) = self.emptied.get_mut(name).zip(column.old_leaf) {
                let default = self
                    .old_build
                    .defaults
                    .get(name)
                    .unwrap_or(&column.derivation.column.default);
                *had += old.values_other_than(old_leaf, default)?;
            }
            new.set_column(column.leaf, values)?;
        }
        Ok(new)
    }

    /// Columns that had values and would have none, as a misspelt path leaves them.
    pub fn emptied(&self) -> Regressions {
        self.emptied
            .iter()
            .filter(|(_, had)| **had > 0)
            .map(|(name, had)| ((*name).to_owned(), *had))
            .collect()
    }

    fn regressed(&self, column: &NewColumn, values: &Derived, old: &Group) -> Result<u64> {
        let tolerated =
            values.failed_rows.is_empty() || self.recipe.projection.definition.continue_on_error;
        let Some(old_leaf) = column.old_leaf.filter(|_| !tolerated) else {
            return Ok(0);
        };
        let before = old.values(old_leaf)?;
        Ok(values
            .failed_rows
            .iter()
            .filter(|row| !before[**row].is_null())
            .count() as u64)
    }
}
