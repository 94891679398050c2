//! The resource types of `segmentry.io/v1alpha1`. Doc comments here become the text of `kubectl explain`.

mod backup;
mod common;
mod connections;
mod crds;
mod purge;
mod refresh;
mod restore;
mod status;
mod table;
mod unknown_fields;

pub use backup::*;
pub use common::*;
pub use connections::*;
pub use crds::*;
pub use purge::*;
pub use refresh::*;
pub use restore::*;
pub use status::*;
pub use table::*;
pub use unknown_fields::refuse_unknown_fields;

pub const GROUP: &str = "segmentry.io";
pub const API_VERSION: &str = "segmentry.io/v1alpha1";
/// A new value of this annotation starts a run.
pub const TRIGGER_ANNOTATION: &str = "segmentry.io/trigger";
