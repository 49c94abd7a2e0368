use std::borrow::Cow;

use tranche_api::Finding;

use tranche_protocol::placement::Fit;

use crate::objects::{Node, Pod, Revision, Workload};

/// A place for one pod: a DaemonSet's node, a StatefulSet's ordinal, or one replica of a Deployment or CloneSet.
#[derive(Debug, Clone)]
pub struct Slot<'a> {
    pub name: Cow<'a, str>,
    pub node: Option<&'a Node>,
    /// Whether Kubernetes would create a pod here if there were none.
    pub wanted: bool,
    /// Whether the user's own partition keeps this slot's old pod out of every release.
    pub frozen: bool,
    /// Whether the pod that Kubernetes would create here is of an old revision.
    pub fills_with_old: bool,
    pub pods: Vec<&'a Pod>,
    /// A pod that waits behind the scheduling gate. It has never run, and is not among `pods`.
    pub gated: Option<&'a Pod>,
}

impl<'a> Slot<'a> {
    /// A wanted slot that is tied to no node.
    pub(crate) fn replica(name: impl Into<Cow<'a, str>>, pod: Option<&'a Pod>) -> Self {
        Self {
            name: name.into(),
            node: None,
            wanted: true,
            frozen: false,
            fills_with_old: false,
            pods: pod.into_iter().collect(),
            gated: None,
        }
    }

    /// The pods that are not terminating.
    pub fn running(&self) -> impl Iterator<Item = &'a Pod> {
        self.pods.iter().copied().filter(|pod| !pod.terminating)
    }

    pub fn is_down(&self) -> bool {
        self.node.is_some_and(|node| !node.ready)
    }

    /// Whether the node's kubelet reports NotReady, but is alive and would still start a new pod.
    pub(crate) fn is_repairable(&self) -> bool {
        let complains = |node: &Node| node.complaint.is_some() && !node.is_leaving();
        self.wanted && self.node.is_some_and(complains)
    }

    pub(crate) fn finding(&self, pod: Option<&Pod>, reason: String) -> Finding {
        Finding {
            name: self.name.to_string(),
            pod: pod.map(|pod| pod.name.clone()),
            node: self
                .node
                .map(|node| node.name.clone())
                .or_else(|| pod?.node.clone()),
            reason,
        }
    }

    /// Whether the `stable` template does not fit this node, and the workload's does. Such a node gets a gated pod,
    /// unless it is NotReady. A stable pod is there only because it was pinned, so it says nothing of the node.
    pub(crate) fn is_added(&self, workload: &Workload, stable: Option<&Revision>) -> bool {
        self.node.zip(stable).is_some_and(|(node, stable)| {
            stable.placement != workload.placement
                && stable.placement.fit(node) != Fit::Wanted
                && workload.placement.fit(node) == Fit::Wanted
        })
    }

    pub fn is_cordoned(&self) -> bool {
        self.node.is_some_and(|node| node.cordoned)
    }
}
