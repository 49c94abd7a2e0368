//! The ReleaseFreeze. While it exists, no release in the cluster goes forward.
//!
//! It is an object of its own, which the plugin creates and no manifest has, so that no GitOps sync can lift it.

use jiff::Timestamp;
#[cfg(feature = "crd")]
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tranche_protocol::text::excerpt;

use crate::meta::Meta;

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Freeze {
    pub metadata: Meta,
    pub spec: FreezeSpec,
}

impl Freeze {
    pub const KIND: &str = "ReleaseFreeze";
}

/// Who has stopped the cluster's releases, and why.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct FreezeSpec {
    #[serde(flatten)]
    pub order: Order,
    /// The releases that go on all the same.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "crd", schemars(length(max = 100)))]
    pub let_through: Vec<LetThrough>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct Order {
    /// Why the person did this.
    #[cfg_attr(feature = "crd", schemars(length(min = 1, max = 240)))]
    pub reason: String,
    /// The person's user name. The API server refuses anyone else's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(length(max = 1024)))]
    pub by: Option<String>,
}

impl std::fmt::Display for Order {
    /// Such as ` by alice: incident 12`, to follow a verb.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.by
            .iter()
            .try_for_each(|by| write!(f, " by {}", excerpt(by)))?;
        write!(f, ": {}", excerpt(self.reason.trim_end_matches('.')))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct LetThrough {
    /// The Rollout, as NAMESPACE/NAME.
    pub rollout: String,
    /// The release's ID, from the Rollout's status.release.id.
    pub release: String,
    #[serde(flatten)]
    pub order: Order,
}

/// A freeze that stopped a release, or the exception that let it through.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct FreezeRecord {
    /// Whether the release was let through, and not stopped.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub let_through: bool,
    #[serde(flatten)]
    pub order: Order,
    /// When the controller saw it.
    #[cfg_attr(feature = "crd", schemars(with = "String"))]
    pub at: Timestamp,
}

impl std::fmt::Display for FreezeRecord {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let what = if self.let_through {
            "let through the freeze"
        } else {
            "frozen"
        };
        write!(f, "{what}{}", self.order)
    }
}
