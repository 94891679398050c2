//! One row of a request against one record, slowly and plainly. Every faster path only chooses what to ask this.

use super::source::{Found, Origin, Source};
use super::verdict::{About, Cause, Match, Verdict};
use crate::archive::{NearMiss, Obstacle};
use crate::table::Row;
use crate::table::equality::{Cell, Likeness, Spelling};

/// What one record holds in one field of a request.
pub struct Held<'a> {
    pub sources: &'a [Source],
    pub values: Vec<Found<'a>>,
    /// Why there may be more.
    pub obstacle: Option<Obstacle>,
}

impl<'a> Held<'a> {
    pub fn read(sources: &'a [Source], row: &Row) -> Held<'a> {
        let mut held = Held {
            sources,
            values: Vec::new(),
            obstacle: None,
        };
        for source in sources {
            match source.find(row) {
                Ok(values) if held.values.is_empty() => held.values = values,
                Ok(values) => held.values.extend(values),
                Err(obstacle) => held.obstacle = Some(obstacle),
            }
        }
        held
    }

    /// Why a cell cannot be told from these values.
    pub fn doubt(&self, row: &Row) -> Obstacle {
        let opaque = self
            .values
            .iter()
            .find(|found| found.located.value.is_opaque());
        self.obstacle
            .or(opaque.map(|found| found.source.obstacle(row)))
            .unwrap_or(Obstacle::Value)
    }
}

/// A row of a request.
pub struct Person {
    pub request: usize,
    pub row: u32,
    pub cells: Vec<Cell>,
}

/// A value that is not different from its field's cell. None stands for one that could not be read.
struct Candidate<'a> {
    found: Option<&'a Found<'a>>,
    field: &'a Held<'a>,
    likeness: Likeness,
}

impl Person {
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
        let cannot_tell = |cause| Verdict::cannot_tell(About::Request(self.request), cause);
        match best_choice(&candidates, &mut Vec::new(), Likeness::Same) {
            Likeness::Different => Verdict::SomeoneElse,
            Likeness::Same => {
                let explained = (0..self.cells.len()).filter_map(|field| self.near_miss(field));
                Verdict::ThisPerson(Match {
                    request: self.request,
                    explains: explained.map(|miss| (self.request, miss)).collect(),
                })
            }
            Likeness::Near => {
                let miss = weakest_at(Likeness::Near).and_then(|field| self.near_miss(field));
                cannot_tell(Cause::NearMiss(miss.unwrap_or(NearMiss::of_row(self.row))))
            }
            Likeness::Doubtful => cannot_tell(Cause::Obstacle(
                weakest_at(Likeness::Doubtful)
                    .map_or(Obstacle::Value, |field| fields[field].doubt(row)),
            )),
        }
    }

    fn near_miss(&self, field: usize) -> Option<NearMiss> {
        match self.cells[field].spelling() {
            Spelling::Digits(length) => Some(NearMiss::of_digits(field, length)),
            Spelling::Own => Some(NearMiss::of_row(self.row)),
            Spelling::Irrelevant => None,
        }
    }
}

fn candidates<'a>(cell: &Cell, field: &'a Held<'a>) -> Vec<Candidate<'a>> {
    let compared = field.values.iter().map(|found| Candidate {
        found: Some(found),
        field,
        likeness: cell.likeness(&found.located.value, found.source.reading()),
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
            .map(|earlier| of_one_person(earlier, candidate));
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

/// Whether two values of a record can be about one person: a booking for Ann Smith and Bob Lee is not Ann Lee's.
fn of_one_person(a: &Candidate, b: &Candidate) -> Likeness {
    let (Some(first), Some(second)) = (a.found, b.found) else {
        return Likeness::Same;
    };
    let has_parent =
        |field: &Held, parent| field.sources.iter().any(|source| source.parent() == parent);
    let (first_parent, second_parent) = (first.source.parent(), second.source.parent());
    // Alternatives such as `buyer.` and `seller.` are as separate as the elements of a list.
    let are_alternatives = first_parent != second_parent
        && has_parent(a.field, second_parent)
        && has_parent(b.field, first_parent);
    if are_alternatives || !first.located.agrees_with(&second.located.position) {
        return Likeness::Different;
    }
    let root = |input: &'_ str| input.split('.').next().map(str::to_owned);
    let share_an_input = || {
        first
            .source
            .inputs()
            .any(|own| second.source.inputs().any(|other| root(own) == root(other)))
    };
    match (first.origin, second.origin) {
        (
            Origin::Computed { index, of },
            Origin::Computed {
                index: other,
                of: other_of,
            }
            | Origin::Listed {
                index: other,
                of: other_of,
            },
        )
        | (
            Origin::Listed { index, of },
            Origin::Computed {
                index: other,
                of: other_of,
            },
        ) if (index, of) != (other, other_of) && share_an_input() => Likeness::Doubtful,
        _ => Likeness::Same,
    }
}
