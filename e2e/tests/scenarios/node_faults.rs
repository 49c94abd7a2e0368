//! What kubelets and registries do to a release. The real-node tests show that they do so.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};
use tranche_e2e::api::{items, node_of, text};
use tranche_e2e::manifests::{V1, V2, canary_then_all, merged, rolling_update};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Behaviour, Scenario, Workload, wait};

/// With a grace that outlasts any test.
fn patient(nodes: usize, steps: Value) -> Scenario {
    let s = Scenario::new(nodes);
    s.install(&json!({}), steps);
    s.judge_by(json!({"onFailure": "Rollback", "errorGraceSeconds": 3600}));
    s
}

#[track_caller]
fn await_error(s: &Scenario, cause: &str) {
    s.await_status("an error to be timed", |status| {
        status["release"]["errors"][0]["cause"] == cause
    });
    s.settle();
}

#[track_caller]
fn assert_finishes(s: &Scenario) {
    s.await_gate(1);
    s.approve();
    let status = s.await_healthy();
    assert_eq!(status["lastRelease"]["outcome"], "Completed");
    assert!(status["failedRevisions"].is_null());
}

#[test]
fn a_good_release_rides_out_errors_that_heal() {
    for (behaviour, cause) in [
        (Behaviour::RegistryDown, "ImagePull"),
        (Behaviour::ConfigMissing, "ContainerConfig"),
        (Behaviour::Unschedulable, "Unschedulable"),
        (Behaviour::TurnedAway, "PodFailed"),
        (Behaviour::Disrupted, "PodFailed"),
    ] {
        let s = patient(2, canary_then_all());
        s.judge_by(json!({"maxRestarts": 1000}));
        s.kubelets.image(V2, behaviour);
        s.set_image(V2);
        await_error(&s, cause);

        s.kubelets.image(V2, Behaviour::Healthy);

        assert_finishes(&s);
    }
}

#[test]
fn an_image_that_does_not_exist_gets_no_grace() {
    let s = patient(2, canary_then_all());
    s.kubelets.image(V2, Behaviour::ImagePullBackOff);

    s.set_image(V2);

    assert_says(text(&s.await_rolled_back()["message"]), &["not found"]);
}

#[test]
fn a_revision_whose_every_pod_is_turned_away_fails_after_the_grace() {
    let s = patient(2, canary_then_all());
    s.judge_by(json!({"errorGraceSeconds": 3}));
    s.kubelets.image(V2, Behaviour::TurnedAway);

    s.set_image(V2);

    assert_says(
        text(&s.await_rolled_back()["message"]),
        &["for 3s", "OutOfcpu"],
    );
}

#[test]
fn a_revision_that_is_evicted_again_and_again_fails() {
    for kind in [Workload::DaemonSet, Workload::Deployment] {
        let s = Scenario::of(kind, 2);
        s.install(&json!({}), canary_then_all());
        s.judge_by(json!({"errorGraceSeconds": 3600, "maxRestarts": 1}));
        s.set_image(V2);
        s.await_gate(1);

        wait::until("a verdict", || {
            let running = |pod: &Value| pod["status"]["phase"] == "Running";
            for pod in s.pods_with(V2).into_iter().filter(running) {
                s.evict_by_kubelet(&pod);
            }
            s.status()["phase"] == "Degraded"
        });

        assert_says(
            &s.await_failure("PodFailed"),
            &["evictions", "low on resource"],
        );
    }
}

#[test]
fn a_canary_that_restarts_during_each_soak_never_passes_its_step() {
    let s = patient(3, json!([{"replicas": 1, "pause": {"duration": 12}}]));
    s.judge_by(json!({"maxRestarts": 4}));
    let before = s.pod_names();
    s.kubelets
        .image(V2, Behaviour::CrashAfter(Duration::from_secs(4)));

    s.set_image(V2);

    s.await_event("Rollout", "PauseRestarted");
    assert_says(
        text(&s.await_rolled_back()["message"]),
        &["restarts", "exited with 7"],
    );
    assert_eq!(before.difference(&s.pod_names()).count(), 1);
}

/// Lets a step take a node whose kubelet has died unnoticed, and then has Kubernetes notice.
fn lose(s: &Scenario, index: usize) {
    s.await_nodes_with(V2, &Vec::from_iter(0..=index));
    s.nodes.kill(&s.nodes.name(index));
}

/// The old pod is gone at once, as with no grace period, so the new one waits for a kubelet.
fn with_silent_kubelets(silent: usize) -> Scenario {
    let s = Scenario::new(4);
    let spec = json!({"terminationGracePeriodSeconds": 0, "tolerations": [{"operator": "Exists"}]});
    s.install(&json!({"template": {"spec": spec}}), canary_then_all());
    (0..silent).for_each(|index| s.kubelets.node(&s.nodes.name(index), Behaviour::Silent));
    s.set_image(V2);
    s
}

#[test]
fn a_node_whose_kubelet_had_just_died_is_skipped() {
    let s = with_silent_kubelets(1);

    lose(&s, 0);

    assert_says(
        &s.await_event("Rollout", "NodeSkipped"),
        &[&s.nodes.name(0)],
    );
    s.await_gate(1);
    assert_eq!(s.nodes_with(V1), [2, 3]);
    s.approve();
    let status = s.await_status("the end", |status| {
        status["lastRelease"]["outcome"] == "Completed"
    });
    assert_eq!(status["lastRelease"]["skipped"], json!([s.nodes.name(0)]));
}

#[test]
fn a_second_node_that_falls_silent_as_its_old_pod_goes_stops_the_release() {
    let s = with_silent_kubelets(2);

    lose(&s, 0);
    lose(&s, 1);

    assert_says(&s.await_failure("NodeNotReady"), &[&s.nodes.name(1)]);
    assert_eq!(s.nodes_with(V1), [2, 3]);
}

#[test]
fn nodes_that_fail_after_a_release_has_ended_are_reported_and_undo_repairs_them() {
    let s = Scenario::new(3);
    let tolerant = json!({"template": {"spec": {"tolerations": [{"operator": "Exists"}]}}});
    s.install(
        &merged(rolling_update(json!({"maxUnavailable": 1})), tolerant),
        json!([{"replicas": 1, "pause": {"duration": 0}}]),
    );
    assert_says(
        &s.tranche("plan agent").ok(),
        &["too short to see a node fail"],
    );
    s.set_image(V2);
    s.await_healthy();

    (0..3).for_each(|index| s.nodes.break_network(&s.nodes.name(index)));

    s.judge_by(json!({"progressDeadlineSeconds": 1}));
    let status = s.await_stalled("NoPodAvailable");
    s.judge_by(json!({"progressDeadlineSeconds": null}));
    assert_says(
        text(&status["message"]),
        &["No pod is available", "cni plugin"],
    );
    s.tranche("undo agent").ok();
    let mut repaired = BTreeSet::new();
    wait::until("the good pod on every node", || {
        for node in s.nodes_with(V1) {
            if repaired.insert(node) {
                s.nodes.revive(&s.nodes.name(node));
            }
        }
        repaired.len() == 3
    });
    assert!(items(&s.await_healthy()["lastRelease"]["skipped"]).is_empty());
}

#[test]
fn the_node_of_the_only_policy_server_goes_last() {
    let s = Scenario::exclusive(3);
    s.install(&json!({}), json!([{"replicas": 2}]));
    let first = s.nodes.name(0);
    let server = json!({
        "metadata": {"name": "policy-server", "labels": {"kubewarden/policy-server": "default"}},
        "spec": {"nodeName": first, "containers": [{"name": "server", "image": "server"}]},
    });
    s.api().post(&s.path("/api/v1", "pods"), &server).unwrap();
    s.await_ready_pods(4);
    // A controller reads where the servers are before it decides anything.
    s.cluster().take_controller().terminate();
    s.cluster().start_controller(&[]);

    s.set_image(V2);

    s.await_gate(1);
    assert!(
        s.pods_with(V2)
            .iter()
            .all(|pod| node_of(pod) != Some(&first))
    );
    assert_eq!(s.nodes_with(V1), [0]);
}
