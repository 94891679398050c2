//! A worker's identity: it may read the resources that it needs and write its own status, each by name.

use std::fmt::Debug;

use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{PolicyRule, Role, RoleBinding, RoleRef, Subject};
use kube::api::{Patch, PatchParams};
use kube::core::NamespaceResourceScope;
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::MANAGER;
use super::job_spec::Blueprint;
use crate::api::GROUP;
use crate::error::{Result, failure};
use crate::worker::Work;

pub async fn apply<R>(client: &Client, object: &R) -> Result<()>
where
    R: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + Serialize + DeserializeOwned,
{
    let api = Api::<R>::namespaced(client.clone(), &object.namespace().unwrap_or_default());
    api.patch(&object.name_any(), &PatchParams::apply(MANAGER).force(), &Patch::Apply(object)).await?;
    Ok(())
}

pub async fn grant<W: Work>(client: &Client, blueprint: &Blueprint<'_, W>) -> Result<()> {
    let (metadata, own) = (blueprint.metadata(blueprint.access_name()), blueprint.resource.name_any());
    let namespace = metadata.namespace.clone().unwrap_or_default();
    match blueprint.named_account() {
        None => apply(client, &ServiceAccount { metadata: metadata.clone(), ..ServiceAccount::default() }).await?,
        Some(name) => {
            let found = Api::<ServiceAccount>::namespaced(client.clone(), &namespace).get_opt(name).await?;
            found.ok_or_else(|| failure!(MissingReference, "ServiceAccount `{name}` does not exist"))?;
        }
    }
    let rule = |verb: &str, resource: String, name: &String| PolicyRule {
        api_groups: Some(vec![GROUP.into()]),
        resources: Some(vec![resource]),
        resource_names: Some(vec![name.clone()]),
        verbs: vec![verb.into()],
        ..PolicyRule::default()
    };
    let reads = blueprint.used.resources.iter().map(|((_, name), (plural, _))| rule("get", plural.clone(), name));
    let rules = reads
        .chain([rule("get", W::plural(&()).into(), &own), rule("patch", format!("{}/status", W::plural(&())), &own)]);
    apply(client, &Role { metadata: metadata.clone(), rules: Some(rules.collect()) }).await?;
    let role_ref =
        RoleRef { api_group: "rbac.authorization.k8s.io".into(), kind: "Role".into(), name: blueprint.access_name() };
    let subject = Subject {
        kind: "ServiceAccount".into(),
        name: blueprint.account(),
        namespace: Some(namespace),
        api_group: None,
    };
    apply(client, &RoleBinding { metadata, role_ref, subjects: Some(vec![subject]) }).await
}
