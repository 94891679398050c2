//! Fetches the writer schemas that records name, so that the archive can keep them.

use std::time::Duration;

use foldhash::HashSet;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;

use crate::engine::backup::control::Event;
use crate::kafka::Registry;
use crate::table::RecordRef;
use crate::table::decode::{Decoder, Frame, Part, SchemaId};

/// Binary payloads that only look like the wire format must not flood the registry.
const MOST_UNKNOWN_IDS: usize = 100;
/// Reading stands still during a request, so a registry that is down is left alone for a while.
const REST_AFTER_FAILURE: Duration = Duration::from_secs(30);

pub struct SchemaFetcher {
    /// With none, the ids are only noted, for when there is one.
    registry: Option<Registry>,
    failed_at: Option<Instant>,
}

/// The ids that one topic has dealt with. A saved one is asked for once too, since the registry may be another by now.
#[derive(Default)]
pub struct SeenIds {
    all: HashSet<SchemaId>,
    /// How many gave no schema. The topic's task asks again for those that the registry may have.
    unknown: usize,
}

impl SchemaFetcher {
    pub fn new(registry: Option<Registry>) -> SchemaFetcher {
        SchemaFetcher {
            registry,
            failed_at: None,
        }
    }

    pub fn look_at(
        &mut self,
        topic: &str,
        record: &RecordRef,
        seen: &mut SeenIds,
        decoder: &mut Decoder,
        events: &UnboundedSender<Event>,
    ) {
        for (part, bytes) in [(Part::Key, record.key), (Part::Value, record.value)] {
            let in_header = |bytes| Frame::in_header(part, bytes, record.headers.iter().copied());
            let Some(frame) =
                bytes.and_then(|bytes| in_header(bytes).or_else(|| Frame::prefixed(bytes)))
            else {
                continue;
            };
            let gave_up = seen.unknown >= MOST_UNKNOWN_IDS && !frame.is_likely()
                || seen.unknown >= 10 * MOST_UNKNOWN_IDS;
            // A number that Kafka's Long serializer wrote starts with a zero too, and must not end up in metadata.
            let could_be_a_key = self.registry.is_none() && !frame.is_likely();
            if frame.id == SchemaId::Number(0)
                || gave_up
                || could_be_a_key
                || seen.all.contains(&frame.id)
            {
                continue;
            }
            if let Some(event) = self.fetch(topic, &frame, decoder) {
                events.send(event).ok();
            }
            seen.unknown += usize::from(!decoder.knows(&frame.id));
            seen.all.insert(frame.id);
        }
    }

    fn fetch(&mut self, topic: &str, frame: &Frame, decoder: &mut Decoder) -> Option<Event> {
        let (id, generation) = (&frame.id, decoder.generation);
        let wanted = || Event::SchemaWanted {
            generation,
            id: id.clone(),
        };
        let resting = self
            .failed_at
            .is_some_and(|at| at.elapsed() < REST_AFTER_FAILURE);
        match self
            .registry
            .as_ref()
            .filter(|_| !resting)
            .map(|registry| registry.schema(id, topic))
        {
            // It may be the wrong registry, or one that is still being filled.
            Some(Ok(None)) if frame.is_likely() && !decoder.knows(id) => Some(wanted()),
            Some(Ok(schema)) => {
                let schema = schema.filter(|schema| !decoder.has(schema))?;
                decoder.learn(&schema);
                Some(Event::Schema { generation, schema })
            }
            None if self.registry.is_none() && decoder.knows(id) => None,
            unanswered => {
                self.failed_at = unanswered.map(|_| Instant::now()).or(self.failed_at);
                frame.is_likely().then(wanted)
            }
        }
    }
}
