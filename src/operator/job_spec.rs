//! Builds Jobs. Nothing here calls the API server.

use std::collections::BTreeMap;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;
use serde_json::{Value as Json, json};

use super::Settings;
use crate::api::Run;
use crate::error::{Result, invalid};
use crate::text::fingerprint;
use crate::worker::pod::{ASSIGNMENT_VARIABLE, Assignment, METRICS_PORT};
use crate::worker::{Catalog, Inputs, Secrets, Used, VOLUMES, Work};

pub const KIND_LABEL: &str = "segmentry.io/kind";
/// Also an annotation, since a label cannot hold every name whole.
pub const NAME_LABEL: &str = "segmentry.io/name";
pub const OWNER_LABEL: &str = "segmentry.io/owner";
const DEFAULT_GRACE_SECONDS: u32 = 120;
const KEEP_FINISHED_SECONDS: u32 = 3600;
const TASK_RETRIES: u32 = 6;
const USER: u32 = 65532;
/// The operator passes these on to its workers.
const INHERITED_VARIABLES: [&str; 3] = ["SEGMENTRY_LOG", "SEGMENTRY_LOG_FORMAT", "AWS_EC2_METADATA_DISABLED"];

/// A resource that has passed validation, with what it refers to.
pub struct Blueprint<'a, W> {
    pub resource: &'a W,
    pub settings: &'a Settings,
    pub used: Used,
}

/// Which of a resource's Jobs to build.
pub enum Purpose<'a> {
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

impl<'a, W: Work> Blueprint<'a, W> {
    pub fn validate(resource: &'a W, catalog: &Catalog, settings: &'a Settings) -> Result<Blueprint<'a, W>> {
        let inputs = Inputs::new(catalog, &Secrets::Unread);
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
        Ok(Blueprint { resource, settings, used: inputs.into_used() })
    }

    /// Changes when the resources that it refers to do.
    pub fn references_digest(&self) -> String {
        fingerprint(&self.used.resources.iter().collect::<Vec<_>>())
    }

    /// Changes when a running Job must be replaced.
    pub fn digest(&self) -> String {
        let mut spec = json!(self.resource)["spec"].take();
        // When the next run starts does not concern this one.
        spec.as_object_mut()
            .into_iter()
            .for_each(|spec| spec.retain(|key, _| !matches!(key.as_str(), "schedule" | "timeZone" | "suspend")));
        fingerprint(&(spec, self.references_digest(), &self.settings.worker_image))
    }

    /// The name of something that belongs to the resource: readable, short enough for a label, and its own.
    fn child_name(&self, role: &str, distinction: &impl serde::Serialize) -> String {
        let hash = fingerprint(&(self.resource.uid(), distinction));
        format!("{}-{role}-{}", shorten(&self.resource.name_any(), 32).replace('.', "-"), &hash[..8])
    }

    pub fn access_name(&self) -> String {
        self.child_name("worker", &())
    }

    pub fn named_account(&self) -> Option<&String> {
        self.resource.pod().service_account_name.as_ref().or(self.used.service_account.as_ref())
    }

    pub fn account(&self) -> String {
        self.named_account().cloned().unwrap_or_else(|| self.access_name())
    }

    fn labels(&self) -> BTreeMap<String, String> {
        let labels = [
            ("app.kubernetes.io/managed-by", "segmentry".into()),
            (KIND_LABEL, W::kind(&()).into_owned()),
            (NAME_LABEL, shorten(&self.resource.name_any(), 63).into()),
            (OWNER_LABEL, self.resource.uid().unwrap_or_default()),
        ];
        labels.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }

    pub fn metadata(&self, name: String) -> ObjectMeta {
        ObjectMeta {
            name: Some(name),
            namespace: self.resource.namespace(),
            labels: Some(self.labels()),
            owner_references: Some(self.resource.controller_owner_ref(&()).into_iter().collect()),
            ..ObjectMeta::default()
        }
    }

    pub fn job(&self, purpose: &Purpose) -> Result<Job> {
        let (name, run, index, workers) = match *purpose {
            Purpose::Stream { index, of } => {
                (self.child_name(&format!("stream{index}"), &self.digest()), None, Some(index), of)
            }
            Purpose::Stage { run, pods } => (
                self.child_name(&format!("{:?}", run.stage).to_lowercase(), &(self.digest(), &run.id)),
                // The request is a user's text: the kubelet would expand a `$` in it, and it can outgrow a variable.
                Some(Run { request: None, ..run.clone() }),
                (pods == 1).then_some(0),
                pods,
            ),
        };
        let own = (W::kind(&()).into_owned(), self.resource.name_any());
        let assignment = Assignment {
            kind: own.0.clone(),
            namespace: self.resource.namespace().unwrap_or_default(),
            name: own.1.clone(),
            inputs: self.used.resources.keys().cloned().chain([own]).collect(),
            job: name.clone(),
            run,
            index,
            workers,
        };
        let mut spec = json!({"template": self.pod_template(&assignment), "backoffLimit": 0});
        if let Purpose::Stage { pods, .. } = *purpose {
            spec["backoffLimit"] = (TASK_RETRIES + pods - 1).into();
            spec["ttlSecondsAfterFinished"] = KEEP_FINISHED_SECONDS.into();
            // A replacement that starts while the old pod still works would break the cap on pods.
            spec["podReplacementPolicy"] = "Failed".into();
            // Otherwise a few node drains or preemptions would use up the retries of a long run.
            let disrupted =
                json!({"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]});
            spec["podFailurePolicy"] = json!({"rules": [disrupted]});
            if pods > 1 {
                (spec["completionMode"], spec["completions"], spec["parallelism"]) =
                    ("Indexed".into(), pods.into(), pods.into());
            }
        }
        serde_json::from_value(json!({"metadata": self.metadata(name), "spec": spec}))
            .map_err(|error| invalid!("the pod settings: {error}"))
    }

    fn pod_template(&self, assignment: &Assignment) -> Json {
        let (pod, settings) = (self.resource.pod(), self.settings);
        let secrets = self
            .used
            .secrets
            .iter()
            .map(|secret| json!({"name": secret.variable(), "valueFrom": {"secretKeyRef": secret}}));
        let own = [json!({"name": ASSIGNMENT_VARIABLE, "value": json!(assignment).to_string()})];
        let inherited = INHERITED_VARIABLES
            .into_iter()
            .filter_map(|name| Some(json!({"name": name, "value": std::env::var(name).ok()?})));
        let env: Vec<Json> = own
            .into_iter()
            .chain(inherited)
            .chain(secrets)
            .chain(pod.extra_env_vars.iter().map(|variable| json!(variable)))
            .collect();
        let (mut volumes, mut mounts) =
            (vec![json!({"name": "spool", "emptyDir": {}})], vec![json!({"name": "spool", "mountPath": "/tmp"})]);
        for (number, claim) in self.used.claims.iter().enumerate() {
            volumes.push(json!({"name": format!("claim-{number}"), "persistentVolumeClaim": {"claimName": claim}}));
            mounts.push(json!({"name": format!("claim-{number}"), "mountPath": format!("{VOLUMES}/{claim}")}));
        }
        let pull_secrets =
            settings.worker_image_pull_secrets.iter().chain(pod.image_pull_secrets.iter().map(|secret| &secret.name));
        let (mut labels, mut annotations) = (pod.labels.clone(), pod.annotations.clone());
        labels.extend(self.labels());
        annotations.insert(NAME_LABEL.into(), self.resource.name_any());
        json!({
            "metadata": {"labels": labels, "annotations": annotations},
            "spec": {
                "restartPolicy": "Never",
                "serviceAccountName": self.account(),
                // The account may be one that says no, and the worker needs its token.
                "automountServiceAccountToken": true,
                "enableServiceLinks": false,
                "terminationGracePeriodSeconds": pod.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS),
                "nodeSelector": pod.node_selector,
                "tolerations": pod.tolerations,
                "affinity": pod.affinity,
                "priorityClassName": pod.priority_class_name,
                "imagePullSecrets": pull_secrets.map(|name| json!({"name": name})).collect::<Vec<_>>(),
                "securityContext": {
                    "runAsNonRoot": true,
                    "runAsUser": USER,
                    "runAsGroup": USER,
                    "fsGroup": USER,
                    "fsGroupChangePolicy": "OnRootMismatch",
                    "seccompProfile": {"type": "RuntimeDefault"},
                },
                "volumes": volumes,
                "containers": [{
                    "name": "worker",
                    "image": settings.worker_image,
                    "imagePullPolicy": settings.worker_image_pull_policy,
                    "args": ["worker"],
                    "env": env,
                    "ports": [{"name": "metrics", "containerPort": METRICS_PORT}],
                    "resources": pod.resources.as_ref().map_or_else(|| json!({"requests": {"cpu": "100m", "memory": "256Mi"}}), |given| json!(given)),
                    "volumeMounts": mounts,
                    "terminationMessagePolicy": "FallbackToLogsOnError",
                    "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
                }],
            },
        })
    }
}
