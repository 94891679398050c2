//! What a SegmentPurgeTask says of whose a record is, and of what becomes of it.

use crate::api::{FieldMapping, Match, OnTrace, OnUndecodable, SegmentPurgeTaskSpec};
use crate::archive::Tracing;
use crate::engine::purge::{Combine, Mapping, Requests, Rules, Scope, Settings};
use crate::error::{At, Result, invalid};
use crate::table::check_name_depth;
use crate::table::redact::check_path;

impl SegmentPurgeTaskSpec {
    pub fn check_matching(&self) -> Result<()> {
        let about_cells = [
            ("match", self.combine != Match::All),
            ("ignoreCase", !self.ignore_case.is_empty()),
            (
                "contains",
                self.field_mappings.iter().any(|mapping| mapping.contains),
            ),
            ("onTrace", self.on_trace == OnTrace::Report),
            ("traceAllTables", self.trace_all_tables),
        ];
        if let Some((setting, _)) = about_cells
            .iter()
            .find(|(_, is_set)| *is_set && self.predicate.is_some())
        {
            return Err(invalid!(
                "{setting}: it is about the cells of request files, and `where` has none"
            ));
        } else if self.trace_all_tables && self.on_trace == OnTrace::Ignore {
            return Err(invalid!(
                "traceAllTables: with `onTrace: Ignore` no table is searched; set only one"
            ));
        }
        for FieldMapping { field, path, .. } in &self.field_mappings {
            check_name_depth(field)
                .and(check_name_depth(path))
                .at("fieldMappings")?;
        }
        for redaction in &self.redact {
            if redaction.paths.is_empty() {
                return Err(invalid!(
                    "redact for `{}`: it has no paths",
                    redaction.topic
                ));
            }
            redaction
                .paths
                .iter()
                .try_for_each(|path| check_path(path))
                .at(format_args!("redact for `{}`", redaction.topic))?;
        }
        let rules = self.rules();
        let is_a_field = |name: &str| {
            self.field_mappings
                .iter()
                .any(|mapping| mapping.field.eq_ignore_ascii_case(name))
        };
        let is_mistaken = |FieldMapping { field, path, .. }: &&FieldMapping| {
            rules.ignores_case(path) && !rules.ignores_case(field) && !is_a_field(path)
        };
        match self.field_mappings.iter().find(is_mistaken) {
            Some(FieldMapping { field, path, .. }) => Err(invalid!(
                "ignoreCase: `{path}` is a mapping's path; name the request's field, `{field}`"
            )),
            None => Ok(()),
        }
    }

    fn rules(&self) -> Rules {
        Rules {
            combine: match self.combine {
                Match::All => Combine::All,
                Match::Any => Combine::Any,
            },
            ignore_case: self
                .ignore_case
                .iter()
                .map(|field| field.trim().to_lowercase())
                .collect(),
        }
    }

    /// The rest are the defaults.
    pub fn matching_settings(&self, scope: Scope, requests: Requests) -> Settings {
        let mapping = |FieldMapping {
                           topic,
                           field,
                           path,
                           contains,
                       }| Mapping {
            topic,
            field,
            path,
            contains,
        };
        Settings {
            mappings: self.field_mappings.iter().cloned().map(mapping).collect(),
            rules: self.rules(),
            tracing: match self.on_trace {
                _ if self.predicate.is_some() => Tracing::Nowhere,
                OnTrace::Ignore => Tracing::Nowhere,
                OnTrace::Fail | OnTrace::Report if self.trace_all_tables => Tracing::Everywhere,
                OnTrace::Fail | OnTrace::Report => Tracing::Unmatchable,
            },
            report_traces: self.on_trace == OnTrace::Report,
            report_undecodable: self.on_undecodable == OnUndecodable::Report,
            ..Settings::new(scope, requests)
        }
    }
}
