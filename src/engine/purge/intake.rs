//! Chooses the files that a run takes, and reads them in batches.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Seek};
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};

use super::request::{Request, RequestFile};
use super::settings::{Requests, Settings};
use super::survey::{ListedRequest, Survey};
use super::task::{Purge, Step};
use crate::archive::FieldState;
use crate::error::{ErrorKind, Result, invalid};
use crate::support::clock::now_millis;
use crate::support::units::{MIB, format_size};
use crate::table::DataType;

pub const LARGEST_FILE: u64 = 256 * MIB;
/// One batch is in memory at a time, and takes one pass over the tables.
const BATCH_BYTES: u64 = 16 * MIB;
const BATCH_LEDGER_ENTRIES: usize = 20_000;
/// In milliseconds. S3 refuses a client whose clock is further off.
const LARGEST_CLOCK_SKEW: i64 = 900_000;

impl Purge {
    /// The files to work on: first those already taken, and last those that have failed before, so that under a
    /// limit they cannot keep new ones out.
    pub(super) fn queue(&self, survey: &Survey, step: Step) -> Vec<usize> {
        let failed = self.state().failed;
        let wanted = |at: &usize| {
            let file = &survey.files[*at];
            let has_work = survey.tables.is_empty()
                || survey
                    .tables
                    .iter()
                    .any(|table| table.todo.contains_key(at));
            has_work
                && !failed.contains_key(&file.version)
                && (file.processing || !matches!(step, Step::Scan(_)))
        };
        let mut queue: Vec<usize> = (0..survey.files.len()).filter(wanted).collect();
        queue.sort_by_key(|at| {
            (
                !survey.files[*at].processing,
                survey.files[*at].failed_before,
            )
        });
        queue
    }

    pub(super) async fn load_batch(
        &self,
        survey: &Survey,
        queue: &mut std::iter::Peekable<std::vec::IntoIter<usize>>,
        limits: &mut RunLimits,
    ) -> Result<BTreeMap<usize, Arc<Request>>> {
        let size = |at: usize| {
            survey.files[at]
                .file
                .as_ref()
                .map_or(0, |file| file.entry.size)
        };
        let (mut chosen, mut bytes) = (Vec::new(), 0);
        let most = (BATCH_LEDGER_ENTRIES / survey.tables.len().max(2)).max(1);
        while let Some(at) = queue.next_if(|at| {
            chosen.is_empty() || (chosen.len() < most && bytes + size(*at) <= BATCH_BYTES)
        }) {
            bytes += size(at);
            chosen.push(at);
        }
        let known = &self.known_names(survey);
        let mut loads = stream::iter(chosen)
            .map(|at| async move { (at, self.load(survey, &survey.files[at], known).await) })
            .buffered(16);
        let mut requests = BTreeMap::new();
        while let Some((at, loaded)) = loads.next().await {
            let file = &survey.files[at];
            match loaded {
                Ok(request) if !file.outstanding || limits.admit(&self.settings, size(at)) => {
                    requests.extend([(at, Arc::new(request))])
                }
                Ok(_) => queue.for_each(drop),
                Err(error) if error.is(ErrorKind::NotFound) => self.fail(
                    &file.version,
                    "it changed while it was read; the next run takes the new version".into(),
                ),
                Err(error) if !error.is_transient() => self.fail(&file.version, error.message),
                Err(error) => return Err(error),
            }
        }
        let skipping = requests
            .iter()
            .filter(|(at, request)| request.rows_skipped > 0 && survey.files[**at].outstanding);
        let skipped = skipping.map(|(_, request)| {
            (
                request.version.uri.clone(),
                (request.rows_skipped, request.skipped_lines.clone()),
            )
        });
        self.change(|state| {
            state.skipped.extend(skipped);
            state.took_files |= requests.keys().any(|at| survey.files[*at].outstanding);
        });
        Ok(requests)
    }

    /// Names that help to find a CSV file's header.
    fn known_names(&self, survey: &Survey) -> Vec<String> {
        let of_tables = survey
            .tables
            .iter()
            .flat_map(|table| table.target.known_names());
        let mapped = self
            .settings
            .mappings
            .iter()
            .map(|mapping| mapping.field.clone());
        of_tables
            .chain(mapped)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    async fn load(
        &self,
        survey: &Survey,
        listed: &ListedRequest,
        known: &[String],
    ) -> Result<Request> {
        let (directory, file) = match (&self.settings.requests, &listed.file) {
            (Requests::Files(directory), Some(file)) => (directory, file),
            (
                Requests::Predicate {
                    version,
                    text,
                    parsed,
                },
                _,
            ) => {
                let mut request = Request::from_predicate(version.clone(), parsed.expr.clone());
                request.digest = self.digest(text.as_bytes())?;
                return Ok(request);
            }
            (Requests::Given(given), _) => {
                let source = RequestFile {
                    version: given.version.clone(),
                    content: given.content.try_clone()?,
                    folders: given.folders.clone(),
                    ..*given
                };
                return self.read(survey, source, known).await;
            }
            (Requests::Files(_), None) => return Err(invalid!("it is not a file")),
        };
        let largest = self
            .settings
            .most_bytes
            .unwrap_or(u64::MAX)
            .min(LARGEST_FILE);
        if file.entry.size > largest {
            let limit = if largest < LARGEST_FILE {
                "maxInputSize"
            } else {
                "the limit"
            };
            return Err(invalid!(
                "it is larger than {limit}, {}; split it",
                format_size(largest)
            ));
        }
        // The ledger keeps no digest, and so knows a version by its time. Where that is only to the second, the file is
        // read once that second is surely over.
        let is_recent = now_millis() - file.version.modified_at < LARGEST_CLOCK_SKEW;
        if listed.version.etag.is_empty() && file.version.modified_at % 1000 == 0 && is_recent {
            tokio::time::sleep(Duration::from_millis(
                (listed.at + 1100 - now_millis())
                    .clamp(0, 1100)
                    .unsigned_abs(),
            ))
            .await;
        }
        let source = RequestFile {
            version: listed.version.clone(),
            content: directory.store.open(&file.entry).await?,
            folders: file.folder_fields(),
            format: directory.format,
            encoding: directory.encoding,
        };
        self.read(survey, source, known).await
    }

    fn digest(&self, content: impl Read) -> Result<Option<String>> {
        self.settings
            .signing_key
            .as_ref()
            .map(|key| key.digest(content))
            .transpose()
    }

    async fn read(
        &self,
        survey: &Survey,
        source: RequestFile,
        known: &[String],
    ) -> Result<Request> {
        let mut content = source.content.try_clone()?;
        let mut request = Request::read(source, &self.settings.rules, known)?;
        content.rewind()?;
        request.digest = self.digest(content)?;
        for (position, field) in request.fields.iter().enumerate() {
            let types: Vec<DataType> = survey
                .tables
                .iter()
                .flat_map(|table| table.target.data_types(field))
                .collect();
            request.check_intact(position, &types)?;
            if self.settings.mappings.iter().any(|mapping| {
                mapping.contains && mapping.field.to_lowercase() == field.to_lowercase()
            }) {
                request.check_distinctive(position)?;
            }
        }
        for name in &self.settings.rules.ignore_case {
            if !request
                .fields
                .iter()
                .chain(known)
                .any(|field| field.to_lowercase() == *name)
                && !self.is_a_field(survey, name).await?
            {
                return Err(invalid!(
                    "ignoreCase: `{name}` is a field of neither this file nor any record"
                ));
            }
        }
        Ok(request)
    }

    /// Files may name different fields, so only the records can show that a name is misspelt.
    async fn is_a_field(&self, survey: &Survey, name: &str) -> Result<bool> {
        let mut checked = self.checked_fields.lock().await;
        if !checked.contains_key(name) {
            let mut is_seen = survey.tables.iter().all(|table| table.head.rows == 0);
            for table in &survey.tables {
                is_seen = is_seen
                    || table
                        .target
                        .search(&[name].into(), &table.head, 0..u64::MAX)
                        .await?
                        .state_of(name)
                        != FieldState::Unseen;
            }
            checked.insert(name.into(), is_seen);
        }
        Ok(checked[name])
    }
}

/// What a run has taken of its limits.
#[derive(Default)]
pub struct RunLimits {
    files: u64,
    bytes: u64,
    full: bool,
}

impl RunLimits {
    fn admit(&mut self, settings: &Settings, size: u64) -> bool {
        (self.files, self.bytes) = (self.files + 1, self.bytes + size);
        self.full |= settings.most_files.is_some_and(|most| self.files > most)
            || settings.most_bytes.is_some_and(|most| self.bytes > most);
        !self.full
    }
}
