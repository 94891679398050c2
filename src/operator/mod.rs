#[derive(clap::Args)]
pub struct Settings {}
pub async fn run(_: Settings, _: tokio_util::sync::CancellationToken) -> crate::error::Result<()> {
    Ok(())
}
