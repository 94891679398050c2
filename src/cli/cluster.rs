//! Reaching a cluster as kubectl does, and naming a resource in it.

use std::path::PathBuf;

use kube::api::DynamicObject;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};

use crate::api::{all_kinds, api_resource, crds};
use crate::error::{Result, causes, failure, invalid};
use crate::support::text::suggest;

#[derive(clap::Args)]
pub struct Connection {
    /// The namespace [default: the context's]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// The kubeconfig context [default: the current one]
    #[arg(long)]
    context: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl Connection {
    pub async fn connect(&self) -> Result<Client> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let loading = async {
            Ok::<_, Box<dyn std::error::Error>>(match &self.kubeconfig {
                Some(path) => {
                    Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?
                }
                None if self.context.is_some() => Config::from_kubeconfig(&options).await?,
                None => Config::infer().await?,
            })
        };
        let unusable = |error: Box<dyn std::error::Error>| {
            invalid!(
                "no cluster to ask; check --kubeconfig and --context: {}",
                causes(&*error)
            )
        };
        let mut config = loading.await.map_err(unusable)?;
        config.default_namespace = self.namespace.clone().unwrap_or(config.default_namespace);
        Ok(config.try_into()?)
    }
}

/// In the client's own namespace.
pub fn api(client: &Client, kind: &str) -> Result<Api<DynamicObject>> {
    Ok(Api::default_namespaced_with(
        client.clone(),
        &resource_of(kind)?,
    ))
}

pub fn resource_of(kind: &str) -> Result<kube::api::ApiResource> {
    api_resource(kind).ok_or_else(|| invalid!("there is no kind `{kind}`"))
}

#[derive(Clone)]
pub struct ResourceName {
    pub kind: String,
    pub name: String,
}

impl ResourceName {
    /// Takes the kind as kubectl does: in any case, plural, short, or with its group.
    pub fn parse(text: &str) -> Result<ResourceName> {
        let parts = text
            .split_once('/')
            .filter(|(_, name)| !name.is_empty() && !name.contains(['/', '?', '#', '%']));
        let (kind, name) =
            parts.ok_or_else(|| invalid!("write KIND/NAME, such as `purge/gdpr`"))?;
        let spelt = kind.to_lowercase();
        let spelt = spelt.trim_end_matches(".segmentry.io");
        let found = crds().into_iter().map(|crd| crd.spec.names).find(|names| {
            names
                .short_names
                .iter()
                .flatten()
                .chain(&names.singular)
                .chain([&names.plural])
                .any(|known| known == spelt)
        });
        let found = found
            .ok_or_else(|| invalid!("there is no kind `{kind}`{}", suggest(kind, all_kinds())))?;
        Ok(ResourceName {
            kind: found.kind,
            name: name.into(),
        })
    }

    pub async fn get(&self, client: &Client) -> Result<DynamicObject> {
        api(client, &self.kind)?
            .get_opt(&self.name)
            .await?
            .ok_or_else(|| self.missing(client))
    }

    pub fn missing(&self, client: &Client) -> crate::error::Error {
        failure!(
            MissingReference,
            "there is no {self} in the namespace `{}`",
            client.default_namespace()
        )
    }
}

impl std::fmt::Display for ResourceName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}
