//! The checks that judge a release by its nodes.

use serde_json::{Value, json};
use tranche_e2e::api::STRATEGIC;
use tranche_e2e::manifests::{self, V1, V2, V3, canary_then_all, merged};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Behaviour, Scenario};

/// Four nodes with four other pods each, by node. The first node is to be the canary.
fn with_other_pods(check: Value) -> (Scenario, Vec<Vec<String>>) {
    let s = Scenario::new(4);
    s.install(&json!({}), canary_then_all());
    let pods = (0..4)
        .map(|node| s.add_other_pods(node, 4, &json!({})))
        .collect();
    s.await_other_pods();
    s.judge_by(json!({"checks": [merged(json!({"name": "neighbours", "interval": 1, "otherPods": {}}), check)]}));
    (s, pods)
}

fn set_condition(s: &Scenario, node: usize, status: &str, since: &str) {
    let condition =
        json!({"type": "KernelDeadlock", "status": status, "lastTransitionTime": since});
    let path = format!("/api/v1/nodes/{}/status", s.nodes.name(node));
    s.api()
        .patch(
            &path,
            STRATEGIC,
            &json!({"status": {"conditions": [condition]}}),
        )
        .unwrap();
}

#[test]
fn other_pods_that_fail_on_the_canarys_node_alone_fail_the_release() {
    for (behaviour, words) in [
        (Behaviour::CrashLoop, "restarted"),
        (Behaviour::Unready, "on node"),
        (Behaviour::Disrupted, "preempted or evicted"),
    ] {
        let (s, pods) = with_other_pods(json!({}));
        s.judge_by(json!({"errorGraceSeconds": 10}));
        s.set_image(V2);
        s.await_gate(1);
        s.await_check("Passed");

        pods[0][..2]
            .iter()
            .for_each(|pod| s.kubelets.pod(pod, behaviour));

        let message = s.await_failure("CheckFailed/neighbours");
        assert_says(
            &message,
            &["2 of 4", "0 of 12", &pods[0][0], &s.nodes.name(0), words],
        );
        assert_eq!(s.count(V2), 1);
    }
}

#[test]
fn other_pods_that_failed_before_or_fail_everywhere_or_are_within_the_limit_do_not() {
    let (s, pods) = with_other_pods(json!({"interval": "1h"}));
    let finish = |image, during: &dyn Fn()| {
        s.set_image(image);
        s.await_gate(1);
        s.await_check("Passed");
        during();
        s.approve();
        s.await_healthy();
    };
    let all =
        |pods: &[String], behaviour| pods.iter().for_each(|pod| s.kubelets.pod(pod, behaviour));

    s.judge_by(json!({"errorGraceSeconds": 0}));
    all(&pods[0][..2], Behaviour::Unready);
    s.await_ready_pods(18);
    s.let_the_second_end();
    finish(V2, &|| {
        all(&pods[0][2..3], Behaviour::Disrupted);
        s.kubelets
            .image("registry.example/typo:1", Behaviour::ImagePullBackOff);
        s.add_other_pods(
            0,
            3,
            &json!({"containers": [{"name": "app", "image": "registry.example/typo:1"}]}),
        );
        tranche_e2e::wait::until("the pulls to fail", || {
            s.pods_with("registry.example/typo:1")
                .iter()
                .all(|pod| pod["status"]["containerStatuses"].is_array())
        });
        s.await_ready_pods(17);
    });

    let more: Vec<_> = (0..4)
        .flat_map(|node| s.add_other_pods(node, 4, &json!({})))
        .collect();
    s.await_ready_pods(33);
    finish(V3, &|| {
        all(&more, Behaviour::Disrupted);
        s.await_ready_pods(17);
    });
}

#[test]
fn the_gate_asks_again_as_it_opens() {
    let (s, _) = with_other_pods(json!({"interval": "1h"}));
    s.judge_by(json!({"errorGraceSeconds": 0}));
    s.set_image(V2);
    s.await_gate(1);
    s.await_check("Passed");
    s.kubelets
        .image("registry.example/stuck:1", Behaviour::RegistryDown);
    s.add_other_pods(
        0,
        2,
        &json!({"containers": [{"name": "app", "image": "registry.example/stuck:1"}]}),
    );

    s.approve();

    assert_says(
        &s.await_failure("CheckFailed/neighbours"),
        &["cannot start"],
    );
    assert_eq!(s.count(V2), 1);
}

#[test]
fn a_preempted_pod_counts_after_it_has_gone() {
    let (s, _) = with_other_pods(json!({"otherPods": {"maxFailing": 0}}));
    s.set_image(V2);
    s.await_gate(1);
    let pod = json!({"kind": "Pod", "namespace": s.namespace, "name": "victim", "uid": "victim"});
    let message = format!("Preempted by pod 1 on node {}", s.nodes.name(0));
    let event = json!({"metadata": {"name": "victim"}, "involvedObject": pod, "reason": "Preempted", "message": message});
    s.api().post(&s.path("/api/v1", "events"), &event).unwrap();

    assert_says(
        &s.await_failure("CheckFailed/neighbours"),
        &["victim", "was preempted"],
    );
}

#[test]
fn a_node_condition_fails_the_release_only_if_it_turns_true_on_an_updated_node() {
    const LONG_AGO: &str = "2020-01-01T00:00:00Z";
    let s = Scenario::new(3);
    s.install(&json!({}), canary_then_all());
    s.judge_by(json!({"checks": [{"name": "kernel", "nodeConditions": ["KernelDeadlock"], "interval": 1}]}));
    s.set_image(V2);
    s.await_gate(1);
    assert_says(
        &s.await_check("Error"),
        &["nothing reports KernelDeadlock", &s.nodes.name(0)],
    );
    let now = || jiff::Timestamp::now().to_string();

    set_condition(&s, 1, "True", &now());
    set_condition(&s, 0, "True", LONG_AGO);
    s.await_check("Passed");
    set_condition(&s, 0, "Unknown", LONG_AGO);
    s.await_check("Error");
    s.approve();
    set_condition(&s, 0, "True", &now());

    assert_says(
        &s.await_failure("CheckFailed/kernel"),
        &["KernelDeadlock", &s.nodes.name(0)],
    );
    assert_eq!(s.count(V1), 2);
}

#[test]
fn the_api_server_and_plan_refuse_a_check_of_no_kind_or_of_two() {
    let s = Scenario::new(0);
    for (kind, canary, naming) in [
        (
            "DaemonSet",
            json!({"checks": [{"name": "a"}]}),
            "exactly one",
        ),
        (
            "DaemonSet",
            json!({"checks": [{"name": "a", "otherPods": {}, "http": {"endpoint": "a"}}]}),
            "exactly one",
        ),
        (
            "DaemonSet",
            json!({"checks": [{"name": "a", "http": {"url": "http://a.example"}}]}),
            "http",
        ),
        (
            "DaemonSet",
            json!({"checks": [{"name": "a", "otherPods": {"maxFailing": "some"}}]}),
            "maxFailing",
        ),
        ("Deployment", json!({"preflight": true}), "remove preflight"),
    ] {
        let rollout = merged(
            manifests::rollout(canary_then_all()),
            json!({"spec": {"workloadRef": {"kind": kind}, "strategy": {"canary": canary}}}),
        );
        assert_says(&s.try_apply(&rollout).unwrap_err(), &[naming]);
        assert_says(
            &s.tranche(&format!("plan -f {}", s.file(&rollout)))
                .failed(1),
            &[naming],
        );
    }
}
