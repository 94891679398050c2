//! `segmentry operator`.

use std::net::SocketAddr;

use tokio_util::sync::CancellationToken;

use crate::error::Result;
use crate::operator::{Operator, Settings};

#[derive(clap::Args)]
pub struct OperatorCommand {
    #[command(flatten)]
    settings: Settings,
    /// Where to serve the REST API, the task page, metrics and health
    #[arg(long, env = "SEGMENTRY_LISTEN", default_value = "0.0.0.0:9000")]
    listen: SocketAddr,
}

impl OperatorCommand {
    pub async fn execute(self, stop: CancellationToken) -> Result<()> {
        let config = kube::Config::infer()
            .await
            .map_err(kube::Error::InferConfig)?;
        let operator = Operator::new(config.clone().try_into()?, self.settings);
        crate::web::start(self.listen, operator.clone(), config).await?;
        operator.run(&stop).await
    }
}
