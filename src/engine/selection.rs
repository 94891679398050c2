//! Which topics a Backup or a purge is about.

use std::collections::BTreeSet;

use globset::{Glob, GlobMatcher};
use regex::Regex;

use crate::error::{Result, invalid};

#[derive(Clone, Debug)]
pub enum NamePattern {
    Literal(String),
    Glob(GlobMatcher),
    Regex(Regex),
}

impl NamePattern {
    pub fn glob(text: &str) -> Result<NamePattern> {
        Glob::new(text)
            .map(|glob| NamePattern::Glob(glob.compile_matcher()))
            .map_err(|error| invalid!("{error}"))
    }

    pub fn regex(text: &str) -> Result<NamePattern> {
        let whole = Regex::new(text).and_then(|_| Regex::new(&format!("^(?:{text})$")));
        whole.map(NamePattern::Regex).map_err(|error| {
            invalid!(
                "`{text}`: {}",
                error.to_string().lines().last().unwrap_or_default()
            )
        })
    }

    /// Only its exact name chooses one of Kafka's own topics.
    fn matches(&self, topic: &str) -> bool {
        match self {
            NamePattern::Literal(name) => name == topic,
            NamePattern::Glob(glob) => glob.is_match(topic) && !is_internal(topic),
            NamePattern::Regex(regex) => regex.is_match(topic) && !is_internal(topic),
        }
    }
}

fn is_internal(topic: &str) -> bool {
    topic.starts_with("__")
}

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Topics that are expected to exist.
    pub named: BTreeSet<String>,
    /// Chosen, but not to be read for now.
    pub paused: BTreeSet<String>,
    /// Every topic that is not internal, apart from the exclusions.
    pub everything: bool,
    pub patterns: Vec<NamePattern>,
    pub exclusions: Vec<NamePattern>,
}

impl Selection {
    pub fn chooses(&self, topic: &str) -> bool {
        let any = |patterns: &[NamePattern]| patterns.iter().any(|pattern| pattern.matches(topic));
        let chosen =
            self.named.contains(topic) || self.paused.contains(topic) || any(&self.patterns);
        (chosen || (self.everything && !is_internal(topic))) && !any(&self.exclusions)
    }

    pub fn reads(&self, topic: &str) -> bool {
        self.chooses(topic) && !self.paused.contains(topic)
    }
}
