//! One erasure request: a file of keys, or a predicate.

mod cells;
mod checks;
mod rows;
mod rules;

pub use rows::Request;
pub use rules::{Combine, RequestFile, Rules};
