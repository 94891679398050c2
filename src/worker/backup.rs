//! The worker of a Backup.

use std::time::Duration;

use kube::ResourceExt;

use super::connections::{self, archive_location, open_archive};
use super::table::snapshot;
use super::{Context, Inputs, Style, Work};
use crate::api::{
    self, Algorithm, Backup, BackupProgress, BackupSpec, Finding, OnTopicRecreated, Outcome, Report, Rollovers, Size,
};
use crate::archive::check_table_name;
use crate::engine::backup::{self, BackupState, Cause, Settings};
use crate::engine::{Selection, Share};
use crate::error::{At, Error, Result, invalid};
use crate::store::Location;
use crate::table::Codec;
use crate::text::list_some;
use crate::units::{GIB, MIB, parse_duration};

impl BackupSpec {
    pub fn spool_limit(&self) -> Result<u64> {
        let limit = self.spool.as_ref().and_then(|spool| spool.size_limit.as_ref());
        match limit.map_or(Ok(4 * GIB), Size::bytes).at("spool.sizeLimit")? {
            limit if limit < MIB => Err(invalid!("spool.sizeLimit: must be at least 1 MiB")),
            limit => Ok(limit),
        }
    }

    pub(super) fn selection(&self) -> Result<Selection> {
        let mut selection = super::selectors::selection(&self.topic_selectors.clone().unwrap_or_default())?;
        for stream in &self.streams {
            check_table_name(&stream.topic).at("streams")?;
            if stream.enabled { &mut selection.named } else { &mut selection.paused }.insert(stream.topic.clone());
        }
        selection.everything &= self.streams.is_empty();
        Ok(selection)
    }

    fn codec(&self) -> Result<Codec> {
        let compression = self.compression.clone().unwrap_or_default();
        match (compression.algorithm, compression.quality) {
            (Algorithm::Zstd, quality) => Ok(Codec::Zstd(quality.unwrap_or(1))),
            (Algorithm::Gzip, quality @ (None | Some(..=9))) => Ok(Codec::Gzip(quality.unwrap_or(6))),
            (Algorithm::Gzip, _) => Err(invalid!("compression.quality: gzip takes 1 to 9")),
            (_, Some(_)) => Err(invalid!("compression.quality: only zstd and gzip have one; remove it")),
            (Algorithm::Lz4, None) => Ok(Codec::Lz4),
            (Algorithm::Snappy, None) => Ok(Codec::Snappy),
            (Algorithm::None, None) => Ok(Codec::None),
        }
    }
}

impl Work for Backup {
    type Job = (Location, Settings);
    const STYLE: Style = Style::Stream;

    fn resolve(&self, inputs: &Inputs) -> Result<Self::Job> {
        let spec = &self.spec;
        let triggers = spec.segment_rollover_triggers.clone().unwrap_or_default();
        let segment_size =
            triggers.size.as_ref().map_or(Ok(100 * MIB), Size::bytes).at("segmentRolloverTriggers.size")?;
        let retention = spec
            .retention
            .as_ref()
            .map(|retention| parse_duration(&retention.delete_after))
            .transpose()
            .at("retention.deleteAfter")?;
        let (selection, codec, spool_limit) = (spec.selection()?, spec.codec()?, spec.spool_limit()?);
        let (location, hub) = (archive_location(&spec.sink, inputs)?, inputs.get(&spec.source)?);
        let settings = Settings {
            name: self.name_any(),
            take_over_from: spec.take_over_from.clone(),
            kafka: connections::kafka(&hub, inputs)?,
            registry: connections::registry(&hub, inputs)?,
            selection,
            segment_size,
            segment_timeout: triggers.timeout_seconds.map(|seconds| Duration::from_secs(seconds.into())),
            codec,
            spool_limit,
            retention,
            new_generations: spec.on_topic_recreated == OnTopicRecreated::NewGeneration,
            worker: Share::WHOLE,
            follow: true,
        };
        Ok((location, settings))
    }

    async fn work((location, settings): Self::Job, context: &Context<BackupProgress>) -> Result<()> {
        let settings = Settings { worker: context.share, follow: context.patient, ..settings };
        let tell = |state: &BackupState| context.tell(|report| describe(state, context, report));
        backup::run(open_archive(&location).await?, settings, &context.stop, &tell).await?;
        if context.stop.is_cancelled() && (context.in_cluster || !context.patient) {
            Err(Error::interrupted())
        } else {
            Ok(())
        }
    }
}

fn describe(state: &BackupState, context: &Context<BackupProgress>, report: &mut Report<BackupProgress>) {
    let missing = list_some(state.missing_topics.iter().map(|topic| format!("`{topic}`")), 10, ", ");
    match (state.failures.first(), &state.outage) {
        (Some(first), _) => report.conclude(Outcome::Failed, &first.reason(), list_some(&state.failures, 5, "; ")),
        (None, Some(outage)) => report.conclude(Outcome::Waiting, &outage.reason(), &outage.message),
        _ if !state.started => report.conclude(Outcome::Waiting, "Starting", "connecting to Kafka and the store"),
        _ if !missing.is_empty() && !context.stop.is_cancelled() => {
            report.conclude(
                if context.patient { Outcome::Waiting } else { Outcome::Failed },
                "TopicNotFound",
                format!("Kafka has no topic {missing}"),
            );
        }
        _ => report.conclude(Outcome::Working, "", ""),
    }
    if !state.started {
        return;
    }
    // Every worker sees the same tables, so one lists them for all.
    let lists = if context.share.index == 0 { api::LIST_LIMIT } else { 0 };
    let heads = || state.tables.values();
    let counters = &state.counters;
    let rollovers = |cause| counters.rollovers.get(&cause).copied().unwrap_or(0);
    let gap = |(topic, gap): &(String, crate::archive::Gap)| api::Gap {
        topic: topic.clone(),
        partition: gap.partition,
        first_offset: gap.first_offset,
        last_offset: gap.last_offset,
    };
    let progress = BackupProgress {
        topics: state.tables.len() as u64,
        partitions: heads()
            .filter_map(|head| head.generations.last())
            .map(|latest| latest.partitions.len() as u64)
            .sum(),
        records: heads().map(|head| head.rows).sum(),
        bytes: heads().map(|head| head.bytes).sum(),
        segments: heads().map(|head| head.segment_count()).sum(),
        lag: state.lag,
        records_read: counters.records_read,
        bytes_read: counters.bytes_read,
        incomplete_rows: counters.rows.incomplete,
        dropped_rows: counters.rows.dropped,
        sanitized_rows: counters.rows.sanitized,
        oldest_uncommitted_seconds: two_digits(state.oldest_uncommitted.as_secs()),
        gaps: state.gaps[state.gaps.len().saturating_sub(lists)..].iter().map(gap).collect(),
        total_gaps: heads().map(|head| head.gaps.next_id()).sum(),
        inexact_records: heads().map(|head| head.inexact_records).sum(),
        rollovers: Rollovers {
            size: rollovers(Cause::Size),
            timeout: rollovers(Cause::Timeout),
            spool: rollovers(Cause::Spool),
            flush: rollovers(Cause::Flush),
        },
    };
    let lost = (progress.total_gaps > 0)
        .then(|| format!("Kafka deleted {} ranges before they were archived; see status.gaps", progress.total_gaps));
    report.findings = vec![
        Finding::new("CaughtUp", state.lag == 0, if state.lag == 0 { "NoLag" } else { "Lagging" }, ""),
        Finding::warning("DataLost", lost),
        Finding::warning("MetadataNotSaved", state.unsaved.as_ref().map(Error::to_string)),
    ];
    report.tables = heads().filter(|head| head.definition.is_some()).take(lists).map(|head| snapshot(head)).collect();
    report.progress = Some(progress);
}

/// So that a segment that stays open for a day does not cost a status write each second.
fn two_digits(number: u64) -> u64 {
    let step = 10_u64.pow(number.max(1).ilog10().saturating_sub(1));
    number / step * step
}
