//! Finds where a request's fields are in a table. A misspelt field would match nothing and look like a clean erasure,
//! so a name counts only once the schema or a record has shown it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use futures::TryStreamExt;

use super::target::Target;
use crate::archive::{Head, LiveSegment};
use crate::error::{ErrorKind, Result};
use crate::segment::envelope_leaves;
use crate::support::text::closest;
use crate::table::decode::{Payload, WantedFields, plain_value};
use crate::table::{ENVELOPE_COLUMNS, Row, Value};

const NAMES_KEPT: usize = 2000;

/// What the records showed of the names that they do not have.
#[derive(Default)]
pub struct ObservedFields {
    /// Some of the paths that there are, for suggestions.
    names: BTreeSet<String>,
    /// For each name that was looked for, the paths that differ from it only in case.
    alike: BTreeMap<String, BTreeSet<String>>,
    /// Names that turned out to be values in the records, and so must not be repeated anywhere.
    values: BTreeSet<String>,
    /// The tables and names for which every segment was searched.
    searched: BTreeSet<(String, String)>,
}

pub struct Search {
    /// The path for each name that was found.
    pub found: BTreeMap<String, String>,
    /// Names that could stand for more than one path.
    pub ambiguous: BTreeSet<String>,
    /// Records that could have had the other names, but could not be decoded.
    pub undecodable: u64,
}

impl ObservedFields {
    pub fn searched_whole(&self, table: &str, name: &str) -> bool {
        self.searched.contains(&(table.into(), name.into()))
    }

    /// Why a file cannot be used. A file with no header has a key where the name should be, so the name is quoted only
    /// if it looks like one.
    pub fn explain(&self, name: &str, position: usize) -> String {
        let alike: Vec<&String> = self.alike.get(name).into_iter().flatten().collect();
        let root = name.split('.').next().unwrap_or(name);
        let word = name
            .chars()
            .all(|c| c.is_ascii_alphabetic() || "._".contains(c))
            && !name.starts_with(|first: char| first.is_ascii_uppercase())
            && (root == name || root.starts_with('_') || self.names.contains(root));
        match (&alike[..], closest(name, &self.names)) {
            _ if self.values.contains(name) => {
                "its first row holds data, not field names; add a header".into()
            }
            ([first, second, ..], _) => {
                format!("`{name}` could be `{first}` or `{second}`; write it as the records do")
            }
            (_, Some(near)) if !name.contains('@') => format!("no field `{name}`; is it `{near}`?"),
            _ if word => format!("no field `{name}` in the schema or in any record"),
            _ => format!(
                "name {} of its header is no field of the schema or of any record; is the header missing, or below a title row?",
                position + 1
            ),
        }
    }

    /// Notes every path under `value`, and takes those that are looked for out of `missing`.
    fn visit(&mut self, path: &mut String, value: &Value, missing: &mut BTreeSet<String>) {
        match value {
            Value::List(items) => items
                .iter()
                .for_each(|item| self.visit(path, item, missing)),
            Value::Map(entries) => {
                let start = path.len();
                for (key, inner) in entries {
                    path.extend([if start == 0 { "" } else { "." }, key]);
                    missing.remove(path);
                    for name in missing.iter().filter(|name| {
                        name.len() == path.len() && name.to_lowercase() == path.to_lowercase()
                    }) {
                        self.alike
                            .entry(name.clone())
                            .or_default()
                            .insert(path.clone());
                    }
                    if self.names.len() < NAMES_KEPT && !self.names.contains(path) {
                        self.names.insert(path.clone());
                    }
                    self.visit(path, inner, missing);
                    path.truncate(start);
                }
            }
            Value::Text(text) => self.values.extend(missing.get(text).cloned()),
            _ => {}
        }
    }
}

impl Target {
    /// Looks for the names in the schema, in earlier requests, and then in the segments with these ids, until it has
    /// them all. A name that nothing has exactly stands for the one path that differs from it only in case.
    pub async fn search(
        &self,
        names: BTreeSet<String>,
        head: &Arc<Head>,
        ids: Range<u64>,
        observed: &mut ObservedFields,
    ) -> Result<Search> {
        let is_certain = |name: &String| {
            self.projection.column(name).is_some()
                || self.confirmed_paths.contains(name)
                || (ENVELOPE_COLUMNS.contains(&&name[..]) && name != "_headers")
        };
        let mut missing: BTreeSet<String> = names
            .iter()
            .filter(|name| !is_certain(name))
            .cloned()
            .collect();
        observed.searched.extend(
            missing
                .iter()
                .filter(|_| ids.start == 0)
                .map(|name| (self.table.name.clone(), name.clone())),
        );
        let mut undecodable = 0;
        let mut own = ObservedFields::default();
        let declared = self
            .known_names()
            .into_iter()
            .map(|name| (name, Value::Null))
            .collect();
        own.visit(
            &mut String::new(),
            &Value::Map(declared),
            &mut missing.clone(),
        );
        let like_a_column: BTreeSet<String> = missing
            .iter()
            .filter(|name| {
                own.alike.get(*name).is_some_and(|paths| {
                    paths
                        .iter()
                        .any(|path| self.projection.column(path).is_some())
                })
            })
            .cloned()
            .collect();
        if !missing.is_empty() {
            for listed in self.table.segments(head, ids, |_| true).await? {
                let mut next = Some(listed);
                while let Some(live) = next.filter(|_| !missing.is_empty()) {
                    next = match self.search_segment(&live, &mut missing, &mut own).await {
                        Ok(count) => {
                            undecodable += count;
                            None
                        }
                        Err(error) => match self.table.successor(&live, error).await {
                            // It may hold the name, and the other segments are still worth searching.
                            Err(error) if error.is(ErrorKind::Damaged) => {
                                undecodable += live.segment.summary.rows;
                                None
                            }
                            successor => successor?,
                        },
                    };
                }
            }
        }
        // A stray record that spells it like the header must not draw the purge away from the column.
        for name in like_a_column.difference(&missing.clone()) {
            own.alike
                .entry(name.clone())
                .or_default()
                .insert(name.clone());
            missing.insert(name.clone());
        }
        own.alike.retain(|name, _| missing.contains(name));
        let path_of = |name: &String| match own.alike.get(name).filter(|paths| paths.len() == 1) {
            _ if !missing.contains(name) => Some(name.clone()),
            only => only?.first().cloned(),
        };
        let found = names
            .iter()
            .filter_map(|name| Some((name.clone(), path_of(name)?)))
            .collect();
        observed.names.extend(own.names);
        own.alike.retain(|_, paths| paths.len() > 1);
        let ambiguous = own.alike.keys().cloned().collect();
        observed.alike.extend(own.alike);
        observed.values.extend(own.values);
        Ok(Search {
            found,
            ambiguous,
            undecodable,
        })
    }

    async fn search_segment(
        &self,
        live: &LiveSegment,
        missing: &mut BTreeSet<String>,
        observed: &mut ObservedFields,
    ) -> Result<u64> {
        let reader = self.table.open(live).await?;
        let (leaves, mut undecodable) = (envelope_leaves(["_key", "_value", "_headers"]), 0);
        let mut groups = reader.read(&reader.all_groups(), &leaves);
        while !missing.is_empty()
            && let Some((_, group)) = groups.try_next().await?
        {
            self.check_running()?;
            for record in &group.records()? {
                let row = Row::new(record, &self.decoder, &WantedFields::All);
                undecodable += u64::from(row.is_undecodable());
                if let Payload::Fields(fields) = &row.payload {
                    observed.visit(&mut String::new(), fields, missing);
                }
                let headers = record
                    .headers
                    .iter()
                    .map(|header| (plain_value(&header.key).into_text(), Value::Null));
                observed.visit(
                    &mut "_headers".into(),
                    &Value::Map(headers.collect()),
                    missing,
                );
                observed.visit(&mut "_key".into(), &row.structured_key(), missing);
                observed.visit(
                    &mut String::new(),
                    &record.key.as_deref().map_or(Value::Null, plain_value),
                    missing,
                );
            }
        }
        Ok(undecodable)
    }
}
