//! Copies topics into the archive.
//!
//! Three parts run side by side, so that an outage of Kafka and one of the store each hold up only their own:
//! the `watcher` asks Kafka what exists, the `reader` thread turns records into segments, and one `topic` task for
//! each table does everything that touches the store.

mod appends;
mod budgets;
mod claims;
mod monitor;
mod partition;
mod reader;
mod schemas;
mod topic;
mod upkeep;
mod watcher;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, Semaphore};
use tokio_util::sync::CancellationToken;

use self::monitor::Monitor;
pub use self::monitor::{BackupState, Cause};
use self::reader::Reader;
use self::watcher::Watcher;
use super::Selection;
use crate::archive::{Archive, Owner};
use crate::cores::blocking;
use crate::error::Result;
use crate::kafka::{Admin, Cluster, Registry};
use crate::table::Codec;

/// The consumer groups in which restores keep their positions start with this, and are not backed up.
pub const OWN_GROUP_PREFIX: &str = "segmentry-restore-";
/// How long a backup that is to end by itself waits for Kafka or the store.
const PATIENCE: Duration = Duration::from_secs(9);
const CONCURRENT_UPLOADS: usize = 48;

#[derive(Clone)]
pub struct Settings {
    pub name: String,
    pub take_over_from: Option<String>,
    pub kafka: Arc<dyn Cluster>,
    pub registry: Option<Registry>,
    pub selection: Selection,
    pub segment_size: u64,
    pub segment_timeout: Option<Duration>,
    pub codec: Codec,
    pub spool_limit: u64,
    pub retention: Option<Duration>,
    pub new_generations: bool,
    pub worker: super::Share,
    /// Whether to go on until stopped, or only to the end offsets seen at the start.
    pub follow: bool,
}

impl Settings {
    fn owner(&self) -> Owner {
        Owner::Backup(self.name.clone())
    }

    /// Consecutive partitions go to consecutive workers, from a start that differs by topic.
    fn is_mine(&self, topic: &str, partition: i32) -> bool {
        self.worker.contains(u64::from(crc32fast::hash(topic.as_bytes())) + partition.unsigned_abs() as u64)
    }
}

/// What the parts of one backup share.
struct Shared {
    settings: Settings,
    archive: Archive,
    admin: Box<dyn Admin>,
    monitor: Monitor,
    reader: std::sync::mpsc::Sender<reader::Command>,
    /// Asks the watcher for a scan now.
    rescan: Notify,
    uploads: Semaphore,
    stop: CancellationToken,
}

/// Returns once everything that was read is committed, after `stop` or at the end offsets. A problem with one topic
/// does not stop the others: it is in the state.
pub async fn run(
    archive: Archive,
    settings: Settings,
    stop: &CancellationToken,
    report: &(dyn Fn(&BackupState) + Sync),
) -> Result<()> {
    let (commands, inbox) = std::sync::mpsc::channel();
    let shared = Arc::new(Shared {
        admin: blocking(|| settings.kafka.admin())?,
        monitor: Monitor::default(),
        reader: commands,
        rescan: Notify::new(),
        uploads: Semaphore::new(CONCURRENT_UPLOADS),
        stop: stop.child_token(),
        settings,
        archive,
    });
    let abandon = CancellationToken::new();
    let _ends_the_reader = abandon.clone().drop_guard();
    let reader = blocking(|| Reader::new(shared.clone(), inbox, abandon))?;
    let mut reading = tokio::spawn(reader.run());
    let mut watching = tokio::task::JoinSet::new();
    watching.spawn(Watcher::new(shared.clone()).run());
    let mut ticks = tokio::time::interval(Duration::from_millis(250));
    let outcome = loop {
        tokio::select! {
            biased;
            Some(watched) = watching.join_next() => break watched?,
            // It ends by itself only on an error.
            read = &mut reading => break read?,
            _ = ticks.tick() => report(&shared.monitor.state(&shared.settings)),
        }
    };
    report(&shared.monitor.state(&shared.settings));
    outcome
}
