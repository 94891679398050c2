//! How far one partition is restored. Kafka keeps it, as a consumer group's offset and that offset's metadata.

use serde::{Deserialize, Serialize};

use crate::kafka::CommittedOffset;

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
    /// For each of the Restore's consumer groups, if it had an offset here.
    #[serde(rename = "c")]
    pub groups: Vec<Option<GroupPosition>>,
    #[serde(rename = "m")]
    pub groups_moved: bool,
    /// The first and last offset that retention took from the archive before they were restored.
    #[serde(rename = "r")]
    pub removed: Option<(i64, i64)>,
}

/// Stored as a pair, for the same lack of room.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(from = "(i64, Option<i64>)", into = "(i64, Option<i64>)")]
pub struct GroupPosition {
    pub in_source: i64,
    /// None until the restore has got that far.
    pub in_target: Option<i64>,
}

impl From<(i64, Option<i64>)> for GroupPosition {
    fn from((in_source, in_target): (i64, Option<i64>)) -> GroupPosition {
        GroupPosition {
            in_source,
            in_target,
        }
    }
}

impl From<GroupPosition> for (i64, Option<i64>) {
    fn from(position: GroupPosition) -> Self {
        (position.in_source, position.in_target)
    }
}

impl Cursor {
    pub fn from_committed(committed: &CommittedOffset) -> Option<Cursor> {
        let cursor = serde_json::from_str(committed.metadata.as_ref()?).ok()?;
        Some(Cursor {
            next: committed.offset,
            ..cursor
        })
    }

    pub fn to_committed(&self) -> CommittedOffset {
        CommittedOffset {
            offset: self.next,
            metadata: serde_json::to_string(self).ok(),
        }
    }

    /// The target offsets that are still unknown, of the groups that would read `offset` next or have passed by then.
    pub fn groups_reaching(&mut self, offset: i64) -> Vec<&mut Option<i64>> {
        self.groups
            .iter_mut()
            .flatten()
            .filter(|group| group.in_source <= offset && group.in_target.is_none())
            .map(|group| &mut group.in_target)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Kafka holds cursors across an upgrade, and one that is not understood makes the restore start again.
    #[test]
    fn a_released_cursor_is_read_and_written_unchanged() {
        let stored = r#"{"e":90,"w":"1f","g":1,"n":40,"z":2,"c":[[7,3],null,[50,null]],"m":false,"r":[0,4]}"#;
        let mut cursor = Cursor::from_committed(&CommittedOffset {
            offset: 45,
            metadata: Some(stored.into()),
        })
        .unwrap();
        assert_eq!(cursor.to_committed().metadata.unwrap(), stored);
        assert_eq!(
            (
                cursor.groups_reaching(49).len(),
                cursor.groups_reaching(50).len()
            ),
            (0, 1)
        );
    }
}
