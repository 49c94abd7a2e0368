//! The little that the watcher keeps of each object.

use jiff::Timestamp;
use serde_json::Value;

use super::steps::{Step, span};
use super::workload::{Workload, image};
use crate::api::{self, condition, items, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Node,
    Pod,
    DaemonSet,
    Deployment,
    ReplicaSet,
    StatefulSet,
    CloneSet,
    Rollout,
}

pub struct Record {
    pub uid: String,
    pub version: u64,
    pub in_order: bool,
    /// When the change reached us, in Unix seconds. It is never before the change was made.
    pub seen: f64,
    /// `None` once it is gone.
    pub object: Option<Object>,
}

pub enum Object {
    Node(Node),
    Pod(Pod),
    Workload(Workload),
    ReplicaSet { image: String, emptied: bool },
    Rollout(Rollout),
}

pub struct Node {
    pub name: String,
    pub labels: Value,
    pub ready: bool,
    /// Whether its kubelet has stopped reporting.
    pub silent: bool,
    pub cordoned: bool,
}

pub struct Pod {
    pub name: String,
    /// The name of its workload, even while it is lent.
    pub workload: String,
    pub node: String,
    pub image: String,
    pub template_generation: String,
    pub ready_since: Option<f64>,
    /// Whether it is not ready although it has started, or has been kept from starting.
    pub failing: bool,
    /// Whether a kubelet has reported on its containers.
    pub reported: bool,
    /// Whether it is being deleted, or is a failed pod that its ReplicaSet keeps and no longer counts.
    pub terminating: bool,
    /// Whether a Rollout is among its owners.
    pub lent: bool,
    /// Whether a scheduling gate keeps it from running.
    pub gated: bool,
}

pub struct Rollout {
    pub name: String,
    pub steps: Vec<Step>,
    /// Whether a ClusterRolloutPolicy keeps it.
    pub kept: bool,
    pub disabled: bool,
    pub paused: bool,
    /// Whether the controller has said that it knows this spec.
    pub observed: bool,
    pub approval: String,
    /// The workload UID and generation that a promotion names.
    pub promotion: Option<(String, u64)>,
    pub progress_deadline: f64,
    pub rollback_window: Option<f64>,
    /// The gate on offer, and the index of the step that it follows.
    pub gate: Option<(String, usize)>,
}

impl Object {
    pub fn read(kind: Kind, object: &Value) -> Self {
        let (metadata, spec, status) = (&object["metadata"], &object["spec"], &object["status"]);
        let name = text(&metadata["name"]).to_owned();
        let ready = Some(condition(object, "Ready")).filter(|ready| ready["status"] == "True");
        let workload = |kind| Self::Workload(Workload::read(kind, object));
        match kind {
            Kind::Node => Self::Node(Node {
                name,
                labels: metadata["labels"].clone(),
                ready: ready.is_some(),
                silent: condition(object, "Ready")["status"] == "Unknown",
                cordoned: spec["unschedulable"] == true,
            }),
            Kind::Pod => Self::Pod(Pod {
                name,
                workload: workload_of(metadata).unwrap_or_default().into(),
                image: image(object),
                node: api::node_of(object).unwrap_or_default().into(),
                template_generation: text(&metadata["labels"]["pod-template-generation"]).into(),
                ready_since: ready.map(|ready| seconds(&ready["lastTransitionTime"])),
                failing: ready.is_none()
                    && items(&status["containerStatuses"])
                        .iter()
                        .any(|it| it["state"]["waiting"]["reason"] != "ContainerCreating"),
                reported: status["containerStatuses"].is_array(),
                terminating: metadata["deletionTimestamp"].is_string()
                    || status["phase"] == "Failed"
                        && metadata["ownerReferences"][0]["kind"] == "ReplicaSet",
                lent: api::is_lent(object),
                gated: api::is_gated(object),
            }),
            Kind::DaemonSet => workload(crate::workload::Workload::DaemonSet),
            Kind::Deployment => workload(crate::workload::Workload::Deployment),
            Kind::StatefulSet => workload(crate::workload::Workload::StatefulSet),
            Kind::CloneSet => workload(crate::workload::Workload::CloneSet),
            Kind::ReplicaSet => Self::ReplicaSet {
                image: image(&spec["template"]),
                emptied: spec["replicas"] == 0,
            },
            Kind::Rollout => {
                let release = &status["release"];
                let gate = release["gate"].as_str().zip(release["step"].as_u64());
                let promoted = text(&metadata["annotations"]["tranche.dev/promoted"]);
                let deadline = &spec["strategy"]["canary"]["progressDeadlineSeconds"];
                Self::Rollout(Rollout {
                    name,
                    steps: Step::read_all(&spec["strategy"]["canary"]),
                    kept: metadata["labels"]["tranche.dev/policy"].is_string(),
                    disabled: spec["disabled"] == true,
                    paused: spec["strategy"]["paused"] == true,
                    observed: status["observedGeneration"] == metadata["generation"],
                    approval: text(&metadata["annotations"]["tranche.dev/approved"]).into(),
                    promotion: promoted
                        .split_once('.')
                        .and_then(|(uid, generation)| Some((uid.into(), generation.parse().ok()?))),
                    rollback_window: span(&spec["strategy"]["canary"]["rollbackWindow"]),
                    progress_deadline: deadline.as_f64().unwrap_or(600.0),
                    gate: gate.map(|(gate, step)| (gate.into(), step.saturating_sub(1) as usize)),
                })
            }
        }
    }
}

/// A ReplicaSet is named for its Deployment and its hash.
fn workload_of(pod: &Value) -> Option<&str> {
    items(&pod["ownerReferences"]).iter().find_map(|owner| {
        let name = text(&owner["name"]);
        match text(&owner["kind"]) {
            "DaemonSet" | "StatefulSet" | "CloneSet" => Some(name),
            "ReplicaSet" => {
                let hash = text(&pod["labels"]["pod-template-hash"]);
                let hashed = name.strip_suffix(&format!("-{hash}"));
                hashed.or(name.rsplit_once('-').map(|(deployment, _)| deployment))
            }
            _ => None,
        }
    })
}

fn seconds(time: &Value) -> f64 {
    text(time)
        .parse::<Timestamp>()
        .expect("a timestamp")
        .as_second() as f64
}
