//! The ClusterRolloutPolicy, which keeps a Rollout for each workload that it selects.

#[cfg(feature = "crd")]
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tranche_protocol::selection::Selection;

use crate::config::Activation;
use crate::meta::Meta;
use crate::span::Span;
use crate::spec::{Kind, Spec, WorkloadRef};
use crate::status::Condition;

#[derive(Debug, Clone, Default, Deserialize)]
pub struct ClusterPolicy {
    pub metadata: Meta,
    pub spec: ClusterPolicySpec,
    #[serde(default, deserialize_with = "or_default")]
    pub status: ClusterPolicyStatus,
}

impl ClusterPolicy {
    pub const KIND: &str = "ClusterRolloutPolicy";
}

/// The controller works the whole status out again, so nothing is lost with one that cannot be read.
fn or_default<'de, D: serde::Deserializer<'de>>(
    stored: D,
) -> Result<ClusterPolicyStatus, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(stored)?).unwrap_or_default())
}

/// Which workloads to protect, and with what Rollout.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ClusterPolicySpec {
    #[serde(flatten)]
    pub selection: Selection,
    /// How many of this policy's Rollouts may release at once. The others wait in the order in which their changes
    /// came. The default is no limit.
    #[cfg_attr(feature = "crd", schemars(range(min = 1, max = 1_000_000)))]
    pub max_concurrent_releases: Option<usize>,
    /// If present, a new DaemonSet's pods start in steps too. Without it, they start on every node at once.
    pub first_install: Option<FirstInstall>,
    /// The spec of each Rollout, with no workloadRef.
    pub template: Value,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct FirstInstall {
    /// In a cluster that is younger than this, a new DaemonSet starts everywhere at once: seconds as a number, or 90s,
    /// 10m, 1h30m. The age is that of the namespace kube-system. The default is 1h.
    pub min_cluster_age: Option<Span>,
}

impl FirstInstall {
    pub fn min_cluster_age(&self) -> Span {
        self.min_cluster_age.unwrap_or(Span::seconds(3600))
    }
}

impl ClusterPolicySpec {
    /// Whether its Rollouts for this kind have each node emptied before they replace its pod.
    pub fn prepares_nodes(&self, kind: Kind) -> bool {
        kind.has_a_pod_per_node() && self.template["strategy"]["canary"]["prepareNode"].is_object()
    }

    /// The template as the spec of one workload's Rollout, without the fields that its kind cannot have.
    pub fn rollout_spec(&self, subject: &WorkloadRef) -> serde_json::Result<Spec> {
        let mut fields = self.template.as_object().cloned().unwrap_or_default();
        fields.insert("workloadRef".into(), json!(subject));
        let mut spec: Spec = serde_json::from_value(fields.into())?;
        let canary = &mut spec.strategy.canary;
        if !subject.kind.has_a_pod_per_node() {
            (canary.spread_by, canary.preflight, canary.prepare_node) = (Vec::new(), false, None);
        }
        canary.enable_extra_workload_for_canary &= subject.kind == Kind::Deployment;
        spec.stage_config
            .take_if(|_| subject.kind == Kind::CloneSet);
        if let Some(staging) = &mut spec.stage_config {
            // A Rollout's own default would restart every selected workload as the policy is applied.
            staging.activation.get_or_insert(Activation::NextRelease);
        }
        Ok(spec)
    }
}

/// What the policy protects, and what in the cluster is not protected.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterPolicyStatus {
    /// The generation of the policy that this status describes.
    pub observed_generation: i64,
    /// How many of the workloads that fall to this policy are protected, by its Rollouts or by hand-written ones.
    pub protected: usize,
    /// How many workloads this policy selects that fall to a policy whose name sorts earlier.
    pub overridden: usize,
    /// How many workloads the list unprotected would have if it had no limit.
    pub unprotected_count: usize,
    /// Each DaemonSet of the cluster that is not protected, and each such workload of another kind that this policy
    /// selects. At most 200 are listed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unprotected: Vec<Unprotected>,
    /// Whether a new DaemonSet's pods start in steps now. The condition Ready says why not.
    pub stages_first_installs: bool,
    /// Ready is true once every workload that falls to this policy is protected or passed over.
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct Unprotected {
    /// The workload's kind.
    pub kind: Kind,
    /// The workload's namespace.
    pub namespace: String,
    /// The workload's name.
    pub name: String,
    /// Why it is not protected, in one word.
    pub reason: Gap,
    /// Why it is not protected, and what to do about that.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::VariantArray)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub enum Gap {
    NotSelected,
    OptedOut,
    OnDelete,
    Recreate,
    KubewardenNamespace,
    ExcludedNamespace,
    TrancheItself,
    RolloutDisabled,
    RolloutRefused,
    NotHeld,
    Pending,
}

impl Gap {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// Whether a policy means to protect the workload, and has not yet succeeded.
    pub fn is_unintended(self) -> bool {
        matches!(self, Self::RolloutRefused | Self::NotHeld | Self::Pending)
    }
}
