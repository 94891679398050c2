//! Uses typed columns and their indexes to skip the rows that are surely someone else's.

use std::collections::BTreeSet;

use futures::TryStreamExt;

use super::matcher::{Kind, Matcher};
use super::predicate::Predicate;
use super::rows::{Field, Rows};
use super::source::Source;
use super::subject::Subject;
use crate::error::Result;
use crate::segment::{Bounds, Group, SegmentReader, envelope_leaves};
use crate::table::decode::{Decoder, PlainFields};
use crate::table::equality::CellIndex;
use crate::table::expr::Expr;
use crate::table::{DataType, Derivation, Value, envelope_only};

/// Where in one segment the records must be looked at.
pub struct Suspects<'a> {
    pub groups: BTreeSet<usize>,
    /// What it takes to judge a record.
    pub record_leaves: BTreeSet<usize>,
    /// One for each way in which a record can match. Empty if some way has none.
    sieves: Vec<Sieve<'a>>,
}

/// Values that are cheap to get, and the cells to look for among them.
struct Sieve<'a> {
    values: Sieved<'a>,
    cells: &'a CellIndex,
}

#[derive(Clone, Copy)]
enum Sieved<'a> {
    Column {
        leaf: usize,
    },
    /// At the top of a JSON payload.
    Member {
        name: &'a str,
    },
}

impl Suspects<'_> {
    /// What it takes to choose rows and judge them.
    pub fn leaves(&self) -> BTreeSet<usize> {
        let leaf = |sieve: &Sieve| match sieve.values {
            Sieved::Column { leaf } => Some(leaf),
            Sieved::Member { .. } => None,
        };
        self.sieves
            .iter()
            .filter_map(leaf)
            .chain(self.record_leaves.iter().copied())
            .collect()
    }

    pub fn rows(&self, group: &Group) -> Result<Vec<bool>> {
        let mut rows = vec![self.sieves.is_empty(); group.rows];
        for Sieve { values, cells } in &self.sieves {
            match *values {
                Sieved::Column { leaf } if !group.is_lossless(leaf) => rows.fill(true),
                Sieved::Column { leaf } => {
                    rows.iter_mut()
                        .zip(group.values(leaf)?)
                        .for_each(|(row, value)| *row |= cells.may_hold(&value));
                }
                Sieved::Member { name } => {
                    let mut fields = PlainFields::new([Some(name)]);
                    for (row, payload) in rows.iter_mut().zip(group.payloads()?) {
                        let value = payload
                            .filter(|payload| fields.read(payload))
                            .and_then(|_| fields.take(0));
                        *row |= !matches!(&value, Some(value @ (Value::Int(_) | Value::Text(_))) if !cells.may_hold(value));
                    }
                }
            }
        }
        Ok(rows)
    }
}

/// Those of the groups in which a column may have lost something, or has a value that passes the test.
async fn groups_holding(
    reader: &SegmentReader,
    leaf: usize,
    may_hold: &(impl Fn(&Value) -> bool + Sync),
    among: &BTreeSet<usize>,
) -> Result<BTreeSet<usize>> {
    let lossless = among & &reader.lossless_groups(leaf);
    let mut groups = among - &lossless;
    if !lossless.is_empty()
        && let Some(index) = reader.index(leaf).await?
    {
        return Ok(&groups | &(&lossless & &index.groups_where(|value| may_hold(&value))?));
    }
    let leaves = [leaf].into();
    let mut chunks = reader.read(&lossless, &leaves);
    while let Some((number, group)) = chunks.try_next().await? {
        groups.extend(group.values(leaf)?.iter().any(may_hold).then_some(number));
    }
    Ok(groups)
}

impl Source {
    /// Its typed column, if that holds now what the request meant then.
    pub(super) fn stored<'a>(&self, subject: Subject<'a>) -> Option<&'a Derivation> {
        subject
            .projection
            .column(&self.place.path)
            .filter(|derivation| {
                self.column_shows_doubt
                    && !self.place.contains
                    && self.place.column.as_ref() == Some(&derivation.origin)
                    && subject.live.build.stores(derivation, subject.decoder)
            })
    }

    /// Likewise, if cells can be looked for in it.
    pub(super) fn stored_leaf(&self, subject: Subject, reader: &SegmentReader) -> Option<usize> {
        let column = &self.stored(subject)?.column;
        reader.layout().leaf_of(&column.name).filter(|_| {
            matches!(
                column.data_type,
                DataType::Int | DataType::Long | DataType::String
            )
        })
    }
}

impl Field {
    fn only_source(&self) -> Option<&Source> {
        self.sources.first().filter(|_| self.sources.len() == 1)
    }
}

impl Rows {
    /// The typed column that rules out most.
    fn best_column(&self, subject: Subject, reader: &SegmentReader) -> Option<(usize, &CellIndex)> {
        let columns = self.fields.iter().filter_map(|field| {
            let source = field.only_source()?;
            Some((
                source.stored_leaf(subject, reader)?,
                field.index_for(source),
            ))
        });
        columns.max_by_key(|(leaf, _)| {
            (
                reader.lossless_groups(*leaf).len(),
                reader
                    .layout()
                    .column(*leaf)
                    .is_some_and(|column| column.has_index_block()),
            )
        })
    }

    /// With no schema saved, no header can give a JSON payload another reading.
    fn member_sieve(&self, decoder: &Decoder) -> Option<Sieve<'_>> {
        self.fields
            .iter()
            .filter(|_| decoder.schema_count == 0)
            .find_map(|field| {
                let source = field.only_source()?;
                Some(Sieve {
                    values: Sieved::Member {
                        name: source.plain_field()?,
                    },
                    cells: field.index_for(source),
                })
            })
    }

    async fn groups_by_terms(
        &self,
        subject: Subject<'_>,
        reader: &SegmentReader,
    ) -> Result<BTreeSet<usize>> {
        for field in &self.fields {
            if let Some(groups) = field.groups_by_terms(subject, reader).await? {
                return Ok(groups);
            }
        }
        Ok(reader.all_groups())
    }
}

impl Predicate {
    fn source_of(&self, name: &str) -> Option<&Source> {
        self.sources
            .get(name)
            .filter(|sources| sources.len() == 1)?
            .first()
    }

    /// Going by the segment's entry alone.
    fn may_match(&self, subject: Subject) -> bool {
        let is_stored = |name: &str| {
            self.source_of(name)
                .is_some_and(|source| source.place.path == name && source.stored(subject).is_some())
        };
        self.expr
            .may_hold_within(&|name| match self.source_of(name)?.envelope_field() {
                Some(field) => subject.live.range_of(field, || false),
                None if envelope_only(name) => None,
                None => subject.live.range_of(name, || is_stored(name)),
            })
    }

    /// The row groups that statistics, typed columns and their indexes cannot rule out.
    pub(super) async fn groups(
        &self,
        subject: Subject<'_>,
        reader: &SegmentReader,
    ) -> Result<BTreeSet<usize>> {
        let range_of = |group: usize, name: &str| {
            let source = self.source_of(name)?;
            if let Some(field) = source.envelope_field() {
                return reader.envelope_bounds(group, field).map(Bounds::inclusive);
            }
            let leaf = reader
                .layout()
                .leaf_of(&source.stored(subject)?.column.name)?;
            let Bounds { least, most } = reader
                .column_bounds(group, leaf)
                .filter(|_| reader.is_lossless(group, leaf))?;
            // A number that came as text may have lost a fraction.
            Some(least.saturating_sub(1)..=most.saturating_add(1))
        };
        let mut within = reader.all_groups();
        within.retain(|group| self.expr.may_hold_within(&|name| range_of(*group, name)));
        self.groups_for(&self.expr, subject, reader, within).await
    }

    async fn groups_for(
        &self,
        test: &Expr,
        subject: Subject<'_>,
        reader: &SegmentReader,
        mut among: BTreeSet<usize>,
    ) -> Result<BTreeSet<usize>> {
        if let [name] = Vec::from_iter(test.fields())[..]
            && test.only_compares()
            && let Some(leaf) = self
                .source_of(name)
                .and_then(|source| source.stored_leaf(subject, reader))
            && reader
                .layout()
                .column(leaf)
                .is_some_and(|column| !column.multi)
        {
            let may_hold = |value: &Value| {
                !matches!(
                    test.truth(&Value::Map(vec![(name.into(), value.clone())])),
                    Ok(None | Some(false))
                )
            };
            // An index has no nulls.
            if !may_hold(&Value::Null) {
                return groups_holding(reader, leaf, &may_hold, &among).await;
            }
        }
        match test {
            Expr::And(terms) => {
                for term in terms {
                    among = Box::pin(self.groups_for(term, subject, reader, among)).await?;
                }
            }
            Expr::Or(terms) => {
                let mut ruled_out = among.clone();
                for term in terms {
                    ruled_out = &ruled_out
                        - &Box::pin(self.groups_for(term, subject, reader, ruled_out.clone()))
                            .await?;
                }
                among = &among - &ruled_out;
            }
            _ => {}
        }
        Ok(among)
    }
}

impl Matcher {
    /// False if the segment need not even be opened.
    pub fn may_match(&self, subject: Subject) -> bool {
        self.tests.iter().any(|test| match &test.kind {
            Kind::Rows { .. } => true,
            Kind::Predicate(predicate) => predicate.may_match(subject),
        })
    }

    pub async fn suspects<'a>(
        &'a self,
        subject: Subject<'_>,
        reader: &SegmentReader,
    ) -> Result<Suspects<'a>> {
        let (mut sieves, mut groups) = (Vec::new(), BTreeSet::new());
        for test in &self.tests {
            match &test.kind {
                Kind::Predicate(predicate) => {
                    groups.extend(predicate.groups(subject, reader).await?);
                    sieves.push(None);
                }
                Kind::Rows { obscured, .. } if !obscured.is_empty() => {
                    groups = reader.all_groups();
                    sieves.push(None);
                }
                Kind::Rows { alternatives, .. } => {
                    for rows in alternatives {
                        let Some((leaf, cells)) = rows.best_column(subject, reader) else {
                            groups.extend(rows.groups_by_terms(subject, reader).await?);
                            sieves.push(rows.member_sieve(subject.decoder));
                            continue;
                        };
                        let others = &reader.all_groups() - &groups;
                        groups.extend(
                            groups_holding(reader, leaf, &|value| cells.may_hold(value), &others)
                                .await?,
                        );
                        sieves.push(Some(Sieve {
                            values: Sieved::Column { leaf },
                            cells,
                        }));
                    }
                }
            }
        }
        Ok(Suspects {
            groups: if sieves.is_empty() {
                reader.all_groups()
            } else {
                groups
            },
            record_leaves: envelope_leaves(self.inputs.iter().map(String::as_str), subject.decoder),
            sieves: sieves
                .into_iter()
                .collect::<Option<_>>()
                .unwrap_or_default(),
        })
    }
}
