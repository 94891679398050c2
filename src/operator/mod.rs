//! The controllers. They create Jobs and fold the workers' reports into status, and never touch records, storage or
//! the values of Secrets.

mod access;
mod backup;
mod cache;
mod connections;
mod controller;
mod diagnosis;
mod job_spec;
mod jobs;
mod runs;
mod table;
mod tasks;

use std::sync::Arc;

use kube::Client;
use tokio_util::sync::CancellationToken;

use self::cache::Cache;
use crate::api::{Backup, EventHub, RefreshSegmentTask, Restore, SegmentPurgeTask, Storage, Table};
use crate::error::Result;

/// The field manager of all that the operator writes.
const MANAGER: &str = "segmentry-operator";

#[derive(clap::Args)]
pub struct Settings {
    /// The image of the Job pods
    #[arg(long, env = "SEGMENTRY_WORKER_IMAGE")]
    pub worker_image: String,
    /// Its pull policy
    #[arg(long, env = "SEGMENTRY_WORKER_IMAGE_PULL_POLICY", default_value = "IfNotPresent")]
    pub worker_image_pull_policy: String,
    /// Secrets for pulling it, which must be in each namespace that has Jobs
    #[arg(long, env = "SEGMENTRY_WORKER_IMAGE_PULL_SECRETS", value_delimiter = ',')]
    pub worker_image_pull_secrets: Vec<String>,
}

pub struct Operator {
    client: Client,
    settings: Settings,
    cache: Cache,
}

pub async fn run(settings: Settings, stop: CancellationToken) -> Result<()> {
    let client = Client::try_default().await?;
    let controlling = async {
        let operator = Arc::new(Operator { cache: Cache::start(&client).await, client, settings });
        tracing::info!("the controllers are running");
        futures::join!(
            controller::run::<EventHub>(operator.clone()),
            controller::run::<Storage>(operator.clone()),
            controller::run::<Backup>(operator.clone()),
            controller::run::<Table>(operator.clone()),
            controller::run::<RefreshSegmentTask>(operator.clone()),
            controller::run::<SegmentPurgeTask>(operator.clone()),
            controller::run::<Restore>(operator.clone()),
        );
    };
    // Every step is recorded before it is acted on, so the controllers can stop anywhere.
    stop.run_until_cancelled(controlling).await;
    Ok(())
}
