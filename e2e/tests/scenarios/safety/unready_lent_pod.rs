//! A surge is cut short after its old pod has turned unready and its new one ready.
//!
//! Of two pods on a node Kubernetes keeps the older, so handing the old one back would cost the node
//! its only ready pod.

use serde_json::json;
use tranche_e2e::api::text;
use tranche_e2e::controller::Launch;
use tranche_e2e::manifests::{V2, canary_then_all, rolling_update, surge};
use tranche_e2e::{Behaviour, Scenario, wait};

/// The first of two nodes is in that state, which came about while the controller was down. Gives
/// the controller and the name of the new pod too.
fn surging_with_the_controller_down() -> (Scenario, Launch, String) {
    let s = Scenario::exclusive(2);
    s.install(&surge(1), canary_then_all());
    s.let_pods_age();
    s.kubelets.image(V2, Behaviour::Unready);
    s.set_image(V2);
    let (new, _) = s.await_canary(V2);
    assert_eq!(s.nodes_lent(), [0]);

    let controller = s.cluster().take_controller().kill();
    s.kubelets
        .pod(text(&s.pod_on(0)["metadata"]["name"]), Behaviour::Unready);
    s.await_ready_pods(1);
    s.kubelets.image(V2, Behaviour::Healthy);
    s.await_ready_pods(2);
    (s, controller, new)
}

#[track_caller]
fn assert_the_node_keeps(s: &Scenario, new: &str) {
    wait::until("one of the node's two pods to go", || {
        !s.pod_names().contains(new) || s.pod_on(0)["metadata"]["name"] == new
    });
    assert!(s.pod_names().contains(new), "the ready pod was removed");
}

/// Kubernetes releases the rest once the hold is over, and leaves the new pod alone.
#[track_caller]
fn assert_kubernetes_finishes_around(s: &Scenario, new: &str) {
    assert_the_node_keeps(s, new);
    s.await_mix(&[(V2, 2)]);
    assert_eq!(s.pod_on(0)["metadata"]["name"], new);
    assert!(!s.is_held());
}

#[test]
fn the_ready_pod_stays_when_the_marker_ends_the_hold() {
    let (s, controller, new) = surging_with_the_controller_down();
    // Under a surge of its own, Kubernetes would put up with both pods.
    let no_surge = rolling_update(json!({"maxUnavailable": 1, "maxSurge": 0}));
    s.try_patch_agent(json!({"spec": no_surge})).unwrap();
    let metadata = s.workload()["metadata"].take();
    let marker = format!(
        "tranche.dev/release={}/{}",
        text(&metadata["uid"]),
        metadata["generation"]
    );

    s.excuse_release();
    s.kubectl(&["annotate", "daemonset/agent", &marker])
        .unwrap();
    let _controller = controller.start();

    assert_kubernetes_finishes_around(&s, &new);
}

#[test]
fn the_ready_pod_stays_when_the_plugin_ends_the_hold() {
    let (s, _stopped, new) = surging_with_the_controller_down();

    s.excuse_release();
    s.tranche("release agent").ok();

    assert_kubernetes_finishes_around(&s, &new);
}

#[test]
fn the_ready_pod_stays_when_the_rollout_is_disabled() {
    let (s, controller, new) = surging_with_the_controller_down();

    s.patch_rollout(json!({"spec": {"disabled": true}}));
    let _controller = controller.start();

    assert_kubernetes_finishes_around(&s, &new);
}

#[test]
fn the_ready_pod_stays_when_the_rollout_is_deleted() {
    let (s, controller, new) = surging_with_the_controller_down();

    s.api().delete(&s.rollout_path("agent")).unwrap();
    let _controller = controller.start();

    s.await_gone(&s.rollout_path("agent"));
    assert_the_node_keeps(&s, &new);
    assert!(s.is_held());
    assert_eq!(s.report().outages, 0);
}
