//! The rows of all the request files that name the same fields. An index finds the few worth comparing with a record.

use std::sync::Arc;

use super::reference::Person;
use super::source::{Held, Source};
use super::verdict::{About, Cause, Verdict};
use crate::archive::FieldState;
use crate::engine::purge::request::Request;
use crate::error::Result;
use crate::table::Row;
use crate::table::equality::{CellIndex, Hits};

pub struct Rows {
    pub fields: Vec<Field>,
    files: Vec<File>,
    count: u32,
}

pub struct Field {
    /// Alternatives.
    pub sources: Vec<Source>,
    /// One for each way in which the sources read text.
    indexes: Vec<CellIndex>,
}

struct File {
    position: usize,
    request: Arc<Request>,
    /// The number that the indexes know its first row by.
    first_row: u32,
}

impl Field {
    pub fn index_for(&self, source: &Source) -> &CellIndex {
        let position = self
            .indexes
            .iter()
            .position(|index| index.reading == source.reading());
        &self.indexes[position.unwrap_or(0)]
    }

    fn look_up(&self, held: &Held) -> Hits<'_> {
        let mut hits = Hits::default();
        for found in &held.values {
            self.index_for(found.source)
                .look_up(&found.located.value, &mut hits);
        }
        hits.leave_doubt |= held.obstacle.is_some();
        hits
    }
}

impl Rows {
    pub fn new(fields: &[FieldState]) -> Result<Rows> {
        let field = |state: &FieldState| {
            let sources = state
                .places()
                .iter()
                .map(Source::new)
                .collect::<Result<Vec<_>>>()?;
            let mut readings: Vec<_> = sources.iter().map(Source::reading).collect();
            readings.dedup();
            Ok(Field {
                sources,
                indexes: readings.into_iter().map(CellIndex::new).collect(),
            })
        };
        Ok(Rows {
            fields: fields.iter().map(field).collect::<Result<_>>()?,
            files: Vec::new(),
            count: 0,
        })
    }

    pub fn add(&mut self, position: usize, request: &Arc<Request>) {
        self.files.push(File {
            position,
            request: request.clone(),
            first_row: self.count,
        });
        for row in 0..request.row_count() {
            for (at, field) in self.fields.iter_mut().enumerate() {
                let cell = request.cell(row, at);
                field
                    .indexes
                    .iter_mut()
                    .for_each(|index| index.insert(self.count, &cell));
            }
            self.count += 1;
        }
    }

    /// `test` is its own number in the matcher.
    pub fn judge(&self, row: &Row, test: usize) -> Verdict {
        let (mut held, mut hits) = (Vec::new(), Vec::new());
        for field in &self.fields {
            let values = Held::read(&field.sources, row);
            let found = field.look_up(&values);
            if found.count() == 0 && !found.leave_doubt {
                return Verdict::SomeoneElse;
            }
            held.push(values);
            hits.push(found);
        }
        // Only a field that leaves no doubt rules out the rows that it does not offer.
        let Some(narrowest) = hits
            .iter()
            .min_by_key(|found| (found.leave_doubt, found.count()))
        else {
            return Verdict::SomeoneElse;
        };
        let offered = narrowest
            .cells()
            .into_iter()
            .map(|number| self.person(number).judge(&held, row));
        match offered.fold(Verdict::SomeoneElse, Verdict::or) {
            found @ Verdict::ThisPerson(_) => found,
            _ if narrowest.leave_doubt => {
                Verdict::cannot_tell(About::Test(test), Cause::Obstacle(held[0].doubt(row)))
            }
            other => other,
        }
    }

    pub fn person(&self, number: u32) -> Person<'_> {
        let file = &self.files[self.files.partition_point(|file| file.first_row <= number) - 1];
        let row = number - file.first_row;
        Person {
            request: file.position,
            row,
            calendar: &file.request.calendar,
            cells: (0..self.fields.len())
                .map(|at| file.request.cell(row as usize, at))
                .collect(),
        }
    }
}
