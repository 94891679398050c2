//! The resources that one can refer to.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::{Deserialize, Serialize};

use crate::api::Kind;
use crate::error::{Result, failure, invalid};
use crate::support::text::suggest;

/// One namespace's resources by kind and name. Each is parsed when it is asked for, so a malformed one harms no other.
#[derive(Clone, Default)]
pub struct Catalog(BTreeMap<ResourceKey, Arc<DynamicObject>>);

#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct ResourceKey {
    pub kind: String,
    pub name: String,
}

impl ResourceKey {
    pub fn of<K: Kind>(name: &str) -> ResourceKey {
        ResourceKey {
            kind: K::kind(&()).into(),
            name: name.into(),
        }
    }
}

impl Catalog {
    /// Gives the one that it replaces.
    pub fn insert(&mut self, kind: &str, object: Arc<DynamicObject>) -> Option<Arc<DynamicObject>> {
        self.0.insert(
            ResourceKey {
                kind: kind.into(),
                name: object.name_any(),
            },
            object,
        )
    }

    pub fn find(&self, key: &ResourceKey) -> Option<&Arc<DynamicObject>> {
        self.0.get(key)
    }

    pub fn everything(&self) -> impl Iterator<Item = &Arc<DynamicObject>> {
        self.0.values()
    }

    pub fn objects<K: Kind>(&self) -> impl Iterator<Item = &Arc<DynamicObject>> {
        self.0
            .iter()
            .filter(|(key, _)| key.kind == K::kind(&()))
            .map(|(_, object)| object)
    }

    /// Without its status.
    pub fn get<K: Kind>(&self, name: &str) -> Result<K> {
        let kind = K::kind(&());
        let Some(object) = self.find(&ResourceKey::of::<K>(name)) else {
            let hint = suggest(name, self.objects::<K>().map(|object| object.name_any()));
            return Err(failure!(
                MissingReference,
                "{kind} `{name}` does not exist{hint}"
            ));
        };
        let manifest = serde_json::json!({"apiVersion": K::api_version(&()), "kind": kind, "metadata": object.metadata, "spec": object.data["spec"]});
        if let Some(refusal) = object.data["refused"].as_str() {
            return Err(invalid!("{kind} `{name}`: {refusal}"));
        }
        serde_path_to_error::deserialize(manifest)
            .map_err(|error| invalid!("{kind} `{name}`: {error}"))
    }

    /// Those that are well formed.
    pub fn all<K: Kind>(&self) -> Vec<K> {
        self.objects::<K>()
            .filter_map(|object| self.get(&object.name_any()).ok())
            .collect()
    }
}
