//! A directory as a store.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::body::{Body, Origin, Original};
use super::interface::{Entry, Store, TaggedObject, Version};
use super::spool::cut;
use crate::error::{At, ErrorKind, Result, failure};
use crate::support::units::MIB;

const LOCK_PATIENCE: Duration = Duration::from_secs(10);
const SMALLEST_COPY: u64 = MIB / 8;

pub struct Directory {
    root: PathBuf,
}

impl Directory {
    pub fn new(root: &Path) -> Result<Directory> {
        Ok(Directory {
            root: std::path::absolute(root).at(root.display())?,
        })
    }

    /// Writes `bytes` durably beside `path`, under a name that a sweep takes for an orphan if it is left behind.
    fn stage(path: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
        let (staged, mut file) = Directory::create_beside(path)?;
        file.write_all(bytes)?;
        file.sync_data()?;
        Ok(staged)
    }

    fn create_beside(path: &Path) -> io::Result<(PathBuf, File)> {
        create_folders(parent(path))?;
        let staged = path.with_added_extension(format!("{:016x}.part", fastrand::u64(..)));
        File::create_new(&staged).map(|file| (staged, file))
    }

    fn publish(staged: &Path, path: &Path) -> io::Result<()> {
        fs::rename(staged, path)?;
        File::open(parent(path))?.sync_all()
    }

    async fn lock(path: &Path) -> Result<File> {
        // NFS takes an exclusive lock only on a file that is open for writing, which a folder cannot be.
        let lock = File::options()
            .create(true)
            .append(true)
            .open(parent(path).join(".lock"))?;
        let deadline = tokio::time::Instant::now() + LOCK_PATIENCE;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(error)) => return Err(error.into()),
                Err(TryLockError::WouldBlock) if tokio::time::Instant::now() > deadline => {
                    return Err(failure!(
                        StorageUnavailable,
                        "another process holds the lock"
                    ));
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(2)).await,
            }
        }
    }

    fn walk(
        &self,
        folder: &str,
        wanted: &dyn Fn(&str) -> bool,
        found: &mut Vec<Entry>,
    ) -> Result<()> {
        let path = self.root.join(folder);
        for child in unless_missing(fs::read_dir(&path))
            .at(path.display())?
            .into_iter()
            .flatten()
        {
            let child = child.at(path.display())?;
            let key = format!("{folder}{}", child.file_name().to_string_lossy());
            if !wanted(&key) {
                continue;
            }
            match unless_missing(fs::metadata(child.path())).at(child.path().display())? {
                Some(metadata) if metadata.is_dir() => {
                    self.walk(&format!("{key}/"), wanted, found)?
                }
                Some(metadata) => found.push(entry(key, &metadata)),
                None => {}
            }
        }
        Ok(())
    }

    fn remove(path: &Path) -> Result<()> {
        if unless_missing(fs::remove_file(path))
            .at(path.display())?
            .is_some()
        {
            // An erasure must not come undone in a power cut.
            File::open(parent(path))
                .and_then(|folder| folder.sync_all())
                .at(path.display())?;
        }
        Ok(())
    }

    fn open_original(&self, original: &Original) -> Result<File> {
        let (path, mut ending) = (
            self.root.join(&original.key),
            vec![0; original.ending.len()],
        );
        let file = File::open(&path).at(path.display())?;
        file.read_exact_at(&mut ending, original.ending_range().start)
            .at(path.display())?;
        original.check_ending(&ending).map(|()| file)
    }

    fn upload_path(&self, key: &str, upload: &str) -> PathBuf {
        self.root
            .join(key)
            .with_file_name(Path::new(upload).file_name().unwrap_or_default())
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Between two files, the kernel or a file server does it.
fn copy_range(from: &mut File, range: Range<u64>, to: &mut File) -> io::Result<()> {
    from.seek(SeekFrom::Start(range.start))?;
    match io::copy(&mut from.take(range.end - range.start), to)? == range.end - range.start {
        true => Ok(()),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

/// Like `create_dir_all`, and durable.
fn create_folders(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    create_folders(parent(folder))?;
    fs::create_dir_all(folder)?;
    File::open(parent(folder))?.sync_all()
}

/// Starts writing out what is dirty, and frees what is written. Otherwise a segment takes its whole size in the page
/// cache, and the sync at its end has all the writing to do.
fn write_behind(file: &File) {
    #[cfg(target_os = "linux")]
    rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed).ok();
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn entry(key: String, metadata: &Metadata) -> Entry {
    let etag = format!(
        "{:x}-{:x}.{:x}",
        metadata.len(),
        metadata.mtime(),
        metadata.mtime_nsec()
    );
    Entry {
        key,
        size: metadata.len(),
        etag,
        modified_millis: metadata.mtime() * 1000 + metadata.mtime_nsec() / 1_000_000,
    }
}

fn tag(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[async_trait]
impl Store for Directory {
    fn uri(&self, key: &str) -> String {
        format!("file://{}", self.root.join(key).display())
    }

    async fn get(&self, key: &str) -> Result<Option<TaggedObject>> {
        let path = self.root.join(key);
        let bytes = unless_missing(fs::read(&path)).at(path.display())?;
        Ok(bytes.map(|bytes| TaggedObject {
            tag: tag(&bytes),
            bytes: bytes.into(),
        }))
    }

    async fn get_range(&self, key: &str, range: Range<u64>) -> Result<Bytes> {
        let path = self.root.join(key);
        let read = || {
            let mut file = File::open(&path)?;
            file.seek(SeekFrom::Start(range.start))?;
            let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
            file.take(range.end - range.start)
                .read_to_end(&mut bytes)
                .map(|_| Bytes::from(bytes))
        };
        read().at(path.display())
    }

    async fn open(&self, listed: &Entry) -> Result<File> {
        let path = self.root.join(&listed.key);
        let file = File::open(&path).at(path.display())?;
        if entry(listed.key.clone(), &file.metadata()?) != *listed {
            return Err(failure!(
                NotFound,
                "{} changed after it was listed",
                path.display()
            ));
        }
        Ok(file)
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        let path = self.root.join(key);
        let written =
            Directory::stage(&path, &bytes).and_then(|staged| Directory::publish(&staged, &path));
        written
            .at(path.display())
            .map_err(|error| match error.kind {
                // A sweep took the staged file.
                ErrorKind::NotFound => failure!(StorageUnavailable, "{error}"),
                _ => error,
            })
    }

    async fn swap(
        &self,
        key: &str,
        bytes: Bytes,
        expected: Option<&str>,
    ) -> Result<Option<String>> {
        let path = self.root.join(key);
        // The slow steps stay outside the lock, since a process frozen inside it blocks every other.
        let staged = Directory::stage(&path, &bytes).at(path.display())?;
        let swapped = Directory::lock(&path).await.and_then(|_lock| {
            let unchanged = unless_missing(fs::read(&path))?
                .map(|now| tag(&now))
                .as_deref()
                == expected;
            Ok(unchanged && unless_missing(fs::rename(&staged, &path))?.is_some())
        });
        if matches!(swapped, Ok(true)) {
            File::open(parent(&path))
                .and_then(|folder| folder.sync_all())
                .at(path.display())?;
        } else {
            Directory::remove(&staged)?;
        }
        Ok(swapped.at(path.display())?.then(|| tag(&bytes)))
    }

    async fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let mut found = Vec::new();
        self.walk(folder, &|_| true, &mut found)?;
        found.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(found)
    }

    async fn folders(&self) -> Result<Vec<String>> {
        let children = unless_missing(fs::read_dir(&self.root)).at(self.root.display())?;
        let folders = children
            .into_iter()
            .flatten()
            .flatten()
            .filter(|child| child.path().is_dir());
        Ok(folders
            .map(|folder| folder.file_name().to_string_lossy().into_owned())
            .collect())
    }

    async fn versions(&self, prefix: &str) -> Result<Vec<Version>> {
        let mut found = Vec::new();
        let folder = prefix.rfind('/').map_or("", |slash| &prefix[..=slash]);
        self.walk(folder, &|key| key.starts_with(prefix), &mut found)?;
        Ok(found
            .into_iter()
            .map(|entry| Version {
                key: entry.key,
                id: None,
                latest: true,
            })
            .collect())
    }

    async fn delete(&self, version: &Version) -> Result<()> {
        Directory::remove(&self.root.join(&version.key))
    }

    /// One sync of each folder serves them all.
    async fn delete_many(&self, versions: &[Version]) -> Result<()> {
        let paths: Vec<PathBuf> = versions
            .iter()
            .map(|version| self.root.join(&version.key))
            .collect();
        let remove = move || {
            let removals: Vec<_> = paths
                .iter()
                .map(|path| {
                    unless_missing(fs::remove_file(path))
                        .map(drop)
                        .at(path.display())
                })
                .collect();
            for folder in BTreeSet::from_iter(paths.iter().map(|path| parent(path))) {
                File::open(folder)
                    .and_then(|folder| folder.sync_all())
                    .at(folder.display())?;
            }
            removals.into_iter().collect()
        };
        tokio::task::spawn_blocking(remove).await?
    }

    async fn delete_listed(&self, listed: &Entry) -> Result<()> {
        match self.open(listed).await {
            Ok(_) => Directory::remove(&self.root.join(&listed.key)),
            Err(error) if error.is(ErrorKind::NotFound) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn begin_upload(&self, key: &str) -> Result<String> {
        let path = self.root.join(key);
        let (staged, _) = Directory::create_beside(&path).at(path.display())?;
        Ok(staged
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned())
    }

    async fn finish_upload(&self, key: &str, upload: &str, body: &Body) -> Result<()> {
        let staged = self.upload_path(key, upload);
        // Never created here: once the upload is cancelled, the bytes reach at most an unlinked file.
        let mut file = File::options()
            .write(true)
            .open(&staged)
            .at(staged.display())?;
        let mut original = body
            .original
            .as_ref()
            .map(|original| self.open_original(original))
            .transpose()?;
        for part in cut(0..body.len(), 2 * MIB) {
            for piece in body.pieces(part) {
                match original
                    .as_mut()
                    .filter(|_| piece.origin == Origin::Original)
                {
                    Some(original) => copy_range(original, piece.range, &mut file),
                    None => file.write_all(&body.read(piece.start..piece.end())?),
                }
                .at(staged.display())?;
            }
            write_behind(&file);
            tokio::task::yield_now().await;
        }
        let path = self.root.join(key);
        let publish = move || {
            file.sync_data().at(staged.display())?;
            write_behind(&file);
            Directory::publish(&staged, &path).at(staged.display())
        };
        tokio::task::spawn_blocking(publish).await?
    }

    fn smallest_copy(&self) -> Option<u64> {
        Some(SMALLEST_COPY)
    }

    async fn cancel_upload(&self, key: &str, upload: &str) -> Result<()> {
        Directory::remove(&self.upload_path(key, upload))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::spool::Spool;

    fn store() -> (tempfile::TempDir, Directory) {
        let folder = tempfile::tempdir().unwrap();
        let store = Directory::new(folder.path()).unwrap();
        (folder, store)
    }

    #[tokio::test]
    async fn a_swap_holds_only_over_what_was_read() {
        let (_folder, store) = store();
        let first = store
            .swap("t/HEAD", "1".into(), None)
            .await
            .unwrap()
            .unwrap();
        assert_eq!(store.swap("t/HEAD", "2".into(), None).await.unwrap(), None);
        assert!(
            store
                .swap("t/HEAD", "3".into(), Some(&first))
                .await
                .unwrap()
                .is_some()
        );
        assert_eq!(
            store
                .swap("t/HEAD", "4".into(), Some(&first))
                .await
                .unwrap(),
            None
        );
        assert_eq!(store.get("t/HEAD").await.unwrap().unwrap().bytes, "3");
    }

    #[tokio::test]
    async fn a_cancelled_upload_cannot_finish() {
        let ((_folder, store), mut body) = (store(), Body::new(&Spool::new().unwrap()));
        body.append(b"records").unwrap();
        let upload = store.begin_upload("t/a.parquet").await.unwrap();
        store.cancel_upload("t/a.parquet", &upload).await.unwrap();
        assert_eq!(
            store
                .finish_upload("t/a.parquet", &upload, &body)
                .await
                .unwrap_err()
                .kind,
            ErrorKind::NotFound
        );
        assert_eq!(store.list("").await.unwrap(), []);
    }

    #[tokio::test]
    async fn a_file_that_changed_since_its_listing_is_neither_opened_nor_deleted() {
        let (_folder, store) = store();
        store.put("a.csv", "old".into()).await.unwrap();
        let listed = store.list("").await.unwrap().remove(0);
        store.put("a.csv", "newer".into()).await.unwrap();
        assert_eq!(
            store.open(&listed).await.unwrap_err().kind,
            ErrorKind::NotFound
        );
        store.delete_listed(&listed).await.unwrap();
        assert!(store.get("a.csv").await.unwrap().is_some());
    }
}
