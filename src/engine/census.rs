//! Reads records until each of some paths has shown itself. A misspelt field would otherwise match nothing, and look
//! like an answer.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use futures::TryStreamExt;
use tokio_util::sync::CancellationToken;

use super::share::in_parallel;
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
#[derive(Clone)]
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
    /// Those of them that are not plain text.
    unreadable_documents: Doubts,
}

#[derive(Clone)]
pub struct Census {
    pub paths: BTreeMap<String, Sighting>,
    /// Some of the paths that there are, for suggestions.
    pub names: BTreeSet<String>,
    until: Until,
    /// All that is decoded of a payload.
    wanted: Arc<WantedFields>,
    /// How many more records were plain text than had fields.
    text_majority: i64,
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

    fn add(&mut self, more: Sighting) {
        self.present |= more.present;
        self.filled |= more.filled;
        self.parent_null |= more.parent_null;
        self.parent_filled |= more.parent_filled;
        self.is_a_value |= more.is_a_value;
        self.alike.extend(more.alike);
        self.unreadable.add(&more.unreadable);
        self.unreadable_documents.add(&more.unreadable_documents);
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
            Err(Fault) => {
                let obstacle = obstacle(&self.source, row);
                self.unreadable.count(obstacle, 1);
                self.unreadable_documents.count(
                    obstacle,
                    u64::from(obstacle != Obstacle::Payload || !row.is_plain_text()),
                );
            }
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
            unreadable_documents: Doubts::default(),
        };
        Census {
            paths: paths
                .map(|(path, source)| (path, sighting(source)))
                .collect(),
            names: BTreeSet::new(),
            until,
            wanted: WantedFields::All.into(),
            text_majority: 0,
        }
    }

    /// Decodes only what its paths need, and so learns few other `names`, and not which paths are values.
    pub fn of_paths_alone(self) -> Census {
        let inputs = self.paths.values().flat_map(|seen| seen.source.fields());
        Census {
            wanted: WantedFields::paths(inputs).in_any_case().into(),
            ..self
        }
    }

    /// The records that could have had a path. In a topic of plain text, a line of text has no fields to hide.
    pub fn could_have(&self, path: &str) -> Option<&Doubts> {
        let seen = self.paths.get(path)?;
        Some(if self.text_majority > 0 {
            &seen.unreadable_documents
        } else {
            &seen.unreadable
        })
    }

    fn add(&mut self, more: Census) {
        self.paths
            .values_mut()
            .zip(more.paths.into_values())
            .for_each(|(seen, more)| seen.add(more));
        self.names.extend(
            more.names
                .into_iter()
                .take(NAMES_KEPT.saturating_sub(self.names.len())),
        );
        self.text_majority += more.text_majority;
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
        table: &Arc<ArchiveTable>,
        head: &Arc<Head>,
        schemas: &Arc<Schemas>,
        ids: Range<u64>,
        stop: &CancellationToken,
    ) -> Result<()> {
        if self.is_done() {
            return Ok(());
        }
        let (unread, mut segments) = (
            self.clone(),
            table.segments(head, ids, |_| true).await?.into_iter(),
        );
        // The first segment usually settles it.
        if let Some(first) = segments.next() {
            self.read_latest(table, first, schemas, stop).await?;
        }
        let rest = segments.filter(|_| !self.is_done()).collect();
        let work = |listed| {
            let (mut part, table, schemas, stop) =
                (unread.clone(), table.clone(), schemas.clone(), stop.clone());
            async move {
                part.read_latest(&table, listed, &schemas, &stop)
                    .await
                    .map(|()| part)
            }
        };
        let add = |part: Result<Census>| {
            self.add(part?);
            if self.is_done() {
                Err(Error::interrupted())
            } else {
                Ok(())
            }
        };
        let outcome = in_parallel(rest, work, add).await;
        if self.is_done() { Ok(()) } else { outcome }
    }

    async fn read_latest(
        &mut self,
        table: &ArchiveTable,
        listed: LiveSegment,
        schemas: &Schemas,
        stop: &CancellationToken,
    ) -> Result<()> {
        let mut next = Some(listed);
        while let Some(live) = next.take().filter(|_| !self.is_done()) {
            let Err(error) = self.read(table, &live, schemas.of(&live), stop).await else {
                continue;
            };
            match table.successor(&live, error).await {
                // It may hold a path, and the other segments are still worth reading.
                Err(error) if error.is(ErrorKind::Damaged) => {
                    for doubts in self.open().flat_map(|(_, seen)| {
                        [&mut seen.unreadable, &mut seen.unreadable_documents]
                    }) {
                        doubts.count(Obstacle::Payload, live.segment.summary.rows);
                    }
                }
                successor => next = successor?,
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
        let (mut rest, wanted) = (reader.groups_within(&live.offsets), self.wanted.clone());
        for groups in [rest.pop_first().into_iter().collect(), rest] {
            let mut groups = reader.read(&groups, &leaves);
            while !self.is_done()
                && let Some((_, group)) = groups.try_next().await?
            {
                if stop.is_cancelled() {
                    return Err(Error::interrupted());
                }
                for record in &group.records()? {
                    if !self.is_done() && live.offsets.contains(&record.offset) {
                        self.look_at(&Row::new(record, decoder, &wanted));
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
            self.text_majority -= 1;
        }
        self.text_majority += i64::from(row.is_plain_text());
        if !matches!(*self.wanted, WantedFields::All)
            && !self.paths.keys().any(|path| path.starts_with('_'))
        {
            return;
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
