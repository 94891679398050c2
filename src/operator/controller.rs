//! What every kind's controller does around its own step: watch, fetch, and write the status if it changed.

use std::future::Future;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams, PostParams};
use kube::runtime::controller::{Action, Config};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::{Controller, watcher};
use kube::{Api, Resource, ResourceExt};

use super::events;
use super::job_spec::{KIND_LABEL, NAME_LABEL};
use super::replica::Operator;
use super::scope::Scope;
use super::settings::MANAGER;
use crate::api::{Cause, Kind, Progress, State, Status};
use crate::error::{Error, ErrorKind, Result};
use crate::worker::Catalog;

const RETRY: Duration = Duration::from_secs(5);
/// For a status that follows other resources' statuses, whose changes wake only their own controllers.
pub const LOOK_INTERVAL: Duration = Duration::from_secs(3);
const WRITE_TRIES: usize = 5;
/// Holds a task until the requests that it leaves open are withdrawn.
pub const FINALIZER: &str = "segmentry.io/withdraw";

/// One resource, during one reconciliation.
pub struct Reconciliation<'a, K: Kind> {
    pub operator: &'a Operator,
    pub resource: K,
    pub catalog: Catalog,
    pub status: Status<K::Progress>,
    /// When to look again, if nothing else happens first.
    wake_in: Option<Duration>,
}

impl<K: Kind> Reconciliation<'_, K> {
    pub fn wake_in(&mut self, delay: Duration) {
        self.wake_in = Some(self.wake_in.map_or(delay, |earlier| earlier.min(delay)));
    }
}

pub trait Controlled: Kind {
    /// Brings the cluster one step nearer to the spec, and updates `current.status`.
    fn step(current: &mut Reconciliation<'_, Self>) -> impl Future<Output = Result<()>> + Send;
}

pub(super) async fn run<K: Controlled>(operator: &Arc<Operator>, scope: &Scope) {
    let resource = ApiResource::erase::<K>(&());
    // Untyped, so that one malformed resource cannot break the watch of all.
    let mut controller = Controller::new_with(
        scope.untyped(&resource),
        watcher::Config::default(),
        resource.clone(),
    )
    .with_config(Config::default().concurrency(8))
    .reconcile_all_on(operator.cache.edits());
    if K::ROLE.has_pods() {
        let own = watcher::Config::default().labels(&format!("{KIND_LABEL}={}", K::kind(&())));
        let owner = move |pod: Pod| {
            Some(
                ObjectRef::new_with(pod.annotations().get(NAME_LABEL)?, resource.clone())
                    .within(&pod.namespace()?),
            )
        };
        controller = controller.owns(scope.typed::<Job>(), own.clone()).watches(
            scope.typed::<Pod>(),
            own,
            owner,
        );
    }
    let on_error = |object: Arc<DynamicObject>, error: &Error, _| {
        tracing::warn!(
            "{} {}/{}: {error}",
            K::kind(&()),
            object.namespace().unwrap_or_default(),
            object.name_any()
        );
        Action::requeue(RETRY)
    };
    controller
        .run(reconcile::<K>, on_error, operator.clone())
        .for_each(|_| async {})
        .await;
}

async fn reconcile<K: Controlled>(
    seen: Arc<DynamicObject>,
    operator: Arc<Operator>,
) -> Result<Action> {
    let (namespace, name) = (seen.namespace().unwrap_or_default(), seen.name_any());
    let api: Api<DynamicObject> = Api::namespaced_with(
        operator.client.clone(),
        &namespace,
        &ApiResource::erase::<K>(&()),
    );
    // Read afresh: acting on an old status could start a run that has already been done.
    let Some(object) = api.get_opt(&name).await?.filter(|object| {
        object.metadata.deletion_timestamp.is_none()
            || object.finalizers().iter().any(|name| name == FINALIZER)
    }) else {
        return Ok(Action::await_change());
    };
    let before: Status<K::Progress> = serde_json::from_value(object.data["status"].clone())
        .map_or_else(|error| unreadable(&object, error), Ok)?;
    let mut status = Status {
        observed_generation: object.metadata.generation.unwrap_or_default(),
        resource_to_check: None,
        ..before.clone()
    };
    let mut catalog = operator.cache.catalog(&namespace);
    catalog.insert(&K::kind(&()), object.clone().into());

    let mut wake_in = None;
    match catalog.get::<K>(&name) {
        Err(_) if object.metadata.deletion_timestamp.is_some() => {
            set_finalizer(&api, &object, false).await?
        }
        Err(malformed) => status.show(K::ROLE, State::blocked_by(&malformed)),
        Ok(resource) => {
            let mut current = Reconciliation {
                operator: &operator,
                resource,
                catalog,
                status,
                wake_in,
            };
            if let Err(error) = K::step(&mut current).await {
                current
                    .status
                    .show(K::ROLE, State::Pending(Cause::of(&error)));
                if !error.is(ErrorKind::NamespaceTerminating) {
                    tracing::warn!("{} {namespace}/{name}: {error}", K::kind(&()));
                    current.wake_in(RETRY);
                }
            }
            (status, wake_in) = (current.status, current.wake_in);
        }
    }
    keep_transition_times(&mut status, &before);
    if status != before {
        if !write_status(&api, object.clone(), &before, status.clone()).await? {
            // That write brings another reconciliation.
            return Ok(Action::requeue(RETRY / 5));
        }
        let about = object.object_ref(&ApiResource::erase::<K>(&()));
        events::publish(&operator.client, &about, events::between(&before, &status)).await;
    }
    Ok(wake_in.map_or_else(Action::await_change, Action::requeue))
}

/// False if anything but a worker's report has changed since `object` was read. Many workers are always reporting.
async fn write_status<P: Progress>(
    api: &Api<DynamicObject>,
    mut object: DynamicObject,
    before: &Status<P>,
    mut status: Status<P>,
) -> Result<bool> {
    let by_operator = PostParams {
        field_manager: Some(MANAGER.into()),
        ..PostParams::default()
    };
    let dropped: Vec<_> = before
        .workers
        .iter()
        .filter(|(index, _)| !status.workers.contains_key(*index))
        .collect();
    for _ in 0..WRITE_TRIES {
        object.data["status"] = serde_json::json!(status);
        match api
            .replace_status(&object.name_any(), &by_operator, &object)
            .await
        {
            Err(kube::Error::Api(refusal)) if matches!(refusal.code, 404 | 409) => {}
            written => return Ok(written.map(|_| true)?),
        }
        let Some(newer) = api.get_opt(&object.name_any()).await? else {
            break;
        };
        let mut theirs: Status<P> =
            serde_json::from_value(newer.data["status"].clone()).unwrap_or_default();
        status.workers = std::mem::replace(&mut theirs.workers, before.workers.clone());
        status
            .workers
            .retain(|index, report| !dropped.contains(&(index, report)));
        if theirs != *before
            || (newer.uid(), newer.metadata.generation)
                != (object.uid(), object.metadata.generation)
        {
            break;
        }
        object = newer;
    }
    Ok(false)
}

/// A condition can be set twice in one reconciliation. Only a net change moves its time, or is worth a write.
fn keep_transition_times<P>(status: &mut Status<P>, before: &Status<P>) {
    for condition in &mut status.conditions {
        if let Some(old) = before
            .condition(&condition.type_)
            .filter(|old| old.status == condition.status)
        {
            condition.last_transition_time = old.last_transition_time.clone();
        }
    }
}

/// Starting afresh would forget which runs are done, so only a status that is absent counts as new.
fn unreadable<P: Default>(object: &DynamicObject, error: serde_json::Error) -> Result<Status<P>> {
    if object.data["status"].is_null() {
        Ok(Status::default())
    } else {
        Err(crate::error::invalid!("its status cannot be read: {error}"))
    }
}

pub async fn set_finalizer(
    api: &Api<DynamicObject>,
    object: &impl ResourceExt,
    is_wanted: bool,
) -> Result<()> {
    let mut names: Vec<&str> = object.finalizers().iter().map(String::as_str).collect();
    if names.contains(&FINALIZER) == is_wanted {
        return Ok(());
    }
    names.retain(|name| *name != FINALIZER);
    let mut patch = serde_json::json!({"metadata": {"finalizers": ([&names[..], if is_wanted { &[FINALIZER] } else { &[] }].concat())}});
    // Only another controller's finalizer could be overwritten, and a busy task's version is always changing.
    if !names.is_empty() {
        patch["metadata"]["resourceVersion"] = object.resource_version().into();
    }
    match api
        .patch(
            &object.name_any(),
            &PatchParams::default(),
            &Patch::Merge(patch),
        )
        .await
    {
        Err(kube::Error::Api(refusal)) if matches!(refusal.code, 404 | 409) => Ok(()),
        patched => Ok(patched.map(drop)?),
    }
}
