//! Whether the view of the pods and the revisions is known to be fresh.
//!
//! Only a list that began after a plan asked for it counts. It shows the objects as they were when it
//! began, and serves the one pass that follows it. A list of versions is tried first, as it costs the
//! API server little. It counts once the watches have caught up with it.

use std::time::Duration;

use super::caches::Caches;
use super::versions::Versions;

/// How old a list may be, from its start, when that pass comes.
const OLDEST: Duration = Duration::from_secs(10);
/// A watch that has not caught up in this time is taken for silent.
const CATCHING_UP: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Freshness {
    asked_at: Option<Duration>,
    unproven: Option<Unproven>,
    /// How long the last list took, if that was too long and this one repeats it. A fleet so large
    /// that every list takes as long must still be released.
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
    /// The watches' changes, which have until this time.
    Changes(Duration),
    WholeList,
}

impl Freshness {
    pub fn holds(&self, now: Duration) -> bool {
        let is_recent = |asked| now <= asked + OLDEST.max(self.slow_list * 2);
        self.unproven.is_none() && self.asked_at.is_some_and(is_recent)
    }

    /// A plan was made, and says whether it needs a list.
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

    /// The caches are empty until it ends, so it needs no other proof.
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
