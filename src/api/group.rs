//! The names that all kinds share.

pub const GROUP: &str = "segmentry.io";
pub const API_VERSION: &str = "segmentry.io/v1alpha1";
/// A new value of this annotation starts a run.
pub const TRIGGER_ANNOTATION: &str = "segmentry.io/trigger";
