//! The copy of a Backup's schema registry. It belongs to the archive, and generations of tables name it.
//!
//! There is one for each Kafka cluster. So after a disaster, the new registry cannot touch the copy of the lost one.

use super::format::{decode_page, encode_page};
use super::head::{Head, Owner};
use super::root::Archive;
use super::table::ArchiveTable;
use super::topic::Generation;
use crate::error::{Error, ErrorKind, Result, failure};
use crate::kafka::RegistryContents;
use crate::store::Store;
use crate::support::text::fingerprint;

pub fn registry_name(backup: &str, cluster: &str) -> String {
    format!("{backup}.{}", fingerprint(&cluster))
}

fn key(name: &str) -> String {
    format!("~archive/registries/{name}.json.zst")
}

fn decode(store: &dyn Store, key: &str, bytes: &[u8]) -> Result<RegistryContents> {
    decode_page("registry", bytes)
        .map_err(|error| Error::new(error.kind, format!("{} {}", store.uri(key), error.message)))
}

/// What is stored, with the tag that the next write must find.
#[derive(Default)]
pub struct StoredRegistry {
    /// None if it is missing or damaged.
    pub contents: Option<RegistryContents>,
    tag: Option<String>,
}

impl Archive {
    pub async fn stored_registry(&self, name: &str) -> Result<StoredRegistry> {
        let Some(object) = self.store().get(&key(name)).await? else {
            return Ok(StoredRegistry::default());
        };
        let contents = match decode(&**self.store(), &key(name), &object.bytes) {
            Err(error) if error.is(ErrorKind::Damaged) => None,
            contents => Some(contents?),
        };
        Ok(StoredRegistry {
            contents,
            tag: Some(object.tag),
        })
    }

    /// Holds only if it is still as it was read, so that a slow pod cannot put an older copy back.
    pub async fn save_registry(
        &self,
        name: &str,
        read: &StoredRegistry,
        contents: &RegistryContents,
    ) -> Result<()> {
        self.probe.check(&**self.store()).await?;
        let (key, bytes) = (key(name), encode_page(contents)?.into());
        let swapped = self.store().swap(&key, bytes, read.tag.as_deref()).await?;
        swapped
            .map(drop)
            .ok_or_else(|| failure!(Fenced, "another pod has written {}", self.store().uri(&key)))
    }
}

impl ArchiveTable {
    /// Empty if no registry was ever saved for it.
    pub async fn saved_registry(
        &self,
        head: &Head,
        generation: &Generation,
    ) -> Result<RegistryContents> {
        // A generation names its copy a moment after that is saved, which only makes a missing one damage.
        let usual = match (&head.owner, &generation.topic) {
            (Some(Owner::Backup(backup)), Some(topic)) => {
                Some(registry_name(backup, &topic.cluster_id))
            }
            _ => None,
        };
        let Some(key) = generation
            .registry
            .as_ref()
            .or(usual.as_ref())
            .map(|name| key(name))
        else {
            return Ok(RegistryContents::default());
        };
        match self.store().get(&key).await? {
            None if generation.registry.is_none() => Ok(RegistryContents::default()),
            Some(object) => decode(&**self.store(), &key, &object.bytes),
            None => Err(failure!(
                Damaged,
                "{} is missing; its Backup saves the registry again",
                self.store().uri(&key)
            )),
        }
    }
}
