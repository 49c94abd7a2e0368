//! Draining a node before its pod is replaced: what the API server does with the cordons and the evictions.

use serde_json::{Value, json};
use tranche_e2e::api::text;
use tranche_e2e::manifests::{APP, V1, V2, canary_then_all};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Cluster, Scenario, wait};

/// Three nodes, each with one pod of an application.
fn fleet(settings: Value) -> Scenario {
    let s = Scenario::owning(Cluster::start(&["prepareNode.enabled=true"]), "fleet", 3);
    s.install(&json!({}), canary_then_all());
    (0..3).for_each(|node| drop(s.add_other_pods(node, 1, &json!({}))));
    s.await_other_pods();
    s.judge_by(json!({"prepareNode": settings}));
    s
}

fn await_cordoned(s: &Scenario, expected: &[usize]) {
    wait::until(
        &format!("only the nodes {expected:?} to be cordoned"),
        || {
            let nodes = s.api().list(&s.nodes.collection());
            (0..nodes.len())
                .filter(|it| nodes[*it]["spec"]["unschedulable"] == true)
                .eq(expected.iter().copied())
        },
    );
}

fn forbid_evictions(s: &Scenario) {
    s.sh("kubectl -n fleet label pods -l '!app.kubernetes.io/name' app=shop")
        .ok();
    s.sh("kubectl -n fleet create poddisruptionbudget shop --selector app=shop --min-available 3")
        .ok();
}

#[test]
fn a_budget_keeps_a_nodes_pods_and_the_step_tries_another_and_someone_elses_cordon_stays() {
    let s = fleet(json!({"force": true, "timeout": 4}));
    forbid_evictions(&s);
    s.set_image(V2);

    assert_says(
        &s.await_event("Rollout", "DrainBlocked"),
        &[&s.nodes.name(0), "fleet/app-", "disruption budget"],
    );
    await_cordoned(&s, &[1]);
    assert_eq!((s.count(V1), s.count(APP)), (3, 3));

    s.judge_by(json!({"prepareNode": {"timeout": "30m"}}));
    s.kubectl(&["delete", "poddisruptionbudget", "shop"])
        .unwrap();
    s.await_gate(1);
    await_cordoned(&s, &[]);
    assert_eq!((s.count(V2), s.count(APP)), (1, 2));

    s.judge_by(json!({"prepareNode": {"timeout": 4}}));
    s.sh(&format!("kubectl cordon {}", s.nodes.name(0))).ok();
    s.approve();
    s.await_healthy();
    await_cordoned(&s, &[0]);
    assert_eq!((s.count(V2), s.count(APP)), (3, 0));
    assert!(
        !json!(s.api().list(&s.nodes.collection()))
            .to_string()
            .contains("tranche.dev/cordon")
    );
}

#[test]
fn no_node_stays_cordoned_after_an_abort_a_release_by_hand_or_a_deletion_with_no_controller() {
    let s = fleet(json!({"mode": "Cordon"}));
    let begin = |image| {
        s.set_image(image);
        await_cordoned(&s, &[0]);
        s.await_status("the pod to be named", |it| {
            text(&it["message"]).contains("it still has fleet/app-") && it["cordonedNodes"] == 1
        });
    };
    begin(V2);
    s.tranche("abort agent").ok();
    await_cordoned(&s, &[]);
    s.await_healthy();

    begin(tranche_e2e::manifests::V3);
    s.cluster().take_controller().terminate();
    s.excuse_release();
    assert_says(&s.tranche("release agent").ok(), &["Its cordon is off"]);
    await_cordoned(&s, &[]);
    s.await_rolled_out();

    s.cluster().start_controller(&[]);
    s.await_healthy();
    begin(V1);
    s.cluster().take_controller().terminate();
    s.patch_rollout(json!({"metadata": {"finalizers": null}}));
    s.delete_rollout();
    s.cluster().start_controller(&[]);
    await_cordoned(&s, &[]);
    assert_eq!(s.count(APP), 3);
}
