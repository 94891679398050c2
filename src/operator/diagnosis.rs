//! Reads a Job's state, and why its pod is not at work, so that nobody has to go looking for it.

use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;

use crate::api::{Cause, since};

/// A Job with no pod after this long has been refused one, by a quota or an admission policy.
pub const POD_EXPECTED_WITHIN: Duration = Duration::from_secs(15);

/// A pod that is still there this long after its grace period is on a node that is gone.
const LOST_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq)]
pub enum JobState {
    /// No pod of it runs. Holds what is in the way, if anything is.
    Starting(Option<Cause>),
    Running,
    Ended {
        ago: Duration,
        lasted: Duration,
        failure: Option<Cause>,
    },
}

pub fn condition<'a>(
    job: &'a Job,
    kinds: &[&str],
) -> Option<&'a k8s_openapi::api::batch::v1::JobCondition> {
    let conditions = job.status.as_ref()?.conditions.as_ref()?;
    conditions
        .iter()
        .find(|condition| kinds.contains(&condition.type_.as_str()) && condition.status == "True")
}

pub fn is_lost(job: &Job, stopping_since: &Time) -> bool {
    let grace = job
        .spec
        .as_ref()
        .and_then(|spec| {
            spec.template
                .spec
                .as_ref()?
                .termination_grace_period_seconds
        })
        .unwrap_or(0);
    since(stopping_since) > Duration::from_secs(grace.unsigned_abs()) + LOST_AFTER
}

/// `pods` are the newest first.
pub fn state_of(job: &Job, pods: &[Pod]) -> JobState {
    let name = job.name_any();
    let age = job
        .creation_timestamp()
        .map(|created| since(&created))
        .unwrap_or_default();
    let given_up = condition(job, &["FailureTarget"]).filter(|failing| {
        failing
            .last_transition_time
            .as_ref()
            .is_some_and(|began| is_lost(job, began))
    });
    let Some(end) = condition(job, &["Complete", "Failed"]).or(given_up) else {
        return kept_by_sidecars(job, age, pods).unwrap_or_else(|| of_active_job(&name, age, pods));
    };
    let ago = end
        .last_transition_time
        .as_ref()
        .map(since)
        .unwrap_or_default();
    let unexplained = || {
        let said = end.message.as_deref().unwrap_or_default();
        Cause::new(
            "PodFailed",
            format!("the pods of Job `{name}` were stopped: {said}"),
        )
    };
    let failure = (end.type_ != "Complete")
        .then(|| pods.iter().find_map(problem).unwrap_or_else(unexplained));
    JobState::Ended {
        ago,
        lasted: age.saturating_sub(ago),
        failure,
    }
}

/// An injected container keeps a pod running after its worker has ended, and so its Job would never end.
fn kept_by_sidecars(job: &Job, age: Duration, pods: &[Pod]) -> Option<JobState> {
    let worker_end = |pod: &Pod| {
        let containers = pod
            .status
            .as_ref()?
            .container_statuses
            .as_ref()
            .filter(|containers| containers.len() > 1)?;
        containers
            .iter()
            .find(|container| container.name == "worker")?
            .state
            .as_ref()?
            .terminated
            .as_ref()?
            .finished_at
            .as_ref()
            .map(since)
    };
    let ends: Vec<Duration> = pods.iter().map(worker_end).collect::<Option<_>>()?;
    let wanted = job.spec.as_ref()?.parallelism.unwrap_or(1);
    let ago = ends
        .iter()
        .min()
        .copied()
        .filter(|_| ends.len() >= wanted as usize)?;
    Some(JobState::Ended {
        ago,
        lasted: age.saturating_sub(ago),
        failure: pods.iter().find_map(problem),
    })
}

fn of_active_job(name: &str, age: Duration, pods: &[Pod]) -> JobState {
    let phase = |pod: &Pod| {
        pod.status
            .as_ref()
            .and_then(|status| status.phase.clone())
            .unwrap_or_default()
    };
    if let Some(stuck) = pods
        .iter()
        .filter(|pod| phase(pod) == "Pending")
        .find_map(problem)
    {
        JobState::Starting(Some(stuck))
    } else if pods
        .iter()
        .any(|pod| matches!(phase(pod).as_str(), "Running" | "Succeeded"))
    {
        JobState::Running
    } else if pods.is_empty() && age > POD_EXPECTED_WITHIN {
        JobState::Starting(Some(Cause::new(
            "NoPod",
            format!("Job `{name}` has no pod; `kubectl describe job {name}` says why"),
        )))
    } else {
        JobState::Starting(pods.first().and_then(problem))
    }
}

fn problem(pod: &Pod) -> Option<Cause> {
    let (name, status) = (pod.name_any(), pod.status.as_ref()?);
    let explained = |reason: &Option<String>, message: &Option<String>| {
        Some(Cause::new(
            reason.clone()?,
            format!(
                "pod `{name}`: {}",
                message
                    .as_ref()
                    .or(reason.as_ref())?
                    .trim()
                    .lines()
                    .last()?
            ),
        ))
    };
    let unscheduled = status
        .conditions
        .iter()
        .flatten()
        .find(|condition| condition.type_ == "PodScheduled" && condition.status == "False");
    if let Some(condition) = unscheduled {
        return explained(&condition.reason, &condition.message);
    } else if status.reason.is_some() {
        return explained(&status.reason, &status.message);
    }
    let state = status
        .container_statuses
        .as_ref()?
        .iter()
        .find(|container| container.name == "worker")?
        .state
        .as_ref()?;
    match (&state.waiting, &state.terminated) {
        (Some(waiting), _) if waiting.message.is_some() => {
            explained(&waiting.reason, &waiting.message)
        }
        (_, Some(ended)) if ended.reason.as_deref() == Some("OOMKilled") => Some(Cause::new(
            "OOMKilled",
            format!("pod `{name}` ran out of memory; raise resources.limits.memory"),
        )),
        (_, Some(ended)) if ended.exit_code != 0 => explained(
            &Some("PodFailed".into()),
            &ended
                .message
                .clone()
                .or(Some(format!("exit code {}", ended.exit_code))),
        ),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::api::time_of;
    use crate::support::clock::now_millis;

    fn state(age_seconds: i64, conditions: Json, pod_statuses: &[Json]) -> JobState {
        let metadata =
            json!({"name": "job", "creationTimestamp": time_of(now_millis() - age_seconds * 1000)});
        let job = serde_json::from_value(
            json!({"metadata": metadata, "status": {"conditions": conditions}}),
        )
        .unwrap();
        let pod = |status| {
            serde_json::from_value(json!({"metadata": {"name": "pod"}, "status": status})).unwrap()
        };
        state_of(&job, &pod_statuses.iter().map(pod).collect::<Vec<Pod>>())
    }

    fn worker(phase: &str, state: Json) -> Json {
        json!({"phase": phase, "containerStatuses": [{"name": "worker", "state": state}]})
    }

    #[test]
    fn a_job_without_a_pod_is_given_time_and_then_named() {
        assert_eq!(state(1, json!([]), &[]), JobState::Starting(None));
        assert!(
            matches!(state(60, json!([]), &[]), JobState::Starting(Some(cause)) if cause.reason == "NoPod")
        );
    }

    #[test]
    fn a_stuck_pod_is_shown_even_beside_one_that_runs() {
        let stuck = worker(
            "Pending",
            json!({"waiting": {"reason": "ErrImagePull", "message": "no such image"}}),
        );
        let running = json!({"phase": "Running"});
        let cause = Cause::new("ErrImagePull", "pod `pod`: no such image");
        assert_eq!(
            state(1, json!([]), &[running.clone(), stuck]),
            JobState::Starting(Some(cause))
        );
        assert_eq!(state(1, json!([]), &[running]), JobState::Running);
    }

    #[test]
    fn only_a_job_that_did_not_complete_has_a_failure() {
        let killed = [worker(
            "Failed",
            json!({"terminated": {"reason": "OOMKilled", "exitCode": 137}}),
        )];
        let failure =
            |end: &str, pods| match state(9, json!([{"type": end, "status": "True"}]), pods) {
                JobState::Ended { failure, .. } => failure.map(|cause| cause.reason),
                other => panic!("{other:?}"),
            };
        assert_eq!(failure("Complete", &killed), None);
        assert_eq!(failure("Failed", &killed).unwrap(), "OOMKilled");
        assert_eq!(failure("Failed", &[]).unwrap(), "PodFailed");
    }
}
