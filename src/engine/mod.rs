//! The work itself. Nothing here knows of Kubernetes.

pub mod backup;
mod census;
pub mod drill;
mod encrypted;
pub mod load;
pub mod merge;
pub mod publisher;
pub mod purge;
pub mod query;
mod rebuild;
pub mod refresh;
pub mod restore;
pub mod retention;
pub mod sample;
mod selection;
mod share;
#[cfg(test)]
mod tests;

pub use selection::{NamePattern, Selection};
pub use share::Share;
