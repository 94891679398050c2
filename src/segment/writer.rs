//! Puts row groups together into a segment, in the spool.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::chunk::Chunk;
use super::copies::Copies;
use super::footer::{self, Block, MAGIC, StoredGroup};
use super::group::Group;
use super::index::IndexBuilder;
use super::layout::{Layout, OFFSET, TIMESTAMP};
use super::reader::SegmentReader;
use super::summary::{Bounds, SegmentSummary};
use crate::error::{Result, failure};
use crate::store::{Blob, Body, Spool};
use crate::table::{TimeColumn, TimeFormat, Value};

/// More than the footer takes for one chunk, besides the column's name.
const FOOTER_PER_CHUNK: u64 = 400;
const LARGE_CHUNK: usize = 64 << 10;

pub struct BuiltSegment {
    pub body: Body,
    pub summary: SegmentSummary,
}

struct TimeRange {
    times: Option<Bounds>,
    has_untimed_rows: bool,
    is_exact: bool,
}

pub struct SegmentWriter {
    layout: Arc<Layout>,
    body: Body,
    /// They go after the last group.
    terms: Blob,
    groups: Vec<StoredGroup>,
    /// The groups that stay in the store.
    copies: Copies,
    /// At least what the indexes and the footer would take if it were finished now.
    tail_bound: u64,
}

impl SegmentWriter {
    pub fn new(layout: &Arc<Layout>, spool: &Arc<Spool>) -> SegmentWriter {
        let tail_bound = layout
            .columns
            .iter()
            .map(|column| 400 + 3 * column.name.len() as u64)
            .sum::<u64>()
            + 1000;
        SegmentWriter {
            layout: layout.clone(),
            body: Body::new(spool),
            terms: spool.blob(),
            copies: Copies::new(spool),
            groups: Vec::new(),
            tail_bound,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    pub fn spooled(&self) -> u64 {
        self.body.len() + self.terms.len()
    }

    /// About how much memory its footer-to-be takes.
    pub fn memory(&self) -> u64 {
        (self.groups.len() * self.layout.leaves() * 200) as u64
    }

    /// Adds a group that has every chunk of the layout. One with no rows adds nothing.
    pub fn push(&mut self, group: &Group) -> Result<()> {
        if group.rows == 0 {
            return Ok(());
        }
        let stored = self.place(group)?;
        let start = if self.body.is_empty() { MAGIC } else { &[] };
        // Small chunks share one write, and large ones are not worth a copy for that.
        let mut small = start.to_vec();
        for chunk in group.chunks.values() {
            if chunk.bytes.len() < LARGE_CHUNK {
                small.extend_from_slice(&chunk.bytes);
            } else {
                self.body.append(&std::mem::take(&mut small))?;
                self.body.append(&chunk.bytes)?;
            }
        }
        self.body.append(&small)?;
        for chunk in group
            .chunks
            .values()
            .filter(|chunk| chunk.info.terms_len > 0)
        {
            if chunk.terms.is_empty() {
                return Err(failure!(Damaged, "a row group lacks its terms"));
            }
            self.terms.append(&chunk.terms)?;
        }
        self.tail_bound += self.tail_growth(&stored);
        self.groups.push(stored);
        Ok(())
    }

    /// Adds a group of the segment that this one replaces, unread. Its chunks must suit this layout as they are.
    pub fn copy(&mut self, from: &SegmentReader, number: usize) {
        let old = &from.footer.groups[number];
        let stored = StoredGroup {
            start: self.data_end(),
            terms_start: self.terms_end(),
            ..old.clone()
        };
        if self.body.is_empty() {
            // The original starts with the same bytes, and a store can copy them with its first group.
            self.body
                .append_copy(0..MAGIC.len() as u64, crc32fast::hash(MAGIC));
        }
        let mut start = old.start;
        for info in &old.chunks {
            self.body
                .append_copy(start..start + info.pages_len, info.pages_crc);
            self.body.append_copy(
                start + info.pages_len..start + info.stored_len(),
                info.bloom_crc,
            );
            start += info.stored_len();
        }
        self.body
            .original
            .get_or_insert_with(|| from.original.clone());
        self.copies.add(self.groups.len(), number);
        self.groups.push(stored);
    }

    fn terms_end(&self) -> u64 {
        self.groups.last().map_or(0, StoredGroup::terms_end)
    }

    fn place(&self, group: &Group) -> Result<StoredGroup> {
        let chunks = (0..self.layout.leaves())
            .map(|leaf| Ok(group.chunk(leaf)?.info.clone()))
            .collect::<Result<_>>()?;
        Ok(StoredGroup {
            rows: group.rows,
            start: self.data_end(),
            chunks,
            terms_start: self.terms_end(),
        })
    }

    fn data_end(&self) -> u64 {
        self.groups
            .last()
            .map_or(MAGIC.len() as u64, StoredGroup::end)
    }

    fn tail_growth(&self, group: &StoredGroup) -> u64 {
        let names: usize = self
            .layout
            .columns
            .iter()
            .map(|column| column.name.len())
            .sum();
        let indexes = self
            .layout
            .indexed_leaves()
            .map(|leaf| group.chunks[leaf].plain_len + 8 * group.chunks[leaf].slots);
        FOOTER_PER_CHUNK * group.chunks.len() as u64
            + names as u64
            + indexes.sum::<i64>().unsigned_abs()
    }

    /// The size of the finished segment if `last` were its last group: exactly, unless it is surely below `target`.
    pub fn size_with(&mut self, last: &Group, target: u64) -> Result<u64> {
        let stored = self.place(last)?;
        let data = self.data_end() + last.stored_len() + stored.terms_end();
        let bound = data + self.tail_bound + self.tail_growth(&stored);
        if bound < target {
            return Ok(bound);
        }
        let (indexes, footer) = self.tail(Some((last, &stored)))?;
        self.tail_bound = (indexes.len() + footer.len()) as u64;
        Ok(data + self.tail_bound)
    }

    /// The index blocks and the footer.
    fn tail(&self, last: Option<(&Group, &StoredGroup)>) -> Result<(Vec<u8>, Vec<u8>)> {
        let start = self.data_end()
            + last.map_or(self.terms_end(), |(group, stored)| {
                group.stored_len() + stored.terms_end()
            });
        let (mut bytes, mut blocks) = (Vec::new(), BTreeMap::new());
        for leaf in self.layout.indexed_leaves() {
            let mut index = IndexBuilder::default();
            let is_inherited = self.copies.pass_index_on(leaf, &mut index)?;
            for number in (0..self.groups.len())
                .filter(|number| !(is_inherited && self.copies.contains(*number)))
            {
                index.add(number, self.read_back(number, leaf)?.decode(leaf)?);
            }
            if let Some((group, _)) = last {
                index.add(self.groups.len(), group.decode(leaf)?);
            }
            let block = index.finish()?;
            let place = Block {
                start: start + bytes.len() as u64,
                length: block.len() as u64,
                crc: crc32fast::hash(&block),
            };
            blocks.extend(
                self.layout
                    .column(leaf)
                    .map(|column| (column.name.clone(), place)),
            );
            bytes.extend(block);
        }
        Ok((
            bytes,
            footer::write(
                &self.layout,
                self.groups.iter().chain(last.map(|(_, stored)| stored)),
                blocks,
            )?,
        ))
    }

    /// One chunk of a group.
    fn read_back(&self, number: usize, leaf: usize) -> Result<Group> {
        let stored = &self.groups[number];
        let bytes = self
            .copies
            .chunk(number, leaf)
            .unwrap_or_else(|| self.body.read(stored.range(leaf)))?;
        let mut group = Group::empty(&self.layout, stored.rows);
        group
            .chunks
            .insert(leaf, Chunk::new(stored.chunks[leaf].clone(), bytes));
        Ok(group)
    }

    /// For a writer that has copied none.
    pub(super) fn groups(&self) -> impl Iterator<Item = Result<Group>> {
        self.groups.iter().map(|stored| {
            let mut group = Group::empty(&self.layout, stored.rows);
            for (leaf, info) in stored.chunks.iter().enumerate() {
                let mut chunk = Chunk::new(info.clone(), self.body.read(stored.range(leaf))?);
                chunk.terms = self.terms.read(stored.terms_range(leaf))?;
                group.chunks.insert(leaf, chunk);
            }
            Ok(group)
        })
    }

    /// For a writer that may have copied groups. Of those it reads only what its indexes and its time range need.
    pub async fn finish_rewrite(
        mut self,
        from: &SegmentReader,
        time: Option<&TimeColumn>,
    ) -> Result<Option<BuiltSegment>> {
        let time_leaf = time.and_then(|time| {
            let leaf = self.layout.leaf_of(&time.name)?;
            self.groups
                .iter()
                .any(|stored| self.counted_times(stored, time, leaf).is_none())
                .then_some(leaf)
        });
        self.copies
            .fetch(from, self.layout.indexed_leaves().collect(), time_leaf)
            .await?;
        self.append_terms(Some(from))?;
        self.seal(time)
    }

    fn append_terms(&mut self, from: Option<&SegmentReader>) -> Result<()> {
        let mut own = 0;
        for (number, stored) in self
            .groups
            .iter()
            .enumerate()
            .filter(|(_, stored)| stored.terms_end() > stored.terms_start)
        {
            let Some((from, old)) = from.zip(self.copies.old_number(number)) else {
                let start = own;
                own += stored.terms_end() - stored.terms_start;
                self.body.append(&self.terms.read(start..own)?)?;
                continue;
            };
            for (leaf, info) in stored.chunks.iter().enumerate() {
                let (range, start) = (
                    from.footer.groups[old].terms_range(leaf),
                    from.footer.terms_start,
                );
                self.body
                    .append_copy(start + range.start..start + range.end, info.terms_crc);
            }
        }
        Ok(())
    }

    /// None if it has no rows.
    pub fn finish(mut self, time: Option<&TimeColumn>) -> Result<Option<BuiltSegment>> {
        self.append_terms(None)?;
        self.seal(time)
    }

    /// Adds the indexes and the footer.
    fn seal(mut self, time: Option<&TimeColumn>) -> Result<Option<BuiltSegment>> {
        let (
            Some(Bounds {
                least: first_offset,
                most: last_offset,
            }),
            Some(timestamps),
        ) = (self.bounds(OFFSET), self.bounds(TIMESTAMP))
        else {
            return Ok(None);
        };
        let TimeRange {
            times,
            has_untimed_rows,
            is_exact,
        } = match time.and_then(|time| Some((time, self.layout.leaf_of(&time.name)?))) {
            Some((time, leaf)) => self.time_range(time, leaf)?,
            None => TimeRange {
                times: timestamps.as_times(),
                has_untimed_rows: false,
                is_exact: false,
            },
        };
        let (indexes, footer) = self.tail(None)?;

        self.body.append(&indexes)?;
        self.body.append(&footer)?;
        let summary = SegmentSummary {
            first_offset,
            last_offset,
            rows: self.groups.iter().map(|group| group.rows as u64).sum(),
            bytes: self.body.len(),
            crc: self.body.crc(),
            footer_bytes: footer.len() as u64,
            footer_crc: crc32fast::hash(&footer),
            timestamps,
            times,
            has_untimed_rows,
            has_exact_times: is_exact,
            codec: Some(self.layout.codec),
        };
        Ok(Some(BuiltSegment {
            body: self.body,
            summary,
        }))
    }

    fn bounds(&self, leaf: usize) -> Option<Bounds> {
        self.groups
            .iter()
            .filter_map(|group| group.bounds(leaf))
            .reduce(Bounds::widen)
    }

    fn default_time(&self, time: &TimeColumn, leaf: usize) -> Option<Value> {
        self.layout
            .column(leaf)?
            .data_type
            .convert(time.default.as_str().into())
            .ok()
    }

    /// Counts of time keep their order, so a group's statistics will do unless a bound is no time.
    fn counted_times(
        &self,
        stored: &StoredGroup,
        time: &TimeColumn,
        leaf: usize,
    ) -> Option<[Value; 2]> {
        let Bounds { least, most } = stored
            .bounds(leaf)
            .filter(|_| !matches!(time.format, TimeFormat::Pattern { .. }))?;
        let (scale, default) = (
            self.layout.column(leaf)?.value_type().scale(),
            self.default_time(time, leaf),
        );
        let is_time =
            |bound: &Value| Some(bound) != default.as_ref() && time.format.to_millis(bound).is_ok();
        Some([least, most].map(|bound| Value::Int(bound / scale)))
            .filter(|bounds| bounds.iter().all(is_time))
    }

    fn time_range(&self, time: &TimeColumn, leaf: usize) -> Result<TimeRange> {
        let (default, mut range, mut has_untimed_rows) =
            (self.default_time(time, leaf), None, false);
        for (number, stored) in self.groups.iter().enumerate() {
            let values = match self.counted_times(stored, time, leaf) {
                Some(bounds) => bounds.into(),
                None => self.read_back(number, leaf)?.values(leaf)?,
            };
            let nulls = stored.chunks[leaf]
                .statistics
                .as_ref()
                .and_then(|statistics| statistics.null_count_opt());
            has_untimed_rows |= nulls != Some(0);
            for value in &values {
                match time
                    .format
                    .to_millis(value)
                    .ok()
                    .filter(|_| Some(value) != default.as_ref())
                {
                    Some(millis) => {
                        range = Some(Bounds::of(millis).widen(range.unwrap_or(Bounds::of(millis))))
                    }
                    None => has_untimed_rows = true,
                }
            }
        }
        Ok(TimeRange {
            times: range,
            has_untimed_rows,
            is_exact: !has_untimed_rows
                && self
                    .groups
                    .iter()
                    .all(|stored| stored.chunks[leaf].lossless),
        })
    }
}
