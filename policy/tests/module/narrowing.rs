//! The policy against narrowing, with the host's look-ups answered from a list of nodes.

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use crate::support::*;

const SELECTOR: &str = "/spec/template/spec/nodeSelector";
const TOLERATIONS: &str = "/spec/template/spec/tolerations";

/// It runs on two workers and a GPU node, and not on the control plane, whose taint it does not tolerate.
fn stored() -> Value {
    idle()
        .with("/metadata/namespace", "agents")
        .with(
            TOLERATIONS,
            json!([{"key": "gpu", "operator": "Exists"}, {"key": "spot", "operator": "Exists"}]),
        )
        .with("/status/currentNumberScheduled", 3)
}

fn nodes() -> Vec<Value> {
    let node = |name: &str, pool: &str, taint: Option<&str>| {
        let taints = Vec::from_iter(taint.map(|key| json!({"key": key, "effect": "NoSchedule"})));
        json!({"metadata": {"name": name, "labels": {"os": "linux", "role": if pool == "system" { "system" } else { "worker" }, "pool": pool}}, "spec": {"taints": taints}})
    };
    vec![
        node("a", "cpu", None),
        node("b", "cpu", None),
        node("c", "gpu", Some("gpu")),
        node("d", "system", Some("system")),
    ]
}

/// With no `nodes`, the policy server may read nothing.
fn judge(request: Value, nodes: Option<Vec<Value>>) -> Response {
    let payload = json!({"request": request, "settings": {"refuseNarrowing": true}}).to_string();
    let reply = POLICY.call_with("validate", payload.as_bytes(), move |_, _, operation, _| {
        assert!(
            nodes.is_some() || operation == "get_resource",
            "Kubewarden would never answer"
        );
        ensure!(["get_resource", "list_resources_all"].contains(&operation));
        Ok(json!({"items": nodes.as_ref().context("forbidden")?})
            .to_string()
            .into())
    });
    serde_json::from_slice(&reply.unwrap()).unwrap()
}

fn change(old: Value, pointer: &str, value: Value) -> Value {
    update(&old, &old.clone().with(pointer, value))
}

fn selecting(old: Value, key: &str, value: &str) -> Value {
    change(old, SELECTOR, json!({key: value}))
}

fn refused(request: Value, nodes: Option<Vec<Value>>, cause: &str) {
    let response = judge(request, nodes);
    assert!(
        response
            .message
            .iter()
            .any(|it| it.contains("tranche.dev/allow-narrowing"))
    );
    assert_refused(response, cause);
}

fn passes(request: Value, nodes: Option<Vec<Value>>) {
    let response = judge(request, nodes);
    assert!(
        response.accepted && response.mutated_object.is_none(),
        "{response:?}"
    );
}

cases!(refused {
    a_mistyped_selector: selecting(stored(), "os", "linus"), Some(nodes()), "nodeSelector would take the pod off 3 of the 3 nodes";
    one_pool_of_two: selecting(stored(), "pool", "cpu"), Some(nodes()), "1 of the 3";
    mid_hold: selecting(stored().holding("RollingUpdate"), "os", "linus"), Some(nodes()), "3 of the 3";
    a_node_name: change(stored(), "/spec/template/spec/nodeName", json!("a")), Some(nodes()), "nodeName";
    a_toleration_that_a_node_needs: change(stored(), TOLERATIONS, json!([])), Some(nodes()), "tolerations would take the pod off 1";
    a_tainted_node_that_may_still_have_a_pod:
        selecting(stored().with("/status/numberMisscheduled", 1), "role", "worker"), Some(nodes()), "1 of the 4";
    an_annotation_that_is_not_true: selecting(stored().with(ALLOW_NARROWING, "false"), "os", "linus"), Some(nodes()), "3 of the 3";
    an_undo: by("tranche-undo", selecting(stored(), "pool", "cpu")), Some(nodes()), "1 of the 3";
    nodes_that_cannot_be_read: selecting(stored(), "os", "linux"), None, "could not be read";
    a_list_that_lacks_nodes: selecting(stored(), "pool", "cpu"), Some(nodes()[..2].to_vec()), "could not be read";
});

cases!(passes {
    a_label_that_every_node_has: selecting(stored(), "os", "linux"), Some(nodes());
    a_label_that_only_a_node_with_no_pod_lacks: selecting(stored(), "role", "worker"), Some(nodes());
    a_toleration_that_no_node_needs: change(stored(), TOLERATIONS, json!([{"key": "gpu", "operator": "Exists"}])), Some(nodes());
    a_wider_selector_needs_no_look_up: change(stored().with(SELECTOR, json!({"pool": "cpu"})), SELECTOR, json!({})), None;
    the_stored_object_allows_it:
        update(&stored().with(ALLOW_NARROWING, "true"), &stored().with(SELECTOR, json!({"os": "linus"}))), None;
    the_written_object_allows_it:
        update(&stored(), &stored().with(ALLOW_NARROWING, "true").with(SELECTOR, json!({"os": "linus"}))), None;
    a_rollback: by("tranche-revert", selecting(stored(), "pool", "cpu")), None;
});
