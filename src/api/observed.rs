//! Any resource, as those who only look at it need it: the web routes, the metrics and `segmentry status`.

use kube::ResourceExt;
use kube::api::{ApiResource, DynamicObject};
use serde_json::{Value as Json, json};

use super::{Completion, Kind, Outcome, PastRun, Progress, Run, Status, TRIGGER_ANNOTATION, for_kind, for_workload};
use crate::metrics::Meter;

pub const TASK_KINDS: [&str; 2] = ["RefreshSegmentTask", "SegmentPurgeTask"];

pub fn api_resource(kind: &str) -> Option<ApiResource> {
    for_kind!(kind, K => ApiResource::erase::<K>(&()))
}

/// A patch that starts a run. Gives it with the annotation's new value, which is the time.
pub fn trigger_patch() -> (Json, String) {
    let request = crate::clock::now_millis().to_string();
    (json!({"metadata": {"annotations": {TRIGGER_ANNOTATION: request}}}), request)
}

pub struct Observed<'a> {
    pub kind: &'a str,
    pub object: &'a DynamicObject,
    /// The part of its status that every kind has.
    pub status: Status<Common>,
}

#[derive(Clone, Debug, Default, serde::Deserialize, PartialEq, serde::Serialize)]
pub struct Common {}

impl Progress for Common {
    fn fold(&mut self, _: &[&Self]) {}

    fn summary(&self) -> String {
        String::new()
    }
}

fn status_of<P: Progress>(object: &DynamicObject) -> Status<P> {
    serde::Deserialize::deserialize(&object.data["status"]).unwrap_or_default()
}

impl<'a> Observed<'a> {
    pub fn new(kind: &'a str, object: &'a DynamicObject) -> Observed<'a> {
        Observed { kind, object, status: status_of(object) }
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
        let mut status = self.object.data["status"].as_object().cloned().unwrap_or_default();
        status.retain(|field, _| !matches!(field.as_str(), "workers" | "handled"));
        status.into()
    }

    /// The trigger annotation, if no run has started for it yet.
    pub fn waiting_request(&self) -> Option<&String> {
        let handled = self.status.handled.as_ref().map_or("", |handled| &handled.trigger);
        self.object.annotations().get(TRIGGER_ANNOTATION).filter(|request| *request != handled)
    }

    /// Whether a pod is at work on a run.
    pub fn is_running(&self) -> bool {
        let at_work = |outcome| matches!(outcome, Outcome::Working | Outcome::Waiting);
        self.status.active_run().is_some() && self.status.workers.values().any(|report| at_work(report.outcome))
    }

    /// Whether a run is asked for, or has begun and has no pod at work.
    pub fn is_queued(&self) -> bool {
        self.waiting_request().is_some() || (self.status.active_run().is_some() && !self.is_running())
    }

    /// The runs that are known, oldest first.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.status.recent_runs.iter().map(|PastRun { run, .. }| run).chain(self.status.active_run())
    }

    pub fn completion(&self) -> Option<Completion> {
        for_kind!(self.kind, K => status_of::<<K as Kind>::Progress>(self.object).progress.completion())?
    }

    pub fn measure(&self, meter: &mut Meter) {
        meter.about(&[("kind", self.kind), ("namespace", &self.namespace()), ("name", &self.name())]);
        let status = &self.status;
        meter.gauge("resource_phase", "The phase of a resource", 1).label("phase", &format!("{:?}", status.phase));
        for condition in &status.conditions {
            let holds = (condition.status == "True").into();
            meter.gauge("resource_condition", "Whether a condition holds", holds).label("condition", &condition.type_);
        }
        for_workload!(self.kind, K => status_of::<<K as Kind>::Progress>(self.object).progress.measure(meter));
        if matches!(self.kind, "EventHub" | "Storage" | "Backup") {
            return;
        }
        let totals = status.run_totals.unwrap_or_default();
        for (result, count) in [("succeeded", totals.succeeded), ("failed", totals.failed)] {
            meter.counter("task_runs", "Runs that have ended", count).label("result", result);
        }
        meter.counter("task_duration_seconds", "Time that those runs took", totals.seconds.unsigned_abs());
        let last = status.recent_runs.last().and_then(|past| past.run.seconds()).unwrap_or(0);
        meter.gauge("task_last_duration_seconds", "Time that the last of them took", last.unsigned_abs());
        meter.gauge("task_running", "Whether a pod is at work on a run", self.is_running().into());
        meter.gauge("task_queued", "Whether a run waits to start, or for a pod", self.is_queued().into());
    }
}
