//! The worker of a SegmentPurgeTask.

mod checks;
mod progress;

use std::time::Duration;

use kube::ResourceExt;

use self::progress::describe;
use super::connections::{InputSettings, archive_location, open_archive};
use super::selectors;
use super::table::Placed;
use super::{Context, Inputs, Style, Work, most_pods, tell};
use crate::api::{Backup, OnUndecodable, Outcome, Plan, PurgeProgress, SegmentPurgeTask, SegmentPurgeTaskSpec};
use crate::api::{Size, Stage, Storage, Table, Workload};
use crate::clock::Backoff;
use crate::engine::Selection;
use crate::engine::purge::{Mapping, Purge, PurgeState, Requests, RunInfo, Scope, Settings, Step};
use crate::error::{At, Error, Result, invalid};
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
                let narrowed = spec.topic_selectors.as_ref().map(selectors::selection).transpose()?.map(Box::new);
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
