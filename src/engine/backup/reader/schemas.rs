//! Fetches the writer schemas that records name, so that the archive can keep them.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;

use crate::engine::backup::control::Event;
use crate::kafka::Registry;
use crate::table::RecordRef;
use crate::table::decode::{Decoder, framed};

/// Binary payloads that only look like the wire format must not flood the registry.
const MOST_UNKNOWN_IDS: usize = 100;
const LARGEST_LIKELY_ID: u32 = 10_000_000;
/// Reading stands still during a request, so a registry that is down is left alone for a while.
const REST_AFTER_FAILURE: Duration = Duration::from_secs(30);

pub struct SchemaFetcher {
    /// With none, the ids are only noted, for when there is one.
    registry: Option<Registry>,
    /// The ids that gave no schema, by topic. The topic's task asks again for those that the registry may have.
    unknown: HashMap<String, BTreeSet<u32>>,
    failed_at: Option<Instant>,
}

impl SchemaFetcher {
    pub fn new(registry: Option<Registry>) -> SchemaFetcher {
        SchemaFetcher {
            registry,
            unknown: HashMap::new(),
            failed_at: None,
        }
    }

    pub fn look_at(
        &mut self,
        topic: &str,
        record: &RecordRef,
        decoder: &mut Decoder,
        events: &UnboundedSender<Event>,
    ) {
        for (id, body) in [record.key, record.value]
            .into_iter()
            .flatten()
            .filter_map(framed)
        {
            // A number that Kafka's Long serializer wrote starts with a zero too, and must not end up in metadata.
            let doubtful = body.len() == 3 || id > LARGEST_LIKELY_ID;
            let given_up = || {
                self.unknown
                    .get(topic)
                    .is_some_and(|ids| ids.contains(&id) || ids.len() >= MOST_UNKNOWN_IDS)
            };
            if id == 0 || decoder.knows(id) || given_up() {
                continue;
            }
            let resting = self
                .failed_at
                .is_some_and(|at| at.elapsed() < REST_AFTER_FAILURE);
            match self
                .registry
                .as_ref()
                .filter(|_| !resting)
                .map(|registry| registry.schema(id))
            {
                Some(Ok(Some(schema))) => {
                    decoder.learn(&schema);
                    events.send(Event::Schema(schema)).ok();
                    continue;
                }
                Some(Ok(None)) => {}
                None if doubtful && self.registry.is_none() => continue,
                unanswered => {
                    self.failed_at = if unanswered.is_some() {
                        Some(Instant::now())
                    } else {
                        self.failed_at
                    };
                    events.send(Event::SchemaWanted(id)).ok();
                }
            }
            self.unknown.entry(topic.into()).or_default().insert(id);
        }
    }
}
