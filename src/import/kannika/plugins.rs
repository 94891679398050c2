//! Kannika's built-in plugins for a Restore.

use serde_json::{Value as Json, json};

use crate::import::part::Part;

/// `ours` is our Restore's `config`.
pub fn translate(config: &mut Part, ours: &mut Json) {
    let mut maps_schemas = !config.take("schemaMappingFrom").is_null();
    for mut plugin in config.parts("plugins") {
        let mut spec = plugin.part("spec");
        let outcome = match plugin.text("name").as_deref() {
            Some("key-schema-mapping" | "payload-schema-mapping") => {
                maps_schemas = true;
                Ok(())
            }
            Some("topic-repartitioning") if plugin.peek("topicSelectors").is_null() => {
                repartition(&mut spec, ours)
            }
            Some("topic-repartitioning") => {
                Err("set `repartition: ByKey` on each of the topics that it selects")
            }
            _ => Err("there are no plugins here"),
        };
        if let Err(why) = outcome {
            plugin.note("", format_args!("not carried over: {why}"));
        }
        spec.fields.clear();
        plugin.fields.clear();
    }
    if maps_schemas {
        config.note("", "its schema mappings became `schemas: Register`, which finds the new ids itself, in the EventHub's `schemaRegistry`");
        ours["schemas"] = "Register".into();
    }
}

fn repartition(spec: &mut Part, ours: &mut Json) -> Result<(), &'static str> {
    let is_by_key = spec
        .text("scheme")
        .is_none_or(|scheme| scheme == "keyHash" || scheme == "auto");
    if !is_by_key || spec.text("algorithm").is_some_and(|hash| hash != "murmur2") {
        return Err("records are repartitioned here only by the murmur2 hash of their keys");
    }
    let topics = ours["topics"]
        .as_array_mut()
        .ok_or("list the topics, and set `repartition: ByKey` on each")?;
    for topic in topics {
        (topic["repartition"], topic["partitionCount"]) =
            (json!("ByKey"), spec.peek("partitions").clone());
    }
    Ok(())
}
