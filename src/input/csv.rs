//! CSV as people save it: any usual delimiter, blank rows, and a title above the header.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use csv::{ReaderBuilder, StringRecord};

use super::rows::{Content, LARGEST_ROW, Visit, row_too_large};
use crate::error::{Result, invalid};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How far down the header is looked for.
const LEADING_ROWS: usize = 10;

fn reader<R: Read>(source: R, delimiter: u8) -> csv::Reader<R> {
    ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(source)
}

fn filled(row: &StringRecord) -> usize {
    row.iter().filter(|cell| !cell.trim().is_empty()).count()
}

/// The header under one delimiter. The greatest is the most plausible.
#[derive(Eq, Ord, PartialEq, PartialOrd)]
struct Guess {
    known_names: usize,
    names: usize,
    /// Rows above it that are not blank.
    titles: usize,
    /// One of those could as well be a row, as when a file was sorted with its header.
    has_row_above: bool,
}

fn is_prose(row: &StringRecord) -> bool {
    row.iter().any(|cell| cell.trim().contains([' ', ':', '#']))
}

/// Under a single name, only the look of the rows `below` tells a title from a value.
fn could_be_a_row(title: &StringRecord, header: &StringRecord, below: &[StringRecord]) -> bool {
    let is_label = title[0].trim().ends_with(':') || title[0].trim().starts_with('#');
    !is_label
        && filled(title) == filled(header)
        && (filled(header) > 1 || below.is_empty() || below.iter().any(is_prose))
}

fn guess(start: &[u8], delimiter: u8, known: &[String], within: usize) -> Guess {
    let rows = reader(start, delimiter)
        .into_records()
        .map_while(Result::ok);
    let all: Vec<StringRecord> = rows
        .filter(|row| filled(row) > 0)
        .take(2 * within)
        .collect();
    let rows = &all[..all.len().min(within)];
    let known_names = |row: &StringRecord| {
        row.iter()
            .filter(|cell| {
                known
                    .iter()
                    .any(|name| name.eq_ignore_ascii_case(cell.trim()))
            })
            .count()
    };
    // A row is skipped as a title only if it cannot be a header: it is prose, or narrower than what follows.
    let is_title =
        |row: &StringRecord, header: &StringRecord| filled(row) < filled(header) || is_prose(row);
    let by_names = rows.iter().position(|row| known_names(row) > 0);
    let by_names = by_names.filter(|header| {
        rows[..*header]
            .iter()
            .all(|row| is_title(row, &rows[*header]))
    });
    let by_width = || {
        let header = rows.iter().position(|row| filled(row) > 1)?;
        rows[..header]
            .iter()
            .all(|row| row.iter().any(|cell| cell.trim().contains(' ')))
            .then_some(header)
    };
    let titles = by_names.or_else(by_width).unwrap_or(0);
    Guess {
        known_names: rows.get(titles).map_or(0, known_names),
        names: rows.get(titles).map_or(0, filled),
        titles,
        has_row_above: rows[..titles]
            .iter()
            .any(|title| could_be_a_row(title, &rows[titles], &all[titles + 1..])),
    }
}

pub fn read(
    mut source: BufReader<File>,
    delimiter: Option<u8>,
    known: &[String],
    visit: &mut Visit,
) -> Result<()> {
    let start = source.fill_buf()?;
    // Excel reads and writes this hint as a first line.
    let hinted = if let [b's', b'e', b'p', b'=', hint, b'\r' | b'\n', ..] = start {
        Some(*hint)
    } else {
        None
    };
    let start = &start[hinted.map_or(0, |_| 5)..];
    let candidates = delimiter
        .or(hinted)
        .map_or(DELIMITERS.to_vec(), |given| vec![given]);
    let best = |within| {
        let guesses = candidates
            .iter()
            .rev()
            .map(|delimiter| (guess(start, *delimiter, known, within), *delimiter));
        guesses.max_by_key(|(guess, _)| (guess.known_names, guess.names))
    };
    let Some((guess, delimiter)) = best(LEADING_ROWS) else {
        return Ok(());
    };
    // Further down it may as well be a row's value, so it only explains why there is no header.
    if guess.known_names == 0
        && best(10 * LEADING_ROWS).is_some_and(|(late, _)| late.known_names > 0)
    {
        return Err(invalid!(
            "its header must be within the first {LEADING_ROWS} rows that are not blank; remove the rows above it"
        ));
    }
    if guess.has_row_above {
        return Err(invalid!(
            "a line above its header could be a title or a row; move it below the header, remove it, or start it with `#`"
        ));
    }
    source.consume(hinted.map_or(0, |_| 5));

    // The last row is ours. If it does not come back alone, an open quote has swallowed it, and the rows before it.
    const END: &str = "\0end";
    let ending = format!("\n{END}");
    let mut rows = reader(
        Lines {
            source: source.chain(ending.as_bytes()),
            line: 0,
            at_start: true,
            row_bytes: 0,
        },
        delimiter,
    );
    let (mut row, mut header, mut titles) = (StringRecord::new(), None::<Header>, guess.titles);
    loop {
        let read = rows.read_record(&mut row);
        let line = rows
            .get_ref()
            .line
            .saturating_sub(row.as_slice().matches('\n').count() as u64);
        if std::mem::take(&mut rows.get_mut().row_bytes) > LARGEST_ROW {
            return Err(row_too_large(line));
        }
        match read {
            Ok(true) if row.len() == 1 && &row[0] == END => return Ok(()),
            Ok(true) if !row.as_slice().ends_with(END) => {}
            Ok(_) => return Err(invalid!("line {line}: a quote is never closed")),
            Err(error) if error.is_io_error() => return Err(std::io::Error::from(error).into()),
            Err(_) => {
                return Err(invalid!(
                    "line {line}: the text is not UTF-8; save the file as CSV UTF-8, or set `encoding`"
                ));
            }
        }
        match &header {
            Some(header) if filled(&row) > 0 || row.len() > 1 || row[0].is_empty() => {
                header.visit(line, &row, visit)?
            }
            _ if filled(&row) == 0 => {}
            _ if titles > 0 => titles -= 1,
            _ => visit(
                line,
                Content::Header {
                    names: &header.insert(Header::read(line, &row)?).names,
                    delimiter,
                },
            )?,
        }
    }
}

/// Hands the parser a line at a time. Its own line numbers go wrong after blank lines, and it has no limit on a row.
struct Lines<R> {
    source: R,
    line: u64,
    at_start: bool,
    row_bytes: u64,
}

impl<R: BufRead> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let available = if self.row_bytes > LARGEST_ROW {
            &[]
        } else {
            self.source.fill_buf()?
        };
        let available = &available[..available.len().min(buffer.len())];
        let line = available
            .split_inclusive(|byte| *byte == b'\n')
            .next()
            .unwrap_or_default();
        let length = line.len();
        buffer[..length].copy_from_slice(line);
        self.line += u64::from(self.at_start && length > 0);
        self.at_start = line.ends_with(b"\n");
        self.row_bytes += length as u64;
        self.source.consume(length);
        Ok(length)
    }
}

struct Header {
    names: Vec<String>,
    /// Whether each cell has a name. Spreadsheets pad rows with empty ones.
    named: Vec<bool>,
}

impl Header {
    fn read(line: u64, row: &StringRecord) -> Result<Header> {
        let names: Vec<String> = row
            .iter()
            .map(clean_name)
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect();
        let mut seen = HashSet::new();
        if let Some(again) = names.iter().position(|name| !seen.insert(name)) {
            return Err(invalid!(
                "line {line}: name {} of the header repeats an earlier one",
                again + 1
            ));
        }
        Ok(Header {
            names,
            named: row
                .iter()
                .map(|cell| !clean_name(cell).is_empty())
                .collect(),
        })
    }

    fn visit(&self, line: u64, row: &StringRecord, visit: &mut Visit) -> Result<()> {
        let is_named = |position: usize| self.named.get(position) == Some(&true);
        let mut cells: Vec<&str> = row
            .iter()
            .enumerate()
            .filter(|(at, _)| is_named(*at))
            .map(|(_, cell)| cell)
            .collect();
        if let Some(stray) = row
            .iter()
            .enumerate()
            .position(|(at, cell)| !is_named(at) && !cell.trim().is_empty())
        {
            return Err(invalid!(
                "line {line}: cell {} has no name in the header; quote values that hold the delimiter",
                stray + 1
            ));
        }
        if cells.len() < self.names.len() && filled(row) > 0 {
            return Err(invalid!(
                "line {line}: it has {} cells, and the header has {}",
                cells.len(),
                self.names.len()
            ));
        }
        cells.resize(self.names.len(), "");
        visit(line, Content::Cells(&cells))
    }
}

fn clean_name(cell: &str) -> &str {
    cell.trim().trim_matches('"')
}
