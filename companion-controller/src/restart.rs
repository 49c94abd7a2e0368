//! Keeps a panic in one Rollout's worker from ending that Rollout's releases, or any other's.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;
use tokio::time::sleep;
use tracing::error;
use tranche_client::pacing::uptime;
use tranche_planner::worker::Backoff;

/// Runs what `start` gives to its end, and starts it afresh, after a delay, each time that it panics.
pub async fn on_panic<F: Future<Output = ()>>(mut start: impl FnMut() -> F) {
    let mut backoff = Backoff::up_to(Duration::from_secs(60));
    while AssertUnwindSafe(start()).catch_unwind().await.is_err() {
        error!("the worker panicked, and starts again");
        sleep(backoff.extend(uptime())).await;
    }
}

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn a_worker_that_panics_is_started_again_until_it_ends_by_itself() {
        let mut starts = 0;
        super::on_panic(|| {
            starts += 1;
            async move { assert!(starts > 2, "a fault in the worker") }
        })
        .await;
        assert_eq!(starts, 3);
    }
}
