//! `segmentry segments` and `verify`: looking at an archive, with no cluster.

use serde_json::json;

use super::archive::{find, open};
use super::output::{Exit, Output, print, print_json, print_table, progress};
use crate::archive::{ArchiveTable, FoundTable, Head, LiveSegment, LoadedFile, Numbered};
use crate::error::Result;
use crate::support::clock::format_millis;
use crate::support::text::list_some;
use crate::support::units::format_size;

#[derive(clap::Args)]
pub struct Inspect {
    /// A directory, or an s3://, gs:// or az:// URI, reached with the AWS_*, GOOGLE_* or AZURE_* variables
    pub archive: String,
    /// A topic's name, or an OFFLINE Table's [default: all]
    pub table: Option<String>,
    /// The form of the output
    #[arg(short, long, default_value = "text")]
    pub(super) output: Output,
}

/// The files that a segment has rows of, among those of its table in offset order.
fn source_files<'a>(files: &'a [Numbered<LoadedFile>], live: &LiveSegment) -> Vec<&'a str> {
    let later = &files[files.partition_point(|file| file.item.offsets.end <= live.offsets.start)..];
    later
        .iter()
        .take_while(|file| file.item.offsets.start < live.offsets.end)
        .map(|file| &file.item.file.uri[..])
        .collect()
}

fn segment_json(table: &ArchiveTable, live: &LiveSegment, files: &[&str]) -> serde_json::Value {
    let (segment, summary) = (&live.segment, &live.segment.summary);
    json!({
        "table": table.name,
        "generation": segment.generation + 1,
        "partition": segment.partition,
        "uri": table.segment_uri(live),
        "firstOffset": summary.first_offset,
        "lastOffset": summary.last_offset,
        "rows": summary.rows,
        "bytes": summary.bytes,
        "crc": summary.crc,
        "createdAt": segment.created_at,
        "lastRefreshTime": segment.refreshed_at,
        "startTime": summary.times.map(|times| times.least),
        "endTime": summary.times.map(|times| times.most),
        "indexes": live.build.indexes,
        "sourceFile": files.first().filter(|_| files.len() == 1),
        "sourceFiles": files,
    })
}

fn segment_row(
    table: &ArchiveTable,
    head: &Head,
    live: &LiveSegment,
    files: &[&str],
) -> Vec<String> {
    let (segment, summary) = (&live.segment, &live.segment.summary);
    vec![
        if head.generations.len() > 1 {
            format!("{} (generation {})", table.name, segment.generation + 1)
        } else {
            table.name.clone()
        },
        segment.partition.to_string(),
        format!("{}-{}", summary.first_offset, summary.last_offset),
        summary.rows.to_string(),
        format_size(summary.bytes),
        format_millis(segment.created_at),
        if head.is_stale(&live.build) {
            "yes"
        } else {
            "no"
        }
        .into(),
        list_some(
            live.build
                .indexes
                .iter()
                .map(|index| format!("{}:{}", index.column, index.r#type)),
            6,
            ",",
        ),
        list_some(files, 1, " "),
    ]
}

impl Inspect {
    pub async fn segments(&self) -> Result<()> {
        let header = [
            "TABLE",
            "PARTITION",
            "OFFSETS",
            "ROWS",
            "SIZE",
            "CREATED",
            "STALE",
            "INDEXES",
            "SOURCE",
        ];
        let (mut objects, mut rows) = (Vec::new(), vec![header.map(str::to_owned).to_vec()]);
        for FoundTable { table, head } in
            find(&open(&self.archive).await?, self.table.as_deref()).await?
        {
            let mut files = table
                .items(&head, |head| &head.loaded_files, 0..u64::MAX)
                .await?;
            files.retain(|file| !file.item.offsets.is_empty());
            files.retain(|file| !file.item.is_withdrawn);
            files.sort_by_key(|file| file.item.offsets.start);
            for live in table.all_segments(&head).await? {
                let files = source_files(&files, &live);
                match self.output {
                    Output::Json => objects.push(segment_json(&table, &live, &files)),
                    Output::Text => rows.push(segment_row(&table, &head, &live, &files)),
                }
            }
        }
        if self.output == Output::Json {
            print_json(&objects)
        } else {
            print_table(&rows)
        }
    }

    pub async fn verify(&self) -> Result<Exit> {
        let archive = open(&self.archive).await?;
        let bar = progress("{spinner} {elapsed} {msg}: {bytes} checked");
        // By folder, since a table whose HEAD is lost or damaged must be reported too.
        let mut names = archive.folders().await?;
        if let Some(name) = &self.table {
            names = if names.contains(name) {
                vec![name.clone()]
            } else {
                find(&archive, Some(name))
                    .await?
                    .iter()
                    .map(|FoundTable { table, .. }| table.name.clone())
                    .collect()
            };
        }
        let mut reports = Vec::new();
        for name in names {
            bar.set_message(name.clone());
            reports.extend(
                archive
                    .table(&name)?
                    .verify(&|bytes| bar.inc(bytes))
                    .await?,
            );
        }
        drop(bar);
        if reports.is_empty() {
            find(&archive, self.table.as_deref()).await?;
        }
        if self.output == Output::Json {
            print_json(&reports)?;
        }
        for report in reports.iter().filter(|_| self.output == Output::Text) {
            let verdict = if report.ok { "ok" } else { "DAMAGED" };
            let size = format_size(report.bytes);
            print(format_args!(
                "{}: {verdict}, {} segments, {} rows, {size}",
                report.table, report.segments, report.rows
            ))?;
            report
                .problems
                .iter()
                .try_for_each(|problem| print(format_args!("  {}", problem.message)))?;
            for gap in &report.gaps {
                print(format_args!(
                    "  partition {}, offsets {}-{}: {}",
                    gap.partition, gap.first_offset, gap.last_offset, gap.cause
                ))?;
            }
        }
        Ok(if reports.iter().all(|report| report.ok) {
            Exit::Success
        } else {
            Exit::Failure
        })
    }
}
