//! Everything that one Rollout's plan is made from.

use std::collections::BTreeSet;

use tranche_api::Rollout;

use super::cache::{Cache, Change};
use super::deferred_status::RateLimiter;
use super::versions::{Delivered, Versions};
use crate::objects::{Node, Pod, Refusal, Revision, Store, Workload};
use crate::view::build::{self, Objects};
use crate::view::cluster_rules::ClusterRules;
use crate::view::input::{Protection, View};
use crate::view::other_releases::OtherReleases;

/// The state that a worker reads on each pass but does not own, such as the cluster's nodes.
#[derive(Clone, Copy)]
pub struct Shared<'a> {
    pub nodes: &'a Cache<Node>,
    pub critical_nodes: &'a BTreeSet<String>,
    pub other_releases: OtherReleases<'a>,
    pub rules: &'a ClusterRules,
    pub refusals: &'a Store<Refusal>,
    pub protection: Option<&'a Protection>,

    pub status_writes: &'a RateLimiter,
}

/// What a worker's own three watches have delivered, and the replies to its writes.
pub(super) struct Caches {
    pub workload: Cache<Workload>,
    pub pods: Cache<Pod>,
    pub revisions: Cache<Revision>,
    pods_delivered: Delivered,
    revisions_delivered: Delivered,
}

impl Caches {
    /// The pods and the revisions are not watched until the workload's selector is known.
    pub fn new(watches_workload: bool) -> Self {
        Self {
            workload: match watches_workload {
                true => Cache::default(),
                false => Cache::empty(),
            },
            pods: Cache::empty(),
            revisions: Cache::empty(),
            pods_delivered: Delivered::default(),
            revisions_delivered: Delivered::default(),
        }
    }

    /// Applies the change, and returns whether it could change a decision.
    pub fn pod_changed(&mut self, change: Change<Pod>) -> bool {
        self.pods_delivered.note(&change);
        self.pods.apply(change)
    }

    pub fn revision_changed(&mut self, change: Change<Revision>) -> bool {
        self.revisions_delivered.note(&change);
        self.revisions.apply(change.map(Revision::abridged))
    }

    /// Whether the pod and revision watches have caught up with these lists of versions.
    pub fn cover(&self, pods: &Versions, revisions: &Versions) -> bool {
        self.pods_delivered.covers(pods, &self.pods.store)
            && self
                .revisions_delivered
                .covers(revisions, &self.revisions.store)
    }

    pub fn workload(&self) -> Option<&Workload> {
        self.workload.store.iter().next()
    }

    /// `None` until every cache is synced.
    pub fn view<'a>(
        &'a self,
        rollout: &Rollout,
        shared: Shared<'a>,
        needs_nodes: bool,
    ) -> Option<View<'a>> {
        let synced = self.workload.synced && self.pods.synced && self.revisions.synced;
        if !synced || needs_nodes && !shared.nodes.synced {
            return None;
        }
        let objects = Objects {
            workload: self.workload(),
            revisions: &self.revisions.store,
            pods: &self.pods.store,
            nodes: &shared.nodes.store,
        };
        let status = &rollout.status;
        let ours = |uid: &str| {
            uid == status.workload_uid || objects.revisions.iter().any(|it| it.uid == uid)
        };
        let release = status.release.as_ref();
        let mut view = build::view(rollout, objects);
        if let Some(fleet) = &mut view.fleet {
            fleet.critical_nodes = shared.critical_nodes;
            fleet.other_releases = shared.other_releases;
        }
        Some(View {
            protection: shared.protection,
            freeze: &shared.rules.freeze,
            concurrency_limit: shared.rules.limit_of(rollout),
            refusal: release
                .and_then(|release| Refusal::latest(shared.refusals, ours, release.started_at)),

            ..view
        })
    }
}
