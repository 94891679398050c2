//! The controllers. They create Jobs and fold the workers' reports into status, and never touch records, storage or
//! the values of Secrets.

mod access;
mod backup;
mod cache;
mod connections;
mod controller;
mod diagnosis;
mod events;
mod job_spec;
mod jobs;
mod leader;
mod runs;
mod table;
mod tasks;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::join_all;
use kube::api::{ApiResource, DynamicObject};
use kube::core::NamespaceResourceScope;
use kube::{Api, Client, Resource};
use tokio_util::sync::CancellationToken;

pub use self::cache::Cache;
use crate::api::{Backup, EventHub, RefreshSegmentTask, Restore, SegmentPurgeTask, Storage, Table};
use crate::error::Result;

/// The field manager of all that the operator writes.
const MANAGER: &str = "segmentry-operator";

#[derive(clap::Args)]
pub struct Settings {
    /// The image of the Job pods
    #[arg(long, env = "SEGMENTRY_WORKER_IMAGE")]
    pub worker_image: String,
    /// Its pull policy
    #[arg(long, env = "SEGMENTRY_WORKER_IMAGE_PULL_POLICY", default_value = "IfNotPresent")]
    pub worker_image_pull_policy: String,
    /// Secrets for pulling it, which must be in each namespace that has Jobs
    #[arg(long, env = "SEGMENTRY_WORKER_IMAGE_PULL_SECRETS", value_delimiter = ',')]
    pub worker_image_pull_secrets: Vec<String>,
    /// Watch only these namespaces [default: all]
    #[arg(long, env = "SEGMENTRY_NAMESPACES", value_delimiter = ',')]
    pub namespaces: Vec<String>,
    /// Elect a leader among the replicas through this Lease, in the operator's own namespace
    #[arg(long, env = "SEGMENTRY_LEASE", requires = "identity")]
    pub lease: Option<String>,
    /// This replica's name in the Lease
    #[arg(long, env = "SEGMENTRY_POD_NAME")]
    pub identity: Option<String>,
}

/// One namespace, or all of them.
#[derive(Clone)]
struct Scope {
    client: Client,
    namespace: Option<String>,
}

impl Scope {
    fn typed<R: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<R> {
        let client = self.client.clone();
        match &self.namespace {
            Some(namespace) => Api::namespaced(client, namespace),
            None => Api::all(client),
        }
    }

    fn untyped(&self, resource: &ApiResource) -> Api<DynamicObject> {
        let client = self.client.clone();
        match &self.namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, resource),
            None => Api::all_with(client, resource),
        }
    }
}

pub struct Operator {
    client: Client,
    settings: Settings,
    scopes: Vec<Scope>,
    pub cache: Cache,
    leading: AtomicBool,
}

impl Operator {
    /// Starts to fill the cache, which a replica that is not the leader needs too.
    pub fn new(client: Client, settings: Settings) -> Arc<Operator> {
        let named: std::collections::BTreeSet<_> = settings.namespaces.iter().map(|name| name.trim()).collect();
        let scope = |namespace: Option<&str>| Scope { client: client.clone(), namespace: namespace.map(str::to_owned) };
        let mut scopes: Vec<_> = named.into_iter().filter(|name| !name.is_empty()).map(Some).map(scope).collect();
        if scopes.is_empty() {
            scopes.push(scope(None));
        }
        Arc::new(Operator { cache: Cache::start(&scopes), client, settings, scopes, leading: false.into() })
    }

    pub fn is_leading(&self) -> bool {
        self.leading.load(Ordering::Relaxed)
    }

    /// A resource as the API server has it now, which the cache may not yet.
    pub async fn read(&self, kind: &str, namespace: &str, name: &str) -> kube::Result<Option<DynamicObject>> {
        let Some(resource) = crate::api::api_resource(kind) else { return Ok(None) };
        Api::namespaced_with(self.client.clone(), namespace, &resource).get_opt(name).await
    }

    /// Every step is recorded before it is acted on, so the controllers can stop anywhere.
    pub async fn run(self: &Arc<Self>, stop: &CancellationToken) -> Result<()> {
        let Settings { lease: Some(lease), identity: Some(identity), .. } = &self.settings else {
            stop.run_until_cancelled(self.control()).await;
            return Ok(());
        };
        leader::take_turns(&self.client, lease, identity, stop, &self.leading, || self.control()).await
    }

    async fn control(self: &Arc<Self>) {
        self.leading.store(true, Ordering::Relaxed);
        self.cache.wait_until_ready().await;
        tracing::info!("the controllers are running");
        let control = async |scope: &Scope| {
            futures::join!(
                controller::run::<EventHub>(self, scope),
                controller::run::<Storage>(self, scope),
                controller::run::<Backup>(self, scope),
                controller::run::<Table>(self, scope),
                controller::run::<RefreshSegmentTask>(self, scope),
                controller::run::<SegmentPurgeTask>(self, scope),
                controller::run::<Restore>(self, scope),
            )
        };
        join_all(self.scopes.iter().map(control)).await;
    }
}
