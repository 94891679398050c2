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

#[derive(Default)]
pub struct Model {
    users: BTreeMap<Place, u8>,
    /// By URI: the user, and the partitions' high watermarks when the file was written.
    requests: BTreeMap<String, (u8, Vec<i64>)>,
    receipts: BTreeSet<String>,
    pub erased: BTreeSet<Place>,
    /// What `erased` and the partitions' ends were when each restore began, by target.
    restores: BTreeMap<String, (BTreeSet<Place>, Vec<i64>)>,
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
            key: fastrand::bool().then(|| mark(place).into()),
            value: Some(value.into()),
            headers: (0..fastrand::u8(..3))
                .map(|_| Header {
                    key: "trace".into(),
                    value: fastrand::bool().then(|| mark(place).into()),
                })
                .collect(),
        }
    }

    pub fn request(&mut self, uri: String, user: u8, logs: &[Log]) {
        self.requests.insert(
            uri,
            (
                user,
                logs.iter().map(|log| log.entries.len() as i64).collect(),
            ),
        );
    }

    pub fn all_processed(&self) -> bool {
        self.receipts.len() == self.requests.len()
    }

    /// Gives the marks that a new receipt says are gone.
    pub fn receipt(&mut self, entry: &LedgerEntry) -> Vec<String> {
        if !self.receipts.insert(entry.file.uri.clone()) {
            return Vec::new();
        }
        let (user, watermarks) = &self.requests[&entry.file.uri];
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
        covered
            .filter(|(place, _)| self.erased.insert(**place))
            .map(|(place, _)| mark(*place))
            .collect()
    }

    pub fn restore_begins(&mut self, target: &str, head: &Head) {
        let ends = head
            .generations
            .iter()
            .flat_map(|generation| &generation.partitions)
            .map(|partition| partition.next);
        self.restores
            .insert(target.into(), (self.erased.clone(), ends.collect()));
    }

    /// Gives how many committed records the restore left out.
    pub fn check_restore(&mut self, target: &str, restored: &[Log], source: &[Log]) -> u64 {
        let ((erased, ends), mut absent) = (&self.restores[target], 0);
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
                    || self
                        .requests
                        .values()
                        .any(|(user, _)| *user == self.users[&place]);
                match restored.next_if_eq(&record) {
                    Some(_) if erased.contains(&place) => self
                        .violations
                        .push(format!("erased means gone: {target} has {place:?}")),
                    Some(_) => {}
                    None if is_due && !is_excused => self
                        .violations
                        .push(format!("exact: {target} lacks {place:?}")),
                    None => absent += 1,
                }
            }
            if let Some(extra) = restored.next() {
                self.violations.push(format!(
                    "exact: {target} has offset {} twice, changed or out of order",
                    extra.offset
                ));
            }
        }
        absent
    }
}
