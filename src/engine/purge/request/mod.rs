//! One erasure request: a file of keys, or a predicate.

mod cells;
mod checks;
mod headers;
mod rows;
mod rules;
mod text;

pub use rows::Request;
pub use rules::{Combine, RequestFile, Rules};
