//! Decides what becomes of each record of a row group.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::matching::{About, Cause, Doubt, Match, Matcher, Suspects, Verdict};
use super::target::Target;
use super::traces::Tracer;
use crate::archive::{Doubts, Erased, LiveSegment, Obstacle, Schemas};
use crate::error::Result;
use crate::segment::Group;
use crate::table::redact::redact;
use crate::table::{Fault, Focus, Record, Row};

pub struct Scan {
    pub target: Arc<Target>,
    pub schemas: Arc<Schemas>,
    pub matcher: Matcher,
    pub tracer: Tracer,
    /// The ledger id of each of the matcher's requests.
    pub entries: Vec<u64>,
}

/// What to do to one row group.
pub enum Change {
    /// Which rows stay.
    Erase(Vec<bool>),
    /// The new records, by row.
    Redact(BTreeMap<usize, Record>),
}

/// In one segment.
#[derive(Default)]
pub struct Findings {
    /// Of the records that go or change.
    pub offsets: Vec<i64>,
    /// How many records matched in an element of a list.
    pub shared: u64,
    pub by_request: BTreeMap<usize, Erased>,
    pub doubts: BTreeMap<About, Doubts>,
}

impl Findings {
    fn note(&mut self, matched: &Match) {
        self.shared += u64::from(matched.in_list);
        for (request, row) in &matched.rows {
            self.by_request
                .entry(*request)
                .or_default()
                .explains
                .insert(*row);
        }
    }

    /// A record counts once, however many of a request's fields it obscures.
    fn count(&mut self, doubts: Vec<Doubt>) {
        let (mut obstructed, mut near) = (BTreeSet::new(), BTreeSet::new());
        for Doubt { about, cause } in doubts {
            let counts = self.doubts.entry(about).or_default();
            match cause {
                Cause::Obstacle(obstacle) => {
                    counts.count(obstacle, obstructed.insert(about).into())
                }
                Cause::NearMiss(row) => counts.count_near(row, near.insert((about, row)).into()),
            }
        }
    }
}

impl Scan {
    /// None if the group stays as it is.
    pub fn judge(
        &self,
        live: &LiveSegment,
        suspects: &Suspects,
        group: &Group,
        found: &mut Findings,
    ) -> Result<Option<Change>> {
        let (suspected, is_traced) = (suspects.rows(group)?, self.tracer.concerns(live));
        let chosen: Vec<bool> = suspected
            .iter()
            .map(|suspected| *suspected || is_traced)
            .collect();
        let (decoder, mut keep, mut redacted) = (
            self.schemas.of(live),
            vec![true; group.rows],
            BTreeMap::new(),
        );
        let rows = (0..group.rows).filter(|row| chosen[*row]);
        for (number, record) in rows.zip(&group.pick(&chosen, &suspects.record_leaves)?) {
            if !live.offsets.contains(&record.offset) {
                continue;
            }
            let row = suspected[number].then(|| Row::new(record, decoder, &self.matcher.wanted));
            let mut doubts = Vec::new();
            match row
                .as_ref()
                .map(|row| (row, self.matcher.judge(live, row, Focus::default())))
            {
                None | Some((_, Verdict::SomeoneElse)) => {}
                Some((_, Verdict::CannotTell(more))) => doubts = more,
                Some((_, Verdict::ThisPerson(matched)))
                    if self.target.meaning.redacted_paths.is_empty() =>
                {
                    found.note(&matched);
                    found.offsets.push(record.offset);
                    found.by_request.entry(matched.request).or_default().records += 1;
                    keep[number] = false;
                    continue;
                }
                Some((row, Verdict::ThisPerson(matched))) => {
                    found.note(&matched);
                    redacted.extend(
                        self.redact(live, row, &matched, found, &mut doubts)
                            .map(|new| (number, new)),
                    );
                }
            }
            if is_traced {
                self.trace(
                    live,
                    redacted.get(&number).unwrap_or(record),
                    found,
                    &mut doubts,
                );
            }
            found.count(doubts);
        }
        Ok(match keep.contains(&false) {
            true => Some(Change::Erase(keep)),
            false => (!redacted.is_empty()).then_some(Change::Redact(redacted)),
        })
    }

    /// None if the record does not change. A value in a list goes only if the record is still the person's with that
    /// list cut down to its element.
    fn redact(
        &self,
        live: &LiveSegment,
        row: &Row,
        matched: &Match,
        found: &mut Findings,
        doubts: &mut Vec<Doubt>,
    ) -> Option<Record> {
        let mut askers = BTreeSet::new();
        let mut is_theirs = |focus: Focus| match focus.elements.is_empty() {
            true => true,
            false => match self.matcher.judge(live, row, focus) {
                Verdict::ThisPerson(narrowed) => {
                    let owner = narrowed.owner_of(focus.elements, matched);
                    askers.extend(owner);
                    owner.is_some()
                }
                Verdict::SomeoneElse => false,
                Verdict::CannotTell(more) => {
                    doubts.extend(more);
                    false
                }
            },
        };
        let (paths, decoder) = (&self.target.meaning.redacted_paths, self.schemas.of(live));
        match redact(row.record, decoder, paths, &mut is_theirs) {
            Ok(new) if new == *row.record => None,
            Ok(new) => {
                found.offsets.push(new.offset);
                askers.extend(askers.is_empty().then_some(matched.request));
                askers
                    .into_iter()
                    .for_each(|request| found.by_request.entry(request).or_default().redacted += 1);
                Some(new)
            }
            Err(Fault) => {
                let requests = matched
                    .rows
                    .iter()
                    .map(|(request, _)| *request)
                    .chain([matched.request]);
                let cause = Cause::Obstacle(Obstacle::Redaction);
                doubts.extend(requests.map(|request| Doubt {
                    about: About::Request(request),
                    cause,
                }));
                None
            }
        }
    }

    fn trace(
        &self,
        live: &LiveSegment,
        record: &Record,
        found: &mut Findings,
        doubts: &mut Vec<Doubt>,
    ) {
        let traces = self.tracer.search(live, record, self.schemas.of(live));
        for (request, paths) in traces.paths {
            let counts = found.doubts.entry(About::Request(request)).or_default();
            paths.iter().for_each(|path| counts.count_trace(path, 1));
        }
        if doubts.is_empty() {
            let unsearched = |request| Doubt {
                about: About::Request(request),
                cause: Cause::Obstacle(Obstacle::Payload),
            };
            doubts.extend(traces.unsearched.into_iter().map(unsearched));
        }
    }
}
