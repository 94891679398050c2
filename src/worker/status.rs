//! From what workers report to the phase and conditions that users see.

use crate::api::{Finding, Outcome, Phase, Progress, Report, Status};
use crate::error::{Error, ErrorKind};

/// Which phases and conditions a kind has.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Pending, Streaming, Paused or Failed, and Ready.
    Stream,
    /// Pending, Ready or Failed, and Ready.
    Standing,
    /// Pending, Running, Succeeded or Failed, and Complete and Failed.
    Task,
}

/// A state's fields are a reason and a message.
#[derive(Clone, Debug, PartialEq)]
pub enum State {
    /// No work has begun, or can.
    Pending(String, String),
    /// `enabled` is false.
    Disabled,
    Working,
    /// Work has begun, and is held up.
    Waiting(String, String),
    Done,
    Failed(String, String),
}

impl State {
    /// The worst of the workers' outcomes.
    pub fn of<P>(reports: &[&Report<P>]) -> State {
        let with = |outcome| {
            reports
                .iter()
                .find(|report| report.outcome == outcome)
                .map(|report| (report.reason.clone(), report.message.clone()))
        };
        match (with(Outcome::Failed), with(Outcome::Waiting), with(Outcome::Working)) {
            (Some((reason, message)), ..) => State::Failed(reason, message),
            (_, Some((reason, message)), _) => State::Waiting(reason, message),
            (.., None) if !reports.is_empty() => State::Done,
            _ => State::Working,
        }
    }

    /// In a cluster, what is missing may yet be applied.
    pub fn blocked_by(error: &Error) -> State {
        let state = if error.is(ErrorKind::MissingReference) { State::Pending } else { State::Failed };
        state(error.reason(), error.message.clone())
    }
}

impl<P: Progress> Status<P> {
    /// Takes in the counters and findings of one step's workers.
    pub fn fold(&mut self, reports: &[&Report<P>]) {
        let progress: Vec<&P> = reports.iter().filter_map(|report| report.progress.as_ref()).collect();
        if !progress.is_empty() {
            self.progress.fold(&progress);
        }
        let findings = || reports.iter().flat_map(|report| &report.findings);
        for finding in findings() {
            // Being caught up takes every worker. Any one is enough for a warning.
            let decisive =
                findings().find(|other| other.kind == finding.kind && other.holds != (finding.kind == "CaughtUp"));
            self.set(decisive.unwrap_or(finding).clone());
        }
    }
}

pub fn show<P: Progress>(status: &mut Status<P>, style: Style, state: State) {
    let summary = status.progress.summary();
    let phase = match (&state, style) {
        (State::Failed(..), _) => Phase::Failed,
        (State::Disabled, Style::Stream) => Phase::Paused,
        (State::Disabled, _) => Phase::Draft,
        (State::Done, Style::Standing) => Phase::Ready,
        (State::Done, _) => Phase::Succeeded,
        (State::Working | State::Waiting(..), Style::Task) => Phase::Running,
        (State::Working, Style::Stream) => Phase::Streaming,
        (State::Waiting(..), Style::Stream) if status.phase == Phase::Streaming => Phase::Streaming,
        _ => Phase::Pending,
    };
    let good = state == State::Done || (state == State::Working && style == Style::Stream);
    let (reason, message) = match state {
        State::Pending(reason, message) | State::Waiting(reason, message) | State::Failed(reason, message) => {
            (reason, message)
        }
        State::Disabled => (format!("{phase:?}"), "spec.enabled is false".into()),
        State::Working | State::Done => (format!("{phase:?}"), summary),
    };
    if style == Style::Task {
        status.set(Finding::new("Complete", good, &reason, &message));
        status.set(Finding::new(
            "Failed",
            phase == Phase::Failed,
            &reason,
            if phase == Phase::Failed { &message } else { "" },
        ));
    } else {
        status.set(Finding::new("Ready", good, &reason, &message));
    }
    if let Some(caught_up) = status.conditions.iter_mut().find(|condition| condition.type_ == "CaughtUp" && !good) {
        // Nobody is looking at Kafka, so the last answer may be out of date.
        (caught_up.status, caught_up.reason, caught_up.message) = ("False".into(), reason, String::new());
    }
    (status.phase, status.message) = (phase, message);
}
