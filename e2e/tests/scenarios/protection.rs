//! When the policy is not there to hold a change.

use serde_json::json;
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all, merged};
use tranche_e2e::{Scenario, Workload, wait};

#[test]
fn protected_is_false_with_the_cause_until_the_policy_answers_again() {
    let s = Scenario::exclusive(1);
    s.install(&json!({}), canary_then_all());
    let (cluster, kubewarden) = (s.cluster(), &s.cluster().kubewarden);
    let policies = cluster.policies(&[]);

    kubewarden.deploy(vec![]);
    assert!(
        s.await_unprotected("PolicyMissing")
            .contains("tranche-hold")
    );

    kubewarden.deploy(vec![merged(
        cluster.policy("tranche-hold"),
        json!({"spec": {"mode": "monitor"}}),
    )]);
    assert!(s.await_unprotected("MonitorMode").contains("monitor"));

    kubewarden
        .deploy(cluster.policies(&[&format!("policy.excludedNamespaces={{{}}}", s.namespace)]));
    assert!(
        s.await_unprotected("NamespaceExcluded")
            .contains(&s.namespace)
    );

    kubewarden.deploy(policies);
    s.await_protected();
    assert_eq!(s.our_annotations(), [""; 0], "a probe is never stored");
}

#[test]
fn a_change_that_the_chart_lets_through_unheld_is_reported_and_becomes_stable() {
    let s = Scenario::exclusive_of(Workload::DaemonSet, 3, &["policy.refuseUnheld=false"]);
    s.install(&json!({}), canary_then_all());
    s.cluster().kubewarden.deploy(vec![]);
    s.await_unprotected("PolicyMissing");

    // The API server may call the removed webhook for a moment longer.
    wait::until("the change to go through", || s.try_set_image(V2).is_ok());
    s.excuse_release();

    s.await_event("Rollout", "UnheldChange");
    let status = s.await_healthy();
    assert_eq!(s.count(V2), 3);
    assert_eq!(
        status["stableRevision"],
        s.pods()[0]["metadata"]["labels"]["controller-revision-hash"]
    );
}

#[test]
fn with_the_policy_server_down_a_change_is_refused_but_other_edits_and_an_undo_go_through() {
    let s = Scenario::exclusive(3);
    s.install(&json!({}), canary_then_all());
    let (kubewarden, original) = (&s.cluster().kubewarden, s.strategy());
    let annotate =
        |team: &str| s.try_patch_agent(json!({"metadata": {"annotations": {"team": team}}}));

    kubewarden.stop_server();
    let refusal = s.try_set_image(V3).unwrap_err();
    assert!(refusal.contains("failed calling webhook"), "{refusal}");
    annotate("network").unwrap();
    s.await_unprotected("PolicyUnreachable");

    kubewarden.start_server();
    s.set_image(V2);
    s.await_gate(1);
    kubewarden.stop_server();
    annotate("platform").unwrap();
    s.kubectl(&["rollout", "undo", "daemonset/agent"]).unwrap();
    s.await_rolled_out();
    assert_eq!(s.count(V1), 3);
    assert!(s.is_held(), "only the restore waits for the policy server");

    kubewarden.start_server();
    assert_eq!(s.await_healthy()["lastRelease"]["outcome"], "RolledBack");
    assert_eq!(s.strategy(), original);
}

#[test]
fn protected_turns_false_while_each_try_to_end_a_release_waits_for_a_server_that_hangs() {
    // Longer than the controller ever rests between two tries.
    let s = Scenario::exclusive_of(Workload::DaemonSet, 2, &["policy.timeoutSeconds=16"]);
    s.install(&json!({}), canary_then_all());
    s.set_image(V2);
    s.await_gate(1);

    s.cluster().kubewarden.hang_server();
    s.approve();

    s.await_unprotected("PolicyUnreachable");
    assert!(s.is_held());
    s.cluster().kubewarden.start_server();
    s.await_healthy();
}
