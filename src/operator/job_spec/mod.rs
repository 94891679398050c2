//! Builds Jobs. Nothing here calls the API server.

mod pod;
#[cfg(test)]
pub mod tests;

use std::collections::BTreeMap;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;
use serde_json::{Value as Json, json};

use self::pod::WorkerPod;
use super::settings::Settings;
use crate::api::{Run, Stage};
use crate::error::{Result, invalid};
use crate::support::text::fingerprint;
use crate::worker::host::pod::Assignment;
use crate::worker::{Adapter, Catalog, Dependencies, Resolver, ResourceKey, Secrets};

pub const KIND_LABEL: &str = "segmentry.io/kind";
/// Also an annotation, since a label cannot hold every name whole.
pub const NAME_LABEL: &str = "segmentry.io/name";
pub const OWNER_LABEL: &str = "segmentry.io/owner";
const KEEP_FINISHED_SECONDS: u32 = 3600;
const TASK_RETRIES: u32 = 6;

/// A resource that has passed validation, with what it refers to.
pub struct JobBuilder<'a, W> {
    pub resource: &'a W,
    pub settings: &'a Settings,
    pub dependencies: Dependencies,
}

/// Which of a resource's Jobs to build.
pub enum JobKind<'a> {
    /// One of a Backup's endless workers. The operator restarts it: a Job's own delay only ever grows.
    Stream {
        index: u32,
        of: u32,
    },
    Stage {
        run: &'a Run,
        pods: u32,
    },
}

fn shorten(name: &str, length: usize) -> &str {
    name[..name.len().min(length)].trim_end_matches(['-', '.'])
}

impl<'a, W: Adapter> JobBuilder<'a, W> {
    pub fn validate(
        resource: &'a W,
        catalog: &Catalog,
        settings: &'a Settings,
    ) -> Result<JobBuilder<'a, W>> {
        let inputs = Resolver::new(catalog, &Secrets::Unread);
        resource.resolve(&inputs)?;
        if let Some(reserved) = resource
            .pod()
            .labels
            .keys()
            .chain(resource.pod().annotations.keys())
            .find(|key| key.starts_with("segmentry.io/"))
        {
            return Err(invalid!("labels and annotations: `{reserved}` is reserved"));
        }
        Ok(JobBuilder {
            resource,
            settings,
            dependencies: inputs.into_dependencies(),
        })
    }

    /// Changes when the resources that it refers to do.
    pub fn references_digest(&self) -> String {
        // Statuses hold this digest, so another shape here would run every Table and failed Restore again.
        let resources = self.dependencies.resources.iter();
        let pairs =
            resources.map(|(key, used)| [[&key.kind, &key.name], [&used.plural, &used.digest]]);
        fingerprint(&pairs.collect::<Vec<_>>())
    }

    /// Changes when a running Job must be replaced.
    pub fn digest(&self) -> String {
        let mut spec = json!(self.resource)["spec"].take();
        // When the next run starts does not concern this one.
        spec.as_object_mut().into_iter().for_each(|spec| {
            spec.retain(|key, _| !matches!(key.as_str(), "schedule" | "timeZone" | "suspend"))
        });
        fingerprint(&(spec, self.references_digest(), &self.settings.worker_image))
    }

    /// The name of something that belongs to the resource: readable, short enough for a label, and its own.
    fn child_name(&self, role: &str, distinction: &impl serde::Serialize) -> String {
        let hash = fingerprint(&(self.resource.uid(), distinction));
        format!(
            "{}-{role}-{}",
            shorten(&self.resource.name_any(), 32).replace('.', "-"),
            &hash[..8]
        )
    }

    pub fn access_name(&self) -> String {
        self.child_name("worker", &())
    }

    pub fn named_account(&self) -> Option<&String> {
        self.resource
            .pod()
            .service_account_name
            .as_ref()
            .or(self.dependencies.service_account.as_ref())
    }

    pub fn account(&self) -> String {
        self.named_account()
            .cloned()
            .unwrap_or_else(|| self.access_name())
    }

    fn labels(&self) -> BTreeMap<String, String> {
        let labels = [
            ("app.kubernetes.io/managed-by", "segmentry".into()),
            (KIND_LABEL, W::kind(&()).into_owned()),
            (NAME_LABEL, shorten(&self.resource.name_any(), 63).into()),
            (OWNER_LABEL, self.resource.uid().unwrap_or_default()),
        ];
        labels
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }

    pub fn metadata(&self, name: String) -> ObjectMeta {
        ObjectMeta {
            name: Some(name),
            namespace: self.resource.namespace(),
            labels: Some(self.labels()),
            owner_references: Some(
                self.resource
                    .controller_owner_ref(&())
                    .into_iter()
                    .collect(),
            ),
            ..ObjectMeta::default()
        }
    }

    pub fn name_of_stage(&self, run: &Run, stage: Stage) -> String {
        self.child_name(
            &format!("{stage:?}").to_lowercase(),
            &(self.digest(), &run.id),
        )
    }

    pub fn job(&self, kind: &JobKind) -> Result<Job> {
        let (name, run, index, workers) = match *kind {
            JobKind::Stream { index, of } => (
                self.child_name(&format!("stream{index}"), &self.digest()),
                None,
                Some(index),
                of,
            ),
            JobKind::Stage { run, pods } => (
                self.name_of_stage(run, run.stage),
                // The request is a user's text: the kubelet would expand a `$` in it, and it can outgrow a variable.
                Some(Run {
                    request: None,
                    ..run.clone()
                }),
                (pods == 1).then_some(0),
                pods,
            ),
        };
        let own = ResourceKey::of::<W>(&self.resource.name_any());
        let assignment = Assignment {
            kind: own.kind.clone(),
            namespace: self.resource.namespace().unwrap_or_default(),
            name: own.name.clone(),
            inputs: self
                .dependencies
                .resources
                .keys()
                .cloned()
                .chain([own])
                .collect(),
            job: name.clone(),
            run,
            index,
            workers,
        };
        let mut spec = match *kind {
            JobKind::Stream { .. } => json!({"backoffLimit": 0}),
            JobKind::Stage { pods, .. } => stage_spec(pods),
        };
        spec["template"] = self.pod_template(&assignment);
        serde_json::from_value(json!({"metadata": self.metadata(name), "spec": spec}))
            .map_err(|error| invalid!("the pod settings: {error}"))
    }

    fn pod_template(&self, assignment: &Assignment) -> Json {
        let pod = self.resource.pod();
        let (mut labels, mut annotations) = (pod.labels.clone(), pod.annotations.clone());
        labels.extend(self.labels());
        annotations.insert(NAME_LABEL.into(), self.resource.name_any());
        let worker = WorkerPod {
            pod,
            settings: self.settings,
            dependencies: &self.dependencies,
            assignment,
        };
        json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": worker.spec(&self.account())})
    }
}

fn stage_spec(pods: u32) -> Json {
    // Otherwise a few node drains or preemptions would use up the retries of a long run.
    let disrupted = json!({"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]});
    let mut spec = json!({
        "backoffLimit": TASK_RETRIES + pods - 1,
        "ttlSecondsAfterFinished": KEEP_FINISHED_SECONDS,
        // A replacement that starts while the old pod still works would break the cap on pods.
        "podReplacementPolicy": "Failed",
        "podFailurePolicy": {"rules": [disrupted]},
    });
    if pods > 1 {
        spec["completionMode"] = "Indexed".into();
        spec["completions"] = pods.into();
        spec["parallelism"] = pods.into();
    }
    spec
}
