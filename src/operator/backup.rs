//! The controller of a Backup: one endless Job for each worker, made again whenever it ends or its inputs change.

use std::time::Duration;

use kube::ResourceExt;

use super::controller::{Controlled, Turn};
use super::diagnosis::POD_EXPECTED_WITHIN;
use super::job_spec::{Blueprint, Purpose};
use super::jobs::{JobState, Jobs};
use crate::api::{Backup, Outcome, Report};
use crate::error::Result;
use crate::worker::{State, Style, show};

/// A worker that ends starts again no sooner than this after it last started.
const RESTART_INTERVAL: Duration = Duration::from_secs(10);
/// The same, for one that has said that it cannot work as things are.
const RESTART_INTERVAL_WHEN_FAILED: Duration = Duration::from_secs(60);

impl Controlled for Backup {
    const HAS_JOBS: bool = true;
    const STYLE: Style = Style::Stream;

    async fn step(turn: &mut Turn<'_, Self>) -> Result<()> {
        let (operator, backup) = (turn.operator, turn.resource.clone());
        let jobs = Jobs::of(&operator.client, &backup).await?;
        let blueprint = match Blueprint::validate(&backup, &turn.catalog, &operator.settings) {
            Ok(blueprint) if backup.spec.enabled => blueprint,
            idle => {
                return stand_down(
                    turn,
                    &jobs,
                    idle.map_or_else(|error| State::blocked_by(&error), |_| State::Disabled),
                )
                .await;
            }
        };
        let workers = backup.spec.work_group.as_ref().map_or(1, |group| group.workers);
        let wanted = (0..workers)
            .map(|index| blueprint.job(&Purpose::Stream { index, of: workers }))
            .collect::<Result<Vec<_>>>()?;
        let names: Vec<String> = wanted.iter().map(ResourceExt::name_any).collect();
        let clear = jobs.keep_only(&names).await?;
        turn.status.workers.retain(|index, _| !clear || index.parse().is_ok_and(|index: u32| index < workers));

        let reports: Vec<Report<_>> =
            turn.status.workers.values().filter(|report| names.contains(&report.job)).cloned().collect();
        let mut held_up = None;
        for (job, name) in wanted.iter().zip(&names) {
            let report = reports.iter().find(|report| report.job == *name);
            let state = jobs.state(name).await?;
            match &state {
                None if clear => jobs.create(&blueprint, job).await?,
                Some(JobState::Ended { ago, lasted, .. }) => {
                    let failed = report.is_some_and(|report| report.outcome == Outcome::Failed);
                    match (if failed { RESTART_INTERVAL_WHEN_FAILED } else { RESTART_INTERVAL })
                        .checked_sub(*ago + *lasted)
                    {
                        Some(wait) => turn.wake_in(wait),
                        None => jobs.remove(name).await?,
                    }
                }
                _ => {}
            }
            if state != Some(JobState::Running) {
                turn.wake_in(POD_EXPECTED_WITHIN);
            }
            held_up = held_up.or(obstacle(state, report));
        }
        let reports: Vec<_> = reports.iter().collect();
        turn.status.fold(&reports);
        let state = match State::of(&reports) {
            failed @ State::Failed(..) => failed,
            reported => held_up.map_or(reported, |(reason, message)| State::Pending(reason, message)),
        };
        show(&mut turn.status, Style::Stream, state);
        Ok(())
    }
}

/// Why a worker is not streaming, unless its own report says so.
fn obstacle<P>(state: Option<JobState>, report: Option<&Report<P>>) -> Option<(String, String)> {
    let said = report
        .filter(|report| report.outcome == Outcome::Waiting)
        .map(|report| (report.reason.clone(), report.message.clone()));
    match state {
        Some(JobState::Running) if report.is_some() => None,
        Some(JobState::Starting(Some(problem)) | JobState::Ended { failure: Some(problem), .. }) => Some(problem),
        _ => said.or(Some(("Starting".into(), "a worker pod is starting".into()))),
    }
}

/// It shows as paused only once its pods have committed what they held.
async fn stand_down(turn: &mut Turn<'_, Backup>, jobs: &Jobs, state: State) -> Result<()> {
    let stopped = jobs.keep_only(&[]).await?;
    let reports: Vec<Report<_>> = turn.status.workers.values().cloned().collect();
    turn.status.fold(&reports.iter().collect::<Vec<_>>());
    if !stopped {
        turn.wake_in(POD_EXPECTED_WITHIN);
    }
    let stopping = State::Waiting("Stopping".into(), "the workers are committing their open segments".into());
    show(&mut turn.status, Style::Stream, if stopped || state != State::Disabled { state } else { stopping });
    Ok(())
}
