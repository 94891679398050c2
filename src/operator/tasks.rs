//! The controllers of RefreshSegmentTask, SegmentPurgeTask and Restore.

use super::controller::{Controlled, Turn};
use super::runs::{self, Policy};
use crate::api::{RefreshSegmentTask, Restore, SegmentPurgeTask, Workload};
use crate::error::Result;
use crate::worker::Style;

fn task_policy(task: &impl Workload) -> Policy {
    let timing = task.timing().cloned().unwrap_or_default();
    let on_edit = timing.schedule.is_none() && !timing.suspend && !task.is_owned();
    Policy { on_edit, schedule: Some((timing, "schedule")), ..Policy::default() }
}

impl Controlled for RefreshSegmentTask {
    const HAS_JOBS: bool = true;
    const STYLE: Style = Style::Task;

    async fn step(turn: &mut Turn<'_, Self>) -> Result<()> {
        runs::step(turn, task_policy(&turn.resource)).await
    }
}

impl Controlled for SegmentPurgeTask {
    const HAS_JOBS: bool = true;
    const STYLE: Style = Style::Task;

    async fn step(turn: &mut Turn<'_, Self>) -> Result<()> {
        runs::step(turn, task_policy(&turn.resource)).await
    }
}

impl Controlled for Restore {
    const HAS_JOBS: bool = true;
    const STYLE: Style = Style::Task;

    /// One that failed goes on when it, its Storage or its EventHub is edited. One that succeeded never runs again.
    async fn step(turn: &mut Turn<'_, Self>) -> Result<()> {
        let closed = turn.status.run.as_ref().is_some_and(|run| run.completion_time.is_some() && run.failure.is_none());
        runs::step(turn, Policy { on_edit: true, follows_references: true, closed, ..Policy::default() }).await
    }
}
