use serde::Deserialize;
use tranche_api::Meta;
use tranche_protocol::amount::Amount;
use tranche_protocol::selector::Selector;

use super::condition::{Condition, condition};
use super::store::Object;

/// A PodDisruptionBudget.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct DisruptionBudget {
    pub name: String,
    pub version: u64,
    /// A budget with no selector covers no pod.
    pub selector: Option<Selector>,
    pub min_available: Option<Amount>,
    pub max_unavailable: Option<Amount>,
    /// `status.disruptionsAllowed`, if Kubernetes has computed it for the current spec. For a DaemonSet's
    /// pods, Kubernetes can compute it only from a `minAvailable` that is a count.
    pub allowed: Option<usize>,
    /// How many pods the status counts as down. It is 0 unless a disruption is allowed, as it matters only then.
    pub counted: usize,
    /// Whether Kubernetes has failed to compute `disruptionsAllowed`, which it reports as `SyncFailed`.
    pub is_unworkable: bool,
}

impl Object for DisruptionBudget {
    fn name(&self) -> &str {
        &self.name
    }

    fn version(&self) -> u64 {
        self.version
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    selector: Option<Selector>,
    min_available: Option<Amount>,
    max_unavailable: Option<Amount>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    observed_generation: i64,
    disruptions_allowed: usize,
    expected_pods: usize,
    current_healthy: usize,
    conditions: Vec<Condition>,
}

impl From<Wire> for DisruptionBudget {
    fn from(
        Wire {
            metadata,
            spec,
            status,
        }: Wire,
    ) -> Self {
        let failed = condition(&status.conditions, "DisruptionAllowed", "False")
            .is_some_and(|it| it.reason == "SyncFailed");
        let current = status.observed_generation >= metadata.generation && !failed;
        Self {
            name: metadata.name,
            version: metadata.resource_version,
            selector: spec.selector,
            min_available: spec.min_available,
            max_unavailable: spec.max_unavailable,
            allowed: current.then_some(status.disruptions_allowed),
            counted: match status.disruptions_allowed {
                0 => 0,
                _ => status.expected_pods.saturating_sub(status.current_healthy),
            },
            is_unworkable: failed,
        }
    }
}
