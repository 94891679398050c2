//! Uploading a segment so that a writer that pauses cannot land an erased record later.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::future::join_all;

use super::entry::LiveSegment;
use super::head::Head;
use super::marker::{Marker, Uploads};
use super::names::{self, SEGMENTS, SegmentLabel, UPLOADS, file_name};
use super::table::ArchiveTable;
use crate::error::{ErrorKind, Result, failure};
use crate::segment::{BuiltSegment, SegmentSummary};
use crate::store::Entry;
use crate::support::clock::Backoff;

const TRIES: u32 = 8;

/// What must still be true for the records in an upload to be ones that no purge has erased.
#[derive(Clone, Copy)]
pub enum Precondition<'a> {
    /// No other pod has archived these offsets, or can.
    Appends {
        generation: usize,
        partition: i32,
        epoch: u64,
        from: i64,
        /// Where the partition's last segment ends.
        after: i64,
    },
    /// No file has been loaded or moved since the loader compared its directory with the table. So its file is not one
    /// that the table has under another name, and a purge has erased from.
    Loads { from: i64, next_file_id: u64 },
    /// The segments that it was made from, of which there is at least one, are still live.
    Replaces(&'a [LiveSegment]),
}

pub struct Upload<'a> {
    pub built: &'a BuiltSegment,
    pub precondition: Precondition<'a>,
}

#[derive(Clone, Debug)]
pub struct UploadedSegment {
    pub object: String,
    pub summary: SegmentSummary,
    pub sweep_number: u64,
    pub marker: Arc<Marker>,
}

impl UploadedSegment {
    /// One that a listing shows, and no head names.
    pub(super) fn found(entry: &Entry, summary: SegmentSummary) -> UploadedSegment {
        let object = file_name(&entry.key).to_owned();
        UploadedSegment {
            marker: Marker::of([object.clone()].into()).into(),
            object,
            summary,
            sweep_number: 0,
        }
    }
}

impl Precondition<'_> {
    fn label(&self, first_offset: i64) -> SegmentLabel {
        let (generation, partition, after) = match *self {
            Precondition::Appends {
                generation,
                partition,
                after,
                ..
            } => (generation, partition, after),
            Precondition::Loads { .. } => (0, 0, first_offset),
            Precondition::Replaces(read) => {
                let segment = &read[0].segment;
                let after =
                    SegmentLabel::parse(&segment.object).map_or(first_offset, |old| old.after);
                (segment.generation, segment.partition, after)
            }
        };
        SegmentLabel {
            generation,
            partition,
            first_offset,
            after,
        }
    }
}

impl ArchiveTable {
    /// Gives None, having sent no record, if the precondition no longer holds.
    pub(super) async fn upload(
        &self,
        built: &BuiltSegment,
        precondition: Precondition<'_>,
    ) -> Result<Option<UploadedSegment>> {
        let uploaded = self
            .upload_together(&[Upload {
                built,
                precondition,
            }])
            .await?;
        Ok(uploaded.and_then(|mut all| all.pop()))
    }

    /// Likewise for segments of different offsets, under one marker. They succeed or fail as one.
    pub(super) async fn upload_together(
        &self,
        uploads: &[Upload<'_>],
    ) -> Result<Option<Vec<UploadedSegment>>> {
        self.check_store().await?;
        let mut backoff = Backoff::new(Duration::from_millis(10), Duration::from_secs(2));
        for _ in 0..TRIES {
            match self.try_uploads(uploads).await {
                Err(error) if error.is(ErrorKind::NotFound) => backoff.wait().await,
                sent => return sent,
            }
        }
        Err(failure!(
            StorageUnavailable,
            "an upload to {} was cancelled {TRIES} times",
            self.uri()
        ))
    }

    /// The order is what makes it safe. A purge commits, raises the sweep number, and then cancels every older
    /// upload that has a marker. Either this marker was there to be seen, or the read of `HEAD` after it sees the purge.
    async fn try_uploads(&self, uploads: &[Upload<'_>]) -> Result<Option<Vec<UploadedSegment>>> {
        let sweep_number = self.sweep_number.load(Ordering::Relaxed);
        let stamp = names::fresh_stamp(sweep_number);
        let objects = Vec::from_iter(uploads.iter().map(|upload| {
            let label = upload.precondition.label(upload.built.summary.first_offset);
            format!("{label}.{stamp}.parquet")
        }));
        let marker = Arc::new(Marker::of(objects.iter().cloned().collect()));
        let marker_key = self.key(UPLOADS, &marker.name);
        let keys = Vec::from_iter(objects.iter().map(|object| self.key(SEGMENTS, object)));
        let open = self.begin_all(&objects, &keys).await?;
        let cleared = async {
            self.store().put(&marker_key, Marker::encode(&open)).await?;
            self.clear(uploads, sweep_number).await
        };
        let cleared = cleared.await;
        if !matches!(cleared, Ok(true)) {
            if self.cancel_all(&open).await {
                self.discard(vec![marker_key]).await;
            }
            return cleared.map(|_| None);
        }
        let sends = (0..uploads.len()).map(|at| {
            self.store()
                .finish_upload(&keys[at], &open[&objects[at]], &uploads[at].built.body)
        });
        let sent = join_all(Vec::from_iter(sends)).await;
        if let Some(error) = sent.into_iter().find_map(Result::err) {
            // While an object may exist, the marker says that it is not committed. A sweep deletes both.
            self.cancel_all(&open).await;
            return Err(error);
        }
        let uploaded = |(upload, object): (&Upload, String)| UploadedSegment {
            object,
            summary: upload.built.summary.clone(),
            sweep_number,
            marker: marker.clone(),
        };
        Ok(Some(uploads.iter().zip(objects).map(uploaded).collect()))
    }

    async fn begin_all(&self, objects: &[String], keys: &[String]) -> Result<Uploads> {
        let begun = join_all(Vec::from_iter(
            keys.iter().map(|key| self.store().begin_upload(key)),
        ))
        .await;
        let (mut open, mut failure) = (Uploads::new(), None);
        for (object, id) in objects.iter().zip(begun) {
            match id {
                Ok(id) => drop(open.insert(object.clone(), id)),
                Err(error) => failure = Some(error),
            }
        }
        let Some(error) = failure else {
            return Ok(open);
        };
        self.cancel_all(&open).await;
        Err(error)
    }

    /// Gives whether none of them can finish any more.
    async fn cancel_all(&self, open: &Uploads) -> bool {
        for (object, id) in open {
            if self
                .store()
                .cancel_upload(&self.key(SEGMENTS, object), id)
                .await
                .is_err()
            {
                return false;
            }
        }
        true
    }

    /// Whether the bytes may be sent. NotFound if they need newer names.
    async fn clear(&self, uploads: &[Upload<'_>], sweep_number: u64) -> Result<bool> {
        let mut head = self.head_from_now().await?;
        for upload in uploads {
            loop {
                match self.holds(&upload.precondition, &head).await {
                    Ok(true) => break,
                    Ok(false) => return Ok(false),
                    Err(error) => head = self.newer_than(&head, error).await?,
                }
            }
        }
        if head.sweep_number != sweep_number {
            return Err(failure!(NotFound, "a sweep began"));
        }
        Ok(true)
    }

    async fn holds(&self, precondition: &Precondition<'_>, head: &Head) -> Result<bool> {
        Ok(match *precondition {
            Precondition::Appends {
                generation,
                partition,
                epoch,
                from,
                ..
            } => head
                .partition(generation, partition)
                .is_some_and(|now| now.epoch == epoch && now.next <= from),
            Precondition::Loads { from, next_file_id } => {
                head.loaded_files.next_id() == next_file_id
                    && head.partition(0, 0).is_some_and(|now| now.next <= from)
            }
            Precondition::Replaces(read) => {
                let ids = read.iter().map(|live| live.id).collect();
                let now = head.segments.load(&self.pages, &ids).await?;
                read.iter()
                    .all(|live| now.get(&live.id) == Some(&live.segment))
            }
        })
    }
}
