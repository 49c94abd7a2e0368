//! What is wrong with a pod that waiting would not cure.

use crate::cluster::Pod;

pub(crate) const DEFAULT_MAX_RESTARTS: u32 = 2;
/// The reasons of a pod that its kubelet stopped for a shutdown, or to make room.
const DISPLACED: [&str; 3] = ["Terminated", "NodeShutdown", "Preempting"];

/// The cause, and the words for it.
pub(crate) fn pod_failure(pod: &Pod, max_restarts: u32) -> Option<(&'static str, String)> {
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
