//! What is wrong with a new pod, or with its node.

use tranche_api::Fault;

use super::progress::Progress;
use super::slot_states::SlotState;
use crate::objects::{DEFAULT_MAX_RESTARTS, Node, Pod, PodFault, UNSCHEDULABLE, fault_of};

const NODE_NOT_READY: &str = "NodeNotReady";

/// A fault that a slot's new pod or its node has right now.
pub(super) struct SlotFault {
    pub fault: Fault,
    /// Whether the fault may pass by itself. If so, it fails the pod only after `errorGraceSeconds`.
    pub can_heal: bool,
}

pub(super) fn all(progress: &Progress<'_>) -> impl Iterator<Item = SlotFault> {
    let reached = progress
        .states()
        .all
        .iter()
        .filter(|entry| entry.is_reached());
    let failed_pods = progress.kind().failed_pods(&progress.current());
    // A pod that is in no slot has no clock for its errors, and a failed one could not show that they have passed. So
    // only its faults that cannot heal count here.
    let in_no_slot = failed_pods.into_iter().filter_map(|pod| {
        let failure = fault_of(pod, max_restarts(progress)).filter(|it| !it.can_heal)?;
        Some(SlotFault {
            fault: Fault {
                cause: failure.cause.into(),
                finding: pod.finding(failure.reason),
            },
            can_heal: false,
        })
    });
    reached
        .filter_map(|entry| in_slot(progress, entry))
        .chain(in_no_slot)
}

pub(super) fn in_slot(progress: &Progress<'_>, entry: &SlotState<'_>) -> Option<SlotFault> {
    let pod = progress.states().new_pod(entry.slot);
    // A pod that reads the live ConfigMaps may have read any config, so its faults say nothing of the revision.
    if pod.is_some_and(Pod::reads_live_config) {
        return None;
    }
    let own = pod.and_then(|pod| of_pod(progress, entry, pod));
    let failures = [of_node(progress, entry, pod), own].into_iter().flatten();
    // A cause that `retry` has overridden must not hide one that still counts.
    let is_overridden = |cause| progress.release().overridden.contains(cause);
    let failure =
        failures.min_by_key(|failure| (failure.can_heal, is_overridden(failure.cause)))?;
    Some(SlotFault {
        fault: Fault {
            cause: failure.cause.into(),
            finding: entry.finding(pod, failure.reason),
        },
        can_heal: failure.can_heal,
    })
}

fn of_node(progress: &Progress<'_>, entry: &SlotState<'_>, pod: Option<&Pod>) -> Option<PodFault> {
    let release = progress.release();
    let node = blamed_node(progress, entry)?;
    // A CNI pod may remove its config as it stops, which leaves the node NotReady until the new pod starts. So this
    // fault gets the grace period if the kubelet still reports and the new pod had not started when it began.
    let timed = release
        .slots
        .get(entry.name())
        .error
        .as_ref()
        .is_some_and(|error| error.cause == NODE_NOT_READY);
    let awaits_its_pod = timed || pod.is_none_or(|pod| pod.unstarted);
    Some(PodFault {
        cause: NODE_NOT_READY,
        reason: node.why_not_ready(),
        can_heal: node.complaint.is_some() && awaits_its_pod,
    })
}

/// The slot's node, if it is down and that may be this release's doing.
pub(super) fn blamed_node<'a>(progress: &Progress<'_>, entry: &SlotState<'a>) -> Option<&'a Node> {
    let (release, name) = (progress.release(), entry.name());
    let node = entry.slot.node.filter(|node| !node.ready)?;
    let pod = progress.states().new_pod(entry.slot);
    // A node that joined during the release starts out NotReady, so it is blamed only if a step listed it.
    let was_ours = release.slots.get(name).listed
        || node.created <= release.started_at && (release.slots.has_chosen(name) || pod.is_some());
    let was_down = release.slots.get(name).in_repair || release.slots.get(name).skipped;
    let is_leaving = node.is_leaving() || pod.is_some_and(|pod| pod.disrupted);
    (was_ours && !was_down && !is_leaving).then_some(node)
}

fn of_pod(progress: &Progress<'_>, entry: &SlotState<'_>, pod: &Pod) -> Option<PodFault> {
    let (release, name) = (progress.release(), entry.name());
    let failure = fault_of(pod, max_restarts(progress))?;
    let waits_for_room = failure.cause == UNSCHEDULABLE
        && match entry.slot.node {
            // A node that no step chose may have no room for the stable pod either.
            Some(_) => !release.slots.has_chosen(name),
            // An autoscaler often takes longer than the default grace to add a node.
            None => progress.canary().error_grace_seconds.is_none(),
        };
    // No fault can heal while the node is down, so one that could otherwise heal is not held against the pod.
    let says_nothing = waits_for_room || failure.can_heal && entry.slot.is_down();
    (!says_nothing && !release.slots.get(name).unready_before_release).then_some(failure)
}

pub(super) fn max_restarts(progress: &Progress<'_>) -> u32 {
    progress
        .canary()
        .max_restarts
        .unwrap_or(DEFAULT_MAX_RESTARTS)
}
