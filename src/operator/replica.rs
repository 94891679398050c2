//! What one replica of the operator holds, whether it leads or not.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kube::api::DynamicObject;
use kube::{Api, Client};

use super::cache::Cache;
use super::scope::Scope;
use super::settings::Settings;

pub struct Operator {
    pub(super) client: Client,
    pub(super) settings: Settings,
    pub(super) scopes: Vec<Scope>,
    pub cache: Cache,
    pub(super) leading: AtomicBool,
}

impl Operator {
    /// Starts to fill the cache, which a replica that is not the leader needs too.
    pub fn new(client: Client, settings: Settings) -> Arc<Operator> {
        let scopes = Scope::all(&client, &settings.namespaces);
        Arc::new(Operator {
            cache: Cache::start(&scopes),
            client,
            settings,
            scopes,
            leading: false.into(),
        })
    }

    pub fn is_leading(&self) -> bool {
        self.leading.load(Ordering::Relaxed)
    }

    /// A resource as the API server has it now, which the cache may not yet.
    pub async fn read(
        &self,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> kube::Result<Option<DynamicObject>> {
        let Some(resource) = crate::api::api_resource(kind) else {
            return Ok(None);
        };
        Api::namespaced_with(self.client.clone(), namespace, &resource)
            .get_opt(name)
            .await
    }
}
