//! The worker of a Restore.

use std::collections::BTreeSet;

use kube::ResourceExt;
use serde_json::Value as Json;

use super::adapter::{Adapter, Host, WorkerContext};
use crate::api;
use crate::api::{
    Cause, Finding, Outcome, Report, Restore, RestoreConfig, RestoreProgress, RestoreTopic, Size,
};
use crate::archive::check_table_name;
use crate::engine::purge::Filter;
use crate::engine::restore::{
    self, Generations, OnPurge, OnUnjudged, OtherCount, RestoreState, SchemaMode, SchemaTarget,
    Settings, TopicChoice,
};
use crate::error::{At, Result, invalid};
use crate::support::text::{fingerprint, list_some};
use crate::worker::resolve::{self, ArchiveSite, Resolver};

pub struct ResolvedRestore {
    site: ArchiveSite,
    settings: Settings,
}

impl Adapter for Restore {
    type Resolved = ResolvedRestore;
    fn resolve(&self, resolver: &Resolver) -> Result<Self::Resolved> {
        let (spec, config) = (&self.spec, &self.spec.config);
        if config.topics.as_ref().is_some_and(Vec::is_empty) {
            return Err(invalid!(
                "config.topics: it names no topic; leave the field out to restore them all"
            ));
        }
        let topics = config
            .topics
            .iter()
            .flatten()
            .map(topic_choice)
            .collect::<Result<Vec<_>>>()
            .at("config.topics")?;
        let mut targets = BTreeSet::new();
        if let Some(again) = topics.iter().find(|topic| !targets.insert(&topic.target)) {
            return Err(invalid!(
                "config.topics: `{}` is the target twice",
                again.target
            ));
        } else if config.legacy_offset_header.as_deref() == Some("") {
            return Err(invalid!(
                "config.legacyOffsetHeader: give the header a name, or leave the field out"
            ));
        }

        if !config.consumer_groups.is_empty()
            && topics
                .iter()
                .any(|topic| topic.other_count == OtherCount::ByKey)
        {
            return Err(invalid!(
                "config.consumerGroups: their offsets mean nothing after `repartition: ByKey`; leave one of the two out"
            ));
        }
        let (hub, filters) = (
            resolver.get(&spec.sink)?,
            config.filters.clone().unwrap_or_default(),
        );
        filters
            .predicate
            .as_deref()
            .map(Filter::parse)
            .transpose()
            .at("config.filters.where")?;
        if filters.on_undecodable.is_some() && filters.predicate.is_none() {
            return Err(invalid!(
                "config.filters.onUndecodable: it is for `where`, which is not set"
            ));
        }
        let rate = config.rate_limit.clone().unwrap_or_default();
        let settings = Settings {
            identity: fingerprint(&(self.namespace(), self.name_any(), self.uid())),
            timestamps: window(config).at("config.filters.time.absolute")?,
            bytes_per_second: rate
                .bytes_per_second
                .as_ref()
                .map(Size::bytes)
                .transpose()
                .at("config.rateLimit.bytesPerSecond")?,
            records_per_second: rate.records_per_second.map(u64::from),
            kafka: resolve::kafka(&hub, resolver)?,
            schemas: config
                .schemas
                .map(|mode| schema_target(mode, &hub, resolver))
                .transpose()?,
            predicate: filters.predicate,
            on_unjudged: match filters.on_undecodable.unwrap_or_default() {
                api::OnUndecodable::Fail => OnUnjudged::Fail,
                api::OnUndecodable::Report => OnUnjudged::Count,
            },
            topics,
            generations: config.generations.map(|chosen| match chosen {
                api::Generations::Latest => Generations::Latest,
                api::Generations::All => Generations::All,
            }),
            consumer_groups: config.consumer_groups.clone(),
            allow_non_empty: config.allow_non_empty_target,
            on_purge: if config.wait_for_purges {
                OnPurge::Wait
            } else {
                OnPurge::GoOn
            },
            offset_header: config.legacy_offset_header.clone(),
        };
        Ok(ResolvedRestore {
            site: ArchiveSite::named(&spec.source, resolver)?,
            settings,
        })
    }

    fn only_reads(&self) -> bool {
        true
    }

    async fn work(
        ResolvedRestore { site, settings }: Self::Resolved,
        context: &WorkerContext<RestoreProgress>,
    ) -> Result<()> {
        let on_purge = match settings.on_purge {
            OnPurge::Wait if context.host == Host::Once => OnPurge::Stop,
            asked => asked,
        };
        let settings = Settings {
            on_purge,
            ..settings
        };
        let tell = |state: &RestoreState| context.report.tell(|report| describe(state, report));
        restore::run(&site.open().await?, &settings, &context.stop, &tell).await
    }
}

fn schema_target(
    mode: api::SchemaMode,
    hub: &api::EventHub,
    resolver: &Resolver,
) -> Result<SchemaTarget> {
    let registry = resolve::registry(hub, resolver)?.ok_or_else(|| {
        invalid!(
            "config.schemas: the EventHub `{}` has no schemaRegistry to write them to",
            hub.name_any()
        )
    })?;
    Ok(SchemaTarget {
        registry,
        mode: match mode {
            api::SchemaMode::Import => SchemaMode::Import,
            api::SchemaMode::Register => SchemaMode::Register,
        },
    })
}

fn topic_choice(topic: &RestoreTopic) -> Result<TopicChoice> {
    let target = topic.target.clone().unwrap_or_else(|| topic.source.clone());
    check_table_name(&topic.source).and(check_table_name(&target))?;
    if topic
        .partition_count
        .is_some_and(|count| !(1..=100_000).contains(&count))
    {
        return Err(invalid!("partitionCount: it must be from 1 to 100000"));
    }
    let mut partitions = Vec::new();
    if topic.partitions.as_ref().is_some_and(Vec::is_empty) {
        return Err(invalid!(
            "partitions: it names none; leave the field out to restore them all"
        ));
    }
    for partition in topic.partitions.iter().flatten() {
        let number = i32::try_from(partition.number).unwrap_or(i32::MAX);
        let offsets = partition.restore_from_offset.unwrap_or(0)
            ..partition.restore_until_offset.unwrap_or(i64::MAX);
        if offsets.is_empty() || offsets.start < 0 {
            return Err(invalid!(
                "partition {number}: restoreFromOffset must be 0 or more, and below restoreUntilOffset"
            ));
        } else if partitions.iter().any(|(earlier, _)| *earlier == number) {
            return Err(invalid!("partition {number} is listed twice"));
        }
        partitions.push((number, offsets));
    }
    Ok(TopicChoice {
        source: topic.source.clone(),
        target,
        generation: topic
            .generation
            .map(|number| number.saturating_sub(1) as usize),
        partitions,
        partition_count: topic.partition_count.map(|count| count as usize),
        other_count: match topic.repartition {
            None => OtherCount::Refuse,
            Some(api::Repartition::Keep) => OtherCount::KeepNumbers,
            Some(api::Repartition::ByKey) => OtherCount::ByKey,
        },
        configs: topic
            .configs
            .iter()
            .map(|(name, value)| {
                Ok((
                    name.clone(),
                    config_value(value).at(format_args!("configs.{name}"))?,
                ))
            })
            .collect::<Result<_>>()?,
    })
}

fn config_value(value: &Json) -> Result<Option<String>> {
    match value {
        Json::Null => Ok(None),
        Json::String(text) => Ok(Some(text.clone())),
        Json::Array(_) | Json::Object(_) => Err(invalid!("it must be text, or null")),
        other => Ok(Some(other.to_string())),
    }
}

fn window(config: &RestoreConfig) -> Result<Option<std::ops::Range<i64>>> {
    let Some(window) = config
        .filters
        .as_ref()
        .and_then(|filters| filters.time.as_ref()?.absolute.as_ref())
    else {
        return Ok(None);
    };
    let millis = |field: &str, text: &Option<String>, open: i64| match text {
        None => Ok(open),
        Some(text) => text
            .parse()
            .map(jiff::Timestamp::as_millisecond)
            .map_err(|_| {
                invalid!(
                    "{field}: `{text}` is not a time with a zone, such as 2026-01-01T00:00:00Z"
                )
            }),
    };
    let times = millis("fromDateTime", &window.from_date_time, i64::MIN)?
        ..millis("toDateTime", &window.to_date_time, i64::MAX)?;
    if times.is_empty() {
        Err(invalid!("fromDateTime must be before toDateTime"))
    } else {
        Ok(Some(times))
    }
}

fn describe(state: &RestoreState, report: &mut Report<RestoreProgress>) {
    match &state.waiting_for {
        Some(obstacle) => {
            let message = format!(
                "{obstacle}. Restoring now could bring people back; config.waitForPurges: false goes on anyway"
            );
            report.wait(Cause::new("WaitingForPurge", message));
        }
        None => report.set_outcome(Outcome::Working),
    }
    let warning = |kind, lead: &str, items: &[String]| {
        Finding::warning(
            kind,
            (!items.is_empty()).then(|| format!("{lead}: {}", list_some(items, 20, "; "))),
        )
    };
    let unknown =
        (state.with_unknown_schema > 0).then(|| format!("{} records", state.with_unknown_schema));
    let missing_schemas = Vec::from_iter(
        unknown
            .into_iter()
            .chain(state.cautions.missing_schemas.clone()),
    );
    report.findings = vec![
Finding::warning("DataLost", (state.offsets_lost > 0).then(|| format!("{} offsets that were asked for are in gaps of the archive; `segmentry verify` lists them", state.offsets_lost))),
        warning(
            "TargetRetention",
            "restored records will not stay",
            &state.cautions.short_retention,
        ),
        warning(
            "RangesRemoved",
            "the archive no longer had these when their turn came",
            &state.removed,
        ),
        warning(
            "KeysCompacted",
            "keys may be missing, since a merge has dropped their values for ones after the end of this restore",
            &state.cautions.cut_short,
        ),
        warning(
            "KeysRehashed",
            "keys have new schema ids, so producers will send them to other partitions unless you restore with repartition: ByKey",
            &state.cautions.rehashed,
        ),
        warning(
            "SchemasMissing",
            "records keep ids for which the archive has no schema that fits, and the registry may give others for them",
            &missing_schemas,
        ),
    ];
    report.progress = Some(RestoreProgress {
        records_restored: state.records,
        partitions: state.partitions,
        partitions_restored: state.partitions_done,
        records_archived: state.archived,
        records_filtered: state.filtered,
        undecodable_records: state.unjudged,
        records_with_unknown_schema: state.with_unknown_schema,
        records_purged: state.purged,
        offsets_lost: state.offsets_lost,
        changed_configs: api::newest(state.changed_configs.clone()),
        finished_earlier: state.finished_earlier.map(api::time_of),
        ..RestoreProgress::default()
    });
}
