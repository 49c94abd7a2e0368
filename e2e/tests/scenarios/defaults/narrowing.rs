//! A write that takes a DaemonSet's pod off nodes that run it is refused.

use serde_json::{Value, json};
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, wait};

fn place(s: &Scenario, spec: Value) -> Result<Value, String> {
    s.try_patch_agent(json!({"spec": {"template": {"spec": spec}}}))
}

#[test]
fn a_mistyped_selector_is_refused_mid_hold_too_and_one_that_every_node_has_passes() {
    let s = Scenario::new(3);

    s.install(&json!({}), canary_then_all());
    let select = |os| place(&s, json!({"nodeSelector": {"kubernetes.io/os": os}}));
    let assert_refused = || {
        let pods = s.pod_names();
        let words = [
            "nodeSelector",
            "3 of the 3 nodes",
            "tranche.dev/allow-narrowing",
        ];
        assert_says(&select("linus").unwrap_err(), &words);
        s.settle();
        assert_eq!(s.pod_names(), pods);
    };

    assert_refused();
    s.release_to_gate(|| drop(select("linux").unwrap()));
    assert_refused();

    s.approve();
    s.await_healthy();
}

#[test]
fn dropping_a_toleration_that_a_node_needs_is_refused() {
    let s = Scenario::new(2);
    let taints = json!([{"key": "gpu", "effect": "NoSchedule"}]);
    s.nodes
        .patch(&s.nodes.name(0), json!({"spec": {"taints": taints}}));
    s.install(&json!({}), canary_then_all());

    let refusal = place(
        &s,
        json!({"tolerations": [{"key": "other", "operator": "Exists"}]}),
    );

    assert_says(&refusal.unwrap_err(), &["tolerations", "1 of the 2 nodes"]);
}

#[test]
fn the_annotation_allows_it_with_no_policy_server_and_a_rollback_needs_neither() {
    let s = Scenario::exclusive(3);
    for index in 0..2 {
        s.nodes.patch(
            &s.nodes.name(index),
            json!({"metadata": {"labels": {"pool": "old"}}}),
        );
    }
    let one_pool = json!({"nodeSelector": {"pool": "old"}});
    s.apply(&s.agent(V1, &json!({"template": {"spec": one_pool}})));
    s.await_ready_pods(2);
    s.add_rollout(canary_then_all());
    s.release_to_gate(|| drop(s.apply(&s.agent(V2, &json!({})))));
    s.await_ready_pods(3);

    s.cluster().kubewarden.stop_server();

    assert_says(
        &place(&s, one_pool.clone()).unwrap_err(),
        &["tranche-refuse-narrowing"],
    );
    let allowed = json!({
        "metadata": {"annotations": {"tranche.dev/allow-narrowing": "true"}},
        "spec": {"template": {"spec": one_pool}},
    });
    let dry_run = format!("{}?dryRun=All", s.workload_path());
    s.api()
        .patch(&dry_run, tranche_e2e::api::MERGE, &allowed)
        .unwrap();
    s.tranche("abort agent").ok();

    wait::until("the pod to leave the third node", || {
        s.nodes_with(V1) == [0, 1] && s.pods().len() == 2
    });
}
