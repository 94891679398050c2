//! Builds one merged segment. Small row groups are encoded again, since compression is the gain; full ones are copied.

use std::sync::Arc;

use futures::TryStreamExt;
use tokio_util::sync::CancellationToken;

use super::keys::Superseded;
use crate::archive::{BuildInfo, LiveSegment};
use crate::engine::rebuild::Rebuilder;
use crate::error::{Error, Result};
use crate::segment::{BuiltSegment, Recipe, RowCounts, SegmentReader, SegmentWriter};
use crate::store::Spool;
use crate::support::units::{KIB, MIB};
use crate::table::Record;
use crate::table::decode::Decoder;

/// Before compression.
const ROW_GROUP_BYTES: usize = MIB as usize;
const FULL_GROUP_BYTES: u64 = 512 * KIB;

pub struct Output<'a> {
    recipe: Recipe,
    decoder: &'a Decoder,
    writer: SegmentWriter,
    /// Flat, so that a few records do not hold on to all the pages that they were read from.
    waiting: Vec<u8>,
    /// About the most that it would take if it were finished now.
    size_bound: u64,
    counts: RowCounts,
    /// Of the inputs whose columns were copied.
    short_of_schemas: Option<u64>,
}

impl<'a> Output<'a> {
    pub fn new(recipe: Recipe, decoder: &'a Decoder, spool: &Arc<Spool>) -> Output<'a> {
        Output {
            writer: SegmentWriter::new(&recipe.layout, spool),
            recipe,
            decoder,
            waiting: Vec::new(),

            size_bound: 0,
            counts: RowCounts::default(),
            short_of_schemas: None,
        }
    }

    /// Inputs shrink by much or by little, so near the target the waiting records are encoded on trial.
    pub fn has_room_for(&mut self, next: &LiveSegment, target: u64) -> Result<bool> {
        if self.size_bound + next.segment.summary.bytes <= target {
            return Ok(true);
        }
        self.size_bound = match self.waiting.is_empty() {
            true => self.writer.spooled(),
            false => self.writer.size_with(
                &self
                    .recipe
                    .encode_flat(&self.waiting.clone().into(), self.decoder)?
                    .0,
                0,
            )?,
        };
        Ok(self.size_bound + next.segment.summary.bytes.max(target / 16) <= target)
    }

    pub async fn add(
        &mut self,
        live: &LiveSegment,
        reader: &SegmentReader,
        superseded: Option<&mut Superseded>,
        stop: &CancellationToken,
    ) -> Result<()> {
        let mut superseded = superseded.filter(|superseded| superseded.count_in(live) > 0);
        let can_copy = superseded.is_none() && reader.layout().codec == self.recipe.layout.codec;
        let (leaves, mut row) = (reader.all_leaves(), 0);
        let mut groups = reader.read(&reader.all_groups(), &leaves);
        while let Some((number, group)) = groups.try_next().await? {
            if stop.is_cancelled() {
                return Err(Error::interrupted());
            } else if can_copy && reader.envelope_bytes(number) >= FULL_GROUP_BYTES {
                self.flush()?;
                let mut rebuilder =
                    Rebuilder::new(&self.recipe, &live.build, reader.layout(), self.decoder);
                self.writer.push(&rebuilder.rebuild(&group)?)?;
                self.counts += rebuilder.counts;
                self.short_of_schemas = self.short_of_schemas.or(live
                    .build
                    .short_of_schemas
                    .filter(|then| *then == self.decoder.schema_count));
                continue;
            }
            for record in group.records()? {
                let is_superseded = superseded
                    .as_mut()
                    .map_or(Ok(false), |superseded| superseded.has(live, row))?;
                row += 1;
                // A tombstone stays, for a consumer that has the key from elsewhere.
                if !is_superseded || record.value.is_none() {
                    self.push(record)?;
                }
            }
        }
        self.size_bound += live.segment.summary.bytes;
        Ok(())
    }

    fn push(&mut self, record: Record) -> Result<()> {
        record.borrowed().write_flat(&mut self.waiting);
        if self.waiting.len() >= ROW_GROUP_BYTES {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> Result<()> {
        if !self.waiting.is_empty() {
            let (group, counts) = self
                .recipe
                .encode_flat(&std::mem::take(&mut self.waiting).into(), self.decoder)?;
            self.writer.push(&group)?;
            self.counts += counts;
        }

        Ok(())
    }

    /// No segment if it has no record.
    pub fn finish(mut self) -> Result<(Option<BuiltSegment>, BuildInfo)> {
        self.flush()?;
        let mut build = BuildInfo::new(&self.recipe, self.counts, self.decoder);
        build.short_of_schemas = build.short_of_schemas.or(self.short_of_schemas);
        Ok((
            self.writer
                .finish(self.recipe.projection.definition.time.as_ref())?,
            build,
        ))
    }
}
