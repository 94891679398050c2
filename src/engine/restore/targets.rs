//! The topics that a restore writes to.

use std::collections::BTreeMap;
use std::time::Duration;

use super::configs::{self, TargetConfigs, Values};
use super::contents::Contents;
use super::settings::{OtherCount, Settings};
use super::spread::MOST_SOURCES_FOR_EACH;
use super::topic::Topic;
use crate::error::{Result, failure, invalid};
use crate::kafka::{Admin, Configs, Position, TopicPartition};
use crate::support::clock::{Patience, now_millis};

const LEADER_PATIENCE: Duration = Duration::from_secs(60);
/// Where the archive does not know the topic's.
const USUAL_REPLICAS: u32 = 3;

pub struct Target<'a> {
    pub admin: &'a dyn Admin,
    pub topic: &'a Topic,
    pub contents: &'a Contents,
    pub brokers: usize,
}

impl Target<'_> {
    fn name(&self) -> &str {
        &self.topic.choice.target
    }

    fn configs(&self) -> TargetConfigs<'_> {
        let saved = self.topic.saved();
        let replicas = Some(saved.replication_factor)
            .filter(|known| *known > 0)
            .unwrap_or(USUAL_REPLICAS);
        TargetConfigs {
            saved,
            overrides: &self.topic.choice.configs,
            replicas: replicas.min(self.brokers.max(1) as u32),
            contents: self.contents,
            now: now_millis(),
        }
    }

    /// Refuses a target that cannot take the records as they were.
    pub fn check(&self, settings: &Settings) -> Result<()> {
        let (topic, name) = (self.topic, self.name());
        let needed = topic
            .keys()
            .iter()
            .map(|key| key.partition as usize + 1)
            .max()
            .unwrap_or(0);
        let count = topic.target_count();
        if let Some(asked) = topic.choice.partition_count.filter(|asked| *asked != count) {
            return Err(invalid!(
                "topics[].partitionCount: the target `{name}` exists with {count} partitions, not {asked}; restore to a new topic"
            ));
        } else if topic.spread().is_some() && count * MOST_SOURCES_FOR_EACH < needed {
            return Err(invalid!(
                "the target `{name}` needs a partition for each {MOST_SOURCES_FOR_EACH} of the source's {needed}; raise topics[].partitionCount"
            ));
        } else if topic.spread().is_none() && count < needed {
            return Err(invalid!(
                "the target `{name}` has {count} partitions and needs {needed}; add some, restore to a new topic, or set topics[].repartition: ByKey"
            ));
        }
        let has_keys = !topic.head.is_offline() && topic.choice.other_count == OtherCount::Refuse;
        if let Some(other) = topic
            .partition_counts()
            .find(|saved| has_keys && *saved != count)
        {
            return Err(invalid!(
                "the target `{name}` has {count} partitions and the source {other}, so new records of a key would go elsewhere than its restored ones; \
                 restore to a topic of that size, or set topics[].repartition to ByKey or Keep"
            ));
        }
        if topic.existing.is_none() {
            return Ok(());
        }
        let all: Vec<TopicPartition> = (0..count as i32)
            .map(|number| topic.target_partition(number))
            .collect();
        let current = self.admin.configs(name)?;

        if !settings.allow_non_empty
            && offsets_of(self.admin, &all, Position::Earliest)?
                != offsets_of(self.admin, &all, Position::HighWatermark)?
        {
            return Err(invalid!(
                "the target `{name}` is not empty; restore to a new topic, or set config.allowNonEmptyTarget"
            ));
        }
        if configs::is_marked(&current) {
            Ok(())
        } else {
            self.check_configs(&current)
        }
    }

    /// A topic that the restore did not create is never reconfigured.
    fn check_configs(&self, current: &Configs) -> Result<()> {
        let name = self.name();
        let differs = |(config, value): &(&String, &Option<String>)| match value {
            Some(value) => current.in_force.get(*config) != Some(value),
            None => current.own.contains_key(*config),
        };
        if let Some((config, _)) = self.topic.choice.configs.iter().find(differs) {
            return Err(invalid!(
                "topics[].configs: the target `{name}` exists with another {config}, and is not reconfigured; change the topic, or restore to a new one"
            ));
        } else if current
            .in_force
            .get("message.timestamp.type")
            .is_some_and(|kind| kind == "LogAppendTime")
        {
            return Err(invalid!(
                "the target `{name}` would replace every timestamp; set its message.timestamp.type to CreateTime for the restore"
            ));
        }
        match self
            .configs()
            .losses(current)
            .into_iter()
            .find(|loss| !loss.is_chosen)
        {
            Some(loss) => Err(invalid!(
                "the target `{name}` {loss}; change that, restore to a new topic, or accept it with topics[].configs: {{{}: \"{}\"}}",
                loss.config,
                loss.value
            )),
            None => Ok(()),
        }
    }

    /// Creates it if it is missing. Gives the broker's defaults if this restore, or an earlier try, has made it.
    pub fn create(&self) -> Result<Option<Values>> {
        if self.topic.existing.is_none() {
            let create = |configs: TargetConfigs| {
                let count = self.topic.target_count();
                self.admin.create_topic(
                    self.name(),
                    count,
                    configs.replicas,
                    &configs.at_creation(),
                )
            };
            match create(self.configs()) {
                // As on Confluent Cloud, which allows no other.
                Err(refusal) if refusal.message.contains("replication factor must be 3") => {
                    create(TargetConfigs {
                        replicas: USUAL_REPLICAS,
                        ..self.configs()
                    })?
                }
                created => created?,
            }
            await_leaders(self.admin, &self.topic.written())?;
        }
        let current = self.await_configs(|_| true)?;
        Ok(configs::is_marked(&current).then(|| current.inherited_lifetime()))
    }

    /// Before each run's first record.
    pub fn open(&self, created: Option<&Values>) -> Result<()> {
        let current = self.await_configs(|_| true)?;
        match created {
            Some(_) => self.alter(
                self.configs()
                    .while_filling(&current)
                    .into_iter()
                    .map(|(name, value)| (name, Some(value)))
                    .collect(),
            ),
            None => self.check_configs(&current),
        }
    }

    /// Gives a topic that the restore created its saved configs, and says how they had to differ.
    pub fn close(&self, created: Option<&Values>) -> Result<Values> {
        let Some(defaults) = created else {
            return Ok(Values::new());
        };
        let (configs, current) = (self.configs(), self.admin.configs(self.name())?);
        let changes = configs.changes(defaults);
        self.alter(configs.at_the_end(&changes, &current))?;
        Ok(changes)
    }

    /// How it will lose records as it is now, which the user has accepted or the source would have done too.
    pub fn losses(&self) -> Result<Vec<String>> {
        let losses = self.configs().losses(&self.admin.configs(self.name())?);
        Ok(losses
            .iter()
            .map(|loss| format!("`{}` {loss}", self.name()))
            .collect())
    }

    fn alter(&self, changes: BTreeMap<String, Option<String>>) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let pairs: Vec<_> = changes
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_deref()))
            .collect();
        self.admin.alter_configs(self.name(), &pairs)?;
        let is_applied = |now: &Configs| {
            changes.iter().all(|(name, value)| {
                now.own.contains_key(name) == value.is_some()
                    && (self.topic.choice.configs.contains_key(name)
                        || now.own.get(name) == value.as_ref())
            })
        };
        self.await_configs(is_applied).map(drop)
    }

    /// Each broker hears of a new topic or config a moment after the controller.
    fn await_configs(&self, is_ready: impl Fn(&Configs) -> bool) -> Result<Configs> {
        let patience = Patience::of(LEADER_PATIENCE);
        loop {
            let is_late = patience.has_run_out();
            match self.admin.configs(self.name()) {
                Ok(configs) if is_ready(&configs) => return Ok(configs),
                Err(error) if is_late || !error.is_transient() => return Err(error),
                _ if is_late => {
                    return Err(failure!(
                        BrokerUnavailable,
                        "`{}` has not taken its new configs",
                        self.name()
                    ));
                }
                _ => std::thread::sleep(Duration::from_millis(50)),
            }
        }
    }
}

/// Fails unless every partition answers.
pub fn offsets_of(
    admin: &dyn Admin,
    keys: &[TopicPartition],
    position: Position,
) -> Result<BTreeMap<TopicPartition, i64>> {
    let mut found = admin.offsets(keys, position).unwrap_or_default();
    if found.len() < keys.len() {
        await_leaders(admin, keys)?;
        found = admin.offsets(keys, position)?;
    }
    match keys.iter().find(|key| !found.contains_key(key)) {
        Some(TopicPartition { topic, partition }) => Err(failure!(
            BrokerUnavailable,
            "partition {partition} of `{topic}` has no leader"
        )),
        None => Ok(found),
    }
}

fn await_leaders(admin: &dyn Admin, keys: &[TopicPartition]) -> Result<()> {
    let patience = Patience::of(LEADER_PATIENCE);
    // Listing also clears the client's memory of the topic being unknown.
    let led = || {
        admin.list().is_ok_and(|listing| {
            keys.iter().all(|key| {
                listing
                    .topics
                    .get(&key.topic)
                    .is_some_and(|led| led.contains(&key.partition))
            })
        })
    };
    while !(led()
        && admin
            .offsets(keys, Position::HighWatermark)
            .is_ok_and(|found| found.len() == keys.len()))
    {
        if patience.has_run_out() {
            return Err(failure!(
                BrokerUnavailable,
                "some partitions of `{}` have no leader",
                keys[0].topic
            ));
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}
