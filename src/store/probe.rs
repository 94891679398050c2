//! Checks that a store honours conditional writes, on which every commit depends.

use bytes::Bytes;
use futures::future::try_join_all;

use super::interface::{Store, Version};
use crate::error::{Result, failure};

const RACERS: usize = 4;

const PREFIX: &str = "~probe-";
/// Another process may take a probe's object for a leftover. It first deletes the object with this ending, which tells
/// the probe that its race proves nothing.
const WITNESS: &str = ".witness";
const TRIES: usize = 4;

/// Asks a store until it has passed once.
#[derive(Default)]
pub struct Probe(tokio::sync::OnceCell<Versioning>);

enum Versioning {
    /// With the id, if any, under which the store lists an object's only version.
    Off {
        id: Option<String>,
    },
    OnOrUnknown,
}

enum Verdict {
    Passed,
    NoWinner,
    ConditionsIgnored,
    Disturbed,
}

impl Probe {
    pub async fn check(&self, store: &(dyn Store + 'static)) -> Result<()> {
        self.0.get_or_try_init(|| probe(store)).await.map(drop)
    }

    /// All that there is of an object, if the store is known to keep no other versions. That saves a listing.
    pub fn only_version(&self, key: &str) -> Option<Version> {
        let Versioning::Off { id } = self.0.get()? else {
            return None;
        };
        Some(Version {
            key: key.into(),
            id: id.clone(),
            latest: true,
        })
    }
}

async fn probe(store: &dyn Store) -> Result<Versioning> {
    let keys = [(); TRIES].map(|()| format!("{PREFIX}{:016x}", fastrand::u64(..)));
    let (earlier, mut verdict) =
        futures::join!(store.versions(PREFIX), witnessed_race(store, &keys[0]));
    for key in &keys[1..] {
        if matches!(verdict, Ok(Verdict::Disturbed)) {
            verdict = witnessed_race(store, key).await;
        }
    }
    let mut found = store.versions(PREFIX).await.unwrap_or_default();
    let versioning = match &Vec::from_iter(found.iter().filter(|version| version.key == keys[0]))[..]
    {
        [only] if only.id.as_ref().is_none_or(|id| id == "null") => Versioning::Off {
            id: only.id.clone(),
        },
        _ => Versioning::OnOrUnknown,
    };
    // What has outlasted this whole probe was left by a process that was killed.
    let earlier = earlier.unwrap_or_default();
    found.retain(|version| {
        keys.iter().any(|key| version.key.starts_with(key)) || earlier.contains(version)
    });
    let (witnesses, others): (Vec<_>, Vec<_>) = found
        .into_iter()
        .partition(|version| version.key.ends_with(WITNESS));
    if let Err(error) = async {
        store.delete_many(&witnesses).await?;
        store.delete_many(&others).await
    }
    .await
    {
        tracing::debug!("the probe object stays: {error}");
    }
    match verdict? {
        Verdict::Passed => Ok(versioning),
        Verdict::NoWinner | Verdict::Disturbed => Err(failure!(
            StorageUnavailable,
            "{} accepted none of {RACERS} writes",
            store.uri("")
        )),
        Verdict::ConditionsIgnored => Err(failure!(
            StorageRefused,
            "{} does not honour conditional writes (If-Match and If-None-Match), so commits could be lost; \
             use a store that does",
            store.uri("")
        )),
    }
}

async fn witnessed_race(store: &dyn Store, key: &str) -> Result<Verdict> {
    let witness = format!("{key}{WITNESS}");
    store.put(&witness, Bytes::new()).await?;
    Ok(match race(store, key).await? {
        Verdict::Passed => Verdict::Passed,
        _ if store.get(&witness).await?.is_none() => Verdict::Disturbed,
        failed => failed,
    })
}

/// Some stores pass a test in sequence, yet let concurrent writers all win.
async fn race(store: &dyn Store, key: &str) -> Result<Verdict> {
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
            return Ok(Verdict::NoWinner);
        }
        if winners > 1 || attempt(RACERS).await?.is_some() {
            return Ok(Verdict::ConditionsIgnored);
        }
        expected = current;
    }
    Ok(Verdict::Passed)
}
