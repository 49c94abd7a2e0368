//! Everything that one Rollout's plan is made from.

use std::collections::BTreeSet;

use super::cache::Cache;
use super::deferred_status::RateLimiter;
use crate::adapter::{self, Objects};
use crate::api::Rollout;
use crate::cluster::{Node, Pod, Refusal, Revision, Store, Workload};
use crate::snapshot::{Protection, Sample, Snapshot};

/// What a worker reads and does not keep itself.
#[derive(Clone, Copy)]
pub struct Shared<'a> {
    pub nodes: &'a Cache<Node>,
    pub critical_nodes: &'a BTreeSet<String>,
    pub refusals: &'a Store<Refusal>,
    pub protection: Option<&'a Protection>,
    pub samples: &'a [Sample],
    pub status_writes: &'a RateLimiter,
}

/// What a worker's own three watches have delivered, and the replies to its writes.
pub(super) struct Caches {
    pub workload: Cache<Workload>,
    pub pods: Cache<Pod>,
    pub revisions: Cache<Revision>,
}

impl Caches {
    pub fn workload(&self) -> Option<&Workload> {
        self.workload.store.iter().next()
    }

    /// `None` until every cache is synced.
    pub fn snapshot<'a>(
        &'a self,
        rollout: &Rollout,
        shared: Shared<'a>,
        needs_nodes: bool,
    ) -> Option<Snapshot<'a>> {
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
        let mut snapshot = adapter::snapshot(rollout, objects);
        if let Some(fleet) = &mut snapshot.fleet {
            fleet.critical_nodes = shared.critical_nodes;
        }
        Some(Snapshot {
            protection: shared.protection,
            refusal: release
                .and_then(|release| Refusal::latest(shared.refusals, ours, release.started_at)),
            samples: shared.samples,
            ..snapshot
        })
    }
}
