//! How far one partition is restored. Kafka keeps it, as a consumer group's offset and that offset's metadata.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::kafka::CommittedOffset;

/// The names are short because a broker keeps at most 4 KiB of metadata by default.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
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
    /// The one that `next` and `end` are in.
    #[serde(rename = "g")]
    pub generation: usize,
    /// Each generation to restore, with its pinned end, if there are several.
    #[serde(rename = "l", skip_serializing_if = "BTreeMap::is_empty")]
    pub legs: BTreeMap<usize, i64>,
    /// How many cursors its topic has. A broker lets each expire by itself.
    #[serde(rename = "o")]
    pub of: usize,
    #[serde(rename = "n")]
    pub records: u64,
    #[serde(rename = "t", skip_serializing_if = "Option::is_none")]
    pub tally: Option<Tally>,
    /// For each of the Restore's consumer groups, if it had an offset here.
    #[serde(rename = "c")]
    pub groups: Vec<Option<GroupPosition>>,
    /// The generation of each group's offset, if there are several.
    #[serde(rename = "i", skip_serializing_if = "Vec::is_empty")]
    pub group_generations: Vec<usize>,
    #[serde(rename = "m")]
    pub groups_moved: bool,
    /// The first and last offset that retention took from the archive before they were restored.
    #[serde(rename = "r")]
    pub removed: Option<(i64, i64)>,
    /// If the restore created the target: the broker's defaults for how long records stay.
    #[serde(rename = "d", skip_serializing_if = "Option::is_none")]
    pub created: Option<BTreeMap<String, String>>,
    #[serde(rename = "f", skip_serializing_if = "Option::is_none")]
    pub finished: Option<Finished>,
    /// With `ByKey`, how many partitions the keys are hashed over.
    #[serde(rename = "k", skip_serializing_if = "Option::is_none")]
    pub spread: Option<usize>,
}

/// The two sides of the count on which success rests, apart from the records written.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Tally {
    #[serde(rename = "a")]
    pub archived: u64,
    #[serde(rename = "f")]
    pub filtered: u64,
    /// Set once the partition is done, and the count is right.
    #[serde(rename = "p")]
    pub purged: Option<u64>,
    /// How many rows had ever left the partition when it was pinned.
    #[serde(rename = "r")]
    pub removed_before: u64,
    #[serde(rename = "l")]
    pub offsets_lost: u64,
    #[serde(rename = "u", default)]
    pub unjudged: u64,
    #[serde(rename = "x", default)]
    pub with_unknown_schema: u64,
    /// The target's end at that time. With `ByKey`, the sum of all its ends.
    #[serde(rename = "s")]
    pub target_start: i64,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Finished {
    pub at: i64,
    /// What the target has in place of the saved configs.
    pub changed: BTreeMap<String, String>,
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

    /// Each generation that it restores, with its pinned end.
    pub fn ends(&self) -> BTreeMap<usize, i64> {
        if self.legs.is_empty() {
            [(self.generation, self.end)].into()
        } else {
            self.legs.clone()
        }
    }

    /// Counts records up to this offset as filtered.
    pub fn pass(&mut self, offset: i64, records: u64) {
        self.next = offset + 1;
        self.tally
            .iter_mut()
            .for_each(|tally| tally.filtered += records);
    }

    /// Ends the count. `removed` is how many rows have ever left its partitions, and what is neither written nor
    /// filtered must be among those that left since it was pinned.
    pub fn settle(&mut self, removed: u64) -> Result<(), String> {
        let Some(tally) = self.tally.as_mut().filter(|tally| tally.purged.is_none()) else {
            return Ok(());
        };
        let (allowed, written) = (removed.saturating_sub(tally.removed_before), self.records);
        tally.purged = tally
            .archived
            .checked_sub(written + tally.filtered)
            .filter(|missing| *missing <= allowed);
        let Tally {
            archived,
            filtered,
            purged,
            ..
        } = tally;
        purged.map(drop).ok_or_else(|| format!("the archive held {archived} records, but {written} were written, {filtered} filtered and at most {allowed} purged"))
    }

    pub fn is_done(&self) -> bool {
        self.next >= self.end && self.legs.range(self.generation + 1..).next().is_none()
    }

    /// The target offsets that are still unknown, of the groups that would read `offset` next or have passed by then.
    pub fn groups_reaching(&mut self, offset: i64) -> Vec<&mut Option<i64>> {
        let (now, generations) = (self.generation, &self.group_generations);
        let groups = self
            .groups
            .iter_mut()
            .enumerate()
            .filter_map(|(at, group)| {
                Some((*generations.get(at).unwrap_or(&now), group.as_mut()?))
            });
        let reaching = groups.filter(|(generation, group)| {
            (*generation, group.in_source) <= (now, offset) && group.in_target.is_none()
        });
        reaching.map(|(_, group)| &mut group.in_target).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Kafka holds cursors across an upgrade, and one that is not understood makes the restore start again.
    #[test]
    fn a_released_cursor_is_read() {
        let stored = r#"{"e":90,"w":"1f","g":1,"n":40,"z":2,"c":[[7,3],null,[50,null]],"m":false,"r":[0,4]}"#;
        let mut cursor = Cursor::from_committed(&CommittedOffset {
            offset: 45,
            metadata: Some(stored.into()),
        })
        .unwrap();
        assert_eq!(
            (
                cursor.end,
                cursor.generation,
                cursor.records,
                cursor.removed
            ),
            (90, 1, 40, Some((0, 4)))
        );
        assert_eq!(
            (
                cursor.groups_reaching(49).len(),
                cursor.groups_reaching(50).len()
            ),
            (0, 1)
        );
    }
}
