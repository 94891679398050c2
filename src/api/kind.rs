//! What generic code needs to know of a kind.

use std::fmt::Debug;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{PodSettings, Run, Status, Timing};
use crate::metrics::Meter;

#[derive(Serialize)]
pub struct Completion {
    pub done: u64,
    pub total: u64,
    pub unit: &'static str,
}

/// The part of a status that belongs to one kind.
pub trait Progress: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Takes in what the workers of one step reported. There is at least one.
    fn fold(&mut self, reports: &[&Self]);

    /// Takes in the times of the latest run and the next one.
    fn stamp(&mut self, _run: Option<&Run>, _next: Option<&Time>) {}

    /// The counters in a few words, for a terminal.
    fn summary(&self) -> String;

    /// How much of the latest run is done, where that can be said.
    fn completion(&self) -> Option<Completion> {
        None
    }

    /// The counters, as metrics.
    fn measure(&self, _meter: &mut Meter) {}
}

/// A resource of this API.
pub trait Kind:
    kube::Resource<DynamicType = (), Scope = kube::core::NamespaceResourceScope>
    + kube::core::object::HasStatus<Status = Status<Self::Progress>>
    + kube::core::object::HasSpec<Spec: schemars::JsonSchema>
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
