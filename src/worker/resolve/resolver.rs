//! Follows references, and records what a resource turns out to depend on.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::catalog::{Catalog, ResourceKey};
use crate::api::{Kind, Role, SecretKeyRef};
use crate::error::{Result, failure};
use crate::support::text::fingerprint;

pub enum Secrets {
    /// By name and key, from manifests.
    Given(BTreeMap<String, BTreeMap<String, String>>),
    /// In a pod, where the kubelet has put them.
    Environment,
    /// In the operator, which only passes references on.
    Unread,
}

#[derive(Debug, Default)]
pub struct Dependencies {
    pub resources: BTreeMap<ResourceKey, Dependency>,
    pub secrets: BTreeSet<SecretKeyRef>,
    pub claims: BTreeSet<String>,
    /// That of the archive's Storage.
    pub service_account: Option<String>,
}

#[derive(Debug)]
pub struct Dependency {
    pub plural: String,
    /// Of all in it that a running Job depends on.
    pub digest: String,
}

pub struct Resolver<'a> {
    catalog: &'a Catalog,
    secrets: &'a Secrets,
    pub dependencies: RefCell<Dependencies>,
}

impl SecretKeyRef {
    pub fn variable(&self) -> String {
        format!("SEGMENTRY_SECRET_{}", fingerprint(self).to_uppercase())
    }
}

impl<'a> Resolver<'a> {
    pub fn new(catalog: &'a Catalog, secrets: &'a Secrets) -> Resolver<'a> {
        Resolver {
            catalog,
            secrets,
            dependencies: RefCell::default(),
        }
    }

    pub fn into_dependencies(self) -> Dependencies {
        self.dependencies.into_inner()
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
        let key = ResourceKey::of::<K>(name);
        let spec = self
            .catalog
            .find(&key)
            .map_or(&serde_json::Value::Null, |object| &object.data["spec"]);
        // An edit of the schema or config is for a task's next run, and must not restart this one.
        let digest = if K::ROLE == Role::Definition {
            fingerprint(&spec["topic"])
        } else {
            fingerprint(spec)
        };
        self.dependencies.borrow_mut().resources.insert(
            key,
            Dependency {
                plural: K::plural(&()).into(),
                digest,
            },
        );
        Ok(resource)
    }

    /// None in the operator. A final newline, as `echo` leaves one, is not part of the value.
    pub fn secret(&self, reference: &SecretKeyRef) -> Result<Option<String>> {
        self.dependencies
            .borrow_mut()
            .secrets
            .insert(reference.clone());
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
        let value = value.ok_or_else(|| {
            failure!(
                MissingReference,
                "Secret `{name}` has no key `{key}` that holds text"
            )
        })?;
        Ok(Some(value.trim_end_matches(['\r', '\n']).to_owned()))
    }
}
