//! The shape of every story: a storm in which everything runs at once, and a calm in which it must all finish.

use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::actors::{Actor, BACKUP, Restart, World};
use super::faults::{LONGEST_FREEZE, set_severity};
use crate::archive::IcebergSettings;
use crate::engine::Share;
use crate::error::{Result, failure};

const STORM_MILLIS: std::ops::Range<u64> = 2500..7000;
/// A Backup that gave way to a copy of itself may take 5 minutes to find that dead.
const LONGEST_CALM: Duration = Duration::from_secs(400);
const EDITION_LIFE: Duration = Duration::from_millis(2000);

pub struct Storm {
    world: World,
    pub began: Instant,
    pub length: Duration,
    /// These go on into the calm.
    pub essential: JoinSet<()>,
    pub background: JoinSet<()>,
}

pub fn some_iceberg() -> Option<IcebergSettings> {
    fastrand::bool().then(|| IcebergSettings {
        interval: 1000,
        keep_replaced_for: [0, 1500, 60_000][fastrand::usize(..3)],
    })
}

pub async fn in_time(checks: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::time::timeout(LONGEST_CALM, checks)
        .await
        .map_err(|_| failure!(Environment, "the checks never finished"))?
}

impl Storm {
    pub fn begin(world: &World) -> Storm {
        set_severity([0.3, 1.0, 1.0, 2.5][fastrand::usize(..4)]);
        Storm {
            world: world.clone(),
            began: Instant::now(),
            length: Duration::from_millis(fastrand::u64(STORM_MILLIS)),
            essential: JoinSet::new(),
            background: JoinSet::new(),
        }
    }

    /// Runs it again and again, with rests of up to this many milliseconds, until the storm ends.
    pub fn repeat<F>(
        &mut self,
        world: &World,
        name: &'static str,
        rest: u64,
        work: impl Fn(Actor) -> F + Send + 'static,
    ) where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.background
            .spawn(world.clone().supervise(name, Restart::Always(rest), work));
    }

    pub fn start_backup(&mut self) {
        let workers = fastrand::u32(1..=2);
        let timeout =
            (fastrand::u8(..4) > 0).then(|| Duration::from_millis(fastrand::u64(500..2000)));
        for index in 0..workers {
            let backup = move |actor: Actor| actor.backup(Share { index, of: workers }, timeout);
            self.essential.spawn(
                self.world
                    .clone()
                    .supervise(BACKUP, Restart::Always(0), backup),
            );
        }
    }

    pub fn start_purge(&mut self, task: usize) {
        let purge = move |actor: Actor| actor.purge(task);
        self.essential.spawn(self.world.clone().supervise(
            ["purge-0", "purge-1"][task],
            Restart::Always(2000),
            purge,
        ));
    }

    /// The table's columns and indexes keep changing.
    pub fn start_refresh(&mut self, world: &World) {
        let began = self.began;
        let edition = move || (began.elapsed().as_millis() / EDITION_LIFE.as_millis()) as i64;
        self.repeat(world, "refresh", 2000, move |actor| {
            actor.refresh(Some(edition()))
        });
    }

    pub fn start_publishers(&mut self, world: &World, count: usize) {
        for _ in (0..count).filter(|_| world.iceberg.is_some()) {
            self.repeat(world, "publisher", 1500, Actor::publish);
        }
    }

    /// Ends the faults, waits for the essential work, and ends every pod.
    pub async fn calm_down(mut self, is_finished: impl Fn() -> bool) -> Result<()> {
        let calm = Instant::now();
        set_severity(0.0);
        self.background.shutdown().await;
        while !is_finished() {
            if calm.elapsed() > LONGEST_CALM {
                return Err(failure!(Environment, "a purge or a restore never finished"));
            }
            sleep(Duration::from_millis(200)).await;
        }
        self.essential.shutdown().await;
        // Whoever hung gets to wake, and to try to do harm.
        sleep_until(calm + LONGEST_FREEZE).await;
        self.world.end.cancel();
        sleep(LONGEST_FREEZE).await;
        Ok(())
    }
}
