//! A purge's state, as its report shows it.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::{
    self, Cause, FailedFile, Finding, LastRun, Outcome, PurgeCounts, PurgeProgress, Report,
    RequestFile, RequestFileState, TableMatches,
};
use crate::archive::FileVersion;
use crate::engine::purge::{FileState, Matched, PurgeState, Waiting};
use crate::support::text::list_some;
use crate::worker::adapters::adapter::{WAITING_FOR_BACKUP, snapshot};

/// An entry with counts is several times the size of a URI.
const OPEN_WITH_COUNTS: usize = 100;
const PROCESSED_WITH_COUNTS: usize = 20;

pub fn describe(
    state: &PurgeState,
    run_started_at: i64,
    shown: usize,
    report: &mut Report<PurgeProgress>,
) {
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
    let is_of_this_run = |file: &&FileState| {
        !file.is_outstanding && file.counts.processed_at >= Some(run_started_at)
    };
    let files_processed = state.files.iter().filter(is_of_this_run).count() as u64;
    let outstanding = state
        .files
        .iter()
        .filter(|file| file.is_outstanding)
        .count() as u64;
    let listed = listed_files(state, shown);
    let counts = PurgeCounts {
        tables,
        files_open: if state.dry_run {
            0
        } else {
            files_processed + outstanding
        },
        files_processed,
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
        input_files: listed
            .iter()
            .map(|file| request_file(file, state))
            .collect(),
        oldest_unprocessed_time: state.oldest_unprocessed.map(api::time_of),
        records_purged: state.records_purged,
        records_redacted: state.records_redacted,
        last_run: LastRun::of(counts),
        next_run_time: None,
    });
    // A run that takes no file leaves the last word on skipped rows standing.
    if state.took_files {
        report.findings = vec![
            Finding::warning("RowsSkipped", skipped(state, &listed)),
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

fn listed_files(state: &PurgeState, shown: usize) -> Vec<&FileState> {
    let (open, processed) = state
        .files
        .split_at(state.files.partition_point(|file| file.is_outstanding));
    open.iter()
        .take(OPEN_WITH_COUNTS)
        .chain(processed.iter().take(PROCESSED_WITH_COUNTS))
        .take(shown)
        .collect()
}

fn request_file(file: &FileState, purge: &PurgeState) -> RequestFile {
    let FileState {
        version, counts, ..
    } = file;
    let state = if purge.failed.contains_key(version) {
        RequestFileState::Failed
    } else if !file.is_outstanding {
        RequestFileState::Processed
    } else if purge.processing.contains(&version.uri) {
        RequestFileState::Processing
    } else {
        RequestFileState::Waiting
    };
    RequestFile {
        uri: version.uri.clone(),
        state,
        written_time: (version.modified_at > 0).then(|| api::time_of(version.modified_at)),
        records_purged: counts.purged,
        records_redacted: counts.redacted,
        rows_skipped: counts.rows_skipped,
    }
}

/// With the lines of this run's files. Of earlier ones the ledger has only a count, and a new version clears it.
fn skipped(state: &PurgeState, listed: &[&FileState]) -> Option<String> {
    let now = state.skipped.iter().map(|(uri, (count, lines))| {
        let more = match count.saturating_sub(lines.len() as u64) {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        format!("{uri}: lines {}{more}", list_some(lines, usize::MAX, ", "))
    });
    let mut seen: BTreeSet<&String> = state.skipped.keys().collect();
    let in_directory = state.files.iter().filter(|file| file.is_in_directory);
    let earlier = in_directory
        .chain(listed.iter().copied())
        .filter(|file| seen.insert(&file.version.uri) && file.counts.rows_skipped > 0);
    let earlier =
        earlier.map(|file| format!("{}: {} rows", file.version.uri, file.counts.rows_skipped));
    let files = list_some(now.chain(earlier).collect::<Vec<_>>(), 10, "; ");
    (!files.is_empty()).then(|| format!("rows with an empty or null field were skipped: {files}"))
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
    // Taking an earlier file out of the directory is the way to say that its traces have been seen.
    let earlier = state
        .files
        .iter()
        .filter(|file| file.is_in_directory && file.counts.traces > 0 && state.traces.is_empty());
    let earlier = earlier.map(|file| format!("see the receipt of {}", file.version.uri));
    let places = list_some(state.traces.iter().map(of_table).chain(earlier), 10, "; ");
    (!places.is_empty()).then(|| format!("records that remain hold a request's cells: {places}"))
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
