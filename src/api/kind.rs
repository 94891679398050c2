//! What generic code needs to know of a kind.

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::common::{PodSettings, Timing};
use super::group::API_VERSION;
use super::progress::Progress;
use super::status::Status;

/// How a kind behaves, which decides its phases, its conditions and its controller.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Only says where something is. Pending, Ready or Failed.
    Connection,
    /// Works without end. Pending, Streaming, Paused or Failed.
    Stream,
    /// Has a run after each edit. Pending, Ready or Failed.
    Definition,
    /// Runs on a schedule or a trigger. Pending, Running, Succeeded or Failed.
    RepeatedTask,
    /// Runs until it has succeeded once, with the same phases.
    SingleTask,
}

impl Role {
    pub fn is_task(self) -> bool {
        matches!(self, Role::RepeatedTask | Role::SingleTask)
    }

    pub fn has_pods(self) -> bool {
        self != Role::Connection
    }

    pub fn has_runs(self) -> bool {
        self.is_task() || self == Role::Definition
    }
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

    const ROLE: Role;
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
            .any(|owner| owner.kind == "Table" && owner.api_version == API_VERSION)
    }
}

/// A workload that the generic controller of tasks runs. Listing a kind in `kinds.rs` makes it one.
pub trait Task: Workload {}
