//! The policy for pods, with the host's look-ups answered from a list of objects.

use anyhow::Context;
use serde_json::{Value, json};

use crate::support::{Edit, HOLD, IMAGE, POLICY, Response, cases, idle};

const POD_IMAGE: &str = "/spec/containers/0/image";

const GENERATION: &str = "/metadata/annotations/deprecated.daemonset.template.generation";

/// A release of `new` that has chosen the node `canary`.
fn rollout() -> Value {
    let release = json!({"revision": "new", "stage": "Gate", "nodes": ["canary"]});
    json!({"kind": "Rollout", "metadata": {"name": "agent"}, "spec": {}, "status": {"workloadUID": "6f1c", "stableRevision": "old", "release": release}})
}

/// The held DaemonSet, whose template is the one that [`pod`] is labelled with.
fn held() -> Value {
    crate::support::held().with(GENERATION, "4")
}

fn revision() -> Value {
    json!({
        "kind": "ControllerRevision",
        "metadata": {"name": "agent-old", "ownerReferences": [{"uid": "6f1c"}]},
        "data": {"spec": {"template": idle()["spec"]["template"].clone().with("/$patch", "replace")}},
    })
}

/// The pod that Kubernetes and its admission plugins make of a template.
fn pod(template: &Value, node: &str) -> Value {
    let terms =
        json!([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]);
    template
        .clone()
        .with("/metadata/labels/controller-revision-hash", "new")
        .with("/metadata/labels/pod-template-generation", "4")
        .with("/metadata/ownerReferences", json!([{"kind": "DaemonSet", "name": "agent", "uid": "6f1c", "controller": true}]))
        .with("/spec/affinity", json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}))
        .with("/spec/tolerations", json!([{"key": "node.kubernetes.io/not-ready", "operator": "Exists"}]))
        .with("/spec/volumes", json!([{"name": "kube-api-access-x", "projected": {}}]))
        .with("/spec/containers/0/volumeMounts", json!([{"name": "kube-api-access-x", "mountPath": "/var/run/secrets"}]))
}

fn create(pod: &Value, cluster: Vec<Value>) -> Value {
    let request = json!({"kind": {"kind": "Pod"}, "operation": "CREATE", "namespace": "agents", "object": pod});
    let payload = json!({"request": request, "settings": {"pinStable": true}}).to_string();
    let reply = POLICY.call_with(
        "validate",
        payload.as_bytes(),
        move |_, namespace, operation, query| {
            let query: Value = serde_json::from_slice(query)?;
            assert_eq!((namespace, operation), ("kubernetes", "get_resource"));
            let namespace = (query["kind"] != "Node").then_some("agents");
            assert_eq!(
                (&query["disable_cache"], &query["namespace"]),
                (&json!(true), &json!(namespace))
            );
            let found = cluster.iter().find(|object| {
                object["kind"] == query["kind"] && object["metadata"]["name"] == query["name"]
            });
            Ok(found.context("not found")?.to_string().into())
        },
    );
    let response: Response = serde_json::from_slice(&reply.unwrap()).unwrap();
    assert!(response.accepted, "{response:?}");
    response.mutated_object.unwrap_or_else(|| pod.clone())
}

fn gets(node: &str, cluster: Vec<Value>, image: &str) {
    let created = create(&pod(&held()["spec"]["template"], node), cluster);
    assert_eq!(created.pointer(POD_IMAGE).unwrap(), image);
}

cases!(gets {
    a_joining_node_gets_the_stable_pod: "joiner", vec![held(), rollout(), revision()], "agent:1";
    a_chosen_node_gets_the_new_pod: "canary", vec![held(), rollout(), revision()], "agent:2";
    the_last_step_reaches_every_node: "joiner", vec![held(), rollout().with("/status/release/everyNode", true), revision()], "agent:2";
    a_release_that_is_past_its_last_gate_reaches_every_node: "joiner", vec![held(), rollout().with("/status/release/stage", "Restoring"), revision()], "agent:2";
    no_node_is_pinned_to_a_revision_that_is_down: "joiner", vec![held(), rollout().with("/status/release/stableDown", true), revision()], "agent:2";
    a_failed_revision_reaches_no_node: "canary", vec![held(), rollout().with("/status/failedRevisions", json!([{"revision": "new"}])), revision()], "agent:1";
    a_node_chosen_for_an_earlier_release_is_not_chosen_now: "canary", vec![held(), rollout().with("/status/release/revision", "earlier"), revision()], "agent:1";
    before_the_release_begins_the_revision_is_read: "joiner", vec![held(), rollout().without("/status/release"), revision()], "agent:1";
    another_workloads_revision_is_not_used: "joiner", vec![held(), rollout().without("/status/release"), revision().with("/metadata/ownerReferences/0/uid", "other")], "agent:2";
    a_rollback_is_left_alone: "joiner", vec![held(), rollout().with("/status/stableRevision", "new"), revision()], "agent:2";
    a_workload_that_is_not_held_is_left_alone: "joiner", vec![held().without(HOLD), rollout(), revision()], "agent:2";
    a_missing_rollout_fails_open: "joiner", vec![held()], "agent:2";
    a_failed_look_up_fails_open: "joiner", vec![], "agent:2";
    an_unreadable_template_fails_open: "joiner", vec![held(), rollout(), revision().with("/data/spec/template", json!([1]))], "agent:2";
    a_missing_revision_fails_open: "joiner", vec![held(), rollout()], "agent:2";
    a_template_in_the_status_is_not_used: "joiner", vec![held(), rollout().with("/status/release/stableTemplate", idle().with(IMAGE, "other:1")["spec"]["template"].to_string()), revision()], "agent:1";
});

fn node(name: &str, ready: &str) -> Value {
    let metadata = json!({"name": name, "labels": {"pool": "new"}});
    json!({"kind": "Node", "metadata": metadata, "status": {"conditions": [{"type": "Ready", "status": ready}]}})
}

fn first_install() -> Value {
    held().with(HOLD, r#"{"version":1,"saved":{},"firstInstall":true}"#)
}

fn installing() -> Value {
    rollout().without("/status/stableRevision")
}

fn failed(rollout: Value) -> Value {
    rollout.with("/status/failedRevisions", json!([{"revision": "new"}]))
}

/// A stable revision that does not fit the pool of [`node`].
fn narrower() -> Value {
    revision().with(
        "/data/spec/template/spec/nodeSelector",
        json!({"pool": "old"}),
    )
}

/// The pod keeps the new image, and has the gate or not.
fn is_gated((name, ready): (&str, &str), mut cluster: Vec<Value>, expected: bool) {
    cluster.push(node(name, ready));
    let asked = pod(&held()["spec"]["template"], name);
    let gated = asked.clone().with(
        "/spec/schedulingGates",
        json!([{"name": "tranche.dev/awaiting-step"}]),
    );
    assert_eq!(
        create(&asked, cluster),
        if expected { gated } else { asked }
    );
}

cases!(is_gated {
    a_first_install_waits_for_its_step: ("other", "True"), vec![first_install(), installing()], true;
    a_first_install_waits_before_its_rollout_exists: ("other", "True"), vec![first_install()], true;
    a_first_install_starts_on_a_chosen_node: ("canary", "True"), vec![first_install(), installing()], false;
    a_node_that_reports_not_ready_does_not_wait: ("other", "False"), vec![first_install(), installing()], false;
    a_silent_node_waits: ("other", "Unknown"), vec![first_install(), installing()], true;
    a_failed_pod_stays_off_the_node_that_it_may_have_broken: ("canary", "False"), vec![first_install(), failed(installing())], true;
    a_failed_pod_still_starts_on_another_node_that_may_need_it: ("other", "False"), vec![first_install(), failed(installing())], false;
    a_disabled_rollout_gates_nothing: ("other", "True"), vec![first_install(), installing().with("/spec/disabled", true)], false;
    a_rollout_that_is_being_deleted_gates_nothing: ("other", "True"), vec![first_install(), installing().with("/metadata/deletionTimestamp", "2027-01-01T00:00:00Z")], false;
    a_replacement_does_not_wait: ("other", "True"), vec![first_install(), installing().with("/status/replaced", json!({"name": "old"}))], false;
    an_added_node_waits_for_its_step: ("other", "True"), vec![held(), rollout(), narrower()], true;
    an_added_node_that_reports_not_ready_gets_the_pod_that_fits_it: ("other", "False"), vec![held(), rollout(), narrower()], false;
});

cases!(gets {
    a_label_that_names_a_deleted_rollout_falls_to_the_policys: "joiner", vec![held(), rollout().with("/metadata/name", "agent.daemonset"), revision()], "agent:1";
});

#[test]
fn the_pinned_pod_is_what_kubernetes_would_have_made_of_the_stable_template() {
    let current = held()
        .with("/spec/template/metadata/labels/track", "next")
        .with("/spec/template/spec/priorityClassName", "high")
        .with(
            "/spec/template/spec/containers/0/env",
            json!([{"name": "NEW", "value": "1"}]),
        )
        .with(
            "/spec/template/spec/containers/0/resources",
            json!({"limits": {"cpu": "2"}}),
        )
        .with(
            "/spec/template/spec/containers/-",
            json!({"name": "added", "image": "added:1"}),
        );
    let sidecar = json!({"name": "mesh", "image": "mesh:1"});
    let admitted = pod(&current["spec"]["template"], "joiner")
        .with("/spec/priority", 1000)
        .with("/spec/containers/0/resources/requests", json!({"cpu": "2"}))
        .with("/spec/containers/-", sidecar.clone());

    let pinned = create(&admitted, vec![current, rollout(), revision()]);

    let expected = pod(&idle()["spec"]["template"], "joiner")
        .with("/metadata/labels/controller-revision-hash", "old")
        .without("/metadata/labels/pod-template-generation")
        .with("/spec/containers/-", sidecar);
    assert_eq!(pinned, expected);
}

#[test]
fn a_request_that_makes_no_sense_is_let_through() {
    for object in [
        json!(null),
        json!("pod"),
        json!({"metadata": {"ownerReferences": 3}}),
    ] {
        assert_eq!(create(&object, vec![held(), rollout()]), object);
    }
}

#[test]
fn a_pod_of_the_template_that_was_just_rolled_back_gets_the_stable_image() {
    let failed = &held()["spec"]["template"];
    let reverted = held().with(IMAGE, "agent:1").with(GENERATION, "5");
    let recorded = revision()
        .with("/metadata/name", "agent-new")
        .with("/data/spec/template", failed.clone());

    let created = create(
        &pod(failed, "joiner"),
        vec![reverted, rollout(), revision(), recorded],
    );

    assert_eq!(created.pointer(POD_IMAGE).unwrap(), "agent:1");
}
