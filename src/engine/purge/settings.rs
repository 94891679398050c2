//! What a purge is asked to do.

use crate::support::text::fingerprint;
use crate::table::expr::Operand;

use std::collections::{BTreeMap, BTreeSet};
use tokio_util::sync::CancellationToken;

use crate::archive::FileVersion;
use crate::engine::selection::Selection;
use crate::error::{Result, invalid};
use crate::input::InputDirectory;
use crate::table::expr::{Expr, Parsed};

pub enum Scope {
    Table(String),
    /// The tables that a Backup owns under any of `names`, or will own.
    Backup {
        names: Vec<String>,
        selection: Selection,
        narrowed: Option<Box<Selection>>,
    },
}

impl Scope {
    pub fn may_cover(&self, topic: &str) -> bool {
        match self {
            Scope::Table(name) => name == topic,
            Scope::Backup {
                selection,
                narrowed,
                ..
            } => {
                selection.chooses(topic)
                    && narrowed
                        .as_ref()
                        .is_none_or(|narrowed| narrowed.chooses(topic))
            }
        }
    }
}

/// What the tag of a predicate starts with while it is a digest.
pub(super) const PREDICATE_TAG: &str = "where-";

pub enum Requests {
    Files(InputDirectory),
    Predicate {
        version: FileVersion,
        parsed: Parsed,
    },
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
        Ok(Requests::Predicate { version, parsed })
    }
}

pub struct Mapping {
    pub topic: String,
    pub field: String,
    pub path: String,
}

pub struct Settings {
    pub scope: Scope,
    pub requests: Requests,
    /// What each Backup that writes to this archive selects.
    pub backups: Vec<Selection>,
    pub mappings: Vec<Mapping>,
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
    /// Alternative paths, by field name in lower case.
    pub(super) fn mappings_of(&self, topic: &str) -> BTreeMap<String, BTreeSet<String>> {
        let mut paths = BTreeMap::<String, BTreeSet<String>>::new();
        for mapping in self
            .mappings
            .iter()
            .filter(|mapping| mapping.topic == topic)
        {
            paths
                .entry(mapping.field.to_lowercase())
                .or_default()
                .insert(mapping.path.clone());
        }
        paths
    }
}

pub struct RunInfo {
    pub task: String,
    pub id: String,
    pub started_at: i64,
    pub stop: CancellationToken,
}
