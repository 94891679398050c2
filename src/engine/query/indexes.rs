//! Rules row groups out by a segment's indexes.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::explanation::IndexUse;
use super::plan::Query;
use crate::archive::LiveSegment;
use crate::error::Result;
use crate::segment::{Bounds, SegmentReader};
use crate::table::Value;
use crate::table::expr::{Expr, Search};

impl Query<'_> {
    /// Whether the test could hold in a group, going by the least and the greatest values there.
    pub(super) fn is_within_statistics(
        &self,
        test: &Expr,
        live: &LiveSegment,
        reader: &SegmentReader,
        group: usize,
    ) -> bool {
        let bounds = |name: &str| match self.projection.column(name) {
            Some(derivation) => {
                reader.column_bounds(group, self.stored_leaf(live, reader, derivation)?)
            }
            None => reader.envelope_bounds(group, name),
        };
        test.may_hold_within(&|name| bounds(name).map(Bounds::inclusive))
    }

    /// The row groups in which the test could hold.
    pub(super) async fn candidates(
        &self,
        test: &Expr,
        live: &LiveSegment,
        reader: &SegmentReader,
        used: &mut BTreeSet<IndexUse>,
    ) -> Result<BTreeSet<usize>> {
        if let Some(groups) = self.look_up(test, live, reader, used).await? {
            return Ok(groups);
        }
        let (terms, all) = match test {
            Expr::And(terms) => (terms, true),
            Expr::Or(terms) => (terms, false),
            _ => return Ok(reader.all_groups()),
        };
        let mut groups = if all {
            reader.all_groups()
        } else {
            BTreeSet::new()
        };
        for term in terms {
            let of_term = Box::pin(self.candidates(term, live, reader, used)).await?;
            groups = if all {
                &groups & &of_term
            } else {
                &groups | &of_term
            };
        }
        Ok(groups)
    }

    /// Answers a test of one column from its index, by trying the test on each value there.
    async fn look_up(
        &self,
        test: &Expr,
        live: &LiveSegment,
        reader: &SegmentReader,
        used: &mut BTreeSet<IndexUse>,
    ) -> Result<Option<BTreeSet<usize>>> {
        let fields = test.fields();
        let derivation = fields
            .first()
            .filter(|_| fields.len() == 1)
            .and_then(|name| self.projection.column(name));
        let Some((derivation, leaf)) =
            derivation.and_then(|d| Some((d, self.stored_leaf(live, reader, d)?)))
        else {
            return Ok(None);
        };
        let name = &derivation.column.name;
        if let Expr::Search(searched, search) = test
            && let (Expr::Field(_), Some(column)) = (&**searched, reader.layout().column(leaf))
            && let (true, kind) = match **search {
                Search::Text(_) => (column.encoding.text, "text"),
                Search::Json(_) => (column.encoding.json, "json"),
            }
        {
            used.insert(IndexUse {
                column: name.clone(),
                r#type: kind.into(),
            });
            return reader
                .groups_with_terms(leaf, &reader.all_groups(), |terms| search.may_hold(terms))
                .await
                .map(Some);
        }
        let holds_for = |value: Value| {
            !matches!(
                test.truth(&Value::Map(vec![(name.clone(), value)])),
                Ok(None | Some(false))
            )
        };
        let comparison = if let Expr::Strict(inner) = test {
            inner
        } else {
            test
        };
        let (literal, equality) = match comparison {
            Expr::Compare(left, orderings, right) => match (&**left, &**right) {
                (Expr::Field(_), Expr::Literal(value)) | (Expr::Literal(value), Expr::Field(_)) => {
                    (Some(value), **orderings == [Ordering::Equal])
                }
                _ => (None, false),
            },
            _ => (None, false),
        };
        // An index has no nulls, and knows a list's elements but not the list.
        if holds_for(Value::Null) || (derivation.column.multi && literal.is_none()) {
            return Ok(None);
        }
        let Some(encoding) = reader.layout().column(leaf).map(|column| &column.encoding) else {
            return Ok(None);
        };
        let (groups, kind) = match (reader.index(leaf).await?, literal.filter(|_| equality)) {
            (Some(index), _) => (
                Some(index.groups_where(holds_for)?),
                if encoding.inverted && (equality || !encoding.range) {
                    "inverted"
                } else {
                    "range"
                },
            ),
            (None, Some(values)) => (reader.bloom_groups(leaf, values.elements()).await?, "bloom"),
            (None, None) => (None, ""),
        };
        used.extend(groups.as_ref().map(|_| IndexUse {
            column: name.clone(),
            r#type: kind.into(),
        }));
        Ok(groups)
    }
}
