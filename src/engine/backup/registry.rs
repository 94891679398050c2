//! Keeps a copy of the schema registry in the archive. A failure holds no record up, and is only reported.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::context::BackupContext;
use super::monitor::News;
use crate::archive::registry_name;
use crate::error::{At, Result};
use crate::kafka::{Registry, RegistryContents};
use crate::support::cores::blocking;

/// For the list of subjects, which is one request.
const POLL_INTERVAL: Duration = Duration::from_secs(30);
/// For every subject, at four requests each.
const PASS_INTERVAL: Duration = Duration::from_secs(600);
const SHORTEST_REST: Duration = Duration::from_secs(3);
/// A backup that is ending waits no longer for it.
const LAST_PATIENCE: Duration = Duration::from_secs(15);

pub struct RegistryCopier {
    shared: Arc<BackupContext>,
    registry: Registry,
    /// As of the latest pass that succeeded.
    subjects: Option<BTreeSet<String>>,
    next_pass: Instant,
}

impl RegistryCopier {
    /// One worker does it for all.
    pub fn new(shared: &Arc<BackupContext>) -> Option<RegistryCopier> {
        let registry = shared
            .settings
            .registry
            .clone()
            .filter(|_| shared.settings.worker.index == 0)?;
        Some(RegistryCopier {
            shared: shared.clone(),
            registry,
            subjects: None,
            next_pass: Instant::now(),
        })
    }

    pub async fn follow(mut self) {
        loop {
            self.poll().await;
            sleep(SHORTEST_REST).await;
            let news = self.shared.new_schema.notified();
            if timeout(POLL_INTERVAL, news).await.is_ok() {
                self.next_pass = Instant::now();
            }
        }
    }

    /// When the backup ends, so that the copy has all that its records use.
    pub async fn finish(mut self) {
        let shared = self.shared.clone();
        let pass = tokio::spawn(async move { self.poll().await });
        if shared.settings.follows() {
            timeout(LAST_PATIENCE, pass).await.ok();
        } else {
            pass.await.ok();
        }
    }

    async fn poll(&mut self) {
        // Which cluster the registry goes with cannot be told then.
        if self.shared.control.in_outage.load(Ordering::Relaxed) {
            return;
        }

        let outcome = self.copy().await.at("the schema registry is not saved");
        self.shared
            .monitor
            .tell(News::RegistryUnsaved(outcome.err()));
    }

    async fn copy(&mut self) -> Result<()> {
        let subjects = blocking(|| self.registry.subjects())?;
        if self.subjects.as_ref() != Some(&subjects) || self.next_pass <= Instant::now() {
            self.subjects = None;
            let cluster = blocking(|| self.shared.admin.list())?.cluster_id;
            self.save(&subjects, &cluster).await?;
            self.name_in_tables(&cluster).await?;
            (self.subjects, self.next_pass) = (Some(subjects), Instant::now() + PASS_INTERVAL);
        }
        Ok(())
    }

    async fn save(&self, subjects: &BTreeSet<String>, cluster: &str) -> Result<()> {
        let (archive, identity) = (&self.shared.archive, &self.shared.settings.identity);
        let name = registry_name(&identity.name, cluster);
        let stored = archive.stored_registry(&name).await?;
        let mut contents = match (&stored.contents, &identity.take_over_from) {
            (None, Some(earlier)) => {
                archive
                    .stored_registry(&registry_name(earlier, cluster))
                    .await?
                    .contents
            }
            (own, _) => own.clone(),
        }
        .unwrap_or_default();
        let mut now = RegistryContents {
            compatibility: blocking(|| self.registry.compatibility(None))?,
            ..RegistryContents::default()
        };
        for name in subjects {
            let subject = blocking(|| self.registry.subject(name, contents.subjects.get(name)))?;
            now.subjects.insert(name.clone(), subject);
            tokio::task::yield_now().await;
        }
        contents.update(now);
        if stored.contents.as_ref() == Some(&contents) {
            return Ok(());
        }
        archive.save_registry(&name, &stored, &contents).await
    }

    async fn name_in_tables(&self, cluster: &str) -> Result<()> {
        let (archive, settings) = (&self.shared.archive, &self.shared.settings);
        for name in archive.folders().await? {
            if settings.selection.chooses(&name) {
                archive
                    .table(&name)?
                    .name_registry(&settings.identity, cluster)
                    .await?;
            }
        }
        Ok(())
    }
}
