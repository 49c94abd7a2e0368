//! Which nodes go first. Nodes are dealt in turn to the zones `a`, `b` and `c`.

use serde_json::{Value, json};
use tranche_e2e::api::{self, text};
use tranche_e2e::manifests::{V2, canary_then_all};
use tranche_e2e::{Behaviour, Scenario};

const ZONE: &str = "topology.kubernetes.io/zone";
const ARCH: &str = "kubernetes.io/arch";

fn in_zone(zone: &str) -> Value {
    json!({"matchLabels": {ZONE: zone}})
}

fn spread_by(s: &Scenario, labels: &[&str]) {
    s.patch_rollout(json!({"spec": {"strategy": {"canary": {"spreadBy": labels}}}}));
    s.settle();
}

fn set_deletion_cost(s: &Scenario, node: usize, cost: i32) {
    let path = format!("pods/{}", text(&s.pod_on(node)["metadata"]["name"]));
    let annotations = json!({"controller.kubernetes.io/pod-deletion-cost": cost.to_string()});
    s.api()
        .patch(
            &s.path("/api/v1", &path),
            api::MERGE,
            &json!({"metadata": {"annotations": annotations}}),
        )
        .unwrap();
}

#[test]
fn a_step_with_a_selector_is_counted_within_the_nodes_that_match() {
    let s = Scenario::new(6);
    s.install(
        &json!({}),
        json!([
            {"replicas": "50%", "nodeSelector": in_zone("c")},
            {"replicas": "100%", "nodeSelector": in_zone("b")},
        ]),
    );

    s.set_image(V2);
    s.await_gate(1);
    assert_eq!(s.nodes_with(V2), [2]);
    s.approve();
    s.await_gate(2);
    assert_eq!(s.nodes_with(V2), [1, 2, 4]);
    s.approve();

    s.await_healthy();
}

#[test]
fn a_step_that_matches_no_node_waits_for_approval_even_with_a_duration() {
    let s = Scenario::new(2);
    s.install(
        &json!({}),
        json!([{"replicas": 1, "nodeSelector": in_zone("z"), "pause": {"duration": 0}}]),
    );

    s.set_image(V2);
    let status = s.await_gate(1);
    s.settle();

    assert!(
        text(&status["message"]).contains("matches no node"),
        "{status}"
    );
    assert_eq!(s.count(V2), 0);
    s.approve();
    s.await_healthy();
}

#[test]
fn every_combination_of_the_spread_labels_gets_a_pod_before_any_gets_a_second() {
    let s = Scenario::new(8);
    s.nodes.patch(
        &s.nodes.name(6),
        json!({"metadata": {"labels": {ARCH: "arm64"}}}),
    );
    s.nodes.patch(
        &s.nodes.name(7),
        json!({"metadata": {"labels": {ZONE: null}}}),
    );
    s.install(&json!({}), json!([{"replicas": 2}, {"replicas": 5}]));
    spread_by(&s, &[ARCH, ZONE]);

    s.set_image(V2);
    s.await_gate(1);
    s.approve();
    s.await_gate(2);

    assert_eq!(s.nodes_with(V2), [0, 1, 2, 6, 7]);
}

#[test]
fn the_pods_that_cost_least_to_delete_go_first() {
    let s = Scenario::new(4);
    s.install(&json!({}), json!([{"replicas": 1}, {"replicas": 3}]));
    set_deletion_cost(&s, 0, 100);
    set_deletion_cost(&s, 2, -5);
    s.settle();

    s.set_image(V2);
    s.await_gate(1);
    assert_eq!(s.nodes_with(V2), [2]);
    s.approve();
    s.await_gate(2);

    assert_eq!(s.nodes_with(V2), [1, 2, 3]);
}

#[test]
fn a_cordoned_node_is_not_the_canary_but_is_released_in_the_end() {
    let s = Scenario::new(2);
    s.nodes.set_cordoned(&s.nodes.name(0), true);
    s.install(&json!({}), canary_then_all());

    s.set_image(V2);
    s.await_gate(1);
    assert_eq!(s.nodes_with(V2), [1]);
    s.approve();

    assert!(s.await_healthy()["lastRelease"]["skipped"].is_null());
}

#[test]
fn a_restarted_controller_keeps_its_choice_of_nodes_and_makes_the_same_one_again() {
    let s = Scenario::exclusive(6);
    s.install(&json!({}), json!([{"replicas": 3}]));
    let controller = s.cluster().take_controller();
    set_deletion_cost(&s, 1, 100);
    spread_by(&s, &[ZONE]);
    s.kubelets.image(V2, Behaviour::Unready);
    s.set_image(V2);
    s.await_nodes_with(V2, &[0]);

    let stopped = controller.kill();
    s.kubelets.image(V2, Behaviour::Healthy);
    let controller = stopped.start();
    s.await_gate(1);
    assert_eq!(s.nodes_with(V2), [0, 2, 4]);

    s.plugin(&["abort", "agent"]).unwrap();
    s.await_healthy();
    s.lift_any_verdict();
    let _controller = controller.kill().start();
    s.set_image(V2);
    s.await_gate(1);
    assert_eq!(s.nodes_with(V2), [0, 2, 4]);
}
