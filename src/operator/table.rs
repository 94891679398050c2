//! The controller of a Table: a run applies each edit, and the Table keeps its own tasks in step.

use std::time::Duration;

use kube::ResourceExt;
use kube::api::DeleteParams;

use super::access;
use super::controller::{Controlled, Turn};

use super::runs::{self, Policy};
use crate::api::{Backup, RefreshSegmentTask, SegmentPurgeTask, Table, TableSnapshot, Timing, Workload, since};
use crate::error::{Result, failure};
use crate::text::fingerprint;
use crate::worker::{Style, owned_tasks};

/// The counts come from other resources' workers, whose reports do not wake this controller.
const LOOK_INTERVAL: Duration = Duration::from_secs(3);
const RETRY_AFTER: Duration = Duration::from_secs(300);
const DIGEST_ANNOTATION: &str = "segmentry.io/spec-digest";

impl Controlled for Table {
    const HAS_JOBS: bool = true;
    const STYLE: Style = Style::Standing;

    async fn step(turn: &mut Turn<'_, Self>) -> Result<()> {
        let catalog = &turn.catalog;
        let reporters = catalog
            .objects::<Backup>()
            .chain(catalog.objects::<RefreshSegmentTask>())
            .chain(catalog.objects::<SegmentPurgeTask>());
        let reports = reporters
            .filter_map(|object| object.data["status"]["workers"].as_object())
            .flat_map(|workers| workers.values());
        for seen in reports.filter_map(|report| report["tables"].as_array()).flatten() {
            turn.status.progress.observe(&serde_json::from_value::<TableSnapshot>(seen.clone()).unwrap_or_default());
        }
        runs::step(turn, policy(turn)).await?;
        turn.wake_in(LOOK_INTERVAL);

        let Ok((refresh, purge)) = owned_tasks(&turn.resource) else { return Ok(()) };
        keep_task(turn, "refresh", refresh).await?;
        keep_task(turn, "purge", purge).await
    }
}

fn policy(turn: &Turn<Table>) -> Policy {
    let table = &turn.resource;
    let failure = turn.status.run.as_ref().and_then(|run| run.failure.as_ref().zip(run.completion_time.as_ref()));
    let retry = failure.is_some_and(|(failure, at)| failure.reason != "InputFilesFailed" && since(at) > RETRY_AFTER);
    let hourly = Timing { schedule: Some("@hourly".into()), ..Timing::default() };
    let schedule = match table.timing().filter(|timing| timing.schedule.is_some() && !timing.suspend) {
        Some(timing) => Some((timing.clone(), "schedule")),
        // A run for retention loads nothing, and so would hide the files that failed.
        None => table.spec.retention.as_ref().map(|_| (hourly, if failure.is_some() { "retry" } else { "retention" })),
    };
    Policy { on_edit: true, follows_references: true, schedule, wanted: retry.then_some("retry"), closed: false }
}

async fn keep_task<T: Workload>(turn: &Turn<'_, Table>, suffix: &str, wanted: Option<T>) -> Result<()> {
    let name = format!("{}-{suffix}", turn.resource.name_any());
    let existing = turn.catalog.objects::<T>().find(|task| task.name_any() == name).cloned();
    let is_own = existing.as_ref().is_none_or(|task| {
        task.owner_references().iter().any(|owner| Some(&owner.uid) == turn.resource.uid().as_ref())
    });
    match (wanted, existing) {
        (Some(_), _) if !is_own => {
            Err(failure!(Conflict, "taskTypeConfigsMap needs the name `{name}`, which another {} has", T::kind(&())))
        }
        (Some(mut task), existing) => {
            // By digest, so that fields that a user adds, such as `suspend`, stay and cause no write.
            let digest = fingerprint(&task);
            if existing.is_some_and(|task| task.annotations().get(DIGEST_ANNOTATION) == Some(&digest)) {
                return Ok(());
            }
            task.annotations_mut().insert(DIGEST_ANNOTATION.into(), digest);
            access::apply(&turn.operator.client, &task).await
        }
        (None, Some(_)) if is_own => match turn.api::<T>().delete(&name, &DeleteParams::background()).await {
            Err(kube::Error::Api(refusal)) if refusal.code == 404 => Ok(()),
            deleted => Ok(deleted.map(drop)?),
        },
        (None, _) => Ok(()),
    }
}
