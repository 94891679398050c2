//! The work itself. Nothing here knows of Kubernetes.

pub mod backup;
pub mod load;
pub mod purge;
pub mod query;
pub mod refresh;
pub mod restore;
pub mod retention;
mod selection;
mod share;

pub use selection::{NamePattern, Selection};
pub use share::{Share, pods_for};
