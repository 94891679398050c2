//! The three answers. Nothing that fails on the way to one may end as "someone else".

use crate::archive::{Obstacle, RowNumber};
use crate::table::Element;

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
    /// One for each request row and each set of fields that it matched by.
    pub parties: Vec<Party>,
}

/// A request's row, whichever of its cells matched.
#[derive(Debug, PartialEq)]
pub struct Party {
    pub request: usize,
    pub line: usize,
    /// The lists in which its cells were found.
    pub lists: Vec<u64>,
}

impl Match {
    /// The first request whose person these elements are. `self` is the match with the record cut down to them, and
    /// `whole` that of all of it. Someone who is found in a list owns only those elements of it in which they are found,
    /// though their id at the top of the record matches for every one.
    pub fn owner_of(&self, elements: &[Element], whole: &Match) -> Option<usize> {
        let owns = |party: &&Party| {
            elements
                .iter()
                .all(|element| !whole.finds(party, element.list) || self.finds(party, element.list))
        };
        let owner = self
            .parties
            .iter()
            .filter(owns)
            .map(|party| party.request)
            .min();
        owner.or(self.parties.is_empty().then_some(self.request))
    }

    fn finds(&self, party: &Party, list: u64) -> bool {
        self.parties.iter().any(|own| {
            (own.request, own.line) == (party.request, party.line) && own.lists.contains(&list)
        })
    }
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
                first.parties.extend(second.parties);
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
