//! A query, with its names checked against the table.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::row::PLACE_COLUMNS;
use crate::archive::{ArchiveTable, Head, LiveSegment, Place, Schemas};
use crate::engine::census::{Census, Until};
use crate::engine::encrypted::refuse_encrypted;
use crate::error::{At, Result, invalid};
use crate::segment::SegmentReader;
use crate::support::text::suggest;
use crate::table::expr::{Expr, Operand};
use crate::table::{
    DataType, Derivation, ENVELOPE_COLUMNS, Projection, TimeFormat, check_name_depth,
};

pub struct Query<'a> {
    pub(super) table: &'a Arc<ArchiveTable>,
    pub(super) head: Arc<Head>,
    pub(super) projection: Arc<Projection>,
    pub(super) schemas: Arc<Schemas>,
    pub(super) predicate: Option<Expr>,
    pub columns: Vec<String>,
    pub limit: u64,
    /// Off only to check the indexes against a full scan.
    pub use_indexes: bool,
    /// Whether to open the segments that are ruled out whole, so that the explanation counts their row groups.
    pub counts_row_groups: bool,
}

impl<'a> Query<'a> {
    /// `columns` of None means `*`: the Table's, or the envelope where there is no Table.
    pub async fn new(
        table: &'a Arc<ArchiveTable>,
        predicate: Option<&str>,
        columns: Option<Vec<String>>,
    ) -> Result<Query<'a>> {
        let head = table.existing_head().await?;
        let (projection, schemas) = (head.projection()?, table.schemas(&head).await?);
        let mut predicate = predicate
            .map(Expr::parse)
            .transpose()
            .at("--where")?
            .map(|parsed| parsed.expr);
        let operand = |name: &str| {
            projection
                .column(name)
                .map_or(Operand::Original(None), |derivation| {
                    Operand::Stored(derivation.column.data_type)
                })
        };
        predicate
            .iter_mut()
            .try_for_each(|predicate| predicate.bind(&operand))
            .at("--where")?;
        let all = match projection.visible() {
            [] => ENVELOPE_COLUMNS.map(str::to_owned).to_vec(),
            declared => declared
                .iter()
                .map(|derivation| derivation.column.name.clone())
                .collect(),
        };
        let expand = |name: String| if name == "*" { all.clone() } else { vec![name] };
        let columns = columns
            .unwrap_or(vec!["*".into()])
            .into_iter()
            .flat_map(expand)
            .collect();
        let query = Query {
            table,
            head,
            projection,
            schemas: schemas.into(),
            predicate,
            columns,
            limit: u64::MAX,
            use_indexes: true,
            counts_row_groups: false,
        };
        query
            .columns
            .iter()
            .try_for_each(|name| check_name_depth(name))
            .at("--columns")?;
        query.check_names().await?;
        query.check_readable()?;
        Ok(query)
    }

    pub(super) fn names(&self) -> BTreeSet<&str> {
        self.predicate
            .iter()
            .flat_map(Expr::fields)
            .chain(self.columns.iter().map(String::as_str))
            .collect()
    }

    /// The names that are read from the records themselves.
    pub(super) fn raw_names(&self) -> Vec<&str> {
        let is_raw =
            |name: &&str| self.projection.column(name).is_none() && !PLACE_COLUMNS.contains(name);
        self.names().into_iter().filter(is_raw).collect()
    }

    /// A misspelt path would give no rows, and look like an answer.
    async fn check_names(&self) -> Result<()> {
        let paths = self
            .raw_names()
            .into_iter()
            .filter(|name| !ENVELOPE_COLUMNS.contains(name));
        let mut census = Census::of(
            paths.map(|path| (path.to_owned(), Expr::Field(path.into()))),
            Until::Present,
        );
        census
            .take(
                self.table,
                &self.head,
                &self.schemas,
                0..u64::MAX,
                &CancellationToken::new(),
            )
            .await?;
        let absent = census
            .paths
            .iter()
            .find(|(_, seen)| !seen.present && seen.unreadable.records() < self.head.rows);
        let Some((name, _)) = absent else {
            return Ok(());
        };
        let columns = self
            .projection
            .visible()
            .iter()
            .map(|derivation| derivation.column.name.clone());
        let known: Vec<String> = columns.chain(census.names.iter().cloned()).collect();
        Err(invalid!(
            "`{}` has no column `{name}`, and no record has such a field{}",
            self.table.name,
            suggest(name, &known)
        ))
    }

    fn check_readable(&self) -> Result<()> {
        let tested = self.predicate.iter().flat_map(Expr::fields);
        let fields =
            tested.filter(|name| !ENVELOPE_COLUMNS.contains(name) && !PLACE_COLUMNS.contains(name));
        let places = Vec::from_iter(fields.map(|name| Place::named(name, &self.projection)));
        refuse_encrypted(places.iter(), &self.schemas, &self.table.name).at("--where")
    }

    pub fn data_type(&self, column: &str) -> Option<DataType> {
        self.projection
            .column(column)
            .map(|derivation| derivation.column.data_type)
    }

    /// How a column's numbers count time, if they do.
    pub fn time_format(&self, column: &str) -> Option<TimeFormat> {
        let is_timestamp =
            column == "_timestamp" || self.data_type(column) == Some(DataType::Timestamp);
        let time_column = self
            .projection
            .definition
            .time
            .as_ref()
            .filter(|time| time.name == column && matches!(time.format, TimeFormat::Epoch(_)));
        is_timestamp
            .then_some(TimeFormat::Timestamp)
            .or(time_column.map(|time| time.format.clone()))
    }

    /// What the Table asks for and cannot have, as far as it bears on this query.
    pub fn left_out(&self) -> Vec<String> {
        self.projection.left_out(self.names())
    }

    pub(super) fn is_stored(&self, live: &LiveSegment, column: &str) -> bool {
        self.projection
            .column(column)
            .is_some_and(|derivation| live.build.stores(derivation, self.schemas.of(live)))
    }

    pub(super) fn stored_leaf(
        &self,
        live: &LiveSegment,
        reader: &SegmentReader,
        derivation: &Derivation,
    ) -> Option<usize> {
        reader
            .layout()
            .leaf_of(&derivation.column.name)
            .filter(|_| live.build.stores(derivation, self.schemas.of(live)))
    }
}
