//! Runs manifests in this process, through the same adapters as a pod.

use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use kube::ResourceExt;
use tokio_util::sync::CancellationToken;

use super::results::{ResourceResult, Results, SUSPENDED};
use crate::api::{
    Backup, BackupProgress, Cause, Connection, EventHub, Kind, Phase, Progress, Report, Restore,
    Role, Run, SegmentPurgeTask, State, Status, Storage, Table, TableProgress, Timing, Workload,
    for_workload, now, role_of, time_of,
};
use crate::engine::{Share, publisher};
use crate::error::{ErrorKind, Result, invalid};
use crate::support::text::suggest;
use crate::worker::adapters::{
    Adapter, Host, Reporter, WAITING_FOR_BACKUP, WorkerContext, perform, snapshot,
};
use crate::worker::resolve::{
    ArchiveSite, Catalog, ConnectionKind, Manifests, Resolver, ResourceKey, Secrets, schedule_of,
};

/// A purge can need the backup twice: once for its tables, and again for those that the first time added.
const CATCH_UPS: usize = 2;
const REPORT_INTERVAL: Duration = Duration::from_millis(100);

pub struct LocalRun<'a> {
    manifests: &'a Manifests,
    secrets: Secrets,
    host: Host,
    stop: CancellationToken,
    results: Results<'a>,
}

impl<'a> LocalRun<'a> {
    /// `observe` is told of each change of a status.
    pub fn new(
        manifests: &'a Manifests,
        host: Host,
        stop: CancellationToken,
        observe: &'a (dyn Fn(&ResourceResult) + Sync),
    ) -> LocalRun<'a> {
        LocalRun {
            manifests,
            secrets: manifests.secrets(),
            host,
            stop,
            results: Results::new(manifests, observe),
        }
    }

    /// A suspended task runs only if it is `named`. So does a Table's own, apart from its schedule when following.
    pub async fn run(self, named: &[String]) -> Result<Vec<ResourceResult>> {
        let backups = self.of_role(|role| role == Role::Stream);
        let tables = self.of_role(|role| role == Role::Definition);
        let tasks = self.of_role(Role::is_task);
        let task_names = || tasks.iter().chain(&tables).map(|task| &task.name);
        if let Some(unknown) = named
            .iter()
            .find(|name| !task_names().any(|task| task == *name))
        {
            return Err(invalid!(
                "--task: there is no task `{unknown}`{}",
                suggest(unknown, task_names())
            ));
        }
        let runs_at_once = |task: &ResourceKey| {
            !(self.is_owned(task) || self.is_suspended(task)) || named.contains(&task.name)
        };
        let trigger = |key: &ResourceKey| {
            if self.is_suspended(key) && named.contains(&key.name) {
                "trigger"
            } else {
                "run"
            }
        };
        for task in tasks
            .iter()
            .filter(|task| self.is_suspended(task) && !runs_at_once(task))
        {
            for_workload!(task.kind.as_str(), W => self.show_suspended::<W>(task));
        }

        self.check_connections::<EventHub>();
        self.check_connections::<Storage>();
        self.look_at_tables(&tables).await;
        if self.host == Host::Following {
            let follow_task = async |task: &ResourceKey| {
                if runs_at_once(task) {
                    self.once(task, trigger(task)).await;
                }
                self.follow_schedule(task).await;
            };
            let all_but_backups = async {
                join_all(tables.iter().map(|table| self.once(table, trigger(table)))).await;
                let loads = join_all(tables.iter().map(|table| self.follow_schedule(table)));
                futures::join!(loads, join_all(tasks.iter().map(|task| follow_task(task))));
            };
            futures::join!(
                join_all(
                    backups
                        .iter()
                        .map(|backup| self.follow_backup(backup, &tasks))
                ),
                all_but_backups
            );
        } else {
            for key in backups
                .iter()
                .chain(&tables)
                .chain(tasks.iter().filter(|task| runs_at_once(task)))
            {
                self.once(key, trigger(key)).await;
            }
            // As in a disaster recovery, a Restore may since have created the topics that a Backup missed.
            let has_restored = tasks
                .iter()
                .any(|task| task.kind == ResourceKey::of::<Restore>("").kind);
            for backup in backups
                .iter()
                .filter(|backup| has_restored && self.missed_topics(backup))
            {
                self.once(backup, "run").await;
            }
        }
        self.look_at_tables(&tables).await;
        let catalog = self.results.catalog();
        for task in &tasks {
            for_workload!(task.kind.as_str(), W => self.observe::<W>(task, &catalog));
        }
        // What is only restored from, or searched by a dry run, may well be read-only.
        let only_reads = |key: &&ResourceKey| {
            let catalog = &self.manifests.catalog;
            for_workload!(key.kind.as_str(), W => catalog.get::<W>(&key.name).is_ok_and(|task| task.only_reads()))
                == Some(true)
        };
        if tasks.is_empty()
            || !(backups.is_empty() && tables.is_empty() && tasks.iter().all(only_reads))
        {
            self.publish_archives().await;
        }
        Ok(self.results.all())
    }

    /// In the order of the manifests.
    fn of_role(&self, wanted: impl Fn(Role) -> bool) -> Vec<&'a ResourceKey> {
        self.manifests
            .order
            .iter()
            .filter(|key| role_of(&key.kind).is_some_and(&wanted))
            .collect()
    }

    fn is_owned(&self, task: &ResourceKey) -> bool {
        self.manifests
            .catalog
            .find(task)
            .is_some_and(|object| !object.owner_references().is_empty())
    }

    fn timing(&self, key: &ResourceKey) -> Option<Timing> {
        let catalog = &self.manifests.catalog;
        for_workload!(key.kind.as_str(), W => catalog.get::<W>(&key.name).ok()?.timing().cloned())
            .flatten()
    }

    fn missed_topics(&self, backup: &ResourceKey) -> bool {
        let status = self.results.status::<BackupProgress>(backup);
        status
            .condition("Ready")
            .is_some_and(|ready| ready.reason == "TopicNotFound")
    }

    fn is_suspended(&self, key: &ResourceKey) -> bool {
        self.timing(key).is_some_and(|timing| timing.suspend)
    }

    fn show_suspended<W: Adapter>(&self, key: &ResourceKey) {
        let suspended = Cause::new(
            SUSPENDED,
            format!(
                "it is suspended, and was left alone; `--task {}` runs it",
                key.name
            ),
        );
        let state = self.resolve::<W>(key).map_or_else(
            |error| State::Failed(Cause::of(&error)),
            |_| State::Pending(suspended),
        );
        self.results
            .update::<W::Progress>(key, |status| status.show(W::ROLE, state));
    }

    fn observe<W: Adapter>(&self, key: &ResourceKey, catalog: &Catalog) {
        if let Ok(task) = catalog.get::<W>(&key.name) {
            let mut status = self.results.status(key);
            if status != Status::default() && task.observe(catalog, &mut status) {
                self.results.update(key, |old| *old = status);
            }
        }
    }

    fn resolver(&self) -> Resolver<'_> {
        Resolver::new(&self.manifests.catalog, &self.secrets)
    }

    fn resolve<W: Adapter>(&self, key: &ResourceKey) -> Result<W::Resolved> {
        self.manifests
            .catalog
            .get::<W>(&key.name)?
            .resolve(&self.resolver())
    }

    fn check_connections<C: ConnectionKind>(&self) {
        let catalog = &self.manifests.catalog;
        for name in catalog.objects::<C>().map(|object| object.name_any()) {
            let checked = catalog
                .get::<C>(&name)
                .and_then(|resource| resource.check(&self.resolver()));
            self.results
                .update::<Connection>(&ResourceKey::of::<C>(&name), |status| {
                    status.progress.location = checked.clone().unwrap_or_default();
                    status.show(
                        C::ROLE,
                        checked
                            .map_or_else(|error| State::Failed(Cause::of(&error)), |_| State::Done),
                    );
                });
        }
    }

    /// Also the tables that no worker has looked at.
    async fn publish_archives(&self) {
        let names = self
            .manifests
            .catalog
            .objects::<Storage>()
            .map(|object| object.name_any());
        for name in names.collect::<Vec<_>>() {
            let site = ArchiveSite::named(&name, &self.resolver()).ok();
            let Some(site) =
                site.filter(|site| site.iceberg.is_some() && !self.stop.is_cancelled())
            else {
                continue;
            };
            if let Err(error) = async { publisher::publish_all(&site.open().await?).await }.await {
                let fail = |status: &mut Status<Connection>| {
                    status.show(Storage::ROLE, State::Failed(Cause::of(&error)))
                };
                self.results
                    .update::<Connection>(&ResourceKey::of::<Storage>(&name), fail);
            }
        }
    }

    /// Applies the definitions before any Backup starts, and shows the final counts after everything else has run.
    /// A Table's own run reports any failure.
    async fn look_at_tables(&self, tables: &[&ResourceKey]) {
        for key in tables {
            let status = self.results.status::<TableProgress>(key);
            if status
                .condition("Ready")
                .is_some_and(|ready| ready.status == "False" && ready.reason != "InputFilesFailed")
            {
                continue;
            }
            let Ok(load) = self.resolve::<Table>(key) else {
                continue;
            };
            let defined = async {
                let archive = load.table.site.open().await?;
                let defined = load.table.define_in(&archive).await;
                archive.signal.tell().await.ok();
                defined
            };
            let Ok(defined) = defined.await else {
                continue;
            };
            self.results.update::<TableProgress>(key, |status| {
                status.progress.archive = snapshot(&defined.head);
                if status.phase == Phase::Ready {
                    status.show(Table::ROLE, State::Done);
                }
            });
        }
    }

    fn once<'b>(&'b self, key: &'b ResourceKey, trigger: &'static str) -> BoxFuture<'b, ()> {
        let run = Run::start(trigger);
        for_workload!(key.kind.as_str(), W => self.run_with_backups::<W>(key, run).boxed())
            .unwrap_or_else(|| async {}.boxed())
    }

    /// Where no Backup is running to answer a task, they are run when it asks.
    async fn run_with_backups<W: Adapter>(&self, key: &ResourceKey, run: Run) {
        for left in (0..=CATCH_UPS).rev() {
            let state = self.attempt::<W>(key, run.clone()).await;
            let waits =
                matches!(state, State::Waiting(cause) if cause.reason == WAITING_FOR_BACKUP);
            if !waits || left == 0 || self.host == Host::Following {
                return;
            }
            let Ok(awaited) = self
                .resolve::<W>(key)
                .map(|resolved| W::awaited_backups(&resolved))
            else {
                return;
            };
            let mut has_asked = false;
            for backup in self.of_role(|role| role == Role::Stream) {
                let status = self.results.status::<BackupProgress>(backup);
                let is_hopeless = status.phase == Phase::Paused
                    || (status.phase == Phase::Failed && status.progress.records == 0);
                if awaited.contains(&backup.name) && !is_hopeless {
                    self.attempt::<Backup>(backup, Run::start("run")).await;
                    has_asked = true;
                }
            }
            if !has_asked {
                return;
            }
        }
    }

    /// A purge shuts the Backup out when it takes on a forgotten segment, and then waits for that Backup's answer.
    async fn follow_backup(&self, backup: &ResourceKey, tasks: &[&ResourceKey]) {
        let purge_kind = ResourceKey::of::<SegmentPurgeTask>("").kind;
        let is_needed = tasks.iter().any(|task| task.kind == purge_kind);
        loop {
            let state = self.attempt::<Backup>(backup, Run::start("run")).await;
            let is_shut_out =
                matches!(state, State::Failed(cause) if cause.reason == ErrorKind::Fenced.reason());
            if !is_needed || !is_shut_out || self.stop.is_cancelled() {
                return;
            }
        }
    }

    async fn follow_schedule(&self, key: &ResourceKey) {
        let kind = key.kind.as_str();
        let Ok(Some(schedule)) =
            schedule_of(self.timing(key).filter(|timing| !timing.suspend).as_ref())
        else {
            return;
        };
        let mut last = jiff::Timestamp::now();
        while let Some(next) = schedule.next_after(last) {
            for_workload!(kind, W => self.show_next_run::<W>(key, next));
            let wait = jiff::Timestamp::now()
                .duration_until(next)
                .try_into()
                .unwrap_or_default();
            if self
                .stop
                .run_until_cancelled(tokio::time::sleep(wait))
                .await
                .is_none()
            {
                return;
            }
            // Times that pass during a run make up one run after it.
            last = jiff::Timestamp::now().max(next);
            self.once(key, "schedule").await;
        }
    }

    fn show_next_run<W: Adapter>(&self, key: &ResourceKey, next: jiff::Timestamp) {
        let next = time_of(next.as_millisecond());
        self.results
            .update::<W::Progress>(key, |status| status.progress.stamp(None, Some(&next)));
    }

    async fn attempt<W: Adapter>(&self, key: &ResourceKey, mut run: Run) -> State {
        let resolved = self.resolve::<W>(key);
        if self
            .manifests
            .catalog
            .get::<W>(&key.name)
            .is_ok_and(|resource| !resource.enabled())
        {
            let state = resolved.map_or_else(
                |error| State::Failed(Cause::of(&error)),
                |_| State::Disabled,
            );
            self.results
                .update::<W::Progress>(key, |status| status.show(W::ROLE, state.clone()));
            return state;
        }
        let context = WorkerContext {
            run: run.clone(),
            share: Share::WHOLE,
            host: self.host,
            archive: Default::default(),
            stop: self.stop.clone(),
            report: Reporter::new(Report::default()),
        };
        let resource = self.manifests.catalog.get::<W>(&key.name);
        let publish = |report: &Report<W::Progress>, run: &Run, state: State| {
            let report = &mut report.clone();
            resource
                .iter()
                .for_each(|resource| resource.review(&self.manifests.catalog, report));
            self.results.update::<W::Progress>(key, |status| {
                status.fold(&[&*report]);
                status.progress.stamp(Some(run), None);
                status.show(W::ROLE, state);
            });
        };
        let mut working = std::pin::pin!(perform::<W>(resolved, &context));
        let mut reports = context.report.subscribe();
        let interrupted = loop {
            let report = reports.borrow_and_update().clone();
            publish(&report, &run, State::of(&[&report]));
            tokio::select! {
                done = &mut working => break done.is_err_and(|error| error.is(ErrorKind::Interrupted)),
                _ = tokio::time::sleep(REPORT_INTERVAL).then(|()| reports.changed()) => {}
            }
        };
        let report = context.report.latest();
        // A signal is how following ends, and is no failure.
        let state = if interrupted && self.host == Host::Following {
            State::Waiting(report.cause())
        } else {
            State::of(&[&report])
        };
        run.completion_time = matches!(state, State::Done | State::Failed(_)).then(now);
        publish(&report, &run, state.clone());
        state
    }
}
