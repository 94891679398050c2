//! Runs resources. `resolve` reads and checks them, an adapter turns each into an engine call and its progress into a
//! report, and a `host` runs adapters: in a pod, or under `segmentry run`.

mod adapters;
pub mod host;
mod resolve;
#[cfg(test)]
mod tests;

pub use adapters::{Adapter, DELETION, Host};
pub use resolve::{
    Catalog, ConnectionKind, Dependencies, LARGEST_MANIFEST, Manifests, OwnedTask, Resolver,
    ResourceKey, Secrets, VOLUMES, documents, drop_nulls, owned_tasks, schedule_of, selection,
};
