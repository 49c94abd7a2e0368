//! What is wrong with a pod, and whether waiting could cure it.

use crate::api::Span;
use crate::cluster::{Pod, names_no_such_image};

pub(crate) const DEFAULT_MAX_RESTARTS: u32 = 2;
/// Longer than a quota or an admission webhook usually takes to catch up.
pub(crate) const STUCK_FOR: Span = Span::seconds(30);
pub(crate) const POD_FAILED: &str = "PodFailed";
pub(crate) const RESTARTS: &str = "Restarts";
pub(crate) const UNSCHEDULABLE: &str = "Unschedulable";
/// The reasons of a pod that its kubelet stopped for a shutdown, or to make room.
const DISPLACED: [&str; 3] = ["Terminated", "NodeShutdown", "Preempting"];

pub(crate) struct Failure {
    pub cause: &'static str,
    pub reason: String,
    /// Whether it may be the cluster's doing, and pass.
    pub can_heal: bool,
}

pub(crate) fn pod_failure(pod: &Pod, max_restarts: u32) -> Option<Failure> {
    if pod.restarts > max_restarts {
        let detail = pod.last_exit.as_ref().or(pod.trouble.as_ref());
        let detail = detail.map(|detail| format!(", {detail}"));
        return Some(Failure {
            cause: RESTARTS,
            reason: format!("{} restarts{}", pod.restarts, detail.unwrap_or_default()),
            can_heal: false,
        });
    }
    of_trouble(pod.trouble.as_deref()?, pod)
}

/// What one of the pod's troubles comes to.
pub(crate) fn of_trouble(trouble: &str, pod: &Pod) -> Option<Failure> {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| trouble.contains(phrase));
    let displaced = |reason: &&str| trouble.starts_with(&format!("Failed: {reason}"));
    let (cause, can_heal) = match trouble.split(':').next()? {
        "ErrImageNeverPull" | "InvalidImageName" => ("ImagePull", false),
        "ErrImagePull" | "ImagePullBackOff" => ("ImagePull", !names_no_such_image(trouble)),
        "CreateContainerConfigError" => ("ContainerConfig", !says(&["has runAsNonRoot"])),
        "Unschedulable" => (UNSCHEDULABLE, true),
        "Failed" if DISPLACED.iter().any(displaced) => return None,
        // A kubelet turned it away or evicted it for the node's sake, and the next may be fine.
        "Failed" => (POD_FAILED, pod.disrupted || pod.unstarted),
        _ => return None,
    };
    Some(Failure {
        cause,
        reason: trouble.into(),
        can_heal,
    })
}
