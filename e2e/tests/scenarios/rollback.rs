//! Going back to the stable template, and going on to a third.

use serde_json::{Value, json};
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all, rolling_update};
use tranche_e2e::{Behaviour, Scenario, wait};

fn up_to_a_last_pause() -> Value {
    json!([{"replicas": 1}, {"replicas": 3}, {"replicas": "100%", "pause": {"duration": "1h"}}])
}

/// Releases [`V2`] as far as the gate after `step`.
fn release_to(s: &Scenario, step: u32) {
    s.set_image(V2);
    for passed in 1..step {
        s.await_gate(passed);
        s.approve();
    }
    s.await_gate(step);
}

#[track_caller]
fn await_rolled_back(s: &Scenario) {
    assert_eq!(s.await_healthy()["lastRelease"]["outcome"], "RolledBack");
    assert_eq!(s.count(V1), s.pods().len());
    s.assert_only_a_verdicts_guard_is_left();
}

#[test]
fn kubectl_rollout_undo_at_any_gate_is_a_rollback_that_spares_the_stable_pods() {
    let s = Scenario::new(4);
    s.install(
        &rolling_update(json!({"maxUnavailable": 2})),
        up_to_a_last_pause(),
    );
    let original = s.strategy();

    for step in 1..=3 {
        release_to(&s, step);
        let untouched = s.names_with(V1);

        s.kubectl(&["rollout", "undo", "daemonset/agent"]).unwrap();

        await_rolled_back(&s);
        assert!(untouched.iter().all(|pod| s.names_with(V1).contains(pod)));
        assert_eq!(s.strategy(), original);
    }
}

#[test]
fn applying_the_stable_manifest_is_a_rollback_that_keeps_the_budget_and_ignores_a_pause() {
    let s = Scenario::new(4);
    let spec = rolling_update(json!({"maxUnavailable": 2}));
    s.install(
        &spec,
        json!([{"replicas": "100%", "pause": {"duration": "1h"}}]),
    );
    s.apply(&s.agent(V2, &spec));
    s.await_gate(1);
    s.plugin(&["pause", "agent"]).unwrap();
    s.kubelets.image(V1, Behaviour::Unready);

    s.apply(&s.agent(V1, &spec));
    wait::until("the first batch", || s.count(V1) >= 2);
    s.settle();

    assert_eq!(s.count(V2), 2);
    assert_eq!(s.status()["phase"], "RollingBack");
    s.kubelets.image(V1, Behaviour::Healthy);
    await_rolled_back(&s);
}

#[test]
fn a_rollback_mid_step_replaces_the_unready_pod_that_has_used_up_the_budget() {
    let s = Scenario::new(3);
    s.install(&json!({}), json!([{"replicas": "100%"}]));
    s.kubelets.image(V2, Behaviour::Unready);
    s.set_image(V2);
    s.await_nodes_with(V2, &[0]);

    s.kubectl(&["rollout", "undo", "daemonset/agent"]).unwrap();

    await_rolled_back(&s);
}

#[test]
fn a_rollback_works_with_no_history_once_the_last_stable_pod_has_gone() {
    let s = Scenario::new(2);
    let spec = json!({"revisionHistoryLimit": 0});
    s.install(
        &spec,
        json!([{"replicas": "100%", "pause": {"duration": "1h"}}]),
    );
    let stable = s.path(
        "/apis/apps/v1",
        &format!("controllerrevisions/agent-{}", s.revision()),
    );
    let by_plugin = || drop(s.plugin(&["abort", "agent"]).unwrap());
    let from_git = || drop(s.apply(&s.agent(V1, &spec)));

    for go_back in [&by_plugin as &dyn Fn(), &from_git] {
        s.apply(&s.agent(V2, &spec));
        s.await_gate(1);
        s.await_mix(&[(V2, 2)]);
        s.api().get(&stable).expect("the stable revision is kept");

        go_back();

        await_rolled_back(&s);
        s.lift_any_verdict();
    }
}

#[test]
fn a_third_revision_starts_at_step_one_and_replaces_the_abandoned_pods_first() {
    let s = Scenario::new(6);
    let zone_c = json!({"matchLabels": {"topology.kubernetes.io/zone": "c"}});
    s.install(&json!({}), json!([{"replicas": 2, "nodeSelector": zone_c}]));
    let stable = s.revision();
    release_to(&s, 1);
    assert_eq!(s.nodes_with(V2), [2, 5]);
    s.patch_rollout(
        json!({"spec": {"strategy": {"paused": true, "canary": {"steps": up_to_a_last_pause()}}}}),
    );
    s.settle();

    s.set_image(V3);
    s.revision();
    s.plugin(&["resume", "agent"]).unwrap();

    assert_eq!(s.await_gate(1)["stableRevision"], stable);
    assert_eq!(s.nodes_with(V3), [2]);
    s.approve();
    s.await_gate(2);
    assert_eq!((s.nodes_with(V3), s.count(V2)), (vec![0, 2, 5], 0));
}

#[test]
fn going_back_to_an_abandoned_revision_is_a_release_and_not_a_rollback() {
    let s = Scenario::new(4);
    s.install(&json!({}), up_to_a_last_pause());
    release_to(&s, 2);
    s.set_image(V3);
    s.await_gate(1);

    s.kubectl(&["rollout", "undo", "daemonset/agent"]).unwrap();

    assert_eq!(s.await_gate(1)["release"]["rollback"], false);
    assert_eq!(s.count(V1), 1);
}

#[test]
fn abort_and_undo_bring_the_stable_pods_back_with_the_policy_server_down() {
    let s = Scenario::exclusive(2);
    s.install(&json!({}), canary_then_all());
    let (kubewarden, original) = (&s.cluster().kubewarden, s.strategy());

    for verb in ["abort", "undo"] {
        release_to(&s, 1);
        kubewarden.stop_server();

        let refusal = s.plugin(&["release", "agent"]).unwrap_err();
        assert!(refusal.contains("still held"), "{refusal}");
        s.plugin(&[verb, "agent"]).unwrap();
        s.await_nodes_with(V1, &[0, 1]);
        assert!(s.is_held());

        kubewarden.start_server();
        await_rolled_back(&s);
        assert_eq!(s.strategy(), original);
        s.lift_any_verdict();
    }
}
