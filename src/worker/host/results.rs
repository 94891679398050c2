//! The statuses of a run with no cluster.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::api::{API_VERSION, Phase, Progress, Status};
use crate::worker::resolve::{Catalog, Manifests, ResourceKey};

pub const SUSPENDED: &str = "Suspended";

/// A resource and what became of it.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourceResult {
    pub api_version: &'static str,
    pub kind: String,
    pub metadata: Json,
    pub status: Json,
}

impl ResourceResult {
    pub fn label(&self) -> String {
        format!(
            "{}/{}",
            self.kind,
            self.metadata["name"].as_str().unwrap_or_default()
        )
    }

    pub fn is_suspended(&self) -> bool {
        self.status["conditions"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|condition| condition["reason"] == SUSPENDED)
    }

    pub fn phase(&self) -> Phase {
        serde_json::from_value(self.status["phase"].clone()).unwrap_or_default()
    }
}

pub struct Results<'a> {
    manifests: &'a Manifests,
    statuses: Mutex<BTreeMap<ResourceKey, Json>>,
    /// Is told of each change of a status.
    observe: &'a (dyn Fn(&ResourceResult) + Sync),
}

impl<'a> Results<'a> {
    pub fn new(
        manifests: &'a Manifests,
        observe: &'a (dyn Fn(&ResourceResult) + Sync),
    ) -> Results<'a> {
        Results {
            manifests,
            statuses: Mutex::default(),
            observe,
        }
    }

    fn statuses(&self) -> MutexGuard<'_, BTreeMap<ResourceKey, Json>> {
        self.statuses.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn status<P: Progress>(&self, key: &ResourceKey) -> Status<P> {
        self.statuses()
            .get(key)
            .and_then(|status| Status::deserialize(status).ok())
            .unwrap_or_default()
    }

    pub fn update<P: Progress>(&self, key: &ResourceKey, change: impl FnOnce(&mut Status<P>)) {
        let mut status = Status {
            observed_generation: 1,
            ..self.status(key)
        };
        change(&mut status);
        let status = json!(status);
        (self.observe)(&self.result(key, &status));
        self.statuses().insert(key.clone(), status);
    }

    /// The manifests with their statuses, as a cluster would hold them.
    pub fn catalog(&self) -> Catalog {
        let mut catalog = self.manifests.catalog.clone();
        for (key, status) in self.statuses().iter() {
            if let Some(mut object) = catalog.find(key).map(|object| (**object).clone()) {
                object.data["status"] = status.clone();
                catalog.insert(&key.kind, object.into());
            }
        }
        catalog
    }

    /// The resources that have a status, in the order of the manifests.
    pub fn all(&self) -> Vec<ResourceResult> {
        let statuses = self.statuses();
        self.manifests
            .order
            .iter()
            .filter_map(|key| Some(self.result(key, statuses.get(key)?)))
            .collect()
    }

    fn result(&self, key: &ResourceKey, status: &Json) -> ResourceResult {
        // Annotations can hold a copy of the spec, credentials included.
        let given = self
            .manifests
            .catalog
            .find(key)
            .map(|object| object.metadata.clone());
        let ObjectMeta {
            name,
            namespace,
            labels,
            ..
        } = given.unwrap_or_default();
        let metadata = json!(ObjectMeta {
            name,
            namespace,
            labels,
            ..ObjectMeta::default()
        });
        ResourceResult {
            api_version: API_VERSION,
            kind: key.kind.clone(),
            metadata,
            status: status.clone(),
        }
    }
}
