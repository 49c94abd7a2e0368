//! The controller's idle connections go silent, so its watches show a cluster that no longer changes.
//!
//! Each story runs on the three kinds at once, as it needs a cluster of its own and a long wait.

use serde_json::{Value, json};
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::proxy::Proxy;
use tranche_e2e::{Behaviour, Scenario};

/// Long enough to get all three kinds into place and silence the connections first.
const SECONDS: u32 = 20;

fn installed_behind_a_proxy(steps: &Value) -> (Proxy, [Scenario; 3]) {
    let (cluster, each) = Scenario::of_each_kind(3);
    // A controller that lost its Lease would start afresh, and see the truth that way.
    let proxy = cluster.put_controller_behind_proxy(&[("TRANCHE_LEASE_SECONDS", "3600")]);
    for s in &each {
        s.install(&json!({}), steps.clone());
    }
    (proxy, each)
}

fn a_canary_crashes_unseen_at_the_first_gate(steps: &Value) {
    let (proxy, each) = installed_behind_a_proxy(steps);
    each.iter().for_each(|s| s.set_image(V2));
    for s in &each {
        s.await_gate(1);
        s.settle();
    }

    proxy.silence_idle_connections();
    for s in &each {
        s.kubelets.image(V2, Behaviour::CrashLoop);
    }

    for s in &each {
        let status = s.await_status("a verdict, or the next step", |status| {
            status["phase"] == "Degraded" || status["release"]["step"] != 1
        });
        assert_eq!(status["release"]["step"], 1, "the gate opened");
        s.await_failure("Restarts");
        assert_eq!((s.count(V2), s.count(V1)), (1, 2));
    }
}

#[test]
fn a_timed_gate_stays_shut_on_a_canary_that_crashed_unseen() {
    let steps = json!([{"replicas": 1, "pause": {"duration": SECONDS}}]);
    a_canary_crashes_unseen_at_the_first_gate(&steps);
}

#[test]
fn a_crash_is_seen_although_nothing_is_due_that_would_make_the_controller_look() {
    a_canary_crashes_unseen_at_the_first_gate(&canary_then_all());
}

#[test]
fn the_deadline_does_not_fail_a_canary_that_turned_ready_unseen() {
    let (proxy, each) = installed_behind_a_proxy(&canary_then_all());
    for s in &each {
        s.judge_by(json!({"progressDeadlineSeconds": SECONDS}));
        s.kubelets.image(V2, Behaviour::Unready);
    }
    each.iter().for_each(|s| s.set_image(V2));
    for s in &each {
        s.await_canary(V2);
        s.settle();
    }

    proxy.silence_idle_connections();
    for s in &each {
        s.kubelets.image(V2, Behaviour::Healthy);
    }

    for s in &each {
        let status = s.await_status("a gate or a verdict", |status| {
            status["phase"] != "Progressing"
        });
        assert_eq!(status["failedRevisions"], Value::Null);
        s.await_gate(1);
    }
}
