//! The fields of Kannika's Backup and Restore that are each kind's own.

use serde_json::{Value as Json, json};

use super::plugins;
use crate::import::part::Part;

pub fn backup(spec: &mut Part) -> Json {
    let streams: Vec<Json> = spec
        .parts("streams")
        .iter_mut()
        .map(|one| one.pick(&["topic", "enabled"]))
        .collect();
    let mut ours = json!({"enabled": spec.take("enabled")});
    let mut selectors = spec.part("topicSelectors");
    for list in ["matchers", "excludeMatchers"] {
        let mut matchers = Vec::new();
        for mut matcher in selectors.parts(list) {
            let name = matcher.part("name").pick(&["literal", "glob", "regex"]);
            if name["regex"]
                .as_str()
                .is_some_and(|regex| !(regex.starts_with('^') && regex.ends_with('$')))
            {
                matcher.note(
                    "name.regex",
                    "must match a topic's whole name here; check that it does",
                );
            }
            matchers.push(json!({"name": name}));
        }
        if !matchers.is_empty() {
            ours["topicSelectors"][list] = matchers.into();
        }
    }
    if !streams.is_empty() {
        ours["streams"] = streams.into();
    } else if ours["topicSelectors"]["matchers"].is_null() {
        spec.note(
            "streams",
            "it names no topic, which here means every topic, so the Backup is not enabled",
        );
        ours["enabled"] = false.into();
    }
    ours["segmentRolloverTriggers"] = spec
        .part("segmentRolloverTriggers")
        .pick(&["size", "timeoutSeconds"]);

    ours["workGroup"] = spec.part("workGroup").pick(&["workers"]);
    let mut compression = spec.part("compression");
    let best = match compression.peek("algorithm").as_str() {
        Some("zstd") => 22,
        Some("gzip") => 9,
        Some("none") => 0,
        _ => {
            compression.refuse("algorithm", "there is no such codec here, so zstd is used");
            return ours;
        }
    };
    if !compression
        .peek("quality")
        .as_i64()
        .is_some_and(|quality| (1..=best).contains(&quality))
    {
        compression.refuse("quality", "it is outside this codec's range here");
    }
    ours["compression"] = compression.pick(&["algorithm", "quality"]);
    ours
}

pub fn restore(spec: &mut Part) -> Json {
    // One that has finished is still enabled, and would write its records again.
    if spec.take("enabled") == true {
        spec.note(
            "enabled",
            "not carried over: enable the Restore once the new archive has the records",
        );
    }
    let (mut config, mut topics) = (spec.part("config"), Vec::new());
    for mut topic in config.parts("topics") {
        let (mut ours, mut partitions) = (topic.pick(&["source", "target"]), Vec::new());
        for mut partition in topic.parts("partitions") {
            if !partition.peek("restoreUntilOffset").is_null() {
                partition.note("restoreUntilOffset", "is exclusive here; check it");
            }
            partitions.push(partition.pick(&["number", "restoreFromOffset", "restoreUntilOffset"]));
        }
        ours["partitions"] = Some(partitions)
            .filter(|partitions| !partitions.is_empty())
            .into();
        topics.push(ours);
    }
    let mut mapping = config.part("mapping");
    for source in mapping.keys() {
        let target = mapping.part(&source).take("target");
        topics.push(json!({"source": source, "target": target}));
    }
    if topics.is_empty() {
        config.note("topics", "it names no topic, which here means every topic");
    }
    let mut ours = json!({"topics": Some(topics).filter(|topics| !topics.is_empty()), "legacyOffsetHeader": config.take("legacyOffsetHeader")});
    let mut window = config.part("filters").part("time").part("absolute");
    for (key, deprecated) in [
        ("fromDateTime", "restoreFromDateTime"),
        ("toDateTime", "restoreUntilDateTime"),
    ] {
        if let Some(time) = window.text(key).or_else(|| config.text(deprecated)) {
            ours["filters"]["time"]["absolute"][key] = time.into();
        }
    }
    plugins::translate(&mut config, &mut ours);
    json!({"enabled": false, "config": ours})
}
