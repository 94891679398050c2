//! `segmentry find` and `export`: what an archive holds of the people in a request.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::archive::{find, open};
use super::legible::{NO_TIMESTAMP, legible};
use super::output::{Exit, Output, print_json, print_table, progress, written};
use super::run::read_text;
use crate::api::{InputFiles, OnUndecodable, SegmentPurgeTask, SegmentPurgeTaskSpec};
use crate::archive::{Archive, FileVersion, LiveSegment, Tracing};
use crate::engine::Selection;
use crate::engine::purge::{
    Holdings, LARGEST_FILE, Purge, RequestFile, Requests, RunInfo, Scope, Settings,
};
use crate::error::{At, Result, invalid};
use crate::input::{Format, encoding_named, folder_fields};
use crate::support::text::list_some;
use crate::support::units::format_size;
use crate::table::decode::{Decoder, WantedFields, plain_value};
use crate::table::{Header, Record, Row, Value};
use crate::worker::{Manifests, selection};

#[derive(clap::Args)]
pub struct Access {
    /// A directory, or an s3://, gs:// or az:// URI, reached with the AWS_*, GOOGLE_* or AZURE_* variables
    pub archive: String,
    /// A request file, as a purge takes it, or `-` for standard input
    #[arg(long, value_name = "FILE")]
    pub request: PathBuf,
    /// A SegmentPurgeTask manifest, for its target, its matching fields and its file format
    #[arg(long, value_name = "FILE")]
    pub task: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Find {
    #[command(flatten)]
    pub access: Access,
    /// The form of the output
    #[arg(short, long, default_value = "text")]
    pub output: Output,
}

impl Find {
    pub async fn execute(&self) -> Result<()> {
        let tables = self.access.look_up(&self.access.spec()?).await?;
        tables.iter().for_each(warn_of_the_rest);
        if self.output == Output::Json {
            let object = |found: &Holdings| json!({"table": found.table, "records": found.records, "undecodableRecords": found.undecodable_records, "missingFields": found.missing_fields});
            return print_json(&Vec::from_iter(tables.iter().map(object)));
        }
        let row = |found: &Holdings| {
            vec![
                found.table.clone(),
                found.records.to_string(),
                found.undecodable_records.to_string(),
                found.missing_fields.join(", "),
            ]
        };
        let header = ["TABLE", "RECORDS", "UNDECODABLE", "MISSING FIELDS"]
            .map(str::to_owned)
            .to_vec();
        print_table(&Vec::from_iter(
            [header].into_iter().chain(tables.iter().map(row)),
        ))
    }
}

impl Access {
    pub async fn export(&self) -> Result<Exit> {
        let spec = self.spec()?;
        let tables = self.look_up(&spec).await?;
        let bar = progress("{bar:30} {human_pos}/{human_len} records, {eta} left");
        bar.set_length(tables.iter().map(|found| found.records).sum());
        for found in &tables {
            let mut print = |live: &LiveSegment, decoder: &Decoder, records: &[Record]| {
                let lines: String = records
                    .iter()
                    .map(|record| exported(&found.table, live, decoder, record).to_json() + "\n")
                    .collect();
                bar.inc(records.len() as u64);
                bar.suspend(|| written(std::io::stdout().write_all(lines.as_bytes())))
            };
            found.read(&mut print).await?;
        }
        drop(bar);
        for found in tables.iter().filter(|found| found.shared_records > 0) {
            eprintln!(
                "warning: {} records of `{}` matched in an element of a list, and so may hold other people too; take those out before you hand this over",
                found.shared_records, found.table
            );
        }
        tables.iter().for_each(warn_of_the_rest);
        if spec.on_undecodable == OnUndecodable::Fail
            && tables.iter().any(|found| found.undecodable_records > 0)
        {
            eprintln!(
                "error: the export may be incomplete; to accept that, give a --task that has `onUndecodable: Report`"
            );
            return Ok(Exit::Failure);
        }
        Ok(Exit::Success)
    }

    fn spec(&self) -> Result<SegmentPurgeTaskSpec> {
        let Some(path) = &self.task else {
            return Ok(SegmentPurgeTaskSpec::default());
        };
        let read = || {
            let mut manifests = Manifests::default();
            manifests.add_text(&read_text(path)?)?;
            let names: Vec<_> = manifests
                .catalog
                .objects::<SegmentPurgeTask>()
                .filter_map(|task| task.metadata.name.as_ref())
                .collect();
            let [name] = names[..] else {
                return Err(invalid!(
                    "it must hold one SegmentPurgeTask, and has {}",
                    names.len()
                ));
            };
            let spec = manifests.catalog.get::<SegmentPurgeTask>(name)?.spec;
            if spec.predicate.is_some() {
                return Err(invalid!(
                    "it has `where` in place of request files; use `segmentry query --where`"
                ));
            }
            spec.check_matching().map(|()| spec)
        };
        read().at(format_args!("--task {}", path.display()))
    }

    async fn look_up(&self, spec: &SegmentPurgeTaskSpec) -> Result<Vec<Holdings>> {
        let request = request_file(&self.request, &spec.input).at(self.request.display())?;
        let archive = open(&self.archive).await?;
        let scope = scope_in(&archive, spec).await?;
        let matching = spec.matching_settings(scope, Requests::Given(request));
        let settings = Settings {
            dry_run: true,
            report_undecodable: true,
            report_traces: true,
            tracing: matching.tracing.min(Tracing::Unmatchable),
            ..matching
        };
        let run = RunInfo {
            task: String::new(),
            id: String::new(),
            started_at: 0,
            stop: CancellationToken::new(),
        };
        let _bar = progress("{spinner} {elapsed} searching");
        let tables = Purge::new(archive, settings, run, Box::new(|_| ()))?
            .look_up()
            .await?;
        if tables.is_empty() {
            return Err(invalid!(
                "{} has no table to search; check the target of --task",
                self.archive
            ));
        }
        if let Some(skipped) = tables
            .iter()
            .map(|found| found.rows_skipped)
            .find(|rows| *rows > 0)
        {
            eprintln!(
                "warning: {skipped} rows of {} have an empty or null field, and were skipped",
                self.request.display()
            );
        }
        Ok(tables)
    }
}

/// The task's target, as far as the archive alone tells it.
async fn scope_in(archive: &Archive, spec: &SegmentPurgeTaskSpec) -> Result<Scope> {
    let narrowed = spec
        .topic_selectors
        .as_ref()
        .map(selection)
        .transpose()?
        .map(Box::new);
    let found = find(archive, spec.table.as_deref()).await?;
    Ok(match (&spec.table, &spec.backup) {
        (Some(_), _) => Scope::Table(found[0].table.name.clone()),
        (None, Some(name)) => Scope::Backup {
            names: vec![name.clone()],
            selection: Selection::default(),
            narrowed,
        },
        (None, None) => Scope::Storage { narrowed },
    })
}

/// A copy, since the readers need a file that they can go back in.
fn request_file(path: &Path, input: &InputFiles) -> Result<RequestFile> {
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path)?)
    };
    let mut content = tempfile::tempfile()?;
    if std::io::copy(&mut source.take(LARGEST_FILE + 1), &mut content)? > LARGEST_FILE {
        return Err(invalid!(
            "it is larger than the limit, {}; split it",
            format_size(LARGEST_FILE)
        ));
    }
    let name = path.to_string_lossy();
    let lower = name.to_lowercase();
    let by_name = lower
        .trim_end_matches(".gz")
        .rsplit_once('.')
        .map(|(_, extension)| extension)
        .filter(|extension| Format::parse(Some(extension), None).is_ok());
    let format = Format::parse(
        input.input_format.as_deref().or(by_name),
        input.delimiter.as_deref(),
    )?;
    // As for a purge, folders above the task's own directory are no fields.
    let above = folder_fields(&format!(
        "{}/",
        input.input_dir_uri.as_deref().unwrap_or_default()
    ));
    let mut folders = folder_fields(&name);
    folders.retain(|folder| !above.iter().any(|other| other.name == folder.name));
    Ok(RequestFile {
        version: FileVersion {
            uri: name.into_owned(),
            ..FileVersion::default()
        },
        content,
        folders,
        format,
        encoding: encoding_named(input.encoding.as_deref(), format)?,
    })
}

/// Of the records that are not among those found, and may be the person's.
fn warn_of_the_rest(found: &Holdings) {
    let Holdings {
        table,
        undecodable_records,
        traces,
        ..
    } = found;
    if *undecodable_records > 0 {
        eprintln!(
            "warning: {undecodable_records} records of `{table}` are undecodable, and may be the person's; a dry run says why"
        );
    }
    if !traces.is_empty() {
        let paths = list_some(
            traces
                .iter()
                .map(|(path, records)| format!("`{path}` ({records})")),
            10,
            ", ",
        );
        eprintln!(
            "warning: `{table}` has traces of the person at {paths}, which are left out; give a --task with fieldMappings for them"
        );
    }
}

fn exported(table: &str, live: &LiveSegment, decoder: &Decoder, record: &Record) -> Value {
    let object = |fields: Vec<(&str, Value)>| {
        Value::Map(
            fields
                .into_iter()
                .map(|(name, value)| (name.to_owned(), value))
                .collect(),
        )
    };
    let header = |Header { key, value }: &Header| {
        object(vec![
            ("key", plain_value(key)),
            ("value", value.as_deref().map_or(Value::Null, plain_value)),
        ])
    };
    let row = Row::new(record, decoder, &WantedFields::All);
    object(vec![
        ("table", table.into()),
        ("generation", Value::Int(live.segment.generation as i64 + 1)),
        ("partition", Value::Int(live.segment.partition.into())),
        ("offset", Value::Int(record.offset)),
        (
            "timestamp",
            if record.timestamp == NO_TIMESTAMP {
                Value::Null
            } else {
                Value::Int(record.timestamp)
            },
        ),
        ("key", legible(row.key(), None)),
        ("value", legible(row.whole_payload(), None)),
        (
            "headers",
            Value::List(record.headers.iter().map(header).collect()),
        ),
    ])
}
