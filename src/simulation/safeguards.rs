//! Takes one safeguard away, to show that the simulation would notice its loss.
//!
//! The product has no switch for this. Instead the store hides from a check the one fact that it rests on.

use std::cell::Cell;
use std::sync::Mutex;

use bytes::Bytes;
use serde_json::Value as Json;

use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Safeguard {
    /// An append holds only if it starts at the partition's next offset.
    OffsetCheck,
    /// A replacement holds only if the segment that was read is still live.
    StillLive,
    /// A purge waits until the backup has committed all that Kafka held.
    PurgeTicket,
    /// An upload leaves a marker by which a sweep can cancel it.
    UploadMarker,
    /// A commit refuses an object that a sweep may have deleted.
    SweepNumber,
    /// A delete destroys versions, and does not merely hide them.
    VersionDeletion,
    /// A merge holds only if all its inputs are still live.
    MergeInputs,
    /// What is merged while a request is open gets a new id.
    MergedId,
    /// A purge scans what was merged behind its back before it sweeps.
    MergedScan,
    /// A reader that finds a segment gone goes on by offset.
    ByOffset,
}

/// The merge task's pods.
pub const MERGE: &str = "merge";

thread_local! {
    pub static REMOVED: Cell<Option<Safeguard>> = const { Cell::new(None) };
}

impl Safeguard {
    pub fn is_removed(self) -> bool {
        REMOVED.get() == Some(self)
    }
}

fn parse(head: &[u8]) -> Json {
    let (_, json) = str::from_utf8(head).unwrap().split_once('\n').unwrap();
    serde_json::from_str(json).unwrap()
}

fn edited(head: &[u8], edit: impl FnOnce(&mut Json)) -> Bytes {
    let mut parsed = parse(head);
    edit(&mut parsed);
    let version = str::from_utf8(head).unwrap().split(' ').nth(1).unwrap();
    let json = parsed.to_string();
    format!(
        "segmentry {version} {:08x}\n{json}",
        crc32fast::hash(json.as_bytes())
    )
    .into()
}

fn partitions(head: &mut Json) -> impl Iterator<Item = &mut Json> {
    head.pointer_mut("/generations/0/partitions")
        .and_then(Json::as_array_mut)
        .into_iter()
        .flatten()
}

/// What the store keeps of a `HEAD` that a pod writes.
pub fn stored_head(written: Bytes) -> Bytes {
    match REMOVED.get() {
        // Every ticket counts as answered as soon as it is raised.
        Some(Safeguard::PurgeTicket) => edited(&written, |head| {
            let ticket = head["ticket"].clone();
            partitions(head).for_each(|partition| partition["answered"] = ticket.clone());
        }),
        // A sweep believes that it has raised the number, and no writer learns of it.
        Some(Safeguard::SweepNumber) => edited(&written, |head| head["sweepGeneration"] = 0.into()),
        Some(Safeguard::MergedScan) => edited(&written, |head| head["mergedBelow"] = 0.into()),
        // No reader learns that anything was ever merged.
        Some(Safeguard::ByOffset) => edited(&written, |head| head["merges"] = 0.into()),
        _ => written,
    }
}

/// Keeps one pod from seeing what has changed in `HEAD`.
pub struct Blinkers(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    is_merge: bool,
    /// What it was not shown of the requests that are open.
    open_requests: Json,
    /// The last head that it was shown.
    head: Json,
    /// Whether its last write of `HEAD` ended in an error.
    in_doubt: bool,
    /// The entries of the segments that it has opened since, by id.
    opened: serde_json::Map<String, Json>,
}

impl Blinkers {
    pub fn new(pod: Option<&str>) -> Blinkers {
        Blinkers(Mutex::new(Seen {
            is_merge: pod == Some(MERGE),
            ..Seen::default()
        }))
    }

    /// Puts back what was hidden from the pod.
    pub fn written_head(&self, written: Bytes) -> Bytes {
        let hidden = self.0.lock().unwrap().open_requests.clone();
        if hidden.is_null() {
            written
        } else {
            edited(&written, |head| head["openRequests"] = hidden)
        }
    }

    pub fn shown_head(&self, stored: Bytes) -> Bytes {
        let seen = &mut *self.0.lock().unwrap();
        let sees_no_change = match REMOVED.get() {
            Some(Safeguard::MergedId) if seen.is_merge => {
                return edited(&stored, |head| {
                    seen.open_requests = std::mem::replace(&mut head["openRequests"], 0.into())
                });
            }
            Some(Safeguard::StillLive) if !seen.is_merge => true,
            Some(Safeguard::MergeInputs) if seen.is_merge => true,
            Some(Safeguard::OffsetCheck) => false,
            _ => return stored,
        };
        edited(&stored, |head| {
            if sees_no_change {
                // Whatever it has read looks unchanged.
                head["segments"]["recent"]
                    .as_object_mut()
                    .unwrap()
                    .extend(seen.opened.clone());
            } else if seen.in_doubt {
                // An append that landed unseen looks as if it had not.
                head["recent"] = Json::Array(Vec::new());
                for (now, before) in partitions(head).zip(partitions(&mut seen.head)) {
                    now["next"] = before["next"].clone();
                }
            }
            seen.head = head.clone();
        })
    }

    pub fn note_read(&self, key: &str) {
        let seen = &mut *self.0.lock().unwrap();
        let entries = seen.head["segments"]["recent"]
            .as_object()
            .into_iter()
            .flatten();
        let is_read = |entry: &Json| {
            entry["object"]
                .as_str()
                .is_some_and(|object| key.ends_with(object))
        };
        seen.opened.extend(
            entries
                .filter(|(_, entry)| is_read(entry))
                .map(|(id, entry)| (id.clone(), entry.clone())),
        );
    }

    pub fn note_swap(&self, outcome: &Result<Option<String>>) {
        let seen = &mut *self.0.lock().unwrap();
        seen.in_doubt = outcome.is_err();
        if matches!(outcome, Ok(Some(_))) {
            seen.opened.clear();
        }
    }
}
