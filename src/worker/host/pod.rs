//! A worker in a pod: it reads its resources from the API server, and writes its own entry of `status.workers`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::Duration;

use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::{Api, Client};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::api::{Progress, Report, Run, api_resource, for_workload, measure_retries};
use crate::engine::Share;
use crate::error::{ErrorKind, Result, invalid};
use crate::support::clock::Backoff;
use crate::support::metrics::{self, Samples};
use crate::worker::adapters::{Adapter, Host, Reporter, WorkerContext, perform};
use crate::worker::resolve::{Catalog, Resolver, ResourceKey, Secrets};

pub const ASSIGNMENT_VARIABLE: &str = "SEGMENTRY_ASSIGNMENT";
pub const METRICS_PORT: u16 = 9090;
/// Where a pod's Secrets are also mounted, since the kubelet keeps files up to date and variables not.
pub const SECRETS_FOLDER: &str = "/var/run/segmentry/secrets";
const REPORT_INTERVAL: Duration = Duration::from_secs(1);
/// Each write of a status redoes the whole object, so all workers together write about once in this time.
const REPORT_INTERVAL_PER_WORKER: Duration = Duration::from_millis(400);
const SECRETS_INTERVAL: Duration = Duration::from_secs(5);
const REPORT_TRIES: usize = 8;

/// What the operator tells a pod. It holds names only: a spec can hold purge keys and credentials.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// The resources to read, its own among them.
    pub inputs: Vec<ResourceKey>,
    /// Goes into the report, so that the operator can tell it from an earlier Job's.
    pub job: String,
    /// None for a Backup, which has no runs.
    pub run: Option<Run>,
    /// None in an Indexed Job, where Kubernetes gives it.
    pub index: Option<u32>,
    pub workers: u32,
}

/// An error means that Kubernetes should try again. Any other outcome is in the report.
pub async fn run(stop: CancellationToken) -> Result<()> {
    let assignment = std::env::var(ASSIGNMENT_VARIABLE)
        .ok()
        .and_then(|json| serde_json::from_str::<Assignment>(&json).ok());
    let assignment = assignment
        .ok_or_else(|| invalid!("only the operator starts workers; use `segmentry run`"))?;
    let client = Client::try_default().await?;
    let mut catalog = Catalog::default();
    for ResourceKey { kind, name } in &assignment.inputs {
        let resource = api_resource(kind).ok_or_else(|| invalid!("there is no kind `{kind}`"))?;
        let api: Api<DynamicObject> =
            Api::namespaced_with(client.clone(), &assignment.namespace, &resource);
        // A Role that was made a moment ago may not be in force yet.
        catalog.insert(kind, retry(|| api.get(name)).await?.into());
    }
    let worked = for_workload!(assignment.kind.as_str(), W => work::<W>(client, &assignment, &catalog, stop).await);
    worked.ok_or_else(|| invalid!("a {} has no worker", assignment.kind))?
}

async fn retry<T, F: Future<Output = kube::Result<T>>>(call: impl Fn() -> F) -> Result<T> {
    let mut backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(8));
    for _ in 1..REPORT_TRIES {
        match call().await {
            Ok(answer) => return Ok(answer),
            Err(kube::Error::Api(status)) if status.code == 404 => break,
            Err(error) => tracing::debug!("{error}"),
        }
        backoff.wait().await;
    }
    Ok(call().await?)
}

async fn work<W: Adapter>(
    client: Client,
    assignment: &Assignment,
    catalog: &Catalog,
    stop: CancellationToken,
) -> Result<()> {
    let index = assignment
        .index
        .or_else(|| std::env::var("JOB_COMPLETION_INDEX").ok()?.parse().ok())
        .unwrap_or(0);
    let context = WorkerContext {
        run: assignment.run.clone().unwrap_or_else(|| Run::start("spec")),
        share: Share {
            index,
            of: assignment.workers,
        },
        host: Host::Pod,
        archive: Default::default(),
        stop,
        report: Reporter::new(Report {
            job: assignment.job.clone(),
            ..Report::default()
        }),
    };
    serve_metrics(assignment, index, context.report.subscribe()).await;
    let resource = ApiResource::erase::<W>(&());
    let api = Api::namespaced_with(client, &assignment.namespace, &resource);
    let entry = StatusEntry {
        api,
        resource,
        name: assignment.name.clone(),
        index,
        interval: REPORT_INTERVAL.max(REPORT_INTERVAL_PER_WORKER * assignment.workers),
    };
    tokio::spawn(stop_on_rotation(context.stop.clone()));
    let resolved = catalog
        .get::<W>(&assignment.name)
        .and_then(|resource| resource.resolve(&Resolver::new(catalog, &Secrets::Environment)));

    let finished = CancellationToken::new();
    // A task of its own, since the work may block its thread for a while.
    let reporting = tokio::spawn(
        entry
            .clone()
            .follow(context.report.subscribe(), finished.clone()),
    );
    tracing::info!(
        "worker {index} of {} `{}` starts",
        assignment.kind,
        assignment.name
    );
    let done = perform::<W>(resolved, &context).await;
    finished.cancel();
    reporting.await?;

    let report = context.report.latest();
    tracing::info!(outcome = ?report.outcome, "{}", report.message);
    // The entry now belongs to the pod that took over.
    if !done
        .as_ref()
        .is_err_and(|error| error.is(ErrorKind::Fenced))
    {
        entry.write(&report).await?;
    }
    done
}

/// The next pod reads the new value.
async fn stop_on_rotation(stop: CancellationToken) {
    let read = || {
        let files = std::fs::read_dir(SECRETS_FOLDER)
            .into_iter()
            .flatten()
            .flatten();
        files
            .filter_map(|file| Some((file.file_name(), std::fs::read_to_string(file.path()).ok()?)))
            .collect::<BTreeMap<_, _>>()
    };
    let first = read();
    let is_new = |(name, value): (&OsString, &String)| {
        first.get(name) != Some(value) && std::env::var(name).is_ok_and(|used| used != *value)
    };
    while !read().iter().any(is_new) {
        tokio::time::sleep(SECRETS_INTERVAL).await;
    }
    tracing::info!("a Secret has changed, so this pod makes way for one that reads it");
    stop.cancel();
}

/// This worker's entry of `status.workers`.
#[derive(Clone)]
struct StatusEntry {
    api: Api<DynamicObject>,
    resource: ApiResource,
    name: String,
    index: u32,
    interval: Duration,
}

impl StatusEntry {
    async fn write<P: Progress>(&self, report: &Report<P>) -> Result<()> {
        let status = json!({"workers": {self.index.to_string(): report}});
        let patch = Patch::Apply(
            json!({"apiVersion": self.resource.api_version, "kind": self.resource.kind, "status": status}),
        );
        let manager = PatchParams::apply(&format!("segmentry-worker-{}", self.index)).force();
        retry(|| self.api.patch_status(&self.name, &manager, &patch))
            .await
            .map(drop)
    }

    async fn follow<P: Progress>(
        self,
        mut reports: watch::Receiver<Report<P>>,
        finished: CancellationToken,
    ) {
        while let Some(Ok(())) = finished.run_until_cancelled(reports.changed()).await {
            let report = reports.borrow_and_update().clone();
            if let Err(error) = self.write(&report).await {
                tracing::warn!("cannot report progress: {error}");
                reports.mark_changed();
            }
            finished
                .run_until_cancelled(tokio::time::sleep(
                    self.interval.mul_f64(0.75 + fastrand::f64() / 2.0),
                ))
                .await;
        }
    }
}

async fn serve_metrics<P: Progress>(
    assignment: &Assignment,
    index: u32,
    reports: watch::Receiver<Report<P>>,
) {
    let Assignment {
        kind,
        namespace,
        name,
        ..
    } = assignment;
    let [kind, namespace, name, worker] = [
        kind.clone(),
        namespace.clone(),
        name.clone(),
        index.to_string(),
    ];
    let scrape = move || {
        let mut samples = Samples::new("segmentry_worker");
        samples.about(&[
            ("kind", &kind),
            ("namespace", &namespace),
            ("name", &name),
            ("worker", &worker),
        ]);
        reports
            .borrow()
            .progress
            .iter()
            .for_each(|progress| progress.measure(&mut samples));
        measure_retries(&mut samples, reports.borrow().store_retries);
        std::future::ready(samples)
    };
    let routes = axum::Router::new().route("/metrics", axum::routing::get(scrape));
    // A sidecar may have the port, and the work matters more.
    if let Err(error) = metrics::listen(([0, 0, 0, 0], METRICS_PORT).into(), routes).await {
        tracing::warn!("no metrics: {error}");
    }
}
