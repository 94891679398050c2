//! Reads records until each of some paths has shown itself. A misspelt field would otherwise match nothing, and look
//! like an answer.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use futures::TryStreamExt;
use tokio_util::sync::CancellationToken;

use crate::archive::{ArchiveTable, Doubts, Head, LiveSegment, Obstacle, Schemas};
use crate::error::{Error, ErrorKind, Result};
use crate::segment::envelope_leaves;
use crate::table::decode::{Decoder, Payload, WantedFields, plain_value};
use crate::table::expr::{Expr, Fields};
use crate::table::{Fault, Meaning, Row, Value, envelope_only};

const NAMES_KEPT: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    /// A record has the path, be it null.
    Present,
    /// A record has a value there.
    Filled,
}

/// What the records showed of one path.
pub struct Sighting {
    source: Expr,
    pub present: bool,
    pub filled: bool,
    /// Whether what it is in, such as `before` for `before.id`, has been null, and has been filled.
    pub parent_null: bool,
    pub parent_filled: bool,
    /// Filled paths that differ from it only in case.
    pub alike: BTreeSet<String>,
    /// Whether it turned out to be a value in the records, and so must not be repeated anywhere.
    pub is_a_value: bool,
    /// Records that could have had it.
    pub unreadable: Doubts,
}

pub struct Census {
    pub paths: BTreeMap<String, Sighting>,
    /// Some of the paths that there are, for suggestions.
    pub names: BTreeSet<String>,
    until: Until,
}

/// Why `source` failed on a row.
pub fn obstacle(source: &Expr, row: &Row) -> Obstacle {
    let fields = source.fields();
    let fails = |name: &&&str| row.field(name).map_or(true, |value| value.is_opaque());
    match (
        &row.payload,
        fields
            .iter()
            .filter(fails)
            .max_by_key(|name| envelope_only(name)),
    ) {
        (_, Some(name))
            if name.trim_start_matches('_').starts_with("key") && envelope_only(name) =>
        {
            Obstacle::Key
        }
        (Payload::UnknownSchema, Some(_)) => Obstacle::Schema,
        (Payload::Undecodable, Some(_)) => Obstacle::Payload,
        _ if matches!(source, Expr::Field(_)) => Obstacle::Value,
        _ => Obstacle::Expression,
    }
}

impl Sighting {
    fn is_settled(&self, until: Until) -> bool {
        self.filled || (self.present && until == Until::Present)
    }

    fn look_at(&mut self, row: &Row) {
        let found = match &self.source {
            Expr::Field(path) => row
                .locate(path)
                .map(|found| found.into_iter().map(|one| one.value).collect()),
            computed => computed.evaluate(row).map(|value| vec![value]),
        };
        match found {
            Ok(values) => {
                self.present |= !values.is_empty();
                // A transform's own default is not something that a record has shown.
                let has_input = || {
                    self.source
                        .fields()
                        .into_iter()
                        .any(|name| row.field(name).is_ok_and(|input| input.is_filled()))
                };
                self.filled |= values.iter().any(Value::is_filled) && has_input();
            }
            Err(Fault) => self.unreadable.count(obstacle(&self.source, row), 1),
        }
        let Expr::Field(path) = &self.source else {
            return;
        };
        for (dot, _) in path.match_indices('.') {
            for parent in row.locate(&path[..dot]).unwrap_or_default() {
                self.parent_null |= !parent.value.is_filled();
                self.parent_filled |= parent.value.is_filled() && !path[dot + 1..].contains('.');
            }
        }
    }
}

impl Census {
    /// Each path comes with what gives its value.
    pub fn of(paths: impl Iterator<Item = (String, Expr)>, until: Until) -> Census {
        let sighting = |source| Sighting {
            source,
            present: false,
            filled: false,
            parent_null: false,
            parent_filled: false,
            alike: BTreeSet::new(),
            is_a_value: false,
            unreadable: Doubts::default(),
        };
        Census {
            paths: paths
                .map(|(path, source)| (path, sighting(source)))
                .collect(),
            names: BTreeSet::new(),
            until,
        }
    }

    fn open(&mut self) -> impl Iterator<Item = (&String, &mut Sighting)> {
        let until = self.until;
        self.paths
            .iter_mut()
            .filter(move |(_, seen)| !seen.is_settled(until))
    }

    fn is_done(&self) -> bool {
        self.paths.values().all(|seen| seen.is_settled(self.until))
    }

    /// Reads the segments with these ids, for as long as it needs to.
    pub async fn take(
        &mut self,
        table: &ArchiveTable,
        head: &Arc<Head>,
        schemas: &Schemas,
        ids: Range<u64>,
        stop: &CancellationToken,
    ) -> Result<()> {
        if self.is_done() {
            return Ok(());
        }
        for listed in table.segments(head, ids, |_| true).await? {
            let mut next = Some(listed);
            while let Some(live) = next.take().filter(|_| !self.is_done()) {
                let Err(error) = self.read(table, &live, schemas.of(&live), stop).await else {
                    continue;
                };
                match table.successor(&live, error).await {
                    // It may hold a path, and the other segments are still worth reading.
                    Err(error) if error.is(ErrorKind::Damaged) => {
                        self.open().for_each(|(_, seen)| {
                            seen.unreadable
                                .count(Obstacle::Payload, live.segment.summary.rows)
                        })
                    }
                    successor => next = successor?,
                }
            }
        }
        Ok(())
    }

    async fn read(
        &mut self,
        table: &ArchiveTable,
        live: &LiveSegment,
        decoder: &Decoder,
        stop: &CancellationToken,
    ) -> Result<()> {
        let reader = table.open(live).await?;
        let leaves = envelope_leaves(["_key", "_value", "_headers", "_timestamp"], decoder);
        // The first group usually settles it, so the others are not fetched ahead.
        let mut rest = reader.all_groups();
        for groups in [rest.pop_first().into_iter().collect(), rest] {
            let mut groups = reader.read(&groups, &leaves);
            while !self.is_done()
                && let Some((_, group)) = groups.try_next().await?
            {
                if stop.is_cancelled() {
                    return Err(Error::interrupted());
                }
                for record in &group.records()? {
                    if !self.is_done() {
                        self.look_at(&Row::new(record, decoder, &WantedFields::All));
                    }
                }
            }
        }
        Ok(())
    }

    fn look_at(&mut self, row: &Row) {
        self.open().for_each(|(_, seen)| seen.look_at(row));
        if let Payload::Fields(fields) = &row.payload {
            self.visit(&mut String::new(), fields);
        }
        let headers = row.record.headers.iter().map(|header| {
            (
                plain_value(&header.key).into_text(),
                header.value.as_deref().map_or(Value::Null, plain_value),
            )
        });
        self.visit(&mut "_headers".into(), &Value::Map(headers.collect()));
        self.visit(&mut "_key".into(), &row.key());
    }

    /// Notes every path under `value`.
    fn visit(&mut self, path: &mut String, value: &Value) {
        match value {
            Value::List(items) => items.iter().for_each(|item| self.visit(path, item)),
            Value::Logical(logical) => {
                if let Meaning::Wraps(inner) = &logical.meaning {
                    self.visit(path, inner);
                }
                self.visit(path, &logical.plain);
            }
            Value::Text(text) => self
                .paths
                .get_mut(text)
                .into_iter()
                .for_each(|seen| seen.is_a_value = true),
            _ => {
                let start = path.len();
                for (key, inner) in value.entries() {
                    path.extend([if start == 0 { "" } else { "." }, key]);
                    self.note(path, inner);
                    self.visit(path, inner);
                    path.truncate(start);
                }
            }
        }
    }

    fn note(&mut self, path: &String, value: &Value) {
        for (name, seen) in self.open() {
            if name.len() == path.len()
                && name != path
                && name.to_lowercase() == path.to_lowercase()
                && value.is_filled()
            {
                seen.alike.insert(path.clone());
            }
        }
        if self.names.len() < NAMES_KEPT && !self.names.contains(path) {
            self.names.insert(path.clone());
        }
    }
}
