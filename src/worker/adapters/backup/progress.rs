//! A backup's state, as its report shows it.

use crate::api::{self, BackupProgress, Cause, Finding, Outcome, Report, Rollovers};
use crate::archive::{Head, SMALL_SEGMENT};
use crate::engine::backup::{BackupState, Rollover, Settings};
use crate::error::Error;
use crate::support::text::list_some;
use crate::worker::adapters::adapter::{Host, WorkerContext, snapshot};
use crate::worker::adapters::findings::{idle_transforms_finding, upkeep_findings};

pub fn describe(
    state: &BackupState,
    settings: &Settings,
    context: &WorkerContext<BackupProgress>,
    report: &mut Report<BackupProgress>,
) {
    set_outcome(state, context, report);
    if !state.started {
        return;
    }
    let progress = progress(state, context.list_limit());
    report.findings = vec![
        caught_up(state, settings),
        data_lost(state, progress.total_gaps),
        Finding::warning(
            "MetadataNotSaved",
            state.unsaved.as_ref().map(Error::to_string),
        ),
        schemas_missing(state, settings),
        retention_skipped(state, settings),
        idle_transforms_finding(&state.idle_transforms),
    ];
    let heads = state
        .tables
        .iter()
        .map(|(name, head)| (name.as_str(), &**head));
    report
        .findings
        .extend(upkeep_findings(heads, &state.refused_chores));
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

fn caught_up(state: &BackupState, settings: &Settings) -> Finding {
    let cause = |reason, message: String| Finding::new("CaughtUp", false, reason, message);
    if !state.unseen.is_empty() {
        cause("LagUnknown", list_some(&state.unseen, 5, "; "))
    } else if state.lag > 0 {
        cause("Lagging", String::new())
    } else if state.tables.is_empty() && settings.selection.paused.is_empty() {
        cause("NoTopics", "it chooses none of Kafka's topics".into())
    } else {
        Finding::new("CaughtUp", true, "NoLag", "")
    }
}

fn data_lost(state: &BackupState, gaps: u64) -> Finding {
    let ended_unseen = |head: &Head| {
        head.generations
            .iter()
            .rev()
            .skip(1)
            .flat_map(|earlier| &earlier.partitions)
            .any(|partition| !partition.saw_end)
    };
    let unseen: Vec<String> = state
        .tables
        .iter()
        .filter(|(_, head)| ended_unseen(head))
        .map(|(name, _)| format!("`{name}`"))
        .collect();
    if gaps > 0 || unseen.is_empty() {
        return Finding::warning(
            "DataLost",
            (gaps > 0)
                .then(|| format!("the archive lacks {gaps} ranges of offsets; see status.gaps")),
        );
    }
    let message = format!(
        "no backup saw the end of an earlier generation of {}, which may have had more records than are archived",
        list_some(unseen, 5, ", ")
    );
    Finding {
        unknown: true,
        ..Finding::new("DataLost", false, "EndNotSeen", message)
    }
}

fn schemas_missing(state: &BackupState, settings: &Settings) -> Finding {
    let cause = if settings.registry.is_some() {
        "which the registry has not given"
    } else {
        "and the EventHub has no `schemaRegistry`"
    };
    let wanted = state.tables.iter().filter_map(|(name, head)| {
        let ids: Vec<_> = head
            .generations
            .iter()
            .flat_map(|generation| &generation.wanted_schemas)
            .collect();
        (!ids.is_empty()).then(|| {
            format!(
                "`{name}` uses the schemas {}, {cause}",
                list_some(ids, 5, ", ")
            )
        })
    });
    let causes = list_some(
        wanted.chain(state.unusable_schemas.iter().cloned()),
        5,
        "; ",
    );
    Finding::warning(
        "SchemasMissing",
        (!causes.is_empty()).then(|| {
            format!(
                "records are archived, but cannot be searched or purged by their fields: {causes}"
            )
        }),
    )
}

fn retention_skipped(state: &BackupState, settings: &Settings) -> Finding {
    let is_kept = |name: &str, head: &Head| {
        settings.policy_of(name).retention.is_some_and(|retention| {
            head.generations
                .iter()
                .any(|saved| retention.passes_by(saved))
        })
    };
    let topics = list_some(
        state
            .tables
            .iter()
            .filter(|(name, head)| is_kept(name, head))
            .map(|(name, _)| format!("`{name}`")),
        10,
        ", ",
    );
    let message = format!(
        "retention passes by {topics}, which Kafka compacts and never deletes from; retention.includeCompacted would delete live keys"
    );
    Finding::warning("RetentionSkipped", (!topics.is_empty()).then_some(message))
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
            cause: format!("{:?}", gap.cause),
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
        fragmented_topics: state
            .tables
            .iter()
            .filter(|(_, head)| is_fragmented(head))
            .map(|(name, _)| name.clone())
            .take(list_limit)
            .collect(),
        small_segments: heads().map(|head| head.gauges.small_segments()).sum(),
        newest_records: newest_records(state, list_limit),
        lag: state.unseen.is_empty().then_some(state.lag),
        lag_unknown_since: None,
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
        inexact_records: 0,
        rollovers: Rollovers {
            size: rollovers(Rollover::Size),
            timeout: rollovers(Rollover::Timeout),
            spool: rollovers(Rollover::Spool),
            flush: rollovers(Rollover::Flush),
        },
    }
}

fn newest_records(state: &BackupState, list_limit: usize) -> Vec<api::NewestRecord> {
    let mut newest: Vec<_> = state
        .tables
        .iter()
        .filter_map(|(topic, head)| {
            Some(api::NewestRecord {
                topic: topic.clone(),
                time: api::time_of(head.gauges.newest_record().filter(|_| head.rows > 0)?),
            })
        })
        .collect();
    newest.sort_by_key(|record| record.time.0);
    newest.truncate(list_limit);
    newest
}

/// By the mean, which `HEAD` alone gives.
fn is_fragmented(head: &Head) -> bool {
    const PILE: u64 = 100;
    let partitions = head
        .generations
        .last()
        .map_or(1, |latest| latest.partitions.len().max(1)) as u64;
    head.segment_count() >= PILE * partitions && head.bytes < head.segment_count() * SMALL_SEGMENT
}

/// So that a segment that stays open for a day does not cost a status write each second.
fn two_digits(number: u64) -> u64 {
    let step = 10_u64.pow(number.max(1).ilog10().saturating_sub(1));
    number / step * step
}
