//! Each Backup's recent lag, throughput and size, for the page's plots. It is in memory, so it starts when the replica does.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::api::BackupProgress;
use crate::operator::Cache;

const INTERVAL: Duration = Duration::from_secs(5);
const POINTS: usize = 360;

/// Each part is None while nobody knows it.
#[derive(Clone)]
pub struct Point {
    pub flow: Option<Flow>,
    pub size: Option<Size>,
    read: Option<Read>,
}

/// The counters that the next point's rates start from.
#[derive(Clone, Copy)]
struct Read {
    time: i64,
    records: u64,
    bytes: u64,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Flow {
    time: i64,
    lag: u64,
    records_per_second: f64,
    bytes_per_second: f64,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Size {
    time: i64,
    stored_bytes: u64,
    small_segments: Option<u64>,
}

/// By the Backup's uid.
#[derive(Default)]
pub struct History(Mutex<HashMap<String, VecDeque<Point>>>);

impl History {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, VecDeque<Point>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn of(&self, uid: &str) -> VecDeque<Point> {
        self.lock().get(uid).cloned().unwrap_or_default()
    }

    pub async fn follow(&self, cache: &Cache) {
        loop {
            self.sample(cache);
            tokio::time::sleep(INTERVAL).await;
        }
    }

    fn sample(&self, cache: &Cache) {
        let (mut all, time) = (self.lock(), crate::support::clock::now_millis());
        let mut earlier = std::mem::take(&mut *all);
        for (_, backup) in cache.objects().filter(|(kind, _)| *kind == "Backup") {
            let uid = backup.uid().unwrap_or_default();
            let mut points = earlier.remove(&uid).unwrap_or_default();
            let progress = BackupProgress::deserialize(&backup.data["status"]).unwrap_or_default();
            points.push_back(Point::after(points.back(), time, &progress));
            points.drain(..points.len().saturating_sub(POINTS));
            all.insert(uid, points);
        }
    }
}

impl Point {
    fn after(previous: Option<&Point>, time: i64, progress: &BackupProgress) -> Point {
        let read = Read {
            time,
            records: progress.records_read,
            bytes: progress.bytes_read,
        };
        let flow = |(lag, then): (u64, Read)| {
            let seconds = (time - then.time).max(1) as f64 / 1000.0;
            // A pod that starts again counts from zero.
            let rate = |now: u64, then: u64| now.saturating_sub(then) as f64 / seconds;
            Flow {
                time,
                lag,
                records_per_second: rate(read.records, then.records),
                bytes_per_second: rate(read.bytes, then.bytes),
            }
        };
        let earlier = previous.and_then(|point| point.read);
        Point {
            flow: progress.lag.zip(earlier).map(flow),
            read: progress.lag.is_some().then_some(read),
            size: (progress.topics > 0).then_some(Size {
                time,
                stored_bytes: progress.bytes,
                small_segments: progress.small_segments,
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_needs_two_samples_and_survives_a_restart() {
        let read = |records_read| BackupProgress {
            records_read,
            lag: Some(0),
            ..BackupProgress::default()
        };
        let first = Point::after(None, 1000, &read(500));
        let second = Point::after(Some(&first), 6000, &read(600));
        let restarted = Point::after(Some(&second), 11_000, &read(10));
        let paused = Point::after(Some(&restarted), 16_000, &BackupProgress::default());
        assert_eq!(
            [first, second, restarted, paused].map(|point| Some(point.flow?.records_per_second)),
            [None, Some(20.0), Some(0.0), None]
        );
    }
}
