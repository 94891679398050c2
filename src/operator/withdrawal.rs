//! A last run for a task that is deleted while the archive has work of its open, which would hold Restores up.

use std::time::Duration;

use kube::api::{ApiResource, DynamicObject};
use kube::{Api, ResourceExt};

use super::controller::{Reconciliation, set_finalizer};
use super::diagnosis::{JobState, POD_EXPECTED_WITHIN};
use super::job_spec::{JobBuilder, JobKind};
use super::jobs::Jobs;
use crate::api::{Cause, Outcome, Run, State, since};
use crate::error::Result;
use crate::worker::{Adapter, DELETION};

/// After this the task goes all the same, so that an outage cannot keep its namespace from being deleted.
const PATIENCE: Duration = Duration::from_secs(300);

/// Gives whether the task is being deleted, and so must start no other run.
pub async fn step<W: Adapter>(current: &mut Reconciliation<'_, W>) -> Result<bool> {
    let task = current.resource.clone();
    let api = Api::<DynamicObject>::namespaced_with(
        current.operator.client.clone(),
        &task.namespace().unwrap_or_default(),
        &ApiResource::erase::<W>(&()),
    );
    let Some(deleted_at) = &task.meta().deletion_timestamp else {
        return set_finalizer(&api, &task, task.has_open_work(&current.status.progress))
            .await
            .map(|()| false);
    };
    let is_over = since(deleted_at) > PATIENCE
        || match withdraw(current, &task).await {
            Err(error) if !error.is_transient() => true,
            outcome => outcome?,
        };
    current.status.show(
        W::ROLE,
        State::Waiting(Cause::new(
            "Stopping",
            "its open requests are being withdrawn",
        )),
    );
    current.wake_in(POD_EXPECTED_WITHIN);
    set_finalizer(&api, &task, !is_over).await.map(|()| true)
}

/// Gives whether the run has ended.
async fn withdraw<W: Adapter>(current: &Reconciliation<'_, W>, task: &W) -> Result<bool> {
    let builder = JobBuilder::validate(task, &current.catalog, &current.operator.settings)?;
    let job = builder.job(&JobKind::Stage {
        run: &Run {
            id: DELETION.into(),
            ..Run::start(DELETION)
        },
        pods: 1,
    })?;
    let (name, jobs) = (
        job.name_any(),
        Jobs::of(&current.operator.client, task).await?,
    );
    let others_gone = jobs.keep_only(std::slice::from_ref(&name)).await?;
    let state = jobs.state(&name).await?;
    if state.is_none() && others_gone {
        jobs.create(&builder, &job).await?;
    }
    let has_reported = current.status.workers.values().any(|report| {
        report.job == name && matches!(report.outcome, Outcome::Done | Outcome::Failed)
    });
    Ok(has_reported || matches!(state, Some(JobState::Ended { .. })))
}
