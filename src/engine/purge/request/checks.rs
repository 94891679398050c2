//! Refuses cells that were damaged on their way: they would match nobody, or somebody else.

use std::sync::LazyLock;

use regex::Regex;

use super::rows::Request;
use super::rules::Combine;
use crate::error::{Result, invalid};
use crate::table::DataType;
use crate::table::equality::has_lost_digits;

/// How a spreadsheet writes a long number, having dropped its last digits.
static SCIENTIFIC: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^-?[0-9]([.,][0-9]+)?[Ee]\+[0-9]+$").ok());
static GROUPED: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^-?[0-9]{1,3}([,.' \u{a0}\u{202f}][0-9]{3})+$").ok());
/// What Java prints of an array or a buffer, and a spreadsheet of a cell that it cannot show.
static PLACEHOLDER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"^(\[B@[0-9a-f]+|java\.nio\.\w*ByteBuffer\[.*\]|System\.Byte\[\]|#{3,}|#(N/A|REF!|VALUE!|NAME\?|NUM!))$").ok()
});

/// Ids in a list, or with a comment.
static SEVERAL_NUMBERS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"^(\[[0-9,\s]+\]|[0-9]+(,?\s+[0-9]+)+|[0-9]+(,[0-9]+){2,}|#\s*[0-9]+|[0-9]+\s+#.*)$",
    )
    .ok()
});
static SEVERAL_ADDRESSES: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\w@[\w-]+\.[\w.-]+>?[,;\s].*\w@[\w-]+\.\w").ok());

fn matches(pattern: &Option<Regex>, cell: &str) -> bool {
    pattern
        .as_ref()
        .is_some_and(|pattern| pattern.is_match(cell))
}

impl Request {
    /// Whether the cell seems to hold more than one key. `="…"` vouches for one that only looks so.
    fn holds_several(&self, cell: &str, is_whole: bool) -> bool {
        let names_a_person = self.own_fields() == 1 || self.rules.combine == Combine::Any;
        !cell.starts_with("=\"")
            && ((names_a_person && cell.contains(['\n', '\r', '\t']))
                || (cell.matches('@').count() > 1 && matches(&SEVERAL_ADDRESSES, cell))
                || (is_whole && matches(&SEVERAL_NUMBERS, cell)))
    }

    /// For a field whose cells are looked for inside text.
    pub fn check_distinctive(&self, field: usize) -> Result<()> {
        let is_everywhere = |row: &usize| {
            self.has_cells(*row, &[field]) && self.phrase(*row, field).is_everywhere()
        };
        match (0..self.row_count()).find(is_everywhere) {
            Some(row) => Err(invalid!(
                "line {}: the cell of `{}` is too short for `contains`, and would match other people's text; it takes 3 letters or 4 digits",
                self.lines[row],
                self.fields[field]
            )),
            None => Ok(()),
        }
    }

    /// `types` are those of the columns that the field stands for.
    pub fn check_intact(&self, field: usize, types: &[DataType]) -> Result<()> {
        let is_whole = types
            .iter()
            .any(|of| matches!(of, DataType::Int | DataType::Long));
        let is_real = types
            .iter()
            .any(|of| matches!(of, DataType::Float | DataType::Double));
        let cells = || (0..self.row_count()).map(|row| self.written(row, field).0);
        let always_split = self.own_fields() == 1
            && self.row_count() > 1
            && cells().all(|cell| cell.contains(';'));
        let column = field + 1;
        for (cell, line) in cells().zip(&self.lines) {
            let cell = cell.trim();
            self.check_read()?;
            if cell.bytes().all(|byte| byte.is_ascii_digit()) {
                continue;
            }
            let is_reformatted = (cell.contains('+') && matches(&SCIENTIFIC, cell))
                || (is_whole && matches(&GROUPED, cell));
            let cause = if cell.ends_with(';') || (cell.contains(';') && (is_whole || always_split))
            {
                "a `;` seems to start a cell that has no name in the header; name it, or remove it"
                    .into()
            } else if cell.contains(|c: char| c.is_control() && !c.is_whitespace()) {
                "a key holds a control character; export the file again as plain text".into()
            } else if cell.contains(char::REPLACEMENT_CHARACTER) {
                "a key has lost a letter to a wrong encoding; export the file again as UTF-8".into()
            } else if cell.starts_with(['[', 'j', 'S', '#']) && matches(&PLACEHOLDER, cell) {
                format!(
                    "column {column} has a placeholder where its value should be; export the value, and bytes as hex"
                )
            } else if is_reformatted && !is_real {
                format!(
                    "a spreadsheet has reformatted the id in column {column} (scientific notation or digit grouping), so digits may be lost; \
                    format the column as text and export it again"
                )
            } else if has_lost_digits(cell) && !is_real {
                format!(
                    "the id in column {column} has been through a floating-point number, so digits may be lost; export it as an integer or text"
                )
            } else if self.holds_several(cell, is_whole) {
                format!(
                    "column {column} seems to hold more than a key; give each key its own row, or write one that is right as `=\"key\"`"
                )
            } else if is_whole
                && !cell.is_empty()
                && !cell.contains(|letter: char| letter.is_ascii())
            {
                format!(
                    "column {column} needs plain digits; if rows were added in another encoding, save the whole file as UTF-8"
                )
            } else {
                continue;
            };
            return Err(invalid!("line {line}: {cause}"));
        }
        Ok(())
    }
}
