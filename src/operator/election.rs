//! Leader election. Two leaders for a moment do no harm: a status is written only over the version that was read, and
//! Job names follow from it.

use std::future::Future;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kube::Client;
use kube_lease_manager::LeaseManagerBuilder;
use tokio_util::sync::CancellationToken;

use crate::error::{Result, causes, failure};

const LEASE_SECONDS: u64 = 15;
/// It is renewed when this much of it is left.
const RENEW_WITH_SECONDS_LEFT: u64 = 10;
const RELEASE_PATIENCE: Duration = Duration::from_secs(5);

/// Runs `lead` whenever this replica holds the lease, until `stop`. Clears `leading` whenever it does not.
pub async fn take_turns<F: Future>(
    client: &Client,
    lease: &str,
    identity: &str,
    stop: &CancellationToken,
    leading: &AtomicBool,
    lead: impl Fn() -> F,
) -> Result<()> {
    let manager = LeaseManagerBuilder::new(client.clone(), lease)
        .with_namespace(client.default_namespace())
        .with_identity(identity)
        .with_duration(LEASE_SECONDS)
        .with_grace(RENEW_WITH_SECONDS_LEFT);
    let manager = manager
        .build()
        .await
        .map_err(|error| failure!(Environment, "Lease `{lease}`: {}", causes(&error)))?;
    let (mut holds, renewing) = manager.watch().await;
    let turns = async {
        while holds.wait_for(|holds| *holds).await.is_ok() {
            tokio::select! {
                _ = lead() => {}
                _ = holds.wait_for(|holds| !holds) => tracing::warn!("another replica now leads"),
            }
            leading.store(false, Ordering::Relaxed);
        }
    };
    let ended = stop.run_until_cancelled(turns).await;
    // Letting go of the receiver releases the lease.
    drop(holds);
    tokio::time::timeout(RELEASE_PATIENCE, renewing).await.ok();
    ended.map_or(Ok(()), |()| {
        Err(failure!(
            Environment,
            "the election through Lease `{lease}` broke off"
        ))
    })
}
