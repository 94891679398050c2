//! One row of a request against one record, slowly and plainly. Every faster path only chooses what to ask this.

use super::source::{Found, Held};
use super::together::of_one_person;
use super::verdict::{About, Cause, Match, Party, Verdict};
use crate::archive::{Obstacle, RowNumber};
use crate::input::FolderField;
use crate::table::equality::{Cell, Likeness, Reading};
use crate::table::{Row, Value};

/// A row of a request.
pub struct Person<'a> {
    pub request: usize,
    pub row: RowNumber,
    /// Which of the file's rows it is.
    pub line: usize,
    pub cells: Vec<Cell>,
    pub calendar: &'a [FolderField],
}

/// A value that is not different from its field's cell. None stands for one that could not be read.
struct Candidate<'a> {
    found: Option<&'a Found<'a>>,
    field: &'a Held<'a>,
    likeness: Likeness,
}

impl Person<'_> {
    pub fn judge(&self, fields: &[Held], row: &Row) -> Verdict {
        let candidates: Vec<Vec<Candidate>> = self
            .cells
            .iter()
            .zip(fields)
            .map(|(cell, field)| candidates(cell, field))
            .collect();
        let weakest_at = |likeness| {
            candidates
                .iter()
                .position(|field| field.iter().map(|one| one.likeness).max() == Some(likeness))
        };
        let same = || {
            candidates
                .iter()
                .flatten()
                .filter(|one| one.likeness == Likeness::Same)
                .filter_map(|one| one.found)
        };
        let cannot_tell = |cause| Verdict::cannot_tell(About::Request(self.request), cause);
        match best_choice(&candidates, &mut Vec::new(), Likeness::Same) {
            Likeness::Different => Verdict::SomeoneElse,
            Likeness::Same if self.calendar.iter().any(|folder| contradicts(folder, row)) => {
                cannot_tell(Cause::Obstacle(Obstacle::Folder))
            }
            Likeness::Same => Verdict::ThisPerson(Match {
                request: self.request,
                rows: vec![(self.request, self.row)],
                in_list: same().any(Found::is_in_list),
                parties: vec![Party {
                    request: self.request,
                    line: self.line,
                    lists: same().flat_map(Found::lists).collect(),
                }],
            }),
            Likeness::Near => cannot_tell(Cause::NearMiss(self.row)),
            Likeness::Doubtful => cannot_tell(Cause::Obstacle(
                weakest_at(Likeness::Doubtful)
                    .map_or(Obstacle::Value, |field| fields[field].doubt(row)),
            )),
        }
    }
}

/// `date=2026-01-31/` may say when the request was made, or which of the person's records it is about.
fn contradicts(folder: &FolderField, row: &Row) -> bool {
    let cell = Cell::written(folder.value.as_deref().unwrap_or_default());
    let differs = |value: &Value| {
        value.is_filled() && cell.likeness(value, Reading::Number) != Likeness::Same
    };
    row.locate(&folder.name)
        .is_ok_and(|found| found.iter().any(|one| differs(&one.value)))
}

fn candidates<'a>(cell: &Cell, field: &'a Held<'a>) -> Vec<Candidate<'a>> {
    let compared = field.values.iter().map(|found| Candidate {
        found: Some(found),
        field,
        likeness: found.likeness(cell),
    });
    let unread = field.obstacle.map(|_| Candidate {
        found: None,
        field,
        likeness: Likeness::Doubtful,
    });
    compared
        .chain(unread)
        .filter(|candidate| candidate.likeness != Likeness::Different)
        .collect()
}

/// Takes one candidate for each field. A choice is as good as its weakest part, and the best choice counts.
fn best_choice<'a>(
    fields: &'a [Vec<Candidate<'a>>],
    chosen: &mut Vec<&'a Candidate<'a>>,
    so_far: Likeness,
) -> Likeness {
    let Some((candidates, rest)) = fields.split_first() else {
        return so_far;
    };
    let mut best = Likeness::Different;
    for candidate in candidates {
        let together = chosen
            .iter()
            .map(|earlier| match (earlier.found, candidate.found) {
                (Some(first), Some(second)) => {
                    of_one_person(first, earlier.field, second, candidate.field)
                }
                _ => Likeness::Same,
            });
        let at_most = together
            .chain([so_far, candidate.likeness])
            .min()
            .unwrap_or(so_far);
        if at_most > best {
            chosen.push(candidate);
            best = best.max(best_choice(rest, chosen, at_most));
            chosen.pop();
        }
    }
    best
}
