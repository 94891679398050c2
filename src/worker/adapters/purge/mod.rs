//! The worker of a SegmentPurgeTask.

mod checks;
mod progress;

use super::adapter::DELETION;
use crate::api::Cause;
use crate::api::Outcome;
use crate::archive::ArchiveTable;
use crate::error::failure;
use std::collections::BTreeMap;
use std::time::Duration;

use kube::ResourceExt;

use self::progress::{conclude, describe, waiting_for};
use super::adapter::{Adapter, Host, WorkerContext, most_pods};
use crate::api::{
    Backup, OnUndecodable, Plan, PurgeProgress, SegmentPurgeTask, SegmentPurgeTaskSpec, Size,
    Stage, Storage, Table, Workload,
};
use crate::engine::Selection;
use crate::engine::purge::{Mapping, Purge, PurgeState, Requests, RunInfo, Scope, Settings, Step};
use crate::error::{At, Error, Result, invalid};
use crate::store::Location;
use crate::support::clock::Backoff;
use crate::support::http::Login;
use crate::worker::resolve::{
    InputSettings, ResolvedTable, Resolver, archive_location, open_archive, selection,
};

/// How long one cycle waits for a running backup before the file is shown as waiting.
const BACKUP_PATIENCE: Duration = Duration::from_secs(6);

pub struct ResolvedPurge {
    task: String,
    uid: String,
    /// Where the files of an OFFLINE Table are.
    table_input: Option<InputSettings>,
    spec: SegmentPurgeTaskSpec,
    location: Location,
    table: Option<ResolvedTable>,
    scope: Scope,
    input: Option<InputSettings>,
    /// What each Backup that must answer selects, by its name.
    backups: BTreeMap<String, Selection>,
}

impl Adapter for SegmentPurgeTask {
    type Resolved = ResolvedPurge;
    fn resolve(&self, resolver: &Resolver) -> Result<ResolvedPurge> {
        let spec = &self.spec;
        self.check_fields(resolver)?;
        let (location, table, scope, backups) = match (&spec.table, &spec.backup) {
            (Some(name), None) => {
                let table: Table = resolver.get(name)?;
                let resolved = table
                    .resolve_table(resolver)
                    .at(format_args!("Table `{name}`"))?;
                (
                    resolved.location.clone(),
                    Some(resolved.clone()),
                    Scope::Table(resolved.name),
                    backups_of(&table, resolver)?,
                )
            }
            (None, Some(name)) => {
                let backup = resolver.get::<Backup>(name)?.spec;
                let narrowed = || spec.topic_selectors.as_ref().map(selection).transpose();
                let selection = backup.selection().at(format_args!("Backup `{name}`"))?;
                let names = [name.clone()]
                    .into_iter()
                    .chain(backup.take_over_from)
                    .collect();
                let scope = Scope::Backup {
                    names,
                    selection: selection.clone(),
                    narrowed: narrowed()?.map(Box::new),
                };
                (
                    archive_location(&backup.sink, resolver)?,
                    None,
                    scope,
                    [(name.clone(), selection)].into(),
                )
            }
            _ => return Err(invalid!("set exactly one of table and backup")),
        };
        if let Some(stray) = spec
            .field_mappings
            .iter()
            .find(|mapping| !scope.may_cover(&mapping.topic))
        {
            return Err(invalid!(
                "fieldMappings: `{}` is not among the topics that this task erases from",
                stray.topic
            ));
        }
        let mut input = spec
            .predicate
            .is_none()
            .then(|| InputSettings::resolve(&spec.input, &location, resolver))
            .transpose()?;
        if let (Some(Location::S3(s3)), Some(table)) = (
            input.as_mut().map(|input| &mut input.location),
            spec.table.as_ref().filter(|_| self.is_owned()),
        ) {
            let inline = resolver
                .get::<Table>(table)?
                .pinot()?
                .tasks
                .purge
                .map(|purge| purge.store)
                .unwrap_or_default();
            s3.keys = inline
                .access_key
                .zip(inline.secret_key)
                .map(|(name, secret)| Login { name, secret })
                .or(s3.keys.take());
            s3.endpoint = inline.endpoint.or(s3.endpoint.take());
            s3.region = inline.region.unwrap_or(s3.region.clone());
        }
        let offline = spec
            .table
            .as_ref()
            .map(|name| resolver.get::<Table>(name))
            .transpose()?
            .and_then(|table| table.spec.input);
        let table_input = offline
            .map(|input| InputSettings::resolve(&input.files, &location, resolver))
            .transpose()?;
        Ok(ResolvedPurge {
            task: self.name_any(),
            uid: self.uid().unwrap_or_default(),
            table_input,
            spec: spec.clone(),
            location,
            table,
            scope,
            input,
            backups,
        })
    }

    fn has_open_work(&self, progress: &PurgeProgress) -> bool {
        let holds_later_data =
            self.spec.holds_restores() && progress.total_processed_input_files > 0;
        !self.spec.dry_run
            && (holds_later_data
                || progress.total_processing_input_files + progress.total_failed_input_files > 0)
    }

    fn awaited_backups(task: &ResolvedPurge) -> Vec<String> {
        task.backups.keys().cloned().collect()
    }

    async fn work(task: ResolvedPurge, context: &WorkerContext<PurgeProgress>) -> Result<()> {
        let (spec, stage) = (task.spec.clone(), context.run.stage);
        let purge = task.start(context).await?;
        if context.run.trigger == DELETION {
            return purge.withdraw_all().await;
        }
        let patience = if context.host == Host::Once {
            Duration::ZERO
        } else {
            BACKUP_PATIENCE
        };
        let mut step = match stage {
            Stage::Plan if context.host == Host::Pod => Step::Plan {
                most_pods: most_pods(spec.table_max_num_tasks, 10),
                patience,
            },
            Stage::Work => Step::Scan(context.share),
            _ => Step::Complete { patience },
        };
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(15));
        loop {
            if let Some(pods) = purge.cycle(step).await? {
                context.report.tell(|report| {
                    report.plan = Some(Plan {
                        pods,
                        segments_below: 0,
                    })
                });
                return Ok(());
            }
            let PurgeState {
                waiting, failed, ..
            } = purge.state();
            if stage == Stage::Work {
                return Ok(());
            } else if waiting.is_empty() {
                context.report.tell(|report| conclude(&failed, report));
                return Ok(());
            }
            context
                .report
                .tell(|report| report.wait(waiting_for(&waiting)));
            if context.host == Host::Once {
                return Ok(());
            }
            context
                .stop
                .run_until_cancelled(backoff.wait())
                .await
                .ok_or_else(Error::interrupted)?;
            step = Step::Complete { patience };
        }
    }
}

impl SegmentPurgeTaskSpec {
    /// Nothing would ever apply a predicate with no schedule again.
    fn holds_restores(&self) -> bool {
        self.persistent || (self.predicate.is_some() && self.timing.schedule.is_some())
    }
}

/// The Backups that write a Table's topic to its Storage, under whatever name.
fn backups_of(table: &Table, resolver: &Resolver) -> Result<BTreeMap<String, Selection>> {
    let storage = resolver.get::<Storage>(&table.spec.storage)?.spec;
    let mut found = BTreeMap::new();
    // One that cannot be read may well be this topic's.
    for unread in resolver
        .catalog()
        .objects::<Backup>()
        .filter(|backup| backup.data["spec"]["sink"] == table.spec.storage.as_str())
    {
        if table.spec.topic.is_some() {
            resolver.catalog().get::<Backup>(&unread.name_any())?;
        }
    }
    for backup in resolver.catalog().all::<Backup>() {
        let same_place = resolver
            .catalog()
            .get::<Storage>(&backup.spec.sink)
            .is_ok_and(|sink| sink.spec.same_place(&storage));
        // One whose selectors are broken is failing, and may well be this topic's.
        let selection = backup.spec.selection().unwrap_or(Selection {
            everything: true,
            ..Selection::default()
        });
        if same_place
            && table
                .spec
                .topic
                .as_ref()
                .is_some_and(|topic| selection.chooses(topic))
        {
            resolver.get::<Backup>(&backup.name_any())?;
            resolver.get::<Storage>(&backup.spec.sink)?;
            found.insert(backup.name_any(), selection);
        }
    }
    Ok(found)
}

impl ResolvedPurge {
    /// A Table and its purge may be applied together, and a receipt for the empty table would be no use.
    async fn await_first_load(
        &self,
        table: &ArchiveTable,
        context: &WorkerContext<PurgeProgress>,
    ) -> Result<()> {
        let Some(input) = self
            .table_input
            .as_ref()
            .filter(|_| context.run.trigger != DELETION)
        else {
            return Ok(());
        };
        let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(15));
        while table.existing_head().await?.loaded_files.next_id() == 0
            && !input.open().await?.list().await?.is_empty()
        {
            let unloaded = failure!(
                MissingReference,
                "the Table `{}` has yet to load its files, whose people would come in after the receipt",
                table.name
            );
            if context.host == Host::Once {
                return Err(unloaded);
            }
            context
                .report
                .tell(|report| report.wait(Cause::new("WaitingForLoad", unloaded.message)));
            context
                .stop
                .run_until_cancelled(backoff.wait())
                .await
                .ok_or_else(Error::interrupted)?;
        }
        context
            .report
            .tell(|report| report.set_outcome(Outcome::Working));
        Ok(())
    }

    async fn start(self, context: &WorkerContext<PurgeProgress>) -> Result<Purge> {
        let (task, spec) = (&self.task, &self.spec);
        let archive = open_archive(&self.location).await?;
        if let Some(table) = self.table.as_ref().filter(|_| !spec.dry_run) {
            let defined = table.define_in(&archive).await?;
            self.await_first_load(&defined.table, context).await?;
        }
        let requests = match &self.input {
            Some(input) => Requests::Files(input.open().await?),
            None => Requests::predicate(
                task,
                &self.uid,
                spec.predicate.as_deref().unwrap_or_default(),
            )?,
        };
        let settings = Settings {
            scope: self.scope,
            requests,
            backups: self.backups.into_values().collect(),
            mappings: spec
                .field_mappings
                .iter()
                .map(|m| Mapping {
                    topic: m.topic.clone(),
                    field: m.field.clone(),
                    path: m.path.clone(),
                })
                .collect(),
            dry_run: spec.dry_run,
            report_undecodable: spec.on_undecodable == OnUndecodable::Report,
            persistent: spec.persistent || spec.predicate.is_some(),
            holds_restores: spec.holds_restores(),
            delete_processed: spec.delete_processed_files,
            most_files: spec.max_input_files.map(u64::from),
            most_bytes: spec.max_input_size.as_ref().map(Size::bytes).transpose()?,
        };
        let started_at = context.run.started_at();
        let run = RunInfo {
            task: task.clone(),
            id: context.run.id.clone(),
            started_at,
            stop: context.stop.clone(),
        };
        let (reporter, list_limit) = (context.report.clone(), context.list_limit());
        Purge::new(
            archive,
            settings,
            run,
            Box::new(move |state| reporter.tell(|report| describe(state, list_limit, report))),
        )
    }
}
