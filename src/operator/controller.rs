//! What every kind's controller does around its own step: watch, fetch, and write the status if it changed.

use std::future::Future;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DynamicObject, PostParams};
use kube::runtime::controller::{Action, Config};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::{Controller, watcher};
use kube::{Api, Resource, ResourceExt};

use super::events;
use super::job_spec::{KIND_LABEL, NAME_LABEL};
use super::replica::Operator;
use super::scope::Scope;
use super::settings::MANAGER;
use crate::api::{Cause, Kind, State, Status};
use crate::error::{Error, Result};
use crate::worker::Catalog;

const RETRY: Duration = Duration::from_secs(5);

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
    let Some(mut object) = api
        .get_opt(&name)
        .await?
        .filter(|object| object.metadata.deletion_timestamp.is_none())
    else {
        return Ok(Action::await_change());
    };
    let before: Status<K::Progress> = serde_json::from_value(object.data["status"].clone())
        .map_or_else(|error| unreadable(&object, error), Ok)?;
    let mut status = Status {
        observed_generation: object.metadata.generation.unwrap_or_default(),
        ..before.clone()
    };
    let mut catalog = operator.cache.catalog(&namespace);
    catalog.insert(&K::kind(&()), object.clone().into());

    let mut wake_in = None;
    match catalog.get::<K>(&name) {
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
                tracing::warn!("{} {namespace}/{name}: {error}", K::kind(&()));
                current
                    .status
                    .show(K::ROLE, State::Pending(Cause::of(&error)));
                current.wake_in(RETRY);
            }
            (status, wake_in) = (current.status, current.wake_in);
        }
    }
    keep_transition_times(&mut status, &before);
    if status != before {
        object.data["status"] = serde_json::json!(status);
        let by_operator = PostParams {
            field_manager: Some(MANAGER.into()),
            ..PostParams::default()
        };
        match api.replace_status(&name, &by_operator, &object).await {
            // A worker or a user wrote first, and that write brings another reconciliation.
            Err(kube::Error::Api(refusal)) if matches!(refusal.code, 404 | 409) => {
                return Ok(Action::requeue(RETRY / 5));
            }
            written => drop(written?),
        }
        let about = object.object_ref(&ApiResource::erase::<K>(&()));
        events::publish(&operator.client, &about, events::between(&before, &status)).await;
    }
    Ok(wake_in.map_or_else(Action::await_change, Action::requeue))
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
