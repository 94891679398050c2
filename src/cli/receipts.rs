//! `segmentry receipts`.

use super::archive::{find, open};
use super::inspect::Inspect;
use super::output::{Output, print, print_json};
use crate::archive::{MATCHER, RequestState};
use crate::engine::purge::receipts::{self, Receipt, TableReceipt};
use crate::error::Result;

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
}

impl Receipts {
    pub async fn execute(&self) -> Result<()> {
        let tables = find(
            &open(&self.inspect.archive).await?,
            self.inspect.table.as_deref(),
        )
        .await?;
        let mut receipts = receipts::read(&tables, self.file.as_deref()).await?;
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
    for covered in &table.offsets {
        print(format_args!(
            "    generation {}, partition {}: offsets below {}",
            covered.generation, covered.partition, covered.end_offset
        ))?;
    }
    Ok(())
}
