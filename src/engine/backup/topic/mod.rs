//! One topic's side of the store: it claims partitions, commits what the reader closes, and answers purge tickets.

mod appends;
mod claiming;
mod groups;
mod losses;
mod sweeps;
mod task;
mod tickets;
mod upkeep;

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::Instant;

pub use self::groups::Groups;
pub use self::task::TopicTask;
use self::upkeep::Occasion;
use super::control::{Command, Ending, Event};
use super::monitor::TopicNews;
use super::pace::HEAD_INTERVAL;
use super::settings::PATIENCE;
use crate::error::{ErrorKind, Result};
use crate::support::clock::Backoff;

const RETRY_AFTER_FAILURE: Duration = Duration::from_secs(30);

impl TopicTask {
    /// Gives an error only if the whole backup must end.
    pub async fn run(mut self) -> Result<()> {
        let (shared, name) = (self.shared.clone(), self.table.name.clone());
        let mut outage: Option<(Instant, Backoff)> = None;
        loop {
            let began = Instant::now();
            let error = match self.step().await {
                Ok(done) => {
                    outage = None;
                    self.report(TopicNews::Healthy);
                    if done {
                        return Ok(());
                    }
                    self.wait().await;
                    continue;
                }
                Err(error) => error,
            };
            let (since, backoff) = outage.get_or_insert_with(|| {
                tracing::warn!("{error}");
                (
                    began,
                    Backoff::new(Duration::from_millis(200), Duration::from_secs(5)),
                )
            });
            match error.kind {
                ErrorKind::Conflict
                | ErrorKind::TopicRecreated
                | ErrorKind::Damaged
                | ErrorKind::BrokerRefused => {
                    shared.control.command(Command::Abandon {
                        topic: name.clone(),
                    });
                    self.report(TopicNews::Failed(error));
                    // What it met may be mended meanwhile, and the other topics keep the pod from restarting.
                    let rest = tokio::time::sleep(RETRY_AFTER_FAILURE);
                    if !shared.settings.follows()
                        || shared
                            .control
                            .stop
                            .run_until_cancelled(rest)
                            .await
                            .is_none()
                    {
                        return Ok(());
                    }
                    self = TopicTask::new(shared.clone(), &name, self.scans, self.upkeep.groups)?;
                }
                ErrorKind::StorageUnavailable
                | ErrorKind::BrokerUnavailable
                | ErrorKind::Environment
                    if shared.settings.follows() || since.elapsed() < PATIENCE =>
                {
                    self.report(TopicNews::Outage(error));
                    backoff.wait().await;
                }
                ErrorKind::Fenced if shared.settings.follows() => {
                    let (backup, worker) =
                        (&shared.settings.identity.name, shared.settings.worker.index);
                    shared.archive.note_rival(backup, worker, &name).await.ok();
                    return Err(error);
                }
                _ => return Err(error),
            }
        }
    }

    async fn wait(&mut self) {
        let stop = &self.shared.control.stop;
        tokio::select! {
            biased;
            Some(event) = self.events.recv() => self.note(event),
            Ok(()) = self.scans.changed() => {}
            () = stop.cancelled(), if !stop.is_cancelled() => {}
            () = tokio::time::sleep(HEAD_INTERVAL / 4) => {}
            () = std::future::ready(()), if !self.appends.is_empty() => {}
        }
    }

    fn note(&mut self, event: Event) {
        match event {
            Event::Append(append) => {
                self.read_failures = 0;
                self.appends.push(*append);
            }
            Event::Stopped { partition, ending } => {
                self.reading.remove(&partition);
                self.stopped_at = Some(Instant::now());
                self.report(TopicNews::PartitionStopped(partition));
                match ending {
                    Ending::Stopped => {}
                    Ending::Cut(from) => drop(self.cuts.insert(partition, from)),
                    Ending::Failed(error) => {
                        self.read_failures += 1;
                        self.set_read_error(Some(error));
                    }
                }
            }
            Event::Schema { generation, schema } => {
                self.upkeep.news_of(generation).fetched.push(schema)
            }
            Event::SchemaWanted { generation, id } => {
                self.upkeep.news_of(generation).wanted.push(id)
            }
        }
    }

    /// Gives whether there is nothing more to do.
    async fn step(&mut self) -> Result<bool> {
        while let Ok(event) = self.events.try_recv() {
            self.note(event);
        }
        let stopping = self.shared.control.stop.is_cancelled();
        let follow = self.shared.settings.follows();
        self.read_head_if_due().await?;
        // A segment must never be in the archive without the schemas that it needs.
        if let Some(head) = self.upkeep.save_schemas(&self.head, &self.schemas).await? {
            self.adopt(head).await?;
        }
        self.commit_appends().await?;
        let scan = self.scans.borrow_and_update().clone();
        let idle = self.is_idle();
        self.record_losses(&scan).await?;
        self.shorten_ticket(&scan);
        if stopping {
            return if idle {
                self.leave().await.map(|()| true)
            } else {
                Ok(false)
            };
        }
        let caught_up = self.follow_scan(&scan).await?;
        self.answer_ticket_if_due(&scan).await?;
        // The configs and the groups' offsets are still to be saved, for which Kafka must answer.
        let done = !follow
            && !self.shared.control.in_outage.load(Ordering::Relaxed)
            && caught_up
            && idle
            && self
                .ticket
                .as_ref()
                .is_none_or(|ticket| ticket.offsets.is_some());
        let occasion = if done {
            Occasion::Last
        } else {
            Occasion::Routine
        };
        if let Some(head) = self.upkeep.tend(&self.head, &scan, occasion).await {
            self.adopt(head).await?;
        }
        Ok(done)
    }
}
