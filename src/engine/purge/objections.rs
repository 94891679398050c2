//! Whether a request can be called processed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::request::{Combine, Request};
use super::settings::{Scope, Settings};
use super::steps::TableWork;
use super::survey::{ListedRequest, Survey};
use crate::archive::{FieldState, LedgerEntry, Place};
use crate::engine::encrypted::encrypted_among;
use crate::error::Error;

/// What the tables say of one request.
pub struct Case<'a> {
    pub request: &'a Request,
    listed: &'a ListedRequest,
    pub evidence: Vec<Evidence<'a>>,
    /// Whether any table of the target has a record.
    has_records: bool,
}

#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub work: &'a TableWork,
    pub entry: &'a LedgerEntry,
}

pub enum Objection<'a> {
    Table(Evidence<'a>, &'a Error),
    /// The field at this position could not be placed in these tables.
    Field(usize, Vec<Evidence<'a>>),
    NoTableHasAllFields,
    /// No record of this table has this path to redact.
    Redaction(Evidence<'a>, &'a str),
    /// No Backup has ever written this table, or will.
    NeverArchived(Evidence<'a>),
    /// A column has got another transform since the request had its receipt.
    Redefined(Evidence<'a>, &'a Place),
    /// The place may hold a field of this name, which producers encrypt.
    Encrypted(Evidence<'a>, &'a str),
    Undecodable,
    Traces,
}

impl Evidence<'_> {
    fn has(&self, field: usize) -> bool {
        self.entry
            .fields
            .get(field)
            .is_some_and(FieldState::is_found)
    }
}

impl<'a> Case<'a> {
    pub fn of_each(
        requests: &'a BTreeMap<usize, Arc<Request>>,
        survey: &'a Survey,
        tables: &'a [TableWork],
    ) -> BTreeMap<usize, Case<'a>> {
        let has_records = survey
            .tables
            .iter()
            .map(|table| &table.head)
            .chain(tables.iter().map(|work| &work.head))
            .any(|head| head.rows > 0);
        let case = |(file, request): (&usize, &'a Arc<Request>)| {
            (
                *file,
                Case {
                    request,
                    listed: &survey.files[*file],
                    evidence: Vec::new(),
                    has_records,
                },
            )
        };
        let mut cases: BTreeMap<usize, Case> = requests.iter().map(case).collect();
        for work in tables {
            for open in &work.open {
                cases.entry(open.file).and_modify(|case| {
                    case.evidence.push(Evidence {
                        work,
                        entry: &open.entry,
                    })
                });
            }
        }
        cases
    }

    pub fn undecodable(&self) -> u64 {
        self.evidence
            .iter()
            .map(|seen| seen.entry.doubts.records())
            .sum()
    }

    /// The positions of the fields that some table has.
    pub fn seen_fields(&self) -> BTreeSet<usize> {
        let is_seen = |field: &usize| {
            self.listed.seen_fields.contains(field)
                || self.evidence.iter().any(|seen| seen.has(*field))
        };
        (0..self.request.fields.len()).filter(is_seen).collect()
    }

    pub fn objection(&self, settings: &Settings) -> Option<Objection<'a>> {
        let failed = || {
            self.evidence
                .iter()
                .find_map(|seen| Some(Objection::Table(*seen, seen.work.failure.as_ref()?)))
        };
        let unplaced = || (0..self.request.fields.len()).find_map(|field| self.unplaced(field));
        let is_whole =
            self.listed.whole_somewhere || self.evidence.iter().any(|seen| seen.entry.can_match());
        let scattered = || {
            (self.request.predicate.is_none() && self.has_records && !is_whole)
                .then_some(Objection::NoTableHasAllFields)
        };
        let undecodable = || {
            (self.undecodable() > 0 && !settings.report_undecodable)
                .then_some(Objection::Undecodable)
        };
        let traces = || {
            (!settings.report_traces
                && self
                    .evidence
                    .iter()
                    .any(|seen| !seen.entry.doubts.traces().is_empty()))
            .then_some(Objection::Traces)
        };
        let never_archived = || {
            let is_unknown =
                |seen: &&Evidence| seen.work.head.owner.is_none() && !seen.work.target.has_backup;
            self.evidence
                .iter()
                .filter(|_| !matches!(settings.scope, Scope::Storage { .. }))
                .find(is_unknown)
                .map(|seen| Objection::NeverArchived(*seen))
        };
        failed()
            .or_else(never_archived)
            .or_else(unplaced)
            .or_else(|| self.unknown_redaction())
            .or_else(scattered)
            .or_else(|| self.redefined())
            .or_else(|| self.encrypted())
            .or_else(undecodable)
            .or_else(traces)
    }

    /// Whether the task or the file names something that does not exist. Nothing is erased for it meanwhile.
    pub fn is_held(&self) -> bool {
        let is_misnamed = |field: usize| match self.unplaced(field) {
            Some(Objection::Field(_, tables)) => {
                self.request.rules.combine == Combine::Any
                    || tables
                        .iter()
                        .any(|seen| seen.work.target.is_mapped(&self.request.fields[field]))
            }
            _ => false,
        };
        (0..self.request.fields.len()).any(is_misnamed) || self.unknown_redaction().is_some()
    }

    fn unknown_redaction(&self) -> Option<Objection<'a>> {
        self.evidence
            .iter()
            .filter(|seen| seen.work.head.rows > 0)
            .find_map(|seen| {
                let mut unknown = seen
                    .work
                    .target
                    .meaning
                    .redacted_paths
                    .difference(&seen.entry.redacted_paths);
                Some(Objection::Redaction(*seen, unknown.next()?))
            })
    }

    fn unplaced(&self, field: usize) -> Option<Objection<'a>> {
        let must_have_it = |seen: &&Evidence| {
            let has_readable_records = seen.work.head.rows > seen.entry.doubts.records();
            seen.entry.fields.get(field) == Some(&FieldState::Ambiguous)
                || (seen.work.target.is_mapped(&self.request.fields[field]) && has_readable_records)
        };
        if let Some(seen) = self
            .evidence
            .iter()
            .filter(|seen| !seen.has(field))
            .find(must_have_it)
        {
            return Some(Objection::Field(field, vec![*seen]));
        }
        (self.has_records && !self.seen_fields().contains(&field))
            .then(|| Objection::Field(field, self.evidence.clone()))
    }

    fn encrypted(&self) -> Option<Objection<'a>> {
        self.evidence.iter().find_map(|seen| {
            Some(Objection::Encrypted(
                *seen,
                encrypted_among(seen.entry.places(), &seen.work.encrypted)?,
            ))
        })
    }

    /// The request is still applied as it was accepted, but newer records may need the newer transform.
    fn redefined(&self) -> Option<Objection<'a>> {
        self.evidence
            .iter()
            .filter(|seen| seen.entry.processed_at.is_some())
            .find_map(|seen| {
                let has_changed = |place: &&Place| {
                    let now = seen
                        .work
                        .target
                        .projection
                        .column(&place.path)
                        .map(|derivation| &derivation.origin.transforms);
                    now.is_some_and(|now| {
                        !now.is_empty()
                            && Some(now) != place.column.as_ref().map(|then| &then.transforms)
                    })
                };
                seen.entry
                    .places()
                    .find(has_changed)
                    .map(|place| Objection::Redefined(*seen, place))
            })
    }
}
