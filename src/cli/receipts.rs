//! `segmentry receipts`.

use super::archive::{find, open};
use super::inspect::Inspect;
use super::output::{Output, print, print_json};
use crate::engine::purge::receipts;
use crate::error::Result;

#[derive(clap::Args)]
pub struct Receipts {
    #[command(flatten)]
    pub inspect: Inspect,
    /// Only the receipts of this request file
    #[arg(long, value_name = "URI")]
    pub file: Option<String>,
}

impl Receipts {
    pub async fn execute(&self) -> Result<()> {
        let tables = find(
            &open(&self.inspect.archive).await?,
            self.inspect.table.as_deref(),
        )
        .await?;
        let receipts = receipts::read(&tables, self.file.as_deref()).await?;
        if self.inspect.output == Output::Json {
            return print_json(&receipts);
        } else if receipts.is_empty() {
            return print("No file has been processed.");
        }
        for receipt in &receipts {
            print(format_args!(
                "{}\n  sha256     {}\n  task       {}",
                receipt.file.escape_debug(),
                receipt.sha256,
                receipt.task
            ))?;
            print(format_args!(
                "  first seen {}\n  processed  {}",
                receipt.first_seen_at, receipt.processed_at
            ))?;
            print(format_args!(
                "  erased     {} records; {} rows of the file skipped",
                receipt.records_purged, receipt.rows_skipped
            ))?;
            for table in &receipt.tables {
                let records = table.records_purged;
                let segments = table.segments_rewritten;
                let undecodable = table.undecodable_records;
                print(format_args!(
                    "  table {}: {records} records from {segments} segments, {undecodable} undecodable",
                    table.table
                ))?;
                table
                    .missing_fields
                    .iter()
                    .try_for_each(|field| print(format_args!("    has no field `{field}`")))?;
                for covered in &table.offsets {
                    print(format_args!(
                        "    generation {}, partition {}: offsets below {}",
                        covered.generation, covered.partition, covered.end_offset
                    ))?;
                }
            }
            print(format_args!("  {}\n", receipt.not_erased))?;
        }
        Ok(())
    }
}
