//! The topics that a restore writes to.

use std::time::{Duration, Instant};

use super::settings::Settings;
use super::topic::Topic;
use crate::error::{Result, failure, invalid};
use crate::kafka::{Admin, Position, TopicPartition};

const LEADER_PATIENCE: Duration = Duration::from_secs(60);
const NO_LIMIT: &str = "9223372036854775807";

/// What a created topic has until it is filled, since the saved values could refuse old records or replace their
/// timestamps. The odd size also marks the topic, for whichever pod finishes the restore.
const WHILE_RESTORING: [(&str, &str); 4] = [
    ("max.message.bytes", "104857601"),
    ("message.timestamp.type", "CreateTime"),
    ("message.timestamp.before.max.ms", NO_LIMIT),
    ("message.timestamp.after.max.ms", NO_LIMIT),
];

/// Refuses an existing target that cannot take the records as they were.
pub fn check(
    admin: &dyn Admin,
    topic: &Topic,
    keys: &[TopicPartition],
    settings: &Settings,
) -> Result<()> {
    let (Some(existing), name) = (&topic.existing, &topic.choice.target) else {
        return Ok(());
    };
    let needed = keys
        .iter()
        .map(|key| key.partition as usize + 1)
        .max()
        .unwrap_or(0);
    if existing.partitions < needed {
        return Err(invalid!(
            "the target `{name}` has {} partitions and needs {needed}; add some, or restore to a new topic",
            existing.partitions
        ));
    }
    if admin
        .configs(name)?
        .in_force
        .get("message.timestamp.type")
        .is_some_and(|kind| kind == "LogAppendTime")
    {
        return Err(invalid!(
            "the target `{name}` would replace every timestamp; set its message.timestamp.type to CreateTime for the restore"
        ));
    }
    let all: Vec<TopicPartition> = (0..existing.partitions as i32)
        .map(|number| TopicPartition::new(name, number))
        .collect();
    await_leaders(admin, &all)?;
    if !settings.allow_non_empty
        && admin.offsets(&all, Position::Earliest)?
            != admin.offsets(&all, Position::HighWatermark)?
    {
        return Err(invalid!(
            "the target `{name}` is not empty; restore to a new topic, or set config.allowNonEmptyTarget"
        ));
    }
    Ok(())
}

pub fn create(
    admin: &dyn Admin,
    topic: &Topic,
    keys: &[TopicPartition],
    brokers: usize,
) -> Result<()> {
    if topic.existing.is_some() {
        return Ok(());
    }
    let saved = topic.saved();
    let replicas = saved.replication_factor.clamp(1, brokers.max(1) as u32);
    let mut configs = saved.configs.clone();
    // These name the old cluster's brokers, or ask for more replicas than there now are.
    configs.retain(|name, value| {
        !name.ends_with(".throttled.replicas")
            && (name != "min.insync.replicas"
                || value.parse().is_ok_and(|least: u32| least <= replicas))
    });
    configs.extend(
        WHILE_RESTORING[..2]
            .iter()
            .map(|(name, value)| ((*name).into(), (*value).into())),
    );
    admin.create_topic(
        &topic.choice.target,
        saved.partitions.len(),
        replicas,
        &configs,
    )?;
    await_leaders(admin, keys)?;
    // Brokers before 3.6 know neither limit, and would refuse to create the topic with them.
    let known = admin.configs(&topic.choice.target)?.in_force;
    let limits: Vec<_> = WHILE_RESTORING[2..]
        .iter()
        .filter(|(name, _)| known.contains_key(*name))
        .map(|(name, value)| (*name, Some(*value)))
        .collect();
    if limits.is_empty() {
        Ok(())
    } else {
        admin.alter_configs(&topic.choice.target, &limits)
    }
}

/// Gives a topic that the restore created its saved configs.
pub fn finish(admin: &dyn Admin, topic: &Topic) -> Result<()> {
    let (name, (mark, marked)) = (&topic.choice.target, WHILE_RESTORING[0]);
    let current = admin.configs(name)?.in_force;
    if current.get(mark).is_none_or(|value| value != marked) {
        return Ok(());
    }
    let changed = WHILE_RESTORING
        .iter()
        .map(|(config, _)| *config)
        .filter(|config| current.contains_key(*config));
    admin.alter_configs(
        name,
        &changed
            .map(|config| {
                (
                    config,
                    topic.saved().configs.get(config).map(String::as_str),
                )
            })
            .collect::<Vec<_>>(),
    )
}

fn await_leaders(admin: &dyn Admin, keys: &[TopicPartition]) -> Result<()> {
    let began = Instant::now();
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
        if began.elapsed() > LEADER_PATIENCE {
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
