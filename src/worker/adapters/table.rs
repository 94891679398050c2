//! The worker of a Table: it applies the definition, loads files, and expires segments.

use std::time::Duration;

use super::adapter::{Adapter, WorkerContext, snapshot};
use super::findings::{idle_transforms_finding, upkeep_findings};
use crate::api::{self, Cause, FailedFile, Finding, Table, TableInput, TableProgress, Workload};
use crate::archive::Sweeper;
use crate::engine::load::{self, LoadState, OnDeleted, Separator};
use crate::engine::retention;
use crate::engine::retention::{Compacted, Retention};
use crate::engine::sample::idle_transforms;
use crate::error::{At, Result, invalid};
use crate::input::Format;
use crate::support::text::list_some;
use crate::support::units::parse_duration;
use crate::table::pinot::PinotTable;
use crate::worker::resolve::{InputSettings, ResolvedTable, Resolver, owned_tasks, schedule_of};

pub struct ResolvedLoad {
    pub table: ResolvedTable,
    input: Option<InputSettings>,
    separator: Option<Separator>,
    on_deleted: OnDeleted,
    /// It loads only when a user asks.
    is_suspended: bool,
    retention: Option<Duration>,
    findings: Vec<Finding>,
}

impl Adapter for Table {
    type Resolved = ResolvedLoad;
    fn resolve(&self, resolver: &Resolver) -> Result<ResolvedLoad> {
        let (spec, resolved) = (&self.spec, self.resolve_table(resolver)?);
        schedule_of(spec.input.as_ref().map(|input| &input.timing)).at("input")?;
        for task in owned_tasks(self)? {
            schedule_of(task.timing.as_ref()).at("tableConfig.task")?;
        }
        if spec.retention.is_some() && spec.input.is_none() {
            return Err(invalid!(
                "retention: a topic's retention is set on its Backup"
            ));
        }
        Ok(ResolvedLoad {
            input: spec
                .input
                .as_ref()
                .map(|input| {
                    InputSettings::resolve(&input.files, &resolved.site.location, resolver)
                })
                .transpose()
                .at("input")?,
            retention: spec
                .retention
                .as_ref()
                .map(|retention| parse_duration(&retention.delete_after))
                .transpose()
                .at("retention.deleteAfter")?,
            findings: findings(&self.pinot()?),
            separator: spec
                .input
                .as_ref()
                .map(separator)
                .transpose()
                .at("input.decimalSeparator")?
                .flatten(),
            on_deleted: match spec.input.as_ref().map(|input| input.on_file_deleted) {
                Some(api::OnFileDeleted::Unload) => OnDeleted::Unload,
                _ => OnDeleted::Keep,
            },
            is_suspended: self.timing().is_some_and(|timing| timing.suspend),
            table: resolved,
        })
    }

    async fn work(load: ResolvedLoad, context: &WorkerContext<TableProgress>) -> Result<()> {
        context
            .report
            .tell(|report| report.findings = load.findings.clone());
        let table = load
            .table
            .define_in(&context.open(&load.table.site).await?)
            .await?
            .table;
        if load.input.is_some() {
            table.withdraw_unless_wanted().await?;
        }
        let loads = context.run.trigger != "retention"
            && (!load.is_suspended || context.run.trigger == "trigger");
        let input = match load.input.as_ref().filter(|_| loads) {
            Some(input) => Some(load::Input {
                directory: input.open().await.at("input")?,
                separator: load.separator,
                on_deleted: load.on_deleted,
            }),
            None => None,
        };
        let tell = |state: &LoadState| {
            context
                .report
                .tell(|report| report.progress = Some(progress(state)))
        };
        let mut state = load::run(&table, input.as_ref(), &context.stop, &tell).await?;
        if let Some(age) = load.retention {
            table.check_not_behind().await?;
            if retention::expire(
                &table,
                Retention {
                    age,
                    compacted: Compacted::Expire,
                },
            )
            .await?
                > 0
            {
                state.unswept = Sweeper::default().finish(&table).await.err();
            }
            state.head = table.existing_head().await?;
        }
        let mut found = vec![idle_transforms_finding(
            &idle_transforms(&table, &state.head).await?,
        )];
        found.extend(upkeep_findings(
            [(table.name.as_str(), &*state.head)].into_iter(),
            state.unswept.as_slice(),
        ));
        context.report.tell(|report| report.findings.extend(found));
        tell(&state);
        if !state.failed.is_empty() {
            let causes = list_some(
                state
                    .failed
                    .iter()
                    .map(|file| format!("{}: {}", file.uri, file.cause)),
                3,
                "; ",
            );
            context
                .report
                .tell(|report| report.fail(Cause::new("InputFilesFailed", causes)));
        }
        Ok(())
    }
}

fn separator(input: &TableInput) -> Result<Option<Separator>> {
    let is_csv = matches!(
        Format::parse(input.files.input_format.as_deref(), None)?,
        Format::Csv(_)
    );
    match input.decimal_separator.as_deref() {
        None => Ok(None),
        Some(_) if !is_csv => Err(invalid!("only CSV has one")),
        Some(".") => Ok(Some(Separator::Point)),
        Some(",") => Ok(Some(Separator::Comma)),
        Some(other) => Err(invalid!("`{other}` is neither `.` nor `,`")),
    }
}

fn progress(state: &LoadState) -> TableProgress {
    let failed = state.failed.iter().map(|file| FailedFile {
        uri: file.uri.clone(),
        reason: file.cause.clone(),
    });
    TableProgress {
        archive: snapshot(&state.head),
        loaded_input_files: state.loaded[state.loaded.len().saturating_sub(api::LIST_LIMIT)..]
            .to_vec(),
        total_loaded_input_files: state.loaded.len() as u64,
        failed_input_files: api::newest(failed.collect()),
        total_failed_input_files: state.failed.len() as u64,
        incomplete_rows: state.counts.incomplete,
        dropped_rows: state.counts.dropped,
        sanitized_rows: state.counts.sanitized,
        next_run_time: None,
    }
}

fn findings(pinot: &PinotTable) -> Vec<Finding> {
    let lists = pinot.unapplied.labelled();
    let lists = lists
        .iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(label, names)| format!("{label}: {}", list_some(*names, 60, ", ")));
    let named = lists.collect::<Vec<_>>().join("; ");
    let reason = match (pinot.unapplied.unsupported.is_empty(), named.is_empty()) {
        (false, _) => "UnsupportedFeatures",
        (true, false) => "SettingsWithoutEffect",
        (true, true) => "AllApplied",
    };
    let inline_keys = pinot
        .tasks
        .purge
        .as_ref()
        .is_some_and(|purge| purge.store.secret_key.is_some());
    let retention = "the table config's retention is not applied and deletes nothing; to delete by age, set spec.retention on the Backup or the OFFLINE Table";
    let credentials = "input.fs.prop.accessKey and secretKey can be read by anyone who can read this Table; prefer a Storage with a Secret";
    vec![
        Finding::new(
            "FullySupported",
            pinot.unapplied.unsupported.is_empty(),
            reason,
            named,
        ),
        Finding::warning(
            "RetentionNotApplied",
            pinot.has_retention.then(|| retention.into()),
        ),
        Finding::warning("InlineCredentials", inline_keys.then(|| credentials.into())),
    ]
}
