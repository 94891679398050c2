//! Runs, for every kind that has them: when one starts, and its way through plan, work and finish.
//!
//! A turn either records a step in status or acts on one that is recorded, never both. Job names follow from the
//! record. So an operator that is killed at any point repeats no run and loses none.

use std::time::Duration;

use kube::ResourceExt;

use super::controller::Turn;
use super::diagnosis::POD_EXPECTED_WITHIN;
use super::job_spec::{Blueprint, Purpose};
use super::jobs::{JobState, Jobs};
use crate::api::{
    self, Failure, Handled, Outcome, Phase, Progress, Report, Run, Stage, Status, TRIGGER_ANNOTATION, Timing,
};
use crate::error::Result;
use crate::text::fingerprint;
use crate::worker::{State, Work, schedule_of, show};

/// When a resource's runs start.
#[derive(Default)]
pub struct Policy {
    pub on_edit: bool,
    /// Whether an edit of a resource that it refers to counts as one of its own.
    pub follows_references: bool,
    /// A schedule, and the trigger that its runs show.
    pub schedule: Option<(Timing, &'static str)>,
    /// A run is wanted now for a reason of the kind's own.
    pub wanted: Option<&'static str>,
    /// Nothing starts another run.
    pub closed: bool,
}

pub async fn step<W: Work>(turn: &mut Turn<'_, W>, policy: Policy) -> Result<()> {
    let (operator, resource) = (turn.operator, turn.resource.clone());
    let active = turn.status.active_run().is_some();
    let state = match Blueprint::validate(&resource, &turn.catalog, &operator.settings) {
        _ if policy.closed => resting(&turn.status),
        Ok(blueprint) if resource.enabled() => {
            let references = policy.follows_references.then(|| blueprint.references_digest());
            let settings = fingerprint(&(resource.uid(), resource.meta().generation, references));
            update_due(turn, &policy)?;
            if active {
                advance(turn, &blueprint, settings).await?
            } else {
                start_if_due(turn, &blueprint, &policy, settings)?
            }
        }
        blocked => {
            // The run stays open, and goes on once this is mended.
            if active && !Jobs::of(&operator.client, &resource).await?.keep_only(&[]).await? {
                turn.wake_in(POD_EXPECTED_WITHIN);
            }
            blocked.map_or_else(|error| State::blocked_by(&error), |_| State::Disabled)
        }
    };
    let status = &mut turn.status;
    status.progress.stamp(status.run.as_ref(), status.handled.as_ref().and_then(|handled| handled.due.as_ref()));
    // A routine run changes nothing about a Table's definition, so it stays Ready meanwhile.
    let routine = status.run.as_ref().is_some_and(|run| matches!(run.trigger.as_str(), "schedule" | "retention"));
    let stays_ready = routine && state == State::Working && status.phase == Phase::Ready;
    show(status, W::STYLE, if stays_ready { State::Done } else { state });
    Ok(())
}

/// The state between runs.
fn resting<P>(status: &Status<P>) -> State {
    match (&status.run, status.handled.as_ref().and_then(|handled| handled.due.as_ref())) {
        (Some(Run { failure: Some(Failure { reason, message }), .. }), _) => {
            State::Failed(reason.clone(), message.clone())
        }
        (Some(_), _) => State::Done,
        (None, Some(due)) => State::Pending("Scheduled".into(), format!("the first run is due at {}", due.0)),
        (None, None) => State::Pending(
            "Idle".into(),
            format!("no run is due; a new value of the annotation {TRIGGER_ANNOTATION} starts one"),
        ),
    }
}

fn next_due(policy: &Policy) -> Result<Option<k8s_openapi::apimachinery::pkg::apis::meta::v1::Time>> {
    let schedule = schedule_of(policy.schedule.as_ref().map(|(timing, _)| timing).filter(|timing| !timing.suspend))?;
    Ok(schedule
        .and_then(|schedule| schedule.next_after(jiff::Timestamp::now()))
        .map(|next| api::time_of(next.as_millisecond())))
}

fn update_due<W: Work>(turn: &mut Turn<W>, policy: &Policy) -> Result<()> {
    let handled = turn.status.handled.get_or_insert_default();
    let timing = policy.schedule.as_ref().map(|(timing, _)| timing).filter(|timing| !timing.suspend);
    let schedule = timing
        .iter()
        .flat_map(|timing| timing.schedule.iter().chain(&timing.time_zone))
        .cloned()
        .collect::<Vec<_>>()
        .join(" ");
    if handled.schedule != schedule {
        (handled.schedule, handled.due) = (schedule, next_due(policy)?);
    }
    Ok(())
}

fn start_if_due<W: Work>(
    turn: &mut Turn<W>,
    blueprint: &Blueprint<W>,
    policy: &Policy,
    settings: String,
) -> Result<State> {
    let handled = turn.status.handled.clone().unwrap_or_default();
    let annotation = turn.resource.annotations().get(TRIGGER_ANNOTATION).cloned().unwrap_or(handled.trigger.clone());
    let until_due = handled
        .due
        .as_ref()
        .map(|due| Duration::try_from(jiff::Timestamp::now().duration_until(due.0)).unwrap_or_default());
    let scheduled = policy.schedule.as_ref().filter(|_| until_due == Some(Duration::ZERO)).map(|(_, trigger)| *trigger);
    let asked = (annotation != handled.trigger)
        .then_some("trigger")
        .or((policy.on_edit && settings != handled.settings).then_some("spec"));
    let Some(trigger) = asked.or(policy.wanted).or(scheduled) else {
        until_due.into_iter().for_each(|delay| turn.wake_in(delay));
        return Ok(resting(&turn.status));
    };
    // However many times were missed, they make one run.
    let due = if scheduled.is_some() { next_due(policy)? } else { handled.due };
    let request = (trigger == "trigger").then(|| annotation.clone());
    turn.status.handled =
        Some(Handled { trigger: annotation, settings, planned_with: blueprint.digest(), due, ..handled });
    turn.status.run = Some(Run { request, ..Run::start(trigger) });
    Ok(State::Working)
}

async fn advance<W: Work>(turn: &mut Turn<'_, W>, blueprint: &Blueprint<'_, W>, settings: String) -> Result<State> {
    let (status, digest) = (&mut turn.status, blueprint.digest());
    let (Some(run), Some(handled)) = (&mut status.run, &mut status.handled) else { return Ok(State::Working) };
    // The run starts over with the edit, and so answers for it. What it has done is in the archive, and stays.
    handled.settings = settings;
    if handled.planned_with != digest {
        (handled.planned_with, run.stage, run.plan) = (digest, Stage::Plan, None);
        return Ok(State::Working);
    }
    let mut run = run.clone();
    let pods = run.plan.filter(|_| run.stage == Stage::Work).map_or(1, |plan| plan.pods);
    let job = blueprint.job(&Purpose::Stage { run: &run, pods })?;
    let (name, jobs) = (job.name_any(), Jobs::of(&turn.operator.client, blueprint.resource).await?);
    let (clear, job_state) = (jobs.keep_only(std::slice::from_ref(&name)).await?, jobs.state(&name).await?);

    status.workers.retain(|index, _| index.parse().is_ok_and(|index: u32| index < pods));
    let reports: Vec<Report<_>> = status.workers.values().filter(|report| report.job == name).cloned().collect();
    let reports: Vec<_> = reports.iter().collect();
    status.fold(&reports);
    // Reports outlive their Job, so a Job that was cleaned up unseen is not run again.
    let reported = reports.len() == pods as usize
        && reports.iter().all(|report| matches!(report.outcome, Outcome::Done | Outcome::Failed));
    let plan = reports.first().and_then(|report| report.plan);
    let outcome = match job_state {
        // The next stage waits for these pods to exit, so that the cap on pods holds.
        Some(JobState::Running | JobState::Starting(_)) if reported && (plan.is_some() || run.stage == Stage::Work) => {
            return Ok(State::Working);
        }
        _ if reported => State::of(&reports),
        Some(JobState::Ended { failure: Some((reason, message)), .. }) => State::Failed(reason, message),
        // Its last report came after the status was read, and brings another turn.
        Some(JobState::Ended { ago, .. }) if ago < POD_EXPECTED_WITHIN => {
            turn.wake_in(POD_EXPECTED_WITHIN);
            return Ok(State::Working);
        }
        Some(JobState::Ended { .. }) => {
            State::Failed("NoReport".into(), format!("Job `{name}` ended without a report"))
        }
        Some(JobState::Running) => {
            return Ok(Some(State::of(&reports))
                .filter(|state| matches!(state, State::Waiting(..)))
                .unwrap_or(State::Working));
        }
        waiting => {
            if waiting.is_none() && clear {
                jobs.create(blueprint, &job).await?;
            }
            turn.wake_in(POD_EXPECTED_WITHIN);
            return Ok(if let Some(JobState::Starting(Some((reason, message)))) = waiting {
                State::Waiting(reason, message)
            } else {
                State::Working
            });
        }
    };
    let state = match (run.stage, outcome) {
        (Stage::Plan, State::Done) if plan.is_some() => {
            (run.stage, run.plan) = (Stage::Work, plan);
            State::Working
        }
        // The last pod does whatever the others left, and reports what cannot be done.
        (Stage::Work, _) => {
            run.stage = Stage::Finish;
            State::Working
        }
        (_, outcome) => {
            run.completion_time = Some(api::now());
            run.failure = if let State::Failed(reason, message) = outcome.clone() {
                Some(Failure { reason, message })
            } else {
                None
            };
            // A run that failed before its first report must not show the counters of the one before.
            turn.status.progress.stamp(Some(&run), None);
            turn.status.remember(&run);
            outcome
        }
    };
    turn.status.run = Some(run);
    Ok(state)
}
