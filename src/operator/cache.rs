//! A copy of every resource of this API, for following references.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{Stream, StreamExt};
use kube::ResourceExt;
use kube::api::DynamicObject;
use kube::runtime::WatchStreamExt;
use kube::runtime::reflector::{self, Store};
use kube::runtime::watcher::{self, Event};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::scope::Scope;
use crate::api::{all_kinds, api_resource};
use crate::worker::Catalog;

pub struct Cache {
    stores: Vec<(&'static str, Store<DynamicObject>)>,
    edits: watch::Sender<()>,
    ready: CancellationToken,
}

impl Cache {
    pub(super) fn start(scopes: &[Scope]) -> Cache {
        let mut cache = Cache {
            stores: Vec::new(),
            edits: watch::Sender::new(()),
            ready: CancellationToken::new(),
        };
        let kinds = all_kinds().filter_map(|kind| Some((kind, api_resource(kind)?)));
        for ((kind, resource), scope) in
            kinds.flat_map(|kind| scopes.iter().map(move |scope| (kind.clone(), scope)))
        {
            let writer = reflector::store::Writer::new(resource.clone());
            cache.stores.push((kind, writer.as_reader()));
            let events = watcher::watcher(scope.untyped(&resource), watcher::Config::default());
            let events = events
                .default_backoff()
                .modify(|object| object.managed_fields_mut().clear())
                .reflect(writer);
            let (edits, mut generations) = (cache.edits.clone(), HashMap::new());
            tokio::spawn(events.for_each(move |event| {
                let edited = match event {
                    Ok(Event::Apply(object)) => {
                        generations.insert(object.uid(), object.metadata.generation)
                            != Some(object.metadata.generation)
                    }
                    Ok(Event::Delete(object)) => {
                        generations.remove(&object.uid());
                        true
                    }
                    Ok(Event::InitDone) => true,
                    Ok(Event::Init | Event::InitApply(_)) => false,
                    Err(error) => {
                        tracing::warn!(
                            "cannot watch {kind} resources: {}",
                            crate::error::causes(&error)
                        );
                        false
                    }
                };
                edits.send_if_modified(|()| edited);
                std::future::ready(())
            }));
        }
        let (stores, ready) = (cache.stores.clone(), cache.ready.clone());
        tokio::spawn(async move {
            for (_, store) in stores {
                // The writers live as long as the process.
                store.wait_until_ready().await.ok();
            }
            ready.cancel();
        });
        cache
    }

    /// Whether it has every kind, so that nothing is taken for missing just because it is not loaded yet.
    pub fn is_ready(&self) -> bool {
        self.ready.is_cancelled()
    }

    pub async fn wait_until_ready(&self) {
        self.ready.cancelled().await;
    }

    pub fn objects(&self) -> impl Iterator<Item = (&'static str, Arc<DynamicObject>)> {
        self.stores
            .iter()
            .flat_map(|(kind, store)| store.state().into_iter().map(|object| (*kind, object)))
    }

    pub fn catalog(&self, namespace: &str) -> Catalog {
        let mut catalog = Catalog::default();
        for (kind, object) in self
            .objects()
            .filter(|(_, object)| object.metadata.namespace.as_deref() == Some(namespace))
        {
            catalog.insert(kind, object);
        }
        catalog
    }

    /// Yields after any spec is created, edited or deleted, once the copy has the change.
    pub fn edits(&self) -> impl Stream<Item = ()> + Send + Sync + 'static + use<> {
        futures::stream::unfold(self.edits.subscribe(), |mut edits| async {
            edits.changed().await.ok().map(|()| ((), edits))
        })
    }
}
