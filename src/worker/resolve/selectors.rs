//! From topic selectors to the engines' selection.

use crate::api::{BackupSpec, NameMatcher, TopicMatcher, TopicSelectors};
use crate::archive::check_table_name;
use crate::engine::{NamePattern, Selection};
use crate::error::{At, Result, invalid};

pub fn selection(selectors: &TopicSelectors) -> Result<Selection> {
    let pattern = |matcher: &TopicMatcher| match &matcher.name {
        NameMatcher {
            literal: Some(name),
            glob: None,
            regex: None,
        } => Ok(NamePattern::Literal(name.clone())),
        NameMatcher {
            literal: None,
            glob: Some(glob),
            regex: None,
        } => NamePattern::glob(glob).at("glob"),
        NameMatcher {
            literal: None,
            glob: None,
            regex: Some(regex),
        } => NamePattern::regex(regex).at("regex"),
        _ => Err(invalid!("set exactly one of literal, glob and regex")),
    };
    let patterns = |matchers: &[TopicMatcher]| {
        matchers
            .iter()
            .map(pattern)
            .collect::<Result<Vec<_>>>()
            .at("topicSelectors")
    };
    let (patterns, exclusions) = (
        patterns(selectors.matchers.as_deref().unwrap_or_default())?,
        patterns(&selectors.exclude_matchers)?,
    );
    Ok(Selection {
        everything: selectors.matchers.is_none(),
        patterns,
        exclusions,
        ..Selection::default()
    })
}

impl BackupSpec {
    pub fn selection(&self) -> Result<Selection> {
        let mut selection = selection(&self.topic_selectors.clone().unwrap_or_default())?;
        for stream in self.streams.iter().flatten() {
            check_table_name(&stream.topic).at("streams")?;
            if stream.enabled {
                &mut selection.named
            } else {
                &mut selection.paused
            }
            .insert(stream.topic.clone());
        }
        selection.everything &= self.streams.is_none();
        Ok(selection)
    }
}
