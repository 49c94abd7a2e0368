//! The bodies of Tranche's writes. Each patch, except the dry-run probe, carries the `resourceVersion` that
//! it was decided on. The API server therefore refuses the patch if the object has changed since.

use std::fmt::Display;

use serde_json::{Value, json};
use tranche_api::{Rollout, SUMMARY, Status, WorkloadRef};
use tranche_protocol::config_source::ConfigKind;
use tranche_protocol::guard::Guard;
use tranche_protocol::names::{self, LAST_APPLIED};
use tranche_protocol::progress::Progress;
use tranche_protocol::stamp::{self, Stamp};
use tranche_protocol::template::Template;
use tranche_protocol::{hold, owners};

use super::action::Resize;
use crate::config::compare::snapshot_label;
use crate::objects::{ConfigMap, Content, Pod, Revision, Workload, ownership};

/// How many more canaries a change that has failed may have, each for a template with other annotations.
const FURTHER_CANARIES: usize = 3;

fn metadata(version: u64, field: &str, value: Value) -> Value {
    json!({"metadata": {"resourceVersion": version.to_string(), field: value}})
}

/// Merge patch: sets or removes the opt-in label.
pub fn label(workload: &Workload, rollout: Option<&str>) -> Value {
    metadata(
        workload.version,
        "labels",
        json!({names::ROLLOUT_LABEL: rollout}),
    )
}

/// Merge patch: removes the guard. It needs no policy.
pub fn lift_guard(workload: &Workload) -> Value {
    metadata(workload.version, "annotations", json!({names::GUARD: null}))
}

/// Merge patch: replaces the guard. It needs no policy.
pub fn replace_guard(workload: &Workload, guard: &Guard) -> Value {
    metadata(
        workload.version,
        "annotations",
        json!({names::GUARD: guard.annotation()}),
    )
}

/// Merge patch: wakes the DaemonSet controller, as any change to the object does. It needs no policy.
pub fn retry_pods(workload: &Workload, at: jiff::Timestamp) -> Value {
    metadata(
        workload.version,
        "annotations",
        json!({names::PODS_RETRIED_AT: at.to_string()}),
    )
}

/// Merge patch: has every pod replaced, as `kubectl rollout restart` does.
pub fn restart(workload: &Workload, now: jiff::Timestamp) -> Value {
    let template = json!({"metadata": {"annotations": {names::RESTARTED_AT: now.to_string()}}});
    json!({"metadata": {"resourceVersion": workload.version.to_string()}, "spec": {"template": template}})
}

/// Merge patch, for a dry run: asks the policy to repeat `nonce`.
pub fn probe(nonce: &str) -> Value {
    json!({"metadata": {"annotations": {names::PROBE_MARKER: nonce}}})
}

/// Merge patch: changes nothing, but has the policy look at the workload again.
pub fn revisit(workload: &Workload) -> Value {
    metadata(
        workload.version,
        "annotations",
        json!({names::PROBE_MARKER: "revisit"}),
    )
}

/// Merge patch: asks the policy to end the hold.
pub fn release(workload: &Workload) -> Value {
    let marker = hold::marker(&workload.uid, workload.generation);
    metadata(
        workload.version,
        "annotations",
        json!({names::RELEASE_MARKER: marker}),
    )
}

/// Merge patch: asks the policy to set a StatefulSet's or a CloneSet's partition.
pub fn partition(workload: &Workload, partition: impl Display) -> Value {
    let marker = format!(
        "{}/{partition}",
        hold::marker(&workload.uid, workload.generation)
    );
    metadata(
        workload.version,
        "annotations",
        json!({names::PARTITION_MARKER: marker}),
    )
}

/// Merge patch: asks the policy to stamp the template.
pub fn stamp(workload: &Workload, stamp: &Stamp) -> Value {
    let marker = format!(
        "{}/{}",
        hold::marker(&workload.uid, workload.generation),
        json!(stamp)
    );
    metadata(
        workload.version,
        "annotations",
        json!({names::STAMP_MARKER: marker}),
    )
}

/// Merge patch: removes the stamp of a workload that the policy is not called for.
pub fn unstamp(workload: &Workload) -> Value {
    let template = json!({"metadata": {"labels": {names::CONFIG_LABEL: null}, "annotations": {names::SNAPSHOTS: null}}});
    json!({"metadata": {"resourceVersion": workload.version.to_string()}, "spec": {"template": template}})
}

/// The fields that make a ConfigMap or a Secret a snapshot. The original's labels are not copied, because they could
/// make a tool prune the snapshot, or a sidecar load it.
fn as_snapshot(subject: &WorkloadRef, workload: &Workload) -> Value {
    let owner = json!({"apiVersion": subject.kind.api_version(), "kind": subject.kind, "name": workload.name, "uid": workload.uid, "controller": true});
    json!({"metadata": {"labels": {names::SNAPSHOT_LABEL: snapshot_label(subject)}, "ownerReferences": [owner]}, "immutable": true})
}

/// A snapshot with this content.
pub fn snapshot(
    subject: &WorkloadRef,
    workload: &Workload,
    kind: ConfigKind,
    name: &str,
    content: &Content,
) -> Value {
    let mut snapshot = as_snapshot(subject, workload);
    (snapshot["metadata"]["name"], snapshot["data"]) = (name.into(), json!(content.data));
    if kind == ConfigKind::ConfigMap {
        snapshot["binaryData"] = json!(content.binary_data);
    }
    snapshot
}

/// Merge patch: adopts an existing object that already has a snapshot's name and content.
pub fn adopt_snapshot(subject: &WorkloadRef, workload: &Workload, found: &ConfigMap) -> Value {
    let mut patch = as_snapshot(subject, workload);
    patch["metadata"]["resourceVersion"] = found.version.to_string().into();
    patch
}

/// Merge patch, for the status: sets the `currentRevision` of a StatefulSet or a CloneSet.
pub fn current_revision(workload: &Workload, name: &str) -> Value {
    json!({"metadata": {"resourceVersion": workload.version.to_string()}, "status": {"currentRevision": name}})
}

/// Merge patch, for the status: sets or removes Tranche's condition.
pub fn progress(workload: &Workload, progress: Option<Progress>) -> Value {
    let conditions = Progress::put(progress, workload.conditions.clone());
    json!({"metadata": {"resourceVersion": workload.version.to_string()}, "status": {"conditions": conditions}})
}

/// Merge patch: resizes a ReplicaSet, and sets the two annotations that Kubernetes sets when it resizes one itself.
pub fn resize(resize: &Resize) -> Value {
    let notes = json!({names::DESIRED_REPLICAS: resize.total.to_string(), "deployment.kubernetes.io/max-replicas": resize.most.to_string()});
    let mut patch = metadata(resize.version, "annotations", notes);
    patch["spec"] = json!({"replicas": resize.replicas});
    patch
}

/// A ReplicaSet with no replicas for a Deployment's template. Because the templates are equal, Kubernetes
/// treats it as the Deployment's new ReplicaSet and gives it a revision number.
pub fn replica_set(deployment: &Workload, hash: &str) -> serde_json::Result<Value> {
    const LONGEST_NAME: usize = 253;
    let mut selector = deployment.selector.clone();
    selector
        .match_labels
        .insert(names::TEMPLATE_HASH_LABEL.into(), hash.into());
    let mut template = deployment.template.to_value()?;
    if let Some(Value::Object(labels)) = template.pointer_mut("/metadata/labels") {
        labels.insert(names::TEMPLATE_HASH_LABEL.into(), hash.into());
    }
    let stem: String = deployment
        .name
        .chars()
        .take(LONGEST_NAME.saturating_sub(hash.len() + 1))
        .collect();
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment.name, "uid": deployment.uid, "controller": true, "blockOwnerDeletion": true});
    Ok(json!({
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {"name": format!("{stem}-{hash}"), "labels": template["metadata"]["labels"], "ownerReferences": [owner]},
        "spec": {"replicas": 0, "minReadySeconds": deployment.min_ready.seconds, "selector": selector, "template": template},
    }))
}

/// Merge patch: adds or removes the finalizer.
pub fn finalizer(rollout: &Rollout, present: bool) -> Value {
    let others = rollout
        .metadata
        .finalizers
        .iter()
        .map(String::as_str)
        .filter(|name| *name != names::FINALIZER);
    metadata(
        rollout.metadata.resource_version,
        "finalizers",
        others.chain(present.then_some(names::FINALIZER)).collect(),
    )
}

/// JSON patch: replaces the status. If the stored status is unreadable, only the `SUMMARY` fields are
/// replaced, so that nothing is lost and the rest can still be repaired.
pub fn status(rollout: &Rollout, status: &Status) -> Value {
    let version = rollout.metadata.resource_version.to_string();
    let mut operations =
        vec![json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version})];
    let add = |path: &str, value: &Value| json!({"op": "add", "path": path, "value": value});
    let status = json!(status);
    match rollout.status.unreadable {
        Some(_) => {
            operations.extend(SUMMARY.map(|field| add(&format!("/status/{field}"), &status[field])))
        }
        None => operations.push(add("/status", &status)),
    }
    operations.into()
}

/// The preconditions of a request that deletes a pod.
pub struct Preconditions {
    pub uid: Option<String>,
    pub resource_version: Option<String>,
}

/// The UID keeps a delete from a later pod with the same name. A lent pod's delete also requires its
/// `resourceVersion`: if someone has handed it back to the workload, Kubernetes is deleting the new pod instead.
pub fn delete(pod: &Pod) -> Preconditions {
    Preconditions {
        uid: Some(pod.uid.clone()),
        resource_version: pod.lent_to.is_some().then(|| pod.version.to_string()),
    }
}

/// Strategic merge patch: makes the Rollout the pod's controller, so that the DaemonSet sees an
/// empty node. The DaemonSet stays an owner, so the pod outlives the Rollout.
pub fn lend(pod: &Pod, rollout: &Rollout) -> Value {
    let meta = &rollout.metadata;
    let borrower = json!({"apiVersion": names::API_VERSION, "kind": "Rollout", "name": meta.name, "uid": meta.uid, "controller": true});
    metadata(
        pod.version,
        "ownerReferences",
        json!([{"uid": pod.owner, "controller": false}, borrower]),
    )
}

/// Strategic merge patch: undoes [`lend`].
pub fn hand_back(pod: &Pod) -> Value {
    let owner = pod
        .owner
        .iter()
        .map(|uid| json!({"uid": uid, "controller": true}));
    let borrower = json!({"uid": pod.lent_to, "$patch": "delete"});
    metadata(
        pod.version,
        "ownerReferences",
        owner.chain([borrower]).collect(),
    )
}

/// Strategic merge patch: removes Tranche's scheduling gate, and leaves any other.
pub fn ungate(pod: &Pod) -> Value {
    let gates = json!([{"name": names::SCHEDULING_GATE, "$patch": "delete"}]);
    json!({"metadata": {"resourceVersion": pod.version.to_string()}, "spec": {"schedulingGates": gates}})
}

/// Strategic merge patch: adds the Rollout to a ControllerRevision's owners.
pub fn keep_revision(revision: &Revision, rollout: &Rollout) -> Value {
    let meta = &rollout.metadata;
    let owner = json!({"apiVersion": names::API_VERSION, "kind": "Rollout", "name": meta.name, "uid": meta.uid});
    metadata(revision.version, "ownerReferences", json!([owner]))
}

fn annotation_path(key: &str) -> String {
    format!("/metadata/annotations/{}", key.replace('/', "~1"))
}

/// An extra operation for the [`revert`] of a held workload to the `stable` template. It sets the guard, which stops a
/// later apply of the removed template from undoing the revert. `None` if no apply could.
///
/// Also `None` if the revert only takes back a restart that was made under an earlier guard. That guard stays, as it
/// still names the template at the user's source.
pub fn set_guard(
    workload: &Workload,
    stable: &Template,
    aborted: bool,
    status: &Status,
) -> Option<Value> {
    let is_guarded = workload.guard.as_ref().is_some_and(|it| !it.reverted);
    if is_guarded && workload.template.essence() == stable.essence() {
        return None;
    }
    let mut guard = Guard::new(&workload.template, stable, workload.generation, aborted)?;
    let change = workload.template.change().unwrap_or_default();
    let failures = status
        .failed_revisions
        .iter()
        .filter(|it| it.change == change);
    guard.sender = workload.guard.as_ref().and_then(|it| it.sender.clone());
    guard.follows_a_revert = workload.guard.is_some();
    guard.spent = failures.count() > FURTHER_CANARIES;
    Some(json!({"op": "add", "path": annotation_path(names::GUARD), "value": guard.annotation()}))
}

/// An extra operation for a [`revert`] to the template that the guard keeps out.
pub fn remove_guard() -> Value {
    json!({"op": "remove", "path": annotation_path(names::GUARD)})
}

/// An extra operation for a [`revert`]. It makes the API server call the policy, which raises the partition again.
pub fn call_policy() -> Value {
    json!({"op": "add", "path": annotation_path(names::PROBE_MARKER), "value": "revisit"})
}

/// JSON patch: puts `template` back. Send it as [`names::REVERT_MANAGER`] or [`names::UNDO_MANAGER`]. The policy hands
/// its fields over. If that did not answer, send [`ownership::handover`].
///
/// A client-side apply removes only the fields that the last-applied annotation lists, so the template in
/// that annotation is reverted too. It becomes the one in the same annotation on `revision`, the object
/// that recorded `template`. If `revision` has no such annotation, `template` itself is used.
pub fn revert(workload: &Value, template: &Value, revision: Option<&Value>) -> Value {
    let last_applied = |object: &Value| {
        serde_json::from_str::<Value>(object["metadata"]["annotations"][LAST_APPLIED].as_str()?)
            .ok()
    };
    let mut operations = vec![
        json!({"op": "replace", "path": "/metadata/resourceVersion", "value": workload["metadata"]["resourceVersion"]}),
        json!({"op": "replace", "path": "/spec/template", "value": template}),
    ];
    let annotations = &workload["metadata"]["annotations"];
    if annotations.is_null() {
        operations.push(json!({"op": "add", "path": "/metadata/annotations", "value": {}}));
    }
    // An earlier revert that has yet to be handed over knows more.
    if annotations.get(names::OWNERS).is_none() {
        let note = owners::note(ownership::entries(workload));
        operations
            .push(json!({"op": "add", "path": annotation_path(names::OWNERS), "value": note}));
    }
    if let Some(mut applied) = last_applied(workload)
        && let Some(applied_template) = applied.pointer_mut("/spec/template")
    {
        let earlier = revision.and_then(last_applied);
        let earlier = earlier
            .as_ref()
            .and_then(|earlier| earlier.pointer("/spec/template"));
        // Keep the stamp out of the last-applied annotation, or the next apply would think that the user removed it.
        *applied_template = stamp::put(earlier.unwrap_or(template).clone(), &Stamp::new());
        let path = annotation_path(LAST_APPLIED);
        operations.push(json!({"op": "replace", "path": path, "value": applied.to_string()}));
    }
    operations.into()
}
