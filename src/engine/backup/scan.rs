//! What one look at Kafka showed of a topic.

use std::collections::BTreeMap;

use tokio::time::Instant;

use crate::archive::{Generation, TopicIdentity};
use crate::error::Result;
use crate::kafka::{Admin, TopicInfo};

#[derive(Clone, Copy, Debug)]
pub struct Offsets {
    pub earliest: i64,
    pub high_watermark: i64,
    pub last_stable: i64,
}

#[derive(Debug)]
pub struct TopicScan {
    /// All of it was true at some time after this.
    pub at: Instant,
    pub cluster_id: String,
    /// None if the topic does not exist.
    pub info: Option<TopicInfo>,
    /// For this worker's partitions that have a leader.
    pub offsets: BTreeMap<i32, Offsets>,
}

impl TopicScan {
    pub fn identity(&self) -> Option<TopicIdentity> {
        let topic_id = self.info.as_ref()?.id.clone();
        Some(TopicIdentity {
            cluster_id: self.cluster_id.clone(),
            topic_id,
        })
    }

    /// Whether the topic exists, and is the one that this generation holds.
    pub fn shows(&self, generation: &Generation) -> bool {
        self.info
            .as_ref()
            .is_some_and(|info| generation.has_topic_id(&info.id))
    }
}

/// Whether the topic is this generation's now. It vouches for what was asked by the topic's name before.
pub fn is_still(admin: &dyn Admin, topic: &str, generation: &Generation) -> Result<bool> {
    let found = admin.describe(&[topic.to_owned()])?.remove(topic);
    let info = found.transpose()?.flatten();
    Ok(info.is_some_and(|info| generation.has_topic_id(&info.id)))
}
