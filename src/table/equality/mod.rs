//! When a request's cell equals a record's value. `docs/matching.md` has the same as a table.

mod cell;
mod index;
mod pasted;
mod speller;
#[cfg(test)]
mod tests;
mod text;
mod token;
mod word_index;
mod words;

pub use cell::Cell;
pub use index::{CellIndex, Hits};
pub use text::{folded, has_lost_digits};
pub use token::{Likeness, Reading};
pub use word_index::WordIndex;
pub use words::{Phrase, words};
