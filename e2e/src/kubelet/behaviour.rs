//! What a test can tell the kubelets to do.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Behaviour {
    /// Ready at once, and gone as soon as it is deleted.
    Healthy,
    /// Ready this long after it was created.
    Slow(Duration),
    /// Running, with a readiness probe that fails.
    Unready,
    /// The registry has no such image.
    ImagePullBackOff,
    /// The registry does not answer. A pod that is already ready is not affected.
    RegistryDown,
    /// Refused by the kubelet for want of CPU, for good. A pod that is already ready is not affected.
    TurnedAway,
    /// Ended by the kubelet for its node's sake, for good, with the condition `DisruptionTarget`.
    Disrupted,
    /// Ready, but it exits after this long and is restarted, again and again.
    CrashAfter(Duration),
    /// Never restarts, and is ready for one second in four.
    Flapping,
    /// Cannot start for want of a ConfigMap. A pod that is already ready is not affected.
    ConfigMissing,
    /// Restarts once a second.
    CrashLoop,
    /// Healthy, but its deletion never finishes.
    StuckTerminating,
    /// Stays Pending and unbound. A pod that is already bound is not affected.
    Unschedulable,
    /// The kubelet has just died, and nobody knows: a pod is bound, and neither started nor removed.
    Silent,
    /// No kubelet: a pod is marked unready, and then neither started nor removed.
    /// [`crate::nodes::Nodes::kill`] sets this and marks the Node too.
    Dead,
}

#[derive(Default)]
pub struct Script {
    /// Every node that exists.
    pub nodes: BTreeMap<String, Behaviour>,
    pub images: HashMap<String, Behaviour>,
    pub pods: HashMap<String, Behaviour>,
    /// How often the pods have been told to read their settings again.
    pub reloads: u64,
    /// The IP that every pod reports, if any does.
    pub pod_ip: Option<IpAddr>,
}

impl Script {
    /// `None` if the node does not exist.
    pub fn behaviour(&self, pod: &str, node: &str, images: &[String]) -> Option<Behaviour> {
        let of_node = self.nodes.get(node)?;
        let dead = Some(of_node).filter(|behaviour| **behaviour == Behaviour::Dead);
        let of_images = images.iter().filter_map(|image| self.images.get(image));
        let mut by_precedence = dead
            .into_iter()
            .chain(self.pods.get(pod))
            .chain([of_node])
            .chain(of_images);
        Some(
            *by_precedence
                .find(|behaviour| **behaviour != Behaviour::Healthy)
                .unwrap_or(of_node),
        )
    }

    /// A live node for a pod that names none.
    pub fn any_node(&self) -> Option<String> {
        let live = self
            .nodes
            .iter()
            .filter(|(_, behaviour)| **behaviour != Behaviour::Dead);
        fastrand::choice(live.collect::<Vec<_>>()).map(|(name, _)| name.clone())
    }
}
