//! The records of several tables, through all that Kafka does to them, and so what the archive may and must hold.

use std::collections::{BTreeMap, BTreeSet};

use super::model::{MARK, USER, USERS};
use crate::archive::{Gap, GapCause, Partition};
use crate::support::clock::now_millis;
use crate::table::Record;

/// How long before its deletion a topic may get records that the Backup neither archives nor reports.
const BLIND_MILLIS: i64 = 30_000;

/// Where a record was written.
#[derive(Clone, Debug, PartialEq)]
pub enum Home {
    Log { topic_id: String, partition: usize },
    File { name: String },
}

struct Written {
    home: Home,
    record: Record,
    user: u8,
    /// Kafka has cut it off, or no load has taken it yet.
    may_be_absent: bool,
}

struct Request {
    user: u8,
    /// The records that were in Kafka or in a table when the file was written.
    covered: Vec<usize>,
}

/// One partition of a generation, as `HEAD` describes it.
pub struct Archived<'a> {
    pub home: Home,
    pub partition: &'a Partition,
    pub gaps: Vec<&'a Gap>,
}

#[derive(Default)]
pub struct Annals {
    /// A record's position here is in its mark.
    written: Vec<Written>,
    requests: BTreeMap<String, Request>,
    processed: BTreeSet<String>,
    /// By topic id.
    deleted_at: BTreeMap<String, i64>,
}

fn mark(serial: usize) -> String {
    format!("{MARK}{serial}!")
}

fn serial_of(record: &Record) -> Option<usize> {
    let text = str::from_utf8(record.value.as_ref()?).ok()?;
    text.split_once(MARK)?.1.split_once('!')?.0.parse().ok()
}

impl Annals {
    pub fn new_record(&mut self, home: Home, offset: usize) -> Record {
        let (user, what) = (fastrand::u8(..USERS), mark(self.written.len()));
        let text = match home {
            Home::Log { .. } => format!(r#"{{"who":"{USER}{user}","what":"{what}","amount":1}}"#),
            Home::File { .. } => format!("{USER}{user},{what},1\n"),
        };
        let record = Record {
            offset: offset as i64,
            timestamp: now_millis(),
            value: Some(text.into()),
            ..Record::default()
        };
        self.written.push(Written {
            may_be_absent: matches!(home, Home::File { .. }),
            home,
            record: record.clone(),
            user,
        });
        record
    }

    pub fn note_cut(&mut self, dropped: impl Iterator<Item = Record>) {
        dropped.for_each(|record| self.written[serial_of(&record).unwrap()].may_be_absent = true);
    }

    pub fn note_deletion(&mut self, topic_id: String) {
        self.deleted_at.insert(topic_id, now_millis());
    }

    pub fn note_loaded(&mut self, uris: &[String]) {
        for written in &mut self.written {
            written.may_be_absent &= !matches!(&written.home, Home::File { name } if uris.iter().any(|uri| uri.ends_with(name)));
        }
    }

    pub fn request(&mut self, uri: String, user: u8) {
        let is_covered = |serial: &usize| {
            let written = &self.written[*serial];
            written.user == user
                && !(written.may_be_absent && matches!(written.home, Home::File { .. }))
        };
        let covered = (0..self.written.len()).filter(is_covered).collect();
        self.requests.insert(uri, Request { user, covered });
    }

    /// Takes the files that status lists as processed, and gives the marks that this newly says are gone.
    pub fn note_processed(&mut self, uris: &[String]) -> Vec<String> {
        let new = uris
            .iter()
            .filter(|uri| self.processed.insert((*uri).clone()));
        new.filter_map(|uri| self.requests.get(uri))
            .flat_map(|request| &request.covered)
            .map(|serial| mark(*serial))
            .collect()
    }

    pub fn all_processed(&self) -> bool {
        self.requests.keys().all(|uri| self.processed.contains(uri))
    }

    /// Those of a home that nobody has asked to be erased, and that the restore lacks.
    fn lacking<'a>(
        &'a self,
        is_home: impl Fn(&Home) -> bool,
        restored: &[&Record],
    ) -> Vec<&'a Written> {
        let present: BTreeSet<usize> = restored.iter().copied().filter_map(serial_of).collect();
        let is_due = |written: &Written| {
            !written.may_be_absent
                && self
                    .requests
                    .values()
                    .all(|request| request.user != written.user)
        };
        let all = self.written.iter().enumerate();
        all.filter(|(serial, written)| {
            is_home(&written.home) && is_due(written) && !present.contains(serial)
        })
        .map(|(_, written)| written)
        .collect()
    }

    /// Every record is restored, or status says that some are lost or may be.
    pub fn check_log(&self, archived: &Archived, restored: &[&Record]) -> Result<(), String> {
        let Archived {
            home,
            partition,
            gaps,
        } = archived;
        let is_own = |record: &&Record| {
            serial_of(record).is_some_and(|serial| {
                (&self.written[serial].home, &self.written[serial].record) == (home, record)
            })
        };
        if !restored.iter().all(is_own) || !restored.is_sorted_by(|a, b| a.offset < b.offset) {
            return Err(format!(
                "exact: {home:?} has another topic's record, or one twice, changed or out of order"
            ));
        }
        let Home::Log { topic_id, .. } = home else {
            unreachable!()
        };
        for Written {
            record: Record {
                offset, timestamp, ..
            },
            ..
        } in self.lacking(|other| other == home, restored)
        {
            let is_second = self
                .written
                .iter()
                .any(|old| old.may_be_absent && (&old.home, old.record.offset) == (home, *offset));
            // Kafka no longer knows of a cut below the offsets that it has deleted.
            let tells = |gap: &&Gap| {
                gap.offsets().contains(offset)
                    || (is_second && gap.cause == GapCause::Deleted && gap.first_offset > *offset)
            };
            let is_told = gaps.iter().any(tells) || *offset < partition.expired_below;
            let was_unseen = self.deleted_at.get(topic_id).is_some_and(|deleted| {
                // Also after a cut that the Backup had no time to notice.
                (*offset >= partition.next || is_second)
                    && (!partition.saw_end
                        || !gaps.is_empty()
                        || deleted - timestamp < BLIND_MILLIS)
            });
            if !is_told && !was_unseen {
                return Err(format!(
                    "no data is lost in silence: {home:?} lacks offset {offset}"
                ));
            }
        }
        Ok(())
    }

    pub fn check_files(&self, restored: &[&Record]) -> Result<(), String> {
        if restored
            .iter()
            .copied()
            .filter_map(serial_of)
            .collect::<BTreeSet<_>>()
            .len()
            != restored.len()
        {
            return Err("exact: a file's row is loaded twice".into());
        }
        match self
            .lacking(|home| matches!(home, Home::File { .. }), restored)
            .first()
        {
            Some(Written { home, .. }) => Err(format!("exact: a row of {home:?} is missing")),
            None => Ok(()),
        }
    }
}
