//! Staging a workload's ConfigMaps and Secrets with its pods.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tranche_protocol::config_source::ConfigSource;
use tranche_protocol::names::ROOT_CA;
use tranche_protocol::stamp::Stamp;

#[cfg(feature = "crd")]
use schemars::JsonSchema;

#[cfg(feature = "crd")]
const NAME: &str = "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(default)]
pub struct StageConfig {
    /// The ConfigMaps that stay live. kube-root-ca.crt always does.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(
        feature = "crd",
        schemars(length(max = 100), inner(length(min = 1, max = 253)))
    )]
    pub except: Vec<String>,
    /// The ConfigMaps that the agent reads through the API as it starts. An argument or a variable that names one is
    /// given its snapshot's name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(
        feature = "crd",
        schemars(length(max = 20), inner(length(min = 1, max = 253), regex(pattern = NAME)))
    )]
    pub include: Vec<String>,
    /// The Secrets to stage, of those that the pod template refers to. The chart value stageConfig.secretNamespaces must
    /// list this namespace. A rollback brings back a Secret's earlier content.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(
        feature = "crd",
        schemars(length(max = 8), inner(length(min = 1, max = 253), regex(pattern = NAME)))
    )]
    pub secrets: Vec<String>,
    /// When staging begins. Immediate, the default, replaces the pods in steps now. NextRelease restarts
    /// nothing, and begins with the next change to the pod template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activation: Option<Activation>,
}

impl StageConfig {
    /// Whether it lets this be staged.
    pub fn allows(&self, source: ConfigSource<'_>) -> bool {
        let lists = |list: &[String]| list.iter().any(|it| it == source.name());
        match source {
            ConfigSource::Secret(_) => lists(&self.secrets),
            ConfigSource::ConfigMap(name) | ConfigSource::Included(name) => {
                name != ROOT_CA && !lists(&self.except)
            }
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub enum Activation {
    Immediate,
    NextRelease,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct ConfigStatus {
    /// The last stamp that was made from the live ConfigMaps. It names a snapshot of each.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offered: Option<Stamp>,
    /// The live ConfigMaps as they were last seen. It is kept while a guard stands or the Rollout is disabled, to notice
    /// an edit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seen: Option<Stamp>,
    /// The workload and its live ConfigMaps as they were when the controller first saw the guard.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found: Option<FoundConfig>,
    /// A digest of the template that spec.disabled left stamped. The stamp goes once the template or the content changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_template: Option<String>,
    /// The last ten stable revisions, newest first. If the workload goes back to one of them, it keeps that
    /// revision's snapshots until a ConfigMap is edited again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub proven: Vec<String>,
    /// Whether the Rollout asked for staging before the chart allowed it. Unless activation is set, staging
    /// then begins with the next release, so that upgrading the chart restarts no pod.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub predates_support: bool,
    /// A change that has yet to be stamped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<PendingStamp>,
    /// The revisions that Kubernetes recorded before their stamp. They are deleted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drafts: Vec<String>,
    /// The ConfigMaps whose edits last restarted the release, and how many times in a row each has done so.
    #[serde(skip_serializing_if = "std::collections::BTreeMap::is_empty")]
    pub restarts: std::collections::BTreeMap<String, u32>,
    /// The last replacement of a pod that read the live content.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replacement: Option<Replacement>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PendingStamp {
    /// A digest of the template and the live content.
    pub digest: String,
    /// When the digest last changed.
    #[cfg_attr(feature = "crd", schemars(with = "String"))]
    pub changed_at: Timestamp,
    /// When the first of these changes was seen.
    #[cfg_attr(feature = "crd", schemars(with = "String"))]
    pub since: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Replacement {
    /// When the controller decided to replace the pod.
    #[cfg_attr(feature = "crd", schemars(with = "String"))]
    pub at: Timestamp,
    /// How many replacements in a row have given another pod that read the live ConfigMaps.
    pub in_vain: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct FoundConfig {
    /// The generation in the guard, which tells this guard from a later one.
    pub generation: i64,
    /// The workload's resourceVersion at that time.
    pub version: u64,
    /// The live ConfigMaps at that time, as a stamp.
    pub content: Stamp,
}
