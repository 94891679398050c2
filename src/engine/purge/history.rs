//! What one table's ledger says of a task's files.

use std::collections::{BTreeSet, HashMap};

use super::settings::{PREDICATE_TAG, Settings, TableMeaning};
use crate::archive::{
    Doubts, EndOffsets, FileVersion, LedgerEntry, MATCHER, Numbered, Place, RequestState, Tracing,
};
use crate::table::Projection;

/// All that gives a file its meaning in one table.
pub struct Terms<'a> {
    pub task: &'a str,
    mappings: Option<String>,
    report_undecodable: bool,
    persistent: bool,
    holds_restores: bool,
    tracing: Tracing,
    report_traces: bool,
    signs: bool,
}

impl<'a> Terms<'a> {
    pub fn new(task: &'a str, meaning: &TableMeaning, settings: &Settings) -> Terms<'a> {
        Terms {
            task,
            mappings: meaning.digest(),
            tracing: settings.tracing,
            report_traces: settings.report_traces || settings.tracing == Tracing::Nowhere,
            signs: settings.signing_key.is_some(),
            report_undecodable: settings.report_undecodable,
            persistent: settings.persistent,
            holds_restores: settings.holds_restores,
        }
    }

    /// Whether an entry for the same file is the same request, be it another task's.
    fn are_met_by(&self, entry: &LedgerEntry) -> bool {
        let left_records = entry.state == RequestState::Processed && entry.doubts.records() > 0;
        // One that failed on later data must not go on with that once the task is no longer persistent.
        let reaches_too_far = entry.limit.is_none()
            && entry.processed_at.is_some()
            && entry.state != RequestState::Processed;
        let has_the_reach = if self.persistent {
            entry.limit.is_none()
        } else {
            !reaches_too_far
        };
        let is_processed = entry.state == RequestState::Processed;
        let left_traces = is_processed && !entry.doubts.traces().is_empty();
        // A task signs only what it has just established itself.
        let is_signable =
            entry.signs && entry.task == self.task && (!is_processed || entry.is_signed());
        entry.mappings == self.mappings
            && entry.matcher == MATCHER
            && (entry.tracing == self.tracing || (is_processed && entry.tracing > self.tracing))
            && (self.report_traces || !left_traces)
            && (!self.signs || is_signable)
            && (self.report_undecodable || !left_records)
            && has_the_reach
    }

    pub fn new_entry(&self, file: &FileVersion, earlier: Option<Coverage>) -> LedgerEntry {
        LedgerEntry {
            file: file.clone(),
            task: self.task.into(),
            mappings: self.mappings.clone(),
            matcher: MATCHER,
            tracing: self.tracing,
            signs: self.signs,
            persistent: self.holds_restores,
            limit: earlier
                .as_ref()
                .filter(|_| !self.persistent)
                .map(|receipt| receipt.end_offsets.clone()),
            doubts: earlier.map(|receipt| receipt.doubts).unwrap_or_default(),
            ..LedgerEntry::default()
        }
    }

    /// Of several entries for one request, the highest counts.
    fn rank(&self, entry: &LedgerEntry) -> u8 {
        match entry.state {
            state if state.is_open() && entry.task == self.task => 3,
            RequestState::Processed => 2,
            state => state.is_open().into(),
        }
    }
}

/// What a receipt covers.
pub struct Coverage {
    pub processed_at: i64,
    pub end_offsets: EndOffsets,
    /// Only what its exact matches explained, since those records are gone.
    pub doubts: Doubts,
    pub erased_any: bool,
}

/// How a version that is not in the directory any more ended.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum Ending {
    Withdrawn,
    /// It had a receipt, and a later check of it did not finish.
    Unfinished,
    Processed {
        at: i64,
    },
}

/// What an entry says that is no longer so.
pub enum Outdated {
    /// With the right value.
    Persistence(bool),
    /// It has the digest of a predicate that the task no longer has.
    Tag(FileVersion),
}

#[derive(Default)]
pub struct History {
    /// This task's entries that are marked as persistent, and its predicates that are gone.
    marked: Vec<u64>,
    old_predicates: Vec<Numbered<FileVersion>>,
    /// For each listed file, by position: the entry that is this request.
    pub current: HashMap<usize, Numbered<LedgerEntry>>,
    /// For each listed file: the latest receipt that it got from this task, or under the same mappings.
    pub receipts: HashMap<usize, Coverage>,
    pub past: HashMap<FileVersion, Ending>,
    /// This task's entries that are not finished, and that no listed file will take up.
    pub abandoned: Vec<Numbered<LedgerEntry>>,
    pub confirmed_paths: BTreeSet<String>,
    pub confirmed_redactions: BTreeSet<String>,
    pub records_purged: u64,
    pub records_redacted: u64,
    /// The highest number of a receipt that this task has signed.
    pub last_signed: u64,
    pub last_taken_at: i64,
}

impl History {
    /// Is given the entries oldest first, each with its file's position in the listing.
    pub fn note(
        &mut self,
        numbered: Numbered<LedgerEntry>,
        position: Option<usize>,
        terms: &Terms,
        projection: &Projection,
    ) {
        let entry = &numbered.item;
        let is_own = entry.task == terms.task;
        if entry.changed_records() {
            self.confirmed_redactions
                .extend(entry.redacted_paths.iter().cloned());
            let places = entry
                .places()
                .filter(|place| place.seen && means_the_same(place, projection));
            self.confirmed_paths
                .extend(places.map(|place| place.path.clone()));
        }
        if is_own {
            self.marked.extend(entry.persistent.then_some(numbered.id));
            if position.is_none() && entry.file.etag.starts_with(PREDICATE_TAG) {
                self.old_predicates.push(Numbered {
                    id: numbered.id,
                    item: entry.file.clone(),
                });
            }
            self.records_purged += entry.records_purged;
            self.records_redacted += entry.records_redacted;
            self.last_signed = self.last_signed.max(
                entry
                    .signature
                    .as_ref()
                    .map_or(0, |signature| signature.number),
            );
            self.last_taken_at = self.last_taken_at.max(entry.taken_at);
        }
        let Some(position) = position else {
            if is_own {
                self.note_ending(entry);
                self.abandon(numbered);
            }
            return;
        };
        if let Some(processed_at) = entry
            .last_processed_at
            .filter(|_| is_own || entry.mappings == terms.mappings)
        {
            // Checking a receipt again does not move the time after which data is later data.
            let checked = self
                .receipts
                .get(&position)
                .filter(|_| entry.limit.is_some());
            let processed_at = checked.map_or(processed_at, |receipt| receipt.processed_at);
            let erased_any =
                entry.changed_records() || checked.is_some_and(|receipt| receipt.erased_any);
            let mut doubts = entry.doubts.clone();
            doubts.forget_counts();
            self.receipts.insert(
                position,
                Coverage {
                    processed_at,
                    end_offsets: entry.end_offsets.clone(),
                    doubts,
                    erased_any,
                },
            );
        }
        let is_best = self
            .current
            .get(&position)
            .is_none_or(|best| terms.rank(&best.item) < terms.rank(entry));
        let passed_over = if terms.are_met_by(entry) && is_best {
            self.current.insert(position, numbered)
        } else {
            Some(numbered)
        };
        passed_over
            .into_iter()
            .filter(|other| other.item.task == terms.task)
            .for_each(|other| self.abandon(other));
    }

    /// Once every entry has been noted.
    pub fn outdated(&self, terms: &Terms) -> Vec<Numbered<Outdated>> {
        let applied = || self.current.values().filter(|_| terms.holds_restores);
        let still: BTreeSet<u64> = applied().map(|entry| entry.id).collect();
        let begun = applied()
            .filter(|entry| !entry.item.persistent)
            .map(|entry| Numbered {
                id: entry.id,
                item: Outdated::Persistence(true),
            });
        let ended = self
            .marked
            .iter()
            .filter(|id| !still.contains(id))
            .map(|id| Numbered {
                id: *id,
                item: Outdated::Persistence(false),
            });
        let tags = self.old_predicates.iter().map(|old| Numbered {
            id: old.id,
            item: Outdated::Tag(old.item.clone()),
        });
        begun.chain(ended).chain(tags).collect()
    }

    fn note_ending(&mut self, entry: &LedgerEntry) {
        let had_receipt = entry.processed_at.is_some()
            || self
                .past
                .get(&entry.file)
                .is_some_and(|earlier| *earlier != Ending::Withdrawn);
        let ending = match (entry.state, entry.processed_at) {
            (RequestState::Processed, Some(at)) => Ending::Processed { at },
            _ if had_receipt => Ending::Unfinished,
            _ => Ending::Withdrawn,
        };
        self.past.insert(entry.file.clone(), ending);
    }

    fn abandon(&mut self, numbered: Numbered<LedgerEntry>) {
        if numbered.item.state.is_open() || numbered.item.state == RequestState::Failed {
            self.abandoned.push(numbered);
        }
    }
}

fn means_the_same(place: &Place, projection: &Projection) -> bool {
    let then = place.column.iter().flat_map(|column| &column.transforms);
    then.eq(projection
        .column(&place.path)
        .into_iter()
        .flat_map(|derivation| &derivation.origin.transforms))
}
