//! A Rollout's cordon of a node.
//!
//! Each Rollout applies `spec.unschedulable` and an annotation of its own, server-side, as a field manager of its own. To
//! give the node back it applies nothing. Kubernetes then removes `unschedulable` only if no other manager has set it, so
//! two Rollouts can share a drain, and nobody else's cordon is lifted.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The annotation's key is this and the Rollout's UID.
const ANNOTATION: &str = "tranche.dev/cordon-";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cordon {
    #[serde(skip)]
    pub uid: String,
    pub namespace: String,
    pub rollout: String,
    pub since: Timestamp,
    /// Whether the node is schedulable again, and is only kept from the autoscalers.
    #[serde(rename = "inService", skip_serializing_if = "std::ops::Not::not")]
    pub in_service: bool,
}

impl Cordon {
    /// An annotation whose value cannot be read is still a cordon, so that it is still given back.
    pub(super) fn read(key: &str, value: &str) -> Option<Self> {
        Some(Self {
            uid: key.strip_prefix(ANNOTATION)?.into(),
            ..serde_json::from_str(value).unwrap_or_default()
        })
    }

    fn annotation(&self) -> String {
        format!("{ANNOTATION}{}", self.uid)
    }

    pub fn manager(&self) -> String {
        format!("tranche-cordon-{}", self.uid)
    }

    /// What to apply in order to cordon `node`, or else to give it back.
    pub fn manifest(&self, node: &str, cordons: bool) -> Value {
        let mut manifest = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node}});
        if cordons {
            // An autoscaler removes a node that is empty, and the new pod with it.
            manifest["metadata"]["annotations"] = json!({
                self.annotation(): json!(self).to_string(),
                "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true",
                "karpenter.sh/do-not-disrupt": "true",
            });
        }
        if cordons && !self.in_service {
            manifest["spec"] = json!({"unschedulable": true});
        }
        manifest
    }
}
