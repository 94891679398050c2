//! The worker of a SegmentPurgeTask.

mod checks;
mod progress;
mod target;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kube::ResourceExt;

use self::progress::{conclude, describe, waiting_for};
use self::target::{PurgeTarget, TargetTable};
use super::adapter::{Adapter, DELETION, Host, WorkerContext, most_pods};
use crate::api::{
    Cause, Outcome, Plan, PurgeProgress, Redaction, SegmentPurgeTask, SegmentPurgeTaskSpec, Size,
    Stage, Table, Workload,
};
use crate::archive::ArchiveTable;
use crate::engine::purge::{Purge, PurgeState, Requests, RunInfo, Settings, Step};
use crate::error::{Error, Result, failure};
use crate::store::Location;
use crate::support::clock::Backoff;
use crate::support::http::Login;
use crate::support::signing::SigningKey;
use crate::worker::resolve::{InputSettings, Resolver, signing_key};

/// How long one cycle waits for a Backup to start, before the file is shown as waiting.
const BACKUP_PATIENCE: Duration = Duration::from_secs(6);

pub struct ResolvedPurge {
    task: String,
    uid: String,
    spec: SegmentPurgeTaskSpec,
    target: PurgeTarget,
    input: Option<InputSettings>,
    /// None in the operator too, which reads no Secret.
    signing_key: Option<SigningKey>,
}

impl Adapter for SegmentPurgeTask {
    type Resolved = ResolvedPurge;
    fn resolve(&self, resolver: &Resolver) -> Result<ResolvedPurge> {
        let spec = &self.spec;
        self.check_fields(resolver)?;
        let target = PurgeTarget::resolve(spec, resolver)?;
        let mut input = spec
            .predicate
            .is_none()
            .then(|| InputSettings::resolve(&spec.input, &target.site.location, resolver))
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
        let signing_key = signing_key(resolver, &spec.signing_key_from)?;
        Ok(ResolvedPurge {
            task: self.name_any(),
            uid: self.uid().unwrap_or_default(),
            spec: spec.clone(),
            target,
            input,
            signing_key,
        })
    }

    fn has_open_work(&self, progress: &PurgeProgress) -> bool {
        let holds_later_data =
            self.spec.holds_restores() && progress.total_processed_input_files > 0;
        !self.spec.dry_run
            && (holds_later_data
                || progress.total_processing_input_files + progress.total_failed_input_files > 0)
    }

    fn only_reads(&self) -> bool {
        self.spec.dry_run
    }

    fn awaited_backups(task: &ResolvedPurge) -> Vec<String> {
        task.target.backups.keys().cloned().collect()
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

impl ResolvedPurge {
    /// A Table and its purge may be applied together, and a receipt for the empty table would be no use.
    async fn await_first_load(
        table: &ArchiveTable,
        input: &InputSettings,
        context: &WorkerContext<PurgeProgress>,
    ) -> Result<()> {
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
        let archive = match spec.dry_run {
            true => self.target.site.open().await?.publishing(None),
            false => context.open(&self.target.site).await?,
        };
        for TargetTable { table, input } in self.target.tables.iter().filter(|_| !spec.dry_run) {
            let defined = table.define_in(&archive).await?;
            if let Some(input) = input.as_ref().filter(|_| context.run.trigger != DELETION) {
                Self::await_first_load(&defined.table, input, context).await?;
            }
        }
        let requests = match &self.input {
            Some(input) => Requests::Files(input.open().await?),
            None => Requests::predicate(
                task,
                &self.uid,
                spec.predicate.as_deref().unwrap_or_default(),
            )?,
        };
        let mut redactions = BTreeMap::<String, BTreeSet<String>>::new();
        for Redaction { topic, paths } in spec.redact.iter().cloned() {
            redactions.entry(topic).or_default().extend(paths);
        }
        let settings = Settings {
            backups: self.target.backups.into_values().collect(),
            redactions,
            signing_key: self.signing_key,
            dry_run: spec.dry_run,
            persistent: spec.persistent || spec.predicate.is_some(),
            holds_restores: spec.holds_restores(),
            delete_processed: spec.delete_processed_files,
            most_files: spec.max_input_files.map(u64::from),
            most_bytes: spec.max_input_size.as_ref().map(Size::bytes).transpose()?,
            ..spec.matching_settings(self.target.scope, requests)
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
            Box::new(move |state| {
                reporter.tell(|report| describe(state, started_at, list_limit, report))
            }),
        )
    }
}
