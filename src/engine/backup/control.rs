//! How the watcher, the reader and the topics' tasks steer each other. What they only report goes to the `monitor`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::monitor::Uncommitted;
use super::pace::Pace;
use crate::archive::{Append, Claim};
use crate::error::Error;
use crate::kafka::LogStorage;
use crate::segment::Recipe;
use crate::table::decode::{Decoder, SchemaId, WriterSchema};

const CONCURRENT_UPLOADS: usize = 32;
const CONCURRENT_ADMIN_CALLS: usize = 8;

pub struct Control {
    reader: mpsc::Sender<Command>,
    /// Asks the watcher for a scan now.
    pub rescan: Notify,
    /// From the reader: topics with records that were read after Kafka last confirmed the topic's id.
    pub unconfirmed: watch::Sender<BTreeSet<String>>,
    /// From the watcher: whether it is waiting out an outage, in which more requests would only time out too.
    pub in_outage: AtomicBool,
    pub pace: Pace,
    /// Each call to Kafka takes a thread while it waits.
    pub admin_slots: Semaphore,
    pub upload_slots: Semaphore,
    pub stop: CancellationToken,
}

impl Control {
    pub fn new(reader: mpsc::Sender<Command>, stop: CancellationToken) -> Control {
        Control {
            reader,
            rescan: Notify::new(),
            unconfirmed: watch::Sender::default(),
            in_outage: AtomicBool::new(false),
            pace: Pace::default(),
            admin_slots: Semaphore::new(CONCURRENT_ADMIN_CALLS),
            upload_slots: Semaphore::new(CONCURRENT_UPLOADS),
            stop,
        }
    }

    pub fn command(&self, command: Command) {
        // A reader that has ended has an error, which ends the whole backup.
        self.reader.send(command).ok();
    }
}

/// To the reader.
pub enum Command {
    /// Starts reading partitions.
    Read {
        topic: String,
        id: String,
        /// When Kafka gave that id.
        seen_at: Instant,
        partitions: Vec<ReadOrder>,
        recipe: Arc<Recipe>,
        decoder: Decoder,
        events: UnboundedSender<Event>,
    },
    /// For the segments that begin from now on.
    Define {
        topic: String,
        recipe: Arc<Recipe>,
        decoder: Decoder,
    },
    /// What the topic's configs ask for: how long its segments may stay open at most, and how it must be fetched.
    Suit {
        topic: String,
        timeout: Option<Duration>,
        storage: LogStorage,
    },
    /// Closes each partition's segment once it has been read up to this offset.
    FlushAt {
        topic: String,
        offsets: BTreeMap<i32, i64>,
    },
    /// What a check that began `at` found: each topic's id, or None if it is gone.
    IdsChecked {
        at: Instant,
        ids: BTreeMap<String, Option<String>>,
    },
    /// Stops reading a partition, once what was read is handed over.
    Stop { topic: String, partition: i32 },
    /// Stops reading a topic, and drops what is not committed.
    Abandon { topic: String },
}

pub struct ReadOrder {
    pub claim: Claim,
    /// Where to stop, for a backup that ends.
    pub until: Option<i64>,
}

/// From the reader to a topic's task.
pub enum Event {
    Append(Box<PendingAppend>),
    /// Comes after the partition's last append.
    Stopped {
        partition: i32,
        ending: Ending,
    },
    Schema {
        generation: usize,
        schema: WriterSchema,
    },
    SchemaWanted {
        generation: usize,
        id: SchemaId,
    },
}

/// Why the reader takes no more of a partition.
pub enum Ending {
    Stopped,
    /// Kafka has dropped records that were read, from this offset on if it is known.
    Cut(Option<i64>),
    Failed(Error),
}

/// An append on its way to a commit. Dropping it tells the reader that there is room, and the monitor that it is safe.
pub struct PendingAppend {
    pub append: Append,
    pub _in_backlog: Option<Backlog>,
    pub _uncommitted: Option<Uncommitted>,
}

/// Counts the closed segments that wait for the store: each holds a clone.
#[derive(Clone, Default)]
pub struct Backlog(Arc<()>);

impl Backlog {
    pub fn len(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}
