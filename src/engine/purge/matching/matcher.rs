//! All the requests of one pass over one table.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::predicate::Predicate;
use super::rows::Rows;
use super::source::Source;
use super::verdict::Verdict;
use crate::archive::{EndOffsets, FieldState, LiveSegment};
use crate::engine::purge::request::Request;
use crate::error::{At, Result};
use crate::table::Row;
use crate::table::decode::WantedFields;

/// A request, with where its fields are in this table.
pub struct PlacedRequest<'a> {
    pub request: &'a Arc<Request>,
    pub fields: &'a [FieldState],
    pub limit: Option<&'a EndOffsets>,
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
    Rows(Rows),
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
        for (
            position,
            PlacedRequest {
                request,
                fields,
                limit,
            },
        ) in requests.iter().enumerate()
        {
            if let Some(expr) = &request.predicate {
                let predicate =
                    Predicate::new(position, expr.clone(), &request.fields, fields).at("where")?;
                tests.push(Test {
                    requests: vec![position],
                    limit: limit.cloned(),
                    kind: Kind::Predicate(predicate),
                });
            } else if request.row_count() > 0 {
                alike.entry((*fields, *limit)).or_default().push(position);
            }
        }
        for ((fields, limit), members) in alike {
            let mut rows = Rows::new(fields)?;
            members
                .iter()
                .for_each(|position| rows.add(*position, requests[*position].request));
            tests.push(Test {
                requests: members,
                limit: limit.cloned(),
                kind: Kind::Rows(rows),
            });
        }
        let folders = requests.iter().flat_map(|placed| &placed.request.calendar);
        let mut inputs: Vec<String> = folders
            .map(|folder| folder.name.clone())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        for test in &tests {
            match &test.kind {
                Kind::Rows(rows) => inputs.extend(
                    rows.fields
                        .iter()
                        .flat_map(|field| &field.sources)
                        .flat_map(Source::inputs)
                        .map(str::to_owned),
                ),
                Kind::Predicate(predicate) => inputs.extend(predicate.inputs().map(str::to_owned)),
            }
        }
        Ok(Matcher {
            wanted: WantedFields::paths(inputs.iter().map(String::as_str)),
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

    pub fn judge(&self, live: &LiveSegment, row: &Row) -> Verdict {
        let covering = self
            .tests
            .iter()
            .enumerate()
            .filter(|(_, test)| test.covers(live, row.record.offset));
        let verdicts = covering.map(|(number, test)| match &test.kind {
            Kind::Rows(rows) => rows.judge(row, number),
            Kind::Predicate(predicate) => predicate.judge(row),
        });
        verdicts.fold(Verdict::SomeoneElse, Verdict::or)
    }
}
