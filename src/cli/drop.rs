//! `segmentry drop`.

use super::archive::{find_with_dropped, open};
use super::output::print;
use crate::archive::{FoundTable, OnBusy};
use crate::error::{At, Result};
use crate::support::units::format_size;

#[derive(clap::Args)]
pub struct DropCommand {
    /// A directory, or an s3://, gs:// or az:// URI, reached with the AWS_*, GOOGLE_* or AZURE_* variables
    archive: String,
    /// A topic's name, or an OFFLINE Table's
    table: String,
    /// Do it. Without this, it only says what would go
    #[arg(long)]
    yes: bool,
    /// Go on though a Backup or a purge seems to be at work, as one that was killed does
    #[arg(long)]
    force: bool,
}

impl DropCommand {
    pub async fn execute(self) -> Result<()> {
        let FoundTable { table, head } =
            find_with_dropped(&open(&self.archive).await?, Some(&self.table))
                .await?
                .swap_remove(0);
        let contents = format!(
            "{} records in {} segments ({}), and its definition",
            head.rows,
            head.segment_count(),
            format_size(head.bytes)
        );
        let on_busy = if self.force {
            OnBusy::GoOn
        } else {
            OnBusy::Refuse
        };
        if self.yes {
            table
                .drop_table(on_busy)
                .await
                .at(format_args!("`{}` is not dropped yet", table.name))?;
            return print(format_args!(
                "Dropped {}: {contents}. Its receipts are kept.",
                table.uri()
            ));
        }
        print(format_args!(
            "Nothing was deleted. With --yes, {} would lose {contents}, for good. Its receipts would stay.",
            table.uri()
        ))?;
        if on_busy == OnBusy::Refuse {
            table.check_idle(&head)
        } else {
            Ok(())
        }
    }
}
