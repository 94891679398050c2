//! Tells a file that was moved from a new one. Loading it again would double its rows, and bring erased people back.

use std::collections::{BTreeMap, BTreeSet};

use super::digest;
use crate::archive::{FileDigest, FileVersion, LoadedFile, Numbered};
use crate::error::{ErrorKind, Result};
use crate::input::{self, InputDirectory, InputFile};
use crate::support::cores::aside;

/// A file that is not loaded as it is listed.
pub struct Pending {
    pub file: InputFile,
    /// What it takes the place of: its earlier version, or itself under its earlier name.
    pub earlier: Option<Numbered<LoadedFile>>,
    pub has_same_bytes: bool,
}

/// How a directory differs from what is loaded.
pub struct Differences {
    pub pending: Vec<Pending>,
    /// The files that were loaded from it, and have left it.
    pub deleted: Vec<Numbered<LoadedFile>>,
    pub is_empty: bool,
}

/// Moves come first, since the name that one has left may be taken again.
pub async fn compare(
    input: &InputDirectory,
    loaded: Vec<Numbered<LoadedFile>>,
) -> Result<Differences> {
    let mut files = input.list().await?;
    let is_empty = files.is_empty();
    let listed: BTreeSet<&FileVersion> = files.iter().map(|file| &file.version).collect();
    let (present, gone): (Vec<_>, Vec<_>) = loaded
        .into_iter()
        .partition(|old| listed.contains(&old.item.file) && !old.item.is_withdrawn);
    let present: BTreeSet<FileVersion> = present.into_iter().map(|old| old.item.file).collect();
    files.retain(|file| !present.contains(&file.version));
    let mut gone: BTreeMap<u64, Numbered<LoadedFile>> =
        gone.into_iter().map(|old| (old.id, old)).collect();
    let by_uri: BTreeMap<String, u64> = gone
        .values()
        .map(|old| (old.item.file.uri.clone(), old.id))
        .collect();
    let (mut known, mut rest) = (Vec::new(), Vec::new());
    // One that was only touched is still there, and a copy of it is no move.
    files.sort_by_key(|file| !by_uri.contains_key(&file.version.uri));
    for file in files {
        let mut alike: Vec<_> = gone
            .values()
            .filter(|old| could_be(&old.item, &file))
            .collect();
        alike.sort_by_key(|old| old.item.file.uri != file.version.uri);
        let has_sha256 = alike
            .iter()
            .any(|old| matches!(old.item.digest, FileDigest::Sha256(_)));
        let digests = if alike.is_empty() {
            Vec::new()
        } else {
            digests_of(input, &file, has_sha256).await?
        };
        match alike
            .into_iter()
            .find(|old| digests.contains(&old.item.digest))
            .map(|old| old.id)
        {
            Some(id) => known.push(Pending {
                file,
                earlier: gone.remove(&id),
                has_same_bytes: true,
            }),
            None => rest.push(file),
        }
    }
    rest.sort_by(|a, b| a.version.uri.cmp(&b.version.uri));
    known.extend(rest.into_iter().map(|file| Pending {
        earlier: by_uri.get(&file.version.uri).and_then(|id| gone.remove(id)),
        file,
        has_same_bytes: false,
    }));
    let directory = format!("{}/", input.store.uri("").trim_end_matches('/'));
    let deleted = gone
        .into_values()
        .filter(|old| old.item.file.uri.starts_with(&directory) && !old.item.is_withdrawn)
        .collect();
    Ok(Differences {
        pending: known,
        deleted,
        is_empty,
    })
}

fn could_be(old: &LoadedFile, file: &InputFile) -> bool {
    old.size.is_none_or(|size| size == file.entry.size)
        && match &old.folders {
            Some(then) => *then == file.folder_values(),
            None => input::folder_values(&old.file.uri).ends_with(&file.folder_values()),
        }
}

/// Empty if it has changed meanwhile, which its load then reports.
async fn digests_of(
    input: &InputDirectory,
    file: &InputFile,
    with_sha256: bool,
) -> Result<Vec<FileDigest>> {
    match input.store.open(&file.entry).await {
        Err(error) if error.is(ErrorKind::NotFound) => Ok(Vec::new()),
        content => {
            let content = content?;
            let all = move || {
                with_sha256
                    .then(|| digest::as_in_format_1(&content))
                    .into_iter()
                    .chain([digest::of(&content)])
                    .collect()
            };
            aside(all).await
        }
    }
}
