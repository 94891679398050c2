//! What the reader of each format hands over.

use crate::error::{Error, ErrorKind, Result};
use crate::support::units::{MIB, format_size};
use crate::table::Value;

/// The most that one row may take.
pub const LARGEST_ROW: u64 = 16 * MIB;

pub enum Content<'a> {
    /// A CSV file's names, before its rows.
    Header {
        names: &'a [String],
        delimiter: u8,
    },
    /// The start of a JSON array, which tells an empty answer from an empty file.
    Array,
    /// A CSV row, with as many cells as the header has names.
    Cells(&'a [&'a str]),
    /// One JSON object, as written.
    Json(&'a str),
    Fields(Value),
}

/// Is given each row, with its line in a text file or its number in a binary one.
pub type Visit<'a> = dyn FnMut(u64, Content) -> Result<()> + 'a;

pub fn row_too_large(line: u64) -> Error {
    Error::new(
        ErrorKind::Invalid,
        format!(
            "line {line}: the row is over {}; is a quote left open?",
            format_size(LARGEST_ROW)
        ),
    )
}
