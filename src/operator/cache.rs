//! A copy of every resource of this API, for following references.

use std::collections::HashMap;

use futures::{Stream, StreamExt};
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::WatchStreamExt;
use kube::runtime::reflector::{self, Store};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, ResourceExt};
use tokio::sync::watch;

use crate::api::{KINDS, for_kind};
use crate::worker::Catalog;

pub struct Cache {
    stores: Vec<(&'static str, Store<DynamicObject>)>,
    edits: watch::Sender<()>,
}

impl Cache {
    /// Returns once it has every kind, so that nothing is taken for missing just because it is not loaded yet.
    pub async fn start(client: &Client) -> Cache {
        let mut cache = Cache { stores: Vec::new(), edits: watch::Sender::new(()) };
        for (kind, resource) in
            KINDS.into_iter().filter_map(|kind| Some((kind, for_kind!(kind, K => ApiResource::erase::<K>(&()))?)))
        {
            let writer = reflector::store::Writer::new(resource.clone());
            cache.stores.push((kind, writer.as_reader()));
            let events =
                watcher::watcher(Api::<DynamicObject>::all_with(client.clone(), &resource), watcher::Config::default());
            let events = events.default_backoff().modify(|object| object.managed_fields_mut().clear()).reflect(writer);
            let (edits, mut generations) = (cache.edits.clone(), HashMap::new());
            tokio::spawn(events.for_each(move |event| {
                let edited = match event {
                    Ok(Event::Apply(object)) => {
                        generations.insert(object.uid(), object.metadata.generation) != Some(object.metadata.generation)
                    }
                    Ok(Event::Delete(object)) => {
                        generations.remove(&object.uid());
                        true
                    }
                    Ok(Event::InitDone) => true,
                    Ok(Event::Init | Event::InitApply(_)) => false,
                    Err(error) => {
                        tracing::warn!("cannot watch {kind} resources: {}", crate::error::causes(&error));
                        false
                    }
                };
                edits.send_if_modified(|()| edited);
                std::future::ready(())
            }));
        }
        for (_, store) in &cache.stores {
            // The writers live as long as the process.
            store.wait_until_ready().await.ok();
        }
        cache
    }

    pub fn catalog(&self, namespace: &str) -> Catalog {
        let mut catalog = Catalog::default();
        for (kind, store) in &self.stores {
            for object in
                store.state().into_iter().filter(|object| object.metadata.namespace.as_deref() == Some(namespace))
            {
                catalog.insert(kind, object);
            }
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
