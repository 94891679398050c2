//! What a backup is asked to do.

use std::sync::Arc;
use std::time::Duration;

use crate::archive::{BackupIdentity, OnRecreated, Tenure};
use crate::engine::retention::Retention;
use crate::engine::selection::Selection;
use crate::engine::share::Share;
use crate::kafka::{Cluster, Registry};
use crate::table::Codec;

/// How long a backup that is to end by itself waits for Kafka or the store.
pub const PATIENCE: Duration = Duration::from_secs(9);

#[derive(Clone)]
pub struct Settings {
    pub identity: BackupIdentity,
    pub kafka: Arc<dyn Cluster>,
    pub registry: Option<Registry>,
    pub selection: Selection,
    pub policy: Policy,
    /// The first that chooses a topic holds for it.
    pub overrides: Vec<(Selection, Policy)>,
    pub spool_limit: u64,
    pub on_recreated: OnRecreated,
    pub worker: Share,
    pub tenure: Tenure,
}

/// How a topic is cut into segments, and how long those stay.
#[derive(Clone, Copy)]
pub struct Policy {
    pub segment_size: u64,
    pub segment_timeout: Duration,
    pub codec: Codec,
    pub retention: Option<Retention>,
}

impl Settings {
    pub fn policy_of(&self, topic: &str) -> Policy {
        self.overrides
            .iter()
            .find(|(selection, _)| selection.chooses(topic))
            .map_or(self.policy, |(_, policy)| *policy)
    }

    pub(super) fn follows(&self) -> bool {
        self.tenure == Tenure::UntilStopped
    }

    /// Consecutive partitions go to consecutive workers, from a start that differs by topic.
    pub(super) fn is_mine(&self, topic: &str, partition: i32) -> bool {
        self.worker.contains(
            u64::from(crc32fast::hash(topic.as_bytes())) + partition.unsigned_abs() as u64,
        )
    }
}
