//! A pod of any workload, with only the fields that show whether its node is healthy.

use jiff::Timestamp;
use serde::Deserialize;
use tranche_api::Meta;
use tranche_protocol::selector::Labels;

use super::condition::condition;
use super::pod_status::{PULL_ERRORS, Status, is_the_images_fault};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct OtherPod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub labels: Labels,
    /// When the pod was scheduled to its node.
    pub bound: Timestamp,
    pub restarts: u32,
    pub last_restart: Option<Timestamp>,
    /// Whether it is ending, or has ended.
    pub leaving: bool,
    /// What is wrong with it now, and since when.
    pub fault_reason: Option<(OtherPodFault, Timestamp)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OtherPodFault {
    /// It has not been ready yet.
    Starting,
    Unready,
    /// The scheduler or the kubelet has preempted, evicted or rejected the pod, because its node lacks room.
    Displaced,
    /// It has been deleted, and its grace period ends at that time. A broken CNI keeps a pod from stopping.
    Stopping,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Meta,
    status: Status,
}

/// Whether the fault lies in the pod's own spec or config, so that the pod would fail on any node.
fn is_own_fault(fault_reason: &str) -> bool {
    let reason = fault_reason.split(':').next().unwrap_or_default();
    reason == "CreateContainerConfigError"
        || PULL_ERRORS.contains(&reason) && is_the_images_fault(fault_reason)
}

impl From<Wire> for OtherPod {
    fn from(Wire { metadata, status }: Wire) -> Self {
        let holds = |kind, holds| condition(&status.conditions, kind, holds);
        let since = |kind, status| holds(kind, status)?.last_transition_time;
        let bound = since("PodScheduled", "True")
            .or(metadata.creation_timestamp)
            .unwrap_or_default();
        let disrupted = holds("DisruptionTarget", "True")
            .filter(|it| ["PreemptionByScheduler", "TerminationByKubelet"].contains(&&*it.reason));
        let displaced = disrupted.is_some()
            || ["Evicted", "Preempting", "OutOf"]
                .iter()
                .any(|it| status.reason.starts_with(it));
        let leaving = metadata.deletion_timestamp.is_some()
            || ["Succeeded", "Failed"].contains(&&*status.phase);
        // A pod that only waits for a finalizer has ended, and its kubelet has given up its network.
        let is_stopping = metadata.deletion_timestamp.is_some()
            && (metadata.finalizers.is_empty()
                || holds("PodReadyToStartContainers", "True").is_some());
        let unready = since("Ready", "False").unwrap_or(bound);
        // A kubelet first reports `Ready=False` as of the pod's `startTime`. A transition more than 2 s
        // later means that the pod was ready in between.
        let was_ready = status.phase == "Running"
            && unready
                .duration_since(status.start_time.unwrap_or(bound))
                .as_secs()
                > 2;
        Self {
            fault_reason: match holds("Ready", "True") {
                _ if is_stopping && !displaced => metadata
                    .deletion_timestamp
                    .map(|due| (OtherPodFault::Stopping, due)),
                _ if leaving => displaced.then(|| {
                    (
                        OtherPodFault::Displaced,
                        disrupted
                            .and_then(|it| it.last_transition_time)
                            .unwrap_or(unready),
                    )
                }),
                Some(_) => None,
                None if status.fault_reason().is_some_and(|it| is_own_fault(&it)) => None,
                None if was_ready => Some((OtherPodFault::Unready, unready)),
                None => Some((OtherPodFault::Starting, unready)),
            },
            leaving,
            bound,
            restarts: status.restarts(),
            last_restart: status.last_restart(),
            labels: metadata.labels.into_iter().collect(),
            namespace: metadata.namespace,
            name: metadata.name,
            uid: metadata.uid,
        }
    }
}
