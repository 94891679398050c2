//! Whether two values of a record can be about one person: a booking for Ann Smith and Bob Lee is not Ann Lee's.

use super::source::{Found, Held, Origin, Source};
use crate::table::equality::Likeness;

/// Fewer letters in common than this are chance.
const LEAST_AFFINITY: usize = 3;

/// Each value comes with all that the record holds in its field.
pub fn of_one_person(
    first: &Found,
    first_field: &Held,
    second: &Found,
    second_field: &Held,
) -> Likeness {
    if !first.located.agrees_with(&second.located.position) {
        return Likeness::Different;
    }
    let as_alternatives = match (first_field.sources, second_field.sources) {
        ([_], _) | (_, [_]) => Likeness::Same,
        _ => as_partners(first.source, second.source, second_field).min(as_partners(
            second.source,
            first.source,
            first_field,
        )),
    };
    as_alternatives.min(in_computed_lists(first, second))
}

/// Among alternatives, `buyer.first` goes with `buyer.last`, and `first_seller` with `last_seller`.
fn as_partners(own: &Source, other: &Source, other_field: &Held) -> Likeness {
    let is_closer = |source: &Source| affinity(own, source) > affinity(own, other);
    let mut filled = other_field
        .values
        .iter()
        .filter(|found| found.located.value.is_filled())
        .map(|found| found.source);
    if other_field.sources.iter().any(is_closer) {
        return if filled.any(is_closer) {
            Likeness::Different
        } else {
            Likeness::Doubtful
        };
    }
    let is_rival = |source: &Source| {
        source.place != other.place && affinity(own, source) == affinity(own, other)
    };
    if filled.any(is_rival) {
        Likeness::Doubtful
    } else {
        Likeness::Same
    }
}

fn affinity(a: &Source, b: &Source) -> usize {
    let (a, b) = (a.place.path.bytes(), b.place.path.bytes());
    let at_start = a.clone().zip(b.clone()).take_while(|(a, b)| a == b).count();
    let at_end = a.rev().zip(b.rev()).take_while(|(a, b)| a == b).count();
    [at_start, at_end]
        .into_iter()
        .filter(|letters| *letters >= LEAST_AFFINITY)
        .sum()
}

fn in_computed_lists(first: &Found, second: &Found) -> Likeness {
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
