//! Notices a field that a file calls by another name. Its column would fill with the default, as if that were data.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Result, invalid};
use crate::support::text::list_some;
use crate::table::Projection;
use crate::table::decode::{WantedFields, parse_json};

/// After this many rows, only those that could still show a missing field are looked at.
const ROWS_LOOKED_AT: usize = 200;
const MOST_NAMES: usize = 4000;
const ADVICE: &str =
    "which the schema does not know; rename it in the file, or add a transform or a column for it";

/// The top-level names in a file's rows, or in several files'.
#[derive(Clone, Default)]
pub struct Shape {
    rows: usize,
    in_every_row: BTreeSet<String>,
    in_any_row: BTreeSet<String>,
}

impl Shape {
    pub fn wants_more(&self, earlier: &Shape, wanted: &[String]) -> bool {
        self.rows < ROWS_LOOKED_AT
            || wanted
                .iter()
                .any(|name| earlier.in_every_row.contains(name) && !self.in_any_row.contains(name))
    }

    pub fn note(&mut self, payload: &[u8]) {
        let names: BTreeSet<String> = parse_json(payload)
            .unwrap_or_default()
            .entries()
            .map(|(name, _)| name.clone())
            .collect();
        self.in_every_row = if self.rows == 0 {
            names.clone()
        } else {
            &self.in_every_row & &names
        };
        self.in_any_row.extend(
            names
                .into_iter()
                .take(MOST_NAMES.saturating_sub(self.in_any_row.len())),
        );
        self.rows += 1;
    }

    /// Takes in another file.
    pub fn add(&mut self, file: &Shape) {
        self.in_every_row.extend(file.in_every_row.iter().cloned());
        self.in_any_row.extend(
            file.in_any_row
                .iter()
                .take(MOST_NAMES.saturating_sub(self.in_any_row.len()))
                .cloned(),
        );
    }

    /// With no earlier file to go by, only a likeness shows that `User Id` was meant for `userId`.
    fn check_spelling(&self, projection: &Projection, wanted: &[String]) -> Result<()> {
        let letters = |name: &str| name.replace([' ', '_', '-'], "").to_lowercase();
        let unknown = self.in_any_row.iter().filter(|name| !wanted.contains(name));
        let unknown = BTreeMap::from_iter(unknown.map(|name| (letters(name), name)));
        for derivation in projection.visible() {
            let fields = WantedFields::paths(derivation.source.fields()).names();
            if !fields.iter().any(|name| self.in_any_row.contains(name))
                && let Some(alike) = fields.iter().find_map(|name| unknown.get(&letters(name)))
            {
                return Err(invalid!(
                    "it lacks `{}`, and has `{alike}`, {ADVICE}",
                    derivation.column.name
                ));
            }
        }
        Ok(())
    }

    pub fn check_against(
        &self,
        earlier: &Shape,
        projection: &Projection,
        wanted: &[String],
    ) -> Result<()> {
        let lost = projection.visible().iter().find(|derivation| {
            let fields = WantedFields::paths(derivation.source.fields()).names();
            fields
                .iter()
                .any(|name| earlier.in_every_row.contains(name))
                && !fields.iter().any(|name| self.in_any_row.contains(name))
        });
        let unknown: Vec<_> = self
            .in_any_row
            .difference(&earlier.in_any_row)
            .filter(|name| !wanted.contains(name))
            .collect();
        match lost.filter(|_| !unknown.is_empty()) {
            Some(derivation) => Err(invalid!(
                "it lacks `{}`, which earlier files had, and has {}, {ADVICE}",
                derivation.column.name,
                list_some(unknown.iter().map(|name| format!("`{name}`")), 3, ", ")
            )),
            None => self.check_spelling(projection, wanted),
        }
    }
}
