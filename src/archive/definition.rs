//! The table definition in `HEAD`.

use serde::{Deserialize, Serialize};

use crate::table::Definition;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredDefinition {
    /// Goes up each time that the schema or the config changes.
    pub version: u64,
    /// The name of the Table.
    pub resource: String,
    pub revision: Revision,
    pub schema_changed_at: i64,
    pub config_changed_at: i64,
    pub definition: Definition,
}

/// Orders the states of a Table. One from a cluster and one from a process are not ordered: the later write wins.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Revision {
    /// The creation time keeps the order across the resource's deletion and re-creation.
    Cluster { created_at: i64, spec_version: i64 },
    /// For a process without a cluster: when it read the manifest.
    Process { read_at: i64 },
}

impl Revision {
    pub(super) fn is_after(self, other: Revision) -> bool {
        match (self, other) {
            (
                Revision::Cluster {
                    created_at,
                    spec_version,
                },
                Revision::Cluster {
                    created_at: then,
                    spec_version: was,
                },
            ) => (created_at, spec_version) > (then, was),
            (Revision::Process { read_at }, Revision::Process { read_at: then }) => read_at > then,
            _ => false,
        }
    }
}
