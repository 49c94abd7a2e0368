//! The watches of a routing's Services and routes. They are open only during a release.

use std::collections::{BTreeMap, BTreeSet};

use tranche_api::Rollout;

use super::cache::{self, Cache, Change};
use crate::objects::{NetworkObject, Workload};
use crate::traffic::assess::in_force;
use crate::traffic::objects::{Network, NetworkWatch, RoutingObjects};

#[derive(Default)]
pub(super) struct NetworkCaches(BTreeMap<NetworkWatch, Cache<NetworkObject>>);

impl NetworkCaches {
    /// Gives the watches that are needed now, if that is a change.
    pub fn follow(
        &mut self,
        rollout: &Rollout,
        workload: Option<&Workload>,
    ) -> Option<BTreeSet<NetworkWatch>> {
        let is_needed =
            rollout.status.traffic.is_some() || workload.is_some_and(|it| it.hold.is_some());
        let watches = in_force(rollout)
            .filter(|_| is_needed)
            .map(|it| it.watches())
            .unwrap_or_default();
        cache::keep(&mut self.0, &watches).then_some(watches)
    }

    /// Says whether the change is news.
    pub fn apply(&mut self, watch: &NetworkWatch, change: Change<NetworkObject>) -> bool {
        self.0
            .get_mut(watch)
            .is_some_and(|cache| cache.apply(change))
    }

    pub fn view(&self) -> Network<'_> {
        let listed = self.0.iter().filter(|(_, cache)| cache.synced);
        Network(listed.map(|(watch, cache)| (watch, &cache.store)).collect())
    }
}
