//! Whether a request can be called processed, and if not, why.

use std::collections::{BTreeMap, HashSet};

use super::fields::ObservedFields;
use super::request::Request;
use super::survey::{Survey, SurveyedTable};
use super::task::Purge;
use crate::archive::FileVersion;
use crate::error::Error;
use crate::support::text::list_some;

/// What one table says of one request.
pub struct Evidence<'a> {
    pub table: &'a SurveyedTable,
    pub paths: &'a [Option<String>],
    pub ambiguous_field: Option<usize>,
    pub undecodable: u64,
    pub failure: Option<&'a Error>,
}

pub struct Judge<'a> {
    pub purge: &'a Purge,
    pub survey: &'a Survey,
    pub requests: &'a BTreeMap<usize, Request>,
    pub observed: &'a ObservedFields,
}

impl Judge<'_> {
    /// Reports the requests that fail, and gives them.
    pub fn judge_all(
        &self,
        evidence: &BTreeMap<&FileVersion, Vec<Evidence>>,
    ) -> HashSet<FileVersion> {
        let (mut failed, mut undecodable) = (HashSet::new(), 0);
        for (at, request) in self.requests {
            let evidence = evidence
                .get(&request.version)
                .map_or(&[][..], Vec::as_slice);
            undecodable = undecodable.max(evidence.iter().map(|seen| seen.undecodable).sum());
            if let Some(reason) =
                self.objection(request, evidence, self.survey.files[*at].confirmed)
            {
                self.purge.fail(&request.version, reason);
                failed.insert(request.version.clone());
            }
        }
        self.purge
            .change(|state| state.undecodable = state.undecodable.max(undecodable));
        failed
    }

    fn objection(
        &self,
        request: &Request,
        evidence: &[Evidence],
        confirmed: bool,
    ) -> Option<String> {
        let name = |seen: &Evidence| seen.table.target.table.name.clone();
        if let Some((seen, error)) = evidence.iter().find_map(|seen| Some((seen, seen.failure?))) {
            return Some(format!("`{}`: {error}", name(seen)));
        }
        let unreadable: Vec<String> = evidence
            .iter()
            .filter(|seen| seen.undecodable > 0)
            .map(|seen| format!("{} in `{}`", seen.undecodable, name(seen)))
            .collect();
        let unreadable = (!unreadable.is_empty()).then(|| {
            format!(
                "undecodable records could not be checked: {}",
                list_some(unreadable, 5, ", ")
            )
        });
        for (position, field) in request.fields.iter().enumerate() {
            let lacks = |seen: &&Evidence| seen.paths.get(position).is_none_or(Option::is_none);
            let mapped = evidence.iter().filter(lacks).find(|seen| {
                seen.table.target.mapped(field) != field && seen.table.head.rows > seen.undecodable
            });
            if let Some(seen) = mapped {
                return Some(format!(
                    "fieldMappings for `{}`: {}",
                    name(seen),
                    self.observed
                        .explain(seen.table.target.mapped(field), position)
                ));
            } else if !confirmed && evidence.iter().all(|seen| lacks(&seen)) {
                return Some(
                    [self.observed.explain(field, position)]
                        .into_iter()
                        .chain(unreadable)
                        .collect::<Vec<_>>()
                        .join("; "),
                );
            } else if evidence
                .iter()
                .any(|seen| seen.ambiguous_field == Some(position))
            {
                return Some(self.observed.explain(field, position));
            }
        }
        let whole = |seen: &Evidence| seen.paths.iter().all(Option::is_some);
        if request.predicate.is_none() && !confirmed && !evidence.iter().any(whole) {
            return Some("no topic has all of its fields together, so no record could match; put each set of fields in its own file, or add fieldMappings".into());
        }
        let advice = "; the rest was erased. Erase them by `_key`, or set `onUndecodable: Report`";
        unreadable
            .filter(|_| !self.purge.settings.report_undecodable)
            .map(|cause| cause + advice)
    }
}
