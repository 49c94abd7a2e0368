//! The writes that bring a policy's Rollout to what is wanted, or retire it.

use jiff::Timestamp;
use serde_json::{Value, json};
use tranche_api::{Rollout, Span, Spec, Step, WorkloadRef};
use tranche_protocol::{names, selection};

use super::objects::Candidate;

/// How long the Rollout of a deleted DaemonSet stays, with its verdicts and its stable revision.
const MOURNING: Span = Span::seconds(3600);

/// A write of the Rollout with this namespace and name.
#[derive(Debug, Clone, PartialEq)]
pub enum Write {
    Create {
        namespace: String,
        name: String,
        object: Value,
    },
    /// A JSON patch. It fails if the Rollout's spec has changed, as by a person's pause.
    Patch {
        namespace: String,
        name: String,
        operations: Value,
    },
    Delete {
        namespace: String,
        name: String,
        uid: String,
    },
}

impl Write {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Create { .. } => "create_rollout",
            Self::Patch { .. } => "update_rollout",
            Self::Delete { .. } => "delete_rollout",
        }
    }

    /// The Rollout's namespace and name.
    pub fn place(&self) -> (&str, &str) {
        let (Self::Create {
            namespace, name, ..
        }
        | Self::Patch {
            namespace, name, ..
        }
        | Self::Delete {
            namespace, name, ..
        }) = self;
        (namespace, name)
    }
}

pub(super) fn create(namespace: &str, policy: &str, spec: &Spec) -> Write {
    let subject = &spec.workload_ref;
    let name = selection::rollout_name(subject.kind.name(), &subject.name);
    let mut metadata = json!({"name": name, "labels": {names::POLICY_LABEL: policy}});
    if spec.disabled {
        metadata["annotations"] = json!({names::RETIRED: "true"});
    }
    let object = json!({"apiVersion": names::API_VERSION, "kind": "Rollout", "metadata": metadata, "spec": spec});
    Write::Create {
        namespace: namespace.into(),
        name,
        object,
    }
}

/// A Rollout that only hands a workload back: it ends the hold, removes the gates, and is then retired.
pub(super) fn create_to_hand_back(namespace: &str, subject: WorkloadRef) -> Write {
    let mut spec = Spec {
        workload_ref: subject,
        disabled: true,
        ..Spec::default()
    };
    spec.strategy.canary.steps = vec![Step::REST];
    create(namespace, "", &spec)
}

/// Gives the Rollout this spec. A pause stays, and so does a `disabled` that a person has set.
pub(super) fn update(kept: &Rollout, policy: &str, mut spec: Spec) -> Option<Write> {
    let is_retired = kept.says(names::RETIRED, "true");
    (spec.strategy.paused, spec.disabled) =
        (kept.spec.strategy.paused, kept.spec.disabled && !is_retired);
    let operations = [
        Some(json!({"op": "replace", "path": "/spec", "value": spec})),
        Some(json!({"op": "add", "path": pointer("labels", names::POLICY_LABEL), "value": policy})),
        is_retired.then(|| json!({"op": "remove", "path": pointer("annotations", names::RETIRED)})),
    ];
    (spec != kept.spec || kept.policy() != Some(policy) || is_retired)
        .then(|| patch(kept, operations.into_iter().flatten()))
}

/// The next write for a Rollout whose workload no policy wants to protect any more.
///
/// A release in flight finishes in steps first, and a guard stays until the template that it keeps out is withdrawn. A
/// stamped workload then needs a disabled Rollout until its next change, or edits of its ConfigMaps would have no effect.
pub(super) fn retire(kept: &Rollout, workload: &Candidate) -> Option<Write> {
    let is_busy = workload.held || workload.guarded || kept.status.release.is_some();
    // Under OnDelete, ending the hold moves no pod, whereas the steps would.
    let must_disable = match is_busy {
        true => workload.on_delete,
        false => workload.stamped,
    };
    match (must_disable, kept.spec.disabled) {
        (true, false) => {
            let mut annotations = json!(kept.metadata.annotations);
            annotations[names::RETIRED] = "true".into();
            let operations = [
                json!({"op": "add", "path": "/spec/disabled", "value": true}),
                json!({"op": "add", "path": "/metadata/annotations", "value": annotations}),
            ];
            Some(patch(kept, operations))
        }
        (false, _) if !is_busy => Some(delete(kept)),
        _ => None,
    }
}

/// When to delete the Rollout of a workload that is gone. `None` waits until its worker has seen that.
pub(super) fn expires_at(kept: &Rollout) -> Option<Timestamp> {
    let status = &kept.status;
    let has_a_legacy = status.stable_revision.is_some() || !status.failed_revisions.is_empty();
    match has_a_legacy && kept.spec.workload_ref.kind.has_a_pod_per_node() {
        true => status.workload_deleted_at.map(|at| MOURNING.after(at)),
        false => Some(Timestamp::MIN),
    }
}

/// Whether a hand-written Rollout has all that it needs of the policy's: its status, and the workload's label.
pub(super) fn is_superseded(kept: &Rollout, heir: &Rollout, workload: &Candidate) -> bool {
    !heir.status.workload_uid.is_empty()
        && workload.labels.get(names::ROLLOUT_LABEL) != Some(&kept.metadata.name)
}

pub(super) fn delete(kept: &Rollout) -> Write {
    let meta = &kept.metadata;
    Write::Delete {
        namespace: meta.namespace.clone(),
        name: meta.name.clone(),
        uid: meta.uid.clone(),
    }
}

fn patch(kept: &Rollout, operations: impl IntoIterator<Item = Value>) -> Write {
    let meta = &kept.metadata;
    let tests = [
        ("uid", json!(meta.uid)),
        ("generation", json!(meta.generation)),
    ];
    let tests = tests.map(|(field, value)| json!({"op": "test", "path": format!("/metadata/{field}"), "value": value}));
    Write::Patch {
        namespace: meta.namespace.clone(),
        name: meta.name.clone(),
        operations: tests.into_iter().chain(operations).collect(),
    }
}

fn pointer(map: &str, key: &str) -> String {
    format!("/metadata/{map}/{}", key.replace('/', "~1"))
}
