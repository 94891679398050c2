//! Places in a record's lists.

use std::hash::BuildHasher;

/// One element of one list.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Element {
    /// A digest of the list's path.
    pub list: u64,
    pub index: usize,
}

impl Element {
    /// `list` is the path to the list, and `depth` the number of lists that it is in.
    pub fn of(list: &str, depth: usize, index: usize) -> Element {
        let list = list_name(list);
        Element {
            list: foldhash::fast::FixedState::default().hash_one((list, depth)),
            index,
        }
    }
}

/// One name for the spellings of a list's path: Kafka Connect's fields are found with and without `payload.`.
pub fn list_name(path: &str) -> &str {
    path.strip_prefix("payload.")
        .unwrap_or(path)
        .trim_end_matches('.')
}

/// A record as if some of its lists had only one element, or none.
#[derive(Clone, Copy, Default)]
pub struct Focus<'a> {
    /// Outermost first. An index past a list's end leaves it no element.
    pub elements: &'a [Element],
    /// The path to the outermost of those lists.
    pub list: &'a str,
}
