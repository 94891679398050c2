//! Amazon S3 and compatible stores.

mod errors;
mod parts;
mod settings;

use std::fs::File;
use std::io::{Seek, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use aws_sdk_s3::Client;
use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_s3::operation::get_object::builders::GetObjectFluentBuilder;
use aws_sdk_s3::operation::list_objects_v2::ListObjectsV2Output;
use aws_sdk_s3::operation::put_object::builders::PutObjectFluentBuilder;
use aws_sdk_s3::primitives::DateTime;
use aws_sdk_s3::types::{
    CompletedMultipartUpload, CompletedPart, Object, ServerSideEncryption, StorageClass,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use md5::{Digest, Md5};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::sync::Semaphore;

use self::errors::{kind_of, status};
use self::parts::Part;
pub use self::settings::S3Settings;
use super::body::{Body, Origin, Original};
use super::interface::{Entry, Store, TaggedObject, Version, allow_missing, as_folder};
use super::retry::Retrier;
use crate::error::{Error, ErrorKind, Result, causes, failure};
use crate::support::units::{KIB, MIB};

/// What the parts in flight may hold in memory, over all uploads.
const UPLOAD_MEMORY: u64 = 48 * MIB;
const PARTS_AT_ONCE: usize = 4;
const ESCAPED_IN_KEYS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

pub struct S3 {
    client: Client,
    bucket: String,
    /// Empty, or ends with `/`.
    prefix: String,
    upload_memory: Semaphore,
    retrier: Retrier,
    kms_key: Option<String>,
    storage_class: Option<StorageClass>,
    /// Set once the store has refused to copy parts.
    refuses_copies: AtomicBool,
}

impl S3 {
    pub async fn connect(settings: &S3Settings) -> Result<S3> {
        Ok(S3 {
            client: settings.client().await?,
            retrier: Retrier::default(),
            refuses_copies: AtomicBool::new(false),
            kms_key: settings.kms_key.clone(),
            storage_class: settings.storage_class.as_deref().map(StorageClass::from),
            bucket: settings.bucket.clone(),
            prefix: as_folder(&settings.prefix),
            upload_memory: Semaphore::new((UPLOAD_MEMORY / KIB) as usize),
        })
    }

    fn full(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    fn relative(&self, key: Option<&str>) -> String {
        key.and_then(|key| key.strip_prefix(&self.prefix))
            .unwrap_or_default()
            .to_owned()
    }

    fn failed<E>(&self, action: &str, key: &str, error: SdkError<E, HttpResponse>) -> Error
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        let cause = match (error.code(), status(&error)) {
            (Some(code), _) => format!("{code}: {}", error.message().unwrap_or("no details")),
            (None, Some(status @ 300..)) => format!("HTTP {status}"),
            _ => causes(&error),
        };
        // Trying again cannot mend a certificate.
        let kind = if cause.contains("certificate") && status(&error).is_none() {
            ErrorKind::StorageRefused
        } else {
            kind_of(status(&error), error.code())
        };
        let cause = if cause.contains("UnknownIssuer") {
            cause + "; name its authority in s3.caCertificateFrom, or in AWS_CA_BUNDLE"
        } else {
            cause
        };
        Error::new(kind, format!("cannot {action} {}: {cause}", self.uri(key)))
    }

    async fn send<T, E, F>(&self, action: &str, key: &str, request: impl Fn() -> F) -> Result<T>
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
    {
        self.retrier
            .run(|| async {
                request()
                    .await
                    .map_err(|error| self.failed(action, key, error))
            })
            .await
    }

    /// The body can break off too.
    async fn read(&self, key: &str, request: GetObjectFluentBuilder) -> Result<TaggedObject> {
        let request = request.bucket(&self.bucket).key(self.full(key));
        let read = || async {
            let object = request
                .clone()
                .send()
                .await
                .map_err(|error| self.failed("read", key, error))?;
            let body = object
                .body
                .collect()
                .await
                .map_err(|error| self.broken_off(key, &error))?;
            Ok(TaggedObject {
                tag: object.e_tag.unwrap_or_default(),
                bytes: body.into_bytes(),
            })
        };
        self.retrier.run(read).await
    }

    /// Every page of a listing.
    async fn pages(
        &self,
        folder: &str,
        delimiter: Option<&str>,
    ) -> Result<Vec<ListObjectsV2Output>> {
        let request = self
            .client
            .list_objects_v2()
            .bucket(&self.bucket)
            .prefix(self.full(folder))
            .set_delimiter(delimiter.map(str::to_owned));
        let (mut pages, mut token) = (Vec::new(), None);
        loop {
            let page = self
                .send("list", folder, || {
                    request.clone().set_continuation_token(token.clone()).send()
                })
                .await?;
            token = page
                .next_continuation_token
                .clone()
                .filter(|token| !token.is_empty());
            pages.push(page);
            if token.is_none() {
                return Ok(pages);
            }
        }
    }

    fn encryption(&self) -> Option<ServerSideEncryption> {
        self.kms_key.as_ref().map(|_| ServerSideEncryption::AwsKms)
    }

    fn broken_off(&self, key: &str, error: &(dyn std::error::Error + 'static)) -> Error {
        failure!(
            StorageUnavailable,
            "cannot read {}: {}",
            self.uri(key),
            causes(error)
        )
    }

    fn put_request(&self, key: &str, bytes: Bytes) -> PutObjectFluentBuilder {
        self.client
            .put_object()
            .bucket(&self.bucket)
            .key(self.full(key))
            .set_server_side_encryption(self.encryption())
            .set_ssekms_key_id(self.kms_key.clone())
            .content_md5(md5(&bytes))
            .body(bytes.into())
    }

    async fn read_range(&self, key: &str, range: Range<u64>) -> Result<TaggedObject> {
        self.read(key, self.client.get_object().range(range_header(&range)))
            .await
    }

    async fn bytes_of(&self, body: &Body, range: Range<u64>) -> Result<Bytes> {
        let mut pieces = Vec::new();
        for piece in body.pieces(range) {
            pieces.push(
                match body
                    .original
                    .as_ref()
                    .filter(|_| piece.origin == Origin::Original)
                {
                    Some(Original { key, .. }) => {
                        let downloaded = self
                            .read_range(key, body.checkable(&piece.range))
                            .await?
                            .bytes;
                        let checked = body.checked(&piece.range, downloaded);
                        checked.ok_or_else(|| {
                            failure!(
                                Damaged,
                                "{} is corrupt: a part of it fails its CRC check",
                                self.uri(key)
                            )
                        })?
                    }
                    None => body.read(piece.start..piece.end())?,
                },
            );
        }
        Ok(if pieces.len() == 1 {
            pieces.remove(0)
        } else {
            pieces.concat().into()
        })
    }

    /// A store that ignored a range has made an object with its end somewhere else.
    async fn ends_like(&self, key: &str, body: &Body) -> Result<bool> {
        let ending = body.len().saturating_sub(KIB)..body.len();
        match self.read_range(key, ending.start..ending.end + 1).await {
            Err(error) if error.is(ErrorKind::Damaged) => Ok(false),
            found => Ok(found?.bytes == self.bytes_of(body, ending).await?),
        }
    }

    fn stop_copying(&self, cause: &Error) {
        tracing::info!("segments are rewritten whole from now on: {cause}");
        self.refuses_copies.store(true, Ordering::Relaxed);
    }

    /// `source_tag` is that of the body's original, if it has one.
    async fn upload_parts(
        &self,
        key: &str,
        upload: &str,
        body: &Body,
        parts: Vec<Part>,
        source_tag: &str,
    ) -> Result<()> {
        let source = body.original.as_ref().map_or("", |original| &original.key);
        let source = &format!(
            "{}/{}",
            self.bucket,
            utf8_percent_encode(&self.full(source), ESCAPED_IN_KEYS)
        );
        let send = |(part, number)| async move {
            let etag = match part {
                Part::Sent(range) => self.send_part(key, upload, number, body, range).await?,
                Part::Copied(range) => {
                    let request = self
                        .client
                        .upload_part_copy()
                        .bucket(&self.bucket)
                        .key(self.full(key))
                        .upload_id(upload)
                        .part_number(number);
                    let request = request
                        .copy_source(source)
                        .copy_source_range(range_header(&range))
                        .copy_source_if_match(source_tag);
                    let copied = self
                        .send("copy a part of", key, || request.clone().send())
                        .await?;
                    // A store that does not know the request takes it for an empty part.
                    let etag = copied.copy_part_result.and_then(|result| result.e_tag);
                    Some(etag.ok_or_else(|| {
                        failure!(StorageRefused, "{} does not copy parts", self.uri(""))
                    })?)
                }
            };
            Ok::<_, Error>(
                CompletedPart::builder()
                    .part_number(number)
                    .set_e_tag(etag)
                    .build(),
            )
        };
        let parts = stream::iter(parts.into_iter().zip(1..))
            .map(send)
            .buffered(PARTS_AT_ONCE)
            .try_collect()
            .await?;
        let parts = CompletedMultipartUpload::builder()
            .set_parts(Some(parts))
            .build();
        let request = self
            .client
            .complete_multipart_upload()
            .bucket(&self.bucket)
            .key(self.full(key))
            .upload_id(upload)
            .multipart_upload(parts);
        self.send("upload", key, || request.clone().send())
            .await
            .map(drop)
    }

    /// Gives its ETag.
    async fn send_part(
        &self,
        key: &str,
        upload: &str,
        number: i32,
        body: &Body,
        range: Range<u64>,
    ) -> Result<Option<String>> {
        let kibibytes = (range.end - range.start).min(UPLOAD_MEMORY).div_ceil(KIB) as u32;
        let _held = self.upload_memory.acquire_many(kibibytes).await;
        let bytes = self.bytes_of(body, range).await?;
        let digest = md5(&bytes);
        let request = || {
            self.client
                .upload_part()
                .bucket(&self.bucket)
                .key(self.full(key))
                .upload_id(upload)
                .part_number(number)
                .content_md5(&digest)
        };
        Ok(self
            .send("upload", key, || {
                request().body(bytes.clone().into()).send()
            })
            .await?
            .e_tag)
    }
}

fn range_header(range: &Range<u64>) -> String {
    format!("bytes={}-{}", range.start, range.end.saturating_sub(1))
}

fn md5(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(Md5::digest(bytes))
}

fn millis(time: Option<&DateTime>) -> i64 {
    time.and_then(|time| time.to_millis().ok())
        .unwrap_or_default()
}

#[async_trait]
impl Store for S3 {
    fn uri(&self, key: &str) -> String {
        format!("s3://{}/{}", self.bucket, self.full(key))
    }

    async fn get(&self, key: &str) -> Result<Option<TaggedObject>> {
        allow_missing(self.read(key, self.client.get_object()).await)
    }

    async fn get_range(&self, key: &str, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read_range(key, range).await?.bytes)
    }

    async fn open(&self, entry: &Entry) -> Result<File> {
        let key = &entry.key;
        let request = self
            .client
            .get_object()
            .bucket(&self.bucket)
            .key(self.full(key))
            .if_match(&entry.etag);
        let download = || async {
            let mut body = request
                .clone()
                .send()
                .await
                .map_err(|error| self.failed("read", key, error))?
                .body;
            let mut file = tempfile::tempfile()?;
            while let Some(bytes) = body
                .try_next()
                .await
                .map_err(|error| self.broken_off(key, &error))?
            {
                file.write_all(&bytes)?;
            }
            file.rewind()?;
            Ok(file)
        };
        self.retrier.run(download).await
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.send("write", key, || self.put_request(key, bytes.clone()).send())
            .await
            .map(drop)
    }

    async fn swap(
        &self,
        key: &str,
        bytes: Bytes,
        expected: Option<&str>,
    ) -> Result<Option<String>> {
        let write = || async {
            let request = match expected {
                Some(tag) => self.put_request(key, bytes.clone()).if_match(tag),
                None => self.put_request(key, bytes.clone()).if_none_match("*"),
            };
            match request.send().await {
                Err(error) if status(&error) == Some(409) => Ok(None),
                sent => Ok(
                    allow_missing(sent.map_err(|error| self.failed("write", key, error)))?
                        .map(|written| written.e_tag.unwrap_or_default()),
                ),
            }
        };
        self.retrier.run(write).await
    }

    async fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let pages = self.pages(folder, None).await?;
        let entry = |object: &Object| Entry {
            key: self.relative(object.key()),
            size: object.size().unwrap_or_default().unsigned_abs(),
            etag: object.e_tag().unwrap_or_default().to_owned(),
            modified_millis: millis(object.last_modified()),
        };
        let mut found: Vec<Entry> = pages
            .iter()
            .flat_map(|page| page.contents())
            .map(entry)
            .collect();
        found.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(found)
    }

    async fn folders(&self) -> Result<Vec<String>> {
        let pages = self.pages("", Some("/")).await?;
        let folders = pages
            .iter()
            .flat_map(|page| page.common_prefixes())
            .map(|folder| self.relative(folder.prefix()));
        Ok(folders
            .map(|folder| folder.trim_end_matches('/').to_owned())
            .collect())
    }

    async fn versions(&self, prefix: &str) -> Result<Vec<Version>> {
        let mut found = Vec::new();
        let mut request = self
            .client
            .list_object_versions()
            .bucket(&self.bucket)
            .prefix(self.full(prefix));
        loop {
            let page = self
                .send("list the versions of", prefix, || request.clone().send())
                .await?;
            let objects = page
                .versions()
                .iter()
                .map(|v| (v.key(), v.version_id(), v.is_latest()));
            let markers = page
                .delete_markers()
                .iter()
                .map(|m| (m.key(), m.version_id(), m.is_latest()));
            found.extend(objects.chain(markers).map(|(key, id, latest)| Version {
                key: self.relative(key),
                id: id.filter(|id| !id.is_empty()).map(str::to_owned),
                latest: latest.unwrap_or(true),
            }));
            if page.is_truncated != Some(true) {
                return Ok(found);
            }
            if page.next_key_marker.is_none() {
                return Err(failure!(
                    StorageRefused,
                    "{} cut a listing of versions short, with no way to go on",
                    self.uri(prefix)
                ));
            }
            request = request
                .set_key_marker(page.next_key_marker)
                .set_version_id_marker(page.next_version_id_marker);
        }
    }

    async fn delete(&self, version: &Version) -> Result<()> {
        let request = self
            .client
            .delete_object()
            .bucket(&self.bucket)
            .key(self.full(&version.key))
            .set_version_id(version.id.clone());
        allow_missing(
            self.send("delete", &version.key, || request.clone().send())
                .await,
        )
        .map(drop)
    }

    async fn delete_listed(&self, entry: &Entry) -> Result<()> {
        let key = &entry.key;
        let request = self
            .client
            .head_object()
            .bucket(&self.bucket)
            .key(self.full(key))
            .if_match(&entry.etag);
        let Some(current) = allow_missing(self.send("read", key, || request.clone().send()).await)?
        else {
            return Ok(());
        };
        // A header gives the time to the second, and a listing may give more.
        if millis(current.last_modified()) / 1000 != entry.modified_millis / 1000 {
            return Ok(());
        }
        let request = self
            .client
            .delete_object()
            .bucket(&self.bucket)
            .key(self.full(key));
        // Without a delete marker on top, the version that this one replaced would be current again.
        if current.version_id.is_some()
            && self
                .versions(key)
                .await?
                .iter()
                .any(|other| other.key == *key && !other.latest)
        {
            allow_missing(
                self.send("delete", key, || {
                    request.clone().if_match(&entry.etag).send()
                })
                .await,
            )?;
        }
        let request = match current.version_id {
            Some(id) => request.version_id(id),
            None => request.if_match(&entry.etag),
        };
        allow_missing(self.send("delete", key, || request.clone().send()).await).map(drop)
    }

    async fn begin_upload(&self, key: &str) -> Result<String> {
        let request = self
            .client
            .create_multipart_upload()
            .bucket(&self.bucket)
            .key(self.full(key))
            .set_storage_class(self.storage_class.clone());
        let request = request
            .set_server_side_encryption(self.encryption())
            .set_ssekms_key_id(self.kms_key.clone());
        Ok(self
            .send("upload", key, || request.clone().send())
            .await?
            .upload_id
            .unwrap_or_default())
    }

    async fn finish_upload(&self, key: &str, upload: &str, body: &Body) -> Result<()> {
        if let Some(original) = &body.original {
            let ending = self
                .read_range(&original.key, original.ending_range())
                .await?;
            original.check_ending(&ending.bytes)?;
            let parts = parts::plan(&body.pieces(0..body.len()));
            if parts.iter().any(|part| matches!(part, Part::Copied(_)))
                && self.smallest_copy().is_some()
            {
                match self
                    .upload_parts(key, upload, body, parts, &ending.tag)
                    .await
                {
                    Ok(()) if self.ends_like(key, body).await? => return Ok(()),
                    Ok(()) => {
                        // The caller uploads again under another name, and a sweep deletes this object.
                        let wrong = failure!(NotFound, "{} was not copied as asked", self.uri(key));
                        self.stop_copying(&wrong);
                        return Err(wrong);
                    }
                    Err(error) if error.is(ErrorKind::StorageRefused) => self.stop_copying(&error),
                    // If the upload was cancelled or the original is gone, sending fails too.
                    Err(error) if error.is(ErrorKind::NotFound) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        self.upload_parts(key, upload, body, parts::all_sent(body.len()), "")
            .await
    }

    fn smallest_copy(&self) -> Option<u64> {
        (!self.refuses_copies.load(Ordering::Relaxed)).then_some(parts::SMALLEST_PART)
    }

    async fn cancel_upload(&self, key: &str, upload: &str) -> Result<()> {
        let request = self
            .client
            .abort_multipart_upload()
            .bucket(&self.bucket)
            .key(self.full(key))
            .upload_id(upload);
        allow_missing(
            self.send("cancel the upload of", key, || request.clone().send())
                .await,
        )
        .map(drop)
    }
}
