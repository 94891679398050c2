//! One cycle of a purge: list the requests, and take each batch as far as the step allows.

use std::collections::{BTreeSet, HashSet};

use futures::{StreamExt, TryStreamExt, stream};

use super::batch::Batch;
use super::intake::RunLimits;
use super::settings::Requests;
use super::survey::Survey;
use super::task::{Purge, Step};
use crate::archive::FileVersion;
use crate::engine::share::pods_for;
use crate::error::{At, Result};

impl Purge {
    /// Gives how many pods should scan next, if it planned for more than one. If the state then has tables `waiting`,
    /// call it again later.
    pub async fn cycle(&self, step: Step) -> Result<Option<u32>> {
        let listing = self.list().await?;
        let survey = self.survey(&listing).await?;
        self.publish(&survey, true);
        if matches!(step, Step::Plan { .. } | Step::Complete { .. }) {
            for uri in survey.close_abandoned().await? {
                self.fail(
                    &FileVersion {
                        uri,
                        ..FileVersion::default()
                    },
                    "it was removed before it was processed; put it back".into(),
                );
            }
        }
        let pods = if let Step::Plan { most_pods, .. } = step {
            self.pods(&survey, most_pods)
        } else {
            1
        };
        let mut queue = self.queue(&survey, step).into_iter().peekable();
        let (mut waiting, mut matched, mut limits, mut worked) =
            (BTreeSet::new(), HashSet::new(), RunLimits::default(), false);
        while queue.peek().is_some() {
            let requests = self.load_batch(&survey, &mut queue, &mut limits).await?;
            let mut batch = Batch {
                purge: self,
                survey: &survey,
                requests: &requests,
                observed: Default::default(),
            };
            if let Step::DryRun = step {
                batch.dry_run(&mut matched).await?;
                continue;
            }
            let mut tables = batch.open().await?;
            worked |= !requests.is_empty();
            self.change(|state| {
                state
                    .processing
                    .extend(requests.values().map(|request| request.version.uri.clone()))
            });
            match step {
                _ if requests.is_empty() => {}
                _ if tables.is_empty() => waiting.extend([String::new()]),
                Step::Plan { .. } if pods > 1 => batch.plan(&mut tables, pods).await?,
                Step::Scan(share) => batch.erase(&mut tables, Some(share)).await?,
                Step::Plan { patience, .. } | Step::Complete { patience } => {
                    waiting.extend(batch.complete(&mut tables, patience).await?)
                }
                Step::DryRun => {}
            }
        }
        if matches!(step, Step::Plan { .. } | Step::Complete { .. }) {
            survey.close_failed(&self.state().failed).await?;
        }
        let survey = if worked {
            self.survey(&listing).await?
        } else {
            survey
        };
        let segments = matched
            .iter()
            .map(|(table, segment, _)| (table, segment))
            .collect::<HashSet<_>>()
            .len();
        self.publish(&survey, waiting.is_empty());
        self.change(|state| {
            (state.waiting, state.matched) = (
                waiting.into_iter().collect(),
                (matched.len() as u64, segments as u64),
            )
        });
        if matches!(step, Step::Plan { .. } | Step::Complete { .. }) {
            self.delete_processed(&survey).await?;
        }
        Ok((pods > 1 && worked).then_some(pods))
    }

    fn pods(&self, survey: &Survey, most: u32) -> u32 {
        let (mut segments, mut bytes) = (0.0, 0.0);
        for table in survey.tables.iter().filter(|table| !table.todo.is_empty()) {
            let share = 1.0 - table.scan_from as f64 / table.head.segments.next_id().max(1) as f64;
            segments += share * table.head.segment_count() as f64;
            bytes += share * table.head.bytes as f64;
        }
        pods_for(segments as u64, bytes as u64, most)
    }

    async fn delete_processed(&self, survey: &Survey) -> Result<()> {
        let (Requests::Files(directory), true) =
            (&self.settings.requests, self.settings.delete_processed)
        else {
            return Ok(());
        };
        let processed = survey
            .files
            .iter()
            .filter(|file| !file.outstanding)
            .filter_map(|file| file.file.as_ref());
        let deletions: Vec<_> = processed
            .map(|file| directory.store.delete_listed(&file.entry))
            .collect();
        stream::iter(deletions)
            .buffer_unordered(16)
            .try_collect()
            .await
            .at("deleteProcessedFiles")
    }
}
