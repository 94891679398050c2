//! `segmentry trigger`: starts a run now.

use std::time::Duration;

use kube::api::{Patch, PatchParams};

use super::cluster::{Connection, ResourceName, api};
use super::output::{print, progress};
use crate::api::{PastRun, Phase, ResourceView, Role, role_of, trigger_patch};
use crate::error::{Result, failure, invalid};

const POLL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Trigger {
    /// A task or a Table, such as `purge/gdpr` or `refresh/users`
    #[arg(value_name = "KIND/NAME", value_parser = ResourceName::parse)]
    resource: ResourceName,
    #[command(flatten)]
    connection: Connection,
    /// Wait for the run to end, and exit 1 if it fails
    #[arg(long)]
    wait: bool,
}

impl Trigger {
    pub async fn execute(self) -> Result<()> {
        let named = &self.resource;
        if !matches!(
            role_of(&named.kind),
            Some(Role::Definition | Role::RepeatedTask)
        ) {
            return Err(invalid!(
                "{named} cannot be triggered; only a task or a Table can"
            ));
        }
        let (client, (patch, _)) = (self.connection.connect().await?, trigger_patch());
        let patched = match api(&client, &named.kind)?
            .patch(&named.name, &PatchParams::default(), &Patch::Merge(patch))
            .await
        {
            Err(kube::Error::Api(refusal)) if refusal.code == 404 => {
                return Err(named.missing(&client));
            }
            patched => patched?,
        };
        print(format_args!("{named} triggered"))?;
        if !self.wait {
            return Ok(());
        }
        // Any run that starts after the patch answers it, even if another trigger has overwritten this one.
        let earlier: Vec<_> = ResourceView::new(&named.kind, &patched)
            .runs()
            .map(|run| run.id.clone())
            .collect();
        let bar = progress("{spinner} {elapsed} {wide_msg}");
        loop {
            tokio::time::sleep(POLL).await;
            let object = named.get(&client).await?;
            let status = ResourceView::new(&named.kind, &object).status;
            if let Some(PastRun { run, summary }) = status
                .recent_runs
                .iter()
                .find(|past| !earlier.contains(&past.run.id))
            {
                drop(bar);
                return match &run.failure {
                    Some(failure) => {
                        Err(failure!(Environment, "{named} failed: {}", failure.message))
                    }
                    None => print(format_args!("{named} succeeded: {summary}")),
                };
            }
            let blocked = status
                .run
                .as_ref()
                .and_then(|run| run.failure.as_ref())
                .is_none_or(|last| last.message != status.message);
            if status.phase == Phase::Failed && blocked {
                return Err(failure!(
                    Environment,
                    "{named} cannot run: {}",
                    status.message
                ));
            }
            bar.set_message(status.message);
        }
    }
}
