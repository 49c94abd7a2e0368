use jiff::Timestamp;
use serde::Deserialize;
use tranche_api::Meta;
use tranche_protocol::selector::Labels;
use tranche_protocol::text::ends_of;

use super::condition::{Condition, condition};
use super::cordon::Cordon;
use super::store::Object;
use tranche_protocol::placement::{Candidate, Taint};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Node {
    pub name: String,
    pub version: u64,
    pub created: Timestamp,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub ready: bool,
    /// When it last turned Ready, by its own clock.
    pub ready_since: Option<Timestamp>,
    /// The kubelet's message while `Ready` is `False`. A silent kubelet leaves `Ready` as `Unknown`, which
    /// gives `None`.
    pub complaint: Option<String>,
    /// Whether it is cordoned, and not by a Rollout. Such a node may be about to leave.
    pub cordoned: bool,
    pub unschedulable: bool,
    /// When Kubernetes tainted it for that.
    pub unschedulable_since: Option<Timestamp>,
    /// The Rollouts' cordons.
    pub cordons: Box<[Cordon]>,
    /// The conditions other than `Ready`, by type. Each value is `False`, `Unknown`, or the Unix second at
    /// which the condition turned true.
    pub conditions: Labels,
}

pub(super) const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";

/// The taints of a node that is being taken away on purpose, or reclaimed by its cloud.
const LEAVING: [&str; 10] = [
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "node.cloudprovider.kubernetes.io/shutdown",
    "node.kubernetes.io/out-of-service",
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/spot-itn",
    "aws-node-termination-handler/asg-lifecycle-termination",
    "aws-node-termination-handler/scheduled-maintenance",
    "aws-node-termination-handler/rebalance-recommendation",
];

impl Node {
    pub fn cordon_of(&self, rollout_uid: &str) -> Option<&Cordon> {
        self.cordons
            .iter()
            .find(|it| it.uid == rollout_uid && !it.in_service)
    }

    pub(crate) fn is_leaving(&self) -> bool {
        let tainted = |taint: &Taint| LEAVING.contains(&taint.key.as_str());
        let shuts_down = |complaint: &String| complaint.contains("node is shutting down");
        self.cordoned || self.taints.iter().any(tainted) || self.complaint.iter().any(shuts_down)
    }

    pub(crate) fn why_not_ready(&self) -> String {
        match self.complaint.as_deref() {
            None | Some("") => "node is NotReady".into(),
            Some(complaint) => format!("node is NotReady: {complaint}"),
        }
    }
}

impl<'a> From<&'a Node> for Candidate<'a> {
    fn from(node: &'a Node) -> Self {
        Self {
            name: &node.name,
            labels: &node.labels,
            taints: &node.taints,
        }
    }
}

impl Object for Node {
    fn name(&self) -> &str {
        &self.name
    }

    fn version(&self) -> u64 {
        self.version
    }

    fn repeats(&self, known: &Self) -> bool {
        *known
            == Self {
                version: known.version,
                ..self.clone()
            }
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
#[serde(default)]
struct Spec {
    taints: Vec<TimedTaint>,
    unschedulable: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TimedTaint {
    #[serde(flatten)]
    taint: Taint,
    time_added: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

impl From<Wire> for Node {
    fn from(
        Wire {
            metadata,
            spec,
            status,
        }: Wire,
    ) -> Self {
        let annotations = metadata.annotations.iter();
        let cordons: Box<[_]> = annotations
            .filter_map(|(key, value)| Cordon::read(key, value))
            .collect();
        Self {
            name: metadata.name,
            version: metadata.resource_version,
            created: metadata.creation_timestamp.unwrap_or_default(),
            labels: metadata.labels.into_iter().collect(),
            unschedulable_since: spec
                .taints
                .iter()
                .find(|it| it.taint.key == CORDON_TAINT)
                .and_then(|it| it.time_added),
            taints: spec.taints.into_iter().map(|it| it.taint).collect(),
            ready: condition(&status.conditions, "Ready", "True").is_some(),
            ready_since: condition(&status.conditions, "Ready", "True")
                .and_then(|it| it.last_transition_time),
            complaint: condition(&status.conditions, "Ready", "False")
                .map(|ready| ends_of(&ready.message)),
            cordoned: spec.unschedulable && cordons.iter().all(|it| it.in_service),
            unschedulable: spec.unschedulable,
            cordons,
            conditions: status
                .conditions
                .iter()
                .filter(|it| it.kind != "Ready")
                .map(|it| match it.status.as_str() {
                    "True" => (
                        &it.kind,
                        it.last_transition_time
                            .unwrap_or(Timestamp::MAX)
                            .as_second()
                            .to_string(),
                    ),
                    "False" => (&it.kind, "False".into()),
                    _ => (&it.kind, "Unknown".into()),
                })
                .collect(),
        }
    }
}
