//! A `where` outside a purge, with the same three verdicts.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::predicate::Predicate;
use super::subject::Subject;
use super::verdict::Verdict;
use crate::archive::{FieldState, FoundTable, LiveSegment, Place, Schemas};
use crate::engine::census::{Census, Until};
use crate::engine::encrypted::refuse_encrypted;
use crate::error::{Result, invalid};
use crate::segment::SegmentReader;
use crate::support::text::suggest;
use crate::table::decode::{Decoder, WantedFields};
use crate::table::expr::{Expr, Operand};
use crate::table::{ENVELOPE_COLUMNS, Focus, Projection, Record, Row};

pub struct Filter {
    predicate: Predicate,
    wanted: WantedFields,
    projection: Arc<Projection>,
}

impl Filter {
    pub fn parse(text: &str) -> Result<Expr> {
        let expr = Expr::parse(text)?.expr;
        if !expr.is_predicate() || expr.fields().is_empty() {
            return Err(invalid!("it must test a field, such as `userId = 7`"));
        }
        expr.clone().bind(&|_| Operand::Original(None))?;
        Ok(expr)
    }

    /// Fails on a name that no record has, since that would choose nothing and look like an answer.
    pub async fn new(
        text: &str,
        found: &FoundTable,
        schemas: &Arc<Schemas>,
        stop: &CancellationToken,
    ) -> Result<Filter> {
        let (expr, projection) = (Filter::parse(text)?, found.head.projection()?);
        let names: Vec<String> = expr.fields().into_iter().map(str::to_owned).collect();
        let source = |name: &String| {
            projection
                .column(name)
                .map_or(Expr::Field(name.clone()), |column| column.source.clone())
        };
        let paths = names
            .iter()
            .filter(|name| !ENVELOPE_COLUMNS.contains(&name.as_str()));
        let mut census = Census::of(
            paths.map(|name| (name.clone(), source(name))),
            Until::Filled,
        );
        census
            .take(&found.table, &found.head, schemas, 0..u64::MAX, stop)
            .await?;
        let is_shown = |name: &str, filled: bool, present: bool| {
            filled || (present && projection.column(name).is_none())
        };
        let absent = census
            .paths
            .iter()
            .find(|(name, seen)| !is_shown(name, seen.filled, seen.present));
        if let Some((name, _)) = absent.filter(|_| found.head.rows > 0) {
            return Err(invalid!(
                "no record of `{}` has a field `{name}`{}",
                found.table.name,
                suggest(name, &census.names)
            ));
        }

        let fields: Vec<FieldState> = names
            .iter()
            .map(|name| FieldState::Found(vec![Place::named(name, &projection)]))
            .collect();
        refuse_encrypted(
            fields.iter().flat_map(FieldState::places),
            schemas,
            &found.table.name,
        )?;
        let predicate = Predicate::new(0, expr, &names, &fields)?;
        Ok(Filter {
            wanted: WantedFields::paths(predicate.inputs()),
            predicate,
            projection,
        })
    }

    /// None if that cannot be told.
    pub fn chooses(&self, record: &Record, decoder: &Decoder) -> Option<bool> {
        match self
            .predicate
            .judge(&Row::new(record, decoder, &self.wanted), Focus::default())
        {
            Verdict::ThisPerson(_) => Some(true),
            Verdict::SomeoneElse => Some(false),
            Verdict::CannotTell(_) => None,
        }
    }

    /// The row groups that typed columns and their indexes cannot rule out.
    pub async fn groups(
        &self,
        live: &LiveSegment,
        reader: &SegmentReader,
        decoder: &Decoder,
    ) -> Result<BTreeSet<usize>> {
        self.predicate
            .groups(
                Subject {
                    live,
                    projection: &self.projection,
                    decoder,
                },
                reader,
            )
            .await
    }
}
