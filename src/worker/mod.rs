//! Turns a resource into an engine call, and its progress into a report: in a pod, or under `segmentry run`.

mod backup;
mod catalog;
mod connections;
pub mod local;
pub mod manifests;
pub mod pod;
mod purge;
mod refresh;
mod restore;
mod selectors;
mod status;
mod table;

use std::future::Future;
use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use self::catalog::{Catalog, Inputs, Secrets, Used};
pub use self::connections::{Connects, VOLUMES};
pub use self::status::{State, Style, show};
pub use self::table::owned_tasks;
use crate::api::{Outcome, Report, Run, Timing, Workload};
use crate::engine::Share;
use crate::error::{Result, invalid};
use crate::schedule::Schedule;

pub trait Work: Workload {
    /// The resource with all that it refers to, checked and ready to run.
    type Job: Send + Sync;
    const STYLE: Style;

    /// Reads no storage and contacts no server, so the operator validates with it too.
    fn resolve(&self, inputs: &Inputs) -> Result<Self::Job>;

    /// Unless it sets another outcome in the report, returning means done.
    fn work(job: Self::Job, context: &Context<Self::Progress>) -> impl Future<Output = Result<()>> + Send;
}

/// The circumstances of one worker.
pub struct Context<P> {
    pub run: Run,
    pub share: Share,
    /// Whether it may go on for ever: follow topics, and wait for other resources.
    pub patient: bool,
    /// Whether it may ask for more pods.
    pub in_cluster: bool,
    pub stop: CancellationToken,
    pub report: Arc<watch::Sender<Report<P>>>,
}

impl<P: Clone + PartialEq> Context<P> {
    pub fn tell(&self, change: impl FnOnce(&mut Report<P>)) {
        tell(&self.report, change);
    }
}

/// Wakes the report's readers only if it changed, so that an idle worker writes nothing.
fn tell<P: Clone + PartialEq>(report: &watch::Sender<Report<P>>, change: impl FnOnce(&mut Report<P>)) {
    report.send_if_modified(|report| {
        let before = report.clone();
        change(report);
        *report != before
    });
}

impl<P> Report<P> {
    fn conclude(&mut self, outcome: Outcome, reason: &str, message: impl Into<String>) {
        (self.outcome, self.reason, self.message) = (outcome, reason.into(), message.into());
    }
}

/// Does the work, and leaves its outcome in the report. Gives an error only if trying again may help.
pub async fn perform<W: Work>(job: Result<W::Job>, context: &Context<W::Progress>) -> Result<()> {
    let done = match job {
        Ok(job) => W::work(job, context).await,
        Err(error) => Err(error),
    };
    context.tell(|report| match &done {
        Ok(()) if report.outcome == Outcome::Working => report.conclude(Outcome::Done, "", ""),
        Ok(()) => {}
        Err(error) if error.is_transient() && context.in_cluster => {
            report.conclude(Outcome::Waiting, &error.reason(), &error.message)
        }
        Err(error) => report.conclude(Outcome::Failed, &error.reason(), &error.message),
    });
    done.or_else(|error| if error.is_transient() { Err(error) } else { Ok(()) })
}

pub fn schedule_of(timing: Option<&Timing>) -> Result<Option<Schedule>> {
    match timing.map(|timing| (&timing.schedule, &timing.time_zone)) {
        Some((Some(schedule), zone)) => Schedule::parse(schedule, zone.as_deref()).map(Some),
        Some((None, Some(_))) => Err(invalid!("timeZone: there is no schedule for it to apply to")),
        _ => Ok(None),
    }
}

/// `tableMaxNumTasks`, where 0 or less means no limit.
fn most_pods(setting: Option<i32>, default: u32) -> u32 {
    const PRACTICAL_LIMIT: u32 = 256;
    setting.map_or(default, |most| if most > 0 { most.unsigned_abs() } else { u32::MAX }).min(PRACTICAL_LIMIT)
}
