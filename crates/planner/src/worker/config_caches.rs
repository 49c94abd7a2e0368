//! The watches of a staged workload's ConfigMaps: one for each that it names, and one for its snapshots.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::cache::{self, Cache};
use crate::objects::{ConfigMap, Pod, Store};
use crate::view::input::{ConfigMaps, ConfigView};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConfigWatch {
    Snapshots,
    Live(String),
}

/// How long a list may hold up the passes.
const LONGEST_LIST: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(super) struct ConfigCaches {
    pub caches: BTreeMap<ConfigWatch, Cache<ConfigMap>>,
    /// When to stop waiting for the lists that are under way.
    pub overdue_at: Option<Duration>,
}

impl ConfigCaches {
    /// Keeps these and no others. Says whether that is a change.
    pub fn follow(&mut self, watches: &BTreeSet<ConfigWatch>, now: Duration) -> bool {
        let changed = cache::keep(&mut self.caches, watches);
        let listing = self.caches.values().any(|cache| !cache.synced);
        self.overdue_at = listing.then(|| self.overdue_at.unwrap_or(now + LONGEST_LIST));
        changed
    }

    pub fn view<'a>(
        &'a self,
        wanted: &BTreeSet<ConfigWatch>,
        pods: &'a Store<Pod>,
        now: Duration,
    ) -> ConfigView<'a> {
        if !self.caches.keys().eq(wanted) || self.caches.values().any(|cache| !cache.synced) {
            return match self.overdue_at.is_some_and(|at| at <= now) {
                true => ConfigView::Unreadable,
                false => ConfigView::Listing,
            };
        }
        let mut known = ConfigMaps::default();
        for (watch, cache) in &self.caches {
            let objects = cache.store.iter();
            match watch {
                ConfigWatch::Snapshots => {
                    known.snapshots = objects.collect();
                    known.pods = pods.iter().collect();
                }
                ConfigWatch::Live(_) => known
                    .live
                    .extend(objects.map(|it| (&*it.name, &*it.digest))),
            }
        }
        ConfigView::Known(known)
    }
}
