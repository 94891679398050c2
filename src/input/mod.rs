//! Input files, for purge requests and OFFLINE loads: listing a directory, and reading rows in each format.

mod avro;
mod csv;
mod json;
mod markers;
mod parquet;
mod rows;
mod transcode;

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
pub use rows::{Content, Visit};

use crate::archive::FileVersion;
use crate::error::{Result, invalid};
use crate::store::{Entry, Store};
use crate::support::text::bom_length;
use crate::support::units::{GIB, MIB, format_size};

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
    /// Of text files that have no byte order mark.
    pub encoding: &'static Encoding,
}

#[derive(Clone, Debug)]
pub struct InputFile {
    pub version: FileVersion,
    pub entry: Entry,
}

/// A value that a folder's name gives every row below it, as in `tenant=a/`.
#[derive(Clone)]
pub struct FolderField {
    pub name: String,
    pub value: Option<String>,
}

impl InputFile {
    /// Those folders, as one text each.
    pub fn folder_values(&self) -> Vec<String> {
        folder_values(&self.entry.key)
    }

    /// From the folders between the input directory and the file, as Hive and Spark name them.
    pub fn folder_fields(&self) -> Vec<FolderField> {
        folder_fields(&self.entry.key)
    }
}

/// Those of the folders in a path.
pub fn folder_fields(path: &str) -> Vec<FolderField> {
    let decoded = |text: &str| {
        percent_encoding::percent_decode_str(text)
            .decode_utf8_lossy()
            .into_owned()
    };
    let field = |folder: &String| {
        let (name, value) = folder
            .split_once('=')
            .filter(|(name, _)| !name.is_empty())?;
        Some(FolderField {
            name: decoded(name),
            value: (value != "__HIVE_DEFAULT_PARTITION__").then(|| decoded(value)),
        })
    };
    folder_values(path).iter().filter_map(field).collect()
}

impl InputDirectory {
    /// In URI order, without what writers keep beside their files.
    pub async fn list(&self) -> Result<Vec<InputFile>> {
        let visible = |entry: &Entry| !markers::is_marker(&entry.key);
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

/// The `name=value` folders in a path.
pub fn folder_values(path: &str) -> Vec<String> {
    let folders = path.rsplit_once('/').map_or("", |(folders, _)| folders);
    folders
        .split('/')
        .filter(|folder| folder.contains('='))
        .map(str::to_owned)
        .collect()
}

pub fn encoding_named(name: Option<&str>, format: Format) -> Result<&'static Encoding> {
    let Some(name) = name else { return Ok(UTF_8) };
    if matches!(format, Format::Avro | Format::Parquet) {
        return Err(invalid!("encoding: only CSV and JSON have one"));
    }
    Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
        invalid!("encoding: `{name}` is not one, such as UTF-8, windows-1252 or Shift_JIS")
    })
}

/// Reads every row. `known` are field names that help to find a CSV file's header and delimiter.
/// Errors name a line and a cause, and never quote a value.
pub fn read_rows(
    mut file: File,
    format: Format,
    encoding: &'static Encoding,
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

        [b'P', b'K', 3, 4, ..] => {
            return Err(invalid!(
                "it is a zip file or a spreadsheet; save it as CSV UTF-8"
            ));
        }
        _ => None,
    };
    match (format, looks_like) {
        (Format::Csv(delimiter), None) => csv::read(text(file, encoding)?, delimiter, known, visit),
        (Format::Json, None) => json::read(text(file, encoding)?, visit),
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

/// The file as UTF-8, past any byte order mark.
fn text(mut file: File, encoding: &'static Encoding) -> Result<BufReader<File>> {
    let encoding = Encoding::for_bom(&peek(&mut file)?).map_or(encoding, |(marked, _)| marked);
    if encoding != UTF_8 {
        file = transcode::to_utf8(file, encoding)?;
    }
    let mut reader = BufReader::with_capacity(256 << 10, file);
    let mark = bom_length(reader.fill_buf()?);
    reader.consume(mark);
    Ok(reader)
}
