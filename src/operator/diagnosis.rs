//! Explains why a worker pod is not at work, so that nobody has to go looking for it.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::jobs::JobState;

/// A Job with no pod after this long has been refused one, by a quota or an admission policy.
pub const POD_EXPECTED_WITHIN: Duration = Duration::from_secs(15);

/// `pods` are the newest first.
pub fn of_active_job(name: &str, age: Duration, pods: &[Pod]) -> JobState {
    let phase = |pod: &Pod| pod.status.as_ref().and_then(|status| status.phase.clone()).unwrap_or_default();
    if let Some(stuck) = pods.iter().filter(|pod| phase(pod) == "Pending").find_map(problem) {
        JobState::Starting(Some(stuck))
    } else if pods.iter().any(|pod| matches!(phase(pod).as_str(), "Running" | "Succeeded")) {
        JobState::Running
    } else if pods.is_empty() && age > POD_EXPECTED_WITHIN {
        JobState::Starting(Some((
            "NoPod".into(),
            format!("Job `{name}` has no pod; `kubectl describe job {name}` says why"),
        )))
    } else {
        JobState::Starting(pods.first().and_then(problem))
    }
}

/// A reason and a message.
pub fn problem(pod: &Pod) -> Option<(String, String)> {
    let (name, status) = (pod.name_any(), pod.status.as_ref()?);
    let explained = |reason: &Option<String>, message: &Option<String>| {
        Some((
            reason.clone()?,
            format!("pod `{name}`: {}", message.as_ref().or(reason.as_ref())?.trim().lines().last()?),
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
    let state =
        status.container_statuses.as_ref()?.iter().find(|container| container.name == "worker")?.state.as_ref()?;
    match (&state.waiting, &state.terminated) {
        (Some(waiting), _) if waiting.message.is_some() => explained(&waiting.reason, &waiting.message),
        (_, Some(ended)) if ended.reason.as_deref() == Some("OOMKilled") => {
            Some(("OOMKilled".into(), format!("pod `{name}` ran out of memory; raise resources.limits.memory")))
        }
        (_, Some(ended)) if ended.exit_code != 0 => explained(
            &Some("PodFailed".into()),
            &ended.message.clone().or(Some(format!("exit code {}", ended.exit_code))),
        ),
        _ => None,
    }
}
