//! The releases that have ended, and what people did to them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tranche_protocol::names;

use crate::freeze::FreezeRecord;

#[cfg(feature = "crd")]
use schemars::JsonSchema;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PastRelease {
    /// The workload's UID, and its generation when the release began.
    pub id: String,
    /// The revision that it went to.
    pub revision: String,
    /// That revision's first ten images.
    #[serde(default)]
    pub images: Vec<String>,
    /// Whether it was a rollback.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rollback: bool,
    /// Whether it was a rollback that onFailure began.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub automatic: bool,
    /// When it began.
    #[cfg_attr(feature = "crd", schemars(with = "String"))]
    pub started_at: Timestamp,
    /// When it ended.
    #[cfg_attr(feature = "crd", schemars(with = "String"))]
    pub ended_at: Timestamp,
    /// The step that it ended at.
    pub step: usize,
    /// How it ended. Superseded means that another template came first.
    pub outcome: PastOutcome,
    /// Why it failed, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<String>,
    /// Who approved, promoted, paused, aborted, retried or rechecked it, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub signals: Vec<Signal>,
    /// The last five freezes that stopped it or let it through, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub freezes: Vec<FreezeRecord>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub enum PastOutcome {
    Completed,
    RolledBack,
    HandedBack,
    Failed,
    Aborted,
    Superseded,
}

/// Something that a person told a release to do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct Signal {
    /// What the person did.
    pub action: SignalKind,
    /// The gate, release or verdict that the person named. For a pause, it is the Rollout's generation.
    pub target: String,
    /// The step that the release was at.
    pub step: usize,
    /// The person's user name, if they acted through kubectl tranche.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// When the controller saw it.
    #[cfg_attr(feature = "crd", schemars(with = "String"))]
    pub at: Timestamp,
    /// The verdict that a retry or a recheck lifted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub enum SignalKind {
    Approved,
    Promoted,
    Aborted,
    Retried,
    Rechecked,
    Paused,
}

impl SignalKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Approved => "Approved",
            Self::Promoted => "Promoted",
            Self::Aborted => "Aborted",
            Self::Retried => "Retried",
            Self::Rechecked => "Rechecked",
            Self::Paused => "Paused",
        }
    }

    /// The annotation on the Rollout that names the target.
    pub fn annotation(self) -> &'static str {
        match self {
            Self::Approved => names::APPROVED,
            Self::Promoted => names::PROMOTED,
            Self::Aborted => names::ABORTED,
            Self::Retried => names::RETRIED,
            Self::Rechecked => names::RECHECKED,
            Self::Paused => names::PAUSED,
        }
    }

    /// The annotation that repeats the target, and after a space names the user. So a name that is
    /// left from an earlier signal is not taken for a later one's.
    pub fn author_annotation(self) -> String {
        format!("{}-by", self.annotation())
    }
}

/// The revision that was stable before the present one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PreviousStable {
    /// That revision's hash.
    pub revision: String,
    /// When the release that replaced it ended.
    #[cfg_attr(feature = "crd", schemars(with = "String"))]
    pub replaced_at: Timestamp,
}

/// A protected DaemonSet that was deleted at about the time when another was created in its namespace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Replaced {
    /// The deleted DaemonSet's name.
    pub name: String,
    /// The hash of its stable revision, which kubectl tranche undo goes back to.
    pub stable_revision: String,
}
