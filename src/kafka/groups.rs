//! One consumer group's committed offsets.

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::action::Action;
use super::client::{self, ClientCallbacks, REQUEST_TIMEOUT};
use super::interface::{Committed, CommittedOffset, TopicPartition};
use super::settings::KafkaSettings;
use crate::error::{Error, Result, failure};

pub struct Group {
    pub(super) name: String,
    pub(super) client: BaseConsumer<ClientCallbacks>,
}

pub(super) fn partition_list(offsets: &Committed) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::with_capacity(offsets.len());
    for (TopicPartition { topic, partition }, CommittedOffset { offset, metadata }) in offsets {
        let mut entry = list.add_partition(topic, *partition);
        entry.set_offset(Offset::Offset(*offset))?;
        if let Some(metadata) = metadata {
            entry.set_metadata(metadata);
        }
    }
    Ok(list)
}

impl Group {
    /// It never joins the group.
    pub fn open(settings: &KafkaSettings, name: &str) -> Result<Group> {
        let config = settings.config(
            &[],
            &[
                ("group.id", name),
                ("enable.auto.commit", "false"),
                ("allow.auto.create.topics", "false"),
                ("isolation.level", "read_committed"),
            ],
        );
        Ok(Group {
            name: name.into(),
            client: client::create(settings, config)?,
        })
    }

    fn failed(&self, action: Action, error: KafkaError) -> Error {
        client::serve(&self.client)
            .err()
            .unwrap_or_else(|| self.client.context().failed(action, error))
    }

    pub fn committed(&self, partitions: &[TopicPartition]) -> Result<Committed> {
        client::serve(&self.client)?;
        let failed = |error| self.failed(Action::ReadGroup(&self.name), error);
        let mut list = TopicPartitionList::with_capacity(partitions.len());
        for TopicPartition { topic, partition } in partitions {
            list.add_partition(topic, *partition);
        }
        let mut found = Committed::new();
        for entry in self
            .client
            .committed_offsets(list, 3 * REQUEST_TIMEOUT)
            .map_err(failed)?
            .elements()
        {
            entry.error().map_err(failed)?;
            if let Offset::Offset(offset) = entry.offset() {
                let metadata = Some(entry.metadata().to_owned()).filter(|text| !text.is_empty());
                found.insert(
                    TopicPartition::new(entry.topic(), entry.partition()),
                    CommittedOffset { offset, metadata },
                );
            }
        }
        Ok(found)
    }

    pub fn commit(&self, offsets: &Committed) -> Result<()> {
        client::serve(&self.client)?;
        let name = &self.name;
        partition_list(offsets).and_then(|list| self.client.commit(&list, CommitMode::Sync)).map_err(
            |error| match error.rdkafka_error_code() {
                Some(RDKafkaErrorCode::UnknownMemberId | RDKafkaErrorCode::RebalanceInProgress) => {
                    failure!(
                        BrokerRefused,
                        "group `{name}` has active members; stop its consumers, then run the Restore again"
                    )
                }
                _ => self.failed(Action::MoveGroup(name), error),
            },
        )
    }
}
