//! The counts of pods in the status.

use jiff::Timestamp;
use tranche_api::Status;

use crate::objects::{Node, Pod, Revision};
use crate::pass::Pass;
use crate::release::cure;
use crate::view::input::Fleet;

/// Describes the workload's current generation, and says when the counts will next change by themselves.
pub(crate) fn take(pass: &mut Pass<'_>, fleet: &Fleet<'_>, target: &Revision) -> Option<Timestamp> {
    pass.status.observed_workload_generation = fleet.workload.generation;
    pass.status.update_revision = Some(target.hash.clone());
    pass.status.replicas = fleet.workload.desired;
    refresh(pass, fleet)
}

/// Counts the pods of the revision that the status already names, as while a newer template waits.
pub(crate) fn refresh(pass: &mut Pass<'_>, fleet: &Fleet<'_>) -> Option<Timestamp> {
    let mut next = count_health(pass, fleet);
    let status = &mut pass.status;
    let Some(revision) = &status.update_revision else {
        return next;
    };
    let revision = fleet.history.same_template(revision);
    (status.updated_replicas, status.updated_available_replicas) = (0, 0);
    for slot in &fleet.slots {
        let Some(pod) = slot.running().find(|pod| revision.contains(&pod.revision)) else {
            continue;
        };
        status.updated_replicas += 1;
        match pod
            .available_at(fleet.workload.min_ready)
            .filter(|_| !slot.is_down())
        {
            Some(instant) if instant <= pass.now => status.updated_available_replicas += 1,
            Some(instant) => next = Some(next.map_or(instant, |next| next.min(instant))),
            None => {}
        }
    }
    next
}

/// The pods that are failing on nodes that are up.
pub(crate) fn failing<'a>(
    fleet: &Fleet<'a>,
    now: Timestamp,
) -> impl Iterator<Item = (Option<&'a Node>, &'a Pod)> {
    on_nodes_that_are_up(fleet).filter(move |(_, pod)| cure::is_failing(None, pod, now))
}

fn on_nodes_that_are_up<'a>(
    fleet: &Fleet<'a>,
) -> impl Iterator<Item = (Option<&'a Node>, &'a Pod)> {
    fleet
        .pods()
        .filter(|(node, _)| node.is_none_or(|node| node.ready))
}

/// Counts the ready and the failing pods of every revision, and says when those counts will next change by themselves.
fn count_health(pass: &mut Pass<'_>, fleet: &Fleet<'_>) -> Option<Timestamp> {
    let pods = || on_nodes_that_are_up(fleet).map(|(_, pod)| pod);
    let ready = pods().filter(|pod| pod.ready_since.is_some()).count();
    pass.status.ready_replicas = ready.min(pass.status.replicas);
    pass.status.failing_replicas = failing(fleet, pass.now).count();
    pods()
        .filter_map(cure::settles_at)
        .filter(|at| *at > pass.now)
        .min()
}

/// A Rollout with no workload of its own has no pods to report.
pub(crate) fn clear(status: &mut Status) {
    (
        status.replicas,
        status.updated_replicas,
        status.updated_available_replicas,
        status.ready_replicas,
        status.failing_replicas,
    ) = (0, 0, 0, 0, 0);
}
