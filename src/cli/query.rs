//! `segmentry query`.

use std::io::{BufWriter, IsTerminal, Write};

use clap::ValueEnum;

use super::archive::{find, open};
use super::legible::legible;
use super::output::{print, print_json, print_table, progress, written};
use crate::engine::query::{Explanation, Portion, Query};
use crate::error::Result;
use crate::support::text::list_some;
use crate::support::units::format_size;
use crate::table::{DataType, TimeFormat, Value};

/// A text table is aligned, and so printed, this many rows at a time.
const PAGE_ROWS: usize = 1000;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    /// An object a line
    Json,
    /// Text that a spreadsheet would run as a formula gets a leading apostrophe
    Csv,
}

#[derive(Default, clap::Args)]
pub struct QueryCommand {
    /// A directory, or an s3://, gs:// or az:// URI, reached with the AWS_*, GOOGLE_* or AZURE_* variables
    pub archive: String,
    /// A topic's name, or an OFFLINE Table's
    pub table: String,
    /// Only the rows for which this holds
    #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
    pub predicate: Option<String>,
    /// Columns and payload paths to print [default: `*`, the Table's columns, or the envelope where there is no Table]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub columns: Option<Vec<String>>,
    /// Stop after this many rows
    #[arg(long, value_name = "N")]
    pub limit: Option<u64>,
    /// Print only the number of rows
    #[arg(long)]
    pub count: bool,
    /// Print the indexes that were used and what they saved, in place of the rows
    #[arg(long)]
    pub explain: bool,
    /// In JSON and CSV too, print times as ISO 8601, and keys, values and headers as text where they are text
    #[arg(long)]
    pub text: bool,
    /// The form of the output
    #[arg(short, long, default_value = "text")]
    pub output: Format,
}

impl QueryCommand {
    pub async fn execute(self) -> Result<()> {
        let table = find(&open(&self.archive).await?, Some(&self.table))
            .await?
            .swap_remove(0)
            .table;
        let columns = self
            .columns
            .map(|names| names.iter().map(|name| name.trim().to_owned()).collect());
        let mut query = Query::new(
            &table,
            self.predicate.as_deref(),
            columns.or(self.count.then(Vec::new)),
        )
        .await?;
        query.limit = self.limit.unwrap_or(u64::MAX);
        query.counts_row_groups = self.explain;
        query
            .left_out()
            .iter()
            .for_each(|note| eprintln!("warning: {note}"));
        // Rows on a terminal are their own sign of life.
        let bar = (self.count || self.explain || !std::io::stdout().is_terminal())
            .then(|| progress("{spinner} {elapsed} searching"));
        if self.explain {
            let explanation = query.run(&mut |_| Ok(())).await?;
            drop(bar);
            return if self.output == Format::Json {
                print_json(&explanation)
            } else {
                explain(&explanation)
            };
        } else if self.count {
            let count = query.count().await?;
            drop(bar);
            return print(count);
        }
        let types: Vec<Option<DataType>> = query
            .columns
            .iter()
            .map(|name| query.data_type(name))
            .collect();
        let is_for_people = self.text || self.output == Format::Text;
        let times: Vec<Option<TimeFormat>> = query
            .columns
            .iter()
            .map(|name| query.time_format(name))
            .collect();
        let mut printer = Printer::new(self.output, &query.columns)?;
        let mut print_row = |row: Vec<Value>| {
            let show = |(at, value): (usize, Value)| {
                presented(
                    if is_for_people {
                        legible(value, times[at].as_ref())
                    } else {
                        value
                    },
                    types[at],
                )
            };
            printer.row(row.into_iter().enumerate().map(show).collect())
        };
        let searched = query.run(&mut print_row).await;
        printer.flush().and(searched.map(drop))
    }
}

/// A FLOAT is shown with its own digits, not a double's, and a BIG_DECIMAL as text, which no reader rounds.
fn presented(value: Value, data_type: Option<DataType>) -> Value {
    match value {
        Value::List(items) => Value::List(
            items
                .into_iter()
                .map(|item| presented(item, data_type))
                .collect(),
        ),
        Value::Float(number) if data_type == Some(DataType::Float) => {
            Value::from(number as f32).into_plain()
        }
        Value::Logical(logical) => presented(logical.plain, data_type),
        Value::Decimal(text) => Value::Text(text),
        other => other,
    }
}

enum Printer<'a> {
    Text(Vec<Vec<String>>),
    Json(&'a [String], BufWriter<std::io::Stdout>),
    Csv(Box<csv::Writer<std::io::Stdout>>),
}

impl<'a> Printer<'a> {
    fn new(format: Format, columns: &'a [String]) -> Result<Printer<'a>> {
        let mut printer = match format {
            Format::Text => Printer::Text(Vec::new()),
            Format::Json => return Ok(Printer::Json(columns, BufWriter::new(std::io::stdout()))),
            Format::Csv => Printer::Csv(csv::Writer::from_writer(std::io::stdout()).into()),
        };
        printer.row(columns.iter().map(|name| name.as_str().into()).collect())?;
        Ok(printer)
    }

    fn row(&mut self, row: Vec<Value>) -> Result<()> {
        match self {
            Printer::Text(page) => {
                page.push(row.into_iter().map(Value::into_text).collect());
                if page.len() == PAGE_ROWS {
                    self.flush()
                } else {
                    Ok(())
                }
            }
            Printer::Json(columns, out) => written(writeln!(
                out,
                "{}",
                Value::Map(columns.iter().cloned().zip(row).collect()).to_json()
            )),
            Printer::Csv(out) => {
                written(out.write_record(row.iter().map(csv_cell)).map_err(|error| {
                    match error.into_kind() {
                        csv::ErrorKind::Io(error) => error,
                        other => std::io::Error::other(format!("{other:?}")),
                    }
                }))
            }
        }
    }

    fn flush(&mut self) -> Result<()> {
        match self {
            Printer::Text(page) => print_table(&std::mem::take(page)),
            Printer::Json(_, out) => written(out.flush()),
            Printer::Csv(out) => written(out.flush()),
        }
    }
}

fn csv_cell(value: &Value) -> String {
    let text = |item: &Value| {
        if let Value::Float(number) = item {
            Value::Float(*number).to_json().replace('"', "")
        } else {
            item.clone().into_text()
        }
    };
    let cell = value
        .elements()
        .iter()
        .map(text)
        .collect::<Vec<_>>()
        .join(";");
    let is_formula =
        cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && cell.parse::<f64>().is_err();
    if is_formula && matches!(value.elements().first(), Some(Value::Text(_))) {
        format!("'{cell}")
    } else {
        cell
    }
}

fn explain(found: &Explanation) -> Result<()> {
    let indexes = list_some(
        found
            .indexes
            .iter()
            .map(|index| format!("{} on {}", index.r#type, index.column)),
        usize::MAX,
        ", ",
    );
    let saved = |label: &str, portion: &Portion, unit: fn(u64) -> String| {
        vec![
            label.to_owned(),
            format!(
                "read {} of {}, saved {}",
                unit(portion.read),
                unit(portion.total),
                unit(portion.total.saturating_sub(portion.read))
            ),
        ]
    };
    print_table(&[
        vec!["rows".into(), found.rows.to_string()],
        vec![
            "indexes".into(),
            if indexes.is_empty() {
                "none".into()
            } else {
                indexes
            },
        ],
        saved("segments", &found.segments, |count| count.to_string()),
        saved("row groups", &found.row_groups, |count| count.to_string()),
        saved("bytes", &found.bytes, format_size),
    ])
}
