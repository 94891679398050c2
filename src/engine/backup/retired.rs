//! Applies retention to the Backup's tables whose topics it no longer chooses.

use std::sync::Arc;

use super::context::BackupContext;
use super::monitor::News;
use crate::archive::Sweeper;
use crate::engine::retention::{self, Retention};
use crate::error::Result;

/// Ends after one round unless the backup follows its topics. A failure holds no record up, and is only reported.
pub async fn tend(shared: Arc<BackupContext>) {
    let settings = &shared.settings;
    let policies = settings
        .overrides
        .iter()
        .map(|(_, policy)| policy)
        .chain([&settings.policy]);
    let interval = policies
        .filter_map(|policy| policy.retention)
        .map(Retention::interval)
        .min();
    let Some(interval) = interval.filter(|_| settings.worker.index == 0) else {
        return;
    };
    loop {
        let (names, mut refusals) = match shared.archive.folders().await {
            Ok(names) => (names, Vec::new()),
            Err(error) => (Vec::new(), vec![error]),
        };
        for name in names
            .iter()
            .filter(|name| !settings.selection.chooses(name))
        {
            refusals.extend(expire(&shared, name).await.err());
        }
        refusals.retain(|error| !error.is_transient());
        shared.monitor.tell(News::RetiredTopics(refusals));
        if !settings.follows() {
            return;
        }
        tokio::time::sleep(interval).await;
    }
}

async fn expire(shared: &BackupContext, name: &str) -> Result<()> {
    let (settings, table) = (&shared.settings, shared.archive.table(name)?);
    let Some(retention) = settings.policy_of(name).retention else {
        return Ok(());
    };
    // A head that cannot be read may well be another Backup's.
    let is_own = table.head().await.is_ok_and(|head| {
        head.is_some_and(|head| head.owner == Some(settings.identity.as_owner()))
    });
    if is_own && retention::expire(&table, retention).await? > 0 {
        Sweeper::default().finish(&table).await?;
    }
    Ok(())
}
