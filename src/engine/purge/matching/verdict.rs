//! The three answers. Nothing that fails on the way to one may end as "someone else".

use crate::archive::{Obstacle, RowNumber};

#[derive(Debug, PartialEq)]
pub enum Verdict {
    ThisPerson(Match),
    SomeoneElse,
    CannotTell(Vec<Doubt>),
}

/// Requests are named by their position in the list that the matcher was made from.
#[derive(Debug, PartialEq)]
pub struct Match {
    /// The first that matches, which gets the count.
    pub request: usize,
    /// Each request and row that matches.
    pub rows: Vec<(usize, RowNumber)>,
    /// Whether it matched in an element of a list, whose other elements may be other people.
    pub in_list: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Doubt {
    pub about: About,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum About {
    Request(usize),
    /// All the requests of one of the matcher's tests.
    Test(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Obstacle(Obstacle),
    NearMiss(RowNumber),
}

impl Verdict {
    pub fn cannot_tell(about: About, cause: Cause) -> Verdict {
        Verdict::CannotTell(vec![Doubt { about, cause }])
    }

    /// Of two verdicts on one record. One that is erased leaves no doubt.
    pub fn or(self, other: Verdict) -> Verdict {
        match (self, other) {
            (Verdict::ThisPerson(mut first), Verdict::ThisPerson(second)) => {
                first.request = first.request.min(second.request);
                first.rows.extend(second.rows);
                first.in_list |= second.in_list;
                Verdict::ThisPerson(first)
            }
            (found @ Verdict::ThisPerson(_), _) | (_, found @ Verdict::ThisPerson(_)) => found,
            (Verdict::CannotTell(mut doubts), Verdict::CannotTell(mut more)) => {
                more.retain(|doubt| !doubts.contains(doubt));
                doubts.extend(more);
                Verdict::CannotTell(doubts)
            }
            (Verdict::SomeoneElse, either) | (either, Verdict::SomeoneElse) => either,
        }
    }
}
