//! When a request's cell equals a record's value. `docs/purge.md` has the same as a table.

mod cell;
mod index;
mod speller;
#[cfg(test)]
mod tests;
mod text;
mod token;

pub use cell::Cell;
pub use index::{CellIndex, Hits};
pub use text::has_lost_digits;
pub use token::{Likeness, Reading};
