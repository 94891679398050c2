//! Pages: immutable objects of compressed JSON that `HEAD` points to.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{format, names};
use crate::error::{Result, failure};
use crate::store::Store;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct PageRef {
    pub name: String,
    pub crc: u32,
}

pub struct Pages {
    pub store: Arc<dyn Store>,
    pub folder: String,
    memory: Option<Mutex<Memory>>,
}

/// What the earlier tries of one commit have read and written.
#[derive(Default)]
struct Memory {
    /// By name.
    contents: HashMap<String, Bytes>,
    /// By label, sweep number and content.
    written: HashMap<(String, u64, Bytes), PageRef>,
}

impl Pages {
    pub fn new(store: Arc<dyn Store>, folder: String) -> Pages {
        Pages {
            store,
            folder,
            memory: None,
        }
    }

    /// For one commit. A try after a lost race then takes no longer than a rival's, and so is not starved.
    pub fn remembering(&self) -> Pages {
        Pages {
            memory: Some(Mutex::default()),
            ..Pages::new(self.store.clone(), self.folder.clone())
        }
    }

    fn memory(&self) -> Option<MutexGuard<'_, Memory>> {
        self.memory.as_ref()?.lock().ok()
    }

    /// For when an earlier try may have landed, so that its pages may have been replaced and deleted.
    pub fn forget(&self) {
        self.memory()
            .into_iter()
            .for_each(|mut memory| *memory = Memory::default());
    }

    pub fn key(&self, page: &PageRef) -> String {
        format!("{}{}", self.folder, page.name)
    }

    pub async fn read<T: DeserializeOwned>(&self, page: &PageRef) -> Result<T> {
        let key = self.key(page);
        if let Some(bytes) = self
            .memory()
            .and_then(|memory| memory.contents.get(&page.name).cloned())
        {
            return self.decode(&key, &bytes);
        }
        let uri = self.store.uri(&key);
        let bytes = self
            .store
            .get(&key)
            .await?
            .ok_or_else(|| failure!(NotFound, "{uri} is missing"))?
            .bytes;
        if crc32fast::hash(&bytes) != page.crc {
            return Err(failure!(
                Damaged,
                "{uri} is corrupt: it fails its CRC check"
            ));
        }
        self.memory()
            .map(|mut memory| memory.contents.insert(page.name.clone(), bytes.clone()));
        self.decode(&key, &bytes)
    }

    fn decode<T: DeserializeOwned>(&self, key: &str, bytes: &[u8]) -> Result<T> {
        let name = key.strip_prefix(&self.folder).unwrap_or(key);
        format::decode_page(name, bytes).map_err(|error| error.about(self.store.uri(key)))
    }

    /// For a page that no head vouches for. Its own checksum must do.
    pub async fn read_loose<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.store
            .get(key)
            .await?
            .map(|page| self.decode(key, &page.bytes))
            .transpose()
    }

    /// A page of `sweep_number` is safe to point to from a head with that number: a sweep that could delete it
    /// has changed `HEAD` first, and so the swap fails.
    pub async fn write(
        &self,
        label: &str,
        sweep_number: u64,
        content: &impl Serialize,
    ) -> Result<PageRef> {
        let bytes = Bytes::from(format::encode_page(content)?);
        let what = (label.to_owned(), sweep_number, bytes.clone());
        if let Some(page) = self
            .memory()
            .and_then(|memory| memory.written.get(&what).cloned())
        {
            return Ok(page);
        }
        let page = PageRef {
            name: names::fresh(label, sweep_number, "zst"),
            crc: crc32fast::hash(&bytes),
        };
        self.store.put(&self.key(&page), bytes).await?;
        self.memory()
            .map(|mut memory| memory.written.insert(what, page.clone()));
        Ok(page)
    }
}
