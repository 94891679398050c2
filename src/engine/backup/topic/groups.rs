//! Every consumer group's offsets, asked for once on behalf of all topics.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::archive::GroupOffsets;
use crate::error::Result;
use crate::kafka::{Admin, OWN_GROUP_PREFIX};
use crate::support::cores::blocking;

type ByTopic = Arc<BTreeMap<String, GroupOffsets>>;

#[derive(Clone, Default)]
pub struct Groups(Arc<Mutex<Option<Answer>>>);

struct Answer {
    offsets: Result<ByTopic>,
    at: Instant,
}

impl Groups {
    /// Asks Kafka, unless the last answer is younger than `freshness`.
    pub async fn offsets(&self, admin: &dyn Admin, freshness: Duration) -> Result<ByTopic> {
        let mut cached = self.0.lock().await;
        cached.take_if(|answer| answer.at.elapsed() >= freshness);
        let ask = || {
            let offsets =
                blocking(|| admin.group_offsets(&|group| !group.starts_with(OWN_GROUP_PREFIX)));
            Answer {
                offsets: offsets.map(Arc::new),
                at: Instant::now(),
            }
        };
        cached.get_or_insert_with(ask).offsets.clone()
    }
}
