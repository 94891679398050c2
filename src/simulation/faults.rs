//! What goes wrong, and to which pod. Every choice comes from the thread's seeded generator.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::support::clock::now_millis;

pub const LONGEST_FREEZE: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Fault {
    Crash,
    Freeze,
    /// 503, and nothing is applied.
    Refusal,
    /// Applied, and reported as failed.
    LostReply,
    /// Reported as failed, and applied later.
    LateWrite,
    /// The pod's next requests all fail.
    Outage,
    /// 409: a swap is not applied.
    Conflict,
    /// 412: a swap is applied, and its retry loses to it.
    LostToItself,
    KafkaError,
}

/// All that happened under one seed.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// Scales every fault's chance. 0 once the storm is over.
    severity: f64,
    digest: DefaultHasher,
    pub requests: u64,
    pub faults: BTreeMap<Fault, u64>,
}

thread_local! {
    pub static HISTORY: RefCell<History> = RefCell::default();
}

impl History {
    /// Equal only if every request came at the same time and in the same order.
    pub fn digest(&self) -> u64 {
        self.digest.finish()
    }
}

pub fn set_severity(severity: f64) {
    HISTORY.with_borrow_mut(|history| history.severity = severity);
}

pub fn strikes(fault: Fault, chance: f64) -> bool {
    let struck = HISTORY.with_borrow(|history| fastrand::f64() < chance * history.severity);
    if struck {
        tracing::trace!(time = now_millis(), "{fault:?}");
        HISTORY.with_borrow_mut(|history| *history.faults.entry(fault).or_default() += 1);
    }
    struck
}

pub fn up_to(longest: Duration) -> Duration {
    Duration::from_millis(fastrand::u64(..=longest.as_millis() as u64))
}

/// One run of one actor.
pub struct Pod {
    pub name: &'static str,
    pub crashed: CancellationToken,
    /// It has hung for so long that another takes its place, and it may yet wake.
    pub given_up: CancellationToken,
    frozen_until: Mutex<Instant>,
    cut_off_until: Mutex<Instant>,
}

impl Pod {
    pub fn new(name: &'static str) -> Arc<Pod> {
        let crashed = CancellationToken::new();
        let given_up = CancellationToken::new();
        let now = Instant::now();
        Arc::new(Pod {
            name,
            crashed,
            given_up,
            frozen_until: now.into(),
            cut_off_until: now.into(),
        })
    }

    pub fn note(&self, request: &str, key: &str) {
        tracing::trace!(time = now_millis(), pod = ?std::ptr::from_ref(self), "{} {request} {key}", self.name);
        HISTORY.with_borrow_mut(|history| {
            (now_millis(), self.name, request, key).hash(&mut history.digest);
            history.requests += 1;
        });
    }

    /// One way across the network, on which the pod may die or hang.
    pub async fn travel(&self, chance_of_freezing: f64) {
        if strikes(Fault::Crash, 0.002) {
            self.crashed.cancel();
            std::future::pending::<()>().await;
        }
        if strikes(Fault::Freeze, chance_of_freezing) {
            *self.frozen_until.lock().unwrap() = Instant::now() + up_to(LONGEST_FREEZE);
            if fastrand::u8(..4) > 0 {
                self.given_up.cancel();
            }
        }
        sleep(up_to(Duration::from_millis(if fastrand::u8(..30) == 0 {
            120
        } else {
            6
        })))
        .await;
        let thaw = *self.frozen_until.lock().unwrap();
        if thaw > Instant::now() {
            sleep_until(thaw).await;
        }
    }

    pub fn is_cut_off(&self) -> bool {
        *self.cut_off_until.lock().unwrap() > Instant::now()
    }

    pub fn maybe_cut_off(&self) {
        if strikes(Fault::Outage, 0.3) {
            *self.cut_off_until.lock().unwrap() =
                Instant::now() + up_to(Duration::from_millis(1200));
        }
    }
}
