//! Decides which records some requests match in one table. The payload decides; columns only narrow the search.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use futures::TryStreamExt;

use super::keys::{self, KeyFilter};
use super::request::Request;
use crate::archive::LiveSegment;
use crate::error::Result;
use crate::segment::{Group, SegmentReader, envelope_leaves};
use crate::table::decode::{Decoder, WantedFields, parse_json};
use crate::table::expr::Expr;
use crate::table::{DataType, Projection, Row, Value, envelope_only};

pub struct Matcher {
    projection: Arc<Projection>,
    tests: Vec<Test>,
    pub wanted: WantedFields,
    pub leaves: BTreeSet<usize>,
}

/// The requests that name the same fields, or one predicate.
struct Test {
    /// Their positions in the list that the matcher was made from.
    requests: Vec<usize>,
    predicate: Option<Expr>,
    lacks_fields: bool,
    fields: Vec<Field>,
    /// Each row's keys joined, and the first request that has it.
    rows: HashMap<Box<str>, u32>,
}

struct Field {
    path: String,
    source: Expr,
    data_type: Option<DataType>,
    /// Every key that any row has for this field.
    keys: KeyFilter,
}

/// Where in one segment the payloads must be looked at.
pub struct Suspects<'a> {
    pub groups: BTreeSet<usize>,
    /// What it takes to choose rows and judge them.
    pub leaves: BTreeSet<usize>,
    /// For each test, a typed column and the keys to look for in it. Empty if some test has none.
    columns: Vec<(usize, &'a KeyFilter)>,
}

impl Suspects<'_> {
    pub fn rows(&self, group: &Group) -> Result<Vec<bool>> {
        if self.columns.is_empty()
            || !self
                .columns
                .iter()
                .all(|(leaf, _)| group.is_lossless(*leaf))
        {
            return Ok(vec![true; group.rows]);
        }
        let mut rows = vec![false; group.rows];
        for (leaf, keys) in &self.columns {
            rows.iter_mut()
                .zip(group.values(*leaf)?)
                .for_each(|(row, value)| *row |= keys.may_hold_stored(&value));
        }
        Ok(rows)
    }
}

/// Whether a request matched, and if none did, which tests could not tell.
pub enum Verdict {
    Matches(usize),
    Stays(Vec<usize>),
}

fn source_of(projection: &Projection, path: &str) -> (Expr, Option<DataType>) {
    projection
        .column(path)
        .map_or((Expr::Field(path.into()), None), |column| {
            (column.source.clone(), Some(column.column.data_type))
        })
}

/// Calls `visit` with each way to take one key from each field, until it gives something.
fn combine<T>(
    choices: &[Vec<String>],
    joined: &mut String,
    visit: &mut impl FnMut(&str) -> Option<T>,
) -> Option<T> {
    let Some((first, rest)) = choices.split_first() else {
        return visit(joined);
    };
    let start = joined.len();
    first.iter().find_map(|key| {
        joined.truncate(start);
        if !rest.is_empty() {
            joined.push_str(&format!("{}:", key.len()));
        }
        joined.push_str(key);
        combine(rest, joined, visit)
    })
}

impl Matcher {
    /// Each request comes with where its fields are. One that lacks a field can match nothing here.
    pub fn new(
        projection: &Arc<Projection>,
        requests: &[(&Request, &[Option<String>])],
    ) -> Result<Matcher> {
        let (mut by_paths, mut predicates) = (BTreeMap::<Vec<String>, Test>::new(), Vec::new());
        for (position, (request, paths)) in requests.iter().enumerate() {
            if let Some(predicate) = &request.predicate {
                let predicate = Some(bind(predicate.clone(), projection, &request.fields, paths)?);
                predicates.extend(paths.iter().any(Option::is_some).then(|| Test {
                    requests: vec![position],
                    lacks_fields: paths.contains(&None),
                    predicate,
                    fields: Vec::new(),
                    rows: HashMap::default(),
                }));
            } else if let Some(paths) = paths
                .iter()
                .cloned()
                .collect::<Option<Vec<String>>>()
                .filter(|_| request.row_count() > 0)
            {
                let test = by_paths
                    .entry(paths)
                    .or_insert_with_key(|paths| Test::of_paths(projection, paths));
                test.add(position, request);
            }
        }
        let tests: Vec<Test> = by_paths.into_values().chain(predicates).collect();
        let sources = tests.iter().flat_map(|test| {
            test.fields
                .iter()
                .map(|field| &field.source)
                .chain(&test.predicate)
        });
        let names: Vec<&str> = sources.flat_map(Expr::fields).collect();
        let wanted = WantedFields::paths(names.iter().copied());
        let leaves = envelope_leaves(names.iter().copied());
        Ok(Matcher {
            projection: projection.clone(),
            wanted,
            leaves,
            tests,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.tests.is_empty()
    }

    pub fn requests_of(&self, test: usize) -> &[usize] {
        &self.tests[test].requests
    }

    pub fn judge(&self, row: &Row) -> Verdict {
        let mut undecided = Vec::new();
        for (position, test) in self.tests.iter().enumerate() {
            match test.judge(row) {
                Ok(Some(request)) => return Verdict::Matches(request),
                Ok(None) => {}
                Err(Undecided) => undecided.push(position),
            }
        }
        Verdict::Stays(undecided)
    }

    pub async fn suspects(
        &self,
        live: &LiveSegment,
        reader: &SegmentReader,
        decoder: &Decoder,
    ) -> Result<Suspects<'_>> {
        let (mut groups, mut columns) = (BTreeSet::new(), Vec::new());
        for test in &self.tests {
            let stored = test.fields.iter().filter_map(|field| {
                let derivation = self
                    .projection
                    .column(&field.path)
                    .filter(|derivation| live.build.stores(derivation, decoder))?;
                Some((field, reader.layout().leaf_of(&derivation.column.name)?))
            });
            let usable = stored.filter(|(field, _)| {
                matches!(
                    field.data_type,
                    Some(DataType::Int | DataType::Long | DataType::String)
                )
            });
            let indexed = |leaf: usize| {
                reader
                    .layout()
                    .column(leaf)
                    .is_some_and(|column| column.has_index_block())
            };
            let Some((field, leaf)) = usable
                .max_by_key(|(_, leaf)| (reader.lossless_groups(*leaf).len(), indexed(*leaf)))
            else {
                return Ok(Suspects {
                    groups: reader.all_groups(),
                    leaves: self.leaves.clone(),
                    columns: Vec::new(),
                });
            };
            let lossless = reader.lossless_groups(leaf);
            groups.extend(&reader.all_groups() - &lossless);
            columns.push((leaf, &field.keys));
            if let Some(index) = reader.index(leaf).await? {
                groups.extend(index.groups_where(|value| field.keys.may_hold_stored(&value))?);
                continue;
            }
            let leaves = [leaf].into();
            let mut chunks = reader.read(&(&lossless - &groups), &leaves);
            while let Some((number, group)) = chunks.try_next().await? {
                groups.extend(
                    group
                        .values(leaf)?
                        .iter()
                        .any(|value| field.keys.may_hold_stored(value))
                        .then_some(number),
                );
            }
        }
        let leaves = self
            .leaves
            .iter()
            .copied()
            .chain(columns.iter().map(|(leaf, _)| *leaf))
            .collect();
        Ok(Suspects {
            groups,
            leaves,
            columns,
        })
    }
}

/// Makes a predicate read original values, by the type of the column where there is one.
fn bind(
    predicate: Expr,
    projection: &Projection,
    fields: &[String],
    paths: &[Option<String>],
) -> Result<Expr> {
    let path_of = |name: &str| {
        fields
            .iter()
            .position(|field| field == name)
            .and_then(|at| paths.get(at)?.clone())
    };
    let mut predicate = predicate
        .replace_fields(&mut |name| Ok(path_of(name).map_or(Expr::Unknown, Expr::Field)))?;
    predicate.type_literals(&|path| source_of(projection, path).1);
    predicate.replace_fields(&mut |path| {
        Ok(match source_of(projection, path) {
            (source, Some(data_type)) => Expr::Comparable(source.into(), data_type),
            (source, None) => source,
        })
    })
}

struct Undecided;

impl Test {
    fn of_paths(projection: &Projection, paths: &[String]) -> Test {
        let field = |path: &String| {
            let (source, data_type) = source_of(projection, path);
            Field {
                path: path.clone(),
                source,
                data_type,
                keys: KeyFilter::default(),
            }
        };
        Test {
            requests: Vec::new(),
            lacks_fields: false,
            predicate: None,
            fields: paths.iter().map(field).collect(),
            rows: HashMap::default(),
        }
    }

    fn add(&mut self, position: usize, request: &Request) {
        self.requests.push(position);
        self.rows.reserve(request.row_count());
        for row in 0..request.row_count() {
            let keys_of = |(at, field): (usize, &mut Field)| {
                let keys = keys::of_cell(request.cell(row, at), field.data_type);
                keys.iter().for_each(|key| field.keys.insert(key));
                keys
            };
            let choices: Vec<Vec<String>> =
                self.fields.iter_mut().enumerate().map(keys_of).collect();
            combine(&choices, &mut String::new(), &mut |joined| {
                self.rows.entry(joined.into()).or_insert(position as u32);
                None::<()>
            });
        }
    }

    fn judge(&self, row: &Row) -> Result<Option<usize>, Undecided> {
        if let Some(predicate) = &self.predicate {
            let can_match =
                !row.is_tombstone() || predicate.fields().into_iter().any(envelope_only);
            return match predicate.truth(row) {
                // `userId IS NULL` must not take every tombstone.
                Ok(truth) => Ok((truth == Some(true) && can_match).then_some(self.requests[0])),
                // A field that the table lacks makes any test of it fail, and that hides nobody.
                Err(_) if self.lacks_fields && !row.is_undecodable() => Ok(None),
                Err(_) => Err(Undecided),
            };
        }
        let (mut choices, mut certain) = (Vec::with_capacity(self.fields.len()), true);
        for field in &self.fields {
            let mut keys = Vec::new();
            let value = field.source.evaluate(row);
            if let (Ok(Value::Text(quoted)), true) = (&value, envelope_only(&field.path)) {
                // A JSON serializer puts quotes around a key.
                keys.extend(
                    quoted
                        .starts_with('"')
                        .then(|| parse_json(quoted.as_bytes()).ok())
                        .flatten()
                        .map(Value::into_text),
                );
            }
            let readable =
                value.is_ok_and(|value| keys::of_value(value, field.data_type, &mut keys));
            keys.retain(|key| field.keys.may_hold(key));
            if readable && keys.is_empty() {
                return Ok(None);
            }
            keys.sort_unstable();
            keys.dedup();
            certain &= readable;
            choices.push(keys);
        }
        match combine(&choices, &mut String::new(), &mut |joined| {
            self.rows.get(joined).copied()
        }) {
            None if !certain => Err(Undecided),
            found => Ok(found.map(|request| request as usize)),
        }
    }
}
