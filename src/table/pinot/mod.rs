//! Reads Apache Pinot's schema and table config JSON.
//!
//! Each reader takes the keys that it applies out of the JSON. Whatever is left is reported, so that no setting is
//! ignored in silence.

mod columns;
mod indexes;
mod ingestion;
mod schema;
mod section;
mod tasks;

use serde_json::{Map, Value as Json};

use self::section::Section;
pub use self::tasks::{MergeSettings, PurgeSettings, RefreshSettings, Tasks};
use super::definition::Definition;
use super::derive::Projection;
use crate::error::Result;
use crate::support::text::fingerprint;

/// Settings about Pinot's servers, or about ingestion that a Backup does here.
const MEANINGLESS: [&str; 24] = [
    "tenants",
    "routing",
    "quota",
    "query",
    "metadata",
    "instanceAssignmentConfigMap",
    "instancePartitionsMap",
    "segmentAssignmentConfigMap",
    "tierConfigs",
    "tierOverwrites",
    "tunerConfigs",
    "isDimTable",
    "replication",
    "replicasPerPartition",
    "segmentPushType",
    "segmentPushFrequency",
    "segmentAssignmentStrategy",
    "loadMode",
    "deletedSegmentsRetentionPeriod",
    "onHeapDictionaryColumns",
    "varLengthDictionaryColumns",
    "rangeIndexVersion",
    "streamConfigs",
    "streamIngestionConfig",
];

pub struct PinotTable {
    pub projection: Projection,
    pub tasks: Tasks,
    /// Settings that have no meaning here, by path.
    pub meaningless: Vec<String>,
    /// Features that are not built, and keys that Pinot does not have either.
    pub unsupported: Vec<String>,
    /// Whether the config asks for Pinot's own retention, which is never applied.
    pub has_retention: bool,
}

/// How the table gets its records.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Topic,
    Files,
    CsvFiles,
}

pub fn read(
    schema: &Map<String, Json>,
    config: &Map<String, Json>,
    source: Source,
) -> Result<PinotTable> {
    let mut definition = Definition {
        schema_digest: fingerprint(schema),
        config_digest: config_digest(config),
        split_text: source == Source::CsvFiles,
        ..Definition::default()
    };
    let mut schema = Section::root("schema", schema);
    let mut config = Section::root("tableConfig", unwrap_typed(config));
    let mut unsupported = Vec::new();

    definition.pinot_name = config
        .text("tableName")?
        .map(|name| base_name(&name).to_owned());
    let own_type = if source == Source::Topic {
        "REALTIME"
    } else {
        "OFFLINE"
    };
    if let Some(other) = config
        .text("tableType")?
        .filter(|declared| !declared.eq_ignore_ascii_case(own_type))
    {
        unsupported.push(format!(
            "tableConfig.tableType {other} (this Table is {own_type})"
        ));
    }
    let nulls = config.within("tableIndexConfig", |index| {
        index.flag("nullHandlingEnabled")
    })?;
    let times = schema::read(
        &mut schema,
        match nulls {
            Some(true) => schema::NullHandling::Enabled,
            _ => schema::NullHandling::Disabled,
        },
        &mut definition,
        &mut unsupported,
    )?;
    let has_retention = config.within("segmentsConfig", |segments| {
        segments.discard(&["schemaName"]);
        let unit = segments.text("timeType")?;
        if let Some(name) = segments
            .text("timeColumnName")?
            .filter(|name| !name.is_empty())
        {
            definition.time = Some(
                times
                    .column(&definition, &name, unit)
                    .map_err(|e| e.at(segments.path("timeColumnName")))?,
            );
        }
        Ok(segments.has("retentionTimeValue"))
    })?;
    indexes::read(&mut config, &mut definition, &mut unsupported)?;
    ingestion::read(&mut config, &mut definition, &mut unsupported)?;
    let tasks = tasks::read(&mut config)?;

    let is_meaningless = |path: &String| {
        path.split(['.', '['])
            .any(|part| MEANINGLESS.contains(&part))
    };
    let (meaningless, left): (Vec<_>, Vec<_>) = schema
        .left_over()
        .into_iter()
        .chain(config.left_over())
        .partition(is_meaningless);
    unsupported.extend(left);
    Ok(PinotTable {
        projection: Projection::new(definition)?,
        tasks,
        meaningless,
        unsupported,
        has_retention,
    })
}

/// A table's name without `_OFFLINE` or `_REALTIME`.
pub fn base_name(name: &str) -> &str {
    name.strip_suffix("_OFFLINE")
        .or(name.strip_suffix("_REALTIME"))
        .unwrap_or(name)
}

/// Pinot's REST API returns a config inside `{"OFFLINE": ...}`, and people paste that.
pub fn unwrap_typed(config: &Map<String, Json>) -> &Map<String, Json> {
    let inner = ["OFFLINE", "REALTIME"]
        .iter()
        .find_map(|kind| config.get(*kind)?.as_object());
    inner.filter(|_| config.len() == 1).unwrap_or(config)
}

/// Leaves out the parts that may hold credentials, which also cannot affect a segment.
fn config_digest(config: &Map<String, Json>) -> String {
    let mut config = unwrap_typed(config).clone();
    config.remove("task");
    for section in config.values_mut().filter_map(Json::as_object_mut) {
        section.retain(|key, _| {
            !matches!(
                key.as_str(),
                "streamConfigs" | "streamIngestionConfig" | "batchIngestionConfig"
            )
        });
    }
    fingerprint(&config)
}
