//! Every consumer group's offsets, asked for once on behalf of all topics.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::archive::GroupOffsets;
use crate::error::Result;
use crate::kafka::{Admin, OWN_GROUP_PREFIX};
use crate::support::clock::Backoff;
use crate::support::cores::blocking;

/// For a coordinator that has just moved, and is loading its groups.
const LAST_PATIENCE: Duration = Duration::from_secs(5);

type ByTopic = Arc<BTreeMap<String, GroupOffsets>>;

/// Which earlier answer will do.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// One younger than this. If Kafka refuses, there is a next time.
    Routine(Duration),
    /// One of a moment ago: a topic has reached its end.
    AtEnd,
    /// One that was asked for since the backup was told to stop.
    AtStop,
}

#[derive(Clone, Default)]
pub struct Groups(Arc<Mutex<Option<Answer>>>);

struct Answer {
    offsets: Result<ByTopic>,
    at: Instant,
    asked_for: Need,
}

impl Answer {
    fn meets(&self, need: Need) -> bool {
        match need {
            Need::Routine(freshness) => self.at.elapsed() < freshness,
            Need::AtEnd => self.at.elapsed() < Duration::from_secs(2),
            Need::AtStop => self.asked_for == Need::AtStop,
        }
    }
}

impl Groups {
    /// Asks Kafka, unless the last answer will do.
    pub async fn offsets(&self, admin: &dyn Admin, need: Need) -> Result<ByTopic> {
        let mut cached = self.0.lock().await;
        if let Some(answer) = cached.as_ref().filter(|answer| answer.meets(need)) {
            return answer.offsets.clone();
        }
        let offsets = ask(admin, need).await;
        *cached = Some(Answer {
            offsets: offsets.clone(),
            at: Instant::now(),
            asked_for: need,
        });
        offsets
    }
}

async fn ask(admin: &dyn Admin, need: Need) -> Result<ByTopic> {
    let began = Instant::now();
    let may_retry = || !matches!(need, Need::Routine(_)) && began.elapsed() < LAST_PATIENCE;
    let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(1));
    loop {
        match blocking(|| admin.group_offsets(&|group| !group.starts_with(OWN_GROUP_PREFIX))) {
            Err(error) if error.is_transient() && may_retry() => backoff.wait().await,
            answer => return answer.map(Arc::new),
        }
    }
}
