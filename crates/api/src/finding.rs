//! What the status says is wrong.

use jiff::Timestamp;
#[cfg(feature = "crd")]
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Something that is wrong in one place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct Finding {
    /// For a DaemonSet, the node's name. For any other kind, the pod's name.
    pub name: String,
    /// The pod, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// The node, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// What is wrong.
    pub reason: String,
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.pod, &self.node) {
            (Some(pod), Some(node)) => write!(f, "pod {pod} on node {node}"),
            (Some(pod), None) => write!(f, "pod {pod}"),
            (None, Some(node)) => write!(f, "node {node}"),
            (None, None) => write!(f, "{}", self.name),
        }?;
        write!(f, " ({})", self.reason)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct Fault {
    /// The kind of fault, in one word.
    pub cause: String,
    #[serde(flatten)]
    pub finding: Finding,
}

/// How often a kubelet has evicted the new pod from one place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct Evictions {
    pub count: u32,
    /// The UID of the last of those pods.
    pub last: String,
}

/// How often a new pod has lost its readiness and regained it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Flaps {
    /// How many times running.
    pub count: u32,
    /// The pod's UID.
    pub pod: String,
    /// The pod's restarts when the count began. A later restart is no flap.
    pub restarts: u32,
    /// When the pod last turned ready, by its node's clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(with = "Option<String>"))]
    pub ready_since: Option<Timestamp>,
}

/// An error that may yet heal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct PendingError {
    /// For a DaemonSet, the node's name. For any other kind, the pod's name.
    pub name: String,
    /// The cause of failure that this error becomes if it lasts.
    pub cause: String,
    /// When it was first seen.
    #[cfg_attr(feature = "crd", schemars(with = "String"))]
    pub since: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct FailedRevision {
    /// The revision that failed.
    pub revision: String,
    /// A digest of its template, by which it is known if it returns under another name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub template: String,
    /// A digest of its pod spec and its config, by which it is known if it returns with other annotations.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub change: String,
    /// The name of this verdict. A retry must repeat it.
    pub id: String,
    /// The kinds of fault that failed it.
    pub causes: Vec<String>,
    /// What happened, and where.
    pub message: String,
}

impl FailedRevision {
    /// Whether a person gave the revision up before anything had failed.
    pub fn is_abort(&self) -> bool {
        self.causes == [tranche_protocol::names::ABORTED_CAUSE]
    }

    /// The verdict as a sentence.
    pub fn sentence(&self) -> String {
        match self.is_abort() {
            true => format!("Revision {} was aborted.", self.revision),
            false => format!("Revision {} failed: {}.", self.revision, self.message),
        }
    }
}
