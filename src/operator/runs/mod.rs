//! Runs, for every kind that has them: when one starts, and its way through plan, work and finish.
//!
//! A reconciliation either records a step in status or acts on one that is recorded, never both. Job names follow from
//! the record. So an operator that is killed at any point repeats no run and loses none.
//!
//! The decisions are in `start` and `stage`, which call no server.

mod stage;
mod start;

use kube::ResourceExt;

use self::stage::StageState;
pub use self::start::{RunPolicy, ScheduledRuns};
use self::start::{SpecNow, resting, until_due};
use super::blame;
use super::controller::{LOOK_INTERVAL, Reconciliation};
use super::diagnosis::POD_EXPECTED_WITHIN;
use super::job_spec::{JobBuilder, JobKind};
use super::jobs::Jobs;
use crate::api::{Phase, Progress, Report, Stage, State, TRIGGER_ANNOTATION, since};
use crate::error::Result;
use crate::support::text::fingerprint;
use crate::worker::Adapter;

pub async fn step<W: Adapter>(
    current: &mut Reconciliation<'_, W>,
    policy: RunPolicy,
) -> Result<()> {
    let (operator, resource) = (current.operator, current.resource.clone());
    let active = current.status.active_run().is_some();
    let state = match JobBuilder::validate(&resource, &current.catalog, &operator.settings) {
        _ if policy.closed => {
            end_sidecars(current).await?;
            resting(&current.status)
        }
        Ok(builder) if resource.enabled() => {
            let references = policy
                .follows_references
                .then(|| builder.references_digest());
            let seen = SpecNow {
                settings: fingerprint(&(resource.uid(), resource.meta().generation, references)),
                job_digest: builder.digest(),
                request: resource.annotations().get(TRIGGER_ANNOTATION).cloned(),
            };
            let now = jiff::Timestamp::now();
            policy.update_due(&mut current.status, now)?;
            if active {
                advance(current, &builder, seen).await?
            } else if policy.start_if_due(&mut current.status, seen, now)? {
                State::Working
            } else {
                end_sidecars(current).await?;
                until_due(&current.status, now)
                    .into_iter()
                    .for_each(|delay| current.wake_in(delay));
                resting(&current.status)
            }
        }
        blocked => {
            // The run stays open, and goes on once this is mended.
            if active
                && !Jobs::of(&operator.client, &resource)
                    .await?
                    .keep_only(&[])
                    .await?
            {
                current.wake_in(POD_EXPECTED_WITHIN);
            }
            blocked.map_or_else(|error| State::blocked_by(&error), |_| State::Disabled)
        }
    };
    if resource.observe(&current.catalog, &mut current.status) {
        current.wake_in(LOOK_INTERVAL);
    }
    let status = &mut current.status;
    status.progress.stamp(
        status.run.as_ref(),
        status
            .handled
            .as_ref()
            .and_then(|handled| handled.due.as_ref()),
    );
    // A routine run changes nothing about a Table's definition, so it stays Ready meanwhile.
    let routine = status
        .run
        .as_ref()
        .is_some_and(|run| matches!(run.trigger.as_str(), "schedule" | "retention"));
    let stays_ready = routine && state == State::Working && status.phase == Phase::Ready;
    blame::show(current, if stays_ready { State::Done } else { state });
    Ok(())
}

/// A worker reports just before it exits, and the change of its pod brings this reconciliation.
async fn end_sidecars<W: Adapter>(current: &Reconciliation<'_, W>) -> Result<()> {
    let ended = current
        .status
        .run
        .as_ref()
        .and_then(|run| run.completion_time.as_ref());
    if ended.is_some_and(|ended| since(ended) < 2 * POD_EXPECTED_WITHIN) {
        Jobs::of(&current.operator.client, &current.resource)
            .await?
            .remove_lingering()
            .await?;
    }
    Ok(())
}

async fn advance<W: Adapter>(
    current: &mut Reconciliation<'_, W>,
    builder: &JobBuilder<'_, W>,
    seen: SpecNow,
) -> Result<State> {
    let status = &mut current.status;
    let (Some(run), Some(handled)) = (&mut status.run, &mut status.handled) else {
        return Ok(State::Working);
    };
    // The run starts over with the edit, and so answers for it. What it has done is in the archive, and stays.
    handled.settings = seen.settings;
    if handled.planned_with != seen.job_digest {
        (handled.planned_with, run.stage, run.plan) = (seen.job_digest, Stage::Plan, None);
        return Ok(State::Working);
    }

    let (run, pods) = (run.clone(), stage::pod_count(run));
    let job = builder.job(&JobKind::Stage { run: &run, pods })?;
    let name = job.name_any();
    let mut jobs = Jobs::of(&current.operator.client, builder.resource).await?;
    for ended in stage::ended(&run) {
        jobs.dismiss(&builder.name_of_stage(&run, *ended)).await?;
    }
    let others_gone = jobs.keep_only(std::slice::from_ref(&name)).await?;
    let job_state = jobs.state(&name).await?;
    status
        .workers
        .retain(|index, _| index.parse().is_ok_and(|index: u32| index < pods));
    let reports: Vec<Report<_>> = status
        .workers
        .values()
        .filter(|report| report.job == name)
        .cloned()
        .collect();
    let reports: Vec<_> = reports.iter().collect();
    status.fold(&reports);

    Ok(match stage::judge(&run, &name, job_state, &reports) {
        StageState::AtWork(state) => state,
        StageState::NoJob => {
            if others_gone {
                jobs.create(builder, &job).await?;
            }
            current.wake_in(POD_EXPECTED_WITHIN);
            State::Working
        }
        StageState::Unsettled(state) => {
            current.wake_in(POD_EXPECTED_WITHIN);
            state
        }
        StageState::Ended(outcome) => stage::move_on(
            status,
            run,
            outcome,
            reports.first().and_then(|report| report.plan),
        ),
    })
}
