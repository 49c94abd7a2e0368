use std::fmt;

use serde::{Deserialize, Serialize};
use tranche_protocol::amount::Amount;
use tranche_protocol::selector::Selector;

use crate::check::Check;
use crate::config::StageConfig;
use crate::prepare_node::PrepareNode;
use crate::span::Span;
use crate::traffic::{RequestMatch, TrafficRouting};
use crate::window::Window;

#[cfg(feature = "crd")]
use schemars::JsonSchema;

/// How a change to one workload's pod template is released.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// The workload to release, in this namespace. It cannot be changed.
    pub workload_ref: WorkloadRef,
    /// Hands the workload back to Kubernetes, which finishes any release at its own pace.
    #[serde(default)]
    pub disabled: bool,
    /// If present, a change to a ConfigMap that the pod template refers to is released in steps too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage_config: Option<StageConfig>,
    /// The webhooks to tell, by their names in the chart's values. Without this field, the default webhooks are told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(
        feature = "crd",
        schemars(
            length(max = 10),
            inner(
                length(min = 1, max = 63),
                regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")
            )
        )
    )]
    pub notify: Option<Vec<String>>,
    /// Rollouts in this namespace that release first. While one of them releases or has failed, this Rollout replaces no pod.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(
        feature = "crd",
        schemars(
            length(max = 20),
            inner(
                length(min = 1, max = 63),
                regex(pattern = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$")
            )
        )
    )]
    pub after: Vec<String>,
    /// The steps, and what stops them.
    pub strategy: Strategy,
}

impl Spec {
    pub fn stages_secrets(&self) -> bool {
        self.stage_config.iter().any(|it| !it.secrets.is_empty())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct WorkloadRef {
    /// apps/v1, or apps.kruise.io/v1alpha1 for a CloneSet.
    #[cfg_attr(feature = "crd", schemars(extend("enum" = ["apps/v1", "apps.kruise.io/v1alpha1"])))]
    pub api_version: String,
    /// The workload's kind.
    pub kind: Kind,
    /// The workload's name.
    #[cfg_attr(feature = "crd", schemars(length(min = 1, max = 253)))]
    #[cfg_attr(
        feature = "crd",
        schemars(regex(pattern = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))
    )]
    pub name: String,
}

impl WorkloadRef {
    pub fn new(kind: Kind, name: &str) -> Self {
        Self {
            api_version: kind.api_version().into(),
            kind,
            name: name.into(),
        }
    }

    /// The workload as kubectl takes it, such as `daemonset/agent`.
    pub fn argument(&self) -> String {
        format!("{}/{}", self.kind.name().to_lowercase(), self.name)
    }
}

impl fmt::Display for WorkloadRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.name(), self.name)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub enum Kind {
    #[default]
    DaemonSet,
    Deployment,
    StatefulSet,
    CloneSet,
}

impl std::str::FromStr for Kind {
    type Err = &'static str;

    /// Reads a kind by any of the names that kubectl knows it by.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().trim_end_matches(".apps") {
            "daemonset" | "daemonsets" | "ds" => Ok(Self::DaemonSet),
            "deployment" | "deployments" | "deploy" => Ok(Self::Deployment),
            "statefulset" | "statefulsets" | "sts" => Ok(Self::StatefulSet),
            "cloneset"
            | "clonesets"
            | "clone"
            | "cloneset.apps.kruise.io"
            | "clonesets.apps.kruise.io" => Ok(Self::CloneSet),
            _ => Err("expected DaemonSet, Deployment, StatefulSet or CloneSet"),
        }
    }
}

impl Kind {
    /// The kinds that every cluster has.
    pub const ALL: [Self; 3] = [Self::DaemonSet, Self::Deployment, Self::StatefulSet];
    /// Those, and the ones that need a CRD.
    pub const KNOWN: [Self; 4] = [
        Self::DaemonSet,
        Self::Deployment,
        Self::StatefulSet,
        Self::CloneSet,
    ];

    pub fn api_version(self) -> &'static str {
        match self {
            Self::DaemonSet | Self::Deployment | Self::StatefulSet => "apps/v1",
            Self::CloneSet => "apps.kruise.io/v1alpha1",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::DaemonSet => "DaemonSet",
            Self::Deployment => "Deployment",
            Self::StatefulSet => "StatefulSet",
            Self::CloneSet => "CloneSet",
        }
    }

    /// Whether its pods belong to nodes.
    pub fn has_a_pod_per_node(self) -> bool {
        self == Self::DaemonSet
    }

    /// The kind of the objects that record this kind's revisions.
    pub fn revisions(self) -> &'static str {
        match self {
            Self::DaemonSet | Self::StatefulSet | Self::CloneSet => "ControllerRevision",
            Self::Deployment => "ReplicaSet",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct Strategy {
    /// Stops a release where it is. The change stays held. A rollback goes on regardless.
    #[serde(default)]
    pub paused: bool,
    /// The times at which pods may be replaced. The default is any time. A rollback goes on regardless.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "crd", schemars(length(max = 20)))]
    pub windows: Vec<Window>,
    /// Releases the change to a growing share of the pods.
    pub canary: Canary,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Canary {
    /// The steps, in order. If the last does not cover every pod, one more covers the rest.
    #[cfg_attr(feature = "crd", schemars(length(min = 1, max = 50)))]
    pub steps: Vec<Step>,
    /// Node labels. Every combination of their values gets a new pod before any gets a second.
    /// For a DaemonSet only.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(
        feature = "crd",
        schemars(length(max = 8), inner(length(min = 1, max = 317)))
    )]
    pub spread_by: Vec<String>,
    /// How many new pods may fail before the release does: a count, or a percentage of the step.
    /// The default is 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_threshold: Option<Amount>,
    /// How often a container of a new pod may restart before the pod has failed. The default is 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(range(max = 1_000_000)))]
    pub max_restarts: Option<u32>,
    /// How long an error that can heal may last before the pod has failed, such as a registry
    /// that does not answer. The default is 90.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(range(max = 2_147_483_647)))]
    pub error_grace_seconds: Option<u32>,
    /// The longest time without progress before the release fails. Pauses and minReadySeconds do
    /// not count. The default is 600.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(range(min = 1, max = 2_147_483_647)))]
    pub progress_deadline_seconds: Option<u32>,
    /// What a failed release does: Rollback to the stable revision, which is the default, or Pause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_failure: Option<OnFailure>,
    /// For this long after a release has ended, going back to the revision that was stable before it is
    /// a rollback: seconds as a number, or 90s, 10m, 1h30m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback_window: Option<Span>,
    /// Pulls the new images on a node, and checks that the new pod fits, before the old pod goes.
    /// For a DaemonSet only.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub preflight: bool,
    /// Empties each node before its pod is replaced. For a DaemonSet only. It needs the chart value prepareNode.enabled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prepare_node: Option<PrepareNode>,
    /// Takes a ready pod away only if each PodDisruptionBudget that covers it allows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub respect_disruption_budgets: bool,
    /// Adds the new pods beside the full set of stable ones, until the last gate. For a Deployment only.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub enable_extra_workload_for_canary: bool,
    /// The route by which steps send requests to the new pods. Not for a DaemonSet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "crd", schemars(length(max = 1)))]
    pub traffic_routings: Vec<TrafficRouting>,
    /// What else to judge the new pods by. A gate stays shut until each has passed within its step.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "crd", schemars(length(max = 10)))]
    #[cfg_attr(feature = "crd", schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"])))]
    pub checks: Vec<Check>,
}

impl Canary {
    pub fn error_grace(&self) -> Span {
        Span::seconds(self.error_grace_seconds.unwrap_or(90).into())
    }

    pub fn progress_deadline(&self) -> Span {
        Span::seconds(self.progress_deadline_seconds.unwrap_or(600).into())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub enum OnFailure {
    Pause,
    Rollback,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// How many pods run the new revision once this step is done, those of earlier steps included:
    /// a count, or a percentage that is rounded up.
    pub replicas: Amount,
    /// Takes only the nodes that match, and counts replicas among them. For a DaemonSet only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<Selector>,
    /// How many pods may be unavailable during this step, in place of the workload's own budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unavailable: Option<Amount>,
    /// The percentage of requests that the new pods get once they are available. With neither this
    /// nor matches, every pod gets its share.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(
        feature = "crd",
        schemars(with = "Option<String>", regex(pattern = r"^([1-9]?[0-9]|100)%$"))
    )]
    pub traffic: Option<Amount>,
    /// The new pods get each request that fits any of these matches. On an HTTPRoute, traffic is then ignored.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(length(max = 16)))]
    pub matches: Option<Vec<RequestMatch>>,
    /// The gate after this step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause: Option<Pause>,
}

impl Step {
    /// The step that covers whatever the user's steps leave, and the only step of a rollback.
    pub const REST: Self = Self {
        replicas: Amount::Percent(100),
        node_selector: None,
        max_unavailable: None,
        traffic: None,
        matches: None,
        pause: None,
    };

    /// Whether it says which requests the new pods get.
    pub fn routes_traffic(&self) -> bool {
        self.traffic.is_some() || !self.matches().is_empty()
    }

    pub fn matches(&self) -> &[RequestMatch] {
        self.matches.as_deref().unwrap_or_default()
    }

    /// How long the gate after this step stays shut, if time opens it.
    pub fn soak(&self) -> Option<Span> {
        self.pause.as_ref()?.duration
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct Pause {
    /// How long to wait: seconds as a number, or 90s, 10m, 1h30m. Without it the gate waits for an
    /// approval, unless this is the last step and it covers every pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Span>,
}

/// What to tell someone who has written OpenKruise's v1alpha1.
pub const WRITE_WORKLOAD_REF: &str = "write spec.objectRef.workloadRef as spec.workloadRef, or have kubectl tranche convert -f do it";
pub const WRITE_REPLICAS: &str = "write weight: 20 as replicas: 20% and, with trafficRoutings, traffic: 20%, or have kubectl tranche convert -f do it";
