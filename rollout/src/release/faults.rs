//! What is wrong with a new pod, or with its node, that waiting would not cure.

use super::progress::Progress;
use crate::api::Fault;
use crate::cluster::Node;
use crate::pod_failure::{DEFAULT_MAX_RESTARTS, pod_failure};
use crate::slot_states::SlotState;

/// The taints of a node that is being taken away on purpose.
const LEAVING: [&str; 3] = [
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "node.cloudprovider.kubernetes.io/shutdown",
];

/// Every fault that shows now.
pub(super) fn all(progress: &Progress<'_>) -> impl Iterator<Item = Fault> {
    let reached = progress
        .states()
        .all
        .iter()
        .filter(|entry| entry.is_reached());
    let failed_pods = progress.kind().failed_pods(&progress.current());
    let in_no_slot = failed_pods.into_iter().filter_map(|pod| {
        let (cause, reason) = pod_failure(pod, max_restarts(progress))?;
        Some(Fault {
            cause: cause.into(),
            finding: pod.finding(reason),
        })
    });
    reached
        .filter_map(|entry| in_slot(progress, entry))
        .chain(in_no_slot)
}

pub(super) fn in_slot(progress: &Progress<'_>, entry: &SlotState<'_>) -> Option<Fault> {
    let release = progress.release();
    let pod = entry
        .slot
        .running()
        .find(|pod| progress.states().is_new(pod));
    // A node that joined since is NotReady at first, through no fault of ours.
    let was_ours = |node: &Node| {
        release.nodes.contains(entry.name())
            || node.created <= release.started_at
                && (release.has_chosen(entry.name()) || pod.is_some())
    };
    let (cause, reason) = match entry.slot.node {
        Some(node) if !node.ready && was_ours(node) && !is_leaving(node) => {
            ("NodeNotReady", "node is NotReady".into())
        }
        _ if release.excused.contains(entry.name()) => return None,
        _ => pod_failure(pod?, max_restarts(progress))?,
    };
    Some(Fault {
        cause: cause.into(),
        finding: entry.finding(pod, reason),
    })
}

fn max_restarts(progress: &Progress<'_>) -> u32 {
    progress
        .canary()
        .max_restarts
        .unwrap_or(DEFAULT_MAX_RESTARTS)
}

fn is_leaving(node: &Node) -> bool {
    node.cordoned
        || node
            .taints
            .iter()
            .any(|taint| LEAVING.contains(&taint.key.as_str()))
}
