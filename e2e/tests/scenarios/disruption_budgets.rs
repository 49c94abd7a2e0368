//! `respectDisruptionBudgets`, with Kubernetes' own disruption controller.

use serde_json::{Value, json};
use tranche_e2e::api::{condition, text};
use tranche_e2e::manifests::{V1, V2, merged, rolling_update, rollout};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Behaviour, Scenario, Workload};

/// Four pods, all of which the workload's own strategy would take at once.
fn respecting(kind: Workload) -> Scenario {
    let s = Scenario::of(kind, 4);
    let spec = match kind {
        Workload::Deployment => {
            json!({"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 4}}})
        }
        Workload::StatefulSet | Workload::CloneSet => json!({"podManagementPolicy": "Parallel"}),
        Workload::DaemonSet => rolling_update(json!({"maxUnavailable": 4})),
    };
    s.install(&spec, json!([{"replicas": "100%", "maxUnavailable": 4}]));
    s.judge_by(json!({"respectDisruptionBudgets": true}));
    s
}

fn apply_budget(s: &Scenario, spec: Value) {
    let spec = merged(json!({"selector": s.workload()["spec"]["selector"]}), spec);
    s.apply(&json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "quorum"}, "spec": spec}));
}

#[track_caller]
fn await_blocked(s: &Scenario) -> Value {
    let mut rollout = s.await_rollout("agent", "the budget to block", |rollout| {
        condition(rollout, "Ready")["reason"] == "DisruptionBudget"
            && text(&rollout["status"]["message"]).contains("quorum")
    });
    s.settle();
    rollout["status"].take()
}

#[test]
fn no_more_ready_pods_go_than_the_budget_allows_and_the_status_names_it() {
    for kind in Workload::ALL {
        // For a DaemonSet, Kubernetes cannot work out the second.
        for allowing_two in [json!({"minAvailable": 2}), json!({"maxUnavailable": "50%"})] {
            let s = respecting(kind);
            apply_budget(&s, json!({"minAvailable": 4}));
            s.kubelets.image(V2, Behaviour::Unready);
            s.set_image(V2);
            s.await_status("the budget to be named", |status| {
                text(&status["message"]).contains("PodDisruptionBudget quorum")
            });
            s.settle();
            assert_eq!(s.count(V1), 4, "{kind:?}");

            apply_budget(&s, allowing_two);
            tranche_e2e::wait::until("two pods to go", || s.count(V1) <= 2 && s.count(V2) >= 2);
            s.settle();
            assert_eq!(s.count(V1), 2, "{kind:?}");

            s.kubelets.image(V2, Behaviour::Healthy);
            s.await_healthy();
        }
    }
}

#[test]
fn a_budget_that_blocks_for_long_degrades_the_rollout_and_is_no_verdict() {
    let s = respecting(Workload::DaemonSet);
    s.judge_by(json!({"progressDeadlineSeconds": 2}));
    apply_budget(&s, json!({"maxUnavailable": 0}));
    s.set_image(V2);

    let status = s.await_stalled("DisruptionBudget");

    assert_says(text(&status["message"]), &["quorum"]);
    assert!(status["failedRevisions"].is_null());
    s.judge_by(json!({"progressDeadlineSeconds": 600, "respectDisruptionBudgets": false}));
    s.await_healthy();
}

#[test]
fn a_budget_that_covers_other_pods_too_counts_them() {
    let s = respecting(Workload::DaemonSet);
    let other = s.add_other_pods(0, 1, &json!({})).remove(0);
    s.kubelets.pod(&other, Behaviour::Unready);
    s.await_ready_pods(4);
    let every_pod = json!({"matchLabels": null});
    apply_budget(&s, json!({"minAvailable": 4, "selector": every_pod}));
    s.set_image(V2);
    await_blocked(&s);
    assert_eq!(s.count(V1), 4);

    s.kubelets.image(V2, Behaviour::Unready);
    s.kubelets.pod(&other, Behaviour::Healthy);
    s.await_nodes_with(V2, &[0]);
    s.settle();
    assert_eq!(s.count(V1), 3);
}

#[test]
fn a_budget_for_some_of_the_pods_holds_while_one_of_them_is_away() {
    let s = respecting(Workload::DaemonSet);
    for node in 0..3 {
        let name = text(&s.pod_on(node)["metadata"]["name"]).to_owned();
        s.kubectl(&["label", "pod", &name, "role=replica"]).unwrap();
    }
    apply_budget(
        &s,
        json!({"maxUnavailable": 1, "selector": {"matchLabels": {"role": "replica"}}}),
    );
    s.kubelets.image(V2, Behaviour::Unready);

    s.set_image(V2);

    s.await_nodes_with(V2, &[0, 3]);
    s.settle();
    assert_eq!(s.nodes_with(V1), [1, 2]);
    s.kubelets.image(V2, Behaviour::Healthy);
    s.await_healthy();
}

#[test]
fn two_releases_that_share_a_budget_of_one_take_one_pod_between_them() {
    let s = respecting(Workload::StatefulSet);
    let second = |image| {
        let labels = json!({"app.kubernetes.io/name": "second"});
        let spec = json!({
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}},
        });
        merged(
            s.agent(image, &spec),
            json!({"metadata": {"name": "second"}}),
        )
    };
    s.apply(&second(V1));
    s.await_ready_pods(8);
    let spec = merged(
        s.rollout()["spec"].take(),
        json!({"workloadRef": {"name": "second"}}),
    );
    s.apply(&merged(
        rollout(json!([])),
        json!({"metadata": {"name": "second"}, "spec": spec}),
    ));
    s.await_rollout("second", "it to be protected", |it| {
        condition(it, "Protected")["status"] == "True"
    });
    let allow = |pods: u32| {
        apply_budget(
            &s,
            json!({"maxUnavailable": pods, "selector": {"matchLabels": null}}),
        )
    };
    allow(0);
    s.kubelets.image(V2, Behaviour::Unready);
    s.set_image(V2);
    s.apply(&second(V2));
    for name in ["agent", "second"] {
        s.await_rollout(name, "the budget to block", |it| {
            text(&it["status"]["message"]).contains("quorum")
        });
    }

    // Both releases learn of this from the same event.
    allow(1);

    tranche_e2e::wait::until("a pod to be replaced", || s.count(V2) >= 1);
    s.settle();
    assert_eq!(s.count(V1), 7);
    s.kubelets.image(V2, Behaviour::Healthy);
    tranche_e2e::wait::until("both to be released", || s.count(V2) == 8);
    s.await_healthy();
}

#[test]
fn a_budget_that_names_fewer_labels_than_a_daemon_set_is_worked_out_from_its_pods() {
    let s = Scenario::new(4);
    let labels = json!({"app.kubernetes.io/name": "agent", "tier": "node"});
    let spec =
        json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}});
    s.install(&spec, json!([{"replicas": "100%", "maxUnavailable": 4}]));
    s.judge_by(json!({"respectDisruptionBudgets": true}));
    apply_budget(
        &s,
        json!({"maxUnavailable": 1, "selector": {"matchLabels": {"tier": null}}}),
    );
    s.kubelets.image(V2, Behaviour::Unready);

    s.set_image(V2);

    s.await_nodes_with(V2, &[0]);
    s.settle();
    assert_eq!(s.count(V1), 3);
    s.kubelets.image(V2, Behaviour::Healthy);
    s.await_healthy();
}
