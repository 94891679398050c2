//! Makes a resource's Jobs the ones that it should have.

use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::{Api, Client, ResourceExt};

use super::job_spec::{Blueprint, OWNER_LABEL};
use super::{access, diagnosis};
use crate::api::since;
use crate::error::Result;
use crate::worker::Work;

/// A pod that is still there this long after its grace period is on a node that is gone.
const LOST_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq)]
pub enum JobState {
    /// No pod of it runs. Holds a reason and a message, if something is in the way.
    Starting(Option<(String, String)>),
    Running,
    Ended {
        ago: Duration,
        lasted: Duration,
        failure: Option<(String, String)>,
    },
}

pub struct Jobs {
    client: Client,
    api: Api<Job>,
    pods: Api<Pod>,
    existing: Vec<Job>,
}

fn condition<'a>(job: &'a Job, kinds: &[&str]) -> Option<&'a k8s_openapi::api::batch::v1::JobCondition> {
    let conditions = job.status.as_ref()?.conditions.as_ref()?;
    conditions.iter().find(|condition| kinds.contains(&condition.type_.as_str()) && condition.status == "True")
}

fn is_lost(job: &Job, stopping_since: &Time) -> bool {
    let grace =
        job.spec.as_ref().and_then(|spec| spec.template.spec.as_ref()?.termination_grace_period_seconds).unwrap_or(0);
    since(stopping_since) > Duration::from_secs(grace.unsigned_abs()) + LOST_AFTER
}

impl Jobs {
    pub async fn of(client: &Client, owner: &impl ResourceExt) -> Result<Jobs> {
        let namespace = owner.namespace().unwrap_or_default();
        let (api, pods) = (Api::namespaced(client.clone(), &namespace), Api::namespaced(client.clone(), &namespace));
        let existing = api
            .list(&ListParams::default().labels(&format!("{OWNER_LABEL}={}", owner.uid().unwrap_or_default())))
            .await?
            .items;
        Ok(Jobs { client: client.clone(), api, pods, existing })
    }

    /// Deletes all but the named Jobs. Gives whether none of the others has a pod left that may be at work.
    pub async fn keep_only(&self, names: &[String]) -> Result<bool> {
        let mut clear = true;
        for job in self.existing.iter().filter(|job| !names.contains(&job.name_any())) {
            let finished = condition(job, &["Complete", "Failed"]).is_some();
            match &job.metadata.deletion_timestamp {
                Some(began) if !is_lost(job, began) => clear = false,
                // In the foreground, so that the old pod commits its work before the new one shuts it out.
                None if !finished => {
                    self.delete(&job.name_any(), DeleteParams::foreground()).await?;
                    clear = false;
                }
                _ => self.remove(&job.name_any()).await?,
            }
        }
        Ok(clear)
    }

    pub async fn remove(&self, name: &str) -> Result<()> {
        self.delete(name, DeleteParams::background()).await
    }

    async fn delete(&self, name: &str, how: DeleteParams) -> Result<()> {
        match self.api.delete(name, &how).await {
            Err(kube::Error::Api(refusal)) if refusal.code == 404 => Ok(()),
            deleted => Ok(deleted.map(drop)?),
        }
    }

    pub async fn create<W: Work>(&self, blueprint: &Blueprint<'_, W>, job: &Job) -> Result<()> {
        access::grant(&self.client, blueprint).await?;
        match self.api.create(&PostParams::default(), job).await {
            Err(kube::Error::Api(refusal)) if refusal.code == 409 => Ok(()),
            created => Ok(created.map(drop)?),
        }
    }

    /// None if there is no such Job.
    pub async fn state(&self, name: &str) -> Result<Option<JobState>> {
        let Some(job) = self.existing.iter().find(|job| job.name_any() == name) else { return Ok(None) };
        let selector = format!("batch.kubernetes.io/controller-uid={}", job.uid().unwrap_or_default());
        let mut pods = self.pods.list(&ListParams::default().labels(&selector)).await?.items;
        pods.sort_by_key(|pod| std::cmp::Reverse(pod.creation_timestamp()));
        let age = job.creation_timestamp().map(|created| since(&created)).unwrap_or_default();
        let given_up = condition(job, &["FailureTarget"])
            .filter(|failing| failing.last_transition_time.as_ref().is_some_and(|began| is_lost(job, began)));
        Ok(Some(match condition(job, &["Complete", "Failed"]).or(given_up) {
            Some(end) => {
                let ago = end.last_transition_time.as_ref().map(since).unwrap_or_default();
                let unexplained = || {
                    (
                        "PodFailed".into(),
                        format!("the pods of Job `{name}` were stopped: {}", end.message.clone().unwrap_or_default()),
                    )
                };
                let failure = (end.type_ != "Complete")
                    .then(|| pods.iter().find_map(diagnosis::problem).unwrap_or_else(unexplained));
                JobState::Ended { ago, lasted: age.saturating_sub(ago), failure }
            }
            None => diagnosis::of_active_job(name, age, &pods),
        }))
    }
}
