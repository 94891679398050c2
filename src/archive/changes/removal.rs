//! Taking one file's rows out of an OFFLINE table. A merge may have put them beside another file's.

use std::ops::Range;
use std::sync::Arc;

use futures::TryStreamExt;

use super::replace::prefetch_of;
use crate::archive::entry::{LiveSegment, Segment};
use crate::archive::head::Head;
use crate::archive::table::ArchiveTable;
use crate::archive::transaction::{Prefetch, Transaction};
use crate::archive::upload::{Precondition, UploadedSegment};
use crate::error::Result;
use crate::segment::{SegmentWriter, envelope_leaves};
use crate::store::Spool;

/// Ready to commit.
#[derive(Default)]
pub(super) struct Removal {
    /// None if there is nothing to remove.
    listed_in: Option<Arc<Head>>,
    /// Those that have no other rows.
    whole: Vec<LiveSegment>,
    /// The others, each with what is left of it.
    shared: Vec<(LiveSegment, UploadedSegment)>,
}

impl ArchiveTable {
    /// None if another writer got to one of the segments first.
    pub(super) async fn prepare_removal(&self, offsets: &Range<i64>) -> Result<Option<Removal>> {
        if offsets.is_empty() {
            return Ok(Some(Removal::default()));
        }
        let head = self.existing_head().await?;
        let segments = self
            .segments(&head, 0..u64::MAX, |live| live.segment.overlaps(offsets))
            .await?;
        let mut removal = Removal {
            listed_in: Some(head),
            ..Removal::default()
        };
        for live in segments {
            if offsets.start <= live.offsets.start && live.offsets.end <= offsets.end {
                removal.whole.push(live);
                continue;
            }
            match self.upload_without(&live, offsets).await {
                Ok(Some(rest)) => removal.shared.push((live, rest)),
                Ok(None) => return Ok(None),
                Err(error) => return self.successor(&live, error).await.map(|_| None),
            }
        }
        Ok(Some(removal))
    }

    /// The segment must have a row outside these offsets.
    async fn upload_without(
        &self,
        live: &LiveSegment,
        offsets: &Range<i64>,
    ) -> Result<Option<UploadedSegment>> {
        let reader = self.open(live).await?;
        let (mut writer, leaves) = (
            SegmentWriter::new(reader.layout(), &Spool::new()?),
            reader.all_leaves(),
        );
        let mut groups = reader.read(&reader.all_groups(), &leaves);
        while let Some((_, group)) = groups.try_next().await? {
            let records = group.pick(
                &vec![true; group.rows],
                &envelope_leaves([], &Default::default()),
            )?;
            let keep: Vec<bool> = records
                .iter()
                .map(|record| !offsets.contains(&record.offset))
                .collect();
            writer.push(&group.cut_to(&keep)?)?;
        }
        match writer.finish(live.build.time.as_ref())? {
            Some(built) => {
                self.upload(&built, Precondition::Replaces(std::slice::from_ref(live)))
                    .await
            }
            None => Ok(None),
        }
    }
}

impl Removal {
    pub fn prefetch(&self) -> Prefetch {
        let mut prefetch = prefetch_of(&self.whole);
        prefetch
            .segments
            .extend(self.shared.iter().map(|(live, _)| live.id));
        prefetch
    }

    pub fn holds(&self, transaction: &Transaction) -> bool {
        self.listed_in
            .as_ref()
            .is_none_or(|head| head.merges == transaction.head.merges)
            && self
                .shared
                .iter()
                .all(|(live, rest)| transaction.is_live(live) && transaction.accepts(rest))
    }

    pub fn apply(&self, transaction: &mut Transaction) -> Result<()> {
        let before = transaction.head.rows;
        self.whole
            .iter()
            .for_each(|live| transaction.replace_segment(live.id, None));
        for (live, rest) in &self.shared {
            let segment = Segment {
                object: rest.object.clone(),
                summary: rest.summary.clone(),
                ..live.segment.clone()
            };
            transaction.replace_segment(live.id, Some((segment, &live.build)));
        }
        let removed = before - transaction.head.rows;
        transaction.head.partition_mut(0, 0)?.purged_rows += removed;
        Ok(())
    }
}
