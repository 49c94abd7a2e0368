//! Emptying a node before its agent is replaced.

use jiff::Timestamp;
#[cfg(feature = "crd")]
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tranche_protocol::selector::Selector;

use crate::span::Span;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct PrepareNode {
    /// Drain, the default, cordons the node and evicts its pods. Cordon waits for them to end by themselves.
    /// WaitForDrain takes a node only while someone else has cordoned and emptied it.
    pub mode: PrepareMode,
    /// The pods that must leave first, in any namespace. By default, all that kubectl drain would evict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_selector: Option<Selector>,
    /// How long a node may stay cordoned before it is empty. It is then given back. The default is 30m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Span>,
    /// Evicts pods that have an emptyDir too, whose data is lost.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub delete_empty_dir_data: bool,
    /// Evicts pods that have no controller too, which nothing creates again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub force: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub enum PrepareMode {
    #[default]
    Drain,
    Cordon,
    WaitForDrain,
}

impl PrepareNode {
    pub fn timeout(&self) -> Span {
        self.timeout
            .map_or(Span::seconds(1800), |it| it.max(Span::seconds(1)))
    }

    /// Whether Tranche itself cordons the node.
    pub fn cordons(&self) -> bool {
        self.mode != PrepareMode::WaitForDrain
    }
}

/// A node that could not be emptied, and was given back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct Undrained {
    /// When it was given back.
    #[cfg_attr(feature = "crd", schemars(with = "String"))]
    pub at: Timestamp,
    /// The pod that was in the way, and why.
    pub reason: String,
}
