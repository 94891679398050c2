//! Which schemas a topic's records use, and whether for keys or for values.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;

use crate::archive::{Archive, FoundTable, LiveSegment};
use crate::engine::restore::topic::Topic;
use crate::error::Result;
use crate::kafka::RegistryContents;
use crate::segment::envelope_leaves;
use crate::support::text::fingerprint;
use crate::table::decode::{Framing, Part, SchemaId, WriterSchema};

const MOST_SEGMENTS_READ: usize = 16;

pub struct Needs {
    pub source: String,
    pub target: String,
    /// Empty in an archive that has only the schemas of its records.
    pub saved: RegistryContents,
    /// Oldest first.
    pub schemas: Vec<Used>,
}

pub struct Used {
    pub schema: WriterSchema,
    pub digest: String,
    pub parts: BTreeSet<Part>,
}

pub fn subject_of(topic: &str, part: Part) -> String {
    match part {
        Part::Key => format!("{topic}-key"),
        Part::Value => format!("{topic}-value"),
    }
}

impl Needs {
    /// The saved subjects say what most schemas are for. Some segments are read for the rest, and what they do not show is
    /// taken to be for values: its records get the right id either way.
    pub async fn of(topic: &Topic) -> Result<Needs> {
        let (source, saved) = (
            topic.table.name.clone(),
            topic
                .table
                .saved_registry(&topic.head, topic.saved())
                .await?,
        );
        let mut schemas = BTreeMap::new();
        for generation in topic.ends.keys() {
            let mut own: Vec<&WriterSchema> = topic.schemas.written_with(*generation).collect();
            own.sort_by_key(|schema| &schema.id);
            for schema in own {
                let is_under = |part: &Part| {
                    saved
                        .holding(schema)
                        .any(|(subject, ..)| subject == subject_of(&source, *part))
                };
                let parts = [Part::Key, Part::Value]
                    .into_iter()
                    .filter(is_under)
                    .collect();
                let (digest, order) = (fingerprint(schema), schemas.len());
                schemas.entry(digest.clone()).or_insert((
                    order,
                    Used {
                        schema: schema.clone(),
                        digest,
                        parts,
                    },
                ));
            }
        }
        let mut schemas: Vec<(usize, Used)> = schemas.into_values().collect();
        schemas.sort_by_key(|(order, _)| *order);
        let schemas = schemas.into_iter().map(|(_, used)| used).collect();
        let mut needs = Needs {
            source,
            target: topic.choice.target.clone(),
            saved,
            schemas,
        };
        let selected = Vec::from_iter(topic.selected());
        for listed in selected
            .iter()
            .copied()
            .step_by(selected.len().div_ceil(MOST_SEGMENTS_READ).max(1))
        {
            let mut next = Some(listed.clone());
            while let Some(live) = next.take().filter(|_| !needs.is_settled()) {
                if let Err(error) = needs.read(topic, &live).await {
                    next = topic.table.successor(&live, error).await?;
                }
            }
        }
        for unseen in needs
            .schemas
            .iter_mut()
            .filter(|used| used.parts.is_empty())
        {
            unseen.parts.insert(Part::Value);
        }
        Ok(needs)
    }

    fn is_settled(&self) -> bool {
        self.schemas.iter().all(|used| !used.parts.is_empty())
    }

    async fn read(&mut self, topic: &Topic, live: &LiveSegment) -> Result<()> {
        let (reader, decoder) = (topic.table.open(live).await?, topic.schemas.of(live));
        let leaves = envelope_leaves(["_key", "_value"], decoder);
        let mut groups = reader.read(&reader.all_groups(), &leaves);
        while !self.is_settled()
            && let Some((_, group)) = groups.try_next().await?
        {
            let records = group.records()?;
            for part in [Part::Key, Part::Value] {
                let present = records.iter().filter(|record| part.of(record).is_some());
                let framings: Vec<Framing> = present
                    .map(|record| decoder.framing(record, part))
                    .collect();
                // Some numbers of eight bytes fit a schema by chance, but not all of a topic's.
                let do_all_fit = framings
                    .iter()
                    .all(|framing| matches!(framing, Framing::Fits { .. }));
                for framing in framings {
                    if let Framing::Fits { digest, is_likely } = framing
                        && (is_likely || do_all_fit)
                        && let Some(used) =
                            self.schemas.iter_mut().find(|used| used.digest == digest)
                    {
                        used.parts.insert(part);
                    }
                }
            }
        }
        Ok(())
    }
}

/// Of those that any archived record may use, in the topics that are not restored too.
pub async fn highest_id(archive: &Archive) -> Result<u32> {
    let mut highest = 0;
    for FoundTable { table, head } in archive.tables(|_| true).await? {
        let schemas = table.schemas(&head).await?;
        for (number, generation) in head.generations.iter().enumerate() {
            let ids = schemas
                .written_with(number)
                .map(|schema| &schema.id)
                .chain(&generation.wanted_schemas);
            highest = ids.filter_map(SchemaId::number).fold(highest, u32::max);
        }
    }
    Ok(highest)
}
