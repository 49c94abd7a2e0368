//! The process's own clock, and taking turns.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, timeout};

/// A list that takes longer than this goes on, but no longer keeps another waiting.
pub const LONGEST_TURN: Duration = Duration::from_secs(5);

/// The time since this was first asked. No change of the wall clock moves it.
pub fn uptime() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

/// Waits for one of `turns`, which lasts until the result is dropped, or for `longest`. A task of
/// its own keeps it, so a holder that hangs or is not polled delays the others no longer than that.
pub async fn turn(turns: &'static Semaphore, longest: Duration) -> impl Send + Sync + use<> {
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
    const TEST_TIMEOUT: Duration = Duration::from_secs(60);

    #[tokio::test]
    async fn a_turn_ends_when_it_is_dropped_or_overstayed() {
        static ONE: Semaphore = Semaphore::const_new(1);
        let first = turn(&ONE, AGES).await;
        assert_eq!(ONE.available_permits(), 0);
        drop(first);

        let hung = timeout(TEST_TIMEOUT, turn(&ONE, Duration::from_millis(1))).await;
        assert!(hung.is_ok());
        assert!(timeout(TEST_TIMEOUT, turn(&ONE, AGES)).await.is_ok());
    }
}
