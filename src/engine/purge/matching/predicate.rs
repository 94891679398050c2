//! A `where` against one record.

use std::collections::{BTreeMap, BTreeSet};

use super::source::Source;
use super::verdict::{About, Cause, Match, Verdict};
use crate::archive::{FieldState, Obstacle};
use crate::error::Result;
use crate::table::expr::{Expr, Fields, Operand};
use crate::table::{Element, Fault, Focus, Located, Row, Value, envelope_only};

pub struct Predicate {
    request: usize,
    pub(super) expr: Expr,
    /// By the name that the predicate uses.
    pub(super) sources: BTreeMap<String, Vec<Source>>,
    /// The names that no record of this table has shown.
    missing: Vec<String>,
}

/// A record, in which some lists are cut down to one element.
struct View<'a> {
    predicate: &'a Predicate,
    row: &'a Row<'a>,
    chosen: Vec<Element>,
}

impl Predicate {
    pub fn new(
        request: usize,
        mut expr: Expr,
        names: &[String],
        fields: &[FieldState],
    ) -> Result<Predicate> {
        let (mut sources, mut missing) = (BTreeMap::<String, Vec<Source>>::new(), Vec::new());
        for (name, state) in names.iter().zip(fields) {
            match state.places() {
                [] => missing.push(name.clone()),
                places => {
                    _ = sources.insert(
                        name.clone(),
                        places.iter().map(Source::new).collect::<Result<_>>()?,
                    )
                }
            }
        }
        expr.without(&|name| !sources.contains_key(name));
        expr.bind(&|name| {
            Operand::Original(sources.get(name).and_then(|all| all.first()?.data_type()))
        })?;
        Ok(Predicate {
            request,
            expr,
            sources,
            missing,
        })
    }

    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.sources
            .values()
            .flatten()
            .flat_map(Source::inputs)
            .chain(self.missing.iter().map(String::as_str))
    }

    pub fn judge(&self, row: &Row, focus: Focus) -> Verdict {
        // `userId IS NULL` must not take every tombstone.
        if row.is_tombstone() && !self.inputs().any(envelope_only) {
            return Verdict::SomeoneElse;
        }
        let view = View {
            predicate: self,
            row,
            chosen: focus.elements.to_vec(),
        };
        let obstacle = match view.truth() {
            Ok(Some(true))
                if self
                    .sources
                    .values()
                    .flatten()
                    .any(|source| source.blurs(focus)) =>
            {
                Obstacle::Redaction
            }
            Ok(Some(true)) => {
                return Verdict::ThisPerson(Match {
                    request: self.request,
                    rows: Vec::new(),
                    in_list: false,
                    parties: Vec::new(),
                });
            }
            // A record that cannot be read may have the fields that the others lack.
            Ok(None) if self.missing.iter().any(|name| row.locate(name).is_err()) => {
                Obstacle::Payload
            }
            Ok(None | Some(false)) => return Verdict::SomeoneElse,
            Err(Fault) => {
                let obstacles = self
                    .sources
                    .values()
                    .flatten()
                    .map(|source| source.obstacle(row));
                obstacles
                    .filter(|obstacle| *obstacle != Obstacle::Value)
                    .min()
                    .unwrap_or(Obstacle::Expression)
            }
        };
        Verdict::cannot_tell(About::Request(self.request), Cause::Obstacle(obstacle))
    }
}

impl View<'_> {
    /// Where several fields are under one list, it must also hold for some one element.
    fn truth(&self) -> Result<Option<bool>, Fault> {
        let whole = self.predicate.expr.truth(self)?;
        let may_differ = whole == Some(true) || self.predicate.expr.has_negation();
        let elements = if may_differ {
            self.elements_of_shared_list()
        } else {
            Vec::new()
        };
        let mut outcome = Ok(if elements.is_empty() {
            whole
        } else {
            Some(false)
        });
        for element in elements {
            let chosen = self.chosen.iter().copied().chain([element]).collect();
            match (View { chosen, ..*self }).truth() {
                Ok(Some(true)) if whole == Some(true) => return Ok(Some(true)),
                // `role <> 'host'` may mean that this element is not the host, or that none is.
                Ok(Some(true)) | Err(Fault) => outcome = Err(Fault),
                Ok(_) => {}
            }
        }
        outcome
    }

    /// Those of the outermost list that two fields go through, and that is not cut down yet.
    fn elements_of_shared_list(&self) -> Vec<Element> {
        let positions = |name: &String| {
            self.locate(name)
                .unwrap_or_default()
                .into_iter()
                .flat_map(|one| one.position)
                .collect()
        };
        let by_field: Vec<Vec<Element>> = self.predicate.sources.keys().map(positions).collect();
        let is_in =
            |position: &[Element], list: u64| position.iter().any(|element| element.list == list);
        let is_shared = |list: &u64| {
            !is_in(&self.chosen, *list)
                && by_field.iter().filter(|field| is_in(field, *list)).count() > 1
        };
        let Some(list) = by_field
            .iter()
            .flatten()
            .map(|element| element.list)
            .find(is_shared)
        else {
            return Vec::new();
        };
        let indexes: BTreeSet<usize> = by_field
            .iter()
            .flatten()
            .filter(|element| element.list == list)
            .map(|element| element.index)
            .collect();
        indexes
            .into_iter()
            .map(|index| Element { list, index })
            .collect()
    }

    fn locate(&self, name: &str) -> Result<Vec<Located>, Fault> {
        let mut all = Vec::new();
        for source in self.predicate.sources.get(name).ok_or(Fault)? {
            let found = source
                .find(
                    self.row,
                    Focus {
                        elements: &self.chosen,
                        list: "",
                    },
                )
                .map_err(|_| Fault)?;
            all.extend(found.into_iter().map(|found| found.located));
        }
        Ok(all)
    }
}

impl Fields for View<'_> {
    fn field(&self, name: &str) -> Result<Value, Fault> {
        let mut values: Vec<Value> = self
            .locate(name)?
            .into_iter()
            .map(|one| one.value)
            .filter(|value| !value.is_null())
            .collect();
        Ok(match values.len() {
            0 | 1 => values.pop().unwrap_or_default(),
            _ => Value::List(values.iter().flat_map(Value::elements).cloned().collect()),
        })
    }
}
