//! Finds rows, through the indexes where it can. Answers follow the current definition: a column that a segment does
//! not hold yet, or holds under an older one, is derived from the payloads.

mod indexes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::TryStreamExt;
use serde::Serialize;

use crate::archive::{ArchiveTable, Head, LiveSegment};
use crate::error::{At, Result, invalid};
use crate::segment::{Derived, Group, SegmentReader, envelope_leaves};
use crate::support::text::suggest;
use crate::table::decode::{Decoder, WantedFields};
use crate::table::expr::{Expr, Fields};
use crate::table::{
    DataType, Derivation, ENVELOPE_COLUMNS, FILTERED_COLUMN, Fault, Projection, Row, Value,
    envelope_only,
};

const PARTITION: &str = "_partition";

#[derive(Debug, Default, Serialize)]
pub struct Portion {
    pub total: u64,
    pub read: u64,
}

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct IndexUse {
    pub column: String,
    pub r#type: String,
}

/// What a query found, and what it had to read for that.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub rows: u64,
    pub indexes: BTreeSet<IndexUse>,
    pub segments: Portion,
    pub row_groups: Portion,
    pub bytes: Portion,
}

pub struct Query<'a> {
    table: &'a ArchiveTable,
    head: Arc<Head>,
    projection: Arc<Projection>,
    decoder: Decoder,
    predicate: Option<Expr>,
    pub columns: Vec<String>,
    pub limit: u64,
    /// Off only to check the indexes against a full scan.
    pub use_indexes: bool,
}

struct QueryRow<'a> {
    partition: i32,
    columns: &'a BTreeMap<&'a str, Vec<Value>>,
    number: usize,
    row: Row<'a>,
}

impl Fields for QueryRow<'_> {
    fn field(&self, name: &str) -> Result<Value, Fault> {
        match self.columns.get(name) {
            Some(values) => Ok(values[self.number].clone()),
            None if name == PARTITION => Ok(Value::Int(self.partition.into())),
            None => self.row.field(name),
        }
    }
}

impl QueryRow<'_> {
    /// A predicate compares keys and values as text where it can. The output must not depend on their content.
    fn output(&self, name: &str) -> Value {
        let (record, binary) = (self.row.record, |bytes: &Option<bytes::Bytes>| {
            bytes
                .as_ref()
                .map_or(Value::Null, |b| Value::Bytes(b.to_vec()))
        });
        let pair = |header: &crate::table::Header| {
            Value::Map(vec![
                (
                    "key".into(),
                    String::from_utf8_lossy(&header.key)[..].into(),
                ),
                ("value".into(), binary(&header.value)),
            ])
        };
        match name {
            "_key" => binary(&record.key),
            "_value" => binary(&record.value),
            "_headers" => Value::List(record.headers.iter().map(pair).collect()),
            _ => self.field(name).unwrap_or_default(),
        }
    }
}

impl<'a> Query<'a> {
    /// `columns` of None means the Table's, or the envelope where there is no Table.
    pub async fn new(
        table: &'a ArchiveTable,
        predicate: Option<&str>,
        columns: Option<Vec<String>>,
    ) -> Result<Query<'a>> {
        let head = table.existing_head().await?;
        let (projection, decoder) = (head.projection()?, table.decoder(&head).await?);
        let declared: Vec<String> = projection
            .visible()
            .iter()
            .map(|derivation| derivation.column.name.clone())
            .collect();
        let mut predicate = predicate
            .map(Expr::parse)
            .transpose()
            .at("--where")?
            .map(|parsed| parsed.expr);
        if let Some(predicate) = &mut predicate {
            predicate.type_literals(&|name| {
                projection
                    .column(name)
                    .map(|derivation| derivation.column.data_type)
            });
        }
        let named = predicate
            .iter()
            .flat_map(Expr::fields)
            .chain(columns.iter().flatten().map(String::as_str));
        // With no Table, any other name is a path into the payload.
        let is_known = |name: &&str| {
            declared.is_empty()
                || projection.column(name).is_some()
                || envelope_only(name)
                || ["_value", PARTITION].contains(name)
        };
        if let Some(unknown) = named.into_iter().find(|name| !is_known(name)) {
            return Err(invalid!(
                "`{}` has no column `{unknown}`{}",
                table.name,
                suggest(unknown, &declared)
            ));
        }
        let columns = columns.unwrap_or_else(|| {
            if declared.is_empty() {
                ENVELOPE_COLUMNS.map(str::to_owned).to_vec()
            } else {
                declared
            }
        });
        Ok(Query {
            table,
            head,
            projection,
            decoder,
            predicate,
            columns,
            limit: u64::MAX,
            use_indexes: true,
        })
    }

    pub fn data_type(&self, column: &str) -> Option<DataType> {
        self.projection
            .column(column)
            .map(|derivation| derivation.column.data_type)
    }

    pub async fn count(&mut self) -> Result<u64> {
        if self.predicate.is_none() && self.projection.filter().is_none() {
            return Ok(self.head.rows.min(self.limit));
        }
        self.columns.clear();
        Ok(self.run(&mut |_| Ok(())).await?.rows)
    }

    /// Gives `emit` each row's values, in partition and offset order.
    pub async fn run(
        &self,
        emit: &mut (dyn FnMut(Vec<Value>) -> Result<()> + Send),
    ) -> Result<Explanation> {
        let mut found = Explanation::default();
        for listed in self.table.all_segments(&self.head).await? {
            found.segments.total += 1;
            found.bytes.total += listed.segment.summary.bytes;
            let (mut next, mut from) = (Some(listed), 0);
            while let Some(live) = next.filter(|_| found.rows < self.limit) {
                next = match self.search(&live, &mut from, &mut found, emit).await {
                    Ok(()) => None,
                    Err(error) => self.table.successor(&live, error).await?,
                };
            }
        }
        Ok(found)
    }

    fn stored_leaf(
        &self,
        live: &LiveSegment,
        reader: &SegmentReader,
        derivation: &Derivation,
    ) -> Option<usize> {
        reader
            .layout()
            .leaf_of(&derivation.column.name)
            .filter(|_| live.build.stores(derivation, &self.decoder))
    }

    /// `from` is the first offset that has not been looked at, for going on in a segment's successor.
    async fn search(
        &self,
        live: &LiveSegment,
        from: &mut i64,
        found: &mut Explanation,
        emit: &mut (dyn FnMut(Vec<Value>) -> Result<()> + Send),
    ) -> Result<()> {
        let reader = self.table.open(live).await?;
        let mut groups = reader.groups_within(&(*from..i64::MAX));
        if let Some(predicate) = self.predicate.as_ref().filter(|_| self.use_indexes) {
            groups = &groups
                & &self
                    .candidates(predicate, live, &reader, &mut found.indexes)
                    .await?;
        }
        let names: BTreeSet<&str> = self
            .predicate
            .iter()
            .flat_map(Expr::fields)
            .chain(self.columns.iter().map(String::as_str))
            .collect();
        let typed = names
            .iter()
            .filter_map(|name| self.projection.column(name))
            .chain(self.projection.filter());
        let (stored, derived): (Vec<_>, Vec<_>) = typed
            .map(|d| (d, self.stored_leaf(live, &reader, d)))
            .partition(|(_, leaf)| leaf.is_some());
        let derived: Vec<&Derivation> = derived
            .into_iter()
            .map(|(derivation, _)| derivation)
            .collect();
        let raw: Vec<&str> = names
            .iter()
            .copied()
            .filter(|name| self.projection.column(name).is_none() && *name != PARTITION)
            .collect();
        let mut leaves = envelope_leaves(
            derived
                .iter()
                .flat_map(|derivation| derivation.source.fields())
                .chain(raw.iter().copied()),
        );
        leaves.extend(stored.iter().filter_map(|(_, leaf)| *leaf));
        let wanted = WantedFields::paths(raw.iter().copied().filter(|name| *name != "_value"));

        let mut visit = |group: Group, found: &mut Explanation| -> Result<()> {
            let records = group.records()?;
            let fresh = Derived::columns(&derived, &records, &self.decoder)
                .0
                .into_iter()
                .map(|column| column.values());
            let mut columns: BTreeMap<&str, Vec<Value>> = derived
                .iter()
                .map(|d| d.column.name.as_str())
                .zip(fresh)
                .collect();
            for (derivation, leaf) in stored
                .iter()
                .filter_map(|(derivation, leaf)| Some((derivation, (*leaf)?)))
            {
                columns.insert(&derivation.column.name, group.values(leaf)?);
            }
            for (number, record) in records.iter().enumerate() {
                let row = QueryRow {
                    partition: live.segment.partition,
                    columns: &columns,
                    number,
                    row: Row::new(record, &self.decoder, &wanted),
                };
                let hidden = columns
                    .get(FILTERED_COLUMN)
                    .is_some_and(|hidden| hidden[number] == Value::Bool(true));
                if record.offset >= *from
                    && found.rows < self.limit
                    && !hidden
                    && self.predicate.as_ref().is_none_or(|test| test.holds(&row))
                {
                    found.rows += 1;
                    emit(self.columns.iter().map(|name| row.output(name)).collect())?;
                }
                *from = (*from).max(record.offset + 1);
            }
            Ok(())
        };
        let mut stream = reader.read(&groups, &leaves);
        while found.rows < self.limit
            && let Some((_, group)) = stream.try_next().await?
        {
            found.row_groups.read += 1;
            visit(group, found)?;
        }
        found.segments.read += u64::from(!groups.is_empty());
        found.row_groups.total += reader.all_groups().len() as u64;
        found.bytes.read += reader.bytes_read();
        Ok(())
    }
}
