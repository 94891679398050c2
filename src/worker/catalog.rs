//! The resources that one can refer to, and a record of those that it does.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::ResourceExt;
use kube::api::DynamicObject;

use crate::api::{Kind, SecretKeyRef, Table};
use crate::error::{Result, failure, invalid};
use crate::text::{fingerprint, suggest};

/// One namespace's resources by kind and name. Each is parsed when it is asked for, so a malformed one harms no other.
#[derive(Clone, Default)]
pub struct Catalog(BTreeMap<(String, String), Arc<DynamicObject>>);

pub enum Secrets {
    /// By name and key, from manifests.
    Given(BTreeMap<String, BTreeMap<String, String>>),
    /// In a pod, where the kubelet has put them.
    Environment,
    /// In the operator, which only passes references on.
    Unread,
}

#[derive(Debug, Default)]
pub struct Used {
    /// By kind and name: the resource's plural, and a digest of what a running Job depends on.
    pub resources: BTreeMap<(String, String), (String, String)>,
    pub secrets: BTreeSet<SecretKeyRef>,
    pub claims: BTreeSet<String>,
    /// That of the archive's Storage.
    pub service_account: Option<String>,
}

pub struct Inputs<'a> {
    catalog: &'a Catalog,
    secrets: &'a Secrets,
    pub(super) used: RefCell<Used>,
}

impl SecretKeyRef {
    pub fn variable(&self) -> String {
        format!("SEGMENTRY_SECRET_{}", fingerprint(self).to_uppercase())
    }
}

impl Catalog {
    /// Gives the one that it replaces.
    pub fn insert(&mut self, kind: &str, object: Arc<DynamicObject>) -> Option<Arc<DynamicObject>> {
        self.0.insert((kind.into(), object.name_any()), object)
    }

    pub fn objects<K: Kind>(&self) -> impl Iterator<Item = &Arc<DynamicObject>> {
        self.0.iter().filter(|((kind, _), _)| *kind == K::kind(&())).map(|(_, object)| object)
    }

    /// Without its status.
    pub fn get<K: Kind>(&self, name: &str) -> Result<K> {
        let kind = K::kind(&());
        let Some(object) = self.0.get(&(kind.to_string(), name.to_owned())) else {
            let hint = suggest(name, self.objects::<K>().map(|object| object.name_any()));
            return Err(failure!(MissingReference, "{kind} `{name}` does not exist{hint}"));
        };
        let manifest = serde_json::json!({"apiVersion": K::api_version(&()), "kind": kind, "metadata": object.metadata, "spec": object.data["spec"]});
        if let Some(refusal) = object.data["refused"].as_str() {
            return Err(invalid!("{kind} `{name}`: {refusal}"));
        }
        serde_path_to_error::deserialize(manifest).map_err(|error| invalid!("{kind} `{name}`: {error}"))
    }

    /// Those that are well formed.
    pub fn all<K: Kind>(&self) -> Vec<K> {
        self.objects::<K>().filter_map(|object| self.get(&object.name_any()).ok()).collect()
    }
}

impl<'a> Inputs<'a> {
    pub fn new(catalog: &'a Catalog, secrets: &'a Secrets) -> Inputs<'a> {
        Inputs { catalog, secrets, used: RefCell::default() }
    }

    pub fn into_used(self) -> Used {
        self.used.into_inner()
    }

    pub fn in_cluster(&self) -> bool {
        !matches!(self.secrets, Secrets::Given(_))
    }

    /// For looking around, without depending on what is found.
    pub fn catalog(&self) -> &Catalog {
        self.catalog
    }

    pub fn get<K: Kind>(&self, name: &str) -> Result<K> {
        let resource = self.catalog.get::<K>(name)?;
        let key = (K::kind(&()).to_string(), name.to_owned());
        let spec = &self.catalog.0[&key].data["spec"];
        // An edit of the schema or config is for a task's next run, and must not restart this one.
        let digest = if K::kind(&()) == <Table as kube::Resource>::kind(&()) {
            fingerprint(&spec["topic"])
        } else {
            fingerprint(spec)
        };
        self.used.borrow_mut().resources.insert(key, (K::plural(&()).into(), digest));
        Ok(resource)
    }

    /// None in the operator. A final newline, as `echo` leaves one, is not part of the value.
    pub fn secret(&self, reference: &SecretKeyRef) -> Result<Option<String>> {
        self.used.borrow_mut().secrets.insert(reference.clone());
        let SecretKeyRef { name, key } = reference;
        let value = match self.secrets {
            Secrets::Unread => return Ok(None),
            Secrets::Environment => std::env::var(reference.variable()).ok(),
            Secrets::Given(all) => all
                .get(name)
                .ok_or_else(|| failure!(MissingReference, "Secret `{name}` does not exist"))?
                .get(key)
                .cloned(),
        };
        let value =
            value.ok_or_else(|| failure!(MissingReference, "Secret `{name}` has no key `{key}` that holds text"))?;
        Ok(Some(value.trim_end_matches(['\r', '\n']).to_owned()))
    }
}
