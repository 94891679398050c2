//! What was produced and what was asked for, and so what the archive may and must hold.

use std::collections::{BTreeMap, BTreeSet};

use super::broker::Log;
use crate::archive::{Head, LedgerEntry};
use crate::support::clock::now_millis;
use crate::table::{Header, Record};

pub const USER: &str = "user-";
pub const MARK: &str = "mark-";
pub const USERS: u8 = 6;

/// A partition and an offset.
type Place = (usize, i64);

/// Text that is in this record and no other. Segments are not compressed, so a search of their bytes finds it.
fn mark((partition, offset): Place) -> String {
    format!("{MARK}{partition}.{offset}!")
}

/// Likewise, and only in the record's key, which a redaction leaves.
fn key_mark((partition, offset): Place) -> String {
    format!("{MARK}{partition}.{offset}#")
}

/// Where the mark is.
pub const REDACTED_PATHS: [&str; 2] = ["what", "_headers.trace"];

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Remedy {
    #[default]
    Erase,
    Redact,
}

struct Request {
    user: u8,
    remedy: Remedy,
    /// The partitions' high watermarks when the file was written.
    watermarks: Vec<i64>,
}

/// How things stood when a restore began.
struct Start {
    erased: BTreeSet<Place>,
    redacted: BTreeSet<Place>,
    ends: Vec<i64>,
}

/// How a restore differs from the committed records.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Difference {
    pub absent: u64,
    pub redacted: u64,
}

fn redacted(record: &Record, place: Place) -> Record {
    let value = String::from_utf8_lossy(record.value.as_ref().unwrap())
        .replace(&format!("\"{}\"", mark(place)), "null");
    let headers = record.headers.iter().map(|header| Header {
        key: header.key.clone(),
        value: None,
    });
    Record {
        value: Some(value.into()),
        headers: headers.collect(),
        ..record.clone()
    }
}

#[derive(Default)]
pub struct Model {
    /// What each purge task does.
    pub remedies: [Remedy; 2],
    users: BTreeMap<Place, u8>,
    /// By URI.
    requests: BTreeMap<String, Request>,
    receipts: BTreeSet<String>,
    pub erased: BTreeSet<Place>,
    redacted: BTreeSet<Place>,
    /// By target.
    restores: BTreeMap<String, Start>,
    /// Retention may have taken records from before this time.
    pub expirable_before: i64,
    pub violations: Vec<String>,
}

impl Model {
    pub fn new_record(&mut self, place: Place) -> Record {
        let user = fastrand::u8(..USERS);
        self.users.insert(place, user);
        let value = format!(
            r#"{{"who":"{USER}{user}","what":"{}","amount":{}}}"#,
            mark(place),
            fastrand::u8(..)
        );
        Record {
            offset: place.1,
            timestamp: now_millis(),
            timestamp_type: 0,
            key: fastrand::bool().then(|| key_mark(place).into()),
            value: Some(value.into()),
            headers: (0..fastrand::u8(..3))
                .map(|_| Header {
                    key: "trace".into(),
                    value: fastrand::bool().then(|| mark(place).into()),
                })
                .collect(),
        }
    }

    pub fn request(&mut self, uri: String, task: usize, user: u8, logs: &[Log]) {
        let watermarks = logs.iter().map(|log| log.entries.len() as i64).collect();
        self.requests.insert(
            uri,
            Request {
                user,
                remedy: self.remedies[task],
                watermarks,
            },
        );
    }

    fn has_asked(&self, place: Place, remedy: Remedy) -> bool {
        self.requests
            .values()
            .any(|request| (request.user, request.remedy) == (self.users[&place], remedy))
    }

    pub fn all_processed(&self) -> bool {
        self.receipts.len() == self.requests.len()
    }

    /// Gives the marks that a new receipt says are gone.
    pub fn receipt(&mut self, entry: &LedgerEntry) -> Vec<String> {
        if !self.receipts.insert(entry.file.uri.clone()) {
            return Vec::new();
        }
        let Request {
            user,
            remedy,
            watermarks,
        } = &self.requests[&entry.file.uri];
        let end = |partition: usize| {
            entry
                .end_offsets
                .0
                .first()
                .and_then(|ends| ends.get(partition))
                .copied()
                .unwrap_or(0)
        };
        if watermarks
            .iter()
            .enumerate()
            .any(|(partition, watermark)| end(partition) < *watermark)
        {
            self.violations.push(format!(
                "erased means gone: a receipt ends at {:?}, and Kafka held {watermarks:?}",
                entry.end_offsets.0
            ));
        }
        let covered = self
            .users
            .iter()
            .filter(|((partition, offset), owner)| *owner == user && *offset < end(*partition));
        let mut marks = Vec::new();
        for (place, _) in covered {
            marks.extend(self.redacted.insert(*place).then(|| mark(*place)));
            marks.extend(
                (*remedy == Remedy::Erase && self.erased.insert(*place)).then(|| key_mark(*place)),
            );
        }
        marks
    }

    pub fn restore_begins(&mut self, target: &str, head: &Head) {
        let ends = head
            .generations
            .iter()
            .flat_map(|generation| &generation.partitions)
            .map(|partition| partition.next);
        self.restores.insert(
            target.into(),
            Start {
                erased: self.erased.clone(),
                redacted: self.redacted.clone(),
                ends: ends.collect(),
            },
        );
    }

    pub fn check_restore(&mut self, target: &str, restored: &[Log], source: &[Log]) -> Difference {
        let (
            Start {
                erased,
                redacted: due_redacted,
                ends,
            },
            mut difference,
        ) = (&self.restores[target], Difference::default());
        for (partition, source) in source.iter().enumerate() {
            let mut restored = restored
                .get(partition)
                .into_iter()
                .flat_map(Log::committed)
                .peekable();
            for record in source.committed() {
                let place = (partition, record.offset);
                let is_due = restored.peek().is_some()
                    || ends.get(partition).is_some_and(|end| record.offset < *end);
                let is_excused = record.timestamp < self.expirable_before
                    || self.has_asked(place, Remedy::Erase);
                let may_be_redacted = self.has_asked(place, Remedy::Redact);
                match restored.next_if(|next| {
                    *next == record || (may_be_redacted && **next == redacted(record, place))
                }) {
                    Some(_) if erased.contains(&place) => self
                        .violations
                        .push(format!("erased means gone: {target} has {place:?}")),
                    Some(next) if next != record => difference.redacted += 1,
                    Some(_) if due_redacted.contains(&place) => self.violations.push(format!(
                        "erased means gone: {target} has the values of {place:?}"
                    )),
                    Some(_) => {}
                    None if is_due && !is_excused => self
                        .violations
                        .push(format!("exact: {target} lacks {place:?}")),
                    None => difference.absent += 1,
                }
            }
            if let Some(extra) = restored.next() {
                self.violations.push(format!(
                    "exact: {target} has offset {} twice, changed or out of order",
                    extra.offset
                ));
            }
        }
        difference
    }
}
