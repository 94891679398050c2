//! Turns one input file into segments in the spool.

use crate::input::FolderField;
use crate::table::Record;
use crate::table::decode::{WantedFields, parse_json, to_tagged_json};
use std::borrow::Cow;
use std::fs::File;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::archive::{FileContent, FileLoad, LoadedFile};
use crate::error::{Error, Result, invalid};
use crate::input::{self, Content, Format, InputDirectory, InputFile};
use crate::segment::{ClosedSegment, CutTrigger, Cutter, Recipe};
use crate::store::Spool;
use crate::support::cores;
use crate::support::units::MIB;
use crate::table::decode::{Decoder, Payload};
use crate::table::{Derivation, RecordRef, Value};

const SEGMENT_SIZE: u64 = 100 * MIB;

#[derive(Clone)]
pub struct Preparer {
    pub input: InputDirectory,
    pub recipe: Arc<Recipe>,
    pub spool: Arc<Spool>,
    pub stop: CancellationToken,
}

impl Preparer {
    pub async fn prepare(
        &self,
        file: &InputFile,
        earlier: Option<&LoadedFile>,
        first_offset: i64,
    ) -> Result<FileLoad> {
        let content = self.input.store.open(&file.entry).await?;
        let (preparer, folders) = (self.clone(), file.folder_fields());
        let version = file.version.clone();
        let known = earlier.map(|old| old.sha256.clone());
        let read = move || {
            let copy = content.try_clone()?;
            let hashing = cores::spawn(move || input::sha256(&copy));
            let cut = || preparer.cut(content, &folders, first_offset);
            let (cuts, sha256) = match known {
                None => (Some(cut()?), hashing.wait()?),
                Some(known) => {
                    let sha256 = hashing.wait()?;
                    ((sha256 != known).then(cut).transpose()?, sha256)
                }
            };
            let content = cuts.map_or(FileContent::AlreadyLoaded, FileContent::Rows);
            Ok(FileLoad {
                version,
                sha256,
                first_offset,
                content,
            })
        };
        tokio::task::spawn_blocking(read).await?
    }

    fn cut(
        &self,
        content: File,
        folders: &[FolderField],
        first_offset: i64,
    ) -> Result<Vec<ClosedSegment>> {
        let (recipe, decoder) = (&self.recipe, Decoder::default());
        let wanted = Derivation::wanted(&recipe.projection.columns);
        let known = wanted.names();
        let (mut cutter, mut cuts) = (Cutter::new(&self.spool, SEGMENT_SIZE), Vec::new());
        let (mut offset, mut recognised) = (first_offset, known.is_empty());
        let mut header = Vec::new();
        input::read_rows(content, self.input.format, &known, &mut |_, row| {
            if self.stop.is_cancelled() {
                return Err(Error::interrupted());
            }
            let payload = match row {
                Content::Json(text) => text,
                Content::Fields(fields) => &to_tagged_json(fields),
                Content::Header(names) => {
                    header = spell_like(names, &known);
                    return Ok(());
                }
                Content::Cells(cells) if cells.iter().all(|cell| cell.trim().is_empty()) => {
                    return Ok(());
                }
                Content::Cells(cells) => &csv_payload(&header, cells),
            };
            recognised = recognised || has_any_field(payload, &wanted);
            let payload = with_folder_fields(payload, folders);
            cutter.push(
                &RecordRef {
                    offset,
                    timestamp: -1,
                    timestamp_type: -1,
                    value: Some(payload.as_bytes()),
                    ..RecordRef::default()
                },
                recipe,
            );
            offset += 1;
            cuts.extend(cutter.advance(CutTrigger::Arrival, recipe, &decoder)?);
            Ok(())
        })?;
        if !recognised && offset > first_offset {
            let hint = if matches!(self.input.format, Format::Csv(_)) {
                "its header"
            } else {
                "the names in its rows"
            };
            return Err(invalid!(
                "it has none of the schema's fields; check {hint} and inputFormat"
            ));
        }
        while let Some(cut) = cutter.advance(CutTrigger::Close, recipe, &decoder)? {
            cuts.push(cut);
        }
        Ok(cuts)
    }
}

/// Gives a header's names the schema's letter case, where that is the only difference.
fn spell_like(names: &[String], known: &[String]) -> Vec<String> {
    let respell = |name: &String| {
        let mut alike = known
            .iter()
            .filter(|field| field.to_lowercase() == name.to_lowercase() && !names.contains(field));
        alike
            .next()
            .filter(|_| alike.next().is_none() && !known.contains(name))
            .unwrap_or(name)
            .clone()
    };
    names.iter().map(respell).collect()
}

fn csv_payload(names: &[String], cells: &[&str]) -> String {
    let value = |cell: &&str| {
        if cell.trim().is_empty() {
            Value::Null
        } else {
            cell.trim().into()
        }
    };
    Value::Map(names.iter().cloned().zip(cells.iter().map(value)).collect()).to_json()
}

fn has_any_field(payload: &str, wanted: &WantedFields) -> bool {
    let record = Record {
        value: Some(payload.to_owned().into()),
        ..Record::default()
    };
    let Payload::Fields(fields) = Decoder::default().payload(&record, wanted) else {
        return false;
    };
    wanted.names().iter().any(|name| fields.get(name).is_some())
}

/// Adds those that the row does not have itself.
fn with_folder_fields<'a>(payload: &'a str, folders: &[FolderField]) -> Cow<'a, str> {
    if folders.is_empty() {
        return payload.into();
    }
    let row = parse_json(payload.as_bytes()).unwrap_or_default();
    let missing = folders
        .iter()
        .filter(|folder| row.get(&folder.name).is_none());
    let added: Vec<_> = missing
        .map(|folder| {
            (
                folder.name.clone(),
                folder.value.clone().map_or(Value::Null, Value::Text),
            )
        })
        .collect();
    if added.is_empty() {
        return payload.into();
    }
    let separator = if row.entries().next().is_some() {
        ","
    } else {
        ""
    };
    let own = payload.trim_end().strip_suffix('}').unwrap_or(payload);
    format!("{own}{separator}{}", &Value::Map(added).to_json()[1..]).into()
}
