//! Garbage collection: of objects whose owners are gone, and of pods whose node is.

use tranche_planner::objects::Pod;

use super::api::{Api, Change};
use super::config;

/// Whether this change may have left something to collect.
pub(super) fn is_concerned(api: &Api, change: &Change) -> bool {
    match change {
        Change::NodeGone(_) | Change::WorkloadGone(_) | Change::RolloutGone(_) => true,
        Change::Pod(pod) | Change::GatedPod(pod) => {
            !is_owned(api, &pod.owner) || pod.lent_to.is_some() && !is_rollout(api, &pod.lent_to)
        }
        Change::Revision(revision) => !is_workload(api, &revision.owner),
        Change::ConfigMap(map) => map.owner.is_some() && !is_workload(api, &map.owner),
        _ => false,
    }
}

fn is_workload(api: &Api, uid: &Option<String>) -> bool {
    let workload = api.workload.as_ref();
    workload.is_some_and(|workload| uid.as_ref() == Some(&workload.uid))
}

/// Whether this is the workload, or one of its ReplicaSets.
fn is_owned(api: &Api, uid: &Option<String>) -> bool {
    let mut sets = api.revisions.iter();
    is_workload(api, uid)
        || sets.any(|set| uid.as_ref() == Some(&set.uid) && is_workload(api, &set.owner))
}

fn is_rollout(api: &Api, uid: &Option<String>) -> bool {
    let mut rollouts = api.rollouts.values();
    rollouts.any(|rollout| uid.as_ref() == Some(&rollout.metadata.uid))
}

/// A pod lives while it has one owner left, and loses its reference to the other.
pub(super) fn collect(api: &mut Api) {
    let revisions = api.revisions.iter();
    let orphans: Vec<_> = revisions
        .filter(|revision| !is_workload(api, &revision.owner))
        .map(|revision| revision.name.clone())
        .collect();
    for name in orphans {
        api.remove_revision(name);
    }
    let snapshots = api
        .config
        .maps
        .values()
        .map(|(map, _)| map)
        .filter(|map| map.owner.is_some());
    for orphan in Vec::from_iter(
        snapshots
            .filter(|map| !is_workload(api, &map.owner))
            .cloned(),
    ) {
        config::remove(api, &orphan.name);
    }
    let homeless = api.pods.iter();
    let homeless = homeless.filter(|(node, _)| !node.is_empty() && !api.nodes.contains_key(*node));
    let homeless: Vec<_> = homeless.flat_map(|(_, pods)| pods.clone()).collect();
    for pod in homeless {
        api.remove_pod(pod);
    }
    let is_garbage = |(node, pod): &(&String, &Pod)| {
        !api.nodes.contains_key(*node) || !is_owned(api, &pod.owner)
    };
    for pod in Vec::from_iter(
        api.gated
            .iter()
            .filter(is_garbage)
            .map(|(_, pod)| pod.clone()),
    ) {
        api.delete_pod(pod);
    }
    let pods: Vec<_> = api.all_pods().cloned().collect();
    for mut pod in pods {
        match (is_owned(api, &pod.owner), is_rollout(api, &pod.lent_to)) {
            (false, false) => api.delete_pod(pod),
            (true, false) if pod.lent_to.take().is_some() => api.put_pod(pod),
            (false, true) if pod.owner.take().is_some() => api.put_pod(pod),
            _ => {}
        }
    }
}
