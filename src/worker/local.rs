//! Runs manifests in this process, through the same workers as a pod.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::Serialize;
use serde_json::Value as Json;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::manifests::Manifests;
use super::purge::WAITING_FOR_BACKUP;
use super::table::snapshot;
use super::{Connects, Context, Inputs, Secrets, State, Style, Work, perform, schedule_of, show};
use crate::api::{
    self, API_VERSION, Backup, Connection, EventHub, Phase, Progress, Report, Run, SegmentPurgeTask, Status, Storage,
    Table, Workload, for_workload,
};
use crate::engine::Share;
use crate::error::{Result, invalid};
use crate::text::suggest;

/// A purge can need the backup twice: once for its tables, and again for those that the first time added.
const CATCH_UPS: usize = 2;

/// A resource and what became of it.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finished {
    pub api_version: &'static str,
    pub kind: String,
    pub metadata: Json,
    pub status: Json,
}

impl Finished {
    pub fn label(&self) -> String {
        format!("{}/{}", self.kind, self.metadata["name"].as_str().unwrap_or_default())
    }

    pub fn phase(&self) -> Phase {
        serde_json::from_value(self.status["phase"].clone()).unwrap_or_default()
    }
}

pub struct Local<'a> {
    manifests: &'a Manifests,
    secrets: Secrets,
    follow: bool,
    stop: CancellationToken,
    /// In the order of the manifests.
    results: Mutex<Vec<Finished>>,
    /// Is told of each change of a status.
    observe: &'a (dyn Fn(&Finished) + Sync),
}

impl<'a> Local<'a> {
    pub fn new(
        manifests: &'a Manifests,
        follow: bool,
        stop: CancellationToken,
        observe: &'a (dyn Fn(&Finished) + Sync),
    ) -> Local<'a> {
        let pending = |(kind, object): &(String, Arc<DynamicObject>)| Finished {
            api_version: API_VERSION,
            kind: kind.clone(),
            // Annotations can hold a copy of the spec, credentials included.
            metadata: serde_json::json!(kube::api::ObjectMeta {
                name: object.metadata.name.clone(),
                namespace: object.namespace(),
                labels: object.metadata.labels.clone(),
                ..Default::default()
            }),
            status: Json::Null,
        };
        let results = Mutex::new(manifests.order.iter().map(pending).collect());
        Local { manifests, secrets: manifests.secrets(), follow, stop, results, observe }
    }

    fn results(&self) -> MutexGuard<'_, Vec<Finished>> {
        self.results.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn of_kind(&self, kinds: &[&str]) -> Vec<usize> {
        (0..self.manifests.order.len()).filter(|at| kinds.contains(&self.manifests.order[*at].0.as_str())).collect()
    }

    fn name(&self, at: usize) -> String {
        self.manifests.order[at].1.name_any()
    }

    /// A Table's own tasks run only if they are `named`, or on their schedules when following.
    pub async fn run(self, named: &[String]) -> Result<Vec<Finished>> {
        let tasks = self.of_kind(&["RefreshSegmentTask", "SegmentPurgeTask", "Restore"]);
        if let Some(unknown) = named.iter().find(|name| !tasks.iter().any(|at| self.name(*at) == **name)) {
            return Err(invalid!(
                "--task: there is no task `{unknown}`{}",
                suggest(unknown, tasks.iter().map(|at| self.name(*at)))
            ));
        }
        let at_once =
            |at: &usize| self.manifests.order[*at].1.owner_references().is_empty() || named.contains(&self.name(*at));
        self.of_kind(&["EventHub"]).into_iter().for_each(|at| self.check::<EventHub>(at));
        self.of_kind(&["Storage"]).into_iter().for_each(|at| self.check::<Storage>(at));
        let tables = self.of_kind(&["Table"]);
        for at in &tables {
            self.look_at_table(*at).await;
        }
        let backups = self.of_kind(&["Backup"]);
        if self.follow {
            let rest = async {
                join_all(tables.iter().map(|at| self.once(*at, "run"))).await;
                join_all(
                    tables
                        .iter()
                        .map(|at| self.repeat(*at, false))
                        .chain(tasks.iter().map(|at| self.repeat(*at, at_once(at)))),
                )
                .await;
            };
            futures::join!(join_all(backups.iter().map(|at| self.once(*at, "run"))), rest);
        } else {
            for at in backups.iter().chain(&tables).chain(tasks.iter().filter(|at| at_once(at))) {
                self.once(*at, "run").await;
            }
        }
        for at in &tables {
            self.look_at_table(*at).await;
        }
        Ok(self.results().iter().filter(|result| !result.status.is_null()).cloned().collect())
    }

    fn update<P: Progress>(&self, at: usize, change: impl FnOnce(&mut Status<P>)) {
        let result = &mut self.results()[at];
        let mut status: Status<P> = serde_json::from_value(result.status.clone()).unwrap_or_default();
        status.observed_generation = 1;
        change(&mut status);
        result.status = serde_json::json!(status);
        (self.observe)(result);
    }

    fn resolve<W: Work>(&self, name: &str) -> Result<W::Job> {
        self.manifests.catalog.get::<W>(name)?.resolve(&Inputs::new(&self.manifests.catalog, &self.secrets))
    }

    fn check<C: Connects>(&self, at: usize) {
        let catalog = &self.manifests.catalog;
        let checked =
            catalog.get::<C>(&self.name(at)).and_then(|resource| resource.check(&Inputs::new(catalog, &self.secrets)));
        self.update::<Connection>(at, |status| {
            status.progress.location = checked.clone().unwrap_or_default();
            show(
                status,
                Style::Standing,
                checked.map_or_else(|error| State::Failed(error.reason(), error.message), |_| State::Done),
            );
        });
    }

    /// Applies the definition before any Backup starts, and shows the final counts after everything else has run.
    /// Its own run reports any failure.
    async fn look_at_table(&self, at: usize) {
        let failed = self.results()[at].status["conditions"].as_array().is_some_and(|all| {
            all.iter().any(|c| c["type"] == "Ready" && c["status"] == "False" && c["reason"] != "InputFilesFailed")
        });
        let Some(job) = self.resolve::<Table>(&self.name(at)).ok().filter(|_| !failed) else { return };
        if let Ok((_, _, head)) = job.placed.define().await {
            self.update::<api::TableProgress>(at, |status| {
                status.progress.archive = snapshot(&head);
                if status.phase == Phase::Ready {
                    show(status, Style::Standing, State::Done);
                }
            });
        }
    }

    fn once(&self, at: usize, trigger: &'static str) -> BoxFuture<'_, ()> {
        let run = Run::start(trigger);
        match self.manifests.order[at].0.as_str() {
            "SegmentPurgeTask" if !self.follow => self.purge(at, run).boxed(),
            kind => for_workload!(kind, W => self.attempt::<W>(at, run).map(drop).boxed())
                .unwrap_or_else(|| async {}.boxed()),
        }
    }

    /// No backup is running to answer it, so they are run when it asks.
    async fn purge(&self, at: usize, run: Run) {
        for left in (0..=CATCH_UPS).rev() {
            let waits = matches!(self.attempt::<SegmentPurgeTask>(at, run.clone()).await, State::Waiting(reason, _) if reason == WAITING_FOR_BACKUP);
            let Some(job) = self.resolve::<SegmentPurgeTask>(&self.name(at)).ok().filter(|_| waits && left > 0) else {
                return;
            };
            for backup in self
                .of_kind(&["Backup"])
                .into_iter()
                .filter(|at| job.backups.iter().any(|(name, _)| *name == self.name(*at)))
            {
                if self.results()[backup].status["records"] != 0 || self.results()[backup].phase() != Phase::Failed {
                    self.attempt::<Backup>(backup, Run::start("run")).await;
                }
            }
        }
    }

    async fn repeat(&self, at: usize, at_once: bool) {
        if at_once {
            self.once(at, "run").await;
        }
        let (kind, name) = (self.manifests.order[at].0.as_str(), self.name(at));
        let timing = for_workload!(kind, W => self.manifests.catalog.get::<W>(&name).ok().and_then(|task| task.timing().cloned())).flatten();
        let Ok(Some(schedule)) = schedule_of(timing.filter(|timing| !timing.suspend).as_ref()) else { return };
        let mut last = jiff::Timestamp::now();
        while let Some(next) = schedule.next_after(last) {
            for_workload!(kind, W => self.update::<<W as api::Kind>::Progress>(at, |status| status.progress.stamp(None, Some(&api::time_of(next.as_millisecond())))));
            let wait = jiff::Timestamp::now().duration_until(next).try_into().unwrap_or_default();
            if self.stop.run_until_cancelled(tokio::time::sleep(wait)).await.is_none() {
                return;
            }
            // Times that pass during a run make up one run after it.
            last = jiff::Timestamp::now().max(next);
            self.once(at, "schedule").await;
        }
    }

    async fn attempt<W: Work>(&self, at: usize, mut run: Run) -> State {
        let resource = self.manifests.catalog.get::<W>(&self.name(at));
        if resource.as_ref().is_ok_and(|resource| !resource.enabled()) {
            let state = self
                .resolve::<W>(&self.name(at))
                .map_or_else(|error| State::Failed(error.reason(), error.message), |_| State::Disabled);
            self.update::<W::Progress>(at, |status| show(status, W::STYLE, state.clone()));
            return state;
        }
        let (report, mut reports) = watch::channel(Report::default());
        let context = Context {
            run: run.clone(),
            share: Share::WHOLE,
            patient: self.follow,
            in_cluster: false,
            stop: self.stop.clone(),
            report: report.into(),
        };
        let publish = |report: &Report<W::Progress>, run: &Run, state: State| {
            self.update::<W::Progress>(at, |status| {
                status.fold(&[report]);
                status.progress.stamp(Some(run), None);
                show(status, W::STYLE, state);
            });
        };
        let mut working = std::pin::pin!(perform::<W>(self.resolve::<W>(&self.name(at)), &context));
        let interrupted = loop {
            let report = reports.borrow_and_update().clone();
            publish(&report, &run, State::of(&[&report]));
            tokio::select! {
                done = &mut working => break done.is_err_and(|error| error.is(crate::error::ErrorKind::Interrupted)),
                _ = tokio::time::sleep(std::time::Duration::from_millis(100)).then(|()| reports.changed()) => {}
            }
        };
        let report = context.report.borrow().clone();
        // A signal is how following ends, and is no failure.
        let state = if interrupted && self.follow {
            State::Waiting(report.reason.clone(), report.message.clone())
        } else {
            State::of(&[&report])
        };
        run.completion_time = matches!(state, State::Done | State::Failed(..)).then(api::now);
        publish(&report, &run, state.clone());
        state
    }
}
