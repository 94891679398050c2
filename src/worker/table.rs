//! The worker of a Table: it applies the definition, loads files, and expires segments.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use kube::{Resource, ResourceExt};

use super::connections::{InputSettings, archive_location, open_archive};
use super::{Context, Inputs, Style, Work, schedule_of};
use crate::api::{self, FailedFile, Finding, InputFiles, Outcome, RefreshSegmentTask, RefreshSegmentTaskSpec};
use crate::api::{SegmentPurgeTask, SegmentPurgeTaskSpec, Size, Table, TableProgress, TableSnapshot, Timing};
use crate::archive::{Archive, ArchiveTable, Head, Proposal, Revision, check_table_name};
use crate::engine::load::{self, LoadState};
use crate::engine::retention;
use crate::error::{At, Result, invalid};
use crate::input::Format;
use crate::store::Location;
use crate::table::pinot::{self, PinotTable, Source};
use crate::text::list_some;
use crate::units::parse_duration;

static FIRST_READ: LazyLock<i64> = LazyLock::new(crate::clock::now_millis);

/// A Table's place in an archive, and what it wants there.
#[derive(Clone)]
pub struct Placed {
    pub location: Location,
    pub name: String,
    proposal: Proposal,
}

pub struct TableJob {
    pub(super) placed: Placed,
    input: Option<InputSettings>,
    retention: Option<Duration>,
    findings: Vec<Finding>,
}

impl Placed {
    /// A task applies the definition itself, so that it never runs ahead of an edit that came before it.
    pub(super) async fn define(&self) -> Result<(Archive, Arc<ArchiveTable>, Arc<Head>)> {
        let archive = open_archive(&self.location).await?;
        let table = archive.table(&self.name)?;
        let head = table.define(&self.proposal).await?;
        Ok((archive, table, head))
    }
}

impl Table {
    pub(super) fn pinot(&self) -> Result<PinotTable> {
        let source = match (&self.spec.topic, &self.spec.input) {
            (Some(_), None) => Source::Topic,
            (None, Some(input)) => {
                match Format::parse(input.files.input_format.as_deref(), input.files.delimiter.as_deref())
                    .at("input")?
                {
                    Format::Csv(_) => Source::CsvFiles,
                    _ => Source::Files,
                }
            }
            _ => return Err(invalid!("set exactly one of topic (REALTIME) and input (OFFLINE)")),
        };
        pinot::read(&self.spec.schema, &self.spec.table_config, source)
    }

    pub(super) fn place(&self, inputs: &Inputs) -> Result<Placed> {
        let definition = self.pinot()?.projection.definition;
        let name = self.spec.topic.clone().unwrap_or_else(|| self.name_any());
        check_table_name(&name)?;
        let created_at = self.creation_timestamp().map_or(0, |created| created.0.as_millisecond());
        let revision = match inputs.in_cluster() {
            true => Revision::Cluster(created_at, self.meta().generation.unwrap_or(0)),
            false => Revision::Process(*FIRST_READ),
        };
        let proposal = Proposal {
            resource: self.name_any(),
            take_over_from: self.spec.take_over_from.clone(),
            revision,
            offline: self.spec.input.is_some(),
            definition,
        };
        Ok(Placed { location: archive_location(&self.spec.storage, inputs)?, name, proposal })
    }
}

impl Work for Table {
    type Job = TableJob;
    const STYLE: Style = Style::Standing;

    fn resolve(&self, inputs: &Inputs) -> Result<TableJob> {
        let (spec, placed) = (&self.spec, self.place(inputs)?);
        schedule_of(spec.input.as_ref().map(|input| &input.timing)).at("input")?;
        let (refresh, purge) = owned_tasks(self)?;
        for timing in [refresh.map(|task| task.spec.timing), purge.map(|task| task.spec.timing)] {
            schedule_of(timing.as_ref()).at("tableConfig.task")?;
        }
        if spec.retention.is_some() && spec.input.is_none() {
            return Err(invalid!("retention: a topic's retention is set on its Backup"));
        }
        Ok(TableJob {
            input: spec
                .input
                .as_ref()
                .map(|input| InputSettings::resolve(&input.files, &placed.location, inputs))
                .transpose()
                .at("input")?,
            retention: spec
                .retention
                .as_ref()
                .map(|retention| parse_duration(&retention.delete_after))
                .transpose()
                .at("retention.deleteAfter")?,
            findings: findings(&self.pinot()?),
            placed,
        })
    }

    async fn work(job: TableJob, context: &Context<TableProgress>) -> Result<()> {
        context.tell(|report| report.findings = job.findings.clone());
        let (_, table, _) = job.placed.define().await?;
        let input = match job.input.as_ref().filter(|_| context.run.trigger != "retention") {
            Some(input) => Some(input.open().await.at("input")?),
            None => None,
        };
        let tell = |state: &LoadState| context.tell(|report| report.progress = Some(progress(state)));
        let mut state = load::run(&table, input.as_ref(), &context.stop, &tell).await?;
        if let Some(age) = job.retention {
            retention::expire(&table, age).await?;
            state.head = table.existing_head().await?;
        }
        tell(&state);
        if !state.failed.is_empty() {
            let causes = list_some(state.failed.iter().map(|(uri, cause)| format!("{uri}: {cause}")), 3, "; ");
            context.tell(|report| report.conclude(Outcome::Failed, "InputFilesFailed", causes));
        }
        Ok(())
    }
}

fn progress(state: &LoadState) -> TableProgress {
    let failed = state.failed.iter().map(|(uri, reason)| FailedFile { uri: uri.clone(), reason: reason.clone() });
    TableProgress {
        archive: snapshot(&state.head),
        loaded_input_files: state.loaded[state.loaded.len().saturating_sub(api::LIST_LIMIT)..].to_vec(),
        total_loaded_input_files: state.loaded.len() as u64,
        failed_input_files: api::newest(failed.collect()),
        total_failed_input_files: state.failed.len() as u64,
        incomplete_rows: state.counts.incomplete,
        dropped_rows: state.counts.dropped,
        sanitized_rows: state.counts.sanitized,
        next_run_time: None,
    }
}

pub(super) fn snapshot(head: &Head) -> TableSnapshot {
    TableSnapshot {
        archive_id: head.id.clone(),
        commit: head.commit,
        rows: head.rows,
        bytes: head.bytes,
        segments: head.segment_count(),
        stale_segments: head.stale_segments(),
        schema_changed_time: head.definition.as_ref().map(|stored| api::time_of(stored.schema_changed_at)),
        config_changed_time: head.definition.as_ref().map(|stored| api::time_of(stored.config_changed_at)),
    }
}

fn findings(pinot: &PinotTable) -> Vec<Finding> {
    let lists = [("not supported", &pinot.unsupported), ("no meaning here", &pinot.meaningless)];
    let lists = lists
        .iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(label, names)| format!("{label}: {}", list_some(*names, 60, ", ")));
    let named = lists.collect::<Vec<_>>().join("; ");
    let reason = match (pinot.unsupported.is_empty(), named.is_empty()) {
        (false, _) => "UnsupportedFeatures",
        (true, false) => "SettingsWithoutMeaning",
        (true, true) => "AllApplied",
    };
    let inline_keys = pinot.tasks.purge.as_ref().is_some_and(|purge| purge.store.secret_key.is_some());
    let retention = "the table config's retention is not applied and deletes nothing; to delete by age, set spec.retention on the Backup or the OFFLINE Table";
    let credentials = "input.fs.prop.accessKey and secretKey can be read by anyone who can read this Table; prefer a Storage with a Secret";
    vec![
        Finding::new("FullySupported", named.is_empty(), reason, named),
        Finding::warning("RetentionNotApplied", pinot.has_retention.then(|| retention.into())),
        Finding::warning("InlineCredentials", inline_keys.then(|| credentials.into())),
    ]
}

/// The tasks that `taskTypeConfigsMap` asks for. Inline keys stay in the Table, where the worker reads them.
pub fn owned_tasks(table: &Table) -> Result<(Option<RefreshSegmentTask>, Option<SegmentPurgeTask>)> {
    fn owned_by<K: Resource>(table: &Table, mut task: K) -> K {
        let mut owner = table.clone();
        owner.metadata.uid.get_or_insert_default();
        task.meta_mut().namespace = table.namespace();
        task.meta_mut().owner_references = Some(owner.controller_owner_ref(&()).into_iter().collect());
        task
    }
    let (tasks, name) = (table.pinot()?.tasks, table.name_any());
    let refresh = tasks.refresh.map(|settings| RefreshSegmentTaskSpec {
        table: name.clone(),
        timing: Timing { schedule: settings.schedule, ..Timing::default() },
        table_max_num_tasks: settings.most_pods,
        pod: table.spec.pod.clone(),
        ..RefreshSegmentTaskSpec::default()
    });
    let purge = tasks.purge.map(|settings| SegmentPurgeTaskSpec {
        table: Some(name.clone()),
        input: InputFiles {
            input_dir_uri: Some(settings.input_dir),
            input_format: settings.input_format,
            delimiter: settings.delimiter,
            input_storage: None,
        },
        max_input_files: settings.most_files,
        max_input_size: settings.most_bytes.map(Size::Bytes),
        timing: Timing { schedule: settings.schedule, ..Timing::default() },
        table_max_num_tasks: settings.most_pods,
        pod: table.spec.pod.clone(),
        ..SegmentPurgeTaskSpec::default()
    });
    Ok((
        refresh.map(|spec| owned_by(table, RefreshSegmentTask::new(&format!("{name}-refresh"), spec))),
        purge.map(|spec| owned_by(table, SegmentPurgeTask::new(&format!("{name}-purge"), spec))),
    ))
}
