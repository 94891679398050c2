//! Erases records from an archive. See `docs/purge.md` for what "processed" promises.

mod batch;
mod erase;
mod fields;
mod keys;
mod matcher;
pub mod receipts;
mod request;
mod survey;
mod target;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use self::batch::Batch;
use self::request::Request;
use self::survey::{Listed, Survey};
use self::target::Target;
use super::{Selection, Share, pods_for};
use crate::archive::{Archive, FileVersion, Head, Tally};
use crate::error::{At, ErrorKind, Result, invalid};
use crate::input::InputDirectory;
use crate::spool::Spool;
use crate::table::DataType;
use crate::table::expr::{Expr, Parsed};
use crate::units::{MIB, format_size};

const LARGEST_FILE: u64 = 256 * MIB;
/// One batch is in memory at a time, and takes one pass over the tables.
const BATCH_BYTES: u64 = 16 * MIB;
const BATCH_LEDGER_ENTRIES: usize = 20_000;

pub enum Scope {
    Table(String),
    /// The tables that a Backup owns under any of `names`, or will own.
    Backup {
        names: Vec<String>,
        selection: Selection,
        narrowed: Option<Box<Selection>>,
    },
}

impl Scope {
    pub fn may_cover(&self, topic: &str) -> bool {
        match self {
            Scope::Table(name) => name == topic,
            Scope::Backup { selection, narrowed, .. } => {
                selection.chooses(topic) && narrowed.as_ref().is_none_or(|narrowed| narrowed.chooses(topic))
            }
        }
    }
}

pub enum Requests {
    Files(InputDirectory),
    Predicate { version: FileVersion, parsed: Parsed },
}

impl Requests {
    pub fn predicate(task: &str, text: &str) -> Result<Requests> {
        let parsed = Expr::parse(text)?;
        if !parsed.expr.is_predicate() || parsed.expr.fields().is_empty() {
            return Err(invalid!("it must test a field, such as `userId = 7`; as it is, it could erase every record"));
        }
        let version =
            FileVersion { uri: format!("where:{task}"), etag: hex::encode(Sha256::digest(text)), modified_at: 0 };
        Ok(Requests::Predicate { version, parsed })
    }
}

pub struct Mapping {
    pub topic: String,
    pub field: String,
    pub path: String,
}

pub struct Settings {
    pub scope: Scope,
    pub requests: Requests,
    /// What each Backup that writes to this archive selects.
    pub backups: Vec<Selection>,
    pub mappings: Vec<Mapping>,
    pub report_undecodable: bool,
    pub persistent: bool,
    pub delete_processed: bool,
    pub most_files: Option<u64>,
    pub most_bytes: Option<u64>,
}

pub struct RunInfo {
    pub task: String,
    pub id: String,
    pub started_at: i64,
    pub stop: CancellationToken,
}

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

/// What one call of [`Purge::cycle`] is to do.
#[derive(Clone, Copy)]
pub enum Step {
    /// Take the files on, and divide the scan if it is worth more than one pod. Otherwise, like `Complete`.
    Plan {
        most_pods: u32,
        patience: Duration,
    },
    /// One pod's part of the planned scan.
    Scan(Share),
    /// All that is left, waiting this long for the backups.
    Complete {
        patience: Duration,
    },
    DryRun,
}

pub struct Purge {
    archive: Archive,
    settings: Settings,
    run: Arc<RunInfo>,
    spool: Arc<Spool>,
    state: Mutex<PurgeState>,
    report: Box<dyn Fn(&PurgeState) + Send + Sync>,
}

impl Purge {
    pub fn new(
        archive: Archive,
        settings: Settings,
        run: RunInfo,
        report: Box<dyn Fn(&PurgeState) + Send + Sync>,
    ) -> Result<Purge> {
        Ok(Purge { archive, settings, run: run.into(), spool: Spool::new()?, state: Mutex::default(), report })
    }

    pub fn state(&self) -> PurgeState {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn change(&self, change: impl FnOnce(&mut PurgeState)) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut state);
        (self.report)(&state);
    }

    fn fail(&self, version: &FileVersion, reason: String) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.processing.remove(&version.uri);
        state.failed.insert(version.clone(), reason);
    }

    fn note_tally(&self, target: &Target, head: &Head) {
        let tally = head.tally(&target.tally_key(), &self.run.id);
        self.change(|state| {
            let known = state.tallies.entry(target.table.name.clone()).or_default();
            if tally.purged > known.purged {
                state.records_purged += tally.purged - known.purged;
                *known = tally;
            }
        });
    }

    fn reads_clock(&self) -> bool {
        matches!(&self.settings.requests, Requests::Predicate { parsed, .. } if parsed.reads_clock)
    }

    /// Gives how many pods should scan next, if it planned for more than one. If the state then has tables `waiting`,
    /// call it again later.
    pub async fn cycle(&self, step: Step) -> Result<Option<u32>> {
        let listing = self.list().await?;
        let survey = self.survey(&listing).await?;
        self.publish(&survey, true);
        if matches!(step, Step::Plan { .. } | Step::Complete { .. }) {
            for uri in survey.close_abandoned().await? {
                self.fail(
                    &FileVersion { uri, ..FileVersion::default() },
                    "it was removed before it was processed; put it back".into(),
                );
            }
        }
        let pods = if let Step::Plan { most_pods, .. } = step { self.pods(&survey, most_pods) } else { 1 };
        let mut queue = self.queue(&survey, step).into_iter().peekable();
        let (mut waiting, mut matched, mut taken, mut worked) =
            (BTreeSet::new(), HashSet::new(), Taken::default(), false);
        while queue.peek().is_some() {
            let requests = self.load_batch(&survey, &mut queue, &mut taken).await?;
            let mut batch = Batch { purge: self, survey: &survey, requests: &requests, sightings: Default::default() };
            if let Step::DryRun = step {
                batch.dry_run(&mut matched).await?;
                continue;
            }
            let mut tables = batch.open().await?;
            worked |= !requests.is_empty();
            self.change(|state| state.processing.extend(requests.values().map(|request| request.version.uri.clone())));
            match step {
                _ if requests.is_empty() => {}
                _ if tables.is_empty() => waiting.extend([String::new()]),
                Step::Plan { .. } if pods > 1 => batch.plan(&mut tables, pods).await?,
                Step::Scan(share) => batch.erase(&mut tables, Some(share)).await?,
                Step::Plan { patience, .. } | Step::Complete { patience } => {
                    waiting.extend(batch.complete(&mut tables, patience).await?)
                }
                Step::DryRun => {}
            }
        }
        if matches!(step, Step::Plan { .. } | Step::Complete { .. }) {
            survey.close_failed(&self.state().failed).await?;
        }
        let survey = if worked { self.survey(&listing).await? } else { survey };
        let segments = matched.iter().map(|(table, segment, _)| (table, segment)).collect::<HashSet<_>>().len();
        self.publish(&survey, waiting.is_empty());
        self.change(|state| {
            (state.waiting, state.matched) = (waiting.into_iter().collect(), (matched.len() as u64, segments as u64))
        });
        if matches!(step, Step::Plan { .. } | Step::Complete { .. }) {
            self.delete_processed(&survey).await?;
        }
        Ok((pods > 1 && worked).then_some(pods))
    }

    /// Makes the state mirror the ledgers.
    fn publish(&self, survey: &Survey, forget_taken: bool) {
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
            let tally = |table: &survey::Surveyed| {
                (table.target.table.name.clone(), table.head.tally(&table.target.tally_key(), &self.run.id))
            };
            state.tallies = survey.tables.iter().map(tally).collect();
            state.heads = survey.tables.iter().map(|table| table.head.clone()).collect();
        });
    }

    fn pods(&self, survey: &Survey, most: u32) -> u32 {
        let (mut segments, mut bytes) = (0.0, 0.0);
        for table in survey.tables.iter().filter(|table| !table.todo.is_empty()) {
            let share = 1.0 - table.scan_from as f64 / table.head.segments.next_id().max(1) as f64;
            segments += share * table.head.segment_count() as f64;
            bytes += share * table.head.bytes as f64;
        }
        pods_for(segments as u64, bytes as u64, most)
    }

    /// The files to work on: first those already taken, and last those that have failed before, so that under a
    /// limit they cannot keep new ones out.
    fn queue(&self, survey: &Survey, step: Step) -> Vec<usize> {
        let failed = self.state().failed;
        let wanted = |at: &usize| {
            let file = &survey.files[*at];
            let has_work = survey.tables.is_empty() || survey.tables.iter().any(|table| table.todo.contains_key(at));
            has_work && !failed.contains_key(&file.version) && (file.processing || !matches!(step, Step::Scan(_)))
        };
        let mut queue: Vec<usize> = (0..survey.files.len()).filter(wanted).collect();
        queue.sort_by_key(|at| (!survey.files[*at].processing, survey.files[*at].failed_before));
        queue
    }

    async fn load_batch(
        &self,
        survey: &Survey,
        queue: &mut std::iter::Peekable<std::vec::IntoIter<usize>>,
        taken: &mut Taken,
    ) -> Result<BTreeMap<usize, Request>> {
        let size = |at: usize| survey.files[at].file.as_ref().map_or(0, |file| file.entry.size);
        let (mut chosen, mut bytes) = (Vec::new(), 0);
        let most = (BATCH_LEDGER_ENTRIES / survey.tables.len().max(2)).max(1);
        while let Some(at) =
            queue.next_if(|at| chosen.is_empty() || (chosen.len() < most && bytes + size(*at) <= BATCH_BYTES))
        {
            bytes += size(at);
            chosen.push(at);
        }
        let known: BTreeSet<String> = survey.tables.iter().flat_map(|table| table.target.known_names()).collect();
        let known: Vec<String> =
            known.into_iter().chain(self.settings.mappings.iter().map(|mapping| mapping.field.clone())).collect();
        let known = &known;
        let mut loads = stream::iter(chosen)
            .map(|at| async move { (at, self.load(survey, &survey.files[at], known).await) })
            .buffered(16);
        let mut requests = BTreeMap::new();
        while let Some((at, loaded)) = loads.next().await {
            let file = &survey.files[at];
            match loaded {
                Ok(request) if !file.outstanding || taken.admit(&self.settings, size(at)) => {
                    requests.extend([(at, request)])
                }
                Ok(_) => queue.for_each(drop),
                Err(error) if error.is(ErrorKind::NotFound) => {
                    self.fail(&file.version, "it changed while it was read; the next run takes the new version".into())
                }
                Err(error) if !error.is_transient() => self.fail(&file.version, error.message),
                Err(error) => return Err(error),
            }
        }
        let skipping =
            requests.iter().filter(|(at, request)| request.rows_skipped > 0 && survey.files[**at].outstanding);
        let skipped = skipping
            .map(|(_, request)| (request.version.uri.clone(), (request.rows_skipped, request.skipped_lines.clone())));
        self.change(|state| {
            state.skipped.extend(skipped);
            state.took_files |= requests.keys().any(|at| survey.files[*at].outstanding);
        });
        Ok(requests)
    }

    async fn load(&self, survey: &Survey, listed: &Listed, known: &[String]) -> Result<Request> {
        let (directory, file) = match (&self.settings.requests, &listed.file) {
            (Requests::Files(directory), Some(file)) => (directory, file),
            (Requests::Predicate { version, parsed }, _) => {
                return Ok(Request::from_predicate(version.clone(), version.etag.clone(), parsed.expr.clone()));
            }
            (Requests::Files(_), None) => return Err(invalid!("it is not a file")),
        };
        let largest = self.settings.most_bytes.unwrap_or(u64::MAX).min(LARGEST_FILE);
        if file.entry.size > largest {
            let limit = if largest < LARGEST_FILE { "maxInputSize" } else { "the limit" };
            return Err(invalid!("it is larger than {limit}, {}; split it", format_size(largest)));
        }
        let request =
            Request::read(listed.version.clone(), directory.store.open(&file.entry).await?, directory.format, known)?;
        for (position, field) in request.fields.iter().enumerate() {
            let types: Vec<DataType> = survey.tables.iter().filter_map(|table| table.target.data_type(field)).collect();
            if !types.iter().any(|data_type| matches!(data_type, DataType::Float | DataType::Double)) {
                request.check_intact(
                    position,
                    types.iter().any(|data_type| matches!(data_type, DataType::Int | DataType::Long)),
                )?;
            }
        }
        Ok(request)
    }

    async fn delete_processed(&self, survey: &Survey) -> Result<()> {
        let (Requests::Files(directory), true) = (&self.settings.requests, self.settings.delete_processed) else {
            return Ok(());
        };
        let processed = survey.files.iter().filter(|file| !file.outstanding).filter_map(|file| file.file.as_ref());
        let deletions: Vec<_> = processed.map(|file| directory.store.delete_listed(&file.entry)).collect();
        stream::iter(deletions).buffer_unordered(16).try_collect().await.at("deleteProcessedFiles")
    }
}

/// What a run has taken of its limits.
#[derive(Default)]
struct Taken {
    files: u64,
    bytes: u64,
    full: bool,
}

impl Taken {
    fn admit(&mut self, settings: &Settings, size: u64) -> bool {
        (self.files, self.bytes) = (self.files + 1, self.bytes + size);
        self.full |= settings.most_files.is_some_and(|most| self.files > most)
            || settings.most_bytes.is_some_and(|most| self.bytes > most);
        !self.full
    }
}
