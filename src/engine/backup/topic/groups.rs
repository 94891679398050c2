//! Every consumer group's offsets, asked for once on behalf of all topics.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::archive::GroupOffsets;
use crate::error::{ErrorKind, Result};
use crate::kafka::{Admin, OWN_GROUP_PREFIX};
use crate::support::clock::Backoff;
use crate::support::cores::blocking;

/// For a coordinator that has just moved, and is loading its groups.
const LAST_PATIENCE: Duration = Duration::from_secs(5);
const ROUTINE_FRESHNESS: Duration = Duration::from_secs(30);

type ByTopic = Arc<BTreeMap<String, GroupOffsets>>;

/// Which earlier answer will do.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// A recent one. If Kafka refuses, there is a next time.
    Routine,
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
            Need::Routine => self.at.elapsed() < ROUTINE_FRESHNESS,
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
        let of_all = || {
            let mut groups = admin.groups()?;
            groups.retain(|group| !group.starts_with(OWN_GROUP_PREFIX));
            admin.group_offsets(&groups).map(Arc::new)
        };
        let offsets = ask(need, || async { blocking(of_all) }).await;
        *cached = Some(Answer {
            offsets: offsets.clone(),
            at: Instant::now(),
            asked_for: need,
        });
        offsets
    }
}

/// Kafka's listing leaves out the groups of a coordinator that is moving. So a saved group is forgotten only once its
/// coordinator, asked by name, has no offsets for it or hides it.
pub async fn with_unlisted<F: Future<Output = Result<GroupOffsets>>>(
    mut listed: GroupOffsets,
    saved: &GroupOffsets,
    need: Need,
    offsets_of: impl Fn(String) -> F,
) -> Result<GroupOffsets> {
    for group in saved.keys() {
        if !listed.contains_key(group) {
            match ask(need, || offsets_of(group.clone())).await {
                Err(error) if error.is(ErrorKind::BrokerRefused) => {}
                answer => listed.extend(answer?),
            }
        }
    }
    Ok(listed)
}

async fn ask<T, F: Future<Output = Result<T>>>(need: Need, request: impl Fn() -> F) -> Result<T> {
    let began = Instant::now();
    let may_retry = || need != Need::Routine && began.elapsed() < LAST_PATIENCE;
    let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(1));
    loop {
        match request().await {
            Err(error) if error.is_transient() && may_retry() => backoff.wait().await,
            answer => return answer,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use super::*;
    use crate::error::failure;

    fn at(groups: &[(&str, i64)]) -> GroupOffsets {
        let offsets = |(group, offset): &(&str, i64)| (group.to_string(), [(0, *offset)].into());
        groups.iter().map(offsets).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn only_its_coordinator_can_say_that_a_group_is_gone() {
        let saved = at(&[("listed", 1), ("moving", 1), ("deleted", 1), ("hidden", 1)]);
        let loading = std::sync::atomic::AtomicBool::new(true);
        let coordinator = |group: String| {
            ready(match group.as_str() {
                "moving" if loading.swap(false, std::sync::atomic::Ordering::Relaxed) => {
                    Err(failure!(BrokerUnavailable, "loading"))
                }
                "moving" => Ok(at(&[("moving", 3)])),
                "hidden" => Err(failure!(BrokerRefused, "not authorised")),
                _ => Ok(at(&[])),
            })
        };
        let listed = || at(&[("listed", 2)]);

        let found = with_unlisted(listed(), &saved, Need::AtStop, coordinator).await;
        assert_eq!(found.unwrap(), at(&[("listed", 2), ("moving", 3)]));

        let silent = |_| ready(Err(failure!(BrokerUnavailable, "no answer")));
        let found = with_unlisted(listed(), &saved, Need::AtStop, silent).await;
        assert!(found.is_err());
    }
}
