//! The status that every kind shares, and the reports that workers write into it.

use std::collections::BTreeMap;
use std::fmt::Debug;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{PodSettings, Timing};

/// How many entries a list in status keeps.
pub const LIST_LIMIT: usize = 200;

/// Keeps the last [`LIST_LIMIT`] items.
pub fn newest<T>(mut items: Vec<T>) -> Vec<T> {
    items.drain(..items.len().saturating_sub(LIST_LIMIT));
    items
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum Phase {
    Draft,
    #[default]
    Pending,
    Ready,
    Streaming,
    Paused,
    Running,
    Succeeded,
    Failed,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default, bound = "P: Default + Serialize + DeserializeOwned")]
#[schemars(bound = "P: JsonSchema + Default + Serialize + DeserializeOwned", description = "The observed state.")]
pub struct Status<P> {
    /// Where the resource is in its life.
    pub phase: Phase,
    /// What is happening or what is wrong, in a sentence.
    pub message: String,
    /// The `metadata.generation` that this status describes.
    pub observed_generation: i64,
    /// Conditions, for `kubectl wait`.
    #[schemars(schema_with = "conditions_schema")]
    pub conditions: Vec<Condition>,
    #[serde(flatten)]
    pub progress: P,
    /// The operator's record of the latest run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Run>,
    /// What the operator has already acted on, so that a restart repeats no run and loses none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handled: Option<Handled>,
    /// The latest report of each worker pod. The operator folds these into the other fields.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub workers: BTreeMap<String, Report<P>>,
}

fn conditions_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let mut schema = Vec::<Condition>::json_schema(generator);
    schema.insert("x-kubernetes-list-type".into(), "map".into());
    schema.insert("x-kubernetes-list-map-keys".into(), serde_json::json!(["type"]));
    schema
}

impl<P> Status<P> {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == kind)
    }

    /// Sets a condition. Its transition time moves only when its truth does.
    pub fn set(&mut self, finding: Finding) {
        let status = if finding.holds { "True" } else { "False" };
        let since = self.condition(&finding.kind).filter(|old| old.status == status);
        let condition = Condition {
            last_transition_time: since.map_or_else(now, |old| old.last_transition_time.clone()),
            message: finding.message,
            observed_generation: Some(self.observed_generation),
            reason: finding.reason,
            status: status.into(),
            type_: finding.kind,
        };
        match self.conditions.iter_mut().find(|old| old.type_ == condition.type_) {
            Some(old) => *old = condition,
            None => self.conditions.push(condition),
        }
    }
}

/// The present, to the second: all that the API server keeps.
pub fn now() -> Time {
    time_of(crate::clock::now_millis())
}

pub fn time_of(millis: i64) -> Time {
    Time(jiff::Timestamp::from_second(millis.div_euclid(1000)).unwrap_or_default())
}

/// One run of a task, a Table or a Restore.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// Names the run. It is never used again.
    pub id: String,
    /// What started it: `spec`, `schedule`, `trigger`, `retry`, `retention` or `run`.
    pub trigger: String,
    /// When it started.
    pub start_time: Time,
    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completion_time: Option<Time>,
    /// The step that it has reached.
    pub stage: Stage,
    /// How its work is divided, if it needs more than one pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    /// Why it failed, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct Failure {
    /// In a word.
    pub reason: String,
    /// In a sentence.
    pub message: String,
}

impl Run {
    pub fn start(trigger: &str) -> Run {
        let id = format!("{}-{:04x}", crate::clock::now_millis(), fastrand::u16(..));
        Run {
            id,
            trigger: trigger.into(),
            start_time: now(),
            completion_time: None,
            stage: Stage::Plan,
            plan: None,
            failure: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum Stage {
    Plan,
    Work,
    Finish,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// How many pods share the work.
    pub pods: u32,
    /// The run covers the segments whose ids are below this.
    pub segments_below: u64,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Handled {
    /// The value of the `segmentry.io/trigger` annotation that last started a run.
    pub trigger: String,
    /// A digest of the settings that last started a run.
    pub settings: String,
    /// A digest of the settings that the run in progress was planned with.
    pub planned_with: String,
    /// The schedule and time zone that `due` comes from.
    pub schedule: String,
    /// When the next scheduled run is due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due: Option<Time>,
}

/// What one worker has to say.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default, bound = "P: Default + Serialize + DeserializeOwned")]
#[schemars(bound = "P: JsonSchema + Default + Serialize + DeserializeOwned")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct Report<P> {
    /// Identifies the Job that this report is about.
    pub job: String,
    /// How far the worker is.
    pub outcome: Outcome,
    /// Why it is waiting or has failed, in a word.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Why it is waiting or has failed, in a sentence.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The division of work that it asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    /// Conditions that it has observed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// Its counters, once it has read the archive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<P>,
    /// The state of the archive tables that have a Table.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<TableSnapshot>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum Outcome {
    #[default]
    Working,
    Waiting,
    Done,
    Failed,
}

/// A condition, before it is given a time.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct Finding {
    /// The condition's type.
    pub kind: String,
    /// Whether it is true.
    pub holds: bool,
    /// Why, in a word.
    pub reason: String,
    /// Why, in a sentence.
    pub message: String,
}

impl Finding {
    pub fn new(kind: &str, holds: bool, reason: &str, message: impl Into<String>) -> Finding {
        Finding { kind: kind.into(), holds, reason: reason.into(), message: message.into() }
    }

    /// A condition that is true when there is something to tell.
    pub fn warning(kind: &str, message: Option<String>) -> Finding {
        let reason = if message.is_some() { kind } else { "None" };
        Finding::new(kind, message.is_some(), reason, message.unwrap_or_default())
    }
}

/// An archive table as a worker last saw it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TableSnapshot {
    /// Identifies the table in the archive.
    pub archive_id: String,
    /// The number of the commit that was seen.
    pub commit: u64,
    /// Live records.
    pub rows: u64,
    /// Stored bytes of the live segments.
    pub bytes: u64,
    /// Live segments.
    pub segments: u64,
    /// Segments built before the schema or config last changed, or lacking a declared index.
    pub stale_segments: u64,
    /// When the schema last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_changed_time: Option<Time>,
    /// When the table config last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_changed_time: Option<Time>,
}

/// The latest run of a task, with its counters.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default, bound = "C: Default + Serialize + DeserializeOwned")]
#[schemars(bound = "C: JsonSchema + Default + Serialize + DeserializeOwned")]
pub struct LastRun<C> {
    /// Names the run.
    pub id: String,
    /// What started it: `spec`, `schedule`, `trigger` or `run`.
    pub trigger: String,
    /// When it started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Time>,
    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completion_time: Option<Time>,
    /// How long it took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_seconds: Option<i64>,
    #[serde(flatten)]
    pub counts: C,
}

impl<C: Default> LastRun<C> {
    /// Makes `slot` describe `run`. The counters of an earlier run are dropped.
    pub fn stamp(slot: &mut Option<LastRun<C>>, run: &Run) {
        let same_run = slot.take().filter(|last| last.id.is_empty() || last.id == run.id);
        *slot = Some(LastRun {
            id: run.id.clone(),
            trigger: run.trigger.clone(),
            start_time: Some(run.start_time.clone()),
            completion_time: run.completion_time.clone(),
            duration_seconds: run.completion_time.as_ref().map(|end| end.0.as_second() - run.start_time.0.as_second()),
            counts: same_run.map(|last| last.counts).unwrap_or_default(),
        });
    }

    pub fn of(counts: C) -> Option<LastRun<C>> {
        Some(LastRun { counts, ..LastRun::default() })
    }
}

/// The part of a status that belongs to one kind.
pub trait Progress: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Takes in what the workers of one step reported. There is at least one.
    fn fold(&mut self, reports: &[&Self]);

    /// Takes in the times of the latest run and the next one.
    fn stamp(&mut self, _run: Option<&Run>, _next: Option<&Time>) {}

    /// The counters in a few words, for a terminal.
    fn summary(&self) -> String;
}

/// A resource of this API.
pub trait Kind:
    kube::Resource<DynamicType = (), Scope = kube::core::NamespaceResourceScope>
    + kube::core::object::HasStatus<Status = Status<Self::Progress>>
    + kube::CustomResourceExt
    + Clone
    + Debug
    + Serialize
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
    type Progress: Progress;
}

/// A kind whose work is done in pods.
pub trait Workload: Kind {
    fn pod(&self) -> &PodSettings;

    fn timing(&self) -> Option<&Timing> {
        None
    }

    fn enabled(&self) -> bool {
        true
    }

    /// Whether a Table's `taskTypeConfigsMap` made it.
    fn is_owned(&self) -> bool {
        self.meta()
            .owner_references
            .iter()
            .flatten()
            .any(|owner| owner.kind == "Table" && owner.api_version == super::API_VERSION)
    }
}

pub type ConnectionStatus = Status<Connection>;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default)]
pub struct Connection {
    /// Where it points.
    pub location: String,
}

impl Progress for Connection {
    fn fold(&mut self, _: &[&Self]) {}

    fn summary(&self) -> String {
        self.location.clone()
    }
}

impl Kind for super::EventHub {
    type Progress = Connection;
}

impl Kind for super::Storage {
    type Progress = Connection;
}
