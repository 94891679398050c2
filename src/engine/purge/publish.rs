//! Makes what a purge shows of itself mirror the ledgers.

use std::collections::{BTreeMap, BTreeSet};

use super::state::Waiting;
use super::survey::{ListedRequest, Survey, SurveyedTable};
use super::task::Purge;
use crate::archive::FileVersion;

impl Purge {
    /// Files that this run has taken stay in the list of those being processed while it is `waiting` for a backup.
    pub(super) fn publish(&self, survey: &Survey, waiting: BTreeSet<Waiting>) {
        self.change(|state| {
            let outstanding = || survey.files.iter().filter(|file| file.outstanding);
            // A failure is forgotten once another version has taken the file's place.
            let listed: BTreeMap<&String, &FileVersion> = survey
                .files
                .iter()
                .map(|file| (&file.version.uri, &file.version))
                .collect();
            state
                .failed
                .retain(|version, _| listed.get(&version.uri).is_none_or(|now| *now == version));
            let taken = |file: &&ListedRequest| {
                file.processing
                    || (!waiting.is_empty() && state.processing.contains(&file.version.uri))
            };
            let processing = outstanding()
                .filter(taken)
                .filter(|file| !state.failed.contains_key(&file.version));
            state.processing = processing.map(|file| file.version.uri.clone()).collect();
            (state.processed, state.withdrawn) = (survey.processed(), survey.withdrawn());
            state.oldest_unprocessed = outstanding()
                .filter(|file| file.file.is_some())
                .map(|file| file.version.modified_at)
                .min();
            (state.records_purged, state.watermark) = (survey.records_purged, survey.watermark);
            state.records_redacted = survey.records_redacted;
            state.files = survey.file_states().into();
            let tally = |table: &SurveyedTable| {
                (
                    table.target.table.name.clone(),
                    table.head.tally(&table.target.task_run()),
                )
            };
            state.tallies = survey.tables.iter().map(tally).collect();
            state.heads = survey
                .tables
                .iter()
                .map(|table| table.head.clone())
                .collect();
            state.waiting = waiting;
        });
    }
}
