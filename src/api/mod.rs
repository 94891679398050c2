//! The resource types of `segmentry.io/v1alpha1`. Doc comments here become the text of `kubectl explain`.

mod backup;
mod common;
mod connections;
mod crds;
mod kind;
mod observed;
mod purge;
mod reference;
mod refresh;
mod report;
mod restore;
mod run;
mod status;
mod table;
mod unknown_fields;

pub use backup::*;
pub use common::*;
pub use connections::*;
pub use crds::*;
pub use kind::*;
pub use observed::*;
pub use purge::*;
pub use reference::reference;
pub use refresh::*;
pub use report::*;
pub use restore::*;
pub use run::*;
pub use status::*;
pub use table::*;
pub use unknown_fields::refuse_unknown_fields;

pub const GROUP: &str = "segmentry.io";
pub const API_VERSION: &str = "segmentry.io/v1alpha1";
/// A new value of this annotation starts a run.
pub const TRIGGER_ANNOTATION: &str = "segmentry.io/trigger";
pub const KINDS: [&str; 7] =
    ["EventHub", "Storage", "Backup", "Table", "RefreshSegmentTask", "SegmentPurgeTask", "Restore"];

/// Evaluates `$body` with `$K` as the [`Workload`] of that name. None if there is no such kind.
macro_rules! for_workload {
    ($name:expr, $K:ident => $body:expr) => {
        $crate::api::for_each_of!($name, $K => $body, Backup Table RefreshSegmentTask SegmentPurgeTask Restore)
    };
}

/// Like [`for_workload`], for any [`Kind`].
macro_rules! for_kind {
    ($name:expr, $K:ident => $body:expr) => {
        $crate::api::for_each_of!($name, $K => $body, EventHub Storage Backup Table RefreshSegmentTask SegmentPurgeTask Restore)
    };
}

macro_rules! for_each_of {
    ($name:expr, $K:ident => $body:expr, $($kind:ident)+) => {
        match $name {
            $(stringify!($kind) => {
                type $K = $crate::api::$kind;
                Some($body)
            })+
            _ => None,
        }
    };
}

pub(crate) use {for_each_of, for_kind, for_workload};
