//! When to store a status that differs from the stored one only in its counts and wording.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tranche_api::Status;

/// A deferred status is stored once its updated counts and message have not changed for this long, so that
/// a release that has stopped soon says why.
const STANDSTILL: Duration = Duration::from_secs(1);
/// A deferred status that keeps changing is stored this often.
const STALEST: Duration = Duration::from_secs(4);
/// All Rollouts share one write of a deferred status in each `INTERVAL`, and may save up `SAVED_UP` unused writes.
const INTERVAL: Duration = Duration::from_millis(500);
const SAVED_UP: u32 = 10;
const ASK_AGAIN: Duration = Duration::from_secs(3);
/// A status that has waited this long is stored whatever the rate limiter says.
const STALEST_AMONG_MANY: Duration = Duration::from_secs(30);

/// Limits the writes of deferred statuses across all Rollouts. It holds the uptime at which the writes
/// granted so far will have been paid for, at one `INTERVAL` each.
#[derive(Default)]
pub struct RateLimiter(Mutex<Option<Duration>>);

impl RateLimiter {
    /// Whether one more write may be made now.
    pub fn take(&self, now: Duration) -> bool {
        let mut used = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let next = used.map_or(now, |used| used.max(now)) + INTERVAL;
        let granted = next <= now + INTERVAL * SAVED_UP;
        if granted {
            *used = Some(next);
        }
        granted
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Due {
    Now(Box<Status>),
    At(Duration),
    Never,
}

/// The status that one worker has planned but not yet stored. It is reset whenever a status is stored.
#[derive(Default)]
pub(super) struct DeferredStatus(Option<Box<Unstored>>);

struct Unstored {
    since: Duration,
    changed: Duration,
    status: Status,
}

impl DeferredStatus {
    pub fn status(&self) -> Option<&Status> {
        Some(&self.0.as_ref()?.status)
    }

    /// Keeps the status after a failed write, and restarts its wait. Returns when to try again.
    pub fn postpone(&mut self, now: Duration) -> Duration {
        if let Some(unstored) = &mut self.0 {
            (unstored.since, unstored.changed) = (now, now);
        }
        now + STANDSTILL
    }

    /// When `planned` has to be stored.
    pub fn due(
        &mut self,
        stored: &Status,
        planned: Status,
        limiter: &RateLimiter,
        now: Duration,
    ) -> Due {
        if *stored == planned {
            self.0 = None;
            return Due::Never;
        }
        if stored.decides_differently(&planned) {
            return Due::Now(planned.into());
        }
        let earlier = self.0.take();
        let since = earlier.as_ref().map_or(now, |earlier| earlier.since);
        let changed = earlier
            .filter(|earlier| shown(&earlier.status) == shown(&planned))
            .map_or(now, |earlier| earlier.changed);
        let (wanted, latest) = (
            (changed + STANDSTILL).min(since + STALEST),
            since + STALEST_AMONG_MANY,
        );
        let due = if now < wanted {
            Due::At(wanted)
        } else if now >= latest || limiter.take(now) {
            Due::Now(planned.clone().into())
        } else {
            Due::At(latest.min(now + ASK_AGAIN))
        };
        self.0 = Some(Box::new(Unstored {
            since,
            changed,
            status: planned,
        }));
        due
    }
}

fn shown(status: &Status) -> (usize, usize, &str) {
    (
        status.updated_replicas,
        status.updated_available_replicas,
        &status.message,
    )
}

#[cfg(test)]
mod tests {
    use tranche_api::Phase;

    use super::*;

    fn updated(updated_replicas: usize) -> Status {
        Status {
            updated_replicas,
            ..Status::default()
        }
    }

    /// The second at which each worker stores its status, if the counts of all `workers` change at time zero.
    fn stored_in(workers: usize) -> Vec<u64> {
        let (start, limiter) = (Duration::ZERO, RateLimiter::default());
        let mut queue: Vec<_> = (0..workers)
            .map(|_| (start, DeferredStatus::default()))
            .collect();
        let mut seconds = Vec::new();
        while !queue.is_empty() {
            let (now, mut deferred) = queue.remove(0);
            match deferred.due(&updated(0), updated(1), &limiter, now) {
                Due::At(later) => queue.push((later, deferred)),
                _ => seconds.push((now - start).as_secs()),
            }
        }
        seconds
    }

    #[test]
    fn a_few_releases_store_their_counts_within_a_second_and_many_within_thirty() {
        assert_eq!(stored_in(10), [1; 10]);
        let many = stored_in(200);
        assert_eq!(
            many.iter().filter(|second| **second <= 10).count(),
            10 + 2 * 9
        );
        assert_eq!(many.last(), Some(&30));
    }

    #[test]
    fn counts_that_keep_changing_are_stored_in_time_and_again_if_that_fails() {
        let (start, limiter, mut deferred) = (
            Duration::ZERO,
            RateLimiter::default(),
            DeferredStatus::default(),
        );
        let mut due = |tick: u16| {
            let now = start + Duration::from_millis(500) * tick.into();
            deferred.due(&updated(0), updated(usize::from(tick) + 1), &limiter, now)
        };
        let stored: Vec<_> = (0..10)
            .filter(|tick| matches!(due(*tick), Due::Now(_)))
            .collect();
        assert_eq!(stored, [8, 9]);
        let failed = start + STALEST * 2;
        let again = deferred.postpone(failed);
        assert_eq!(deferred.status(), Some(&updated(10)));
        assert_eq!(
            deferred.due(&updated(0), updated(10), &limiter, failed),
            Due::At(again)
        );
    }

    #[test]
    fn a_decision_never_waits_and_no_change_is_never_stored() {
        let (now, limiter) = (Duration::ZERO, RateLimiter::default());
        while limiter.take(now) {}
        let due = |planned| DeferredStatus::default().due(&updated(0), planned, &limiter, now);
        let paused = Status {
            phase: Some(Phase::Paused),
            ..updated(1)
        };
        assert_eq!(due(paused.clone()), Due::Now(paused.into()));
        assert_eq!(due(updated(0)), Due::Never);
    }
}
