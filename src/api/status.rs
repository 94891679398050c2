//! The status that every kind shares.

use std::collections::BTreeMap;
use std::fmt::Debug;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::progress::Progress;
use super::report::{Finding, Report};
use super::run::{Handled, PastRun, Run, RunTotals};
use super::time::now;

/// How many entries a list in status keeps.
pub const LIST_LIMIT: usize = 200;
const RECENT_RUNS: usize = 10;
/// Conditions that mean trouble when they are true.
pub const WARNINGS: [&str; 9] = [
    "DataLost",
    "MetadataNotSaved",
    "RecoveryNeeded",
    "SchemasMissing",
    "CleanupFailed",
    "TargetRetention",
    "TracesFound",
    "SmallSegments",
    "IcebergNotPublished",
];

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
#[serde(
    rename_all = "camelCase",
    default,
    bound = "P: Default + Serialize + DeserializeOwned"
)]
#[schemars(
    bound = "P: JsonSchema + Default + Serialize + DeserializeOwned",
    description = "The observed state."
)]
pub struct Status<P> {
    /// Where the resource is in its life.
    pub phase: Phase,
    /// What is happening or what is wrong, in a sentence.
    pub message: String,
    /// The Storage or EventHub that the trouble in `message` comes from, as `Kind/name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_to_check: Option<String>,
    /// The `metadata.generation` that this status describes.
    pub observed_generation: i64,
    /// Conditions, for `kubectl wait`.
    #[schemars(schema_with = "conditions_schema")]
    pub conditions: Vec<Condition>,
    #[serde(flatten)]
    pub progress: P,
    /// Requests to the store that the workers have had to try again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub store_retries: Option<u64>,
    /// The operator's record of the latest run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Run>,
    /// The last ten runs that ended, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recent_runs: Vec<PastRun>,
    /// All the runs that have ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_totals: Option<RunTotals>,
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
    schema.insert(
        "x-kubernetes-list-map-keys".into(),
        serde_json::json!(["type"]),
    );
    schema
}

impl<P> Status<P> {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| condition.type_ == kind)
    }

    /// Sets a condition. Its transition time moves only when its truth does.
    pub fn set(&mut self, finding: Finding) {
        let status = match (finding.unknown, finding.holds) {
            (true, _) => "Unknown",
            (_, true) => "True",
            _ => "False",
        };
        let since = self
            .condition(&finding.kind)
            .filter(|old| old.status == status);
        let condition = Condition {
            last_transition_time: since.map_or_else(now, |old| old.last_transition_time.clone()),
            message: finding.message,
            observed_generation: Some(self.observed_generation),
            reason: finding.reason,
            status: status.into(),
            type_: finding.kind,
        };
        match self
            .conditions
            .iter_mut()
            .find(|old| old.type_ == condition.type_)
        {
            Some(old) => *old = condition,
            None => self.conditions.push(condition),
        }
    }
}

impl<P: Progress> Status<P> {
    /// The run in progress.
    pub fn active_run(&self) -> Option<&Run> {
        self.run
            .as_ref()
            .filter(|run| run.completion_time.is_none())
    }

    /// Adds a run that has just ended to the history.
    pub fn remember(&mut self, run: &Run) {
        let totals = self.run_totals.get_or_insert_default();
        *if run.failure.is_some() {
            &mut totals.failed
        } else {
            &mut totals.succeeded
        } += 1;
        totals.seconds += run.seconds().unwrap_or(0);
        self.recent_runs.push(PastRun {
            run: run.clone(),
            summary: self.progress.summary(),
        });
        self.recent_runs
            .drain(..self.recent_runs.len().saturating_sub(RECENT_RUNS));
    }

    /// The condition that says how the resource is doing.
    pub fn main_condition(&self) -> Option<&Condition> {
        self.condition("Ready").or(self.condition("Complete"))
    }

    /// Whether work that should be going on is not: it has failed, or something is in its way.
    pub fn is_held_up(&self) -> bool {
        let routine = [
            "Draft",
            "Idle",
            "Paused",
            "Pending",
            "Running",
            "Scheduled",
            "Starting",
            "Stopping",
        ];
        self.main_condition()
            .is_some_and(|main| main.status != "True" && !routine.contains(&main.reason.as_str()))
    }

    /// What somebody should look at, if anything.
    pub fn problem(&self) -> Option<String> {
        let warning = WARNINGS
            .iter()
            .filter_map(|kind| self.condition(kind))
            .find(|found| found.status == "True");
        // A new try has mended nothing yet.
        let retried = self
            .active_run()
            .and(self.recent_runs.last())
            .and_then(|past| past.run.failure.as_ref());
        self.is_held_up()
            .then(|| self.message.clone())
            .or(retried.map(|failure| format!("it is trying again, after: {}", failure.message)))
            .or(warning.map(|found| found.message.clone()))
    }
}
