//! Kubernetes' own DaemonSet controller.

use tranche_planner::objects::{Node, Pod, Workload};
use tranche_protocol::placement::Fit;

use super::api::Api;
use super::clock::{Second, timestamp};
use super::history;

/// How long a pod that a kubelet has turned away is left before it is deleted.
const FAILED_POD_BACKOFF: Second = 8;

/// What one pass decides.
#[derive(Default)]
struct Orders {
    create_on: Vec<String>,
    delete: Vec<Pod>,
}

/// Makes one pass, and says when to make the next if nothing changes before then.
pub(super) fn sync(api: &mut Api) -> Option<Second> {
    let workload = api.workload.clone()?;
    history::record(api, &workload);
    let mut orders = Orders::default();
    let surges = workload.rolls_natively && !workload.budget.max_surge.is_zero();
    let mut wanted = Vec::new();
    for node in api.nodes.values() {
        let pods = || own_pods(api, &workload, node);
        let mut running: Vec<_> = pods().filter(|pod| !pod.terminating).collect();
        running.sort_by_key(|pod| (pod.created, &pod.name));
        let fit = workload.placement.fit(node);
        let is_new = |pod: &Pod| pod.revision == api.revision;
        let kept = match running[..] {
            _ if fit == Fit::Unwanted => 0,
            [first, second, ..] if surges && is_new(first) != is_new(second) => 2,
            _ => 1,
        };
        let surplus = running.drain(kept.min(running.len())..);
        orders.delete.extend(surplus.cloned());
        let gated = api
            .gated
            .get(&node.name)
            .filter(|pod| pod.owner.as_ref() == Some(&workload.uid));
        // A rolling update replaces an old pod that is not available at once.
        let is_replaced =
            |pod: &&Pod| fit == Fit::Unwanted || workload.rolls_natively && !is_new(pod);
        orders.delete.extend(gated.filter(is_replaced).cloned());
        if fit == Fit::Wanted && pods().next().is_none() && !api.gated.contains_key(&node.name) {
            orders.create_on.push(node.name.clone());
        }
        // A rolling update also counts a node that is no longer wanted, for as long as it has a pod. On a dead node that
        // pod never finishes terminating.
        let lingers = fit == Fit::Lingers && !surges && pods().next().is_some();
        if fit == Fit::Wanted || lingers || running.len() == 2 {
            wanted.push((node, running));
        }
    }
    let fits = |node: &Node| workload.placement.fit(node) == Fit::Wanted;
    let desired = wanted.iter().filter(|(node, _)| fits(node)).count();
    let mut again = None;
    if workload.rolls_natively {
        again = roll(api, &workload, &wanted, desired, &mut orders);
    }
    for pod in api
        .all_pods()
        .filter(|pod| pod.finished && !pod.terminating)
    {
        let age = timestamp(api.now).as_second() - pod.created.as_second();
        match FAILED_POD_BACKOFF - age {
            ..=0 => orders.delete.push(pod.clone()),
            left => again = again.into_iter().chain([api.now + left]).min(),
        }
    }
    for pod in orders.delete {
        api.delete_pod(pod);
    }
    for node in orders.create_on {
        let revision = api.revision.clone();
        api.create_pod(
            api.unique(&workload.name),
            &revision,
            &workload.uid,
            Some(node),
        );
    }
    history::prune(api, &workload, |api, revision| {
        let nodes = api.nodes.values();
        let mut pods = nodes.flat_map(|node| own_pods(api, &workload, node));
        pods.any(|pod| pod.revision == revision.hash)
            || api.gated.values().any(|pod| pod.revision == revision.hash)
    });
    if !workload.observed || workload.desired != desired {
        api.put_workload(Workload {
            observed: true,
            desired,
            ..Workload::clone(&workload)
        });
    }
    again
}

/// A lent pod has another controller, so it is not among these.
fn own_pods<'a>(api: &'a Api, workload: &Workload, node: &Node) -> impl Iterator<Item = &'a Pod> {
    api.pods_on(&node.name)
        .iter()
        .filter(|pod| pod.owner.as_ref() == Some(&workload.uid) && pod.lent_to.is_none())
}

/// A native `RollingUpdate`. Returns when the next pod becomes available, if that may move it on.
fn roll(
    api: &Api,
    workload: &Workload,
    nodes: &[(&Node, Vec<&Pod>)],
    desired: usize,
    orders: &mut Orders,
) -> Option<Second> {
    let is_new = |pod: &&Pod| pod.revision == api.revision;
    let pods = || nodes.iter().flat_map(|(_, pods)| pods.iter().copied());
    pods().find(|pod| !is_new(pod))?;
    let now = timestamp(api.now);
    let available = |pod: &Pod| {
        pod.available_at(workload.min_ready)
            .is_some_and(|instant| instant <= now)
    };
    let surge = workload.budget.max_surge.ceil(desired);
    let mut room = match surge {
        0 => workload.budget.max_unavailable.ceil(desired).max(1),
        surge => surge,
    };
    let mut candidates = Vec::new();
    for (node, pods) in nodes {
        let new = pods.iter().copied().find(is_new);
        let old = pods.iter().copied().find(|pod| !is_new(pod));
        let in_flight = match (old, new) {
            (Some(old), None) if available(old) => {
                candidates.push((node, old));
                false
            }
            (Some(old), new) => {
                let over = !available(old) || new.is_some_and(available);
                orders.delete.extend(over.then(|| old.clone()));
                surge == 0 || !over
            }
            (None, new) => surge == 0 && !new.is_some_and(available),
        };
        room = room.saturating_sub(in_flight.into());
    }
    for (node, old) in candidates.into_iter().take(room) {
        match surge {
            0 => orders.delete.push(old.clone()),
            _ => orders.create_on.push(node.name.clone()),
        }
    }
    let instants = pods().filter_map(|pod| pod.available_at(workload.min_ready));
    let next = instants.filter(|instant| *instant > now).min()?;
    Some(api.now + next.as_second() - now.as_second())
}
