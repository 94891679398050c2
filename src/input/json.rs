//! JSON: an array of objects, JSON Lines, or objects one after another.

use std::fs::File;
use std::io::{BufRead, BufReader};

use super::rows::{Content, LARGEST_ROW, Visit, row_too_large};
use crate::error::{Result, invalid};
use crate::table::decode::{MOST_NESTING, MOST_VALUES, Members};

/// Finds where each object ends by its brackets, so that a file of any size is read in the memory of one row.
/// The parser then judges the object itself.
#[derive(Default)]
struct Splitter {
    object: Vec<u8>,
    depth: usize,
    values: usize,
    in_string: bool,
    escaped: bool,
    in_array: bool,
    line: u64,
    first_line: u64,
}

pub fn read(mut source: BufReader<File>, visit: &mut Visit) -> Result<()> {
    let mut splitter = Splitter {
        line: 1,
        ..Splitter::default()
    };
    let mut members = Members::default();
    loop {
        let bytes = source.fill_buf()?;
        if bytes.is_empty() {
            break;
        }
        let mut rest = bytes;
        while let Some((byte, after)) = rest.split_first() {
            rest = match (splitter.depth == 0 && *byte == b'{')
                .then(|| whole_object(rest, &mut members))
                .flatten()
            {
                Some(text) => {
                    visit(splitter.line, Content::Json(text))?;
                    splitter.line += memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64;
                    &rest[text.len()..]
                }
                None => splitter.take(*byte, visit).map(|()| after)?,
            };
        }
        if splitter.object.len() as u64 > LARGEST_ROW {
            return Err(row_too_large(splitter.first_line));
        }
        let length = bytes.len();
        source.consume(length);
    }
    match (splitter.depth, splitter.in_array) {
        (0, false) => Ok(()),
        (0, true) => Err(invalid!(
            "the array is never closed; is the file cut short?"
        )),
        _ => Err(invalid!(
            "line {}: the object is never closed; is the file cut short?",
            splitter.first_line
        )),
    }
}

/// The object that `bytes` start with, if it is all there and surely valid. That spares going byte by byte.
fn whole_object<'a>(bytes: &'a [u8], members: &mut Members<()>) -> Option<&'a str> {
    let object = &bytes[..members.skip(bytes)?];
    std::str::from_utf8(object)
        .ok()
        .filter(|_| memchr::memchr2_iter(b'{', b'[', object).count() <= MOST_NESTING)
}

impl Splitter {
    fn take(&mut self, byte: u8, visit: &mut Visit) -> Result<()> {
        self.line += u64::from(byte == b'\n');
        if self.depth == 0 {
            match byte {
                b'{' => self.first_line = self.line,
                b' ' | b'\t' | b'\r' | b'\n' | b',' => return Ok(()),
                b'[' | b']' if self.in_array == (byte == b']') => {
                    self.in_array = !self.in_array;
                    return if self.in_array {
                        visit(self.line, Content::Array)
                    } else {
                        Ok(())
                    };
                }
                _ => {
                    return Err(invalid!(
                        "line {}: expected a JSON object such as {{\"userId\": 7}}",
                        self.line
                    ));
                }
            }
        }
        self.object.push(byte);
        match byte {
            _ if self.escaped => self.escaped = false,
            b'\\' => self.escaped = true,
            b'"' => self.in_string = !self.in_string,
            b'\n' if self.in_string => {
                return Err(invalid!("line {}: a string is never closed", self.line - 1));
            }
            _ if self.in_string => {}
            b'{' | b'[' if self.depth == MOST_NESTING => {
                return Err(invalid!(
                    "line {}: it is nested more than {MOST_NESTING} deep",
                    self.first_line
                ));
            }
            b'{' | b'[' | b',' if self.values == MOST_VALUES => {
                return Err(invalid!(
                    "line {}: it has over {MOST_VALUES} values",
                    self.first_line
                ));
            }
            b',' => self.values += 1,
            b'{' | b'[' => {
                self.depth += 1;
                self.values += 1;
            }
            b'}' | b']' => self.depth -= 1,
            _ => {}
        }
        if self.depth == 0 {
            let line = self.first_line;
            let text = std::str::from_utf8(&self.object).map_err(|_| {
                invalid!("line {line}: the text is not UTF-8; save it as that, or set `encoding`")
            })?;
            jiter::Jiter::new(&self.object)
                .next_skip()
                .map_err(|error| invalid!("line {line}: not valid JSON: {}", error.error_type))?;
            visit(line, Content::Json(text))?;
            self.object.clear();
            self.values = 0;
        }
        Ok(())
    }
}
