//! Amazon S3 and compatible stores.

mod errors;
mod settings;

use std::fs::File;
use std::io::{Seek, Write};
use std::ops::Range;

use async_trait::async_trait;
use aws_sdk_s3::Client;
use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_s3::operation::put_object::builders::PutObjectFluentBuilder;
use aws_sdk_s3::primitives::{ByteStream, DateTime};
use aws_sdk_s3::types::{CompletedMultipartUpload, CompletedPart};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use md5::{Digest, Md5};
use tokio::sync::Semaphore;

use self::errors::{kind_of, status};
pub use self::settings::S3Settings;
use super::interface::{Entry, Store, TaggedObject, Version, allow_missing, as_folder};
use super::spool::Blob;
use crate::error::{Error, Result, causes, failure};
use crate::support::units::{KIB, MIB};

const PART_SIZE: u64 = 8 * MIB;
const MOST_PARTS: u64 = 10_000;
/// What the parts in flight may hold in memory, over all uploads.
const UPLOAD_MEMORY: u64 = 48 * MIB;

pub struct S3 {
    client: Client,
    bucket: String,
    /// Empty, or ends with `/`.
    prefix: String,
    upload_memory: Semaphore,
}

impl S3 {
    pub async fn connect(settings: &S3Settings) -> S3 {
        S3 {
            client: settings.client().await,
            bucket: settings.bucket.clone(),
            prefix: as_folder(&settings.prefix),
            upload_memory: Semaphore::new((UPLOAD_MEMORY / KIB) as usize),
        }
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
        Error::new(
            kind_of(status(&error), error.code()),
            format!("cannot {action} {}: {cause}", self.uri(key)),
        )
    }

    fn broken_off(&self, key: &str, error: &(dyn std::error::Error + 'static)) -> Error {
        failure!(
            StorageUnavailable,
            "cannot read {}: {}",
            self.uri(key),
            causes(error)
        )
    }

    async fn collect(&self, key: &str, body: ByteStream) -> Result<Bytes> {
        body.collect()
            .await
            .map(|body| body.into_bytes())
            .map_err(|error| self.broken_off(key, &error))
    }

    fn put_request(&self, key: &str, bytes: Bytes) -> PutObjectFluentBuilder {
        self.client
            .put_object()
            .bucket(&self.bucket)
            .key(self.full(key))
            .content_md5(md5(&bytes))
            .body(bytes.into())
    }

    async fn send_part(
        &self,
        key: &str,
        upload: &str,
        number: i32,
        blob: &Blob,
        range: Range<u64>,
    ) -> Result<CompletedPart> {
        let kibibytes = (range.end - range.start).min(UPLOAD_MEMORY).div_ceil(KIB) as u32;
        let _held = self.upload_memory.acquire_many(kibibytes).await;
        let bytes = blob.read(range)?;
        let request = self
            .client
            .upload_part()
            .bucket(&self.bucket)
            .key(self.full(key))
            .upload_id(upload);
        let sent = request
            .part_number(number)
            .content_md5(md5(&bytes))
            .body(bytes.into())
            .send()
            .await;
        let etag = sent
            .map_err(|error| self.failed("upload", key, error))?
            .e_tag;
        Ok(CompletedPart::builder()
            .part_number(number)
            .set_e_tag(etag)
            .build())
    }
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
        let sent = self
            .client
            .get_object()
            .bucket(&self.bucket)
            .key(self.full(key))
            .send()
            .await;
        let Some(object) = allow_missing(sent.map_err(|error| self.failed("read", key, error)))?
        else {
            return Ok(None);
        };
        Ok(Some(TaggedObject {
            tag: object.e_tag.unwrap_or_default(),
            bytes: self.collect(key, object.body).await?,
        }))
    }

    async fn get_range(&self, key: &str, range: Range<u64>) -> Result<Bytes> {
        let request = self
            .client
            .get_object()
            .bucket(&self.bucket)
            .key(self.full(key));
        let sent = request
            .range(format!(
                "bytes={}-{}",
                range.start,
                range.end.saturating_sub(1)
            ))
            .send()
            .await;
        self.collect(
            key,
            sent.map_err(|error| self.failed("read", key, error))?.body,
        )
        .await
    }

    async fn open(&self, entry: &Entry) -> Result<File> {
        let key = &entry.key;
        let request = self
            .client
            .get_object()
            .bucket(&self.bucket)
            .key(self.full(key))
            .if_match(&entry.etag);
        let mut body = request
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
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.put_request(key, bytes)
            .send()
            .await
            .map(drop)
            .map_err(|error| self.failed("write", key, error))
    }

    async fn swap(
        &self,
        key: &str,
        bytes: Bytes,
        expected: Option<&str>,
    ) -> Result<Option<String>> {
        let request = match expected {
            Some(tag) => self.put_request(key, bytes).if_match(tag),
            None => self.put_request(key, bytes).if_none_match("*"),
        };
        match request.send().await {
            Err(error) if status(&error) == Some(409) => Ok(None),
            sent => Ok(
                allow_missing(sent.map_err(|error| self.failed("write", key, error)))?
                    .map(|written| written.e_tag.unwrap_or_default()),
            ),
        }
    }

    async fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let request = self
            .client
            .list_objects_v2()
            .bucket(&self.bucket)
            .prefix(self.full(folder));
        let mut pages = request.into_paginator().send();
        let mut found = Vec::new();
        while let Some(page) = pages
            .try_next()
            .await
            .map_err(|error| self.failed("list", folder, error))?
        {
            found.extend(page.contents().iter().map(|object| Entry {
                key: self.relative(object.key()),
                size: object.size().unwrap_or_default().unsigned_abs(),
                etag: object.e_tag().unwrap_or_default().to_owned(),
                modified_millis: millis(object.last_modified()),
            }));
        }
        found.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(found)
    }

    async fn folders(&self) -> Result<Vec<String>> {
        let request = self
            .client
            .list_objects_v2()
            .bucket(&self.bucket)
            .prefix(&self.prefix)
            .delimiter("/");
        let mut pages = request.into_paginator().send();
        let mut found = Vec::new();
        while let Some(page) = pages
            .try_next()
            .await
            .map_err(|error| self.failed("list", "", error))?
        {
            let folders = page
                .common_prefixes()
                .iter()
                .map(|folder| self.relative(folder.prefix()));
            found.extend(folders.map(|folder| folder.trim_end_matches('/').to_owned()));
        }
        Ok(found)
    }

    async fn versions(&self, prefix: &str) -> Result<Vec<Version>> {
        let mut found = Vec::new();
        let (mut key_marker, mut version_marker) = (None, None);
        loop {
            let request = self
                .client
                .list_object_versions()
                .bucket(&self.bucket)
                .prefix(self.full(prefix));
            let sent = request
                .set_key_marker(key_marker)
                .set_version_id_marker(version_marker)
                .send()
                .await;
            let page = sent.map_err(|error| self.failed("list the versions of", prefix, error))?;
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
            (key_marker, version_marker) = (page.next_key_marker, page.next_version_id_marker);
        }
    }

    async fn delete(&self, version: &Version) -> Result<()> {
        let request = self
            .client
            .delete_object()
            .bucket(&self.bucket)
            .key(self.full(&version.key));
        let sent = request.set_version_id(version.id.clone()).send().await;
        allow_missing(sent.map_err(|error| self.failed("delete", &version.key, error))).map(drop)
    }

    async fn delete_listed(&self, entry: &Entry) -> Result<()> {
        let key = &entry.key;
        let sent = self
            .client
            .head_object()
            .bucket(&self.bucket)
            .key(self.full(key))
            .if_match(&entry.etag)
            .send()
            .await;
        let Some(current) = allow_missing(sent.map_err(|error| self.failed("read", key, error)))?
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
                request
                    .clone()
                    .if_match(&entry.etag)
                    .send()
                    .await
                    .map_err(|error| self.failed("delete", key, error)),
            )?;
        }
        let request = match current.version_id {
            Some(id) => request.version_id(id),
            None => request.if_match(&entry.etag),
        };
        allow_missing(
            request
                .send()
                .await
                .map_err(|error| self.failed("delete", key, error)),
        )
        .map(drop)
    }

    async fn begin_upload(&self, key: &str) -> Result<String> {
        let sent = self
            .client
            .create_multipart_upload()
            .bucket(&self.bucket)
            .key(self.full(key))
            .send()
            .await;
        Ok(sent
            .map_err(|error| self.failed("upload", key, error))?
            .upload_id
            .unwrap_or_default())
    }

    async fn finish_upload(&self, key: &str, upload: &str, blob: &Blob) -> Result<()> {
        let ranges = blob
            .parts(PART_SIZE.max(blob.len().div_ceil(MOST_PARTS)))
            .zip(1..);
        let sends = stream::iter(ranges)
            .map(|(range, number)| self.send_part(key, upload, number, blob, range));
        let parts = CompletedMultipartUpload::builder()
            .set_parts(Some(sends.buffered(3).try_collect().await?))
            .build();
        let request = self
            .client
            .complete_multipart_upload()
            .bucket(&self.bucket)
            .key(self.full(key));
        let sent = request
            .upload_id(upload)
            .multipart_upload(parts)
            .send()
            .await;
        sent.map(drop)
            .map_err(|error| self.failed("upload", key, error))
    }

    async fn cancel_upload(&self, key: &str, upload: &str) -> Result<()> {
        let request = self
            .client
            .abort_multipart_upload()
            .bucket(&self.bucket)
            .key(self.full(key));
        let sent = request.upload_id(upload).send().await;
        allow_missing(sent.map_err(|error| self.failed("cancel the upload of", key, error)))
            .map(drop)
    }
}
