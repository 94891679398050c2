//! Decides whose a record is. The payload decides; columns and indexes only narrow the search.

mod by_terms;
mod filter;
mod matcher;
mod narrow;
mod predicate;
mod reference;
mod rows;
mod source;
mod subject;
#[cfg(test)]
mod tests;
mod together;
mod verdict;

pub use filter::Filter;
pub use matcher::{Matcher, PlacedRequest};
pub use narrow::Suspects;
pub use verdict::{About, Cause, Doubt, Match, Verdict};

pub use self::subject::Subject;
