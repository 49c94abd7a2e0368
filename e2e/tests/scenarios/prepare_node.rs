//! Draining a node before its pod is replaced: what the API server does with the cordons and the evictions.

use serde_json::{Value, json};
use tranche_e2e::api::text;
use tranche_e2e::manifests::{APP, V1, V2, V3, canary_then_all, merged};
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
    let kept = || {
        json!(s.api().list(&s.nodes.collection()))
            .to_string()
            .matches("\"karpenter.sh/do-not-disrupt\":\"true\"")
            .count()
    };
    assert_eq!(kept(), 1, "the canary's empty node");

    s.judge_by(json!({"prepareNode": {"timeout": 4}}));
    s.sh(&format!("kubectl cordon {}", s.nodes.name(0))).ok();
    s.approve();
    s.await_healthy();
    await_cordoned(&s, &[0]);
    assert_eq!((s.count(V2), s.count(APP), kept()), (3, 0, 0));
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

    begin(V3);
    s.cluster().take_controller().terminate();
    s.excuse_release();
    assert_says(&s.tranche("release agent").ok(), &["Its cordon is off"]);
    await_cordoned(&s, &[]);
    s.await_rolled_out();

    s.cluster().start_controller(&[]);
    s.await_healthy();
    begin(V1);
    let doctor = || {
        s.sh("kubectl tranche doctor")
            .stdout
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_says(
        &doctor(),
        &[&format!(
            "note cordons: fleet/agent has had {} cordoned",
            s.nodes.name(0)
        )],
    );
    s.cluster().take_controller().terminate();
    s.patch_rollout(json!({"metadata": {"finalizers": null}}));
    s.delete_rollout();
    assert_says(
        &doctor(),
        &[
            "FAULT cordons",
            "that Rollout is gone",
            "--field-manager tranche-cordon-",
        ],
    );
    s.cluster().start_controller(&[]);
    await_cordoned(&s, &[]);
    assert_eq!(s.count(APP), 3);
}

#[test]
fn a_policy_drains_for_two_on_delete_agents_at_once_and_the_only_policy_server_is_in_nobodys_way() {
    let mut s = Scenario::owning(Cluster::start(&["prepareNode.enabled=true"]), "fleet", 1);
    for name in ["agent", "other"] {
        let labels = json!({"app.kubernetes.io/name": name});
        let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}, "updateStrategy": {"type": "OnDelete"}});
        s.apply(&merged(
            s.agent(V1, &spec),
            json!({"metadata": {"name": name}}),
        ));
    }
    let app = s.add_other_pods(0, 1, &json!({})).remove(0);
    let server = s
        .add_other_pods(
            0,
            1,
            &json!({"volumes": [{"name": "policy-store", "emptyDir": {}}]}),
        )
        .remove(0);
    s.sh(&format!(
        "kubectl -n fleet label pod {server} kubewarden/policy-server=default"
    ))
    .ok();
    s.await_other_pods();
    assert_eq!(s.protect_cluster("1s")["protected"], 0);
    let canary = json!({"prepareNode": {"mode": "Cordon"}, "checks": null});
    s.edit_policy(json!({"template": {"strategy": {"canary": canary}}}));
    wait::until("both to be protected", || {
        s.await_policy()["protected"] == 2
    });
    s.await_healthy();

    let cordons = || {
        json!(s.api().list(&s.nodes.collection())[0]["metadata"]["annotations"])
            .to_string()
            .matches("tranche.dev/cordon-")
            .count()
    };
    s.sh(&format!(
        "kubectl -n fleet set image daemonset/agent daemonset/other agent={V2}"
    ))
    .ok();
    wait::until("two cordons", || cordons() == 2);
    s.tranche("pause other").ok();
    wait::until("one cordon", || cordons() == 1);
    await_cordoned(&s, &[0]);
    s.tranche("resume other").ok();
    wait::until("two cordons", || cordons() == 2);

    s.kubectl(&["delete", "pod", &app]).unwrap();
    s.await_mix(&[(V2, 2), (APP, 1)]);
    await_cordoned(&s, &[]);
    wait::until("both releases to let go of the node", || cordons() == 0);
}
