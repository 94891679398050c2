//! Finds rows, through the indexes where it can. Answers follow the current definition: a column that a segment does
//! not hold yet, or holds under an older one, is derived from the payloads.

mod explanation;
mod indexes;
mod plan;
mod row;
mod search;

pub use explanation::{Explanation, Portion};
pub use plan::Query;
