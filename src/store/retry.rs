//! The one policy for a request that a remote store fails for now.
//!
//! It is tried again after a jittered pause, and fewer requests go at once until the store answers again. That ends
//! when the store has answered nothing for a while, or this request has gone on for too long.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use crate::error::{Error, ErrorKind, Result};
use crate::support::clock::Backoff;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_REQUEST: Duration = Duration::from_secs(120);
const LONGEST_SILENCE: Duration = Duration::from_secs(20);
/// A store that has never answered is more likely a wrong address.
const FIRST_SILENCE: Duration = Duration::from_secs(5);
const AT_ONCE: std::ops::RangeInclusive<f64> = 4.0..=256.0;
/// Requests that were sent together fail together, and count as one sign.
const BETWEEN_CUTS: Duration = Duration::from_millis(250);

/// What all the stores of this process have had to try again.
#[derive(Clone, Default)]
pub struct Retries {
    pub count: u64,
    pub latest: Option<(Instant, Error)>,
}

static RETRIES: Mutex<Retries> = Mutex::new(Retries {
    count: 0,
    latest: None,
});

pub fn retries() -> Retries {
    lock(&RETRIES).clone()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Retrier {
    state: Mutex<State>,
    freed: Notify,
}

struct State {
    limit: f64,
    in_flight: usize,
    changed_at: Instant,
    has_answered: bool,
    silent_since: Option<Instant>,
}

struct Slot<'a>(&'a Retrier);

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        lock(&self.0.state).in_flight -= 1;
        self.0.freed.notify_waiters();
    }
}

impl Default for Retrier {
    fn default() -> Retrier {
        let state = State {
            limit: *AT_ONCE.end(),
            in_flight: 0,
            changed_at: Instant::now(),
            has_answered: false,
            silent_since: None,
        };
        Retrier {
            state: Mutex::new(state),
            freed: Notify::new(),
        }
    }
}

impl Retrier {
    /// `request` must be one that can be repeated.
    pub async fn run<T, F: Future<Output = Result<T>>>(
        &self,
        request: impl Fn() -> F,
    ) -> Result<T> {
        let (began, mut backoff) = (Instant::now(), Backoff::new(FIRST_PAUSE, LONGEST_PAUSE));
        loop {
            let slot = self.slot().await;
            let error = match request().await {
                Err(error) if error.is(ErrorKind::StorageUnavailable) => error,
                answer => {
                    lock(&self.state).note_answer();
                    return answer;
                }
            };
            let has_hope = lock(&self.state).note_failure();
            drop(slot);
            if !has_hope || began.elapsed() > LONGEST_REQUEST {
                return Err(error);
            }
            tracing::debug!("trying again: {error}");
            {
                let mut retries = lock(&RETRIES);
                (retries.count, retries.latest) =
                    (retries.count + 1, Some((Instant::now(), error)));
            }
            backoff.wait().await;
        }
    }

    async fn slot(&self) -> Slot<'_> {
        let mut is_stuck = false;
        loop {
            let freed = self.freed.notified();
            {
                let mut state = lock(&self.state);
                if is_stuck || (state.in_flight as f64) < state.limit {
                    state.in_flight += 1;
                    return Slot(self);
                }
            }
            // Whoever holds the slots may be a read-ahead that waits for this very request.
            is_stuck = tokio::time::timeout(LONGEST_PAUSE, freed).await.is_err();
        }
    }
}

impl State {
    fn note_answer(&mut self) {
        (self.has_answered, self.silent_since) = (true, None);
        // A limit that is not reached has not been tried.
        if self.in_flight as f64 + 1.0 >= self.limit && self.changed_at.elapsed() > 2 * BETWEEN_CUTS
        {
            (self.limit, self.changed_at) =
                ((self.limit * 1.25).min(*AT_ONCE.end()), Instant::now());
        }
    }

    /// Gives whether trying again may still help.
    fn note_failure(&mut self) -> bool {
        if self.changed_at.elapsed() > BETWEEN_CUTS {
            (self.limit, self.changed_at) = (
                (self.limit.min(self.in_flight as f64) * 0.75).max(*AT_ONCE.start()),
                Instant::now(),
            );
        }
        self.silent_since.get_or_insert_with(Instant::now).elapsed()
            < if self.has_answered {
                LONGEST_SILENCE
            } else {
                FIRST_SILENCE
            }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures::future::join_all;

    use super::*;
    use crate::error::failure;

    #[tokio::test(start_paused = true)]
    async fn a_store_that_takes_eight_at_once_gets_every_request_and_soon_no_more_than_it_takes() {
        let (retrier, open, refused) = (Retrier::default(), Cell::new(0), Cell::new(0));
        let request = || async {
            open.set(open.get() + 1);
            let is_taken = open.get() <= 8;
            tokio::time::sleep(Duration::from_millis(20)).await;
            open.set(open.get() - 1);
            refused.set(refused.get() + u32::from(!is_taken));
            is_taken
                .then_some(())
                .ok_or_else(|| failure!(StorageUnavailable, "SlowDown"))
        };
        let client = || async {
            for _ in 0..100 {
                retrier.run(request).await.unwrap();
            }
        };
        join_all((0..64).map(|_| client())).await;
        assert!(lock(&retrier.state).limit < 16.0);
        assert!(refused.get() < 6400, "{} refusals", refused.get());
    }

    #[tokio::test(start_paused = true)]
    async fn requests_that_nobody_polls_hold_no_other_up() {
        let retrier = Retrier::default();
        lock(&retrier.state).limit = 1.0;
        let mut ahead = Box::pin(retrier.run(std::future::pending::<Result<()>>));
        assert!(futures::poll!(&mut ahead).is_pending());
        assert_eq!(retrier.run(|| async { Ok(7) }).await.unwrap(), 7);
    }

    #[tokio::test(start_paused = true)]
    async fn silence_ends_it_and_a_refusal_is_not_tried_again() {
        let (retrier, tries, began) = (Retrier::default(), Cell::new(0), Instant::now());
        let fail = async |kind| {
            tries.set(tries.get() + 1);
            Err::<(), _>(Error::new(kind, "no"))
        };
        retrier
            .run(|| fail(ErrorKind::StorageRefused))
            .await
            .unwrap_err();
        assert_eq!(tries.get(), 1);
        retrier
            .run(|| fail(ErrorKind::StorageUnavailable))
            .await
            .unwrap_err();
        assert!((LONGEST_SILENCE..=LONGEST_SILENCE + LONGEST_PAUSE).contains(&began.elapsed()));
    }
}
