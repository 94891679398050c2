//! When a run starts.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::api::{Cause, Handled, Run, State, Status, TRIGGER_ANNOTATION, Timing, time_of};
use crate::error::Result;
use crate::worker::schedule_of;

/// When a resource's runs start.
#[derive(Default)]
pub struct RunPolicy {
    pub on_edit: bool,
    /// Whether an edit of a resource that it refers to counts as one of its own.
    pub follows_references: bool,
    pub schedule: Option<ScheduledRuns>,
    /// The trigger of a run that is wanted now, for a reason of the kind's own.
    pub wanted: Option<&'static str>,
    /// Nothing starts another run.
    pub closed: bool,
}

pub struct ScheduledRuns {
    pub timing: Timing,
    /// What its runs show as their trigger.
    pub trigger: &'static str,
}

/// A resource as it is now, to compare with what its status says has been handled.
pub struct SpecNow {
    /// A digest of all that counts as an edit.
    pub settings: String,
    /// A digest of all that a running Job depends on.
    pub job_digest: String,
    /// The trigger annotation.
    pub request: Option<String>,
}

impl RunPolicy {
    fn active_timing(&self) -> Option<&Timing> {
        self.schedule
            .as_ref()
            .map(|runs| &runs.timing)
            .filter(|timing| !timing.suspend)
    }

    fn next_due(&self, now: Timestamp) -> Result<Option<Time>> {
        let next = schedule_of(self.active_timing())?.and_then(|schedule| schedule.next_after(now));
        Ok(next.map(|next| time_of(next.as_millisecond())))
    }

    /// Works out when the next run is due, if the schedule has changed.
    pub fn update_due<P>(&self, status: &mut Status<P>, now: Timestamp) -> Result<()> {
        let handled = status.handled.get_or_insert_default();
        let parts = self
            .active_timing()
            .into_iter()
            .flat_map(|timing| timing.schedule.iter().chain(&timing.time_zone));
        let schedule = parts.cloned().collect::<Vec<_>>().join(" ");
        if handled.schedule != schedule {
            (handled.schedule, handled.due) = (schedule, self.next_due(now)?);
        }
        Ok(())
    }

    /// Gives whether it recorded a new run.
    pub fn start_if_due<P>(
        &self,
        status: &mut Status<P>,
        seen: SpecNow,
        now: Timestamp,
    ) -> Result<bool> {
        let handled = status.handled.clone().unwrap_or_default();
        let request = seen.request.filter(|request| *request != handled.trigger);
        let scheduled = self
            .schedule
            .as_ref()
            .filter(|_| until_due(status, now) == Some(Duration::ZERO));
        let trigger = match &request {
            Some(_) => Some("trigger"),
            None if self.on_edit && seen.settings != handled.settings => Some("spec"),
            None => self.wanted.or(scheduled.map(|runs| runs.trigger)),
        };
        let Some(trigger) = trigger else {
            return Ok(false);
        };
        status.handled = Some(Handled {
            trigger: request.clone().unwrap_or(handled.trigger),
            settings: seen.settings,
            planned_with: seen.job_digest,
            // However many times were missed, they make one run.
            due: if scheduled.is_some() {
                self.next_due(now)?
            } else {
                handled.due
            },
            schedule: handled.schedule,
        });
        status.run = Some(Run {
            request,
            ..Run::start(trigger)
        });
        Ok(true)
    }
}

pub fn until_due<P>(status: &Status<P>, now: Timestamp) -> Option<Duration> {
    let due = status.handled.as_ref()?.due.as_ref()?;
    Some(now.duration_until(due.0).try_into().unwrap_or_default())
}

/// The state between runs.
pub fn resting<P>(status: &Status<P>) -> State {
    match (
        &status.run,
        status
            .handled
            .as_ref()
            .and_then(|handled| handled.due.as_ref()),
    ) {
        (
            Some(Run {
                failure: Some(failure),
                ..
            }),
            _,
        ) => State::Failed(Cause::new(&failure.reason, &failure.message)),
        (Some(_), _) => State::Done,
        (None, Some(due)) => State::Pending(Cause::new(
            "Scheduled",
            format!("the first run is due at {}", due.0),
        )),
        (None, None) => {
            let message = format!(
                "no run is due; a new value of the annotation {TRIGGER_ANNOTATION} starts one"
            );
            State::Pending(Cause::new("Idle", message))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hourly(suspend: bool) -> RunPolicy {
        let timing = Timing {
            schedule: Some("@hourly".into()),
            suspend,
            ..Timing::default()
        };
        RunPolicy {
            schedule: Some(ScheduledRuns {
                timing,
                trigger: "schedule",
            }),
            ..RunPolicy::default()
        }
    }

    /// The trigger of the run that starts at that time of day, if one does.
    fn started(
        policy: &RunPolicy,
        status: &mut Status<()>,
        time: &str,
        settings: &str,
        request: Option<&str>,
    ) -> Option<String> {
        let now = format!("2026-01-01T{time}:00Z").parse().unwrap();
        let seen = SpecNow {
            settings: settings.into(),
            job_digest: "job".into(),
            request: request.map(Into::into),
        };
        policy.update_due(status, now).unwrap();
        policy
            .start_if_due(status, seen, now)
            .unwrap()
            .then(|| status.run.take().unwrap().trigger)
    }

    #[test]
    fn missed_times_make_one_run() {
        let (policy, mut status) = (hourly(false), Status::default());
        let runs = ["00:30", "00:59", "05:10", "05:11", "06:00"]
            .map(|time| started(&policy, &mut status, time, "1", None).is_some());
        assert_eq!(runs, [false, false, true, false, true]);
    }

    #[test]
    fn a_suspended_task_runs_only_for_each_new_trigger() {
        let (policy, mut status) = (hourly(true), Status::default());
        let mut start = |time, request| started(&policy, &mut status, time, "1", request);
        assert_eq!([start("00:30", None), start("03:00", None)], [None, None]);
        assert_eq!(start("03:01", Some("a")).unwrap(), "trigger");
        assert_eq!(
            [start("03:02", Some("a")), start("03:03", None)],
            [None, None]
        );
        assert_eq!(start("03:04", Some("b")).unwrap(), "trigger");
    }

    #[test]
    fn each_edit_starts_one_run() {
        let policy = RunPolicy {
            on_edit: true,
            ..RunPolicy::default()
        };
        let mut status = Status::default();
        let runs =
            ["1", "1", "2"].map(|settings| started(&policy, &mut status, "00:00", settings, None));
        assert_eq!(runs, [Some("spec".into()), None, Some("spec".into())]);
    }
}
