//! The migration from format 1, which release 0.1.0 wrote. It works on JSON alone, and writes nothing: a table's next
//! commit stores its `HEAD` in the newest format, and a page stays as it is until a commit replaces it.

#[cfg(test)]
mod tests;

use serde::de::DeserializeOwned;
use serde_json::{Result, Value as Json, json};

use crate::archive::ledger::is_digest;
use crate::error::Error;
use crate::table::expr::Expr;

pub const VERSION: &str = "1";

/// A list whose items have changed since.
struct ChangedList {
    field_in_head: &'static str,
    page_label: &'static str,
    migrate_item: fn(&mut Json),
}

const CHANGED_LISTS: [ChangedList; 2] = [
    ChangedList {
        field_in_head: "ledger",
        page_label: "ledger-leaf",
        migrate_item: migrate_request,
    },
    ChangedList {
        field_in_head: "schemas",
        page_label: "schemas-leaf",
        migrate_item: migrate_schema,
    },
];

pub fn read_head<T: DeserializeOwned>(json: &str) -> Result<T> {
    let mut head: Json = serde_json::from_str(json)?;
    objects_at(&mut head, "/generations").for_each(migrate_generation);
    migrate_schema_ids(&mut head);
    head["lineage"] = head["id"].clone();
    head["gauges"] = json!({"isPartial": true});
    // An upload's marker went before its commit, and each request's digests were kept.
    (head["markedFrom"], head["ledgerHasDigests"]) = (u64::MAX.into(), true.into());
    for build in members_at(&mut head, "/builds") {
        name_pair(build, "build", "segments");
        distrust_columns(&mut build["build"]);
        members_at(build, "/build/indexes").for_each(|index| name_pair(index, "column", "type"));
    }
    if let Some(revision) = head.pointer_mut("/definition/revision/cluster") {
        name_pair(revision, "createdAt", "specVersion");
    }
    if let Some(revision) = head.pointer_mut("/definition/revision/process") {
        *revision = json!({"readAt": revision});
    }
    if let Some(definition) = head.pointer_mut("/definition/definition") {
        set_aside_refused_expressions(definition);
    }
    for list in CHANGED_LISTS {
        objects_at(&mut head, &format!("/{}/recent", list.field_in_head))
            .for_each(list.migrate_item);
    }
    serde_json::from_value(head)
}

pub fn read_page<T: DeserializeOwned>(name: &str, json: &[u8]) -> Result<T> {
    let Some(list) = CHANGED_LISTS
        .iter()
        .find(|list| name.starts_with(list.page_label))
    else {
        return serde_json::from_slice(json);
    };
    let mut leaf: Json = serde_json::from_slice(json)?;
    objects_at(&mut leaf, "").for_each(list.migrate_item);
    serde_json::from_value(leaf)
}

/// An empty id stood for a topic that was not known.
fn migrate_generation(generation: &mut Json) {
    objects_at(generation, "/partitions")
        .for_each(|partition| partition["archivedTo"] = partition["next"].clone());
    let (cluster_id, topic_id) = (generation["clusterId"].take(), generation["topicId"].take());
    if topic_id.as_str().is_some_and(|id| !id.is_empty()) {
        generation["topic"] = json!({"clusterId": cluster_id, "topicId": topic_id});
    }
}

/// Schemas were kept by id alone, and the ids that were wanted likewise.
fn migrate_schema_ids(head: &mut Json) {
    let generations = head["generations"].as_array().map_or(0, Vec::len);
    head["schemaOrigins"] = json!({"among": generations});
    let wanted = head["wantedSchemas"].take();
    if let Some(latest) = objects_at(head, "/generations")
        .last()
        .filter(|_| wanted.is_array())
    {
        latest["wantedSchemas"] = wanted;
    }
}

/// Typed columns were derived by other rules, and perhaps with another generation's schema.
fn distrust_columns(build: &mut Json) {
    if let Some(columns) = build["derivations"]
        .as_object()
        .filter(|columns| !columns.is_empty())
    {
        build["untrusted"] = columns.keys().cloned().collect();
        (build["derivations"], build["complete"]) = (json!({}), false.into());
    }
}

/// The first release took some that are past today's limits. One of those must not keep its table from opening.
fn set_aside_refused_expressions(definition: &mut Json) {
    let refusal = |text: &Json| {
        let error = Error::from(Expr::parse(text.as_str()?).err()?);
        Some(Json::from(format!("an expression with a fault ({error})")))
    };
    let mut transforms = definition["transforms"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    transforms.retain(|name, text| match refusal(text) {
        Some(cause) => {
            definition["unusableTransforms"][name] = cause;
            false
        }
        None => true,
    });
    definition["transforms"] = transforms.into();
    if let Some(cause) = refusal(&definition["filter"]) {
        (definition["filter"], definition["unusableFilter"]) = (Json::Null, cause);
    }
}

/// 0 stood for no ticket, and an empty digest for no mappings. A receipt is marked as the first matcher's, and a
/// request with none starts over under the present one.
fn migrate_request(entry: &mut Json) {
    if entry["file"]["etag"].as_str().is_some_and(is_digest) {
        entry["file"]["etag"] = "".into();
    }
    if entry["ticket"] == 0 {
        entry["ticket"] = Json::Null;
    }
    if entry["mappings"] == "" {
        entry["mappings"] = Json::Null;
    }
    if entry["state"] == "Processing" {
        entry["state"] = "Ticketed".into();
    }
    (entry["scannedBelow"], entry["pass"]) = (0.into(), Json::Null);
    if entry["processedAt"].is_null() {
        entry["matcher"] = 2.into();
        return;
    }

    entry["doubts"] =
        json!({"obstacles": {"payload": entry["undecodableRecords"].as_u64().unwrap_or(0)}});
    (entry["matcher"], entry["lastProcessedAt"]) = (1.into(), entry["processedAt"].clone());
}

fn migrate_schema(schema: &mut Json) {
    members_at(schema, "/references").for_each(|reference| name_pair(reference, "name", "text"));
}

fn name_pair(pair: &mut Json, first: &str, second: &str) {
    *pair = json!({first: pair[0], second: pair[1]});
}

/// The items of the array, or the values of the object, that is there.
fn members_at<'a>(json: &'a mut Json, pointer: &str) -> std::vec::IntoIter<&'a mut Json> {
    let members: Vec<&mut Json> = match json.pointer_mut(pointer) {
        Some(Json::Array(items)) => items.iter_mut().collect(),
        Some(Json::Object(fields)) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    members.into_iter()
}

fn objects_at<'a>(
    json: &'a mut Json,
    pointer: &str,
) -> impl Iterator<Item = &'a mut Json> + use<'a> {
    members_at(json, pointer).filter(|member| member.is_object())
}
