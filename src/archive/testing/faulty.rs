//! A directory that can be told to misbehave, and that counts what is asked of it.

use std::collections::VecDeque;
use std::fs::File;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::Notify;

use crate::error::{Error, ErrorKind, Result};
use crate::store::{Body, Directory, Entry, Store, TaggedObject, Version};

#[derive(Clone, Copy, Debug)]
pub enum SwapFault {
    FailsWithoutWriting,
    WritesThenFails,
    /// As when a retried request meets its own first try.
    WritesThenConflicts,
}

pub struct Faulty {
    inner: Directory,
    /// For the next swaps of a `HEAD`.
    pub swap_faults: Mutex<VecDeque<SwapFault>>,
    pub ignores_conditions: AtomicBool,
    /// Stops the next upload just before its bytes are sent: it signals `frozen`, and waits for `thaw`.
    pub freezes: AtomicBool,
    pub frozen: Notify,
    pub thaw: Notify,
    pub requests: AtomicU64,
    pub bytes_written: AtomicU64,
}

impl Faulty {
    pub fn new(inner: Directory) -> Faulty {
        let (swap_faults, ignores_conditions, freezes, frozen, thaw, requests, bytes_written) =
            Default::default();
        Faulty {
            inner,
            swap_faults,
            ignores_conditions,
            freezes,
            frozen,
            thaw,
            requests,
            bytes_written,
        }
    }

    fn counted(&self, written: usize) -> &Directory {
        self.requests.fetch_add(1, Ordering::Relaxed);
        self.bytes_written
            .fetch_add(written as u64, Ordering::Relaxed);
        &self.inner
    }
}

#[async_trait]
impl Store for Faulty {
    fn uri(&self, key: &str) -> String {
        self.inner.uri(key)
    }

    async fn get(&self, key: &str) -> Result<Option<TaggedObject>> {
        self.counted(0).get(key).await
    }

    async fn get_range(&self, key: &str, range: Range<u64>) -> Result<Bytes> {
        self.counted(0).get_range(key, range).await
    }

    async fn open(&self, entry: &Entry) -> Result<File> {
        self.counted(0).open(entry).await
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.counted(bytes.len()).put(key, bytes).await
    }

    async fn swap(
        &self,
        key: &str,
        bytes: Bytes,
        expected: Option<&str>,
    ) -> Result<Option<String>> {
        if self.ignores_conditions.load(Ordering::Relaxed) {
            return self
                .inner
                .put(key, bytes)
                .await
                .map(|()| Some("any".into()));
        }
        let fault = key
            .ends_with("HEAD")
            .then(|| self.swap_faults.lock().unwrap().pop_front())
            .flatten();
        let unavailable = Err(Error::new(ErrorKind::StorageUnavailable, "injected"));
        let swap = self.counted(bytes.len()).swap(key, bytes, expected);
        match fault {
            None => swap.await,
            Some(SwapFault::FailsWithoutWriting) => unavailable,
            Some(SwapFault::WritesThenFails) => swap.await.and(unavailable),
            Some(SwapFault::WritesThenConflicts) => swap.await.map(|_| None),
        }
    }

    async fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        self.counted(0).list(folder).await
    }

    async fn folders(&self) -> Result<Vec<String>> {
        self.counted(0).folders().await
    }

    async fn versions(&self, prefix: &str) -> Result<Vec<Version>> {
        self.counted(0).versions(prefix).await
    }

    async fn delete(&self, version: &Version) -> Result<()> {
        self.counted(0).delete(version).await
    }

    async fn delete_listed(&self, entry: &Entry) -> Result<()> {
        self.counted(0).delete_listed(entry).await
    }

    async fn begin_upload(&self, key: &str) -> Result<String> {
        self.counted(0).begin_upload(key).await
    }

    async fn finish_upload(&self, key: &str, upload: &str, body: &Body) -> Result<()> {
        if self.freezes.swap(false, Ordering::Relaxed) {
            self.frozen.notify_one();
            self.thaw.notified().await;
        }
        self.counted(0).finish_upload(key, upload, body).await
    }

    fn smallest_copy(&self) -> Option<u64> {
        Some(1)
    }

    async fn cancel_upload(&self, key: &str, upload: &str) -> Result<()> {
        self.counted(0).cancel_upload(key, upload).await
    }
}
