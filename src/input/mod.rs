//! Input files, for purge requests and OFFLINE loads: listing a directory, and reading rows in each format.

mod avro;
mod csv;
mod json;
mod parquet;
mod rows;

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::archive::FileVersion;
use crate::error::{Result, invalid};
use crate::store::{Entry, Store};
use crate::support::text::bom_length;
use crate::support::units::{GIB, MIB, format_size};
pub use rows::{Content, Visit};

/// The most that a gzip file may unpack to, as a multiple of its size. Real text stays below a tenth of this.
const MOST_EXPANSION: u64 = 500;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// With its delimiter, unless the header is to decide.
    Csv(Option<u8>),
    /// An array of objects, or objects one after another.
    Json,
    Avro,
    Parquet,
}

impl Format {
    pub fn parse(name: Option<&str>, delimiter: Option<&str>) -> Result<Format> {
        let delimiter = delimiter.map(|text| match text.as_bytes() {
            b"\\t" => Ok(b'\t'),
            [single] if !b"\"\r\n".contains(single) => Ok(*single),
            _ => Err(invalid!("delimiter: `{text}` must be one ASCII character")),
        });
        let name = name.unwrap_or("CSV");
        match (
            name.trim()
                .to_ascii_uppercase()
                .replace(['_', '-', ' '], "")
                .as_str(),
            delimiter.transpose()?,
        ) {
            ("CSV", delimiter) => Ok(Format::Csv(delimiter)),
            ("JSON" | "JSONL" | "JSONLINES" | "NDJSON", None) => Ok(Format::Json),
            ("AVRO", None) => Ok(Format::Avro),
            ("PARQUET", None) => Ok(Format::Parquet),
            (_, Some(_)) => Err(invalid!(
                "delimiter: only CSV has one, and inputFormat is `{name}`"
            )),
            _ => Err(invalid!(
                "inputFormat: `{name}` is not one of CSV, JSON, JSONL, AVRO and PARQUET"
            )),
        }
    }
}

#[derive(Clone)]
pub struct InputDirectory {
    pub store: Arc<dyn Store>,
    pub format: Format,
}

#[derive(Clone, Debug)]
pub struct InputFile {
    pub version: FileVersion,
    pub entry: Entry,
}

/// A value that a folder's name gives every row below it, as in `tenant=a/`.
pub struct FolderField {
    pub name: String,
    pub value: Option<String>,
}

impl InputFile {
    /// From the folders between the input directory and the file, as Hive and Spark name them.
    pub fn folder_fields(&self) -> Vec<FolderField> {
        let decoded = |text: &str| {
            percent_encoding::percent_decode_str(text)
                .decode_utf8_lossy()
                .into_owned()
        };
        let folders = self
            .entry
            .key
            .rsplit_once('/')
            .map_or("", |(folders, _)| folders);
        let pairs = folders
            .split('/')
            .filter_map(|folder| folder.split_once('='))
            .filter(|(name, _)| !name.is_empty());
        let field = |(name, value): (&str, &str)| FolderField {
            name: decoded(name),
            value: (value != "__HIVE_DEFAULT_PARTITION__").then(|| decoded(value)),
        };
        pairs.map(field).collect()
    }
}

impl InputDirectory {
    /// In URI order, without folder markers, and without what tools hide behind `.` and `_`.
    pub async fn list(&self) -> Result<Vec<InputFile>> {
        let visible = |entry: &Entry| {
            !entry.key.ends_with('/')
                && !entry.key.is_empty()
                && !entry
                    .key
                    .split('/')
                    .any(|part| part.starts_with(['.', '_']))
        };
        let file = |entry: Entry| InputFile {
            version: FileVersion {
                uri: self.store.uri(&entry.key),
                etag: entry.etag.clone(),
                modified_at: entry.modified_millis,
            },
            entry,
        };
        Ok(self
            .store
            .list("")
            .await?
            .into_iter()
            .filter(visible)
            .map(file)
            .collect())
    }
}

/// Leaves the file's position alone, so that another thread may read it meanwhile.
pub fn sha256(file: &File) -> Result<String> {
    let (mut digest, mut buffer, mut position) = (Sha256::new(), vec![0; 256 << 10], 0);
    while let length @ 1.. = file.read_at(&mut buffer, position)? {
        digest.update(&buffer[..length]);
        position += length as u64;
    }
    Ok(hex::encode(digest.finalize()))
}

/// Reads every row. `known` are field names that help to find a CSV file's header and delimiter.
/// Errors name a line and a cause, and never quote a value.
pub fn read_rows(
    mut file: File,
    format: Format,
    known: &[String],
    visit: &mut Visit,
) -> Result<()> {
    if file.metadata()?.len() == 0 {
        return Ok(());
    }
    if peek(&mut file)?.starts_with(&[0x1f, 0x8b]) {
        file = unpack(file)?;
    }
    let looks_like = match &peek(&mut file)?[..] {
        [b'P', b'A', b'R', b'1', ..] => Some(Format::Parquet),
        [b'O', b'b', b'j', 1, ..] => Some(Format::Avro),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            return Err(invalid!("it is UTF-16; save it as UTF-8"));
        }
        [b'P', b'K', 3, 4, ..] => {
            return Err(invalid!(
                "it is a zip file or a spreadsheet; save it as CSV UTF-8"
            ));
        }
        _ => None,
    };
    match (format, looks_like) {
        (Format::Csv(delimiter), None) => csv::read(text(file)?, delimiter, known, visit),
        (Format::Json, None) => json::read(text(file)?, visit),
        (Format::Avro, Some(Format::Avro)) => avro::read(file, visit),
        (Format::Parquet, Some(Format::Parquet)) => parquet::read(file, visit),
        (_, Some(other)) => Err(invalid!(
            "it is in {other:?} format, which is not what inputFormat says"
        )),
        (_, None) => Err(invalid!(
            "it is not in {format:?} format, as inputFormat says"
        )),
    }
}

fn peek(file: &mut File) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    file.rewind()?;
    file.take(4).read_to_end(&mut start)?;
    file.rewind()?;
    Ok(start)
}

fn unpack(file: File) -> Result<File> {
    let limit = (file.metadata()?.len().saturating_mul(MOST_EXPANSION)).clamp(64 * MIB, 64 * GIB);
    let mut unpacked = tempfile::tempfile()?;
    let mut limited = flate2::read::MultiGzDecoder::new(file).take(limit + 1);
    match std::io::copy(&mut limited, &mut unpacked) {
        Ok(length) if length > limit => Err(invalid!(
            "it unpacks to more than {}; give it uncompressed",
            format_size(limit)
        )),
        Ok(_) => Ok(unpacked),
        Err(error) if error.raw_os_error().is_some() => Err(error.into()),
        Err(error) => Err(invalid!("it is not a whole gzip file: {error}")),
    }
}

/// The file, past any byte order mark.
fn text(file: File) -> Result<BufReader<File>> {
    let mut reader = BufReader::with_capacity(256 << 10, file);
    let mark = bom_length(reader.fill_buf()?);
    reader.consume(mark);
    Ok(reader)
}
