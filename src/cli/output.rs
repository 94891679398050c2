//! Writing to a terminal or a pipe.

use std::io::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::error::{Error, ErrorKind, Result};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Output {
    Text,
    Json,
}

/// How a command ends when it meets no error. One that ends in a failure has said why.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Success = 0,
    Failure = 1,
}

const CLOSED_PIPE: &str = "the output was closed";

/// A reader such as `head` may stop early, which is no failure.
pub fn written<T>(result: std::io::Result<T>) -> Result<T> {
    result.map_err(|error| {
        if error.kind() == std::io::ErrorKind::BrokenPipe {
            Error::new(ErrorKind::Interrupted, CLOSED_PIPE)
        } else {
            error.into()
        }
    })
}

pub fn is_closed_pipe(error: &Error) -> bool {
    error.message == CLOSED_PIPE
}

pub fn print(text: impl std::fmt::Display) -> Result<()> {
    written(writeln!(std::io::stdout(), "{text}"))
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value).unwrap_or_default())
}

/// Aligned columns. The first row is the header.
pub fn print_table(rows: &[Vec<String>]) -> Result<()> {
    // A record must not be able to move the cursor or recolour the terminal.
    let plain = |cell: &String| {
        cell.chars()
            .flat_map(|c| {
                if c.is_control() {
                    c.escape_default().collect()
                } else {
                    vec![c]
                }
            })
            .collect::<String>()
    };
    let rows: Vec<Vec<String>> = rows
        .iter()
        .map(|row| row.iter().map(plain).collect())
        .collect();
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell| cell.chars().count())
            .max()
            .unwrap_or(0)
            .min(60)
    };
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        row.iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect::<String>()
    };
    rows.iter().try_for_each(|row| print(line(row).trim_end()))
}

/// Shown on standard error, and only if that is a terminal.
pub fn progress(template: &str) -> ProgressBar {
    let bar = ProgressBar::no_length().with_style(
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner()),
    );
    bar.enable_steady_tick(Duration::from_millis(100));
    bar.with_finish(indicatif::ProgressFinish::AndClear)
}
