//! Runs a controller for each kind, for as long as this replica leads.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::FutureExt;
use futures::future::join_all;
use tokio_util::sync::CancellationToken;

use super::replica::Operator;
use super::settings::Settings;
use super::{controller, election};
use crate::api::{all_kinds, for_kind};
use crate::error::Result;

impl Operator {
    /// Every step is recorded before it is acted on, so the controllers can stop anywhere.
    pub async fn run(self: &Arc<Self>, stop: &CancellationToken) -> Result<()> {
        let Settings {
            lease: Some(lease),
            identity: Some(identity),
            ..
        } = &self.settings
        else {
            stop.run_until_cancelled(self.control()).await;
            return Ok(());
        };
        election::take_turns(&self.client, lease, identity, stop, &self.leading, || {
            self.control()
        })
        .await
    }

    async fn control(self: &Arc<Self>) {
        self.leading.store(true, Ordering::Relaxed);
        self.cache.wait_until_ready().await;
        tracing::info!("the controllers are running");
        let mut controllers = Vec::new();
        for scope in &self.scopes {
            for kind in all_kinds() {
                controllers
                    .extend(for_kind!(kind, K => controller::run::<K>(self, scope).boxed_local()));
            }
        }
        join_all(controllers).await;
    }
}
