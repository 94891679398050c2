//! The spec of a worker's pod.

use serde_json::{Value as Json, json};

use crate::api::{PodSettings, SecretKeyRef};
use crate::operator::settings::{IMAGE_USER, Settings};
use crate::worker::host::pod::{ASSIGNMENT_VARIABLE, Assignment, METRICS_PORT, SECRETS_FOLDER};
use crate::worker::{Dependencies, VOLUMES};

const DEFAULT_GRACE_SECONDS: u32 = 120;

/// The operator passes these on to its workers.
const INHERITED_VARIABLES: [&str; 3] = [
    "SEGMENTRY_LOG",
    "SEGMENTRY_LOG_FORMAT",
    "AWS_EC2_METADATA_DISABLED",
];

pub struct WorkerPod<'a> {
    pub pod: &'a PodSettings,
    pub settings: &'a Settings,
    pub dependencies: &'a Dependencies,
    pub assignment: &'a Assignment,
}

impl WorkerPod<'_> {
    pub fn spec(&self, account: &str) -> Json {
        let pod = self.pod;
        let own_secrets = pod.image_pull_secrets.iter().map(|secret| &secret.name);
        let pull_secrets = self
            .settings
            .worker_image_pull_secrets
            .iter()
            .chain(own_secrets);
        json!({
            "restartPolicy": "Never",
            "serviceAccountName": account,
            // The account may be one that says no, and the worker needs its token.
            "automountServiceAccountToken": true,
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": pod.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS),
            "nodeSelector": pod.node_selector,
            "tolerations": pod.tolerations,
            "affinity": pod.affinity,
            "priorityClassName": pod.priority_class_name,
            "imagePullSecrets": pull_secrets.map(|name| json!({"name": name})).collect::<Vec<_>>(),
            "securityContext": self.security_context(),
            "volumes": self.volumes(),
            "containers": [self.container()],
        })
    }

    /// The image names the user. OpenShift gives each namespace another, and refuses any that a pod asks for.
    fn security_context(&self) -> Json {
        let mut context =
            json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
        let has_disks = !self.dependencies.claims.is_empty() || !self.pod.extra_volumes.is_empty();
        if has_disks && !self.settings.platform_assigns_users {
            (context["fsGroup"], context["fsGroupChangePolicy"]) =
                (IMAGE_USER.into(), "OnRootMismatch".into());
        }
        context
    }

    fn container(&self) -> Json {
        let default_resources = || json!({"requests": {"cpu": "100m", "memory": "256Mi"}});
        json!({
            "name": "worker",
            "image": self.settings.worker_image,
            "imagePullPolicy": self.settings.worker_image_pull_policy,
            "args": ["worker"],
            "env": self.environment(),
            "ports": [{"name": "metrics", "containerPort": METRICS_PORT}],
            "resources": self.pod.resources.as_ref().map_or_else(default_resources, |given| json!(given)),
            "volumeMounts": self.mounts(),
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
        })
    }

    fn environment(&self) -> Vec<Json> {
        let mut variables =
            vec![json!({"name": ASSIGNMENT_VARIABLE, "value": json!(self.assignment).to_string()})];
        for name in INHERITED_VARIABLES {
            variables.extend(
                std::env::var(name)
                    .ok()
                    .map(|value| json!({"name": name, "value": value})),
            );
        }
        for secret in &self.dependencies.secrets {
            variables
                .push(json!({"name": secret.variable(), "valueFrom": {"secretKeyRef": secret}}));
        }
        variables.extend(
            self.pod
                .extra_env_vars
                .iter()
                .map(|variable| json!(variable)),
        );
        variables
    }

    fn volumes(&self) -> Vec<Json> {
        let mut volumes = vec![json!({"name": "spool", "emptyDir": {}})];
        for (number, claim) in self.dependencies.claims.iter().enumerate() {
            volumes.push(json!({"name": format!("claim-{number}"), "persistentVolumeClaim": {"claimName": claim}}));
        }
        let item = |secret: &SecretKeyRef| json!({"secret": {"name": secret.name, "optional": true, "items": [{"key": secret.key, "path": secret.variable()}]}});
        let secrets: Vec<Json> = self.dependencies.secrets.iter().map(item).collect();
        volumes.extend(
            (!secrets.is_empty())
                .then(|| json!({"name": "secrets", "projected": {"sources": secrets}})),
        );
        volumes.extend(self.pod.extra_volumes.iter().map(|volume| json!(volume)));
        volumes
    }

    fn mounts(&self) -> Vec<Json> {
        let mut mounts = vec![json!({"name": "spool", "mountPath": "/tmp"})];
        for (number, claim) in self.dependencies.claims.iter().enumerate() {
            mounts.push(json!({"name": format!("claim-{number}"), "mountPath": format!("{VOLUMES}/{claim}")}));
        }
        mounts
            .extend((!self.dependencies.secrets.is_empty()).then(
                || json!({"name": "secrets", "mountPath": SECRETS_FOLDER, "readOnly": true}),
            ));
        mounts.extend(
            self.pod
                .extra_volume_mounts
                .iter()
                .map(|mount| json!(mount)),
        );
        mounts
    }
}
