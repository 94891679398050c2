//! One erasure request: a file of keys, or a predicate.

mod cells;
mod checks;
mod rows;

pub use rows::Request;
