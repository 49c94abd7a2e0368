//! Whether the cached pods and revisions are known to be up to date.
//!
//! Only a list that began after a plan asked for it is proof. The list shows the objects as they were when
//! it began, and is good only for the one pass that follows it.
//!
//! A list of only names and versions is tried first, as it costs the API server little. That list is proof
//! once the watches have caught up with it. If they have not within 2 s, the whole objects are listed.

use std::time::Duration;

use super::caches::Caches;
use super::versions::Versions;

/// The longest time from the start of a list to the pass that relies on it.
const OLDEST: Duration = Duration::from_secs(10);
/// A watch that has not caught up with a list of versions in this time is assumed to have gone silent.
const CATCHING_UP: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Freshness {
    asked_at: Option<Duration>,
    unproven: Option<Unproven>,
    /// How long the last list took, if it was too old to use and is being repeated. The repeat may take
    /// twice as long, so that a fleet whose every list takes longer than `OLDEST` can still be released.
    slow_list: Duration,
}

enum Unproven {
    Unanswered,
    Listed {
        pods: Versions,
        revisions: Versions,
        until: Duration,
    },
}

/// What a fresh view still needs.
pub(super) enum Lacking {
    /// The watches must catch up with the list of versions, and have until this time to do so.
    Changes(Duration),
    WholeList,
}

impl Freshness {
    pub fn holds(&self, now: Duration) -> bool {
        let is_recent = |asked| now <= asked + OLDEST.max(self.slow_list * 2);
        self.unproven.is_none() && self.asked_at.is_some_and(is_recent)
    }

    /// Records that a plan was made, which uses up the last list. `asks` is whether the plan needs a new list.
    pub fn planned(&mut self, asks: bool, now: Duration) {
        let repeated = self.asked_at.filter(|_| asks);
        self.slow_list = repeated.map_or(Duration::ZERO, |asked| now.saturating_sub(asked));
        self.asked_at = asks.then_some(now);
        self.unproven = asks.then_some(Unproven::Unanswered);
    }

    pub fn versions_listed(&mut self, pods: Versions, revisions: Versions, now: Duration) {
        self.unproven = Some(Unproven::Listed {
            pods,
            revisions,
            until: now + CATCHING_UP,
        });
    }

    /// Records the start of a list of whole objects. That list replaces the caches, and no plan is made
    /// until it ends, so there is no need to wait for the watches to catch up.
    pub fn whole_list_begun(&mut self, now: Duration) {
        if self.unproven.take().is_some() {
            self.asked_at = Some(now);
        }
    }

    pub fn awaits_changes(&self) -> bool {
        self.unproven.is_some()
    }

    pub fn compare(&mut self, caches: &Caches, now: Duration) -> Option<Lacking> {
        match self.unproven.as_ref()? {
            Unproven::Listed {
                pods, revisions, ..
            } if caches.cover(pods, revisions) => {
                self.unproven = None;
                None
            }
            Unproven::Listed { until, .. } if now < *until => Some(Lacking::Changes(*until)),
            _ => Some(Lacking::WholeList),
        }
    }
}
