//! Wall-clock time, and waiting between tries.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

#[cfg(test)]
thread_local! {
    /// Set by the simulation: when it began, by tokio's clock and in epoch milliseconds.
    pub static SIMULATED: std::cell::Cell<Option<(tokio::time::Instant, i64)>> = const { std::cell::Cell::new(None) };
}

pub fn now_millis() -> i64 {
    #[cfg(test)]
    if let Some((began, millis)) = SIMULATED.get() {
        return millis + began.elapsed().as_millis() as i64;
    }
    jiff::Timestamp::now().as_millisecond()
}

/// Epoch milliseconds as RFC 3339, to the second.
pub fn format_millis(millis: i64) -> String {
    jiff::Timestamp::from_second(millis.div_euclid(1000))
        .map_or_else(|_| millis.to_string(), |time| time.to_string())
}

/// How long a thread may keep trying.
pub struct Patience(std::time::Instant);

impl Patience {
    pub fn of(limit: Duration) -> Patience {
        // No simulated time passes while the one thread blocks, so nothing could change.
        #[cfg(test)]
        let limit = SIMULATED.get().map_or(limit, |_| Duration::ZERO);
        Patience(std::time::Instant::now() + limit)
    }

    pub fn has_run_out(&self) -> bool {
        std::time::Instant::now() >= self.0
    }
}

/// Pauses that double up to a limit. Jitter keeps competing writers from colliding in step.
pub struct Backoff(ExponentialBackoff);

impl Backoff {
    pub fn new(first: Duration, longest: Duration) -> Backoff {
        // The jitter adds up to as much again.
        let pauses = ExponentialBuilder::new()
            .with_min_delay(first / 2)
            .with_max_delay(longest / 2);
        Backoff(pauses.with_jitter().without_max_times().build())
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.0.next().unwrap_or_default()).await;
    }
}
