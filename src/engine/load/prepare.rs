//! Turns one input file into segments in the spool.

use std::borrow::Cow;
use std::fs::File;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::decimals::{Evidence, Separator, Use, with_comma};
use super::moves::Pending;
use super::shape::Shape;
use crate::archive::{FileContent, FileLoad};
use crate::error::{Error, Result, invalid};
use crate::input::{self, Content, FolderField, Format, InputDirectory};
use crate::segment::{ClosedSegment, CutTrigger, Cutter, Recipe};
use crate::store::Spool;
use crate::support::cores;
use crate::support::units::MIB;
use crate::table::decode::{Decoder, Payload, WantedFields, parse_json, to_tagged_json};
use crate::table::{Derivation, Record, RecordRef, Value};

const SEGMENT_SIZE: u64 = 100 * MIB;

#[derive(Clone)]
pub struct Preparer {
    pub input: InputDirectory,
    /// None: each file shows its own.
    pub separator: Option<Separator>,
    pub recipe: Arc<Recipe>,
    pub spool: Arc<Spool>,
    pub stop: CancellationToken,
}

/// One pass over a file.
struct Cut {
    segments: Vec<ClosedSegment>,
    shape: Shape,
    /// What the numbers of a CSV file showed.
    separator: Result<Separator>,
}

/// A CSV file's fields.
#[derive(Default)]
struct Header {
    names: Vec<String>,
    uses: Vec<Use>,
    delimiter: u8,
}

impl Preparer {
    /// Adds the file's shape to the `earlier` files'.
    pub async fn prepare(
        &self,
        pending: &Pending,
        earlier: &mut Shape,
        first_offset: i64,
    ) -> Result<FileLoad> {
        let (file, old) = (&pending.file, pending.earlier.as_ref().map(|old| &old.item));
        let load = |digest, content| FileLoad {
            version: file.version.clone(),
            digest,
            size: file.entry.size,
            folders: file.folder_values(),
            first_offset,
            content,
        };
        if let Some(old) = old.filter(|_| pending.has_same_bytes) {
            return Ok(load(old.digest.clone(), FileContent::AlreadyLoaded));
        } else if file.entry.size == 0 && old.is_some_and(|old| !old.offsets.is_empty()) {
            return Err(invalid!(
                "it is empty now, as a failed export leaves it, so its rows are kept; to remove them, leave it a header or `[]`"
            ));
        }
        let content = self.input.store.open(&file.entry).await?;
        let (preparer, folders, before) = (self.clone(), file.folder_fields(), earlier.clone());
        let read = move || {
            let copy = content.try_clone()?;
            let hashing = cores::spawn(move || super::digest::of(&copy));
            let cut = |separator| {
                preparer.cut(
                    content.try_clone()?,
                    &folders,
                    first_offset,
                    separator,
                    &before,
                )
            };
            let mut done = cut(preparer.separator.unwrap_or(Separator::Point))?;
            if preparer.separator.is_none() && done.separator.clone()? == Separator::Comma {
                drop(done);
                done = cut(Separator::Comma)?;
            }
            Ok::<_, Error>((done, hashing.wait()?))
        };
        let (
            Cut {
                segments, shape, ..
            },
            digest,
        ) = cores::aside(read).await?;
        earlier.add(&shape);
        Ok(load(digest, FileContent::Rows(segments)))
    }

    fn cut(
        &self,
        content: File,
        folders: &[FolderField],
        first_offset: i64,
        separator: Separator,
        earlier: &Shape,
    ) -> Result<Cut> {
        let (recipe, decoder) = (&self.recipe, Decoder::default());
        let wanted = Derivation::wanted(&recipe.projection.columns);
        let known = wanted.names();
        let (mut cutter, mut segments) = (Cutter::new(&self.spool, SEGMENT_SIZE), Vec::new());
        let (mut offset, mut recognised) = (first_offset, known.is_empty());
        let (mut header, mut evidence, mut shape, mut is_shaping) = (
            Header::default(),
            Evidence::default(),
            Shape::default(),
            true,
        );
        let InputDirectory {
            format, encoding, ..
        } = self.input;
        input::read_rows(content, format, encoding, &known, &mut |_, row| {
            if self.stop.is_cancelled() {
                return Err(Error::interrupted());
            }
            let payload = match row {
                Content::Json(text) => text,
                Content::Fields(fields) => &to_tagged_json(fields),
                Content::Header { names, delimiter } => {
                    let names = spell_like(names, &known);
                    header = Header {
                        uses: names
                            .iter()
                            .map(|name| Use::of(name, &recipe.projection))
                            .collect(),
                        names,
                        delimiter,
                    };
                    return Ok(());
                }
                Content::Array => return Ok(()),
                Content::Cells(cells) if cells.iter().all(|cell| cell.trim().is_empty()) => {
                    return Ok(());
                }
                Content::Cells(cells) => {
                    cells
                        .iter()
                        .zip(&header.uses)
                        .for_each(|(cell, used_as)| evidence.note(cell.trim(), *used_as));
                    &header.payload(cells, separator)
                }
            };
            recognised = recognised || has_any_field(payload, &wanted);
            let payload = with_folder_fields(payload, folders);
            if is_shaping {
                shape.note(payload.as_bytes());
                is_shaping = shape.wants_more(earlier, &known);
            }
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
            segments.extend(cutter.advance(CutTrigger::Arrival, recipe, &decoder)?);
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
        shape.check_against(earlier, &recipe.projection, &known)?;
        while let Some(cut) = cutter.advance(CutTrigger::Close, recipe, &decoder)? {
            segments.push(cut);
        }
        Ok(Cut {
            segments,
            shape,
            separator: evidence.verdict(header.delimiter),
        })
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

impl Header {
    fn payload(&self, cells: &[&str], separator: Separator) -> String {
        let value = |(cell, used_as): (&&str, &Use)| match cell.trim() {
            "" => Value::Null,
            text if separator == Separator::Comma && *used_as != Use::Other => {
                with_comma(text).unwrap_or_else(|| text.into())
            }
            text => text.into(),
        };
        let row = Value::Map(
            self.names
                .iter()
                .cloned()
                .zip(cells.iter().zip(&self.uses).map(value))
                .collect(),
        );
        if separator == Separator::Comma {
            to_tagged_json(row)
        } else {
            row.to_json()
        }
    }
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
