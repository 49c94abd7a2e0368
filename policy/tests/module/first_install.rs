//! The policy for a new DaemonSet, with the host's look-ups answered from a list of objects.

use anyhow::Context;
use serde_json::{Value, json};

use crate::support::{Edit, HOLD, LABEL, POLICY, Response, TYPE, cases, create, idle};

fn new() -> Value {
    idle().without(LABEL)
}

fn namespace() -> Value {
    json!({"kind": "Namespace", "metadata": {"name": "agents", "labels": {"tier": "edge"}}})
}

fn policy(name: &str) -> Value {
    json!({"kind": "ClusterRolloutPolicy", "metadata": {"name": name}, "spec": {"firstInstall": {}}, "status": {"stagesFirstInstalls": true}})
}

fn hand_written() -> Value {
    json!({"kind": "Rollout", "metadata": {"name": "agent"}, "spec": {"workloadRef": {"kind": "DaemonSet", "name": "agent"}}})
}

/// `rollout` is the Rollout that the DaemonSet is held for, if it is held.
fn is_held_for(daemon_set: Value, cluster: Vec<Value>, rollout: Option<&str>) {
    let request = create(&daemon_set).with("/namespace", "agents");
    let payload = json!({"request": request, "settings": {"firstInstall": true}}).to_string();
    let reply = POLICY.call_with(
        "validate",
        payload.as_bytes(),
        move |_, _, operation, query| {
            let query: Value = serde_json::from_slice(query)?;
            let mut of_kind = cluster.iter().filter(|it| it["kind"] == query["kind"]);
            let found = match operation {
                "get_resource" => of_kind
                    .find(|it| it["metadata"]["name"] == query["name"])
                    .context("not found")?
                    .clone(),
                _ => json!({"items": Vec::from_iter(of_kind)}),
            };
            Ok(found.to_string().into())
        },
    );
    let response: Response = serde_json::from_slice(&reply.unwrap()).unwrap();
    assert!(response.accepted, "{response:?}");
    let held = response.mutated_object.map(|it| {
        let hold: Value =
            serde_json::from_str(it.pointer(HOLD).unwrap().as_str().unwrap()).unwrap();
        json!([it.pointer(LABEL), it.pointer(TYPE), hold["firstInstall"]])
    });
    assert_eq!(held, rollout.map(|name| json!([name, "OnDelete", true])));
}

cases!(is_held_for {
    a_selected_daemon_set_is_held: new(), vec![namespace(), policy("a")], Some("agent.daemonset");
    a_hand_written_rollout_wins: new(), vec![namespace(), policy("a"), hand_written()], Some("agent");
    a_disabled_one_holds_nothing: new(), vec![namespace(), policy("a"), hand_written().with("/spec/disabled", true)], None;
    with_no_policy_nothing_is_held: new(), vec![namespace()], None;
    a_young_cluster_holds_nothing: new(), vec![namespace(), policy("a").with("/status/stagesFirstInstalls", false)], None;
    the_first_policy_by_name_decides: new(), vec![namespace(), policy("b"), policy("a").without("/spec/firstInstall")], None;
    another_namespace_is_left_alone: new(), vec![namespace(), policy("a").with("/spec/namespaceSelector", json!({"matchLabels": {"tier": "core"}}))], None;
    a_namespace_that_cannot_be_read_fails_open: new(), vec![policy("a")], None;
    an_opt_out_is_left_alone: new().with("/metadata/labels/tranche.dev~1opt-out", "true"), vec![namespace(), policy("a")], None;
    an_owners_on_delete_is_left_alone: new().with(TYPE, "OnDelete"), vec![namespace(), policy("a")], None;
    a_restore_is_left_alone: new().with("/metadata/labels/velero.io~1restore-name", "monday"), vec![namespace(), policy("a")], None;
});
