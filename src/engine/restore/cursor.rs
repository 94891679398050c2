//! How far one partition is restored. Kafka keeps it, as a consumer group's offset and that offset's metadata.

use serde::{Deserialize, Serialize};

/// The target topic and the partition.
pub type Key = (String, i32);

/// The names are short because a broker keeps at most 4 KiB of metadata by default.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Cursor {
    /// The next offset to read from the archive.
    #[serde(skip)]
    pub next: i64,
    /// Pinned at the start, so that a running backup cannot keep the restore from ending.
    #[serde(rename = "e")]
    pub end: i64,
    /// A digest of what is being restored. After an edit of that, the cursor is another restore's.
    #[serde(rename = "w")]
    pub what: String,
    #[serde(rename = "g")]
    pub generation: usize,
    #[serde(rename = "n")]
    pub records: u64,
    #[serde(rename = "z")]
    pub inexact_records: u64,
    /// For each consumer group that had an offset here: that offset, and the one in the target once it is known.
    #[serde(rename = "c")]
    pub groups: Vec<Option<(i64, Option<i64>)>>,
    #[serde(rename = "m")]
    pub groups_moved: bool,
    /// The first and last offset that retention took from the archive before they were restored.
    #[serde(rename = "r")]
    pub removed: Option<(i64, i64)>,
}

impl Cursor {
    pub fn from_committed((next, metadata): &(i64, String)) -> Option<Cursor> {
        serde_json::from_str(metadata).ok().map(|cursor| Cursor { next: *next, ..cursor })
    }

    pub fn to_committed(&self) -> (i64, String) {
        (self.next, serde_json::to_string(self).unwrap_or_default())
    }

    /// The target offsets that are still unknown, of the groups that would read `offset` next or have passed by then.
    pub fn groups_reaching(&mut self, offset: i64) -> Vec<&mut Option<i64>> {
        self.groups
            .iter_mut()
            .flatten()
            .filter(|(old, new)| *old <= offset && new.is_none())
            .map(|(_, new)| new)
            .collect()
    }
}
