//! Turns one input file into segments in the spool.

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
        let preparer = self.clone();
        let version = file.version.clone();
        let known = earlier.map(|old| old.sha256.clone());
        let read = move || {
            let copy = content.try_clone()?;
            let hashing = cores::spawn(move || input::sha256(&copy));
            let cut = || preparer.cut(content, first_offset);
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

    fn cut(&self, content: File, first_offset: i64) -> Result<Vec<ClosedSegment>> {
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
                Content::Fields(fields) => &fields.to_json(),
                Content::Header(names) => {
                    header = spell_like(names, &known);
                    return Ok(());
                }
                Content::Cells(cells) if cells.iter().all(|cell| cell.trim().is_empty()) => {
                    return Ok(());
                }
                Content::Cells(cells) => &csv_payload(&header, cells),
            };
            recognised = recognised
                || matches!(decoder.decode(payload.as_bytes(), &wanted), Payload::Fields(fields) if !fields.entries().is_empty());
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
