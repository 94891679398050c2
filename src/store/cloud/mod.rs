//! Google Cloud Storage and Azure Blob.
//!
//! Only a single PUT can be conditional here. So an upload is an empty placeholder at the object's own key, and
//! finishing it is one PUT that holds only while the placeholder is untouched. A finished upload is never empty.

mod client;
mod errors;
mod settings;

use std::fs::File;
use std::io::{Seek, Write};
use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;
use futures::TryStreamExt;
use object_store::list::PaginatedListOptions;
use object_store::path::Path;
use object_store::{
    GetOptions, GetResult, ListResult, ObjectMeta, PutMode, PutResult, UpdateVersion,
};
use tokio::sync::{OnceCell, Semaphore};

use self::client::Client;
pub use self::settings::{CloudSettings, Provider};
use super::body::Body;
use super::interface::{Entry, Store, TaggedObject, Version, allow_missing, as_folder};
use super::retry::Retrier;
use crate::error::{At, Error, Result, failure};
use crate::support::units::{KIB, MIB};

/// What the uploads in flight may hold in memory together. A larger one goes alone.
const UPLOAD_MEMORY: u64 = 48 * MIB;

pub struct Cloud {
    client: Client,
    settings: CloudSettings,
    /// Empty, or ends with `/`.
    prefix: String,
    upload_memory: Semaphore,
    deletes_probed: OnceCell<()>,
    retrier: Retrier,
}

impl Cloud {
    pub fn connect(settings: &CloudSettings) -> Result<Cloud> {
        Ok(Cloud {
            client: Client::connect(settings).at(settings.root())?,
            settings: settings.clone(),
            prefix: as_folder(&settings.prefix),
            upload_memory: Semaphore::new((UPLOAD_MEMORY / KIB) as usize),
            deletes_probed: OnceCell::new(),
            retrier: Retrier::default(),
        })
    }

    /// Parsed, since `Path::from` would percent-encode the name and so mean another object.
    fn path(&self, key: &str) -> Result<Path> {
        Path::parse(format!("{}{key}", self.prefix))
            .map_err(|error| self.failed("name", key, error.into()))
    }

    fn failed(&self, action: &str, key: &str, error: object_store::Error) -> Error {
        errors::explain(&error).at(format_args!("cannot {action} {}", self.uri(key)))
    }

    /// What a conditional write compares. Google's ETag serves only for reads.
    fn tag(&self, etag: Option<String>, version: Option<String>) -> Result<String> {
        let tag = match self.settings.provider {
            Provider::Gcs { .. } => version,
            Provider::Azure { .. } => etag,
        };
        tag.ok_or_else(|| {
            failure!(
                StorageRefused,
                "{} does not say which version an object has",
                self.uri("")
            )
        })
    }

    async fn read(&self, key: &str, options: GetOptions) -> Result<GetResult> {
        let path = self.path(key)?;
        self.client
            .objects()
            .get_opts(&path, options)
            .await
            .map_err(|error| self.failed("read", key, error))
    }

    /// The body can break off too.
    async fn read_whole(&self, key: &str, options: GetOptions) -> Result<(ObjectMeta, Bytes)> {
        let read = || async {
            let object = self.read(key, options.clone()).await?;
            Ok((
                object.meta.clone(),
                object
                    .bytes()
                    .await
                    .map_err(|error| self.failed("read", key, error))?,
            ))
        };
        self.retrier.run(read).await
    }

    async fn head(&self, key: &str) -> Result<Option<ObjectMeta>> {
        let options = GetOptions {
            head: true,
            ..GetOptions::default()
        };
        Ok(
            allow_missing(self.retrier.run(|| self.read(key, options.clone())).await)?
                .map(|object| object.meta),
        )
    }

    async fn placeholder_tag(&self, key: &str) -> Result<Option<String>> {
        self.head(key)
            .await?
            .filter(|meta| meta.size == 0)
            .map(|meta| self.tag(meta.e_tag, meta.version))
            .transpose()
    }

    async fn write(&self, key: &str, bytes: Bytes, mode: PutMode) -> Result<PutResult> {
        let path = self.path(key)?;
        let put = || {
            self.client
                .objects()
                .put_opts(&path, bytes.clone().into(), mode.clone().into())
        };
        self.retrier
            .run(|| async {
                put()
                    .await
                    .map_err(|error| self.failed("write", key, error))
            })
            .await
    }

    /// Gives true if the store says that it keeps the object for a while.
    async fn remove(&self, key: &str, expected: Option<&str>) -> Result<bool> {
        let path = self.path(key)?;
        let removed = self
            .retrier
            .run(|| self.client.delete(&path, expected))
            .await;
        Ok(allow_missing(removed.at(format!("cannot delete {}", self.uri(key))))?.unwrap_or(false))
    }

    async fn pages(
        &self,
        prefix: &str,
        delimiter: Option<&'static str>,
    ) -> Result<Vec<ListResult>> {
        let full = format!("{}{prefix}", self.prefix);
        let (mut pages, mut page_token) = (Vec::new(), None);
        loop {
            let options = PaginatedListOptions {
                delimiter: delimiter.map(Into::into),
                page_token,
                ..Default::default()
            };
            let start = (!full.is_empty()).then_some(full.as_str());
            let list = || {
                self.client
                    .listings()
                    .list_paginated(start, options.clone())
            };
            let page = self
                .retrier
                .run(|| async {
                    list()
                        .await
                        .map_err(|error| self.failed("list", prefix, error))
                })
                .await?;
            pages.push(page.result);
            page_token = page.page_token.filter(|token| !token.is_empty());
            if page_token.is_none() {
                return Ok(pages);
            }
        }
    }

    fn relative(&self, path: &Path) -> Option<String> {
        let full: &str = path.as_ref();
        full.strip_prefix(self.prefix.as_str()).map(str::to_owned)
    }

    async fn entries(&self, prefix: &str) -> Result<Vec<Entry>> {
        let objects = self
            .pages(prefix, None)
            .await?
            .into_iter()
            .flat_map(|page| page.objects);
        let entry = |meta: ObjectMeta| {
            Some(Entry {
                key: self
                    .relative(&meta.location)
                    .filter(|key| key.starts_with(prefix))?,
                size: meta.size,
                etag: meta.e_tag.unwrap_or_default(),
                modified_millis: meta.last_modified.timestamp_millis(),
            })
        };
        Ok(objects.filter_map(entry).collect())
    }

    /// Deletes an object of its own, and then tries to get it back in each way that it can.
    async fn probe_deletes(&self) -> Result<()> {
        let key = format!("~probe-{:016x}", fastrand::u64(..));
        let written = self
            .write(&key, Bytes::from_static(b"probe"), PutMode::Overwrite)
            .await?;
        let tag = self.tag(written.e_tag, written.version.clone())?;
        let soft = self.remove(&key, None).await?
            || self
                .retrier
                .run(|| self.client.soft_deletes())
                .await
                .at(format_args!(
                    "cannot read the soft delete policy of {}, which takes storage.buckets.get",
                    self.settings.root()
                ))?;
        let old = GetOptions {
            version: written.version,
            ..GetOptions::default()
        };
        let fault = if soft {
            "has soft delete on, so erased records can be brought back; turn it off"
        } else if allow_missing(self.read_whole(&key, old).await)?.is_some() {
            "keeps old versions readable, and with them the erased records; turn versioning off and delete them"
        } else if self
            .swap(&key, Bytes::new(), Some(tag.as_str()))
            .await?
            .is_some()
        {
            self.remove(&key, None).await?;
            "lets a conditional write replace a deleted object, so a cancelled upload could still finish"
        } else {
            return Ok(());
        };
        Err(failure!(StorageRefused, "{} {fault}", self.settings.root()))
    }
}

/// Azure quotes an ETag in a header, and not in a listing.
fn has_etag(meta: &ObjectMeta, entry: &Entry) -> bool {
    meta.e_tag.as_deref().unwrap_or_default().trim_matches('"') == entry.etag.trim_matches('"')
}

#[async_trait]
impl Store for Cloud {
    fn uri(&self, key: &str) -> String {
        format!("{}/{}{key}", self.settings.root(), self.prefix)
    }

    fn shared_uri(&self, key: &str) -> String {
        let Provider::Azure { account, .. } = &self.settings.provider else {
            return self.uri(key);
        };
        let account = account
            .clone()
            .or_else(|| std::env::var("AZURE_STORAGE_ACCOUNT_NAME").ok())
            .unwrap_or_default();
        format!(
            "abfss://{}@{account}.dfs.core.windows.net/{}{key}",
            self.settings.bucket, self.prefix
        )
    }

    async fn get(&self, key: &str) -> Result<Option<TaggedObject>> {
        let Some((meta, bytes)) = allow_missing(self.read_whole(key, GetOptions::default()).await)?
        else {
            return Ok(None);
        };
        Ok(Some(TaggedObject {
            tag: self.tag(meta.e_tag, meta.version)?,
            bytes,
        }))
    }

    async fn get_range(&self, key: &str, range: Range<u64>) -> Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let (_, bytes) = self
            .read_whole(
                key,
                GetOptions {
                    range: Some(range.into()),
                    ..GetOptions::default()
                },
            )
            .await?;
        Ok(bytes)
    }

    async fn open(&self, entry: &Entry) -> Result<File> {
        let key = &entry.key;
        let download = || async {
            let object = self.read(key, GetOptions::default()).await?;
            if !has_etag(&object.meta, entry) {
                return Err(failure!(
                    NotFound,
                    "{} changed after it was listed",
                    self.uri(key)
                ));
            }
            let (mut body, mut file) = (object.into_stream(), tempfile::tempfile()?);
            while let Some(bytes) = body
                .try_next()
                .await
                .map_err(|error| self.failed("read", key, error))?
            {
                file.write_all(&bytes)?;
            }
            file.rewind()?;
            Ok(file)
        };
        self.retrier.run(download).await
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.write(key, bytes, PutMode::Overwrite).await.map(drop)
    }

    async fn swap(
        &self,
        key: &str,
        bytes: Bytes,
        expected: Option<&str>,
    ) -> Result<Option<String>> {
        let mode = match expected {
            Some(tag) => PutMode::Update(UpdateVersion {
                e_tag: Some(tag.into()),
                version: Some(tag.into()),
            }),
            None => PutMode::Create,
        };
        let written = allow_missing(self.write(key, bytes, mode).await)?;
        written
            .map(|written| self.tag(written.e_tag, written.version))
            .transpose()
    }

    async fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let mut found = Vec::new();
        for entry in self.entries(folder).await? {
            // object_store drops the `/` that ends a folder marker's name, which then looks like an empty file.
            if entry.size > 0 || self.head(&entry.key).await?.is_some() {
                found.push(entry);
            }
        }
        found.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(found)
    }

    async fn folders(&self) -> Result<Vec<String>> {
        let pages = self.pages("", Some("/")).await?;
        Ok(pages
            .iter()
            .flat_map(|page| &page.common_prefixes)
            .filter_map(|folder| self.relative(folder))
            .collect())
    }

    /// Only the current ones: see [`Store::check_erasure`].
    async fn versions(&self, prefix: &str) -> Result<Vec<Version>> {
        // On Azure, object_store leaves out the object whose name is the whole prefix.
        let shorter = prefix
            .strip_suffix(|last: char| last != '/')
            .unwrap_or(prefix);
        let entries = self
            .entries(shorter)
            .await?
            .into_iter()
            .filter(|entry| entry.key.starts_with(prefix));
        Ok(entries
            .map(|entry| Version {
                key: entry.key,
                id: None,
                latest: true,
            })
            .collect())
    }

    async fn delete(&self, version: &Version) -> Result<()> {
        self.remove(&version.key, None).await.map(drop)
    }

    async fn delete_listed(&self, entry: &Entry) -> Result<()> {
        let Some(current) = self.head(&entry.key).await? else {
            return Ok(());
        };
        // A header gives the time to the second, and a listing may give more.
        if has_etag(&current, entry)
            && current.last_modified.timestamp() == entry.modified_millis / 1000
        {
            let tag = self.tag(current.e_tag, current.version)?;
            self.remove(&entry.key, Some(tag.as_str())).await?;
        }
        Ok(())
    }

    async fn begin_upload(&self, key: &str) -> Result<String> {
        // Conditional, so that a first try that arrives late cannot empty the finished object.
        let tag = match self.swap(key, Bytes::new(), None).await? {
            // A key is used once, so a placeholder that is there is from this request's own first try.
            None => self.placeholder_tag(key).await?,
            created => created,
        };
        tag.ok_or_else(|| {
            failure!(
                StorageUnavailable,
                "cannot begin the upload of {}",
                self.uri(key)
            )
        })
    }

    async fn finish_upload(&self, key: &str, upload: &str, body: &Body) -> Result<()> {
        let _held = self
            .upload_memory
            .acquire_many(body.len().min(UPLOAD_MEMORY).div_ceil(KIB) as u32)
            .await;
        let bytes = body.read(0..body.len())?;
        // Only this upload can have put bytes there: a retry has then lost to its own first try.
        if self.swap(key, bytes, Some(upload)).await?.is_some()
            || self
                .head(key)
                .await?
                .is_some_and(|meta| meta.size == body.len())
        {
            return Ok(());
        }
        Err(failure!(
            NotFound,
            "the upload of {} was cancelled",
            self.uri(key)
        ))
    }

    async fn cancel_upload(&self, key: &str, _upload: &str) -> Result<()> {
        let Some(tag) = self.placeholder_tag(key).await? else {
            return Ok(());
        };
        // Once the placeholder is replaced, by this call or another, no bytes can arrive that the delete would lose.
        if self
            .swap(key, Bytes::new(), Some(tag.as_str()))
            .await?
            .is_none()
        {
            match self.placeholder_tag(key).await? {
                None => return Ok(()),
                Some(now) if now == tag => {
                    return Err(failure!(
                        StorageUnavailable,
                        "cannot cancel the upload of {}",
                        self.uri(key)
                    ));
                }
                Some(_) => {}
            }
        }
        self.remove(key, None).await.map(drop)
    }

    async fn check_erasure(&self) -> Result<()> {
        if !self.settings.permanent_deletes {
            return Err(failure!(
                StorageRefused,
                "{} may keep deleted objects; once versioning and soft delete are off and what they kept is gone, \
                 set {}.permanentDeletes: true in the Storage",
                self.settings.root(),
                self.settings.provider.field()
            ));
        }
        self.deletes_probed
            .get_or_try_init(|| self.probe_deletes())
            .await
            .copied()
    }
}
