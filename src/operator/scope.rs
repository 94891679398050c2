//! The namespaces that the operator watches.

use std::collections::BTreeSet;

use kube::api::{ApiResource, DynamicObject};
use kube::core::NamespaceResourceScope;
use kube::{Api, Client, Resource};

/// One namespace, or all of them.
#[derive(Clone)]
pub struct Scope {
    client: Client,
    namespace: Option<String>,
}

impl Scope {
    /// One for each namespace that is named, or else one for the whole cluster.
    pub fn all(client: &Client, namespaces: &[String]) -> Vec<Scope> {
        let named: BTreeSet<&str> = namespaces
            .iter()
            .map(|name| name.trim())
            .filter(|name| !name.is_empty())
            .collect();
        let scope = |namespace: Option<&str>| Scope {
            client: client.clone(),
            namespace: namespace.map(str::to_owned),
        };
        if named.is_empty() {
            vec![scope(None)]
        } else {
            named.into_iter().map(Some).map(scope).collect()
        }
    }

    pub fn typed<R: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<R> {
        let client = self.client.clone();
        match &self.namespace {
            Some(namespace) => Api::namespaced(client, namespace),
            None => Api::all(client),
        }
    }

    pub fn untyped(&self, resource: &ApiResource) -> Api<DynamicObject> {
        let client = self.client.clone();
        match &self.namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, resource),
            None => Api::all_with(client, resource),
        }
    }
}
