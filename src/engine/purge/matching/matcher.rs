//! All the requests of one pass over one table.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::predicate::Predicate;
use super::rows::Rows;
use super::verdict::{About, Cause, Verdict};
use crate::archive::{EndOffsets, FieldState, LiveSegment, Purpose};
use crate::engine::census::obstacle;
use crate::engine::purge::request::Request;
use crate::error::{At, Result};
use crate::table::decode::WantedFields;
use crate::table::expr::Expr;
use crate::table::{Focus, Row};

/// A request, with where its fields are in this table.
pub struct PlacedRequest<'a> {
    pub request: &'a Arc<Request>,
    pub fields: &'a [FieldState],
    pub limit: Option<&'a EndOffsets>,
    pub purpose: Purpose,
}

pub struct Matcher {
    pub(super) tests: Vec<Test>,
    /// The parts of a record that any test reads.
    pub(super) inputs: Vec<String>,
    pub wanted: WantedFields,
}

pub(super) struct Test {
    requests: Vec<usize>,
    limit: Option<EndOffsets>,
    pub kind: Kind,
}

pub(super) enum Kind {
    Rows {
        /// A record is the person's by any of these.
        alternatives: Vec<Rows>,
        /// Fields that would be alternatives too, and that only records which cannot be read may have.
        obscured: Vec<String>,
    },
    Predicate(Predicate),
}

impl Test {
    fn covers(&self, live: &LiveSegment, offset: i64) -> bool {
        self.limit
            .as_ref()
            .is_none_or(|limit| offset < limit.of(live.segment.generation, live.segment.partition))
    }
}

impl Matcher {
    pub fn new(requests: &[PlacedRequest]) -> Result<Matcher> {
        let (mut tests, mut alike) = (Vec::new(), BTreeMap::<_, Vec<usize>>::new());
        for (position, placed) in requests
            .iter()
            .enumerate()
            .filter(|(_, placed)| placed.purpose.matches)
        {
            let PlacedRequest {
                request,
                fields,
                limit,
                ..
            } = placed;
            if let Some(expr) = &request.predicate {
                let predicate =
                    Predicate::new(position, expr.clone(), &request.fields, fields).at("where")?;
                tests.push(Test {
                    requests: vec![position],
                    limit: limit.cloned(),
                    kind: Kind::Predicate(predicate),
                });
            } else if request.row_count() > 0 {
                let obscured = request
                    .fields
                    .iter()
                    .zip(*fields)
                    .filter(|(_, state)| **state == FieldState::Obscured);
                let obscured: Vec<String> = obscured.map(|(name, _)| name.clone()).collect();
                alike
                    .entry((*fields, *limit, request.tests(), obscured))
                    .or_default()
                    .push(position);
            }
        }
        for ((fields, limit, columns, obscured), members) in alike {
            let mut alternatives = Vec::new();
            for columns in columns
                .into_iter()
                .filter(|columns| columns.iter().all(|column| fields[*column].is_found()))
            {
                let mut rows = Rows::new(fields, columns)?;
                members
                    .iter()
                    .for_each(|position| rows.add(*position, requests[*position].request));
                alternatives.extend((!rows.is_empty()).then_some(rows));
            }
            tests.push(Test {
                requests: members,
                limit: limit.cloned(),
                kind: Kind::Rows {
                    alternatives,
                    obscured,
                },
            });
        }
        let folders = requests.iter().flat_map(|placed| &placed.request.calendar);
        let mut inputs: Vec<String> = folders
            .map(|folder| folder.name.clone())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        let mut reads_all_fields = false;
        for test in &tests {
            match &test.kind {
                Kind::Rows {
                    alternatives,
                    obscured,
                } => {
                    for source in alternatives
                        .iter()
                        .flat_map(|rows| &rows.fields)
                        .flat_map(|field| &field.sources)
                    {
                        inputs.extend(source.inputs().map(str::to_owned));
                        reads_all_fields |= source.reads_all_fields();
                    }
                    inputs.extend_from_slice(obscured);
                }
                Kind::Predicate(predicate) => inputs.extend(predicate.inputs().map(str::to_owned)),
            }
        }
        let wanted = if reads_all_fields {
            WantedFields::All
        } else {
            WantedFields::paths(inputs.iter().map(String::as_str))
        };
        Ok(Matcher {
            wanted,
            inputs,
            tests,
        })
    }

    pub fn concerns(&self, live: &LiveSegment) -> bool {
        self.tests
            .iter()
            .any(|test| test.covers(live, live.segment.summary.first_offset))
    }

    pub fn requests_of(&self, test: usize) -> &[usize] {
        &self.tests[test].requests
    }

    pub fn judge(&self, live: &LiveSegment, row: &Row, focus: Focus) -> Verdict {
        let covering = self
            .tests
            .iter()
            .enumerate()
            .filter(|(_, test)| test.covers(live, row.record.offset));
        let verdicts = covering.map(|(number, test)| match &test.kind {
            Kind::Rows {
                alternatives,
                obscured,
            } => {
                let verdicts = alternatives
                    .iter()
                    .map(|rows| rows.judge(row, number, focus));
                let may_hide = |name: &&String| row.locate(name).is_err() && !row.is_plain_text();
                let hidden = obscured
                    .iter()
                    .find(may_hide)
                    .map(|name| Cause::Obstacle(obstacle(&Expr::Field(name.clone()), row)));
                verdicts
                    .chain(hidden.map(|cause| Verdict::cannot_tell(About::Test(number), cause)))
                    .fold(Verdict::SomeoneElse, Verdict::or)
            }
            Kind::Predicate(predicate) => predicate.judge(row, focus),
        });
        verdicts.fold(Verdict::SomeoneElse, Verdict::or)
    }
}
