//! Any resource, as those who only look at it need it: the web routes, the metrics and `segmentry status`.

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::{Value as Json, json};

use super::group::TRIGGER_ANNOTATION;
use super::kind::{Kind, Role};
use super::kinds::{for_kind, for_workload, role_of};
use super::progress::{Completion, Progress};
use super::report::{Outcome, measure_retries};
use super::run::{PastRun, Run};
use super::status::Status;
use crate::support::metrics::Samples;

/// A patch that starts a run. Gives it with the annotation's new value, which is the time.
pub fn trigger_patch() -> (Json, String) {
    let request = crate::support::clock::now_millis().to_string();
    (
        json!({"metadata": {"annotations": {TRIGGER_ANNOTATION: request}}}),
        request,
    )
}

pub struct ResourceView<'a> {
    pub kind: &'a str,
    pub object: &'a DynamicObject,
    /// The part of its status that every kind has.
    pub status: Status<NoProgress>,
}

#[derive(Clone, Debug, Default, serde::Deserialize, PartialEq, serde::Serialize)]
pub struct NoProgress {}

impl Progress for NoProgress {
    fn fold(&mut self, _: &[&Self]) {}

    fn summary(&self) -> String {
        String::new()
    }
}

fn status_of<P: Progress>(object: &DynamicObject) -> Status<P> {
    serde::Deserialize::deserialize(&object.data["status"]).unwrap_or_default()
}

impl<'a> ResourceView<'a> {
    pub fn new(kind: &'a str, object: &'a DynamicObject) -> ResourceView<'a> {
        ResourceView {
            kind,
            object,
            status: status_of(object),
        }
    }

    pub fn name(&self) -> String {
        self.object.name_any()
    }

    pub fn namespace(&self) -> String {
        self.object.namespace().unwrap_or_default()
    }

    pub fn spec(&self) -> &Json {
        &self.object.data["spec"]
    }

    pub fn is_suspended(&self) -> bool {
        self.spec()["suspend"] == true
    }

    /// Its status, without the operator's and the workers' own records.
    pub fn public_status(&self) -> Json {
        let mut status = self.object.data["status"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        status.retain(|field, _| !matches!(field.as_str(), "workers" | "handled"));
        status.into()
    }

    /// The trigger annotation, if no run has started for it yet.
    pub fn waiting_request(&self) -> Option<&String> {
        let handled = self
            .status
            .handled
            .as_ref()
            .map_or("", |handled| &handled.trigger);
        self.object
            .annotations()
            .get(TRIGGER_ANNOTATION)
            .filter(|request| *request != handled)
    }

    /// Whether a pod is at work on a run.
    pub fn is_running(&self) -> bool {
        let at_work = |outcome| matches!(outcome, Outcome::Working | Outcome::Waiting);
        self.status.active_run().is_some()
            && self
                .status
                .workers
                .values()
                .any(|report| at_work(report.outcome))
    }

    /// Whether a run is asked for, or has begun and has no pod at work.
    pub fn is_queued(&self) -> bool {
        self.waiting_request().is_some()
            || (self.status.active_run().is_some() && !self.is_running())
    }

    /// The runs that are known, oldest first.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.status
            .recent_runs
            .iter()
            .map(|PastRun { run, .. }| run)
            .chain(self.status.active_run())
    }

    pub fn completion(&self) -> Option<Completion> {
        for_kind!(self.kind, K => status_of::<<K as Kind>::Progress>(self.object).progress.completion())?
    }

    pub fn measure(&self, samples: &mut Samples) {
        samples.about(&[
            ("kind", self.kind),
            ("namespace", &self.namespace()),
            ("name", &self.name()),
        ]);
        let status = &self.status;
        samples
            .gauge("resource_phase", "The phase of a resource", 1)
            .label("phase", &format!("{:?}", status.phase));
        for condition in &status.conditions {
            let holds = (condition.status == "True").into();
            samples
                .gauge("resource_condition", "Whether a condition holds", holds)
                .label("condition", &condition.type_);
        }
        for_workload!(self.kind, K => status_of::<<K as Kind>::Progress>(self.object).progress.measure(samples));
        if let Some(retries) = status.store_retries {
            measure_retries(samples, retries);
        }
        if !role_of(self.kind).is_some_and(Role::has_runs) {
            return;
        }
        let totals = status.run_totals.unwrap_or_default();
        for (result, count) in [("succeeded", totals.succeeded), ("failed", totals.failed)] {
            samples
                .counter("task_runs", "Runs that have ended", count)
                .label("result", result);
        }
        samples.counter(
            "task_duration_seconds",
            "Time that those runs took",
            totals.seconds.unsigned_abs(),
        );
        let last = status
            .recent_runs
            .last()
            .and_then(|past| past.run.seconds())
            .unwrap_or(0);
        samples.gauge(
            "task_last_duration_seconds",
            "Time that the last of them took",
            last.unsigned_abs(),
        );
        samples.gauge(
            "task_running",
            "Whether a pod is at work on a run",
            self.is_running().into(),
        );
        samples.gauge(
            "task_queued",
            "Whether a run waits to start, or for a pod",
            self.is_queued().into(),
        );
    }
}
