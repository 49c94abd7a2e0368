//! What is wrong with a new pod, or with its node, that waiting would not cure.

use super::progress::Progress;
use crate::api::Fault;
use crate::cluster::{Node, Pod};
use crate::slot_states::SlotState;

const DEFAULT_MAX_RESTARTS: u32 = 2;
/// The taints of a node that is being taken away on purpose.
const LEAVING: [&str; 3] = [
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "node.cloudprovider.kubernetes.io/shutdown",
];

/// The reasons of a pod that its kubelet stopped for a shutdown, or to make room.
const DISPLACED: [&str; 3] = ["Terminated", "NodeShutdown", "Preempting"];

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
    let (cause, reason) = match entry.slot.node.filter(|node| !node.ready) {
        Some(node) => {
            // A node that joined since is NotReady at first, through no fault of ours.
            let was_ours = release.nodes.contains(entry.name())
                || (node.created <= release.started_at
                    && (release.has_chosen(entry.name()) || pod.is_some()));
            (was_ours && !is_leaving(node))
                .then(|| ("NodeNotReady", "node is NotReady".to_owned()))?
        }
        None if release.excused.contains(entry.name()) => return None,
        None => pod_failure(pod?, max_restarts(progress))?,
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

/// The cause, and the words for it.
fn pod_failure(pod: &Pod, max_restarts: u32) -> Option<(&'static str, String)> {
    let trouble = pod.trouble.as_deref().unwrap_or_default();
    if pod.restarts > max_restarts {
        let state = pod
            .trouble
            .as_ref()
            .map(|trouble| format!(", {trouble}"))
            .unwrap_or_default();
        return Some(("Restarts", format!("{} restarts{state}", pod.restarts)));
    }
    let cause = match trouble.split(':').next()? {
        "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName" => {
            "ImagePull"
        }
        "CreateContainerConfigError" => "ContainerConfig",
        "Failed"
            if !DISPLACED
                .iter()
                .any(|reason| trouble.starts_with(&format!("Failed: {reason}"))) =>
        {
            "PodFailed"
        }
        _ => return None,
    };
    Some((cause, trouble.into()))
}
