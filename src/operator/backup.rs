//! The controller of a Backup: one endless Job for each worker, made again whenever it ends or its inputs change.

use std::time::Duration;

use kube::ResourceExt;

use super::blame;
use super::controller::{Controlled, Reconciliation};
use super::diagnosis::{JobState, POD_EXPECTED_WITHIN};
use super::job_spec::{JobBuilder, JobKind};
use super::jobs::Jobs;
use crate::api::{Backup, BackupProgress, Cause, Outcome, Report, Role, State};
use crate::error::Result;
use crate::worker::Adapter;

/// A worker that ends starts again no sooner than this after it last started.
const RESTART_INTERVAL: Duration = Duration::from_secs(10);
/// The same, for one that has said that it cannot work as things are.
const RESTART_INTERVAL_WHEN_FAILED: Duration = Duration::from_secs(60);

impl Controlled for Backup {
    async fn step(current: &mut Reconciliation<'_, Self>) -> Result<()> {
        let (operator, backup) = (current.operator, current.resource.clone());
        let jobs = Jobs::of(&operator.client, &backup).await?;
        let builder = match JobBuilder::validate(&backup, &current.catalog, &operator.settings) {
            Ok(builder) if backup.spec.enabled => builder,
            idle => {
                return stand_down(
                    current,
                    &jobs,
                    idle.map_or_else(|error| State::blocked_by(&error), |_| State::Disabled),
                )
                .await;
            }
        };
        let workers = backup
            .spec
            .work_group
            .as_ref()
            .map_or(1, |group| group.workers);
        let wanted = (0..workers)
            .map(|index| builder.job(&JobKind::Stream { index, of: workers }))
            .collect::<Result<Vec<_>>>()?;
        let names: Vec<String> = wanted.iter().map(ResourceExt::name_any).collect();
        let clear = jobs.keep_only(&names).await?;
        current
            .status
            .workers
            .retain(|index, _| !clear || index.parse().is_ok_and(|index: u32| index < workers));

        let mut reports: Vec<Report<_>> = current
            .status
            .workers
            .values()
            .filter(|report| names.contains(&report.job))
            .cloned()
            .collect();
        reports
            .iter_mut()
            .for_each(|report| backup.review(&current.catalog, report));
        // A merge task that comes or goes does not wake this controller.
        if !current.status.progress.fragmented_topics.is_empty() {
            current.wake_in(RESTART_INTERVAL);
        }
        let mut held_up = None;
        for (job, name) in wanted.iter().zip(&names) {
            let report = reports.iter().find(|report| report.job == *name);
            let state = jobs.state(name).await?;
            match &state {
                None if clear => jobs.create(&builder, job).await?,
                Some(JobState::Ended { ago, lasted, .. }) => {
                    match restart_interval(report).checked_sub(*ago + *lasted) {
                        Some(wait) => current.wake_in(wait),
                        None => jobs.remove(name).await?,
                    }
                }
                _ => {}
            }
            if state != Some(JobState::Running) {
                current.wake_in(POD_EXPECTED_WITHIN);
            }
            held_up = held_up.or(obstacle(state, report));
        }
        let reports: Vec<_> = reports.iter().collect();
        current.status.fold(&reports);
        let state = match State::of(&reports) {
            failed @ State::Failed(..) => failed,
            reported => held_up.map_or(reported, State::Pending),
        };
        blame::show(current, state);
        Ok(())
    }
}

fn restart_interval<P>(report: Option<&Report<P>>) -> Duration {
    let failed = report.is_some_and(|report| report.outcome == Outcome::Failed);
    if failed {
        RESTART_INTERVAL_WHEN_FAILED
    } else {
        RESTART_INTERVAL
    }
}

/// Why a worker is not streaming, unless its own report says so.
fn obstacle<P>(state: Option<JobState>, report: Option<&Report<P>>) -> Option<Cause> {
    let said = report
        .filter(|report| report.outcome == Outcome::Waiting)
        .map(Report::cause);
    match state {
        Some(JobState::Running) if report.is_some() => None,
        Some(
            JobState::Starting(Some(problem))
            | JobState::Ended {
                failure: Some(problem),
                ..
            },
        ) => Some(problem),
        _ => said.or(Some(Cause::new("Starting", "a worker pod is starting"))),
    }
}

/// It shows as paused only once its pods have committed what they held.
async fn stand_down(
    current: &mut Reconciliation<'_, Backup>,
    jobs: &Jobs,
    state: State,
) -> Result<()> {
    let stopped = jobs.keep_only(&[]).await?;
    let reports: Vec<Report<_>> = current.status.workers.values().cloned().collect();
    current.status.fold(&reports.iter().collect::<Vec<_>>());
    if !stopped {
        current.wake_in(POD_EXPECTED_WITHIN);
    }
    let holds_records = |report: &Report<BackupProgress>| {
        report.outcome != Outcome::Done
            && report
                .progress
                .as_ref()
                .is_some_and(|last| last.oldest_uncommitted_seconds > 0)
    };
    if stopped && state == State::Disabled && reports.iter().any(holds_records) {
        let message = "the workers were stopped before they had committed all that they read; enable it again while Kafka has those records";
        current.status.show(
            Role::Stream,
            State::Pending(Cause::new("Uncommitted", message)),
        );
        return Ok(());
    }
    let stopping = State::Waiting(Cause::new(
        "Stopping",
        "the workers are committing their open segments",
    ));
    current.status.show(
        Role::Stream,
        if stopped || state != State::Disabled {
            state
        } else {
            stopping
        },
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_counts_as_streaming_only_with_a_running_pod_and_a_report() {
        let reason = |state, report| obstacle::<()>(state, report).map(|cause| cause.reason);
        let (working, mut waiting) = (Report::default(), Report::default());
        waiting.wait(Cause::new("BrokerUnavailable", "timed out"));
        let stuck = JobState::Starting(Some(Cause::new("Unschedulable", "no node")));
        assert_eq!(reason(Some(JobState::Running), Some(&working)), None);
        assert_eq!(reason(Some(JobState::Running), None).unwrap(), "Starting");
        assert_eq!(reason(None, Some(&working)).unwrap(), "Starting");
        assert_eq!(reason(None, Some(&waiting)).unwrap(), "BrokerUnavailable");
        assert_eq!(
            reason(Some(stuck), Some(&waiting)).unwrap(),
            "Unschedulable"
        );
    }
}
