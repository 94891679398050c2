//! The controller of every task kind.

use super::controller::{Controlled, Reconciliation};
use super::runs::{self, RunPolicy, ScheduledRuns};
use super::withdrawal;
use crate::api::{Role, Status, Task};
use crate::error::Result;
use crate::worker::Adapter;

impl<T: Task + Adapter> Controlled for T {
    async fn step(current: &mut Reconciliation<'_, Self>) -> Result<()> {
        if withdrawal::step(current).await? {
            return Ok(());
        }
        runs::step(current, policy(&current.resource, &current.status)).await
    }
}

fn policy<T: Task>(task: &T, status: &Status<T::Progress>) -> RunPolicy {
    if T::ROLE == Role::SingleTask {
        // One that failed goes on when it, or what it refers to, is edited. One that succeeded never runs again.
        let closed = status
            .run
            .as_ref()
            .is_some_and(|run| run.completion_time.is_some() && run.failure.is_none());
        return RunPolicy {
            on_edit: true,
            follows_references: true,
            closed,
            ..RunPolicy::default()
        };
    }
    let timing = task.timing().cloned().unwrap_or_default();
    let on_edit = timing.schedule.is_none() && !timing.suspend && !task.is_owned();
    RunPolicy {
        on_edit,
        schedule: Some(ScheduledRuns {
            timing,
            trigger: "schedule",
        }),
        ..RunPolicy::default()
    }
}
