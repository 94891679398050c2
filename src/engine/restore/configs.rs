//! The configs of a target: those that it needs to take the records, and those with which it keeps them.

use std::collections::BTreeMap;

use super::contents::Contents;
use crate::archive::Generation;
use crate::kafka::Configs;

pub type Values = BTreeMap<String, String>;

pub const POLICY: &str = "cleanup.policy";
const AGE: &str = "retention.ms";
const SIZE: &str = "retention.bytes";
const LARGEST: &str = "max.message.bytes";
const CLOCK: &str = "message.timestamp.type";
const AHEAD: &str = "message.timestamp.after.max.ms";
/// Kafka 3 has the second, and before 3.6 only that.
const BEHIND: [&str; 2] = [
    "message.timestamp.before.max.ms",
    "message.timestamp.difference.max.ms",
];
const TOUCHED: [&str; 8] = [
    POLICY, AGE, SIZE, LARGEST, CLOCK, AHEAD, BEHIND[0], BEHIND[1],
];

/// A `max.message.bytes` this far below a multiple of the step marks a topic that a restore has yet to fill.
const MARK: u64 = 5;
const MARK_STEP: u64 = 64 << 10;
/// The client's batches are smaller.
const SMALLEST_LIMIT: u64 = 1_000_100;
const HOUR: i64 = 3_600_000;

pub struct TargetConfigs<'a> {
    pub saved: &'a Generation,
    /// The user's, which always hold. None leaves one out.
    pub overrides: &'a BTreeMap<String, Option<String>>,
    pub replicas: u32,
    pub contents: &'a Contents,
    pub now: i64,
}

pub fn is_marked(configs: &Configs) -> bool {
    configs
        .own
        .get(LARGEST)
        .and_then(|value| value.parse::<u64>().ok())
        .is_some_and(|bytes| (bytes + MARK).is_multiple_of(MARK_STEP))
}

fn marked(bytes: u64) -> String {
    ((bytes.max(SMALLEST_LIMIT) + MARK).next_multiple_of(MARK_STEP) - MARK).to_string()
}

pub fn compacts(policy: Option<&String>) -> bool {
    policy.is_some_and(|policy| policy.contains("compact"))
}

impl TargetConfigs<'_> {
    fn is_chosen(&self, name: &str) -> bool {
        self.overrides.get(name).is_some_and(Option::is_some)
    }

    /// The saved ones, under the user's.
    fn wanted(&self) -> Values {
        let mut wanted = self.saved.configs.clone();
        // These name the old cluster's brokers, or ask for more replicas than there now are.
        wanted.retain(|name, value| {
            !name.ends_with(".throttled.replicas")
                && (name != "min.insync.replicas"
                    || value.parse().is_ok_and(|least: u32| least <= self.replicas))
        });
        for (name, value) in self.overrides {
            match value {
                Some(value) => wanted.insert(name.clone(), value.clone()),
                None => wanted.remove(name),
            };
        }
        wanted
    }

    pub fn at_creation(&self) -> Values {
        let mut configs = self.wanted();
        configs.insert(LARGEST.into(), marked(0));
        configs
    }

    /// Only what the records need, since a managed cluster may refuse more.
    pub fn while_filling(&self, current: &Configs) -> Values {
        let largest = self.contents.largest;
        let needed = marked(if largest > SMALLEST_LIMIT {
            largest + largest / 8
        } else {
            0
        });
        let size_limit = self
            .overrides
            .get(LARGEST)
            .cloned()
            .flatten()
            .unwrap_or(needed);
        let mut configs = Values::from([
            (LARGEST.into(), size_limit),
            (CLOCK.into(), "CreateTime".into()),
        ]);
        let is_ahead = self
            .contents
            .timestamps
            .is_some_and(|times| times.most > self.now);
        configs.extend(
            BEHIND
                .into_iter()
                .chain(is_ahead.then_some(AHEAD))
                .map(|limit| (limit.into(), i64::MAX.to_string())),
        );
        // A restore can be paused for any length of time.
        configs.extend(
            [AGE, SIZE]
                .into_iter()
                .filter(|name| !self.is_chosen(name))
                .map(|name| (name.into(), "-1".into())),
        );
        if self.contents.keyless > 0 {
            configs.insert(POLICY.into(), "delete".into());
        }
        configs.retain(|name, value| current.in_force.get(name).is_some_and(|now| now != value));
        configs
    }

    /// What a created topic needs in place of the wanted configs, so that Kafka keeps its records as the source did,
    /// and for a whole retention period. `defaults` are those of the target's broker, where they are known.
    pub fn changes(&self, defaults: &Values) -> Values {
        let (wanted, mut changes) = (self.wanted(), Values::new());
        let inherited = |name: &str| {
            self.saved
                .inherited_configs
                .get(name)
                .filter(|_| !self.overrides.contains_key(name))
        };
        let policy = wanted
            .get(POLICY)
            .or(inherited(POLICY))
            .or(defaults.get(POLICY));
        if let Some(policy) = policy
            .filter(|policy| !wanted.contains_key(POLICY) && defaults.get(POLICY) != Some(policy))
        {
            changes.insert(POLICY.into(), policy.clone());
        }
        for name in [AGE, SIZE].into_iter().filter(|name| {
            !self.is_chosen(name) && policy.is_none_or(|policy| policy.contains("delete"))
        }) {
            let limit = |value: Option<&String>| {
                Some(
                    value?
                        .parse::<i64>()
                        .ok()
                        .filter(|limit| *limit >= 0)
                        .unwrap_or(i64::MAX),
                )
            };
            let given = limit(wanted.get(name).or(defaults.get(name)));
            let period = given
                .unwrap_or(i64::MAX)
                .max(limit(inherited(name)).unwrap_or(0));
            let needed = period.saturating_add(self.used_up(name, period));
            if Some(needed) != given {
                changes.insert(
                    name.into(),
                    if needed == i64::MAX { -1 } else { needed }.to_string(),
                );
            }
        }
        changes
    }

    /// How much to add to a limit, for what the restored records take of it at once.
    fn used_up(&self, name: &str, limit: i64) -> i64 {
        match name {
            AGE if self.age() > limit / 2 => (self.age() / HOUR + 2) * HOUR,
            SIZE if self.bytes() > limit => self.bytes(),
            _ => 0,
        }
    }

    fn age(&self) -> i64 {
        self.contents
            .timestamps
            .map_or(0, |times| self.now - times.least)
    }

    fn bytes(&self) -> i64 {
        self.contents
            .bytes
            .values()
            .max()
            .map_or(0, |bytes| *bytes as i64)
    }

    /// From what the topic has now to what it is left with. None puts the broker's default back.
    pub fn at_the_end(
        &self,
        changes: &Values,
        current: &Configs,
    ) -> BTreeMap<String, Option<String>> {
        let wanted = self.wanted();
        let names = TOUCHED
            .into_iter()
            .filter(|name| current.in_force.contains_key(*name))
            .chain(self.overrides.keys().map(String::as_str));
        let values = names.map(|name| {
            (
                name.to_owned(),
                changes.get(name).or(wanted.get(name)).cloned(),
            )
        });
        values
            .filter(|(name, value)| current.own.get(name) != value.as_ref())
            .collect()
    }

    /// How a topic with these configs would soon lose restored records.
    pub fn losses(&self, current: &Configs) -> Vec<Loss> {
        let policy = current.in_force.get(POLICY);
        let limit = |name| {
            current.number(name).filter(|limit| {
                *limit >= 0 && policy.is_none_or(|policy| policy.contains("delete"))
            })
        };
        let mut losses = Vec::new();
        let mut add = |config: &'static str, what: String| {
            let value = current.in_force.get(config).cloned().unwrap_or_default();
            losses.push(Loss {
                config,
                value,
                what,
                is_chosen: self.is_chosen(config),
            })
        };
        if limit(AGE).is_some_and(|limit| self.age() > limit - HOUR.min(limit / 10)) {
            add(AGE, "the oldest records".into());
        }
        if limit(SIZE).is_some_and(|limit| self.bytes() > limit) {
            add(SIZE, "the first records".into());
        }
        if compacts(policy) && self.contents.keyless > 0 {
            add(
                POLICY,
                format!("the {} records that have no key", self.contents.keyless),
            );
        } else if compacts(policy) && !compacts(self.saved.config(POLICY)) {
            add(POLICY, "all but the last record of each key".into());
        }
        losses
    }
}

pub struct Loss {
    pub config: &'static str,
    pub value: String,
    pub what: String,
    /// The user has named this value.
    pub is_chosen: bool,
}

impl std::fmt::Display for Loss {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "has {}={}, so Kafka will delete {}",
            self.config, self.value, self.what
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::segment::Bounds;

    const DAY: i64 = 24 * HOUR;

    fn values(pairs: &[(&str, &str)]) -> Values {
        pairs
            .iter()
            .map(|(name, value)| ((*name).into(), (*value).into()))
            .collect()
    }

    fn changes(own: &[(&str, &str)], inherited: &[(&str, &str)], age: i64) -> Values {
        let saved = Generation {
            configs: values(own),
            inherited_configs: values(inherited),
            ..Generation::default()
        };
        let contents = Contents {
            timestamps: Some(Bounds::of(100 * DAY - age)),
            bytes: [(0, 5000)].into(),
            ..Contents::default()
        };
        let configs = TargetConfigs {
            saved: &saved,
            overrides: &BTreeMap::new(),
            replicas: 1,
            contents: &contents,
            now: 100 * DAY,
        };
        let mut defaults = values(&[
            (POLICY, "delete"),
            (AGE, &(7 * DAY).to_string()),
            (SIZE, "-1"),
        ]);
        defaults.retain(|name, _| !saved.configs.contains_key(name));
        configs.changes(&defaults)
    }

    #[test]
    fn young_records_leave_the_configs_as_they_were_saved() {
        assert_eq!(changes(&[], &[], DAY), Values::new());
        assert_eq!(
            changes(&[(POLICY, "compact"), (AGE, "1")], &[], 90 * DAY),
            Values::new()
        );
    }

    #[test]
    fn old_records_get_a_whole_period_under_the_topics_limit_or_the_brokers() {
        for (own, period) in [(&[(AGE, "60000")][..], 60_000), (&[], 7 * DAY)] {
            let kept: i64 = changes(own, &[], 6 * DAY)[AGE].parse().unwrap();
            assert!((6 * DAY + period..7 * DAY + period).contains(&kept));
        }
        assert_eq!(
            changes(&[(SIZE, "1000")], &[], 0),
            values(&[(SIZE, "6000")])
        );
    }

    #[test]
    fn what_the_old_broker_kept_by_default_is_kept() {
        assert_eq!(changes(&[], &[(AGE, "-1")], 0), values(&[(AGE, "-1")]));
        assert_eq!(
            changes(&[], &[(POLICY, "compact")], 90 * DAY),
            values(&[(POLICY, "compact")])
        );
    }
}
