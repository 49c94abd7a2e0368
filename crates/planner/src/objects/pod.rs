use jiff::Timestamp;
use serde::Deserialize;
use tranche_api::{Finding, Meta, Span};
use tranche_protocol::names;
use tranche_protocol::placement::Affinity;
use tranche_protocol::selector::Labels;
use tranche_protocol::text::digest;

use super::condition::condition;
use super::pod_status::Status;
use super::store::Object;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Pod {
    pub name: String,
    pub uid: String,
    pub version: u64,
    pub created: Timestamp,
    /// When it was bound to its node, if that was long after its creation, as behind a scheduling gate.
    pub scheduled_late: Option<Timestamp>,
    pub labels: Labels,
    /// The revision hash in the pod's labels.
    pub revision: String,
    /// The node that it is bound to or, for a DaemonSet's pod, meant for.
    pub node: Option<String>,
    /// The UID of the workload or ReplicaSet that owns the pod. Lending the pod to a Rollout does not change `owner`.
    pub owner: Option<String>,
    /// Whether `owner` is a Deployment's ReplicaSet.
    pub in_deployment: bool,
    /// The UID of the Rollout that has borrowed the pod from its DaemonSet, so that a new pod can start beside it.
    pub lent_to: Option<String>,
    pub terminating: bool,
    /// Whether it has Tranche's scheduling gate, and so cannot start.
    pub gated: bool,
    /// Whether it has stopped for good, as an evicted pod has.
    pub finished: bool,
    /// Whether no kubelet has reported on it.
    pub unreported: bool,
    /// Whether the pod is still Pending, or failed before any container was reported, as when a kubelet rejects it.
    pub unstarted: bool,
    /// Whether the pod has the `DisruptionTarget` condition: Kubernetes is ending it through no fault of the pod's.
    pub disrupted: bool,
    pub ready_since: Option<Timestamp>,
    /// The digest of the template's stamp, which names the ConfigMap snapshots that the pod should read.
    /// `staged` says whether the pod policy has pointed the pod at those snapshots.
    pub stamp: Option<String>,
    pub staged: bool,
    pub deletion_cost: i32,
    /// The most restarts of any one of its containers.
    pub restarts: u32,
    /// Why it is not running, in Kubernetes' words: a reason, then a colon and any message.
    pub fault_reason: Option<String>,
    /// How a container last ended: its name, exit code and reason.
    pub last_exit: Option<String>,
    /// Whether this version of the pod came from the reply to our own patch, and not yet from the watch.
    /// Until the watch delivers it, the cached state of other pods may predate this patch and earlier ones.
    pub ahead_of_watch: bool,
}

impl Pod {
    /// The pod as it is once a delete has been accepted.
    pub fn deleted(self) -> Self {
        Self {
            terminating: true,
            ..self
        }
    }

    /// The pod as the reply to a patch shows it.
    pub fn patched(self) -> Self {
        Self {
            ahead_of_watch: true,
            ..self
        }
    }

    /// Since when the pod has had the chance to start.
    pub fn began(&self) -> Timestamp {
        self.scheduled_late.unwrap_or(self.created)
    }

    /// `creationTimestamp` has whole seconds, so a pod created in the same second as `instant` counts.
    pub(crate) fn was_created_since(&self, instant: Timestamp) -> bool {
        self.created.as_second() >= instant.as_second()
    }

    /// Whether the pod should read snapshots of its ConfigMaps, but reads the live ones.
    pub fn reads_live_config(&self) -> bool {
        self.stamp.is_some() && !self.staged
    }

    /// A finding named after the pod itself, for use when there is no slot to name.
    pub(crate) fn finding(&self, reason: String) -> Finding {
        Finding {
            name: self.name.clone(),
            pod: Some(self.name.clone()),
            node: self.node.clone(),
            reason,
        }
    }

    /// When the pod becomes available, if it stays ready.
    pub fn available_at(&self, min_ready: Span) -> Option<Timestamp> {
        let ready_since = self.ready_since.filter(|_| !self.terminating)?;
        // Without `minReadySeconds`, a ready pod is available whatever any clock says. With it, count from no earlier
        // than the pod's creation, so that a node whose clock runs behind cannot shorten the wait.
        Some(match min_ready.seconds {
            0 => Timestamp::MIN,
            _ => min_ready.after(ready_since.max(self.created)),
        })
    }
}

impl Object for Pod {
    fn name(&self) -> &str {
        &self.name
    }

    fn version(&self) -> u64 {
        self.version
    }

    /// A change of labels alone needs no pass. Labels matter only to a PodDisruptionBudget, whose own
    /// status then changes and causes one.
    fn repeats(&self, known: &Self) -> bool {
        *known
            == Self {
                version: known.version,
                labels: known.labels.clone(),
                ..self.clone()
            }
    }

    /// A pod never stops terminating, so a copy that is not terminating predates one of the same UID that is.
    fn predates(&self, known: &Self) -> bool {
        self.version < known.version
            || (self.uid == known.uid && known.terminating && !self.terminating)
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
    node_name: Option<String>,
    affinity: Affinity,
    scheduling_gates: Vec<SchedulingGate>,
}

#[derive(Deserialize)]
struct SchedulingGate {
    name: String,
}

impl From<Wire> for Pod {
    fn from(
        Wire {
            metadata,
            spec,
            status,
        }: Wire,
    ) -> Self {
        let owners = &metadata.owner_references;
        let borrower = owners
            .iter()
            .find(|owner| owner.controller && owner.api_version == names::API_VERSION);
        let owner = owners.iter().find(|owner| {
            (owner.api_version == "apps/v1" || owner.api_version.starts_with("apps.kruise.io/"))
                && (owner.controller || borrower.is_some())
        });
        let created = metadata.creation_timestamp.unwrap_or_default();
        // OpenKruise gives a pod the new revision's label just before the kubelet reports it unready for an in-place
        // update. Count the pod as unready from the start, or it would look both updated and ready.
        let is_updating = condition(&status.conditions, "InPlaceUpdateReady", "False").is_some();
        let updated_in_place = metadata
            .annotation("apps.kruise.io/inplace-update-state")
            .and_then(|state| {
                serde_json::from_str::<serde_json::Value>(state).ok()?["updateTimestamp"]
                    .as_str()?
                    .parse()
                    .ok()
            });
        Self {
            owner: owner.map(|owner| owner.uid.clone()),
            in_deployment: owner.is_some_and(|owner| owner.kind == "ReplicaSet")
                && !metadata.revision().is_empty(),
            lent_to: borrower.map(|owner| owner.uid.clone()),
            deletion_cost: metadata
                .annotation("controller.kubernetes.io/pod-deletion-cost")
                .and_then(|cost| cost.parse().ok())
                .unwrap_or(0),
            revision: metadata.revision(),
            stamp: metadata.annotation(names::SNAPSHOTS).map(digest),
            staged: metadata.labels.contains_key(names::STAGED_LABEL),
            finished: matches!(status.phase.as_str(), "Failed" | "Succeeded"),
            unreported: status.phase == "Pending" && !status.lists_containers(),
            unstarted: status.phase == "Pending"
                || status.phase == "Failed" && !status.lists_containers(),
            disrupted: condition(&status.conditions, "DisruptionTarget", "True").is_some(),
            labels: metadata.labels.into_iter().collect(),
            name: metadata.name,
            uid: metadata.uid,
            version: metadata.resource_version,
            created,
            scheduled_late: condition(&status.conditions, "PodScheduled", "True")
                .and_then(|it| it.last_transition_time)
                .filter(|at| Span::seconds(10).after(created) < *at),
            node: spec
                .node_name
                .or_else(|| spec.affinity.only_node().map(String::from)),
            gated: spec
                .scheduling_gates
                .iter()
                .any(|it| it.name == names::SCHEDULING_GATE),
            terminating: metadata.deletion_timestamp.is_some(),
            ready_since: condition(&status.conditions, "Ready", "True")
                .filter(|_| !is_updating)
                .map(|ready| ready.last_transition_time.unwrap_or(created)),
            restarts: updated_in_place.map_or_else(
                || status.restarts(),
                |time| status.restarts_since_update(time),
            ),
            last_exit: status.last_exit(),
            fault_reason: status.fault_reason(),
            ahead_of_watch: false,
        }
    }
}
