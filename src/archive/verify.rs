//! Checks that a table is whole.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use super::entry::LiveSegment;
use super::head::Head;
use super::identity::Identity;
use super::names::SEGMENTS;
use super::paged::Numbered;
use super::table::ArchiveTable;
use super::topic::Gap;
use crate::error::{Error, ErrorKind, Result, failure};
use crate::support::units::MIB;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    pub table: String,
    pub ok: bool,
    pub segments: u64,
    pub rows: u64,
    pub bytes: u64,
    pub problems: Vec<Problem>,
    /// Losses that are known, and that no object can mend.
    pub gaps: Vec<Gap>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    pub message: String,
    pub uri: Option<String>,
    pub partition: Option<i32>,
    pub first_offset: Option<i64>,
    pub last_offset: Option<i64>,
}

impl ArchiveTable {
    /// None if there is no such table. `progress` is given the bytes of each segment as it is done.
    pub async fn verify(&self, progress: &(dyn Fn(u64) + Sync)) -> Result<Option<Verification>> {
        let mut found = self.verify_records(progress).await?;
        if let Some(report) = found.as_mut().filter(|report| report.ok) {
            let fault = damage(self.check_published().await)?;
            report.ok = fault.is_none();
            report.problems.extend(fault.map(|message| Problem {
                message,
                ..Problem::default()
            }));
        }
        Ok(found)
    }

    /// All but the Iceberg metadata.
    pub(super) async fn verify_records(
        &self,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<Option<Verification>> {
        let mut report = Verification {
            table: self.name.clone(),
            ..Verification::default()
        };
        let checked = match self.checked_head().await {
            Ok(Some(head)) => self.verify_from(&head, &mut report, progress).await,
            Ok(None) => return Ok(None),
            Err(error) => Err(error),
        };
        report
            .problems
            .extend(damage(checked)?.map(|message| Problem {
                message,
                ..Problem::default()
            }));
        report.ok = report.problems.is_empty();
        Ok(Some(report))
    }

    async fn verify_from(
        &self,
        head: &Arc<Head>,
        report: &mut Verification,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<()> {
        let segments = self.all_segments(head).await?;
        let mut checks = stream::iter(&segments)
            .map(|live| self.verify_segment(live))
            .buffered(4);
        // A segment that was merged during the listing may reach past the ends in `head`.
        let newest = &*self.existing_head().await?;
        let mut previous: Option<&LiveSegment> = None;
        for live in &segments {
            let checked = checks
                .next()
                .await
                .unwrap_or(Ok(()))
                .and_then(|()| check_place(newest, live, previous));
            let summary = &live.segment.summary;
            report
                .problems
                .extend(damage(checked)?.map(|message| Problem {
                    message,
                    uri: Some(self.segment_uri(live)),
                    partition: Some(live.segment.partition),
                    first_offset: Some(summary.first_offset),
                    last_offset: Some(summary.last_offset),
                }));
            report.segments += 1;
            report.rows += summary.rows;
            report.bytes += summary.bytes;
            progress(summary.bytes);
            previous = Some(live);
        }
        let gaps = self.items(head, |head| &head.gaps, 0..u64::MAX).await?;
        // Users count generations from 1.
        report.gaps = gaps
            .into_iter()
            .map(|Numbered { item: gap, .. }| Gap {
                generation: gap.generation + 1,
                ..gap
            })
            .collect();
        self.walk(head, |head| &head.ledger, 0..u64::MAX, |_, _, _| ())
            .await?;
        self.walk(head, |head| &head.loaded_files, 0..u64::MAX, |_, _, _| ())
            .await?;
        self.walk(head, |head| &head.schemas, 0..u64::MAX, |_, _, _| ())
            .await?;
        self.kept_objects(head).await?;
        for generation in 0..head.generations.len() {
            self.group_offsets(head, generation).await?;
            self.saved_registry(head, &head.generations[generation])
                .await?;
        }
        if let Some(identity) = &head.identity
            && let Err(error) = self.pages.read::<Identity>(&identity.page).await
        {
            self.newer_than(head, error).await?;
        }

        self.check_not_behind().await?;
        if head.was_put_back {
            return Err(self.older_head());
        }
        // The listing is of one moment only if nothing was committed meanwhile.
        if (report.segments, report.rows) != (head.segment_count(), head.rows)
            && self.existing_head().await?.commit == head.commit
        {
            return Err(failure!(
                Damaged,
                "HEAD counts {} rows in {} segments, and lists {} in {}",
                head.rows,
                head.segment_count(),
                report.rows,
                report.segments
            ));
        }
        Ok(())
    }

    async fn verify_segment(&self, listed: &LiveSegment) -> Result<()> {
        let mut next = Some(listed.clone());
        while let Some(live) = next {
            next = match self.check_object(&live).await {
                Ok(()) => None,
                Err(error) => self.successor(&live, error).await?,
            };
        }
        Ok(())
    }

    async fn check_object(&self, live: &LiveSegment) -> Result<()> {
        const PIECE: u64 = 8 * MIB;
        let key = self.key(SEGMENTS, &live.segment.object);
        let summary = &live.segment.summary;
        let (mut crc, mut length) = (crc32fast::Hasher::new(), 0);
        for start in (0..summary.bytes).step_by(PIECE as usize) {
            // The last piece asks for one byte more, to notice an object that has grown.
            let end = if start + PIECE < summary.bytes {
                start + PIECE
            } else {
                summary.bytes + 1
            };
            let bytes = self.store().get_range(&key, start..end).await?;
            crc.update(&bytes);
            length += bytes.len() as u64;
        }
        let uri = self.segment_uri(live);
        if (crc.finalize(), length) != (summary.crc, summary.bytes) {
            return Err(failure!(
                Damaged,
                "{uri} is corrupt: it fails its CRC check ({length} of {} bytes)",
                summary.bytes
            ));
        }
        let reader = self.open(live).await?;
        let leaves = crate::segment::envelope_leaves([], &Default::default());
        let (mut rows, mut last) = (0, summary.first_offset - 1);
        let mut groups = reader.read(&reader.all_groups(), &leaves);
        while let Some((_, group)) = groups.try_next().await? {
            for record in group.records()? {
                rows += u64::from(record.offset > last);
                last = record.offset;
            }
        }
        if (rows, last) != (summary.rows, summary.last_offset) {
            return Err(failure!(
                Damaged,
                "{uri} does not hold the offsets that the manifest gives it"
            ));
        }
        Ok(())
    }
}

fn check_place(head: &Head, live: &LiveSegment, previous: Option<&LiveSegment>) -> Result<()> {
    let segment = &live.segment;
    let same_partition = previous.filter(|p| {
        (p.segment.generation, p.segment.partition) == (segment.generation, segment.partition)
    });
    if let Some(previous) =
        same_partition.filter(|p| p.segment.summary.last_offset >= segment.summary.first_offset)
    {
        return Err(failure!(
            Damaged,
            "{} overlap {}",
            live.describe(),
            previous.describe()
        ));
    }
    match head.partition(segment.generation, segment.partition) {
        Some(partition) if partition.next > segment.summary.last_offset => Ok(()),
        _ => Err(failure!(
            Damaged,
            "{} lie beyond the partition's end",
            live.describe()
        )),
    }
}

/// Damage is a finding. Any other error means that the check itself could not be done.
fn damage(checked: Result<()>) -> Result<Option<String>> {
    match checked {
        Err(Error {
            kind: ErrorKind::Damaged,
            message,
        }) => Ok(Some(message)),
        other => other.map(|()| None),
    }
}
