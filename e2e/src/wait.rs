//! Waiting for a condition.

use std::time::{Duration, Instant};

/// Long enough for a busy two-core machine. Only a failing test waits it out.
const LONGEST_WAIT: Duration = Duration::from_secs(90);

/// Returns the first value that `look` finds. `PATIENCE_SECONDS` makes a failing test end sooner.
#[track_caller]
pub fn value<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    let patience = std::env::var("PATIENCE_SECONDS").map_or(LONGEST_WAIT, |seconds| {
        Duration::from_secs(seconds.parse().expect("a number in PATIENCE_SECONDS"))
    });
    within(patience, what, look)
}

#[track_caller]
pub(crate) fn within<T>(patience: Duration, what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        let waited = start.elapsed();
        assert!(waited < patience, "gave up waiting for {what}");
        std::thread::sleep(
            (waited / 5).clamp(Duration::from_millis(20), Duration::from_millis(200)),
        );
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    value(what, || holds().then_some(()));
}
