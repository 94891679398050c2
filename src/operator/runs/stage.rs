//! How far a run's stage has got, and which comes next.

use crate::api::{Cause, Failure, Outcome, Plan, Progress, Report, Run, Stage, State, Status, now};
use crate::operator::diagnosis::{JobState, POD_EXPECTED_WITHIN};

#[derive(Debug, PartialEq)]
pub enum StageState {
    NoJob,
    /// Nothing may wake the operator when this changes, so it must look again.
    Unsettled(State),
    AtWork(State),
    Ended(State),
}

pub fn pod_count(run: &Run) -> u32 {
    run.plan
        .filter(|_| run.stage == Stage::Work)
        .map_or(1, |plan| plan.pods)
}

/// The stages that this run has been through.
pub fn ended(run: &Run) -> &'static [Stage] {
    match run.stage {
        Stage::Plan => &[],
        Stage::Work => &[Stage::Plan],
        Stage::Finish => &[Stage::Plan, Stage::Work],
    }
}

/// `reports` are those about the Job of that `name`.
pub fn judge<P>(
    run: &Run,
    name: &str,
    job: Option<JobState>,
    reports: &[&Report<P>],
) -> StageState {
    // Reports outlive their Job, so a Job that was cleaned up unseen is not run again.
    let reported = reports.len() == pod_count(run) as usize
        && reports
            .iter()
            .all(|report| matches!(report.outcome, Outcome::Done | Outcome::Failed));
    match job {
        // Their work is done, so the next stage need not wait for Kubernetes to notice that they have exited.
        _ if reported => StageState::Ended(State::of(reports)),
        Some(JobState::Ended {
            failure: Some(cause),
            ..
        }) => StageState::Ended(State::Failed(cause)),
        // Its last report may have come after the status was read.
        Some(JobState::Ended { ago, .. }) if ago < POD_EXPECTED_WITHIN => {
            StageState::Unsettled(State::Working)
        }
        Some(JobState::Ended { .. }) => StageState::Ended(State::Failed(Cause::new(
            "NoReport",
            format!("Job `{name}` ended without a report"),
        ))),
        Some(JobState::Running) => match State::of(reports) {
            waiting @ State::Waiting(_) => StageState::AtWork(waiting),
            _ => StageState::AtWork(State::Working),
        },
        Some(JobState::Starting(obstacle)) => {
            StageState::Unsettled(obstacle.map_or(State::Working, State::Waiting))
        }
        None => StageState::NoJob,
    }
}

/// Records what follows a stage that has ended: the next one, or the run's end.
pub fn move_on<P: Progress>(
    status: &mut Status<P>,
    mut run: Run,
    outcome: State,
    plan: Option<Plan>,
) -> State {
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
            run.completion_time = Some(now());
            if let State::Failed(Cause { reason, message }) = outcome.clone() {
                run.failure = Some(Failure { reason, message });
            }
            // A run that failed before its first report must not show the counters of the one before.
            status.progress.stamp(Some(&run), None);
            status.remember(&run);
            outcome
        }
    };
    status.run = Some(run);
    state
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::api::NoProgress;

    const PLAN: Option<Plan> = Some(Plan {
        pods: 2,
        segments_below: 9,
    });

    fn done() -> Report<NoProgress> {
        Report {
            outcome: Outcome::Done,
            ..Report::default()
        }
    }

    fn ended(seconds_ago: u64) -> Option<JobState> {
        Some(JobState::Ended {
            ago: Duration::from_secs(seconds_ago),
            lasted: Duration::ZERO,
            failure: None,
        })
    }

    #[test]
    fn a_job_that_completes_without_a_report_is_no_success() {
        let judged = |job| judge::<NoProgress>(&Run::start("spec"), "job", job, &[]);
        assert_eq!(judged(ended(1)), StageState::Unsettled(State::Working));
        assert!(
            matches!(judged(ended(60)), StageState::Ended(State::Failed(cause)) if cause.reason == "NoReport")
        );
    }

    #[test]
    fn a_job_that_reported_and_was_cleaned_up_is_not_made_again() {
        let run = Run::start("spec");
        assert_eq!(
            judge::<NoProgress>(&run, "job", None, &[]),
            StageState::NoJob
        );
        assert_eq!(
            judge(&run, "job", None, &[&done()]),
            StageState::Ended(State::Done)
        );
    }

    #[test]
    fn shared_work_ends_once_every_pod_has_reported() {
        let run = Run {
            stage: Stage::Work,
            plan: PLAN,
            ..Run::start("spec")
        };
        assert_eq!(
            judge(&run, "job", ended(1), &[&done()]),
            StageState::Unsettled(State::Working)
        );
        assert_eq!(
            judge(&run, "job", Some(JobState::Running), &[&done()]),
            StageState::AtWork(State::Working)
        );
        assert_eq!(
            judge(&run, "job", Some(JobState::Running), &[&done(), &done()]),
            StageState::Ended(State::Done)
        );
    }

    #[test]
    fn only_the_last_stage_decides_how_a_run_ended() {
        let mut status = Status::<NoProgress>::default();
        let failed = State::Failed(Cause::new("Damaged", ""));
        let mut run = Run::start("spec");
        for (outcome, plan, next) in [
            (State::Done, PLAN, Stage::Work),
            (failed.clone(), None, Stage::Finish),
        ] {
            assert_eq!(move_on(&mut status, run, outcome, plan), State::Working);
            run = status.active_run().unwrap().clone();
            assert_eq!(run.stage, next);
        }
        assert_eq!(move_on(&mut status, run, failed.clone(), None), failed);
        assert_eq!(
            (status.active_run(), status.run_totals.unwrap().failed),
            (None, 1)
        );
    }
}
