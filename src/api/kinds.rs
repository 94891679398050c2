//! The one list of kinds, and ways from a kind's name to its type.

use kube::api::ApiResource;

pub use super::backup::Backup;
pub use super::connections::{EventHub, Storage};
pub use super::drill::RestoreDrill;
use super::kind::{Kind, Role, Task};
pub use super::merge::MergeRollupTask;
pub use super::purge::SegmentPurgeTask;
pub use super::refresh::RefreshSegmentTask;
pub use super::restore::Restore;
pub use super::table::Table;

/// Calls another macro of this file with the task kinds after its arguments. A new task kind goes here.
macro_rules! with_tasks {
    ($callback:ident!($($arguments:tt)*)) => {
        $crate::api::kinds::$callback! { $($arguments)* RefreshSegmentTask SegmentPurgeTask MergeRollupTask Restore RestoreDrill }
    };
}

/// Evaluates `$body` with `$K` as the [`Kind`] of that name. None if there is no such kind.
macro_rules! for_kind {
    ($name:expr, $K:ident => $body:expr) => {
        $crate::api::kinds::with_tasks!(dispatch!($name, $K => $body, EventHub Storage Backup Table))
    };
}

/// Like [`for_kind`], for the kinds whose work is done in pods.
macro_rules! for_workload {
    ($name:expr, $K:ident => $body:expr) => {
        $crate::api::kinds::with_tasks!(dispatch!($name, $K => $body, Backup Table))
    };
}

macro_rules! dispatch {
    ($name:expr, $K:ident => $body:expr, $($kind:ident)+) => {
        match $name {
            $(stringify!($kind) => {
                type $K = $crate::api::kinds::$kind;
                Some($body)
            })+
            _ => None,
        }
    };
}

macro_rules! names {
    ($($kind:ident)+) => { &[$(stringify!($kind)),+] };
}

macro_rules! mark_as_tasks {
    ($($kind:ident)+) => { $(impl Task for $kind {})+ };
}

pub(crate) use {dispatch, for_kind, for_workload, mark_as_tasks, names, with_tasks};

with_tasks!(mark_as_tasks!());

const NAMES: &[&str] = with_tasks!(names!(EventHub Storage Backup Table));

pub fn all_kinds() -> impl Iterator<Item = &'static str> + Clone {
    NAMES.iter().copied()
}

/// The kinds that Pinot's routes call task types.
pub fn repeated_task_kinds() -> impl Iterator<Item = &'static str> + Clone {
    all_kinds().filter(|kind| role_of(kind) == Some(Role::RepeatedTask))
}

pub fn role_of(kind: &str) -> Option<Role> {
    for_kind!(kind, K => <K as Kind>::ROLE)
}

pub fn api_resource(kind: &str) -> Option<ApiResource> {
    for_kind!(kind, K => ApiResource::erase::<K>(&()))
}
