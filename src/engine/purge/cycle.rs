//! One cycle of a purge: list the requests, and take each batch as far as the step allows.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};

use super::batch::Batch;
use super::intake::RunLimits;
use super::settings::Requests;
use super::state::{Matched, Waiting};
use super::survey::{Survey, Todo};
use super::task::{Purge, Step};
use crate::archive::{FileVersion, RequestState};
use crate::engine::share::pods_for;
use crate::error::{At, Result};

/// What the batches of one cycle came to.
#[derive(Default)]
struct Outcome {
    worked: bool,
    waiting: BTreeSet<Waiting>,
    /// For a dry run: offsets, by table and segment. Two files may name one record.
    matched: BTreeMap<String, BTreeMap<u64, BTreeSet<i64>>>,
}

impl Purge {
    /// Gives how many pods should scan next, if it planned for more than one. If the state is then `waiting`, call it
    /// again later.
    pub async fn cycle(&self, step: Step) -> Result<Option<u32>> {
        let listing = self.list().await?;
        let mut survey = self.survey(&listing).await?;
        self.publish(&survey, BTreeSet::new());
        let keeps_books = !self.settings.dry_run && !matches!(step, Step::Scan(_));
        if keeps_books {
            survey.update_entries().await?;
            for uri in survey.withdraw_abandoned().await? {
                let version = FileVersion {
                    uri,
                    ..FileVersion::default()
                };
                self.fail(
                    &version,
                    "it was removed before it was processed; put it back".into(),
                );
            }
        }
        let pods = match step {
            Step::Plan { most_pods, .. } if keeps_books => self.pods(&survey, most_pods),
            _ => 1,
        };
        let outcome = self.work_through(&survey, step, pods).await?;
        if keeps_books {
            survey.close_failed(&self.state().failed).await?;
        }
        if outcome.worked {
            survey = self.survey(&listing).await?;
        }
        let matched = |(table, segments): (&String, &BTreeMap<u64, BTreeSet<i64>>)| {
            let matched = Matched {
                records: segments.values().map(|offsets| offsets.len() as u64).sum(),
                segments: segments.len() as u64,
                redacted_paths: self
                    .settings
                    .redactions
                    .get(table)
                    .cloned()
                    .unwrap_or_default(),
            };
            (table.clone(), matched)
        };
        self.change(|state| state.matched = outcome.matched.iter().map(matched).collect());
        self.publish(&survey, outcome.waiting);
        if keeps_books {
            self.delete_processed(&survey).await?;
        }
        Ok((pods > 1 && outcome.worked).then_some(pods))
    }

    /// For a task that is being deleted: as if none of its requests were there any more.
    pub async fn withdraw_all(&self) -> Result<()> {
        let survey = self.survey(&[]).await?;
        survey.update_entries().await?;
        survey.withdraw_abandoned().await.map(drop)
    }

    async fn work_through(&self, survey: &Survey, step: Step, pods: u32) -> Result<Outcome> {
        let mut queue = self.queue(survey, step).into_iter().peekable();
        let (mut outcome, mut limits) = (Outcome::default(), RunLimits::default());
        while queue.peek().is_some() {
            let requests = self.load_batch(survey, &mut queue, &mut limits).await?;
            let mut batch = Batch::open(self, survey, &requests).await?;
            if self.settings.dry_run {
                batch.dry_run().await?;
                for work in batch.tables {
                    let matched = outcome
                        .matched
                        .entry(work.target.name().into())
                        .or_default();
                    for (segment, hits) in work.matched {
                        matched.entry(segment).or_default().extend(hits.offsets);
                    }
                }
                continue;
            }
            outcome.worked |= !requests.is_empty();
            self.change(|state| {
                state
                    .processing
                    .extend(requests.values().map(|request| request.version.uri.clone()))
            });
            match step {
                _ if requests.is_empty() => {}
                _ if batch.tables.is_empty() => outcome.waiting.extend([Waiting::AnyTopic]),
                Step::Plan { .. } if pods > 1 => batch.plan(pods).await?,
                Step::Scan(share) => batch.erase(Some(share)).await?,
                Step::Plan { patience, .. } | Step::Complete { patience } => {
                    outcome.waiting.extend(batch.complete(patience).await?)
                }
            }
        }
        Ok(outcome)
    }

    fn pods(&self, survey: &Survey, most: u32) -> u32 {
        let scan_from = |todo: &Todo| {
            let goes_on = todo.entry.state.is_open() || todo.entry.state == RequestState::Processed;
            if goes_on && !self.reads_clock() {
                todo.entry.scanned_below
            } else {
                0
            }
        };
        let (mut segments, mut bytes) = (0.0, 0.0);
        for table in &survey.tables {
            let Some(from) = table.todo.values().map(scan_from).min() else {
                continue;
            };
            let share = 1.0 - from as f64 / table.head.segments.next_id().max(1) as f64;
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
