//! A new pod starts beside the old one, which is lent to the Rollout meanwhile.
//!
//! The watcher fails a scenario that leaves a node bare, passes `maxSurge` or ends with a pod lent.

use serde_json::{Value, json};
use tranche_e2e::api::{is_lent, text};
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all, merged, rollout, surge};
use tranche_e2e::{Behaviour, Scenario, wait};

/// Leaves node 0 with its old pod lent and an unready pod of `image` beside it. Gives the old pod
/// as it was before.
fn stall_a_surge(s: &Scenario, image: &str) -> Value {
    s.let_pods_age();
    let old = s.pod_on(0);
    s.kubelets.image(image, Behaviour::Unready);
    s.set_image(image);
    s.await_nodes_with(image, &[0]);
    assert_eq!(s.nodes_lent(), [0]);
    old
}

/// Three nodes, with a surge stalled on the first.
fn surging() -> (Scenario, Value) {
    let s = Scenario::new(3);
    s.install(&surge(1), canary_then_all());
    let old = stall_a_surge(&s, V2);
    (s, old)
}

#[track_caller]
fn await_handed_back(s: &Scenario, old: &Value) {
    // With the Rollout gone, the garbage collector ends the loan and the DaemonSet then adopts the pod.
    let now = wait::value("the pod to be handed back", || {
        Some(s.pod_on(0)).filter(|pod| {
            !is_lent(pod) && pod["metadata"]["ownerReferences"][0]["controller"] == true
        })
    });
    for field in ["uid", "labels", "ownerReferences"] {
        assert_eq!(now["metadata"][field], old["metadata"][field]);
    }
}

/// Kubernetes finishes the release by its own surge, which leaves no node bare either.
fn let_kubernetes_finish(s: &Scenario, image: &str) {
    s.excuse_release();
    s.kubelets.image(image, Behaviour::Healthy);
    s.await_rolled_out();
    wait::until("the old pods to go", || s.pods().len() == 3);
    assert_eq!((s.count(image), s.report().outages), (3, 0));
}

#[test]
fn a_surge_goes_through_the_steps_and_no_node_is_ever_without_an_available_pod() {
    let s = Scenario::new(5);
    s.install(
        &merged(surge("40%"), json!({"minReadySeconds": 1})),
        canary_then_all(),
    );
    let original = s.strategy();

    s.set_image(V2);
    s.await_gate(1);
    s.await_nodes_with(V1, &[1, 2, 3, 4]);
    s.approve();
    s.await_healthy();

    let report = s.report();
    assert_eq!((report.outages, report.most_surged), (0, 2));
    assert_eq!((s.count(V1), s.count(V2)), (0, 5));
    assert_eq!(s.strategy(), original);
}

#[test]
fn an_old_pod_that_is_unready_is_replaced_without_using_up_surge_but_within_the_step() {
    let s = Scenario::new(4);
    s.install(&surge(1), json!([{"replicas": 2}]));
    for node in 1..4 {
        s.kubelets.pod(
            text(&s.pod_on(node)["metadata"]["name"]),
            Behaviour::Unready,
        );
    }
    s.await_ready_pods(1);
    s.settle();
    s.kubelets.image(V2, Behaviour::Unready);

    s.set_image(V2);
    s.await_nodes_with(V2, &[0, 1]);
    assert_eq!(s.nodes_lent(), [0]);
    s.kubelets.image(V2, Behaviour::Healthy);
    s.await_gate(1);
    s.settle();

    assert_eq!(s.nodes_with(V1), [2, 3]);
    s.approve();
    s.await_healthy();
}

#[test]
fn a_new_pod_that_finds_no_room_leaves_the_old_one_serving_and_the_status_says_why() {
    let s = Scenario::new(2);
    s.install(&surge(1), canary_then_all());
    s.let_pods_age();
    let old = s.pod_on(0);
    s.kubelets.image(V2, Behaviour::Unschedulable);

    s.set_image(V2);
    let status = s.await_status("the scheduler's reason", |status| {
        text(&status["message"]).contains("Insufficient memory")
    });
    assert_eq!(status["blockers"][0]["node"], s.nodes.name(0));
    assert_eq!(s.count(V1), 2);

    s.patch_rollout(json!({"spec": {"strategy": {"canary": {"progressDeadlineSeconds": 1}}}}));
    s.await_status("a failure", |status| status["phase"] == "Degraded");
    await_handed_back(&s, &old);
    s.await_nodes_with(V2, &[]);
    assert_eq!(s.count(V1), 2);
}

#[test]
fn a_node_that_is_cordoned_gets_its_pod_back_and_another_takes_its_place() {
    let (s, old) = surging();

    s.nodes.set_cordoned(&s.nodes.name(0), true);
    await_handed_back(&s, &old);
    s.await_nodes_with(V2, &[1]);
    s.kubelets.image(V2, Behaviour::Healthy);
    s.await_gate(1);
    s.approve();

    s.await_healthy();
    assert_eq!((s.count(V2), s.report().outages), (3, 0));
}

#[test]
fn a_drain_leaves_the_pod_alone_once_it_is_handed_back() {
    let (s, old) = surging();
    let node = s.nodes.name(0);

    s.kubectl(&["cordon", &node]).unwrap();
    await_handed_back(&s, &old);
    s.kubectl(&["drain", &node, "--ignore-daemonsets"]).unwrap();

    assert_eq!(s.pod_on(0)["metadata"]["uid"], old["metadata"]["uid"]);
}

#[test]
fn a_lent_pod_goes_with_its_node_and_the_release_goes_on() {
    let (s, old) = surging();
    let name = text(&old["metadata"]["name"]);

    s.nodes.delete(&s.nodes.name(0));
    s.await_gone(&s.path("/api/v1", &format!("pods/{name}")));
    s.nodes.collect_pods(&s.nodes.name(0));
    s.kubelets.image(V2, Behaviour::Healthy);

    s.await_gate(1);
    s.approve();
    s.await_healthy();
    assert_eq!(s.nodes_with(V2), [1, 2]);
}

#[test]
fn a_rollback_hands_the_lent_pod_back_and_replaces_nothing() {
    let (s, old) = surging();
    let stable = s.names_with(V1);

    s.kubectl(&["rollout", "undo", "daemonset/agent"]).unwrap();

    assert_eq!(s.await_healthy()["lastRelease"]["outcome"], "RolledBack");
    await_handed_back(&s, &old);
    assert_eq!((s.names_with(V1), s.count(V2)), (stable, 0));
}

#[test]
fn a_rollback_surges_too() {
    let s = Scenario::new(3);
    s.install(&surge(1), json!([{"replicas": 2}]));
    s.set_image(V2);
    s.await_gate(1);
    s.await_nodes_with(V1, &[2]);

    s.plugin(&["abort", "agent"]).unwrap();

    s.await_healthy();
    assert_eq!((s.count(V1), s.count(V2), s.report().outages), (3, 0, 0));
}

#[test]
fn a_rollback_deletes_the_bad_pod_that_it_has_lent_if_its_node_goes_down() {
    let s = Scenario::exclusive(3);
    s.install(&surge(1), canary_then_all());
    let controller = s.cluster().take_controller();
    s.set_image(V2);
    s.await_gate(1);
    s.await_nodes_with(V1, &[1, 2]);
    s.let_pods_age();
    s.kubelets.image(V1, Behaviour::Unschedulable);
    s.plugin(&["abort", "agent"]).unwrap();
    wait::until("a stable pod beside the bad one", || s.count(V1) == 3);
    assert_eq!(s.nodes_lent(), [0]);
    let stopped = controller.kill();
    s.kubelets.image(V1, Behaviour::Healthy);
    s.await_ready_pods(4);
    let stable = s.names_with(V1);

    s.nodes.break_network(&s.nodes.name(0));
    let _controller = stopped.start();

    s.await_nodes_with(V2, &[]);
    s.await_status("the node to be waited for", |status| {
        status["blockers"][0]["node"] == s.nodes.name(0)
    });
    assert!(s.is_held());
    s.nodes.revive(&s.nodes.name(0));
    assert_eq!(s.await_healthy()["lastRelease"]["outcome"], "RolledBack");
    assert_eq!((s.names_with(V1), s.report().outages), (stable, 0));
}

#[test]
fn a_third_revision_takes_over_a_surge_without_baring_the_node() {
    let (s, _) = surging();

    s.set_image(V3);
    s.await_gate(1);
    s.await_nodes_with(V1, &[1, 2]);

    assert_eq!((s.nodes_with(V3), s.count(V2)), (vec![0], 0));
    assert_eq!(s.report().outages, 0);
}

#[test]
fn disabling_the_rollout_hands_the_lent_pod_back() {
    let (s, old) = surging();

    s.patch_rollout(json!({"spec": {"disabled": true}}));
    s.await_status("Disabled", |status| status["phase"] == "Disabled");

    await_handed_back(&s, &old);
    let_kubernetes_finish(&s, V2);
}

#[test]
fn releasing_by_hand_hands_the_lent_pod_back() {
    let (s, old) = surging();

    s.plugin(&["release", "agent"]).unwrap();

    assert!(!s.is_held());
    await_handed_back(&s, &old);
    let_kubernetes_finish(&s, V2);
}

#[test]
fn deleting_the_rollout_hands_the_lent_pod_back_however_it_cascades() {
    let (s, old) = surging();
    for cascade in ["background", "foreground", "orphan"] {
        s.kubectl(&[
            "delete",
            "tranche",
            "agent",
            "--wait=false",
            &format!("--cascade={cascade}"),
        ])
        .unwrap();
        s.await_gone(&s.rollout_path("agent"));

        await_handed_back(&s, &old);
        s.await_nodes_with(V2, &[]);
        assert!(s.is_held());

        s.apply(&rollout(canary_then_all()));
        s.await_nodes_with(V2, &[0]);
    }
    assert_eq!(s.report().outages, 0);
}

#[test]
fn deleting_the_daemon_set_takes_the_lent_pod_with_it() {
    for cascade in ["background", "foreground"] {
        let (s, _) = surging();
        s.excuse_release();

        s.kubectl(&[
            "delete",
            "daemonset/agent",
            "--wait=false",
            &format!("--cascade={cascade}"),
        ])
        .unwrap();

        s.await_gone(&s.daemon_set_path());
        wait::until("every pod to go", || s.pods().is_empty());
    }
}

#[test]
fn a_daemon_set_that_is_deleted_without_its_pods_leaves_the_lent_one_running_too() {
    let (s, _) = surging();
    let stable = s.names_with(V1);

    s.kubectl(&["delete", "daemonset/agent", "--cascade=orphan"])
        .unwrap();
    wait::until("no pod to be lent", || s.nodes_lent().is_empty());

    assert_eq!(s.names_with(V1), stable);
}

#[test]
fn a_second_rollout_does_not_disturb_a_surge() {
    let (s, _) = surging();
    let (lent, new) = (s.pod_on(0), s.names_with(V2));

    s.apply(&merged(
        rollout(canary_then_all()),
        json!({"metadata": {"name": "second"}}),
    ));
    s.await_rollout("second", "the conflict", |second| {
        second["status"]["phase"] == "Degraded"
    });
    s.kubectl(&["delete", "tranche", "second"]).unwrap();
    s.settle();

    assert_eq!((s.pod_on(0), s.names_with(V2)), (lent, new));
}

#[test]
fn a_lent_pod_is_neither_lost_nor_leaked_by_what_happens_while_the_controller_is_down() {
    let s = Scenario::exclusive(3);
    s.install(&surge(1), canary_then_all());
    let (original, controller) = (s.strategy(), s.cluster().take_controller());

    // The new pod turns ready.
    stall_a_surge(&s, V2);
    let stopped = controller.kill();
    s.kubelets.image(V2, Behaviour::Healthy);
    s.await_ready_pods(4);
    let controller = stopped.start();
    s.await_nodes_with(V1, &[1, 2]);
    s.await_gate(1);
    s.approve();
    s.await_healthy();

    // The workload is released by hand.
    let old = stall_a_surge(&s, V3);
    let stopped = controller.kill();
    s.plugin(&["release", "agent"]).unwrap();
    assert_eq!(s.strategy(), original);
    await_handed_back(&s, &old);
    let_kubernetes_finish(&s, V3);
    let controller = stopped.start();
    assert_eq!(s.await_healthy()["lastRelease"]["outcome"], "HandedBack");

    // The Rollout is deleted, and someone removes its finalizer.
    let old = stall_a_surge(&s, V1);
    let stopped = controller.kill();
    s.patch_rollout(json!({"metadata": {"finalizers": null}}));
    s.delete_rollout();
    await_handed_back(&s, &old);
    s.await_nodes_with(V1, &[]);
    let controller = stopped.start();
    s.apply(&rollout(canary_then_all()));
    s.await_nodes_with(V1, &[0]);
    assert_eq!(s.report().outages, 0);

    // The DaemonSet is deleted.
    let stopped = controller.kill();
    s.api().delete(&s.daemon_set_path()).unwrap();
    wait::until("all but the lent pod to go", || {
        s.pods().len() == 1 && s.pods()[0]["metadata"]["ownerReferences"][1].is_null()
    });
    let _controller = stopped.start();
    wait::until("the lent pod to go", || s.pods().is_empty());
}
