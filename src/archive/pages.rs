//! Pages: immutable objects of compressed JSON that `HEAD` points to.

use std::sync::Arc;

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
}

impl Pages {
    pub fn key(&self, page: &PageRef) -> String {
        format!("{}{}", self.folder, page.name)
    }

    pub async fn read<T: DeserializeOwned>(&self, page: &PageRef) -> Result<T> {
        let key = self.key(page);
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

    /// A page of `sweep_generation` is safe to point to from a head with that number: a sweep that could delete it
    /// has changed `HEAD` first, and so the swap fails.
    pub async fn write(
        &self,
        label: &str,
        sweep_number: u64,
        content: &impl Serialize,
    ) -> Result<PageRef> {
        let bytes = format::encode_page(content)?;
        let page = PageRef {
            name: names::fresh(label, sweep_number, "zst"),
            crc: crc32fast::hash(&bytes),
        };
        self.store.put(&self.key(&page), bytes.into()).await?;
        Ok(page)
    }
}
