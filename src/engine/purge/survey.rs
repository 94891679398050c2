//! Compares the input directory with the tables' ledgers, to see what there is to do and what has been done.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::history::{Ending, History, Outdated, Terms};
use super::request::RequestFile;
use super::settings::Requests;
use super::state::{FileCounts, FileState};
use super::target::Target;
use super::task::Purge;
use crate::archive::{FileVersion, FoundTable, Head, LedgerEntry, Numbered, RequestState};
use crate::error::Result;
use crate::input::InputFile;
use crate::support::clock::now_millis;

#[derive(Clone, Default)]
pub struct ListedRequest {
    pub version: FileVersion,
    /// None for a predicate.
    pub file: Option<InputFile>,
    /// When it was listed.
    pub at: i64,
    /// The positions of the fields that some table has a receipt for, and whether one has it for them all.
    pub seen_fields: BTreeSet<usize>,
    pub whole_somewhere: bool,
    pub processing: bool,
    pub failed_before: bool,
    /// Whether some table is yet to process it.
    pub outstanding: bool,
    processed_at: Option<i64>,
}

/// A file to work on in one table.
pub struct Todo {
    /// None if the ledger does not have the entry yet.
    pub id: Option<u64>,
    pub entry: Box<LedgerEntry>,
    /// Whether an earlier receipt for the file counts any record.
    pub erased_before: bool,
}

pub struct SurveyedTable {
    pub target: Arc<Target>,
    pub head: Arc<Head>,
    /// By the file's position.
    pub todo: BTreeMap<usize, Todo>,
    pub abandoned: Vec<Numbered<LedgerEntry>>,
    pub outdated: Vec<Numbered<Outdated>>,
}

#[derive(Default)]
pub struct Survey {
    pub files: Vec<ListedRequest>,
    pub tables: Vec<SurveyedTable>,
    /// Versions that are not in the directory any more, each with its worst ending in any table.
    past: HashMap<FileVersion, Ending>,
    counts: HashMap<FileVersion, FileCounts>,
    pub records_purged: u64,
    pub records_redacted: u64,
    pub last_signed: u64,
    pub watermark: i64,
}

impl Purge {
    pub(super) async fn list(&self) -> Result<Vec<ListedRequest>> {
        let listed = |version: &FileVersion, file| ListedRequest {
            version: version.clone().without_digest(),
            file,
            at: now_millis(),
            ..ListedRequest::default()
        };
        Ok(match &self.settings.requests {
            Requests::Files(directory) => directory
                .list()
                .await?
                .iter()
                .map(|file| listed(&file.version, Some(file.clone())))
                .collect(),
            Requests::Predicate { version, .. } | Requests::Given(RequestFile { version, .. }) => {
                vec![listed(version, None)]
            }
        })
    }

    pub(super) async fn survey(&self, listing: &[ListedRequest]) -> Result<Survey> {
        let mut survey = Survey {
            files: listing.to_vec(),
            ..Survey::default()
        };
        let positions: HashMap<&FileVersion, usize> =
            listing.iter().map(|file| &file.version).zip(0..).collect();
        let tables = self.tables().await?;
        self.check_topics(&tables)?;
        for found in tables {
            let surveyed = self.survey_table(found, &positions, &mut survey).await?;
            survey.tables.push(surveyed);
        }
        for SurveyedTable { head, todo, .. } in &mut survey.tables {
            // A table that began after a file was processed holds only later data.
            let is_later = |file: &ListedRequest| {
                !self.settings.persistent
                    && file.processed_at.is_some_and(|at| head.created_at > at)
            };
            todo.retain(|at, todo| {
                todo.id.is_some() || todo.entry.limit.is_some() || !is_later(&survey.files[*at])
            });
            for (at, todo) in todo {
                survey.files[*at].outstanding |= todo.entry.state != RequestState::Processed;
            }
        }
        if survey.tables.is_empty() {
            survey
                .files
                .iter_mut()
                .for_each(|file| file.outstanding = true);
        }
        Ok(survey)
    }

    async fn survey_table(
        &self,
        FoundTable { table, head }: FoundTable,
        positions: &HashMap<&FileVersion, usize>,
        survey: &mut Survey,
    ) -> Result<SurveyedTable> {
        let (settings, projection) = (&self.settings, head.projection()?);
        let meaning = settings.meaning_in(&table.name);
        let (terms, mut history) = (
            Terms::new(&self.run.task, &meaning, settings),
            History::default(),
        );
        let note = |_: &Head, id, item: LedgerEntry| {
            let position = positions.get(&item.file).copied();
            if item.task == terms.task {
                survey
                    .counts
                    .entry(item.file.clone())
                    .or_default()
                    .add(&item);
            }
            history.note(Numbered { id, item }, position, &terms, &projection);
        };
        table
            .walk(&head, |head| &head.ledger, 0..u64::MAX, note)
            .await?;
        let outdated = history.outdated(&terms);
        let todo = survey
            .files
            .iter_mut()
            .enumerate()
            .filter_map(|(at, file)| Some((at, self.todo(at, file, &mut history, &terms, &head)?)))
            .collect();
        survey.records_purged += history.records_purged;
        survey.records_redacted += history.records_redacted;
        survey.last_signed = survey.last_signed.max(history.last_signed);
        survey.watermark = survey.watermark.max(history.last_taken_at);
        for (version, ending) in history.past {
            survey
                .past
                .entry(version)
                .and_modify(|worst| *worst = ending.min(*worst))
                .or_insert(ending);
        }
        let target = Target {
            run: self.run.clone(),
            effect: self.effect(),
            projection,
            spool: self.spool.clone(),
            meaning,
            confirmed_paths: history.confirmed_paths,
            confirmed_redactions: history.confirmed_redactions,
            has_backup: !head.is_offline()
                && settings
                    .backups
                    .iter()
                    .any(|backup| backup.chooses(&table.name)),
            loaded_schemas: Default::default(),
            table,
        };
        Ok(SurveyedTable {
            target: target.into(),
            head,
            todo,
            abandoned: history.abandoned,
            outdated,
        })
    }

    /// Also notes in `file` what this table knows of it.
    fn todo(
        &self,
        at: usize,
        file: &mut ListedRequest,
        history: &mut History,
        terms: &Terms,
        head: &Head,
    ) -> Option<Todo> {
        let (persistent, receipt) = (self.settings.persistent, history.receipts.remove(&at));

        file.processed_at = file
            .processed_at
            .max(receipt.as_ref().map(|receipt| receipt.processed_at));
        let erased_before = receipt.as_ref().is_some_and(|receipt| receipt.erased_any);
        let current = history.current.remove(&at);
        let Some(Numbered { id, item: entry }) = current else {
            return Some(Todo {
                id: None,
                entry: terms.new_entry(&file.version, receipt).into(),
                erased_before,
            });
        };
        file.processing |= entry.state.is_open();
        file.failed_before |= entry.state == RequestState::Failed;
        if entry.processed_at.is_some() {
            file.seen_fields.extend(
                (0..)
                    .zip(&entry.fields)
                    .filter(|(_, state)| state.is_found())
                    .map(|(field, _)| field),
            );
            file.whole_somewhere |= entry.can_match();
        }
        let again =
            persistent && (entry.scanned_below < head.segments.next_id() || self.reads_clock());
        (entry.state != RequestState::Processed || again).then(|| Todo {
            id: Some(id),
            entry: entry.into(),
            erased_before,
        })
    }
}

impl Survey {
    pub fn file_states(&self) -> Vec<FileState> {
        let state = |version: &FileVersion, is_outstanding, is_in_directory| FileState {
            version: version.clone(),
            is_outstanding,
            is_in_directory,
            counts: self.counts.get(version).copied().unwrap_or_default(),
        };
        let gone = self
            .past
            .iter()
            .filter(|(_, ending)| matches!(ending, Ending::Processed { .. }));
        let listed = self
            .files
            .iter()
            .map(|file| state(&file.version, file.outstanding, true));
        let mut files: Vec<FileState> = listed
            .chain(gone.map(|(version, _)| state(version, false, false)))
            .collect();
        let rank = |file: &FileState| match file.is_outstanding {
            true => (false, file.version.modified_at),
            false => (true, -file.version.modified_at),
        };
        files.sort_by(|a, b| (rank(a), &a.version).cmp(&(rank(b), &b.version)));
        files
    }

    /// The URIs that every table has processed, oldest first.
    pub fn processed(&self) -> Vec<String> {
        let mut times: HashMap<&str, i64> = HashMap::new();
        for (version, ending) in &self.past {
            if let Ending::Processed { at } = ending {
                times
                    .entry(&version.uri)
                    .and_modify(|newest| *newest = *at.max(newest))
                    .or_insert(*at);
            }
        }
        for file in &self.files {
            // An earlier version's success says nothing of the one that is there now.
            times.remove(file.version.uri.as_str());
            times.extend(
                (!file.outstanding)
                    .then_some((file.version.uri.as_str(), file.processed_at.unwrap_or(0))),
            );
        }
        let by_time: BTreeSet<(i64, &str)> =
            times.into_iter().map(|(uri, time)| (time, uri)).collect();
        by_time.into_iter().map(|(_, uri)| uri.to_owned()).collect()
    }

    /// The URIs of the versions that went away before they had a receipt, oldest first.
    pub fn withdrawn(&self) -> Vec<String> {
        let versions = self
            .past
            .iter()
            .filter(|(_, ending)| **ending == Ending::Withdrawn);
        let by_time: BTreeSet<(i64, &String)> = versions
            .map(|(version, _)| (version.modified_at, &version.uri))
            .collect();
        by_time.into_iter().map(|(_, uri)| uri.clone()).collect()
    }
}
