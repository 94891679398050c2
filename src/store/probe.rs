//! Checks that a store honours conditional writes, on which every commit depends.

use futures::future::try_join_all;

use super::interface::Store;
use crate::error::{Result, failure};

const RACERS: usize = 4;

/// Asks a store until it has passed once.
#[derive(Default)]
pub struct Probe(tokio::sync::OnceCell<()>);

impl Probe {
    pub async fn check(&self, store: &(dyn Store + 'static)) -> Result<()> {
        self.0.get_or_try_init(|| probe(store)).await.copied()
    }
}

async fn probe(store: &(dyn Store + 'static)) -> Result<()> {
    let key = format!("~probe-{:016x}", fastrand::u64(..));
    let verdict = race(store, &key).await;
    if let Err(error) = store.destroy(&key).await {
        tracing::debug!("the probe object stays: {error}");
    }
    verdict
}

/// Some stores pass a test in sequence, yet let concurrent writers all win.
async fn race(store: &dyn Store, key: &str) -> Result<()> {
    let mut expected: Option<String> = None;
    for round in ["create", "replace"] {
        let attempt =
            |racer| store.swap(key, format!("{round} {racer}").into(), expected.as_deref());
        let winners = try_join_all((0..RACERS).map(attempt))
            .await?
            .into_iter()
            .flatten()
            .count();
        let current = store.get(key).await?.map(|object| object.tag);
        if current.is_none() || current == expected {
            return Err(failure!(
                StorageUnavailable,
                "{} accepted none of {RACERS} writes",
                store.uri("")
            ));
        }
        if winners > 1 || attempt(RACERS).await?.is_some() {
            return Err(failure!(
                StorageRefused,
                "{} does not honour conditional writes (If-Match and If-None-Match), so commits could be lost; \
                 use a store that does",
                store.uri("")
            ));
        }
        expected = current;
    }
    Ok(())
}
