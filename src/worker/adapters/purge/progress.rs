//! A purge's state, as its report shows it.

use crate::api::{self, FailedFile, Finding, LastRun, PurgeCounts, PurgeProgress, Report};
use crate::engine::purge::PurgeState;
use crate::support::text::list_some;
use crate::worker::adapters::adapter::snapshot;

pub fn describe(state: &PurgeState, shown: usize, report: &mut Report<PurgeProgress>) {
    let failed = state
        .failed
        .iter()
        .take(shown)
        .map(|(file, reason)| FailedFile {
            uri: file.uri.clone(),
            reason: reason.clone(),
        });
    let counts = PurgeCounts {
        records_purged: state.tallies.values().map(|tally| tally.purged).sum(),
        segments_rewritten: state.tallies.values().map(|tally| tally.rewritten).sum(),
        rows_skipped: state.skipped.values().map(|(count, _)| count).sum(),
        undecodable_records: state.undecodable,
        records_matched: state.matched.0,
        segments_matched: state.matched.1,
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
        oldest_unprocessed_time: state.oldest_unprocessed.map(api::time_of),
        records_purged: state.records_purged,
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
        report.findings = vec![Finding::warning("RowsSkipped", skipped)];
    }
    report.tables = state
        .heads
        .iter()
        .filter(|head| head.definition.is_some())
        .take(shown)
        .map(|head| snapshot(head))
        .collect();
}
