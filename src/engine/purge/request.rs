//! One erasure request: a file of keys, or a predicate.

use std::fs::File;
use std::sync::LazyLock;

use regex::Regex;

use crate::archive::FileVersion;
use crate::error::{Result, invalid};
use crate::input::{self, Content, Format};
use crate::table::Value;
use crate::table::decode::{parse_json, plain_value};
use crate::table::expr::Expr;

const MOST_ROWS: usize = 3_000_000;
const MOST_FIELDS: usize = 16;
const MOST_KEY_BYTES: usize = 256 << 20;
const LINES_SHOWN: usize = 20;

/// How a spreadsheet writes a long number, having dropped its last digits.
static SCIENTIFIC: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^-?[0-9]([.,][0-9]+)?[Ee]\+[0-9]+$").ok());
static GROUPED: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^-?[0-9]{1,3}([,.' \u{a0}\u{202f}][0-9]{3})+$").ok());

#[derive(Default)]
pub struct Request {
    pub version: FileVersion,
    pub sha256: String,
    /// As the request spells them.
    pub fields: Vec<String>,
    pub predicate: Option<Expr>,
    /// Every row's cells in turn, end to end. A million small strings would take five times the memory.
    cells: String,
    cell_ends: Vec<u32>,
    lines: Vec<u32>,
    pub rows_skipped: u64,
    /// The first few.
    pub skipped_lines: Vec<u64>,
}

impl Request {
    pub fn from_predicate(version: FileVersion, sha256: String, predicate: Expr) -> Request {
        let fields = predicate.fields().into_iter().map(str::to_owned).collect();
        Request {
            version,
            sha256,
            fields,
            predicate: Some(predicate),
            ..Request::default()
        }
    }

    pub fn read(
        version: FileVersion,
        file: File,
        format: Format,
        known: &[String],
    ) -> Result<Request> {
        let mut request = Request {
            version,
            sha256: input::sha256(&file)?,
            ..Request::default()
        };
        let is_empty = file.metadata()?.len() == 0;
        input::read_rows(file, format, known, &mut |line, content| match content {
            Content::Header(names) => request.name_fields(line, names.to_vec()),
            Content::Cells(cells) => request.add_row(line, cells),
            Content::Json(text) => request.add_fields(
                line,
                &parse_json(text.as_bytes())
                    .map_err(|_| invalid!("line {line}: not valid JSON"))?,
            ),
            Content::Fields(fields) => request.add_fields(line, &fields),
        })?;
        // An export that failed, or is still being written, must not get a receipt. An empty array is a real answer.
        if is_empty || (request.fields.is_empty() && matches!(format, Format::Csv(_))) {
            return Err(invalid!("it is empty"));
        }
        Ok(request)
    }

    fn name_fields(&mut self, line: u64, names: Vec<String>) -> Result<()> {
        self.fields = names;
        if self.fields.len() > MOST_FIELDS {
            Err(invalid!(
                "line {line}: a request names at most {MOST_FIELDS} fields"
            ))
        } else {
            Ok(())
        }
    }

    /// A row that lacks a field of the others is skipped like one where it is empty. Matching on what is left would
    /// erase everyone who shares a first name.
    fn add_fields(&mut self, line: u64, row: &Value) -> Result<()> {
        let mut cells = Vec::new();
        flatten("", row, &mut cells).map_err(|cause| invalid!("line {line}: {cause}"))?;
        let cell = |field: &String| {
            cells
                .iter()
                .find(|(name, _)| name == field)
                .map(|(_, text)| text.as_str())
        };
        if cells.iter().any(|(name, text)| {
            !self.fields.contains(name)
                && (self.fields.is_empty() || !self.is_null_parent(name, text))
        }) {
            if !self.fields.iter().all(|field| {
                cell(field).is_some()
                    || cells
                        .iter()
                        .any(|(name, _)| name.starts_with(&format!("{field}.")))
            }) {
                return Err(invalid!(
                    "line {line}: it names other fields than the rows before it; put each set of fields in its own file"
                ));
            }
            (self.cells, self.cell_ends) = Default::default();
            std::mem::take(&mut self.lines)
                .into_iter()
                .for_each(|earlier| self.skip(earlier.into()));
            self.name_fields(line, cells.iter().map(|(name, _)| name.clone()).collect())?;
        }
        self.add_row(
            line,
            &self
                .fields
                .iter()
                .map(|field| cell(field).unwrap_or_default())
                .collect::<Vec<_>>(),
        )
    }

    fn is_null_parent(&self, name: &str, text: &str) -> bool {
        text.is_empty()
            && self
                .fields
                .iter()
                .any(|field| field.starts_with(&format!("{name}.")))
    }

    fn add_row(&mut self, line: u64, cells: &[&str]) -> Result<()> {
        // Only in lower case: Null is a surname.
        if cells.is_empty() || cells.iter().any(|cell| matches!(cell.trim(), "" | "null")) {
            self.skip(line);
            return Ok(());
        }
        if self.lines.len() == MOST_ROWS || self.cells.len() > MOST_KEY_BYTES {
            return Err(invalid!(
                "it has more than {MOST_ROWS} rows or 256 MiB of keys; split it"
            ));
        }
        for cell in cells {
            self.cells.push_str(cell);
            self.cell_ends.push(self.cells.len() as u32);
        }
        self.lines.push(line.try_into().unwrap_or(u32::MAX));
        Ok(())
    }

    fn skip(&mut self, line: u64) {
        self.rows_skipped += 1;
        self.skipped_lines
            .extend((self.skipped_lines.len() < LINES_SHOWN).then_some(line));
    }

    pub fn row_count(&self) -> usize {
        self.lines.len()
    }

    pub fn cell(&self, row: usize, field: usize) -> &str {
        let at = row * self.fields.len() + field;
        &self.cells[at
            .checked_sub(1)
            .map_or(0, |before| self.cell_ends[before] as usize)
            ..self.cell_ends[at] as usize]
    }

    /// Refuses ids that a spreadsheet has reformatted: they would match nobody, or somebody else.
    pub fn check_intact(&self, field: usize, whole_number: bool) -> Result<()> {
        let matches = |pattern: &Option<Regex>, cell: &str| {
            pattern
                .as_ref()
                .is_some_and(|pattern| pattern.is_match(cell.trim()))
        };
        let mangled = |cell: &str| {
            (cell.contains('+') && matches(&SCIENTIFIC, cell))
                || (whole_number && cell.parse::<i64>().is_err() && matches(&GROUPED, cell))
        };
        let first = |test: &dyn Fn(&str) -> bool| {
            (0..self.row_count())
                .find(|row| test(self.cell(*row, field).trim()))
                .map(|row| self.lines[row])
        };
        let always_split = self.fields.len() == 1
            && self.row_count() > 1
            && first(&|cell| !cell.contains(';')).is_none();
        if let Some(line) = first(&|cell| {
            cell.ends_with(';') || (cell.contains(';') && (whole_number || always_split))
        }) {
            return Err(invalid!(
                "line {line}: a `;` seems to start a cell that has no name in the header; name it, or remove it"
            ));
        } else if let Some(line) =
            first(&|cell| cell.contains(|c: char| c.is_control() && !c.is_whitespace()))
        {
            return Err(invalid!(
                "line {line}: a key holds a control character; export the file again as plain text"
            ));
        }
        match first(&mangled) {
            Some(line) => Err(invalid!(
                "line {line}: a spreadsheet has reformatted the id in column {} (scientific notation or digit grouping), so digits may be lost; \
                 format the column as text and export it again",
                field + 1
            )),
            None => Ok(()),
        }
    }
}

/// Nested objects give dotted names.
fn flatten(
    prefix: &str,
    row: &Value,
    cells: &mut Vec<(String, String)>,
) -> Result<(), &'static str> {
    for (name, value) in row.entries() {
        let name = format!("{prefix}{}", name.trim());
        let text = match value {
            Value::Map(_) => {
                flatten(&format!("{name}."), value, cells)?;
                continue;
            }
            Value::List(_) => return Err("a value is a list; give each key its own row"),
            Value::Float(number) if number.abs() >= 2_f64.powi(53) => {
                return Err(
                    "an id is a floating-point number too large to be exact; write it as an integer or text",
                );
            }
            Value::Float(number) if number.is_nan() => String::new(),
            Value::Float(number) => number.to_string(),
            Value::Null => String::new(),
            Value::Decimal(text) => text.clone(),
            Value::Bytes(bytes) => match plain_value(bytes) {
                Value::Text(text) => text,
                binary => super::keys::as_uuid(bytes).unwrap_or_else(|| binary.into_text()),
            },
            other => other.clone().into_text(),
        };
        cells.push((name, text));
    }
    Ok(())
}
