//! A purge's state, as its report shows it.

use crate::api::{
    self, FailedFile, Finding, LastRun, PurgeCounts, PurgeProgress, Report, TableMatches,
};
use crate::api::{Cause, Outcome};
use crate::archive::FileVersion;
use crate::engine::purge::Waiting;
use crate::engine::purge::{Matched, PurgeState};
use crate::support::text::list_some;
use crate::worker::adapters::adapter::WAITING_FOR_BACKUP;
use crate::worker::adapters::adapter::snapshot;
use std::collections::{BTreeMap, BTreeSet};

pub fn describe(state: &PurgeState, shown: usize, report: &mut Report<PurgeProgress>) {
    let failed = state
        .failed
        .iter()
        .take(shown)
        .map(|(file, reason)| FailedFile {
            uri: file.uri.clone(),
            reason: reason.clone(),
        });
    let mut tables: Vec<TableMatches> = state.matched.iter().map(table_matches).collect();
    tables.sort_by_key(|table| std::cmp::Reverse(table.records_matched));
    tables.truncate(shown);
    let counts = PurgeCounts {
        tables,
        records_redacted: state.tallies.values().map(|tally| tally.redacted).sum(),
        traces_found: state.traces.values().flat_map(BTreeMap::values).sum(),
        records_purged: state.tallies.values().map(|tally| tally.purged).sum(),
        segments_rewritten: state.tallies.values().map(|tally| tally.rewritten).sum(),
        rows_skipped: state.skipped.values().map(|(count, _)| count).sum(),
        undecodable_records: state.undecodable,
        dry_run: state.dry_run,
        records_matched: state.matched.values().map(|matched| matched.records).sum(),
        segments_matched: state.matched.values().map(|matched| matched.segments).sum(),
    };
    report.progress = Some(PurgeProgress {
        watermark_start_time_ms: state.watermark,
        processed_input_files: state.processed[state.processed.len().saturating_sub(shown)..]
            .to_vec(),
        total_processed_input_files: state.processed.len() as u64,
        processing_input_files: state.processing.iter().take(shown).cloned().collect(),
        total_processing_input_files: state.processing.len() as u64,
        failed_input_files: failed.collect(),
        total_failed_input_files: state.failed.len() as u64,
        withdrawn_input_files: state.withdrawn[state.withdrawn.len().saturating_sub(shown)..]
            .to_vec(),
        total_withdrawn_input_files: state.withdrawn.len() as u64,
        oldest_unprocessed_time: state.oldest_unprocessed.map(api::time_of),
        records_purged: state.records_purged,
        records_redacted: state.records_redacted,
        last_run: LastRun::of(counts),
        next_run_time: None,
    });
    let lines = |(uri, (count, lines)): (&String, &(u64, Vec<u64>))| {
        let more = if *count > lines.len() as u64 {
            format!(" and {} more", count - lines.len() as u64)
        } else {
            String::new()
        };
        format!("{uri}: lines {}{more}", list_some(lines, usize::MAX, ", "))
    };
    // A run that takes no file leaves the last word on skipped rows standing.
    if state.took_files {
        let skipped = (!state.skipped.is_empty()).then(|| {
            format!(
                "rows with an empty or null field were skipped: {}",
                list_some(state.skipped.iter().map(lines), 10, "; ")
            )
        });
        report.findings = vec![
            Finding::warning("RowsSkipped", skipped),
            Finding::warning("TracesFound", traces(state)),
        ];
    }
    report.tables = state
        .heads
        .iter()
        .filter(|head| head.definition.is_some())
        .take(shown)
        .map(|head| snapshot(head))
        .collect();
}

fn table_matches((table, matched): (&String, &Matched)) -> TableMatches {
    TableMatches {
        table: table.clone(),
        records_matched: matched.records,
        redacted_paths: matched.redacted_paths.iter().cloned().collect(),
    }
}

fn traces(state: &PurgeState) -> Option<String> {
    let of_table = |(table, paths): (&String, &BTreeMap<String, u64>)| {
        format!(
            "`{table}` at {}",
            list_some(paths.keys().map(|path| format!("`{path}`")), 5, ", ")
        )
    };
    (!state.traces.is_empty()).then(|| {
        format!(
            "records that remain hold a request's cells: {}",
            list_some(state.traces.iter().map(of_table), 10, "; ")
        )
    })
}

pub fn conclude(failed: &BTreeMap<FileVersion, String>, report: &mut Report<PurgeProgress>) {
    let causes = failed
        .iter()
        .map(|(file, cause)| format!("{}: {cause}", file.uri));
    if failed.is_empty() {
        report.set_outcome(Outcome::Done)
    } else {
        report.fail(Cause::new("InputFilesFailed", list_some(causes, 3, "; ")))
    }
}

pub fn waiting_for(waiting: &BTreeSet<Waiting>) -> Cause {
    let topic = |one: &Waiting| match one {
        Waiting::AnyTopic => "any topic".into(),
        Waiting::Topic(name) => format!("`{name}`"),
    };
    let topics = list_some(waiting.iter().map(topic), 5, ", ");
    let message = format!(
        "what is archived is erased, but the backup has yet to commit what Kafka held of {topics}; is it paused or failing?"
    );
    Cause::new(WAITING_FOR_BACKUP, message)
}
