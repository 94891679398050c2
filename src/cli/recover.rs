//! `segmentry recover`: rebuilds a table's `HEAD`.

use super::archive::{find_with_dropped, open};
use super::output::print;
use crate::archive::{Gap, Recovered, Recovery};
use crate::error::Result;

#[derive(clap::Args)]
pub struct Recover {
    /// A directory, or an s3://, gs:// or az:// URI, reached with the AWS_*, GOOGLE_* or AZURE_* variables
    archive: String,
    /// A topic's name, or an OFFLINE Table's
    table: String,
    /// The Backup that owns the topic's table; leave it out for an OFFLINE table
    #[arg(long, value_name = "NAME")]
    backup: Option<String>,
}

impl Recover {
    pub async fn execute(&self) -> Result<()> {
        let archive = open(&self.archive).await?;
        // Only a HEAD that can be read knows a table's other names.
        let found = find_with_dropped(&archive, Some(&self.table)).await.ok();
        let table = match found.and_then(|mut tables| tables.pop()) {
            Some(found) => found.table,
            None => archive.table(&self.table)?,
        };
        let Recovered::Head(Recovery {
            head,
            left_out,
            lost,
            put_down_to_purges,
            to_read_again,
        }) = table.recover(self.backup.as_deref()).await?
        else {
            return print(format!(
                "{}: HEAD is sound; rebuilt the Iceberg metadata",
                self.table
            ));
        };
        let (segments, receipts) = (head.segment_count(), head.ledger.next_id());
        print(format!(
            "{}: recovered {segments} segments, {} rows and {receipts} receipts",
            self.table, head.rows
        ))?;
        for uri in left_out {
            print(format!("left out, for a sweep to delete: {uri}"))?;
        }
        for Gap {
            generation,
            partition,
            first_offset,
            last_offset,
            ..
        } in lost
        {
            let place = format!(
                "generation {}, partition {partition}, offsets {first_offset}-{last_offset}",
                generation + 1
            );
            print(format!(
                "recorded as a gap, since no segment holds them: {place}"
            ))?;
        }
        if put_down_to_purges > 0 {
            print(format!(
                "{put_down_to_purges} offsets are in no segment, and are taken for erased or expired; a lost segment of that size would look the same"
            ))?;
        }
        if to_read_again > 0 {
            print(format!(
                "the last {to_read_again} archived offsets are in no segment; the Backup reads them again, or reports a gap if Kafka has dropped them"
            ))?;
        }
        Ok(())
    }
}
