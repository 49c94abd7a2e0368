//! A monotonic clock, and a limit on how many requests run at once.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, timeout};

/// How long one request may keep others waiting for a turn. A slower request keeps running, but frees its turn.
pub const LONGEST_TURN: Duration = Duration::from_secs(5);

/// The time since the first call of this function. Changes to the wall clock do not affect it.
pub fn uptime() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

/// Waits for a permit from `turns`, and holds it until the result is dropped or `longest` has passed. A separate task
/// holds the permit, so a caller that hangs or is not polled delays the others by at most `longest`.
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
