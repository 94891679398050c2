//! A worker's identity: it may read the resources that it needs and write its own status, each by name.

use std::fmt::Debug;

use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{PolicyRule, Role, RoleBinding, RoleRef, Subject};
use kube::api::{Patch, PatchParams};
use kube::core::NamespaceResourceScope;
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::job_spec::JobBuilder;
use super::settings::MANAGER;
use crate::api::GROUP;
use crate::error::{Result, failure};
use crate::worker::Adapter;

async fn apply<R>(client: &Client, object: &R) -> Result<()>
where
    R: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + Serialize
        + DeserializeOwned,
{
    let api = Api::<R>::namespaced(client.clone(), &object.namespace().unwrap_or_default());
    api.patch(
        &object.name_any(),
        &PatchParams::apply(MANAGER).force(),
        &Patch::Apply(object),
    )
    .await?;
    Ok(())
}

pub async fn grant<W: Adapter>(client: &Client, builder: &JobBuilder<'_, W>) -> Result<()> {
    let metadata = builder.metadata(builder.access_name());
    let namespace = metadata.namespace.clone().unwrap_or_default();
    match builder.named_account() {
        None => {
            apply(
                client,
                &ServiceAccount {
                    metadata: metadata.clone(),
                    ..ServiceAccount::default()
                },
            )
            .await?
        }
        Some(name) => {
            let found = Api::<ServiceAccount>::namespaced(client.clone(), &namespace)
                .get_opt(name)
                .await?;
            found.ok_or_else(|| {
                failure!(MissingReference, "ServiceAccount `{name}` does not exist")
            })?;
        }
    }
    apply(
        client,
        &Role {
            metadata: metadata.clone(),
            rules: Some(rules(builder)),
        },
    )
    .await?;
    let role_ref = RoleRef {
        api_group: "rbac.authorization.k8s.io".into(),
        kind: "Role".into(),
        name: builder.access_name(),
    };
    let subject = Subject {
        kind: "ServiceAccount".into(),
        name: builder.account(),
        namespace: Some(namespace),
        api_group: None,
    };
    apply(
        client,
        &RoleBinding {
            metadata,
            role_ref,
            subjects: Some(vec![subject]),
        },
    )
    .await
}

fn rules<W: Adapter>(builder: &JobBuilder<W>) -> Vec<PolicyRule> {
    let own = builder.resource.name_any();
    let rule = |verb: &str, resource: String, name: &String| PolicyRule {
        api_groups: Some(vec![GROUP.into()]),
        resources: Some(vec![resource]),
        resource_names: Some(vec![name.clone()]),
        verbs: vec![verb.into()],
        ..PolicyRule::default()
    };
    let reads = builder
        .dependencies
        .resources
        .iter()
        .map(|(key, dependency)| rule("get", dependency.plural.clone(), &key.name));
    reads
        .chain([
            rule("get", W::plural(&()).into(), &own),
            rule("patch", format!("{}/status", W::plural(&())), &own),
        ])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Backup;
    use crate::operator::job_spec::tests::Namespace;

    #[test]
    fn a_worker_may_read_only_what_it_refers_to_and_patch_only_its_own_status() {
        let namespace = Namespace::samples();
        let backup = namespace.get::<Backup>("backup");
        let granted = |rule: PolicyRule| {
            [
                rule.verbs,
                rule.resources.unwrap(),
                rule.resource_names.unwrap(),
            ]
            .concat()
            .join(" ")
        };
        let granted: Vec<String> = rules(&namespace.builder(&backup))
            .into_iter()
            .map(granted)
            .collect();
        assert_eq!(
            granted,
            [
                "get eventhubs source",
                "get storages sink",
                "get backups backup",
                "patch backups/status backup"
            ]
        );
    }
}
