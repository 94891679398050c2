//! The worker of a SegmentPurgeTask.

use std::time::Duration;

use kube::ResourceExt;

use super::connections::{self, InputSettings, archive_location, open_archive};
use super::table::{Placed, snapshot};
use super::{Context, Inputs, Style, Work, most_pods, schedule_of, tell};
use crate::api::{
    self, Backup, FailedFile, Finding, InputFiles, LastRun, OnUndecodable, Outcome, Plan, PurgeCounts, PurgeProgress,
};
use crate::api::{Report, SegmentPurgeTask, SegmentPurgeTaskSpec, Size, Stage, Storage, Table, Workload};
use crate::clock::Backoff;
use crate::engine::Selection;
use crate::engine::purge::{Mapping, Purge, PurgeState, Requests, RunInfo, Scope, Settings, Step};
use crate::error::{At, Error, Result, failure, invalid};
use crate::store::Location;
use crate::text::list_some;

/// How long one cycle waits for a running backup before the file is shown as waiting.
const BACKUP_PATIENCE: Duration = Duration::from_secs(6);
pub(super) const WAITING_FOR_BACKUP: &str = "WaitingForBackup";

pub struct PurgeJob {
    task: String,
    spec: SegmentPurgeTaskSpec,
    location: Location,
    table: Option<Placed>,
    scope: Scope,
    input: Option<InputSettings>,
    /// The Backups that must answer, by name.
    pub(super) backups: Vec<(String, Selection)>,
}

impl Work for SegmentPurgeTask {
    type Job = PurgeJob;
    const STYLE: Style = Style::Task;

    fn resolve(&self, inputs: &Inputs) -> Result<PurgeJob> {
        let spec = &self.spec;
        self.check_fields(inputs)?;
        let (location, table, scope, backups) = match (&spec.table, &spec.backup) {
            (Some(name), None) => {
                let table: Table = inputs.get(name)?;
                let placed = table.place(inputs).at(format_args!("Table `{name}`"))?;
                (placed.location.clone(), Some(placed.clone()), Scope::Table(placed.name), backups_of(&table, inputs)?)
            }
            (None, Some(name)) => {
                let backup = inputs.get::<Backup>(name)?.spec;
                let selection = backup.selection().at(format_args!("Backup `{name}`"))?;
                let narrowed = spec.topic_selectors.as_ref().map(connections::selection).transpose()?.map(Box::new);
                let names = [name.clone()].into_iter().chain(backup.take_over_from).collect();
                let scope = Scope::Backup { names, selection: selection.clone(), narrowed };
                (archive_location(&backup.sink, inputs)?, None, scope, vec![(name.clone(), selection)])
            }
            _ => return Err(invalid!("set exactly one of table and backup")),
        };
        if let Some(stray) = spec.field_mappings.iter().find(|mapping| !scope.may_cover(&mapping.topic)) {
            return Err(invalid!(
                "fieldMappings: `{}` is not among the topics that this task erases from",
                stray.topic
            ));
        }
        let mut input =
            spec.predicate.is_none().then(|| InputSettings::resolve(&spec.input, &location, inputs)).transpose()?;
        if let (Some(Location::S3(s3)), Some(table)) =
            (input.as_mut().map(|input| &mut input.location), spec.table.as_ref().filter(|_| self.is_owned()))
        {
            let inline = inputs.get::<Table>(table)?.pinot()?.tasks.purge.map(|purge| purge.store).unwrap_or_default();
            s3.keys = inline.access_key.zip(inline.secret_key).or(s3.keys.take());
            s3.endpoint = inline.endpoint.or(s3.endpoint.take());
            s3.region = inline.region.unwrap_or(s3.region.clone());
        }
        Ok(PurgeJob { task: self.name_any(), spec: spec.clone(), location, table, scope, input, backups })
    }

    async fn work(job: PurgeJob, context: &Context<PurgeProgress>) -> Result<()> {
        let (spec, stage) = (job.spec.clone(), context.run.stage);
        let purge = job.start(context).await?;
        let patience = if context.patient { BACKUP_PATIENCE } else { Duration::ZERO };
        let mut step = match stage {
            _ if spec.dry_run => Step::DryRun,
            Stage::Plan if context.in_cluster => {
                Step::Plan { most_pods: most_pods(spec.table_max_num_tasks, 10), patience }
            }
            Stage::Work => Step::Scan(context.share),
            _ => Step::Complete { patience },
        };
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(15));
        loop {
            if let Some(pods) = purge.cycle(step).await? {
                context.tell(|report| report.plan = Some(Plan { pods, segments_below: 0 }));
                return Ok(());
            }
            let PurgeState { waiting, failed, .. } = purge.state();
            if stage == Stage::Work {
                return Ok(());
            } else if waiting.is_empty() {
                let causes = list_some(failed.iter().map(|(file, cause)| format!("{}: {cause}", file.uri)), 3, "; ");
                let (outcome, reason) =
                    if failed.is_empty() { (Outcome::Done, "") } else { (Outcome::Failed, "InputFilesFailed") };
                context.tell(|report| report.conclude(outcome, reason, causes));
                return Ok(());
            }
            let topics = list_some(
                waiting.iter().map(|name| if name.is_empty() { "any topic".into() } else { format!("`{name}`") }),
                5,
                ", ",
            );
            let message = format!(
                "what is archived is erased, but the backup has yet to commit what Kafka held of {topics}; is it paused or failing?"
            );
            context.tell(|report| report.conclude(Outcome::Waiting, WAITING_FOR_BACKUP, message));
            if !context.patient {
                return Ok(());
            }
            context.stop.run_until_cancelled(backoff.wait()).await.ok_or_else(Error::interrupted)?;
            step = Step::Complete { patience };
        }
    }
}

impl SegmentPurgeTask {
    fn check_fields(&self, inputs: &Inputs) -> Result<()> {
        let spec = &self.spec;
        schedule_of(Some(&spec.timing))?;
        spec.max_input_size.as_ref().map(Size::bytes).transpose().at("maxInputSize")?;
        let about_files = spec.input != InputFiles::default()
            || spec.delete_processed_files
            || spec.max_input_files.is_some()
            || spec.max_input_size.is_some();
        match &spec.predicate {
            Some(_) if about_files => {
                return Err(invalid!("set either where, or inputDirURI and the other settings about files"));
            }
            Some(text) => drop(Requests::predicate("", text).at("where")?),
            None if spec.input.input_dir_uri.is_none() => {
                return Err(invalid!("set exactly one of inputDirURI and where"));
            }
            None => {}
        }
        if spec.topic_selectors.is_some() && spec.backup.is_none() {
            return Err(invalid!("topicSelectors: it narrows `backup`, which is not set"));
        } else if spec.persistent && spec.delete_processed_files {
            return Err(invalid!("persistent needs the files that deleteProcessedFiles would remove; set only one"));
        }
        let folder = |files: &InputFiles| {
            let uri = files.input_dir_uri.as_deref()?.trim();
            match Location::of_bucket(uri, None) {
                Some(bucket) => Some(bucket.as_path()),
                None => std::path::absolute(uri.trim_start_matches("file:").replace("//", "/"))
                    .ok()
                    .map(|path| path.canonicalize().unwrap_or(path)),
            }
        };
        let overlaps = |other: &InputFiles| {
            folder(&spec.input).zip(folder(other)).is_some_and(|(a, b)| a.starts_with(&b) || b.starts_with(&a))
        };
        let mut others =
            spec.delete_processed_files.then(|| inputs.catalog().all::<SegmentPurgeTask>()).into_iter().flatten();
        match others.find(|other| other.name_any() != self.name_any() && overlaps(&other.spec.input)) {
            Some(other) => Err(failure!(
                Conflict,
                "deleteProcessedFiles: SegmentPurgeTask `{}` reads this directory too, and would miss the files",
                other.name_any()
            )),
            None => Ok(()),
        }
    }
}

/// The Backups that write a Table's topic to its Storage, under whatever name.
fn backups_of(table: &Table, inputs: &Inputs) -> Result<Vec<(String, Selection)>> {
    let storage = inputs.get::<Storage>(&table.spec.storage)?.spec;
    let mut found = Vec::new();
    for backup in inputs.catalog().all::<Backup>() {
        let same_place =
            inputs.catalog().get::<Storage>(&backup.spec.sink).is_ok_and(|sink| sink.spec.same_place(&storage));
        // One whose selectors are broken is failing, and may well be this topic's.
        let selection = backup.spec.selection().unwrap_or(Selection { everything: true, ..Selection::default() });
        if same_place && table.spec.topic.as_ref().is_some_and(|topic| selection.chooses(topic)) {
            inputs.get::<Backup>(&backup.name_any())?;
            inputs.get::<Storage>(&backup.spec.sink)?;
            found.push((backup.name_any(), selection));
        }
    }
    Ok(found)
}

impl PurgeJob {
    async fn start(self, context: &Context<PurgeProgress>) -> Result<Purge> {
        let (task, spec) = (&self.task, &self.spec);
        let archive = match self.table.as_ref().filter(|_| !spec.dry_run) {
            Some(table) => table.define().await?.0,
            None => open_archive(&self.location).await?,
        };
        let requests = match &self.input {
            Some(input) => Requests::Files(input.open().await?),
            None => Requests::predicate(task, spec.predicate.as_deref().unwrap_or_default())?,
        };
        let settings = Settings {
            scope: self.scope,
            requests,
            backups: self.backups.into_iter().map(|(_, selection)| selection).collect(),
            mappings: spec
                .field_mappings
                .iter()
                .map(|m| Mapping { topic: m.topic.clone(), field: m.field.clone(), path: m.path.clone() })
                .collect(),
            report_undecodable: spec.on_undecodable == OnUndecodable::Report,
            persistent: spec.persistent || spec.predicate.is_some(),
            delete_processed: spec.delete_processed_files,
            most_files: spec.max_input_files.map(u64::from),
            most_bytes: spec.max_input_size.as_ref().map(Size::bytes).transpose()?,
        };
        let started_at = context.run.started_at();
        let run = RunInfo { task: task.clone(), id: context.run.id.clone(), started_at, stop: context.stop.clone() };
        let (report, with_lists) = (context.report.clone(), context.share.index == 0);
        Purge::new(
            archive,
            settings,
            run,
            Box::new(move |state| tell(&report, |report| describe(state, with_lists, report))),
        )
    }
}

fn describe(state: &PurgeState, with_lists: bool, report: &mut Report<PurgeProgress>) {
    let shown = if with_lists { api::LIST_LIMIT } else { 0 };
    let failed = state
        .failed
        .iter()
        .take(shown)
        .map(|(file, reason)| FailedFile { uri: file.uri.clone(), reason: reason.clone() });
    let counts = PurgeCounts {
        records_purged: state.tallies.values().map(|tally| tally.purged).sum(),
        segments_rewritten: state.tallies.values().map(|tally| tally.rewritten).sum(),
        rows_skipped: state.skipped.values().map(|(count, _)| count).sum(),
        undecodable_records: state.undecodable,
        records_matched: state.matched.0,
        segments_matched: state.matched.1,
    };
    report.progress = Some(PurgeProgress {
        watermark_start_time_ms: state.watermark,
        processed_input_files: state.processed[state.processed.len().saturating_sub(shown)..].to_vec(),
        total_processed_input_files: state.processed.len() as u64,
        processing_input_files: state.processing.iter().take(shown).cloned().collect(),
        total_processing_input_files: state.processing.len() as u64,
        failed_input_files: failed.collect(),
        total_failed_input_files: state.failed.len() as u64,
        oldest_unprocessed_time: state.oldest_unprocessed.map(api::time_of),
        records_purged: state.records_purged,
        last_run: LastRun::of(counts),
        next_run_time: None,
    });
    let lines = |(uri, (count, lines)): (&String, &(u64, Vec<u64>))| {
        let more = if *count > lines.len() as u64 {
            format!(" and {} more", count - lines.len() as u64)
        } else {
            String::new()
        };
        format!("{uri}: lines {}{more}", list_some(lines, usize::MAX, ", "))
    };
    // A run that takes no file leaves the last word on skipped rows standing.
    if state.took_files {
        let skipped = (!state.skipped.is_empty()).then(|| {
            format!(
                "rows with an empty or null field were skipped: {}",
                list_some(state.skipped.iter().map(lines), 10, "; ")
            )
        });
        report.findings = vec![Finding::warning("RowsSkipped", skipped)];
    }
    report.tables =
        state.heads.iter().filter(|head| head.definition.is_some()).take(shown).map(|head| snapshot(head)).collect();
}
