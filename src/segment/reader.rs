//! Reads the pieces of a stored segment by range, and checks each against its CRC before anyone sees it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use parquet::bloom_filter::Sbbf;

use super::chunk::Chunk;
use super::footer::{self, Footer};
use super::group::Group;
use super::index::Index;
use super::layout::{ENVELOPE_LEAVES, Layout, OFFSET, TIMESTAMP};
use super::summary::{Bounds, SegmentSummary};
use super::terms;
use crate::error::{At, Result, failure};
use crate::store::{Original, Store};
use crate::support::units::{KIB, MIB};
use crate::table::expr::Terms;
use crate::table::{DataType, Value};

/// How much is fetched ahead of the caller at a time.
const WINDOW: u64 = 2 * MIB;
/// Pieces closer than this come in one request.
const SMALLEST_SKIP: u64 = 16 * KIB;
const LARGEST_WHOLE: u64 = 256 * KIB;
const CONCURRENT_RANGES: usize = 16;
/// This much of a footer holds the CRCs of many chunks.
const ENDING: usize = 1024;

struct Object {
    store: Arc<dyn Store>,
    key: String,
    bytes_read: AtomicU64,
    /// The object, if it has been fetched whole.
    whole: Option<Bytes>,
}

pub struct SegmentReader {
    object: Object,
    pub(super) footer: Footer,
    pub(super) original: Original,
}

impl Object {
    async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let held = self
            .whole
            .as_ref()
            .filter(|whole| range.end <= whole.len() as u64);
        if let Some(whole) = held {
            return Ok(whole.slice(range.start as usize..range.end as usize));
        }
        let bytes = self.store.get_range(&self.key, range.clone()).await?;
        self.bytes_read
            .fetch_add(bytes.len() as u64, Ordering::Relaxed);
        if bytes.len() as u64 != range.end - range.start {
            return Err(failure!(
                Damaged,
                "{} is shorter than when it was written",
                self.store.uri(&self.key)
            ));
        }
        Ok(bytes)
    }

    /// `ranges` are in file order.
    async fn read_all(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let runs = ranges
            .chunk_by(|a, b| b.start - a.end < SMALLEST_SKIP)
            .map(|run| self.read_run(run))
            .collect::<Vec<_>>();
        stream::iter(runs)
            .buffered(CONCURRENT_RANGES)
            .try_concat()
            .await
    }

    async fn read_run(&self, run: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let start = run[0].start;
        let bytes = self.read(start..run[run.len() - 1].end).await?;
        Ok(run
            .iter()
            .map(|piece| bytes.slice((piece.start - start) as usize..(piece.end - start) as usize))
            .collect())
    }

    fn check(&self, bytes: &[u8], crc: u32, what: &str) -> Result<()> {
        match crc32fast::hash(bytes) == crc {
            true => Ok(()),
            false => Err(failure!(
                Damaged,
                "{} is corrupt: {what} fails its CRC check",
                self.store.uri(&self.key)
            )),
        }
    }
}

impl SegmentReader {
    pub async fn open(
        store: &Arc<dyn Store>,
        key: String,
        summary: &SegmentSummary,
    ) -> Result<SegmentReader> {
        SegmentReader::fetch(store, key, summary, 0).await
    }

    /// For a caller that will read all of it. A small segment then takes one request.
    pub async fn open_whole(
        store: &Arc<dyn Store>,
        key: String,
        summary: &SegmentSummary,
    ) -> Result<SegmentReader> {
        SegmentReader::fetch(store, key, summary, LARGEST_WHOLE).await
    }

    async fn fetch(
        store: &Arc<dyn Store>,
        key: String,
        summary: &SegmentSummary,
        fetch_whole_up_to: u64,
    ) -> Result<SegmentReader> {
        let mut object = Object {
            store: store.clone(),
            key,
            bytes_read: AtomicU64::new(0),
            whole: None,
        };
        if summary.bytes <= fetch_whole_up_to {
            object.whole = Some(object.read(0..summary.bytes).await?);
        }
        let bytes = object
            .read(summary.bytes.saturating_sub(summary.footer_bytes)..summary.bytes)
            .await?;
        object.check(&bytes, summary.footer_crc, "its footer")?;
        Ok(SegmentReader {
            footer: footer::read(&bytes).at(store.uri(&object.key))?,
            original: Original {
                key: object.key.clone(),
                len: summary.bytes,
                ending: Bytes::copy_from_slice(&bytes[bytes.len().saturating_sub(ENDING)..]),
            },
            object,
        })
    }

    pub fn layout(&self) -> &Arc<Layout> {
        &self.footer.layout
    }

    pub fn all_groups(&self) -> BTreeSet<usize> {
        (0..self.footer.groups.len()).collect()
    }

    pub fn all_leaves(&self) -> BTreeSet<usize> {
        (0..self.layout().leaves()).collect()
    }

    /// The groups that hold an offset in the range.
    pub fn groups_within(&self, offsets: &Range<i64>) -> BTreeSet<usize> {
        let overlaps = |bounds: Bounds| bounds.overlaps(offsets);
        self.all_groups()
            .into_iter()
            .filter(|group| {
                self.footer.groups[*group]
                    .bounds(OFFSET)
                    .is_none_or(overlaps)
            })
            .collect()
    }

    /// The groups that may hold any of these offsets.
    pub fn groups_holding(&self, offsets: &BTreeSet<i64>) -> BTreeSet<usize> {
        let holds = |bounds: Bounds| {
            offsets
                .range(bounds.least..)
                .next()
                .is_some_and(|first| *first <= bounds.most)
        };
        self.all_groups()
            .into_iter()
            .filter(|group| self.footer.groups[*group].bounds(OFFSET).is_none_or(holds))
            .collect()
    }

    /// The groups in which a typed column can stand in for the payloads, when a purge looks for a key.
    pub fn lossless_groups(&self, leaf: usize) -> BTreeSet<usize> {
        self.all_groups()
            .into_iter()
            .filter(|group| self.footer.groups[*group].chunks[leaf].lossless)
            .collect()
    }

    /// Likewise for its JSON index, when a purge follows a path into its documents.
    pub fn groups_holding_all_paths(&self, leaf: usize) -> BTreeSet<usize> {
        self.all_groups()
            .into_iter()
            .filter(|group| self.footer.groups[*group].chunks[leaf].holds_all_paths)
            .collect()
    }

    /// About what a group's records take uncompressed.
    pub fn envelope_bytes(&self, group: usize) -> u64 {
        self.footer.groups[group].chunks[..ENVELOPE_LEAVES]
            .iter()
            .map(|chunk| chunk.plain_len.unsigned_abs())
            .sum()
    }

    /// The least and the greatest value in a group, of `_offset` or `_timestamp`.
    pub fn envelope_bounds(&self, group: usize, name: &str) -> Option<Bounds> {
        self.footer.groups[group].bounds(match name {
            "_offset" => OFFSET,
            "_timestamp" => TIMESTAMP,
            _ => return None,
        })
    }

    /// Likewise of a typed column of whole numbers or times.
    pub fn column_bounds(&self, group: usize, leaf: usize) -> Option<Bounds> {
        let (Bounds { least, most }, scale) = (
            self.footer.groups[group].bounds(leaf)?,
            self.layout().column(leaf)?.value_type().scale(),
        );
        Some(Bounds {
            least: least / scale,
            most: most / scale,
        })
    }

    pub fn is_lossless(&self, group: usize, leaf: usize) -> bool {
        self.footer.groups[group].chunks[leaf].lossless
    }

    /// Those of the unchanged groups that a rewrite should leave to the store to copy.
    pub fn worth_copying(&self, unchanged: &BTreeSet<usize>) -> BTreeSet<usize> {
        let (unchanged, groups) = (
            Vec::from_iter(unchanged.iter().copied()),
            &self.footer.groups,
        );
        let smallest = self.object.store.smallest_copy().unwrap_or(u64::MAX);
        let is_long =
            |run: &&[usize]| groups[run[run.len() - 1]].end() - groups[run[0]].start >= smallest;
        unchanged
            .chunk_by(|a, b| a + 1 == *b)
            .filter(is_long)
            .flatten()
            .copied()
            .collect()
    }

    pub fn bytes_read(&self) -> u64 {
        self.object.bytes_read.load(Ordering::Relaxed)
    }

    /// Those leaves of those groups, in order, each group with its number.
    pub fn read<'a>(
        &'a self,
        groups: &BTreeSet<usize>,
        leaves: &'a BTreeSet<usize>,
    ) -> BoxStream<'a, Result<(usize, Group)>> {
        let mut windows: Vec<Vec<usize>> = Vec::new();
        let mut filled = WINDOW;
        for (number, group) in self
            .footer
            .groups
            .iter()
            .enumerate()
            .filter(|(number, _)| groups.contains(number))
        {
            if filled >= WINDOW {
                windows.push(Vec::new());
                filled = 0;
            }
            windows
                .last_mut()
                .into_iter()
                .for_each(|window| window.push(number));
            // A skip that is too small to be worth a request is read too.
            filled += leaves
                .iter()
                .map(|leaf| group.chunks[*leaf].stored_len())
                .sum::<u64>()
                + SMALLEST_SKIP;
        }
        let windows = stream::iter(windows)
            .map(move |window| self.read_window(window, leaves))
            .buffered(2);
        let groups = windows
            .map_ok(|groups| stream::iter(groups).map(Ok))
            .try_flatten();
        // Callers decode each group on the spot, and must not starve the timers meanwhile.
        groups
            .then(|group| async {
                tokio::task::yield_now().await;
                group
            })
            .boxed()
    }

    async fn read_window(
        &self,
        numbers: Vec<usize>,
        leaves: &BTreeSet<usize>,
    ) -> Result<Vec<(usize, Group)>> {
        let stored = |number: &usize| &self.footer.groups[*number];
        let ranges: Vec<_> = numbers
            .iter()
            .flat_map(|n| leaves.iter().map(move |leaf| stored(n).range(*leaf)))
            .collect();
        let mut pieces = self.object.read_all(&ranges).await?.into_iter();
        let mut groups = Vec::new();
        for number in numbers {
            let mut group = Group::empty(self.layout(), stored(&number).rows);
            for (leaf, bytes) in leaves.iter().zip(&mut pieces) {
                let info = stored(&number).chunks[*leaf].clone();
                let (pages, bloom) = bytes.split_at(info.pages_len as usize);
                self.object.check(pages, info.pages_crc, "a column chunk")?;
                self.object.check(bloom, info.bloom_crc, "a bloom filter")?;
                group.chunks.insert(*leaf, Chunk::new(info, bytes));
            }
            groups.push((number, group));
        }
        if leaves.len() == self.layout().leaves() {
            let mut chunks: Vec<_> = groups
                .iter_mut()
                .flat_map(|(number, group)| {
                    group
                        .chunks
                        .iter_mut()
                        .map(|(leaf, chunk)| ((*number, *leaf), chunk))
                })
                .collect();
            chunks.retain(|(_, chunk)| chunk.info.terms_len > 0);
            let places: Vec<_> = chunks.iter().map(|(place, _)| *place).collect();
            chunks
                .into_iter()
                .zip(self.read_terms(&places).await?)
                .for_each(|((_, chunk), terms)| chunk.terms = terms);
        }
        Ok(groups)
    }

    /// For some groups and leaves, in file order.
    async fn read_terms(&self, places: &[(usize, usize)]) -> Result<Vec<Bytes>> {
        let start = self.footer.terms_start;
        let ranges = places
            .iter()
            .map(|(group, leaf)| self.footer.groups[*group].terms_range(*leaf));
        let pieces = self
            .object
            .read_all(
                &ranges
                    .map(|range| start + range.start..start + range.end)
                    .collect::<Vec<_>>(),
            )
            .await?;
        for ((group, leaf), terms) in places.iter().zip(&pieces) {
            self.object.check(
                terms,
                self.footer.groups[*group].chunks[*leaf].terms_crc,
                "an index",
            )?;
        }
        Ok(pieces)
    }

    /// Those of the groups whose terms in this leaf pass the test. It must have a text or JSON index.
    pub async fn groups_with_terms(
        &self,
        leaf: usize,
        among: &BTreeSet<usize>,
        test: impl Fn(&Terms) -> bool,
    ) -> Result<BTreeSet<usize>> {
        let (mut found, places) = (
            BTreeSet::new(),
            Vec::from_iter(among.iter().map(|group| (*group, leaf))),
        );
        let window =
            |(group, _): &(usize, usize)| self.footer.groups[*group].terms_start / (2 * WINDOW);
        for places in places
            .chunk_by(|a, b| window(a) == window(b))
            .collect::<Vec<_>>()
        {
            for ((group, _), stored) in places.iter().zip(self.read_terms(places).await?) {
                found.extend(test(&terms::decode(&stored)?).then_some(*group));
            }
        }
        Ok(found)
    }

    /// A column's inverted or range index, if this segment has one.
    pub async fn index(&self, leaf: usize) -> Result<Option<Index>> {
        let Some(column) = self.layout().column(leaf) else {
            return Ok(None);
        };
        let Some(block) = self.footer.indexes.get(&column.name) else {
            return Ok(None);
        };
        let bytes = self
            .object
            .read(block.start..block.start + block.length)
            .await?;
        self.object.check(&bytes, block.crc, "an index")?;
        Index::read(&bytes, column.value_type()).map(Some)
    }

    /// The groups whose bloom filter may hold one of the values. None if there is no filter that can tell.
    pub async fn bloom_groups(
        &self,
        leaf: usize,
        values: &[Value],
    ) -> Result<Option<BTreeSet<usize>>> {
        let Some(column) = self
            .layout()
            .column(leaf)
            .filter(|column| column.encoding.bloom.is_some())
        else {
            return Ok(None);
        };
        let plain = |value: &Value| match (column.data_type, value) {
            (DataType::Int, Value::Int(number)) => Some((*number as i32).to_le_bytes().to_vec()),
            (DataType::Long | DataType::Timestamp, Value::Int(number)) => Some(
                number
                    .checked_mul(column.value_type().scale())?
                    .to_le_bytes()
                    .to_vec(),
            ),
            (DataType::Float, Value::Float(number)) => {
                Some((*number as f32).to_le_bytes().to_vec())
            }
            (DataType::Double, Value::Float(number)) => Some(number.to_le_bytes().to_vec()),
            (DataType::String | DataType::Json, Value::Text(text)) => {
                Some(text.clone().into_bytes())
            }
            (DataType::Bytes, Value::Bytes(bytes)) => Some(bytes.clone()),
            _ => None,
        };
        let Some(keys) = values.iter().map(plain).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let filter = |group: &footer::StoredGroup| {
            group.range(leaf).start + group.chunks[leaf].pages_len..group.range(leaf).end
        };
        let filters = self
            .object
            .read_all(&self.footer.groups.iter().map(filter).collect::<Vec<_>>())
            .await?;
        let mut found = BTreeSet::new();
        for (number, (group, bytes)) in self.footer.groups.iter().zip(filters).enumerate() {
            self.object
                .check(&bytes, group.chunks[leaf].bloom_crc, "a bloom filter")?;
            let bloom = Sbbf::from_bytes(&bytes)?;
            found.extend(keys.iter().any(|key| bloom.check(key)).then_some(number));
        }
        Ok(Some(found))
    }
}
