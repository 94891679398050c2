//! Looks for a request's cells as whole words anywhere in a record, to show up fields that nobody has mapped.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use aho_corasick::AhoCorasick;

use super::matching::PlacedRequest;
use super::request::Request;
use crate::archive::{EndOffsets, LiveSegment};
use crate::table::decode::{Decoder, Payload, WantedFields};
use crate::table::equality::{Likeness, Phrase, WordIndex, folded};
use crate::table::texts::visit_texts;
use crate::table::{Header, Record, Row, Value};

/// Fewer characters than this turn up by chance.
const SHORTEST: usize = 8;
/// Each name is compared with every cell, so only this many are shown.
const MOST_NAMES: usize = 200;
const HIDDEN_NAME: &str = "*";

/// How JSON starts in base64.
static ENCODED_JSON: LazyLock<Option<AhoCorasick>> =
    LazyLock::new(|| AhoCorasick::new(["eyJ", "ewo", "ew0"]).ok());

pub struct Tracer {
    sought: Vec<Sought>,
    index: WordIndex,
    /// Whether a member's name may be shown in a path.
    names: Mutex<BTreeMap<String, bool>>,
}

struct Sought {
    position: usize,
    request: Arc<Request>,
    limit: Option<EndOffsets>,
    identifiers: Vec<Vec<usize>>,
    /// The number that the index knows its first row's first identifier by.
    first: u32,
    /// Whether nothing else has counted the records that cannot be read.
    counts_unreadable: bool,
}

/// Requests are named by their position in the list that the tracer was made from.
#[derive(Default)]
pub struct Traces {
    pub paths: BTreeMap<usize, BTreeSet<String>>,
    /// The requests for which the payload could not be searched.
    pub unsearched: Vec<usize>,
}

/// The cells that make a trace together. None if they are too short.
fn phrases(request: &Request, row: usize, fields: &[usize]) -> Option<Vec<Phrase>> {
    let phrases: Vec<Phrase> = request.has_cells(row, fields).then(|| {
        fields
            .iter()
            .map(|field| request.phrase(row, *field))
            .collect()
    })?;
    (phrases.iter().map(Phrase::length).sum::<usize>() >= SHORTEST).then_some(phrases)
}

pub fn is_traceable(request: &Request) -> bool {
    let identifiers = request.identifiers();
    (0..request.row_count()).any(|row| {
        identifiers
            .iter()
            .any(|fields| phrases(request, row, fields).is_some())
    })
}

/// Bytes in which every word stands as it is, with no escape or encoding.
fn literal(bytes: &[u8]) -> Option<&str> {
    let is_special = |byte: u8| {
        (byte < b'\t') | ((byte > b'\r') & (byte < b' ')) | (byte == b'\\') | (byte == b'%')
    };
    // With no early exit, so that it compiles to vector instructions.
    let has_special = bytes
        .iter()
        .fold(false, |any, byte| any | is_special(*byte));
    (!has_special && !ENCODED_JSON.as_ref()?.is_match(bytes)).then(|| str::from_utf8(bytes).ok())?
}

impl Sought {
    fn covers(&self, live: &LiveSegment, offset: i64) -> bool {
        self.limit
            .as_ref()
            .is_none_or(|limit| offset < limit.of(live.segment.generation, live.segment.partition))
    }
}

impl Tracer {
    pub fn new(requests: &[PlacedRequest]) -> Tracer {
        let (mut sought, mut index, mut number) = (Vec::new(), WordIndex::default(), 0);
        for (position, placed) in requests
            .iter()
            .enumerate()
            .filter(|(_, placed)| placed.purpose.traces)
        {
            let (request, first) = (placed.request.clone(), number);
            let identifiers = request.identifiers();
            for row in 0..request.row_count() {
                for fields in &identifiers {
                    let longest = phrases(&request, row, fields)
                        .into_iter()
                        .flatten()
                        .max_by_key(Phrase::length);
                    longest
                        .iter()
                        .for_each(|phrase| index.insert(number, phrase));
                    number += 1;
                }
            }
            sought.push(Sought {
                position,
                request,
                limit: placed.limit.cloned(),
                identifiers,
                first,
                counts_unreadable: placed.purpose.matches,
            });
        }
        Tracer {
            sought,
            index,
            names: Mutex::default(),
        }
    }

    pub fn concerns(&self, live: &LiveSegment) -> bool {
        self.sought
            .iter()
            .any(|sought| sought.covers(live, live.segment.summary.first_offset))
    }

    pub fn search(&self, live: &LiveSegment, record: &Record, decoder: &Decoder) -> Traces {
        if !self.may_hold(record) {
            return Traces::default();
        }
        let row = Row::new(record, decoder, &WantedFields::All);
        let header = |header: &Header| {
            (
                String::from_utf8_lossy(&header.key).into_owned(),
                header
                    .value
                    .as_ref()
                    .map_or(Value::Null, |bytes| Value::Bytes(bytes.to_vec())),
            )
        };
        let (key, headers) = (
            row.key(),
            Value::Map(record.headers.iter().map(header).collect()),
        );
        let parts = [
            ("_key", &key),
            ("_headers", &headers),
            match &row.payload {
                Payload::Fields(fields) => ("", fields),
                _ => ("_value", &row.whole_payload()),
            },
        ];
        let (mut traces, mut candidates) = (Traces::default(), Vec::new());
        for (root, value) in parts {
            if visit_texts(value, &mut |_, text| {
                self.index.look_up(text, &mut candidates)
            })
            .is_err()
                && root == "_value"
            {
                let affected = self.sought.iter().filter(|sought| {
                    sought.counts_unreadable && sought.covers(live, record.offset)
                });
                traces
                    .unsearched
                    .extend(affected.map(|sought| sought.position));
            }
        }
        for number in BTreeSet::from_iter(candidates) {
            let sought =
                &self.sought[self.sought.partition_point(|sought| sought.first <= number) - 1];
            let (at, count) = ((number - sought.first) as usize, sought.identifiers.len());
            let phrases = phrases(&sought.request, at / count, &sought.identifiers[at % count])
                .unwrap_or_default();
            let paths: Vec<_> = phrases
                .iter()
                .map(|phrase| self.paths_of(phrase, &parts))
                .collect();
            if sought.covers(live, record.offset) && paths.iter().all(|paths| !paths.is_empty()) {
                traces
                    .paths
                    .entry(sought.position)
                    .or_default()
                    .extend(paths.into_iter().flatten());
            }
        }
        traces
    }

    /// Rules most records out without decoding them.
    fn may_hold(&self, record: &Record) -> bool {
        let headers = record
            .headers
            .iter()
            .flat_map(|header| header.value.iter().chain([&header.key]));
        record
            .key
            .iter()
            .chain(&record.value)
            .chain(headers)
            .any(|bytes| {
                let Some(text) = literal(bytes) else {
                    return true;
                };
                let mut found = Vec::new();
                self.index.look_up(text, &mut found);
                !found.is_empty()
            })
    }

    fn paths_of(&self, phrase: &Phrase, parts: &[(&str, &Value)]) -> BTreeSet<String> {
        let mut paths = BTreeSet::new();
        for (root, value) in parts {
            let mut note = |names: &[String], text: &str| {
                if phrase.in_text(text) != Likeness::Different {
                    let shown = names.iter().enumerate().map(|(depth, name)| {
                        let is_header = *root == "_headers" && depth == 0;
                        if (is_header || !name.contains('.')) && self.may_show(name) {
                            name
                        } else {
                            HIDDEN_NAME
                        }
                    });
                    paths.insert(
                        Vec::from_iter(
                            [*root]
                                .into_iter()
                                .filter(|root| !root.is_empty())
                                .chain(shown),
                        )
                        .join("."),
                    );
                }
            };
            // What cannot be read has been counted.
            visit_texts(value, &mut note).ok();
        }
        paths
    }

    /// A payload may use anyone's identifier as a member's name. So one is shown only if it looks like a field's, and
    /// holds no cell of any row.
    fn may_show(&self, name: &str) -> bool {
        let looks_like_a_field = name.len() <= 64
            && name.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && name
                .chars()
                .all(|letter| letter.is_alphanumeric() || "_-.".contains(letter))
            && name.chars().filter(|letter| letter.is_numeric()).count() <= 3;
        let mut names = self.names.lock().unwrap_or_else(PoisonError::into_inner);
        if !looks_like_a_field || (names.len() >= MOST_NAMES && !names.contains_key(name)) {
            return false;
        }
        *names.entry(name.into()).or_insert_with(|| {
            !self
                .sought
                .iter()
                .any(|sought| holds_a_cell(&folded(name), &sought.request))
        })
    }
}

fn holds_a_cell(name: &str, request: &Request) -> bool {
    let letters = |text: &str| text.replace(|letter: char| !letter.is_alphanumeric(), "");
    let holds = |cell: String| match cell.len() {
        0 => false,
        1..4 if !cell.starts_with(|first: char| first.is_ascii_digit()) => {
            name.split(['_', '-', '.']).any(|part| part == cell)
        }
        // Stores that forbid dots in names write `ann_example_org`.
        _ => {
            name.contains(&cell)
                || Some(letters(&cell))
                    .is_some_and(|cell| cell.len() >= 4 && letters(name).contains(&cell))
        }
    };
    (0..request.row_count()).any(|row| {
        (0..request.fields.len()).any(|field| holds(folded(request.phrase(row, field).text())))
    })
}
