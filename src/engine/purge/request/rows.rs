//! Reads a request, and keeps its rows.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::cells::{CellKind, TextCell, flatten};
use super::headers::Headers;
use super::rules::{Combine, RequestFile, Rules};
use super::text::CellText;
use crate::archive::{FileVersion, RowNumber};
use crate::error::{At, Result, failure, invalid};
use crate::input::{self, Content, FolderField, Format};
use crate::table::decode::parse_json;
use crate::table::equality::{Cell, Phrase, Reading};
use crate::table::expr::Expr;
use crate::table::{Value, check_name_depth};

const MOST_ROWS: usize = 3_000_000;
const MOST_FIELDS: usize = 16;
const MOST_KEY_BYTES: usize = 256 << 20;
const LINES_SHOWN: usize = 20;
const CALENDAR_FOLDERS: [&str; 7] = ["date", "dt", "ds", "year", "month", "day", "hour"];

#[derive(Default)]
pub struct Request {
    pub version: FileVersion,

    /// As the request spells them.
    pub fields: Vec<String>,
    pub predicate: Option<Expr>,
    pub rules: Rules,
    /// Of its bytes, under the task's signing key.
    pub digest: Option<String>,
    /// Every row's cells in turn, end to end. A million small strings would take five times the memory.
    cells: CellText,
    cell_ends: Vec<u32>,
    cell_kinds: Vec<CellKind>,
    pub(super) lines: Vec<u32>,
    /// From the names of the folders that the file is in. They come after the file's own fields.
    folders: Vec<TextCell>,
    /// Folders that are named like a part of a date. They are no fields, since they mostly only sort the requests.
    pub calendar: Vec<FolderField>,
    pub rows_skipped: u64,
    /// The first few.
    pub skipped_lines: Vec<u64>,
}

impl Request {
    pub fn from_predicate(version: FileVersion, predicate: Expr) -> Request {
        let fields = predicate.fields().into_iter().map(str::to_owned).collect();
        Request {
            version,
            fields,
            predicate: Some(predicate),
            ..Request::default()
        }
    }

    pub fn read(source: RequestFile, rules: &Rules, known: &[String]) -> Result<Request> {
        let RequestFile {
            version,
            content: file,
            folders,
            format,
            encoding,
        } = source;
        let mut request = Request {
            version,
            rules: rules.clone(),
            ..Request::default()
        };
        let (before, mut has_array) = (file.metadata()?, false);
        let mut headers = Headers::of(known);
        input::read_rows(
            file.try_clone()?,
            format,
            encoding,
            known,
            &mut |line, content| match content {
                Content::Array => {
                    has_array = true;
                    Ok(())
                }
                Content::Header { names, .. } => {
                    headers.begin_with(names);
                    request.name_fields(line, names.to_vec())
                }
                Content::Cells(cells) if headers.is_another(cells) => Err(invalid!(
                    "line {line} looks like another header; put each set of fields in its own file, or write a key that is also a field's name as `=\"key\"`"
                )),
                Content::Cells(cells) => request.add_row(
                    line,
                    &Vec::from_iter(cells.iter().map(|cell| (*cell, CellKind::Text))),
                ),
                Content::Json(text) => request.add_fields(
                    line,
                    &parse_json(text.as_bytes())
                        .map_err(|_| invalid!("line {line}: not valid JSON"))?,
                ),
                Content::Fields(fields) => request.add_fields(line, &fields),
            },
        )?;
        // An export that failed, or is still being written, must not get a receipt. An empty array is a real answer.
        let is_text = matches!(format, Format::Csv(_) | Format::Json);
        let after = file.metadata()?;
        if (after.len(), after.modified()?) != (before.len(), before.modified()?) {
            return Err(failure!(NotFound, "it is still being written"));
        } else if request.rows_skipped > 0 && request.lines.is_empty() {
            return Err(invalid!(
                "every row has an empty or null field, so it names nobody; remove the columns that are not filled"
            ));
        } else if before.len() == 0 || (is_text && request.fields.is_empty() && !has_array) {
            return Err(invalid!("it is empty"));
        }
        request.add_folders(folders)?;
        Ok(request)
    }

    /// A file under `tenant=a/` is about that tenant's users only.
    fn add_folders(&mut self, folders: Vec<FolderField>) -> Result<()> {
        for FolderField { name, value } in folders {
            if self.fields.is_empty()
                || self
                    .fields
                    .iter()
                    .any(|field| field.eq_ignore_ascii_case(&name))
            {
                continue;
            } else if CALENDAR_FOLDERS.contains(&&name.to_lowercase()[..]) {
                self.calendar.push(FolderField { name, value });
                continue;
            }
            let text = value
                .filter(|value| !value.is_empty())
                .ok_or_else(|| invalid!("its folder gives no value for `{name}`; move the file"))?;
            self.fields.push(name.clone());
            self.folders.push(TextCell {
                name,
                text,
                kind: CellKind::Text,
            });
        }
        Ok(())
    }

    /// How many of its fields are the file's own.
    pub fn own_fields(&self) -> usize {
        self.fields.len() - self.folders.len()
    }

    /// The sets of its own fields, by position, each of which names a person.
    pub fn identifiers(&self) -> Vec<Vec<usize>> {
        let own = 0..self.own_fields();
        match self.rules.combine {
            Combine::All => vec![own.collect()],
            Combine::Any => own.map(|field| vec![field]).collect(),
        }
    }

    /// Those sets, each with the fields of its folders, which a record must match too.
    pub fn tests(&self) -> Vec<Vec<usize>> {
        let mut tests = self.identifiers();
        tests
            .iter_mut()
            .for_each(|fields| fields.extend(self.own_fields()..self.fields.len()));
        tests
    }

    pub fn has_cells(&self, row: usize, fields: &[usize]) -> bool {
        fields
            .iter()
            .all(|field| !self.written(row, *field).0.is_empty())
    }

    /// Names a row's cells in these fields. One cell's exact match says nothing of another's near misses.
    pub fn row_number(&self, row: usize, fields: &[usize]) -> RowNumber {
        match self.rules.combine {
            Combine::All => row as RowNumber,
            Combine::Any => (row * MOST_FIELDS + fields[0]) as RowNumber,
        }
    }

    pub fn phrase(&self, row: usize, field: usize) -> Phrase {
        let reading = if self.rules.ignores_case(&self.fields[field]) {
            Reading::AnyCase
        } else {
            Reading::AsWritten
        };
        Phrase::new(&self.cell(row, field), reading)
    }

    #[cfg(test)]
    pub fn of_rows(names: &[&str], rows: &[&[&str]]) -> Request {
        let mut request = Request {
            fields: names.iter().map(|name| (*name).to_owned()).collect(),
            ..Request::default()
        };
        for row in rows {
            request
                .add_row(
                    1,
                    &row.iter()
                        .map(|cell| (*cell, CellKind::Text))
                        .collect::<Vec<_>>(),
                )
                .unwrap();
        }
        request
    }

    /// Rows must have the same fields. Matching one on fewer would erase everyone who shares a first name, and
    /// skipping it would leave a person whom the file names.
    fn add_fields(&mut self, line: u64, row: &Value) -> Result<()> {
        let cells = flatten(row).map_err(|cause| invalid!("line {line}: {cause}"))?;

        if BTreeSet::from_iter(cells.iter().map(|cell| &cell.name)).len() < cells.len() {
            return Err(invalid!(
                "line {line}: a name is repeated; give each key its own row"
            ));
        }
        if cells.iter().all(|cell| cell.text.is_empty()) {
            self.skip(line);
            return Ok(());
        }
        if self.rules.combine == Combine::Any {
            let is_new =
                |cell: &&TextCell| !cell.text.is_empty() && !self.fields.contains(&cell.name);
            let new: Vec<String> = cells
                .iter()
                .filter(is_new)
                .map(|cell| cell.name.clone())
                .collect();
            self.widen(line, new)?;
            return self.add_named(line, &cells);
        }
        let is_inside = |inner: &str, outer: &str| {
            inner
                .strip_prefix(outer)
                .is_some_and(|rest| rest.starts_with('.'))
        };
        // A null stands for the object that other rows have there.
        let is_null_parent =
            |cell: &TextCell, field: &str| cell.text.is_empty() && is_inside(field, &cell.name);
        let has = |field: &String| {
            cells
                .iter()
                .any(|cell| cell.name == *field || is_null_parent(cell, field))
        };
        let is_known = |cell: &TextCell| {
            self.fields
                .iter()
                .any(|field| cell.name == *field || is_null_parent(cell, field))
        };
        if !(self.fields.iter().all(has) && cells.iter().all(is_known)) {
            let refines = |cell: &TextCell| {
                self.fields
                    .iter()
                    .any(|field| cell.name == *field || is_inside(&cell.name, field))
            };
            let is_kept = |field: &String| {
                cells
                    .iter()
                    .any(|cell| cell.name == *field || is_inside(&cell.name, field))
            };
            let is_refinement = self.lines.is_empty()
                && cells.iter().all(refines)
                && self.fields.iter().all(is_kept);
            if !self.fields.is_empty() && !is_refinement {
                return Err(invalid!(
                    "line {line}: its fields differ from those of the rows before it; put each set of fields in its own file"
                ));
            }
            self.name_fields(line, cells.iter().map(|cell| cell.name.clone()).collect())?;
        }
        self.add_named(line, &cells)
    }

    /// Adds fields, which the earlier rows have no cell in.
    fn widen(&mut self, line: u64, names: Vec<String>) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let (width, added) = (self.fields.len().max(1), names.len());
        self.name_fields(line, [self.fields.clone(), names].concat())?;
        let ends = self.cell_ends.chunks(width).flat_map(|row| {
            row.iter()
                .copied()
                .chain(std::iter::repeat_n(row[width - 1], added))
        });
        let kinds = self.cell_kinds.chunks(width).flat_map(|row| {
            row.iter()
                .copied()
                .chain(std::iter::repeat_n(CellKind::Text, added))
        });
        (self.cell_ends, self.cell_kinds) = (ends.collect(), kinds.collect());
        Ok(())
    }

    fn add_named(&mut self, line: u64, cells: &[TextCell]) -> Result<()> {
        let cell = |field: &String| cells.iter().find(|cell| cell.name == *field);
        let in_order = self.fields.iter().map(|field| {
            cell(field).map_or(("", CellKind::Text), |cell| (&cell.text[..], cell.kind))
        });
        self.add_row(line, &in_order.collect::<Vec<_>>())
    }

    fn name_fields(&mut self, line: u64, names: Vec<String>) -> Result<()> {
        names
            .iter()
            .try_for_each(|name| check_name_depth(name))
            .at(format_args!("line {line}"))?;
        self.fields = names;
        if self.fields.len() > MOST_FIELDS {
            Err(invalid!(
                "line {line}: a request names at most {MOST_FIELDS} fields"
            ))
        } else {
            Ok(())
        }
    }

    fn add_row(&mut self, line: u64, cells: &[(&str, CellKind)]) -> Result<()> {
        // Only in lower case: Null is a surname.
        let is_empty = |cell: &str| matches!(cell.trim(), "" | "null" | "\\N");
        let empty = cells.iter().filter(|(cell, _)| is_empty(cell)).count();
        if empty == cells.len() || (empty > 0 && self.rules.combine == Combine::All) {
            self.skip(line);
            return Ok(());
        }
        if self.lines.len() == MOST_ROWS || self.cells.len() > MOST_KEY_BYTES {
            return Err(invalid!(
                "it has more than {MOST_ROWS} rows or 256 MiB of keys; split it"
            ));
        }
        for (cell, kind) in cells {
            self.cell_kinds.push(*kind);
            self.cells.push(if is_empty(cell) { "" } else { cell })?;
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

    pub fn cell(&self, row: usize, field: usize) -> Cell {
        let (text, kind) = self.written(row, field);
        kind.cell(&text)
    }

    pub(super) fn written(&self, row: usize, field: usize) -> (Cow<'_, str>, CellKind) {
        if let Some(folder) = field.checked_sub(self.own_fields()) {
            return (self.folders[folder].text.as_str().into(), CellKind::Text);
        }
        let at = row * self.own_fields() + field;
        let start = at
            .checked_sub(1)
            .map_or(0, |before| self.cell_ends[before] as usize);
        (
            self.cells.get(start..self.cell_ends[at] as usize),
            self.cell_kinds[at],
        )
    }

    /// Comes after any use of its cells that a receipt is to rest on.
    pub fn check_read(&self) -> Result<()> {
        self.cells.check()
    }

    pub fn row_count(&self) -> usize {
        self.lines.len()
    }
}
