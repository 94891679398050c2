//! `segmentry receipts`.

use std::path::PathBuf;

use super::archive::{find_with_dropped, open};
use super::inspect::Inspect;
use super::output::{Exit, Output, print, print_json};
use super::run::read_text;
use crate::archive::{MATCHER, RequestState};
use crate::engine::purge::receipts::{Audit, Choice, Receipt, TableReceipt};
use crate::error::{At, Result};
use crate::support::signing::PublicKey;
use crate::support::text::list_some;

#[derive(clap::Args)]
pub struct Receipts {
    #[command(flatten)]
    pub inspect: Inspect,
    /// Only the receipts of this request file
    #[arg(long, value_name = "URI")]
    pub file: Option<String>,
    /// Also the requests that have no receipt: those in progress, failed or withdrawn
    #[arg(long)]
    pub all: bool,
    /// Only the receipts of this task
    #[arg(long, value_name = "NAME")]
    pub task: Option<String>,
    /// Only those processed since this date in UTC, or this time, such as 2026-01-31T09:00:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub since: Option<jiff::Timestamp>,
    /// Exit 1 unless each of them is there, and is as this Ed25519 key signed it. Repeat it for rotated keys
    #[arg(long, value_name = "PUBLIC.pem")]
    pub verify: Vec<PathBuf>,
}

fn parse_time(text: &str) -> Result<jiff::Timestamp, jiff::Error> {
    text.parse()
        .or_else(|_| jiff::tz::Offset::UTC.to_timestamp(text.parse()?))
}

impl Receipts {
    pub async fn execute(&self) -> Result<Exit> {
        let read_key = |path: &PathBuf| {
            read_text(path)
                .and_then(|pem| PublicKey::from_pem(pem.as_bytes()))
                .at(format_args!("--verify {}", path.display()))
        };
        let keys = self
            .verify
            .iter()
            .map(read_key)
            .collect::<Result<Vec<_>>>()?;
        let archive = open(&self.inspect.archive).await?;
        let tables = find_with_dropped(&archive, self.inspect.table.as_deref()).await?;
        let table = self
            .inspect
            .table
            .as_ref()
            .map(|_| tables[0].table.name.clone());
        let choice = Choice {
            table,
            file: self.file.clone(),
            task: self.task.clone(),
            since: self.since,
        };
        let audit = Audit::read(&archive, &tables, choice).await?;
        let receipts = audit.receipts();
        let count = receipts
            .iter()
            .filter(|receipt| receipt.state == RequestState::Processed)
            .count();
        // A reader that stops early must not turn a failed check into a success.
        let printed = self.print(receipts);
        if keys.is_empty() {
            return printed.map(|()| Exit::Success);
        }
        let mut problems = audit.problems(&keys);
        problems.extend(
            (count == 0).then(|| "there is no such receipt, so nothing is verified".into()),
        );
        problems
            .iter()
            .for_each(|problem| eprintln!("error: {problem}"));
        if !problems.is_empty() {
            return Ok(Exit::Failure);
        }
        eprintln!("{count} receipts are verified.");
        printed.map(|()| Exit::Success)
    }

    fn print(&self, mut receipts: Vec<Receipt>) -> Result<()> {
        let is_json = self.inspect.output == Output::Json;
        // A program takes each item of the JSON for a receipt. A person should see what will never get one.
        receipts.retain(|receipt| {
            self.all
                || receipt.state == RequestState::Processed
                || (receipt.state == RequestState::Withdrawn && !is_json)
        });
        if is_json {
            return print_json(&receipts);
        } else if receipts.is_empty() {
            return print("No file has been processed.");
        }
        receipts.iter().try_for_each(show)
    }
}

fn show(receipt: &Receipt) -> Result<()> {
    print(format_args!(
        "{}\n  written    {}\n  task       {}\n  first seen {}",
        receipt.file.escape_debug(),
        receipt.modified_at,
        receipt.task,
        receipt.first_seen_at
    ))?;
    let (Some(first), Some(last)) = (&receipt.processed_at, &receipt.last_processed_at) else {
        return print(format_args!(
            "  state      {:?}: no receipt; {} records were erased\n",
            receipt.state, receipt.records_purged
        ));
    };
    print(format_args!("  processed  {first}"))?;
    if last != first {
        print(format_args!("  last again {last}"))?;
    }
    if receipt.matcher < MATCHER {
        print(
            "  matcher    the old one, which could miss records; its task checks it again while the file is there",
        )?;
    }
    print(format_args!(
        "  erased     {} records; {} rows of the file skipped",
        receipt.records_purged, receipt.rows_skipped
    ))?;
    if receipt.records_redacted > 0 {
        print(format_args!(
            "  redacted   {} records",
            receipt.records_redacted
        ))?;
    }
    if let Some(number) = receipt.number {
        print(format_args!("  signed     as number {number}"))?;
    }
    receipt.tables.iter().try_for_each(show_table)?;
    print(format_args!("  {}\n", receipt.not_erased))
}

fn show_table(table: &TableReceipt) -> Result<()> {
    let TableReceipt {
        table: name,
        records_purged,
        segments_rewritten,
        undecodable_records,
        ..
    } = table;
    print(format_args!(
        "  table {name}: {records_purged} records from {segments_rewritten} segments, {undecodable_records} undecodable"
    ))?;
    for field in &table.missing_fields {
        print(format_args!("    has no field `{field}`"))?;
    }
    if !table.redacted_paths.is_empty() {
        print(format_args!(
            "    {} records redacted at {}",
            table.records_redacted,
            list_some(&table.redacted_paths, usize::MAX, ", ")
        ))?;
    }
    if table.traces.as_ref().is_some_and(Vec::is_empty) {
        print("    searched, and has no trace")?;
    }
    for trace in table.traces.iter().flatten() {
        print(format_args!(
            "    {} records remain with a trace at `{}`",
            trace.records, trace.path
        ))?;
    }
    for covered in &table.offsets {
        print(format_args!(
            "    generation {}, partition {}: offsets below {}",
            covered.generation, covered.partition, covered.end_offset
        ))?;
    }
    Ok(())
}
