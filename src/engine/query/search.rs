//! Reads the segments, and gives the rows for which the predicate holds.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;

use super::explanation::Explanation;
use super::plan::Query;
use super::row::QueryRow;
use crate::archive::LiveSegment;
use crate::error::{Result, invalid};
use crate::segment::{Derived, Group, SegmentReader, envelope_leaves, has_payloads};
use crate::table::decode::{Decoder, WantedFields};
use crate::table::expr::Expr;
use crate::table::{Derivation, Fault, Record, Row, Value};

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

impl<'a> Sources<'a> {
    fn columns(
        &self,
        group: &Group,
        records: &[Record],
        decoder: &Decoder,
    ) -> Result<BTreeMap<&'a str, Vec<Value>>> {
        let mut columns = BTreeMap::new();
        for (derivation, column) in self
            .derived
            .iter()
            .zip(Derived::columns(&self.derived, records, decoder).0)
        {
            columns.insert(derivation.column.name.as_str(), column.values());
        }
        for (derivation, leaf) in &self.stored {
            columns.insert(&derivation.column.name, group.values(*leaf)?);
        }
        Ok(columns)
    }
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

    fn sources<'q>(
        &'q self,
        names: &BTreeSet<&'q str>,
        live: &LiveSegment,
        reader: &SegmentReader,
    ) -> Sources<'q> {
        let (mut stored, mut derived) = (Vec::new(), Vec::new());
        for derivation in names
            .iter()
            .filter_map(|name| self.projection.column(name))
            .chain(self.projection.filter())
        {
            match self.stored_leaf(live, reader, derivation) {
                Some(leaf) => stored.push((derivation, leaf)),
                None => derived.push(derivation),
            }
        }
        let mut raw = self.raw_names();
        raw.retain(|name| names.contains(name));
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
        let predicate = self.predicate.as_ref().filter(|_| self.use_indexes);
        let range_of = |name: &str| live.range_of(name, || self.is_stored(live, name));
        if predicate.is_some_and(|predicate| !predicate.may_hold_within(&range_of)) {
            if self.counts_row_groups {
                progress.found.row_groups.total +=
                    self.table.open(live).await?.all_groups().len() as u64;
            }
            progress.from = progress.from.max(live.segment.summary.offsets().end);
            return Ok(());
        }
        let reader = self.table.open(live).await?;
        let (mut groups, sources) = (
            reader.groups_within(&(progress.from..i64::MAX)),
            self.sources(&self.names(), live, &reader),
        );
        if let Some(predicate) = predicate {
            groups.retain(|group| self.is_within_statistics(predicate, live, &reader, *group));
            if !groups.is_empty() {
                groups = &groups
                    & &self
                        .candidates(predicate, live, &reader, &mut progress.found.indexes)
                        .await?;
            }
            let tested = self.sources(&predicate.fields(), live, &reader);
            // Payloads are most of a segment, so they are read only where the test, which needs none, has passed.
            if has_payloads(&sources.leaves)
                && !has_payloads(&tested.leaves)
                && progress.found.indexes.is_empty()
            {
                groups = self
                    .groups_passing(predicate, live, &reader, &groups, &tested)
                    .await?;
            }
        }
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

    /// Those of the groups in which the test holds for some row, or cannot be told.
    async fn groups_passing(
        &self,
        test: &Expr,
        live: &LiveSegment,
        reader: &SegmentReader,
        among: &BTreeSet<usize>,
        sources: &Sources<'_>,
    ) -> Result<BTreeSet<usize>> {
        let (mut stream, mut passing, decoder) = (
            reader.read(among, &sources.leaves),
            BTreeSet::new(),
            self.schemas.of(live),
        );
        while let Some((group_number, group)) = stream.try_next().await? {
            let records = group.records()?;
            let columns = &sources.columns(&group, &records, decoder)?;
            let passes = |(number, record)| {
                let row = QueryRow {
                    live,
                    columns,
                    number,
                    row: Row::new(record, decoder, &sources.wanted),
                };
                !matches!(test.truth(&row), Ok(None | Some(false)))
            };
            passing.extend(
                records
                    .iter()
                    .enumerate()
                    .any(passes)
                    .then_some(group_number),
            );
        }
        Ok(passing)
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
        let columns = sources.columns(group, &records, decoder)?;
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
