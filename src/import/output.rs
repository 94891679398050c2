//! The manifests that an import has made.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::part::Notes;
use crate::api::{API_VERSION, EventHub, Storage, for_workload};
use crate::error::{Result, invalid};
use crate::worker::{
    Adapter, ConnectionKind, Manifests, Resolver, ResourceKey, Secrets, drop_nulls,
};

pub struct Output {
    pub manifests: Vec<Json>,
    pub namespace: Option<String>,
}

/// Where a manifest goes.
#[derive(Clone, Default)]
pub struct Target {
    pub name: String,
    pub namespace: Option<String>,
    pub labels: Json,
}

impl Target {
    pub fn with_suffix(&self, suffix: &str) -> Target {
        Target {
            name: format!("{}-{suffix}", self.name),
            ..self.clone()
        }
    }

    /// A reference to a key of the Secret of this name.
    pub fn secret(&self, key: &str) -> Json {
        json!({"secretKeyRef": {"name": self.name, "key": key}})
    }
}

pub fn kubernetes_name(name: &str) -> Result<String> {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let label = |label: &str| {
        label.starts_with(plain)
            && label.ends_with(plain)
            && label.chars().all(|c| plain(c) || c == '-')
    };
    if name.len() <= 253 && name.split('.').all(label) {
        return Ok(name.into());
    }
    Err(invalid!(
        "`{name}` is not a Kubernetes name: use lower-case letters and digits, with `-` between them"
    ))
}

impl Output {
    pub fn add(&mut self, kind: &str, target: &Target, spec: Json) -> Result<()> {
        self.add_body(kind, target, json!({"spec": spec}))
    }

    pub fn add_body(&mut self, kind: &str, target: &Target, body: Json) -> Result<()> {
        let version = if matches!(kind, "Secret" | "PersistentVolumeClaim") {
            "v1"
        } else {
            API_VERSION
        };
        let name = &target.name;
        let namespace = self.namespace.as_ref().or(target.namespace.as_ref());
        let metadata = json!({"name": name, "namespace": namespace, "labels": target.labels});
        let mut manifest = json!({"apiVersion": version, "kind": kind, "metadata": metadata});
        for (key, value) in body.as_object().into_iter().flatten() {
            manifest[key.as_str()] = value.clone();
        }
        drop_nulls(&mut manifest);
        let identity = |of: &Json| {
            json!([
                of["kind"],
                of["metadata"]["name"],
                of["metadata"]["namespace"]
            ])
        };
        if self
            .manifests
            .iter()
            .any(|earlier| identity(earlier) == identity(&manifest))
        {
            return Err(invalid!(
                "two inputs would both become {kind} `{name}`; leave one out, or rename it"
            ));
        }
        self.manifests.push(manifest);
        Ok(())
    }

    /// Checks the manifests as the operator will. `storage` is the one that Pinot's tables were given.
    pub fn check(&self, storage: &str, notes: &Notes) -> Result<()> {
        let ours: Vec<&Json> = self
            .manifests
            .iter()
            .filter(|found| found["apiVersion"] == API_VERSION)
            .collect();
        let namespaces: BTreeSet<_> = ours
            .iter()
            .map(|found| found["metadata"]["namespace"].as_str())
            .collect();
        for namespace in namespaces {
            let mut all = Manifests::default();
            for manifest in ours
                .iter()
                .filter(|found| found["metadata"]["namespace"].as_str() == namespace)
            {
                all.add(Json::clone(manifest))?;
            }
            if all.order.iter().any(|key| key.kind == "Table")
                && all.catalog.get::<Storage>(storage).is_err()
            {
                notes.add(format!(
                    "Storage `{storage}` is not in the output, because a Pinot table config names no place for an archive; create it, or name yours with --storage"
                ));
                // A stand-in, so that the checks go on past it.
                let metadata = json!({"name": storage});
                let spec = json!({"s3": {"bucket": "archive"}});
                all.add(json!({"apiVersion": API_VERSION, "kind": "Storage", "metadata": metadata, "spec": spec}))?;
            }
            let (catalog, secrets) = (&all.catalog, Secrets::Unread);
            for ResourceKey { kind, name } in &all.order {
                let resolver = Resolver::new(catalog, &secrets);
                let checked = match kind.as_str() {
                    "EventHub" => catalog.get::<EventHub>(name)?.check(&resolver).map(drop),
                    "Storage" => catalog.get::<Storage>(name)?.check(&resolver).map(drop),
                    other => for_workload!(other, W => catalog.get::<W>(name)?.resolve(&resolver).map(drop))
                        .unwrap_or(Ok(())),
                };
                if let Err(error) = checked {
                    notes.add(format!(
                        "{kind} `{name}` will not start in a cluster as it is: {error}"
                    ));
                }
            }
        }
        Ok(())
    }
}
