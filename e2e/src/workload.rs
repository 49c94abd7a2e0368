//! What the scenarios need to know about each kind of workload.

use serde_json::{Value, json};

use crate::api::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Workload {
    DaemonSet,
    Deployment,
    StatefulSet,
    CloneSet,
}

impl Workload {
    /// Those that need no CRD.
    pub const ALL: [Self; 3] = [Self::DaemonSet, Self::Deployment, Self::StatefulSet];

    pub fn kind(self) -> String {
        format!("{self:?}")
    }

    pub fn api_version(self) -> &'static str {
        if self == Self::CloneSet {
            "apps.kruise.io/v1alpha1"
        } else {
            "apps/v1"
        }
    }

    pub fn plural(self) -> String {
        self.kind().to_lowercase() + "s"
    }

    /// The resource that records its templates.
    pub fn revisions(self) -> &'static str {
        match self {
            Self::Deployment => "replicasets",
            _ => "controllerrevisions",
        }
    }

    /// A `spec` that spells out the fields that a hold overrides.
    pub fn explicit_strategy(self) -> Value {
        let rolling = |limits| json!({"type": "RollingUpdate", "rollingUpdate": limits});
        match self {
            Self::DaemonSet => json!({"updateStrategy": rolling(json!({"maxUnavailable": 2}))}),
            Self::Deployment => {
                json!({"paused": false, "strategy": rolling(json!({"maxSurge": 2, "maxUnavailable": 1}))})
            }
            Self::CloneSet => json!({"updateStrategy": {"partition": 0}}),
            Self::StatefulSet => json!({"updateStrategy": rolling(json!({"partition": 0}))}),
        }
    }

    /// Whether a `spec` is one that a hold leaves. With a partition, any may be.
    pub(crate) fn is_held_form(self, spec: &Value) -> bool {
        match self {
            Self::DaemonSet => spec["updateStrategy"]["type"] == "OnDelete",
            Self::Deployment => spec["paused"] == true && spec["strategy"]["type"] == "Recreate",
            Self::StatefulSet | Self::CloneSet => true,
        }
    }

    /// The hash of the one among an object's own `revisions` that has its current template.
    pub(crate) fn current_hash(self, object: &Value, revisions: &[Value]) -> Option<String> {
        let hash = match self {
            Self::DaemonSet => {
                let newest = revisions.iter().max_by_key(|it| it["revision"].as_i64())?;
                text(&newest["metadata"]["labels"]["controller-revision-hash"])
            }
            Self::Deployment => {
                let pod = |of: &Value| {
                    let template = &of["spec"]["template"];
                    [
                        &template["spec"],
                        &template["metadata"]["annotations"]["tranche.dev/snapshots"],
                    ]
                    .map(Value::clone)
                };
                let current = revisions.iter().find(|set| pod(set) == pod(object))?;
                text(&current["metadata"]["labels"]["pod-template-hash"])
            }
            Self::StatefulSet | Self::CloneSet => object["status"]["updateRevision"]
                .as_str()?
                .rsplit('-')
                .next()?,
        };
        Some(hash.into())
    }

    /// Whether Kubernetes counts as many updated, available pods as are wanted, and no others.
    pub(crate) fn is_rolled_out(self, object: &Value, nodes: impl FnOnce() -> usize) -> bool {
        let (wanted, counts) = match self {
            Self::DaemonSet => (
                Some(nodes() as u64),
                [
                    "desiredNumberScheduled",
                    "updatedNumberScheduled",
                    "numberAvailable",
                ],
            ),
            _ => (
                object["spec"]["replicas"].as_u64(),
                ["replicas", "updatedReplicas", "availableReplicas"],
            ),
        };
        let status = &object["status"];
        status["observedGeneration"] == object["metadata"]["generation"]
            && counts
                .iter()
                .all(|count| status[count].as_u64().or(Some(0)) == wanted)
    }
}
