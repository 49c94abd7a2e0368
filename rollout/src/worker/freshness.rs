//! Whether the view of the pods is known to be fresh.
//!
//! Only a list that began after a plan asked for it counts: it shows the pods as they were at some
//! time when the gate was otherwise open. It serves the one pass that follows it.

use std::time::Duration;

/// A pass that comes later than this after the list relies on the watch again.
const LASTS: Duration = Duration::from_secs(10);

pub(super) enum Freshness {
    Unknown,
    Listing,
    ListedAt(Duration),
}

impl Freshness {
    pub fn note(&mut self, listed: bool, now: Duration) {
        if listed && matches!(self, Self::Listing) {
            *self = Self::ListedAt(now);
        }
    }

    pub fn holds(&self, now: Duration) -> bool {
        matches!(self, Self::ListedAt(listed) if now <= *listed + LASTS)
    }
}
