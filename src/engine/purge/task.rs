//! A run of a purge task: what it was given, and what it shows of itself.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::settings::{Requests, RunInfo, Settings};
use super::state::PurgeState;
use super::target::{Effect, Target};
use crate::archive::{Archive, FileVersion, Head};
use crate::engine::share::Share;
use crate::error::Result;
use crate::store::Spool;

/// What one call of [`Purge::cycle`] is to do.
#[derive(Clone, Copy)]
pub enum Step {
    /// Take the files on, and divide the scan if it is worth more than one pod. Otherwise, like `Complete`.
    Plan { most_pods: u32, patience: Duration },
    /// One pod's part of the planned scan.
    Scan(Share),
    /// All that is left, waiting this long for the backups.
    Complete { patience: Duration },
}

pub struct Purge {
    pub(super) archive: Archive,
    pub(super) settings: Settings,
    pub(super) run: Arc<RunInfo>,
    pub(super) spool: Arc<Spool>,
    /// Whether some record has each of these names.
    pub(super) checked_fields: tokio::sync::Mutex<BTreeMap<String, bool>>,
    state: Mutex<PurgeState>,
    report: Box<dyn Fn(&PurgeState) + Send + Sync>,
}

impl Purge {
    pub fn new(
        archive: Archive,
        settings: Settings,
        run: RunInfo,
        report: Box<dyn Fn(&PurgeState) + Send + Sync>,
    ) -> Result<Purge> {
        Ok(Purge {
            state: Mutex::new(PurgeState {
                dry_run: settings.dry_run,
                ..PurgeState::default()
            }),
            archive,
            settings,
            run: run.into(),
            spool: Spool::new()?,
            checked_fields: Default::default(),
            report,
        })
    }

    pub(super) fn reads_clock(&self) -> bool {
        matches!(&self.settings.requests, Requests::Predicate { parsed, .. } if parsed.reads_clock)
    }

    pub(super) fn effect(&self) -> Effect {
        if self.settings.dry_run {
            Effect::DryRun
        } else {
            Effect::Erase
        }
    }

    pub fn state(&self) -> PurgeState {
        self.state
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut PurgeState)) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut state);
        (self.report)(&state);
    }

    pub(super) fn fail(&self, version: &FileVersion, reason: String) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.processing.remove(&version.uri);
        state.failed.insert(version.clone(), reason);
    }

    pub(super) fn note_tally(&self, target: &Target, head: &Head) {
        let tally = head.tally(&target.task_run());
        self.change(|state| {
            let known = state.tallies.entry(target.table.name.clone()).or_default();
            if tally.purged + tally.redacted > known.purged + known.redacted {
                state.records_purged += tally.purged.saturating_sub(known.purged);
                state.records_redacted += tally.redacted.saturating_sub(known.redacted);
                *known = tally;
            }
        });
    }
}
