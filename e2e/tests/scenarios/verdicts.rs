//! A bad release stops itself, and says where and why.

use std::time::{Duration, Instant};

use serde_json::json;
use tranche_e2e::api::{items, node_of, text};
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all, rolling_update};
use tranche_e2e::{Behaviour, Scenario, wait};

const NEVER_STARTS: Behaviour = Behaviour::Slow(Duration::from_secs(3600));

#[track_caller]
fn assert_names(message: &str, things: &[&str]) {
    for thing in things {
        assert!(message.contains(thing), "{thing} is not in: {message}");
    }
}

#[test]
fn a_canary_that_cannot_start_stops_the_release_naming_pod_node_and_reason() {
    let s = Scenario::new(3);
    s.install(
        &json!({}),
        json!([{"replicas": 1, "pause": {"duration": 0}}]),
    );
    s.judge_by(json!({"errorGraceSeconds": 1}));

    for (image, behaviour, cause, reason) in [
        (
            "agent:absent",
            Behaviour::ImagePullBackOff,
            "ImagePull",
            "ImagePullBackOff",
        ),
        (
            "agent:unconfigured",
            Behaviour::ConfigMissing,
            "ContainerConfig",
            "configmap",
        ),
        (
            "agent:crashing",
            Behaviour::CrashLoop,
            "Restarts",
            "exited with 7, Error",
        ),
        (
            "agent:unreachable",
            Behaviour::RegistryDown,
            "ImagePull",
            "for 1s, ImagePullBackOff",
        ),
        (
            "agent:large",
            Behaviour::Unschedulable,
            "Unschedulable",
            "Insufficient memory",
        ),
    ] {
        s.kubelets.image(image, behaviour);
        s.set_image(image);

        let message = s.await_failure(cause);
        let (pod, node) = s.await_canary(image);
        assert_names(&message, &["step 1", &pod, &node, reason]);
        assert_eq!(s.count(V1), 2);
        assert!(s.is_held());
    }
    assert_names(
        &s.await_event("Rollout", "ReleaseFailed"),
        &["ImagePullBackOff"],
    );
}

#[test]
fn a_canary_that_never_turns_ready_fails_at_the_deadline() {
    let s = Scenario::new(3);
    s.install(&json!({}), canary_then_all());
    s.kubelets.image(V2, Behaviour::Unready);
    s.set_image(V2);
    let (pod, node) = s.await_canary(V2);

    s.judge_by(json!({"progressDeadlineSeconds": 2}));

    assert_names(
        &s.await_failure("ProgressDeadlineExceeded"),
        &[&pod, &node, "not ready"],
    );
    assert_eq!(s.count(V1), 2);
}

#[test]
fn a_pause_does_not_count_towards_the_deadline() {
    let s = Scenario::new(3);
    s.install(
        &json!({}),
        json!([{"replicas": 1}, {"replicas": 1, "pause": {"duration": 4}}, {"replicas": 2}]),
    );
    s.set_image(V2);
    s.await_gate(1);
    s.judge_by(json!({"progressDeadlineSeconds": 2}));
    s.kubelets.image(V2, NEVER_STARTS);

    let start = Instant::now();
    s.approve();

    assert_names(&s.await_failure("ProgressDeadlineExceeded"), &["step 3"]);
    assert!(start.elapsed() >= Duration::from_secs(4 + 2));
}

#[test]
fn a_pod_may_restart_as_often_as_max_restarts_allows() {
    let s = Scenario::new(2);
    s.install(&json!({}), canary_then_all());
    s.judge_by(json!({"maxRestarts": 1000}));
    s.kubelets.image(V2, Behaviour::CrashLoop);
    s.set_image(V2);

    wait::until("more restarts than the default allows", || {
        let restarts = |pod: &serde_json::Value| {
            pod["status"]["containerStatuses"][0]["restartCount"].as_u64()
        };
        s.pods_with(V2).first().and_then(restarts) > Some(3)
    });
    s.settle();
    assert_eq!(s.status()["phase"], "Progressing");

    s.judge_by(json!({"maxRestarts": 3}));
    assert_names(&s.await_failure("Restarts"), &["restarts"]);
}

#[test]
fn failures_within_the_threshold_are_tolerated_and_one_more_is_not() {
    let s = Scenario::new(5);
    s.install(
        &rolling_update(json!({"maxUnavailable": 2})),
        json!([{"replicas": 1}, {"replicas": 3}]),
    );
    s.judge_by(json!({"failureThreshold": 1}));
    s.set_image(V2);
    s.await_gate(1);
    let (first, _) = s.await_canary(V2);

    s.kubelets.pod(&first, Behaviour::CrashLoop);
    s.await_status("the first failure", |status| {
        items(&status["release"]["failures"]).len() == 1
    });
    s.approve();
    s.await_gate(2);
    assert_eq!(s.count(V2), 3);

    let pods = s.pods_with(V2);
    let mut names = pods.iter().map(|pod| text(&pod["metadata"]["name"]));
    let second = names.find(|name| *name != first).unwrap();
    s.kubelets.pod(second, Behaviour::CrashLoop);
    assert_names(&s.await_failure("Restarts"), &[&first, second]);
}

#[test]
fn a_pod_of_an_earlier_step_that_fails_during_a_pause_stops_the_release_for_good() {
    let s = Scenario::new(4);
    s.install(&json!({}), json!([{"replicas": 1}, {"replicas": 2}]));
    s.set_image(V2);
    s.await_gate(1);
    let (first, _) = s.await_canary(V2);
    s.approve();
    let gate = s.await_gate(2)["release"]["gate"].take();

    s.kubelets.pod(&first, Behaviour::CrashLoop);
    assert_names(&s.await_failure("Restarts"), &["step 2", &first]);

    s.kubelets.pod(&first, Behaviour::Healthy);
    s.await_status("the pod to recover", |status| {
        status["updatedAvailableReplicas"] == 2
    });
    s.write_approval(text(&gate));
    s.settle();
    assert_eq!(s.status()["phase"], "Degraded");
    assert_eq!(s.count(V1), 2);
}

#[test]
fn a_canary_that_kills_its_node_is_remembered_after_the_node_is_deleted() {
    let s = Scenario::new(3);
    s.install(
        &json!({}),
        json!([{"replicas": 1, "pause": {"duration": "1h"}}]),
    );
    s.set_image(V2);
    s.await_gate(1);
    let (_, node) = s.await_canary(V2);

    s.nodes.kill(&node);
    assert_names(&s.await_failure("NodeNotReady"), &[&node, "NotReady"]);

    s.nodes.leave(&node);
    s.await_status("the node to be gone", |status| status["replicas"] == 2);
    s.settle();
    assert_names(&s.await_failure("NodeNotReady"), &[&node]);
    assert_eq!((s.count(V1), s.count(V2)), (2, 0));
}

#[test]
fn the_soak_starts_again_on_a_new_canary_when_a_healthy_one_is_reclaimed() {
    let s = Scenario::new(3);
    s.install(
        &json!({}),
        json!([{"replicas": 1, "pause": {"duration": "1h"}}]),
    );
    s.set_image(V2);
    let first = s.await_gate(1)["release"].take();
    let (_, node) = s.await_canary(V2);

    s.nodes.leave(&node);

    s.await_event("Rollout", "CanaryLost");
    let status = s.await_gate(1);
    let end = |release: &serde_json::Value| {
        text(&release["pauseUntil"])
            .parse::<jiff::Timestamp>()
            .unwrap()
    };
    assert!(end(&status["release"]) > end(&first));
    assert!(status["failedRevisions"].is_null());
    assert_ne!(s.await_canary(V2).1, node);
    assert_eq!(s.count(V1), 1);
}

#[test]
fn a_node_that_was_already_sick_is_no_canary_and_fails_nothing() {
    let s = Scenario::new(4);
    s.install(
        &rolling_update(json!({"maxUnavailable": 2})),
        canary_then_all(),
    );
    s.judge_by(json!({"maxRestarts": 0}));
    let (dead, sick) = (s.nodes.name(0), s.nodes.name(1));
    s.nodes.kill(&dead);
    s.kubelets.node(&sick, Behaviour::CrashLoop);
    s.await_status("both to be unavailable", |status| {
        status["updatedAvailableReplicas"] == 2
    });

    s.set_image(V2);
    s.await_gate(1);
    assert!(![&dead, &sick].contains(&&s.await_canary(V2).1));
    s.approve();

    let status = s.await_status("the end", |status| {
        status["lastRelease"]["outcome"] == "Completed"
    });
    assert!(status["failedRevisions"].is_null());
    assert!(
        s.pods_with(V2)
            .iter()
            .any(|pod| node_of(pod) == Some(&sick))
    );
}

#[test]
fn retry_overrides_a_failure_for_that_revision_only() {
    let s = Scenario::new(3);
    s.install(
        &rolling_update(json!({"maxUnavailable": 3})),
        canary_then_all(),
    );
    for image in [V2, V3] {
        s.kubelets.image(image, Behaviour::ImagePullBackOff);
    }
    s.set_image(V2);
    s.await_failure("ImagePull");

    assert_names(&s.plugin(&["retry", "agent"]).unwrap(), &["ImagePull"]);
    s.await_gate(1);
    s.approve();
    wait::until("the rest to be replaced", || s.count(V2) == 3);
    s.await_status("the same fault on them", |status| {
        status["phase"] == "Progressing"
            && text(&status["message"]).matches("ImagePullBackOff").count() == 3
    });
    s.kubelets.image(V2, Behaviour::Healthy);
    assert!(s.await_healthy()["failedRevisions"].is_null());

    s.set_image(V3);
    s.await_failure("ImagePull");
    assert_eq!(s.count(V2), 2);
}

/// A canary that cannot pull its image, retried as far as the first gate.
fn retried_canary() -> Scenario {
    let s = Scenario::new(3);
    s.install(&json!({}), canary_then_all());
    s.kubelets.image(V2, Behaviour::ImagePullBackOff);
    s.set_image(V2);
    s.await_failure("ImagePull");
    s.plugin(&["retry", "agent"]).unwrap();
    s.await_gate(1);
    s
}

#[test]
fn a_retried_canary_that_starts_but_never_turns_ready_fails_at_the_deadline() {
    let s = retried_canary();

    s.kubelets.image(V2, Behaviour::Unready);
    s.judge_by(json!({"progressDeadlineSeconds": 2}));

    s.await_failure("ProgressDeadlineExceeded");
    assert_eq!(s.count(V1), 2);
}

#[test]
fn a_retried_canary_that_then_fails_in_another_way_stops_the_release_again() {
    let s = retried_canary();

    s.kubelets.image(V2, Behaviour::CrashLoop);

    s.await_failure("Restarts");
    assert_eq!(s.count(V1), 2);
}

#[test]
fn a_failure_during_a_surge_hands_the_old_pod_back() {
    let s = Scenario::new(2);
    s.install(
        &rolling_update(json!({"maxSurge": 1, "maxUnavailable": 0})),
        canary_then_all(),
    );
    s.let_pods_age();
    let before = s.pod_names();
    s.kubelets.image(V2, Behaviour::ImagePullBackOff);

    s.set_image(V2);

    s.await_failure("ImagePull");
    wait::until("Kubernetes to remove the new pod", || {
        s.pod_names() == before
    });
    s.settle();
    for pod in s.pods() {
        let owners = items(&pod["metadata"]["ownerReferences"]);
        assert_eq!(owners.len(), 1);
        assert_eq!(
            (&owners[0]["kind"], &owners[0]["controller"]),
            (&json!("DaemonSet"), &json!(true))
        );
    }
    assert_eq!(s.status()["phase"], "Degraded");
}
