//! The controller of a Table: a run applies each edit, and the Table keeps its own tasks in step.

use std::time::Duration;

use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams};
use kube::{Api, ResourceExt};

use super::controller::{Controlled, LOOK_INTERVAL, Reconciliation};
use super::runs::{self, RunPolicy, ScheduledRuns};
use super::settings::MANAGER;
use crate::api::{Table, TableSnapshot, Timing, Workload, api_resource, since};
use crate::error::{Result, failure};
use crate::support::text::fingerprint;
use crate::worker::{OwnedTask, ResourceKey, owned_tasks};

const RETRY_AFTER: Duration = Duration::from_secs(300);
const DIGEST_ANNOTATION: &str = "segmentry.io/spec-digest";

impl Controlled for Table {
    async fn step(current: &mut Reconciliation<'_, Self>) -> Result<()> {
        let reports = current
            .catalog
            .everything()
            .filter_map(|object| object.data["status"]["workers"].as_object())
            .flat_map(|workers| workers.values());
        for seen in reports
            .filter_map(|report| report["tables"].as_array())
            .flatten()
        {
            current.status.progress.observe(
                &serde_json::from_value::<TableSnapshot>(seen.clone()).unwrap_or_default(),
            );
        }
        runs::step(current, policy(current)).await?;
        current.wake_in(LOOK_INTERVAL);

        // An invalid Table has said so in its status, and leaves its tasks as they are.
        for task in owned_tasks(&current.resource).unwrap_or_default() {
            keep_task(current, task).await?;
        }
        Ok(())
    }
}

fn policy(current: &Reconciliation<Table>) -> RunPolicy {
    let table = &current.resource;
    let failure = current
        .status
        .run
        .as_ref()
        .and_then(|run| run.failure.as_ref().zip(run.completion_time.as_ref()));
    let retry = failure.is_some_and(|(failure, at)| {
        failure.reason != "InputFilesFailed" && since(at) > RETRY_AFTER
    });
    let hourly = Timing {
        schedule: Some("@hourly".into()),
        ..Timing::default()
    };
    let schedule = match table
        .timing()
        .filter(|timing| timing.schedule.is_some() && !timing.suspend)
    {
        Some(timing) => Some(ScheduledRuns {
            timing: timing.clone(),
            trigger: "schedule",
        }),
        // A run for retention loads nothing, and so would hide the files that failed.
        None => table.spec.retention.as_ref().map(|_| ScheduledRuns {
            timing: hourly,
            trigger: if failure.is_some() {
                "retry"
            } else {
                "retention"
            },
        }),
    };
    RunPolicy {
        on_edit: true,
        follows_references: true,
        schedule,
        wanted: retry.then_some("retry"),
        closed: false,
    }
}

async fn keep_task(current: &Reconciliation<'_, Table>, task: OwnedTask) -> Result<()> {
    let (ResourceKey { kind, name }, table) = (&task.key, &current.resource);
    let Some(resource) = api_resource(kind) else {
        return Ok(());
    };
    let client = current.operator.client.clone();
    let api: Api<DynamicObject> =
        Api::namespaced_with(client, &table.namespace().unwrap_or_default(), &resource);
    let existing = current.catalog.find(&task.key);
    let is_own = existing.is_none_or(|found| {
        found
            .owner_references()
            .iter()
            .any(|owner| Some(&owner.uid) == table.uid().as_ref())
    });
    match (task.manifest, existing) {
        (Some(_), _) if !is_own => Err(failure!(
            Conflict,
            "taskTypeConfigsMap needs the name `{name}`, which another {kind} has"
        )),
        (Some(mut manifest), existing) => {
            // By digest, so that fields that a user adds, such as `suspend`, stay and cause no write.
            let digest = fingerprint(&manifest);
            if existing
                .is_none_or(|found| found.annotations().get(DIGEST_ANNOTATION) != Some(&digest))
            {
                manifest["metadata"]["annotations"][DIGEST_ANNOTATION] = digest.into();
                api.patch(
                    name,
                    &PatchParams::apply(MANAGER).force(),
                    &Patch::Apply(manifest),
                )
                .await?;
            }
            Ok(())
        }
        (None, Some(_)) if is_own => match api.delete(name, &DeleteParams::background()).await {
            Err(kube::Error::Api(refusal)) if refusal.code == 404 => Ok(()),
            deleted => Ok(deleted.map(drop)?),
        },
        (None, _) => Ok(()),
    }
}
