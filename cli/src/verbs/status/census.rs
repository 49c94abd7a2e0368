//! Pods counted by revision and by zone.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use tranche_api::Status;
use tranche_planner::objects::{Node, Pod, Revision, Store};
use tranche_protocol::names::ZONE_LABEL;

use super::changes;

#[derive(Default)]
pub struct Census {
    pub revisions: BTreeMap<String, Count>,
    pub zones: BTreeMap<String, Count>,
    /// By the hash of each revision that has pods, or is the template.
    pub images: BTreeMap<String, Vec<String>>,
    /// The nodes with a pod of the revision that is being released.
    pub canary_nodes: BTreeSet<String>,
    /// How the latest change differs from the stable revision.
    pub changes: Vec<String>,
    /// The number of that change's revision.
    pub changed_in: Option<i64>,
}

#[derive(Default, Serialize)]
pub struct Count {
    pub pods: usize,
    pub updated: usize,
    pub ready: usize,
}

impl Census {
    pub fn take(
        status: &Status,
        revisions: &Store<Revision>,
        pods: &Store<Pod>,
        nodes: &Store<Node>,
    ) -> Self {
        let sets = revisions
            .iter()
            .filter(|revision| revision.owner.as_ref() == Some(&status.workload_uid));
        let owners: Vec<_> = sets
            .clone()
            .map(|revision| &revision.uid)
            .chain([&status.workload_uid])
            .collect();
        let mut census = Self::default();
        for pod in pods.iter().filter(|pod| {
            !pod.terminating
                && !pod.gated
                && pod
                    .owner
                    .as_ref()
                    .is_some_and(|owner| owners.contains(&owner))
        }) {
            if status
                .release
                .iter()
                .any(|release| !release.rollback && release.revision == pod.revision)
            {
                census.canary_nodes.extend(pod.node.clone());
            }
            let zone = pod
                .node
                .as_ref()
                .and_then(|name| nodes.get(name)?.labels.get(ZONE_LABEL));
            let zone = zone.map(|zone| census.zones.entry(zone.into()).or_default());
            for count in zone
                .into_iter()
                .chain([census.revisions.entry(pod.revision.clone()).or_default()])
            {
                count.pods += 1;
                count.updated +=
                    usize::from(status.update_revision.as_ref() == Some(&pod.revision));
                count.ready += usize::from(pod.ready_since.is_some());
            }
        }
        let find = |hash: Option<&str>| sets.clone().find(|it| Some(&*it.hash) == hash);
        if let Some((stable, new)) =
            find(status.stable_revision.as_deref()).zip(find(changes::subject(status)))
        {
            (census.changes, census.changed_in) = (changes::between(stable, new), Some(new.number));
        }
        let shown = sets.filter(|it| {
            census.revisions.contains_key(&it.hash)
                || status.update_revision.as_ref() == Some(&it.hash)
        });
        census.images = shown
            .map(|it| (it.hash.clone(), it.template.images()))
            .collect();
        census
    }
}
