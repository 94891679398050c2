//! The worker of a Backup.

use std::time::Duration;

use kube::ResourceExt;

use super::adapter::{Adapter, Host, WorkerContext, snapshot};
use crate::api::{
    self, Algorithm, Backup, BackupProgress, BackupSpec, Cause, Finding, OnTopicRecreated, Outcome,
    Report, Rollovers, Size,
};
use crate::archive::{BackupIdentity, OnRecreated, Tenure};
use crate::engine::Share;
use crate::engine::backup::{self, BackupState, Rollover, Settings};
use crate::error::{At, Error, Result, invalid};
use crate::store::Location;
use crate::support::text::list_some;
use crate::support::units::{GIB, MIB, parse_duration};
use crate::table::Codec;
use crate::worker::resolve::{self, Resolver, archive_location, open_archive};

impl BackupSpec {
    fn spool_limit(&self) -> Result<u64> {
        let limit = self
            .spool
            .as_ref()
            .and_then(|spool| spool.size_limit.as_ref());
        match limit
            .map_or(Ok(4 * GIB), Size::bytes)
            .at("spool.sizeLimit")?
        {
            limit if limit < MIB => Err(invalid!("spool.sizeLimit: must be at least 1 MiB")),
            limit => Ok(limit),
        }
    }

    fn codec(&self) -> Result<Codec> {
        let compression = self.compression.clone().unwrap_or_default();
        match (compression.algorithm, compression.quality) {
            (Algorithm::Zstd, quality) => Ok(Codec::Zstd(quality.unwrap_or(1))),
            (Algorithm::Gzip, quality @ (None | Some(..=9))) => {
                Ok(Codec::Gzip(quality.unwrap_or(6)))
            }
            (Algorithm::Gzip, _) => Err(invalid!("compression.quality: gzip takes 1 to 9")),
            (_, Some(_)) => Err(invalid!(
                "compression.quality: only zstd and gzip have one; remove it"
            )),
            (Algorithm::Lz4, None) => Ok(Codec::Lz4),
            (Algorithm::Snappy, None) => Ok(Codec::Snappy),
            (Algorithm::None, None) => Ok(Codec::None),
        }
    }
}

pub struct ResolvedBackup {
    location: Location,
    settings: Settings,
}

impl Adapter for Backup {
    type Resolved = ResolvedBackup;
    fn resolve(&self, resolver: &Resolver) -> Result<Self::Resolved> {
        let spec = &self.spec;
        let triggers = spec.segment_rollover_triggers.clone().unwrap_or_default();
        let segment_size = triggers
            .size
            .as_ref()
            .map_or(Ok(100 * MIB), Size::bytes)
            .at("segmentRolloverTriggers.size")?;
        let retention = spec
            .retention
            .as_ref()
            .map(|retention| parse_duration(&retention.delete_after))
            .transpose()
            .at("retention.deleteAfter")?;
        let (selection, codec, spool_limit) =
            (spec.selection()?, spec.codec()?, spec.spool_limit()?);
        let location = archive_location(&spec.sink, resolver)?;
        let hub = resolver.get(&spec.source)?;
        let settings = Settings {
            identity: BackupIdentity {
                name: self.name_any(),
                take_over_from: spec.take_over_from.clone(),
            },
            kafka: resolve::kafka(&hub, resolver)?,
            registry: resolve::registry(&hub, resolver)?,
            selection,
            segment_size,
            segment_timeout: triggers
                .timeout_seconds
                .map(|seconds| Duration::from_secs(seconds.into())),
            codec,
            spool_limit,
            retention,
            on_recreated: match spec.on_topic_recreated {
                OnTopicRecreated::Fail => OnRecreated::Fail,
                OnTopicRecreated::NewGeneration => OnRecreated::NewGeneration,
            },
            worker: Share::WHOLE,
            tenure: Tenure::UntilStopped,
        };
        Ok(ResolvedBackup { location, settings })
    }

    async fn work(
        ResolvedBackup { location, settings }: Self::Resolved,
        context: &WorkerContext<BackupProgress>,
    ) -> Result<()> {
        let tenure = if context.host == Host::Once {
            Tenure::UntilCaughtUp
        } else {
            Tenure::UntilStopped
        };
        let settings = Settings {
            worker: context.share,
            tenure,
            ..settings
        };
        let tell = |state: &BackupState| {
            context
                .report
                .tell(|report| describe(state, context, report))
        };
        backup::run(
            open_archive(&location).await?,
            settings,
            &context.stop,
            &tell,
        )
        .await?;
        if context.stop.is_cancelled() && context.host != Host::Following {
            Err(Error::interrupted())
        } else {
            Ok(())
        }
    }
}

fn describe(
    state: &BackupState,
    context: &WorkerContext<BackupProgress>,
    report: &mut Report<BackupProgress>,
) {
    set_outcome(state, context, report);
    if !state.started {
        return;
    }
    let progress = progress(state, context.list_limit());
    let lost = (progress.total_gaps > 0).then(|| {
        format!(
            "Kafka deleted {} ranges before they were archived; see status.gaps",
            progress.total_gaps
        )
    });
    report.findings = vec![
        Finding::new(
            "CaughtUp",
            state.lag == 0,
            if state.lag == 0 { "NoLag" } else { "Lagging" },
            "",
        ),
        Finding::warning("DataLost", lost),
        Finding::warning(
            "MetadataNotSaved",
            state.unsaved.as_ref().map(Error::to_string),
        ),
    ];
    let defined = state
        .tables
        .values()
        .filter(|head| head.definition.is_some());
    report.tables = defined
        .take(context.list_limit())
        .map(|head| snapshot(head))
        .collect();
    report.progress = Some(progress);
}

fn set_outcome(
    state: &BackupState,
    context: &WorkerContext<BackupProgress>,
    report: &mut Report<BackupProgress>,
) {
    if let Some(first) = state.failures.first() {
        report.fail(Cause::new(
            first.reason(),
            list_some(&state.failures, 5, "; "),
        ));
    } else if let Some(outage) = &state.outage {
        report.wait(Cause::of(outage));
    } else if !state.started {
        report.wait(Cause::new("Starting", "connecting to Kafka and the store"));
    } else if state.missing_topics.is_empty() || context.stop.is_cancelled() {
        report.set_outcome(Outcome::Working);
    } else {
        let missing = list_some(
            state
                .missing_topics
                .iter()
                .map(|topic| format!("`{topic}`")),
            10,
            ", ",
        );
        let cause = Cause::new("TopicNotFound", format!("Kafka has no topic {missing}"));
        if context.host == Host::Once {
            report.fail(cause)
        } else {
            report.wait(cause)
        }
    }
}

fn progress(state: &BackupState, list_limit: usize) -> BackupProgress {
    let heads = || state.tables.values();
    let counters = &state.counters;
    let rollovers = |cause| counters.rollovers.get(&cause).copied().unwrap_or(0);
    let gaps = state.gaps.iter().flat_map(|(topic, gaps)| {
        gaps.iter().map(|gap| api::Gap {
            topic: topic.clone(),
            partition: gap.partition,
            first_offset: gap.first_offset,
            last_offset: gap.last_offset,
        })
    });
    BackupProgress {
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
        gaps: if list_limit > 0 {
            api::newest(gaps.collect())
        } else {
            Vec::new()
        },
        total_gaps: heads().map(|head| head.gaps.next_id()).sum(),
        inexact_records: heads().map(|head| head.inexact_records).sum(),
        rollovers: Rollovers {
            size: rollovers(Rollover::Size),
            timeout: rollovers(Rollover::Timeout),
            spool: rollovers(Rollover::Spool),
            flush: rollovers(Rollover::Flush),
        },
    }
}

/// So that a segment that stays open for a day does not cost a status write each second.
fn two_digits(number: u64) -> u64 {
    let step = 10_u64.pow(number.max(1).ilog10().saturating_sub(1));
    number / step * step
}
