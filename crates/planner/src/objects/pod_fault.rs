//! What is wrong with a pod, and whether waiting could cure it.

use tranche_api::Span;

use super::pod::Pod;
use super::pod_status::{PULL_ERRORS, is_the_images_fault};

pub(crate) const DEFAULT_MAX_RESTARTS: u32 = 2;
/// How long a pod must be refused or failing to count as stuck. A quota or an admission webhook usually
/// catches up sooner.
pub(crate) const STUCK_FOR: Span = Span::seconds(30);
pub(crate) const POD_FAILED: &str = "PodFailed";
pub(crate) const RESTARTS: &str = "Restarts";
pub(crate) const UNSCHEDULABLE: &str = "Unschedulable";
/// The reasons of a pod that its kubelet stopped for a shutdown, or to make room.
const DISPLACED: [&str; 3] = ["Terminated", "NodeShutdown", "Preempting"];

pub(crate) struct PodFault {
    pub cause: &'static str,
    pub reason: String,
    /// Whether the cluster may have caused the fault, so that it could clear with no change to the template.
    pub can_heal: bool,
}

pub(crate) fn fault_of(pod: &Pod, max_restarts: u32) -> Option<PodFault> {
    if pod.restarts > max_restarts {
        let detail = pod.last_exit.as_ref().or(pod.fault_reason.as_ref());
        let detail = detail.map(|detail| format!(", {detail}"));
        return Some(PodFault {
            cause: RESTARTS,
            reason: format!("{} restarts{}", pod.restarts, detail.unwrap_or_default()),
            can_heal: false,
        });
    }
    fault_of_reason(pod.fault_reason.as_deref()?, pod)
}

/// Classifies one reason why `pod` is not running, such as `ErrImagePull: ...`. `None` if the reason is no fault.
pub(crate) fn fault_of_reason(fault_reason: &str, pod: &Pod) -> Option<PodFault> {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| fault_reason.contains(phrase));
    let displaced = |reason: &&str| fault_reason.starts_with(&format!("Failed: {reason}"));
    let (cause, can_heal) = match fault_reason.split(':').next()? {
        "ErrImageNeverPull" => ("ImagePull", false),
        reason if PULL_ERRORS.contains(&reason) => {
            ("ImagePull", !is_the_images_fault(fault_reason))
        }
        "CreateContainerConfigError" => ("ContainerConfig", !says(&["has runAsNonRoot"])),
        "Unschedulable" => (UNSCHEDULABLE, true),
        "Failed" if DISPLACED.iter().any(displaced) => return None,
        // If a kubelet rejected or evicted the pod to protect the node, the pod's replacement may be fine.
        "Failed" => (POD_FAILED, pod.disrupted || pod.unstarted),
        _ => return None,
    };
    Some(PodFault {
        cause,
        reason: fault_reason.into(),
        can_heal,
    })
}
