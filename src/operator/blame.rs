//! Traces a worker's trouble to the Storage or EventHub that it comes from, which the operator itself never contacts.

use kube::{Resource, ResourceExt};

use super::controller::Reconciliation;
use crate::api::{Backup, Cause, EventHub, Kind, Phase, ResourceView, State, Storage, Table};
use crate::error::ErrorKind;
use crate::worker::{Adapter, Catalog, Resolver, ResourceKey, Secrets};

fn label(ResourceKey { kind, name }: &ResourceKey) -> String {
    format!("{kind}/{name}")
}

/// Shows the state, with the connection that it is due to.
pub fn show<W: Adapter>(current: &mut Reconciliation<W>, mut state: State) {
    if let State::Waiting(cause) | State::Pending(cause) | State::Failed(cause) = &mut state
        && let Some(culprit) = culprit(&current.resource, &current.catalog, cause)
    {
        cause.message = format!("{} `{}`: {}", culprit.kind, culprit.name, cause.message);
        current.status.resource_to_check = Some(label(&culprit));
    }
    current.status.show(W::ROLE, state);
}

fn culprit<W: Adapter>(resource: &W, catalog: &Catalog, cause: &Cause) -> Option<ResourceKey> {
    use ErrorKind::{BrokerRefused, BrokerUnavailable, StorageRefused, StorageUnavailable};
    let is_any = |kinds: [ErrorKind; 2]| kinds.iter().any(|kind| kind.reason() == cause.reason);
    let kind = if is_any([StorageRefused, StorageUnavailable]) {
        Storage::kind(&())
    } else if is_any([BrokerRefused, BrokerUnavailable]) {
        EventHub::kind(&())
    } else {
        return None;
    };
    let resolver = Resolver::new(catalog, &Secrets::Unread);
    resource.resolve(&resolver).ok()?;
    // An input directory or a registry fails with the same reasons, at another address.
    let spec = &serde_json::json!(resource)["spec"];
    let input = spec["inputDirURI"]
        .as_str()
        .or(spec["input"]["inputDirURI"].as_str());
    if input.is_some_and(|uri| cause.message.contains(uri.trim_end_matches('/'))) {
        return None;
    }
    let is_named = |key: &ResourceKey| {
        let location = catalog
            .find(key)
            .and_then(|found| found.data["status"]["location"].as_str());
        location.is_some_and(|location| cause.message.contains(location.trim_end_matches('/')))
    };
    resolver
        .into_dependencies()
        .resources
        .into_keys()
        .find(|key| key.kind == kind && is_named(key))
}

/// What a Backup or a Table finds wrong with a connection. Both keep trying, whereas a task's failure may be long past.
pub fn complaint<C: Kind>(connection: &C, catalog: &Catalog) -> Option<State> {
    let own = ResourceKey::of::<C>(&connection.name_any());
    let backups = catalog
        .objects::<Backup>()
        .map(|object| ResourceView::new("Backup", object));
    let tables = catalog
        .objects::<Table>()
        .map(|object| ResourceView::new("Table", object));
    let user = backups
        .chain(tables)
        .find(|user| user.status.resource_to_check == Some(label(&own)))?;
    let trouble = user.status.main_condition()?;
    let (_, error) = trouble.message.split_once(": ")?;
    let cause = Cause::new(
        &trouble.reason,
        format!("{} `{}` cannot use it: {error}", user.kind, user.name()),
    );
    Some(if user.status.phase == Phase::Failed {
        State::Failed(cause)
    } else {
        State::Waiting(cause)
    })
}
