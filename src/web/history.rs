//! Each Backup's recent lag and throughput, for the page's plots. It is in memory, so it starts when the replica does.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::api::BackupProgress;
use crate::operator::Cache;

const INTERVAL: Duration = Duration::from_secs(5);
const POINTS: usize = 360;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Point {
    time: i64,
    lag: u64,
    records_per_second: f64,
    bytes_per_second: f64,
    #[serde(skip)]
    totals: (u64, u64),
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
        let (mut all, time) = (self.lock(), crate::clock::now_millis());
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
        let totals = (progress.records_read, progress.bytes_read);
        let (then, before) = previous.map_or((0, totals), |point| (point.time, point.totals));
        // A pod that starts again counts from zero.
        let rate = |now: u64, before: u64| now.saturating_sub(before) as f64 * 1000.0 / (time - then).max(1) as f64;
        let (records_per_second, bytes_per_second) = (rate(totals.0, before.0), rate(totals.1, before.1));
        Point { time, lag: progress.lag, records_per_second, bytes_per_second, totals }
    }
}
