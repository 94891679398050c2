//! Kubernetes Events, for the changes of a status that somebody would want to hear of.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Client;
use kube::runtime::events::{Event, EventType, Recorder};

use super::settings::MANAGER;
use crate::api::{Phase, Progress, Status, WARNINGS};

/// The API server refuses a longer note.
const LONGEST_NOTE: usize = 1024;

fn event(type_: EventType, reason: &str, note: &str) -> Event {
    let note = Some(note[..note.floor_char_boundary(LONGEST_NOTE)].to_owned());
    Event {
        type_,
        reason: reason.into(),
        note,
        action: "Reconcile".into(),
        secondary: None,
    }
}

pub fn between<P: Progress>(before: &Status<P>, after: &Status<P>) -> Vec<Event> {
    let mut events = Vec::new();
    if let Some(run) = after
        .active_run()
        .filter(|run| before.run.as_ref().is_none_or(|old| old.id != run.id))
    {
        events.push(event(
            EventType::Normal,
            "RunStarted",
            &format!("run {} started by {}", run.id, run.trigger),
        ));
    }
    let reason = |status: &Status<P>| {
        status
            .main_condition()
            .map(|main| main.reason.clone())
            .unwrap_or_default()
    };
    let changed = (before.phase, reason(before)) != (after.phase, reason(after));
    if let Some(past) = after
        .recent_runs
        .last()
        .filter(|_| before.run_totals != after.run_totals)
    {
        let note = format!("run {}: {}", past.run.id, past.outcome());
        events.push(match &past.run.failure {
            Some(_) => event(EventType::Warning, "RunFailed", &note),
            None => event(EventType::Normal, "RunSucceeded", &note),
        });
    } else if changed && after.phase == Phase::Failed {
        events.push(event(EventType::Warning, "Failed", &after.message));
    } else if changed && after.is_held_up() {
        events.push(event(EventType::Warning, &reason(after), &after.message));
    } else if changed && matches!(reason(after).as_str(), "Streaming" | "Paused") {
        events.push(event(EventType::Normal, &reason(after), &after.message));
    }
    for kind in WARNINGS {
        let warning = |status: &Status<P>| {
            status
                .condition(kind)
                .filter(|found| found.status == "True")
                .map(|found| found.message.clone())
        };
        if let Some(message) = warning(after).filter(|now| warning(before).as_ref() != Some(now)) {
            events.push(event(EventType::Warning, kind, &message));
        }
    }
    events
}

/// Status already says it all, so an Event that cannot be written is only logged.
pub async fn publish(client: &Client, about: &ObjectReference, events: Vec<Event>) {
    for event in events {
        // A recorder that lived on would fold later runs into the first one's note.
        if let Err(error) = Recorder::new(client.clone(), MANAGER.into())
            .publish(&event, about)
            .await
        {
            tracing::warn!("cannot write an Event: {error}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{Cause, Failure, Finding, NoProgress, Role, Run, State, now};

    fn reasons(
        status: &mut Status<NoProgress>,
        change: impl FnOnce(&mut Status<NoProgress>),
    ) -> Vec<String> {
        let before = status.clone();
        change(status);
        between(&before, status)
            .into_iter()
            .map(|event| event.reason)
            .collect()
    }

    #[test]
    fn a_run_is_told_once_at_its_start_and_once_at_its_end() {
        let (mut status, run) = (Status::default(), Run::start("spec"));
        assert_eq!(
            reasons(&mut status, |status| status.run = Some(run.clone())),
            ["RunStarted"]
        );
        assert_eq!(
            reasons(&mut status, |status| status
                .show(Role::RepeatedTask, State::Working)),
            [""; 0]
        );
        let failure = Some(Failure {
            reason: "Damaged".into(),
            message: "é".repeat(LONGEST_NOTE),
        });
        let end = |status: &mut Status<_>| {
            status.remember(&Run {
                completion_time: Some(now()),
                failure,
                ..run
            });
            status.show(Role::RepeatedTask, State::Failed(Cause::new("Damaged", "")));
        };
        assert_eq!(reasons(&mut status, end), ["RunFailed"]);
    }

    #[test]
    fn a_loss_is_told_again_only_when_it_grows() {
        let mut status = Status::default();
        let mut lose = |text: &str| {
            reasons(&mut status, |status| {
                status.set(Finding::warning("DataLost", Some(text.into())))
            })
            .len()
        };
        assert_eq!(
            [lose("1 range"), lose("1 range"), lose("2 ranges")],
            [1, 0, 1]
        );
    }
}
