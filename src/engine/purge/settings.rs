//! What a purge is asked to do.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::request::{RequestFile, Rules};
use crate::archive::{FileVersion, Tracing};
use crate::engine::selection::Selection;
use crate::error::{Result, invalid};
use crate::input::InputDirectory;
use crate::support::signing::SigningKey;
use crate::support::text::fingerprint;
use crate::table::expr::{Expr, Operand, Parsed};

pub enum Scope {
    Table(String),
    /// The tables that a Backup owns under any of `names`, or will own.
    Backup {
        names: Vec<String>,
        selection: Selection,
        narrowed: Option<Box<Selection>>,
    },
    /// Every table of the archive, and those that its Backups will add.
    Storage {
        narrowed: Option<Box<Selection>>,
    },
}

impl Scope {
    pub fn narrowed(&self) -> Option<&Selection> {
        match self {
            Scope::Table(_) => None,
            Scope::Backup { narrowed, .. } | Scope::Storage { narrowed } => narrowed.as_deref(),
        }
    }

    pub fn may_cover(&self, topic: &str) -> bool {
        let is_in_target = match self {
            Scope::Table(name) => name == topic,
            Scope::Backup { selection, .. } => selection.chooses(topic),
            Scope::Storage { .. } => true,
        };
        is_in_target
            && self
                .narrowed()
                .is_none_or(|narrowed| narrowed.chooses(topic))
    }
}

/// What the tag of a predicate starts with while it is a digest.
pub(super) const PREDICATE_TAG: &str = "where-";

pub enum Requests {
    Files(InputDirectory),
    Predicate {
        version: FileVersion,
        text: String,
        parsed: Parsed,
    },
    /// One file that is in no directory.
    Given(RequestFile),
}

impl Requests {
    /// `salt` ends with the task, so that nothing can confirm a guess at the text after that.
    pub fn predicate(task: &str, salt: &str, text: &str) -> Result<Requests> {
        let parsed = Expr::parse(text)?;
        if !parsed.expr.is_predicate() || parsed.expr.fields().is_empty() {
            return Err(invalid!(
                "it must test a field, such as `userId = 7`; as it is, it could erase every record"
            ));
        }
        parsed.expr.clone().bind(&|_| Operand::Original(None))?;
        let version = FileVersion {
            uri: format!("where:{task}"),
            etag: format!("{PREDICATE_TAG}{}", fingerprint(&(task, salt, text))),
            modified_at: 0,
        };
        Ok(Requests::Predicate {
            version,
            text: text.into(),
            parsed,
        })
    }
}

pub struct Mapping {
    pub topic: String,
    pub field: String,
    pub path: String,
    /// Whether a cell is looked for as a whole word there.
    pub contains: bool,
}

pub struct Settings {
    pub scope: Scope,
    pub requests: Requests,
    /// What each Backup that writes to this archive selects.
    pub backups: Vec<Selection>,
    pub mappings: Vec<Mapping>,
    pub rules: Rules,
    /// By table: the paths to take out of a matching record, which then stays.
    pub redactions: BTreeMap<String, BTreeSet<String>>,
    pub tracing: Tracing,
    pub report_traces: bool,
    pub signing_key: Option<SigningKey>,
    pub dry_run: bool,
    pub report_undecodable: bool,
    pub persistent: bool,
    /// Whether a restore of later data must wait until the requests have been applied to it.
    pub holds_restores: bool,
    pub delete_processed: bool,
    pub most_files: Option<u64>,
    pub most_bytes: Option<u64>,
}

impl Settings {
    /// With every default.
    pub fn new(scope: Scope, requests: Requests) -> Settings {
        Settings {
            scope,
            requests,
            backups: Vec::new(),
            mappings: Vec::new(),
            rules: Rules::default(),
            redactions: BTreeMap::new(),
            tracing: Tracing::Unmatchable,
            report_traces: false,
            signing_key: None,
            dry_run: false,
            report_undecodable: false,
            persistent: false,
            holds_restores: false,
            delete_processed: false,
            most_files: None,
            most_bytes: None,
        }
    }

    /// Each topic that a setting names, after that setting's name.
    pub(super) fn topics(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let mapped = self
            .mappings
            .iter()
            .map(|mapping| ("fieldMappings", &mapping.topic));
        mapped.chain(self.redactions.keys().map(|topic| ("redact", topic)))
    }

    pub(super) fn meaning_in(&self, topic: &str) -> TableMeaning {
        let mut meaning = TableMeaning {
            rules: self.rules.clone(),
            redacted_paths: self.redactions.get(topic).cloned().unwrap_or_default(),
            ..TableMeaning::default()
        };
        for Mapping {
            field,
            path,
            contains,
            ..
        } in self
            .mappings
            .iter()
            .filter(|mapping| mapping.topic == topic)
        {
            for paths in [&mut meaning.mappings, &mut meaning.searched]
                .into_iter()
                .take(1 + usize::from(*contains))
            {
                paths
                    .entry(field.to_lowercase())
                    .or_default()
                    .insert(path.clone());
            }
        }
        meaning
    }
}

/// What a task makes of a request in one table.
#[derive(Default, Serialize)]
pub(super) struct TableMeaning {
    /// Alternative paths, by field name in lower case.
    pub mappings: BTreeMap<String, BTreeSet<String>>,
    /// Those of them in which a cell is looked for as a whole word.
    pub searched: BTreeMap<String, BTreeSet<String>>,
    pub rules: Rules,
    /// With none, a matching record is erased.
    pub redacted_paths: BTreeSet<String>,
}

impl TableMeaning {
    /// None for the defaults.
    pub fn digest(&self) -> Option<String> {
        if !self.searched.is_empty()
            || self.rules != Rules::default()
            || !self.redacted_paths.is_empty()
        {
            return Some(fingerprint(self));
        }
        // As the ledgers of format 1 have it.
        let joined = |paths: &BTreeSet<String>| Vec::from_iter(paths.iter().cloned()).join("\n");
        let mappings: BTreeMap<_, _> = self
            .mappings
            .iter()
            .map(|(field, paths)| (field, joined(paths)))
            .collect();
        (!mappings.is_empty()).then(|| fingerprint(&mappings))
    }
}

pub struct RunInfo {
    pub task: String,
    pub id: String,
    pub started_at: i64,
    pub stop: CancellationToken,
}
