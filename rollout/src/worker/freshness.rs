//! Whether the view of the pods is known to be fresh.
//!
//! Only a list that began after a plan asked for it counts. It shows the pods as they were when it
//! began, and serves the one pass that follows it.

use std::time::Duration;

/// How old a list may be, from its start, when that pass comes.
const OLDEST: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Freshness {
    asked_at: Option<Duration>,
    /// How long the last list took, if that was too long and this one repeats it. A fleet so large
    /// that every list takes as long must still be released.
    slow_list: Duration,
}

impl Freshness {
    pub fn holds(&self, now: Duration) -> bool {
        self.asked_at
            .is_some_and(|asked| now <= asked + OLDEST.max(self.slow_list * 2))
    }

    /// A plan was made, and says whether it needs a list.
    pub fn planned(&mut self, asks: bool, now: Duration) {
        let repeated = self.asked_at.filter(|_| asks);
        self.slow_list = repeated.map_or(Duration::ZERO, |asked| now.saturating_sub(asked));
        self.asked_at = asks.then_some(now);
    }
}
