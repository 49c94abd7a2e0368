//! The counts of pods in the status.

use jiff::Timestamp;
use tranche_api::Status;

use crate::objects::Revision;
use crate::pass::Pass;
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
    let (status, mut next) = (&mut pass.status, None::<Timestamp>);
    let revision = fleet
        .history
        .same_template(status.update_revision.as_ref()?);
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

/// A Rollout with no workload of its own has no pods to report.
pub(crate) fn clear(status: &mut Status) {
    (
        status.replicas,
        status.updated_replicas,
        status.updated_available_replicas,
    ) = (0, 0, 0);
}
