//! What a purge shows of itself.

use super::Purge;
use super::survey::{Listed, Survey, Surveyed};
use super::target::Target;
use crate::archive::{FileVersion, Head, Tally};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, PoisonError};

#[derive(Clone, Default)]
pub struct PurgeState {
    /// URIs, oldest first.
    pub processed: Vec<String>,
    pub processing: BTreeSet<String>,
    /// With their causes.
    pub failed: BTreeMap<FileVersion, String>,
    /// When the oldest file that is not processed was written.
    pub oldest_unprocessed: Option<i64>,
    /// Over all runs.
    pub records_purged: u64,
    pub watermark: i64,
    /// This run's work, by table.
    pub tallies: BTreeMap<String, Tally>,
    /// How many rows were skipped, and the first of their lines, by URI.
    pub skipped: BTreeMap<String, (u64, Vec<u64>)>,
    pub took_files: bool,
    pub undecodable: u64,
    /// What a dry run would erase: records, and segments.
    pub matched: (u64, u64),
    /// The tables whose backups have yet to answer. A name is empty if there is no table yet.
    pub waiting: Vec<String>,
    pub heads: Vec<Arc<Head>>,
}

impl Purge {
    pub fn state(&self) -> PurgeState {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut PurgeState)) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut state);
        (self.report)(&state);
    }

    pub(super) fn fail(&self, version: &FileVersion, reason: String) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.processing.remove(&version.uri);
        state.failed.insert(version.clone(), reason);
    }

    pub(super) fn note_tally(&self, target: &Target, head: &Head) {
        let tally = head.tally(&target.tally_key(), &self.run.id);
        self.change(|state| {
            let known = state.tallies.entry(target.table.name.clone()).or_default();
            if tally.purged > known.purged {
                state.records_purged += tally.purged - known.purged;
                *known = tally;
            }
        });
    }

    /// Makes the state mirror the ledgers.
    pub(super) fn publish(&self, survey: &Survey, forget_taken: bool) {
        self.change(|state| {
            let outstanding = || survey.files.iter().filter(|file| file.outstanding);
            // A failure is forgotten once another version has taken the file's place.
            let listed: BTreeMap<&String, &FileVersion> =
                survey.files.iter().map(|file| (&file.version.uri, &file.version)).collect();
            state.failed.retain(|version, _| listed.get(&version.uri).is_none_or(|now| *now == version));
            let taken =
                |file: &&Listed| file.processing || (!forget_taken && state.processing.contains(&file.version.uri));
            let processing = outstanding().filter(taken).filter(|file| !state.failed.contains_key(&file.version));
            state.processing = processing.map(|file| file.version.uri.clone()).collect();
            state.processed = survey.processed();
            state.oldest_unprocessed =
                outstanding().filter(|file| file.file.is_some()).map(|file| file.version.modified_at).min();
            (state.records_purged, state.watermark) = (survey.records_purged, survey.watermark);
            let tally = |table: &Surveyed| {
                (table.target.table.name.clone(), table.head.tally(&table.target.tally_key(), &self.run.id))
            };
            state.tallies = survey.tables.iter().map(tally).collect();
            state.heads = survey.tables.iter().map(|table| table.head.clone()).collect();
        });
    }
}
