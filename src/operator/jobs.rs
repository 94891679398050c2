//! Makes a resource's Jobs the ones that it should have.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::{Api, Client, ResourceExt};

use super::access;
use super::diagnosis::{self, JobState};
use super::job_spec::{JobBuilder, OWNER_LABEL};
use crate::error::Result;
use crate::worker::Adapter;

pub struct Jobs {
    client: Client,
    api: Api<Job>,
    pods: Api<Pod>,
    existing: Vec<Job>,
}

impl Jobs {
    pub async fn of(client: &Client, owner: &impl ResourceExt) -> Result<Jobs> {
        let namespace = owner.namespace().unwrap_or_default();
        let api = Api::namespaced(client.clone(), &namespace);
        let pods = Api::namespaced(client.clone(), &namespace);
        let existing = api
            .list(&ListParams::default().labels(&format!(
                "{OWNER_LABEL}={}",
                owner.uid().unwrap_or_default()
            )))
            .await?
            .items;
        Ok(Jobs {
            client: client.clone(),
            api,
            pods,
            existing,
        })
    }

    /// Deletes all but the named Jobs. Gives whether none of the others has a pod left that may be at work.
    pub async fn keep_only(&self, names: &[String]) -> Result<bool> {
        let mut clear = true;
        for job in self
            .existing
            .iter()
            .filter(|job| !names.contains(&job.name_any()))
        {
            let finished = diagnosis::condition(job, &["Complete", "Failed"]).is_some();
            match &job.metadata.deletion_timestamp {
                Some(began) if !diagnosis::is_lost(job, began) => clear = false,
                // In the foreground, so that the old pod commits its work before the new one shuts it out.
                None if !finished => {
                    self.delete(&job.name_any(), DeleteParams::foreground())
                        .await?;
                    clear = false;
                }
                _ => self.remove(&job.name_any()).await?,
            }
        }
        Ok(clear)
    }

    /// Deletes the Jobs whose workers have ended, and which only a sidecar keeps from ending.
    pub async fn remove_lingering(&self) -> Result<()> {
        for job in self
            .existing
            .iter()
            .filter(|job| diagnosis::condition(job, &["Complete", "Failed"]).is_none())
        {
            if let Some(JobState::Ended { .. }) = self.state(&job.name_any()).await? {
                self.remove(&job.name_any()).await?;
            }
        }
        Ok(())
    }

    /// Deletes a Job whose pods have no work left, if it exists. Nothing waits for them to exit.
    pub async fn dismiss(&mut self, name: &str) -> Result<()> {
        if let Some(index) = self.existing.iter().position(|job| job.name_any() == name) {
            self.existing.remove(index);
            self.remove(name).await?;
        }
        Ok(())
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

    pub async fn create<W: Adapter>(&self, builder: &JobBuilder<'_, W>, job: &Job) -> Result<()> {
        access::grant(&self.client, builder).await?;
        match self.api.create(&PostParams::default(), job).await {
            Err(kube::Error::Api(refusal)) if refusal.code == 409 => Ok(()),
            created => Ok(created.map(drop)?),
        }
    }

    /// None if there is no such Job.
    pub async fn state(&self, name: &str) -> Result<Option<JobState>> {
        let Some(job) = self.existing.iter().find(|job| job.name_any() == name) else {
            return Ok(None);
        };
        let selector = format!(
            "batch.kubernetes.io/controller-uid={}",
            job.uid().unwrap_or_default()
        );
        let mut pods = self
            .pods
            .list(&ListParams::default().labels(&selector))
            .await?
            .items;
        pods.sort_by_key(|pod| std::cmp::Reverse(pod.creation_timestamp()));
        Ok(Some(diagnosis::state_of(job, &pods)))
    }
}
