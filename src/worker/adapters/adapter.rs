//! What a kind must provide to be run in a pod or under `segmentry run`.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{SetOnce, watch};
use tokio_util::sync::CancellationToken;

use crate::api::{
    Cause, LIST_LIMIT, Outcome, Progress, Report, Role, Run, Status, TableSnapshot, Workload,
    time_of,
};
use crate::archive::{Archive, Head, columns_awaiting_refresh};
use crate::engine::{Share, publisher};
use crate::error::{Error, Result};
use crate::store;
use crate::worker::resolve::{ArchiveSite, Catalog, Resolver};

/// The reason that a task gives while a Backup has yet to commit what it needs.
pub const WAITING_FOR_BACKUP: &str = "WaitingForBackup";

pub const DELETION: &str = "deletion";

pub trait Adapter: Workload {
    /// The resource with all that it refers to, checked and ready to run.
    type Resolved: Send + Sync;

    /// Reads no storage and contacts no server, so the operator validates with it too.
    fn resolve(&self, resolver: &Resolver) -> Result<Self::Resolved>;

    /// Unless it sets another outcome in the report, returning means done.
    fn work(
        resolved: Self::Resolved,
        context: &WorkerContext<Self::Progress>,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Whether deleting it now would leave work open in the archive. It then has a last run, triggered by [`DELETION`].
    fn has_open_work(&self, _progress: &Self::Progress) -> bool {
        false
    }

    /// Whether it leaves the archive as it is.
    fn only_reads(&self) -> bool {
        false
    }

    /// Adds to a worker's report what only a look at the other resources can tell.
    fn review(&self, _catalog: &Catalog, _report: &mut Report<Self::Progress>) {}

    /// Brings the figures that change between its runs up to date. Gives whether it has any.
    fn observe(&self, _catalog: &Catalog, _status: &mut Status<Self::Progress>) -> bool {
        false
    }

    /// The Backups that it means by [`WAITING_FOR_BACKUP`]. Where none is running, the host runs them.
    fn awaited_backups(_resolved: &Self::Resolved) -> Vec<String> {
        Vec::new()
    }
}

/// Where a worker runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Host {
    /// It may ask for more pods, and is tried again after a transient error.
    Pod,
    /// Under `segmentry run --follow`.
    Following,
    /// Under `segmentry run`, where it must end without waiting for anything else.
    Once,
}

/// The circumstances of one worker.
pub struct WorkerContext<P> {
    pub run: Run,
    pub share: Share,
    pub host: Host,
    pub stop: CancellationToken,
    pub report: Reporter<P>,
    /// The one that it writes to, once it has opened it.
    pub archive: Arc<SetOnce<Archive>>,
}

#[derive(Clone)]
pub struct Reporter<P>(Arc<watch::Sender<Report<P>>>);

impl<P: Clone + PartialEq> Reporter<P> {
    pub fn new(first: Report<P>) -> Reporter<P> {
        Reporter(watch::Sender::new(first).into())
    }

    /// Wakes the report's readers only if it changed, so that an idle worker writes nothing.
    pub fn tell(&self, change: impl FnOnce(&mut Report<P>)) {
        self.0.send_if_modified(|report| {
            let before = report.clone();
            change(report);
            *report != before
        });
    }

    pub fn latest(&self) -> Report<P> {
        self.0.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Report<P>> {
        self.0.subscribe()
    }
}

impl<P> WorkerContext<P> {
    /// For a worker that writes. The tables that it looks at are then published.
    pub async fn open(&self, site: &ArchiveSite) -> Result<Archive> {
        if !self.archive.initialized() {
            self.archive.set(site.open().await?).ok();
        }
        Ok(self.archive.wait().await.clone())
    }

    /// How long its report's lists may be. Every worker sees the same tables and files, so one lists them for all.
    pub fn list_limit(&self) -> usize {
        if self.share.index == 0 { LIST_LIMIT } else { 0 }
    }
}

/// Does the work, and leaves its outcome in the report. Gives an error only if trying again may help.
pub async fn perform<W: Adapter>(
    resolved: Result<W::Resolved>,
    context: &WorkerContext<W::Progress>,
) -> Result<()> {
    let done = match resolved {
        Ok(resolved) => {
            let work = publishing(W::work(resolved, context), context);
            // A Backup's only worker has nobody to tell.
            let is_heard = W::ROLE != Role::Stream || context.share.of > 1;
            reporting_retries(signalling(work, context, is_heard), &context.report).await
        }
        Err(error) => Err(error),
    };
    context.report.tell(|report| match &done {
        Ok(()) if report.outcome == Outcome::Working => report.set_outcome(Outcome::Done),
        Ok(()) => {}
        Err(error) if error.is_transient() && context.host == Host::Pod => {
            report.wait(Cause::of(error))
        }
        Err(error) => report.fail(Cause::of(error)),
    });
    done.or_else(|error| {
        if error.is_transient() {
            Err(error)
        } else {
            Ok(())
        }
    })
}

/// The work is not done until what it has committed is published.
async fn publishing<P: Progress>(
    work: impl Future<Output = Result<()>>,
    context: &WorkerContext<P>,
) -> Result<()> {
    /// A pod that is told to stop has half a minute, and the next one publishes what it could not.
    const PATIENCE_AFTER_FAILURE: Duration = Duration::from_secs(10);
    let (archive, report, ended) = (
        context.archive.clone(),
        context.report.clone(),
        CancellationToken::new(),
    );
    let end = ended.clone().drop_guard();
    // A task of its own, since the work may block its thread for a while.
    let mut publisher = tokio::spawn(async move {
        ended.run_until_cancelled(archive.wait()).await;
        let tell = |error: Option<&Error>| {
            report.tell(|report| report.publishing_trouble = error.map(Error::to_string))
        };
        match archive.get() {
            Some(archive) => publisher::follow(archive, &ended, &tell).await,
            None => Ok(()),
        }
    });
    let done = work.await;
    drop(end);
    if done.is_ok() && !context.stop.is_cancelled() {
        return publisher.await?;
    }
    let published = tokio::time::timeout(PATIENCE_AFTER_FAILURE, &mut publisher).await;
    publisher.abort();
    done?;
    published.map_err(|_| Error::interrupted())??
}

/// Tells a running Backup which tables the work has changed.
async fn signalling<P>(
    work: impl Future<Output = Result<()>>,
    context: &WorkerContext<P>,
    is_heard: bool,
) -> Result<()> {
    const INTERVAL: Duration = Duration::from_secs(1);
    const PATIENCE: Duration = Duration::from_secs(2);
    if !is_heard {
        return work.await;
    }
    let (archive, ended) = (context.archive.clone(), CancellationToken::new());
    let end = ended.clone().drop_guard();
    let telling = tokio::spawn(async move {
        loop {
            let is_last = ended
                .run_until_cancelled(tokio::time::sleep(INTERVAL))
                .await
                .is_none();
            if let Some(archive) = archive.get()
                && let Err(error) = archive.signal.tell().await
            {
                tracing::warn!("a Backup of many topics will be slow to notice this work: {error}");
            }
            if is_last {
                return;
            }
        }
    });
    let done = work.await;
    drop(end);
    tokio::time::timeout(PATIENCE, telling).await.ok();
    done
}

async fn reporting_retries<P: Progress, T>(
    work: impl Future<Output = T>,
    reporter: &Reporter<P>,
) -> T {
    const RECENT: Duration = Duration::from_secs(30);
    let (before, mut work) = (store::retries().count, std::pin::pin!(work));
    loop {
        let done = tokio::time::timeout(Duration::from_secs(1), &mut work).await;
        let retries = store::retries();
        // Work that has ended is trying nothing.
        let latest = retries
            .latest
            .filter(|(at, _)| done.is_err() && retries.count > before && at.elapsed() < RECENT);
        reporter.tell(|report| {
            report.store_retries = retries.count - before;
            report.store_trouble = latest
                .map(|(_, error)| format!("it has slowed down, and is trying again: {error}"));
        });
        if let Ok(done) = done {
            return done;
        }
    }
}

/// `tableMaxNumTasks`, where 0 or less means no limit.
pub fn most_pods(setting: Option<i32>, default: u32) -> u32 {
    const PRACTICAL_LIMIT: u32 = 256;
    setting
        .map_or(default, |most| {
            if most > 0 {
                most.unsigned_abs()
            } else {
                u32::MAX
            }
        })
        .min(PRACTICAL_LIMIT)
}

pub fn snapshot(head: &Head) -> TableSnapshot {
    TableSnapshot {
        archive_id: head.id.clone(),
        commit: head.commit,
        rows: head.rows,
        bytes: head.bytes,
        segments: head.segment_count(),
        stale_segments: head.stale_segments(),
        columns_awaiting_refresh: columns_awaiting_refresh(head),
        schema_changed_time: head
            .definition
            .as_ref()
            .map(|stored| time_of(stored.schema_changed_at)),
        config_changed_time: head
            .definition
            .as_ref()
            .map(|stored| time_of(stored.config_changed_at)),
    }
}
