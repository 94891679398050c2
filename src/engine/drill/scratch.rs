//! A drill's own topics. Each name is the prefix, the drill's identity and a random part.

use super::sample::Ranges;
use crate::engine::restore::TopicChoice;
use crate::error::Result;
use crate::kafka::{Admin, Cluster};

const RANDOM_DIGITS: usize = 16;
/// Compaction or retention would show as mismatches, and tiering would leave copies.
const CONFIGS: [(&str, Option<&str>); 6] = [
    ("cleanup.policy", Some("delete")),
    ("retention.ms", Some("-1")),
    ("retention.bytes", Some("-1")),
    ("local.retention.ms", None),
    ("local.retention.bytes", None),
    ("remote.storage.enable", None),
];

pub struct Scratch {
    admin: Box<dyn Admin>,
    stem: String,
}

impl Scratch {
    pub fn connect(kafka: &dyn Cluster, prefix: &str, identity: &str) -> Result<Scratch> {
        Ok(Scratch {
            admin: kafka.admin()?,
            stem: format!("{prefix}{identity}-"),
        })
    }

    pub fn choice(&self, source: &str, generation: usize, ranges: &Ranges) -> TopicChoice {
        TopicChoice {
            source: source.into(),
            target: format!("{}{:0RANDOM_DIGITS$x}", self.stem, fastrand::u64(..)),
            generation: Some(generation),
            partitions: ranges.clone().into_iter().collect(),
            configs: CONFIGS
                .into_iter()
                .map(|(name, value)| (name.into(), value.map(str::to_owned)))
                .collect(),
            ..TopicChoice::default()
        }
    }

    /// Deletes them all, with those that a killed run left.
    pub fn clear(&self) -> Result<()> {
        let is_random = |part: &str| {
            part.len() == RANDOM_DIGITS && part.bytes().all(|digit| digit.is_ascii_hexdigit())
        };
        let is_own = |name: &String| name.strip_prefix(&self.stem).is_some_and(is_random);
        self.admin
            .list()?
            .topics
            .into_keys()
            .filter(is_own)
            .try_for_each(|name| self.admin.delete_topic(&name))
    }
}
