//! Compares the input directory with the tables' ledgers, to see what there is to do and what has been done.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::settings::{Requests, Scope};
use super::target::Target;
use super::task::Purge;
use crate::archive::{
    ArchiveTable, FileVersion, FoundTable, Head, LedgerEntry, Owner, RequestState,
};
use crate::error::{Result, failure};
use crate::input::InputFile;

pub struct ListedRequest {
    pub version: FileVersion,
    /// None for a predicate.
    pub file: Option<InputFile>,
    /// Whether some table has it as processed, which means that its fields were confirmed.
    pub confirmed: bool,
    pub processing: bool,
    pub failed_before: bool,
    /// Whether some table is yet to process it for the first time.
    pub outstanding: bool,
    processed_at: i64,
}

pub struct SurveyedTable {
    pub target: Target,
    pub head: Arc<Head>,
    /// The files to work on, by position, each with its ledger id if it has one.
    pub todo: BTreeMap<usize, Option<u64>>,
    /// No segment with a lower id needs a scan.
    pub scan_from: u64,
    /// Entries that this task left as being processed, and whose files are gone.
    abandoned: Vec<(u64, String)>,
}

#[derive(Default)]
pub struct Survey {
    pub files: Vec<ListedRequest>,
    pub tables: Vec<SurveyedTable>,
    /// Versions that are not in the directory any more, and when each was processed; None if it was not everywhere.
    history: HashMap<FileVersion, Option<i64>>,
    pub records_purged: u64,
    pub watermark: i64,
}

/// The most that counts for a file that has several entries in one table.
fn rank(entry: &LedgerEntry, task: &str) -> u8 {
    match entry.state {
        RequestState::Processing if entry.task == task => 3,
        RequestState::Processed => 2,
        RequestState::Processing => 1,
        RequestState::Failed => 0,
    }
}

impl Purge {
    /// The tables in scope. One that is only expected so far has an empty head.
    pub(super) async fn tables(&self) -> Result<Vec<FoundTable>> {
        let (names, selection, narrowed) = match &self.settings.scope {
            Scope::Table(name) => {
                let table = self.archive.table(name)?;
                return Ok(vec![FoundTable {
                    head: table.checked_head().await?.unwrap_or_default(),
                    table,
                }]);
            }
            Scope::Backup {
                names,
                selection,
                narrowed,
            } => (names, selection, narrowed),
        };
        let mut tables = self.archive.tables(|_| true).await?;
        for name in &selection.named {
            if selection.chooses(name)
                && !tables
                    .iter()
                    .any(|FoundTable { table, .. }| table.name == *name)
            {
                tables.push(FoundTable {
                    table: self.archive.table(name)?,
                    head: Arc::default(),
                });
            }
        }
        tables.retain(|FoundTable { table, head }| match &head.owner {
            Some(owner) => names
                .iter()
                .any(|name| *owner == Owner::Backup(name.clone())),
            None => selection.chooses(&table.name),
        });
        let all = tables.len();
        tables.retain(|FoundTable { table, .. }| {
            narrowed
                .as_ref()
                .is_none_or(|narrowed| narrowed.chooses(&table.name))
        });
        if tables.is_empty() && all > 0 {
            return Err(failure!(
                Invalid,
                "topicSelectors match none of the Backup's {all} topics"
            ));
        }
        Ok(tables)
    }

    pub(super) async fn list(&self) -> Result<Vec<(FileVersion, Option<InputFile>)>> {
        Ok(match &self.settings.requests {
            Requests::Files(directory) => directory
                .list()
                .await?
                .into_iter()
                .map(|file| (file.version.clone(), Some(file)))
                .collect(),
            Requests::Predicate { version, .. } => vec![(version.clone(), None)],
        })
    }

    pub(super) async fn survey(
        &self,
        listing: &[(FileVersion, Option<InputFile>)],
    ) -> Result<Survey> {
        let listed = |(version, file): &(FileVersion, Option<InputFile>)| ListedRequest {
            version: version.clone(),
            file: file.clone(),
            confirmed: false,
            processing: false,
            failed_before: false,
            outstanding: false,
            processed_at: 0,
        };
        let mut survey = Survey {
            files: listing.iter().map(listed).collect(),
            ..Survey::default()
        };
        let positions: HashMap<&FileVersion, usize> = listing
            .iter()
            .enumerate()
            .map(|(at, (version, _))| (version, at))
            .collect();
        for FoundTable { table, head } in self.tables().await? {
            let surveyed = self
                .survey_table(table, head, &positions, &mut survey)
                .await?;
            survey.tables.push(surveyed);
        }
        for SurveyedTable { head, todo, .. } in &mut survey.tables {
            // A table that began after a file was processed holds only later data.
            let later = |file: &ListedRequest| {
                file.confirmed && !self.settings.persistent && (head.created_at > file.processed_at)
            };
            todo.retain(|at, id| id.is_some() || !later(&survey.files[*at]));
            todo.iter()
                .filter(|(_, id)| id.is_none())
                .for_each(|(at, _)| survey.files[*at].outstanding = true);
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
        table: Arc<ArchiveTable>,
        head: Arc<Head>,
        positions: &HashMap<&FileVersion, usize>,
        survey: &mut Survey,
    ) -> Result<SurveyedTable> {
        let (settings, task) = (&self.settings, &self.run.task);
        let mappings = settings
            .mappings
            .iter()
            .filter(|mapping| mapping.topic == table.name);
        let mut target = Target {
            run: self.run.clone(),
            projection: head.projection()?,
            decoder: table.decoder(&head).await?,
            spool: self.spool.clone(),
            mappings: mappings
                .map(|mapping| (mapping.field.to_lowercase(), mapping.path.clone()))
                .collect(),
            confirmed_paths: Arc::default(),
            has_backup: !head.is_offline()
                && settings
                    .backups
                    .iter()
                    .any(|backup| backup.chooses(&table.name)),
            table,
        };
        let digest = target.mappings_digest();
        let mut paths = BTreeSet::new();
        let mut abandoned = Vec::new();
        let mut past = HashMap::<FileVersion, Option<i64>>::new();
        let mut best = HashMap::<usize, (u8, u64, RequestState, u64, i64)>::new();
        let visit = |_: &Head, id, entry: LedgerEntry| {
            paths.extend(
                entry
                    .paths
                    .iter()
                    .flatten()
                    .filter(|path| {
                        target.projection.column(path).is_none() && entry.records_purged > 0
                    })
                    .cloned(),
            );
            if entry.task == *task {
                survey.records_purged += entry.records_purged;
                survey.watermark = survey.watermark.max(entry.taken_at);
            }
            let own_open = rank(&entry, task) == 3;
            let processed_at = entry
                .processed_at
                .filter(|_| entry.state == RequestState::Processed);
            let seen = (
                rank(&entry, task),
                id,
                entry.state,
                entry.scanned_below,
                entry.processed_at.unwrap_or(0),
            );
            match positions
                .get(&entry.file)
                .filter(|_| entry.mappings == digest)
            {
                Some(at) if best.get(at).is_none_or(|best| best.0 < seen.0) => {
                    best.extend([(*at, seen)])
                }
                _ if own_open => abandoned.push((id, entry.file.uri)),
                None if entry.task == *task => {
                    let known = past.entry(entry.file).or_default();
                    *known = processed_at.max(*known);
                }
                _ => {}
            }
        };
        target
            .table
            .walk(&head, |head| &head.ledger, 0..u64::MAX, visit)
            .await?;
        target.confirmed_paths = paths.into();
        for (version, processed_at) in past {
            let known = survey.history.entry(version).or_insert(processed_at);
            *known = known.zip(processed_at).map(|(a, b)| a.max(b));
        }

        let (mut todo, mut scan_from) = (BTreeMap::new(), head.segments.next_id());
        for (at, file) in survey.files.iter_mut().enumerate() {
            let (id, state, scanned_below, processed_at) =
                best.get(&at).map_or((None, None, 0, 0), |seen| {
                    (Some(seen.1), Some(seen.2), seen.3, seen.4)
                });
            let processed = state == Some(RequestState::Processed);
            let again = settings.persistent
                && (scanned_below < head.segments.next_id() || self.reads_clock());
            file.confirmed |= processed;
            file.outstanding |= !processed && id.is_some();
            file.processing |= state == Some(RequestState::Processing);
            file.failed_before |= state == Some(RequestState::Failed);
            file.processed_at = file.processed_at.max(processed_at);
            if !processed || again {
                todo.insert(at, id);
                scan_from = scan_from.min(
                    if state == Some(RequestState::Failed) || self.reads_clock() {
                        0
                    } else {
                        scanned_below
                    },
                );
            }
        }
        Ok(SurveyedTable {
            target,
            head,
            todo,
            scan_from,
            abandoned,
        })
    }
}

impl Survey {
    /// The URIs that every table has processed, oldest first.
    pub fn processed(&self) -> Vec<String> {
        let mut times: HashMap<&str, i64> = HashMap::new();
        for (version, time) in self
            .history
            .iter()
            .filter_map(|(version, time)| Some((version, (*time)?)))
        {
            times
                .entry(&version.uri)
                .and_modify(|newest| *newest = time.max(*newest))
                .or_insert(time);
        }
        for file in &self.files {
            // An earlier version's success says nothing of the one that is there now.
            times.remove(file.version.uri.as_str());
            times.extend(
                (!file.outstanding).then_some((file.version.uri.as_str(), file.processed_at)),
            );
        }
        let by_time: BTreeSet<(i64, &str)> =
            times.into_iter().map(|(uri, time)| (time, uri)).collect();
        by_time.into_iter().map(|(_, uri)| uri.to_owned()).collect()
    }

    /// Closes the entries of files that were taken on earlier, and cannot be read any more.
    pub async fn close_failed(&self, failed: &BTreeMap<FileVersion, String>) -> Result<()> {
        for SurveyedTable { target, todo, .. } in &self.tables {
            let stuck = todo.iter().filter(|(at, _)| {
                self.files[**at].processing && failed.contains_key(&self.files[**at].version)
            });
            target
                .close(stuck.filter_map(|(_, id)| *id).collect())
                .await?;
        }
        Ok(())
    }

    /// Closes the entries whose files are gone, or Restores would wait for them for ever. Gives the URIs that have
    /// no newer version either.
    pub async fn close_abandoned(&self) -> Result<BTreeSet<String>> {
        let mut uris = BTreeSet::new();
        for SurveyedTable {
            target, abandoned, ..
        } in self
            .tables
            .iter()
            .filter(|table| !table.abandoned.is_empty())
        {
            target
                .close(abandoned.iter().map(|(id, _)| *id).collect())
                .await?;
            uris.extend(abandoned.iter().map(|(_, uri)| uri.clone()));
        }
        for file in &self.files {
            uris.remove(&file.version.uri);
        }
        Ok(uris)
    }
}
