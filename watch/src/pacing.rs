//! Not trying the same thing too often.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, timeout};

/// Delays that double, with jitter, and start small again after a quiet spell.
pub struct Backoff {
    longest: Duration,
    delays: ExponentialBackoff,
    pub until: Instant,
}

impl Backoff {
    pub fn up_to(longest: Duration) -> Self {
        let delays = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(200))
            .with_max_delay(longest / 2);
        Self {
            longest,
            delays: delays.without_max_times().with_jitter().build(),
            until: Instant::now(),
        }
    }

    /// Adds the next delay, and says when it ends.
    pub fn extend(&mut self) -> Instant {
        if self.until.elapsed() > self.longest * 2 {
            *self = Self::up_to(self.longest);
        }
        self.until = Instant::now() + self.delays.next().unwrap_or(self.longest);
        self.until
    }

    pub fn is_waiting(&self) -> bool {
        Instant::now() < self.until
    }
}

/// Waits for one of `turns`, which lasts until the result is dropped, or for `longest`. A task of
/// its own keeps it, so a holder that hangs or is not polled delays the others no longer than that.
pub(crate) async fn turn(turns: &'static Semaphore, longest: Duration) -> impl Send + Sync + use<> {
    let (grant, granted) = oneshot::channel();
    tokio::spawn(async move {
        let _turn = turns.acquire().await;
        let (end, ended) = oneshot::channel::<()>();
        drop(grant.send(end));
        drop(timeout(longest, ended).await);
    });
    granted.await
}

#[cfg(test)]
mod tests {
    use super::*;

    const AGES: Duration = Duration::from_secs(3600);
    const PATIENCE: Duration = Duration::from_secs(60);

    #[tokio::test]
    async fn a_turn_ends_when_it_is_dropped_or_overstayed() {
        static ONE: Semaphore = Semaphore::const_new(1);
        let first = turn(&ONE, AGES).await;
        assert_eq!(ONE.available_permits(), 0);
        drop(first);

        let hung = timeout(PATIENCE, turn(&ONE, Duration::from_millis(1))).await;
        assert!(hung.is_ok());
        assert!(timeout(PATIENCE, turn(&ONE, AGES)).await.is_ok());
    }
}
