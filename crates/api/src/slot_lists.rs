//! What a release stores about single nodes and pods. The fields stand directly under `status.release`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::finding::{Evictions, Fault, Flaps, PendingError};
use crate::prepare_node::Undrained;

#[cfg(feature = "crd")]
use schemars::JsonSchema;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct SlotLists {
    /// The nodes, or a StatefulSet's pods, that the steps so far have chosen. Each is listed before
    /// it is touched.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub nodes: BTreeSet<String>,
    /// Whether the chosen nodes are too many to list. Every node that has a new pod, or waits for one,
    /// then counts as chosen, and only those in flight are listed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub nodes_omitted: bool,
    /// Whether the current step has chosen every node, listed or not.
    pub every_node: bool,
    /// The nodes that were down when a step began. They are left alone and use no budget.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub skipped: BTreeSet<String>,
    /// The nodes that a step had taken, whose kubelet went silent before it started the new pod.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub lost: BTreeSet<String>,
    /// The nodes that were NotReady when their old pod was taken, and still are.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub repairs: BTreeSet<String>,
    /// The nodes where an unready new pod is not held against the release, as the stable pod was
    /// unready too.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub excused: BTreeSet<String>,
    /// The nodes or pods whose old pod was failing when the release began. Once this revision has
    /// made one of them work, the others get it without waiting at a gate.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub down_before: BTreeSet<String>,
    /// The new pods that have failed, whether or not they still exist.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Fault>,
    /// The evictions of new pods, by node or by a StatefulSet's pod.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub evictions: BTreeMap<String, Evictions>,
    /// The new pods that have lost their readiness at a gate, by node or by pod.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub flaps: BTreeMap<String, Flaps>,
    /// The nodes that prepareNode could not empty. Each is tried again once the others are done.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub undrained: BTreeMap<String, Undrained>,
    /// The errors that are within errorGraceSeconds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<PendingError>,
    /// The nodes whose new pod fails for a cause that a retry has overridden. The release does not wait for them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub forgiven: BTreeSet<String>,
}

impl SlotLists {
    /// Whether a step has chosen this node.
    pub fn has_chosen(&self, name: &str) -> bool {
        self.every_node || self.nodes_omitted || self.nodes.contains(name)
    }
}
