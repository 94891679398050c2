//! Reads the segments, and gives the rows for which the predicate holds.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;

use super::explanation::Explanation;
use super::plan::Query;
use super::row::QueryRow;
use crate::archive::LiveSegment;
use crate::error::{Result, invalid};
use crate::segment::{Derived, Group, SegmentReader, envelope_leaves};
use crate::table::decode::WantedFields;
use crate::table::{Derivation, Fault, Row, Value};

type Emit<'a> = dyn FnMut(Vec<Value>) -> Result<()> + Send + 'a;

#[derive(Default)]
struct Progress {
    found: Explanation,
    /// The first offset that has not been looked at, for going on in a segment's successor.
    from: i64,
    /// Records of which it cannot be told whether they belong in the answer, or what they hold.
    undecodable: u64,
    first_undecodable: Option<String>,
}

/// Where the columns that the query names come from, in one segment.
struct Sources<'a> {
    stored: Vec<(&'a Derivation, usize)>,
    derived: Vec<&'a Derivation>,
    wanted: WantedFields,
    leaves: BTreeSet<usize>,
}

impl Query<'_> {
    pub async fn count(&mut self) -> Result<u64> {
        if self.predicate.is_none() && self.projection.filter().is_none() {
            return Ok(self.head.rows.min(self.limit));
        }
        self.columns.clear();
        Ok(self.run(&mut |_| Ok(())).await?.rows)
    }

    /// Gives `emit` each row's values, in partition and offset order. Fails at the end if those may not be all.
    pub async fn run(&self, emit: &mut Emit<'_>) -> Result<Explanation> {
        let mut progress = Progress::default();
        let mut place = None;
        for listed in self.table.all_segments(&self.head).await? {
            progress.found.segments.total += 1;
            progress.found.bytes.total += listed.segment.summary.bytes;
            let here = Some((listed.segment.generation, listed.segment.partition));
            if std::mem::replace(&mut place, here) != here {
                progress.from = 0;
            }
            // An earlier segment's successor may have had this one's records too.
            let mut next = Some(listed).filter(|listed| listed.offsets.end > progress.from);
            while let Some(live) = next.filter(|_| progress.found.rows < self.limit) {
                next = match self.search(&live, &mut progress, emit).await {
                    Ok(()) => None,
                    Err(error) => self.table.successor(&live, error).await?,
                };
            }
        }
        match progress.first_undecodable {
            None => Ok(progress.found),
            Some(first) => Err(invalid!(
                "the answer may be incomplete: {} records of `{}` are undecodable or cannot be compared, the first at {first}; \
                 look at them with --columns _offset,_key,_value, and leave them out by `_offset` or `_timestamp`",
                progress.undecodable,
                self.table.name
            )),
        }
    }

    fn sources(&self, live: &LiveSegment, reader: &SegmentReader) -> Sources<'_> {
        let (mut stored, mut derived) = (Vec::new(), Vec::new());
        for derivation in self
            .names()
            .into_iter()
            .filter_map(|name| self.projection.column(name))
            .chain(self.projection.filter())
        {
            match self.stored_leaf(live, reader, derivation) {
                Some(leaf) => stored.push((derivation, leaf)),
                None => derived.push(derivation),
            }
        }
        let raw = self.raw_names();
        let fields = derived
            .iter()
            .flat_map(|derivation| derivation.source.fields())
            .chain(raw.iter().copied());
        let mut leaves = envelope_leaves(fields, self.schemas.of(live));
        leaves.extend(stored.iter().map(|(_, leaf)| *leaf));
        let wanted = WantedFields::paths(raw.into_iter().filter(|name| *name != "_value"));
        Sources {
            stored,
            derived,
            wanted,
            leaves,
        }
    }

    async fn search(
        &self,
        live: &LiveSegment,
        progress: &mut Progress,
        emit: &mut Emit<'_>,
    ) -> Result<()> {
        let reader = self.table.open(live).await?;
        let mut groups = reader.groups_within(&(progress.from..i64::MAX));
        if let Some(predicate) = self.predicate.as_ref().filter(|_| self.use_indexes) {
            groups = &groups
                & &self
                    .candidates(predicate, live, &reader, &mut progress.found.indexes)
                    .await?;
        }
        let sources = self.sources(live, &reader);
        let mut stream = reader.read(&groups, &sources.leaves);
        while progress.found.rows < self.limit
            && let Some((_, group)) = stream.try_next().await?
        {
            progress.found.row_groups.read += 1;
            self.search_group(live, &group, &sources, progress, emit)?;
        }
        progress.found.segments.read += u64::from(!groups.is_empty());
        progress.found.row_groups.total += reader.all_groups().len() as u64;
        progress.found.bytes.read += reader.bytes_read();
        progress.from = progress.from.max(live.segment.summary.offsets().end);
        Ok(())
    }

    fn search_group(
        &self,
        live: &LiveSegment,
        group: &Group,
        sources: &Sources,
        progress: &mut Progress,
        emit: &mut Emit<'_>,
    ) -> Result<()> {
        let (records, decoder) = (group.records()?, self.schemas.of(live));
        let mut columns = BTreeMap::new();
        for (derivation, column) in sources
            .derived
            .iter()
            .zip(Derived::columns(&sources.derived, &records, decoder).0)
        {
            columns.insert(derivation.column.name.as_str(), column.values());
        }
        for (derivation, leaf) in &sources.stored {
            columns.insert(&derivation.column.name, group.values(*leaf)?);
        }
        for (number, record) in records.iter().enumerate() {
            if record.offset < progress.from || progress.found.rows >= self.limit {
                continue;
            }
            progress.from = record.offset + 1;
            match self.answer(&QueryRow {
                live,
                columns: &columns,
                number,
                row: Row::new(record, decoder, &sources.wanted),
            }) {
                Ok(None) => {}
                Ok(Some(values)) => {
                    progress.found.rows += 1;
                    emit(values)?;
                }
                Err(Fault) => {
                    progress.undecodable += 1;
                    progress.first_undecodable.get_or_insert_with(|| {
                        format!(
                            "partition {}, offset {}",
                            live.segment.partition, record.offset
                        )
                    });
                }
            }
        }
        Ok(())
    }

    /// The row's output, if it belongs in the answer.
    fn answer(&self, row: &QueryRow) -> Result<Option<Vec<Value>>, Fault> {
        if row.is_filtered_out() {
            return Ok(None);
        }
        let holds = self
            .predicate
            .as_ref()
            .map_or(Ok(Some(true)), |test| test.truth(row))?
            == Some(true);
        holds
            .then(|| self.columns.iter().map(|name| row.output(name)).collect())
            .transpose()
    }
}
