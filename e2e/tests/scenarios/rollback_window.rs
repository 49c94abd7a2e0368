//! Going back from a release that has just finished.

use serde_json::json;
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, Workload};

fn released(kind: Workload, window: &str) -> Scenario {
    let s = Scenario::of(kind, 3);
    s.helm_upgrade(&s.agent(V1, &json!({}))).unwrap();
    s.protect(canary_then_all());
    s.judge_by(json!({"rollbackWindow": window}));
    s.helm_upgrade(&s.agent(V2, &json!({}))).unwrap();
    s.await_gate(1);
    s.approve();
    s.await_healthy();
    s
}

fn helm_rollback(s: &Scenario) {
    s.sh(&format!("helm rollback agent -n {}", s.namespace))
        .ok();
}

#[test]
fn within_the_window_helm_rollback_waits_at_no_gate_and_going_forward_again_does() {
    for kind in Workload::ALL {
        let s = released(kind, "1h");

        helm_rollback(&s);
        s.tranche("wait agent").ok();
        s.await_mix(&[(V1, 3)]);

        helm_rollback(&s);
        assert_eq!(s.await_gate(1)["release"]["rollback"], false);
    }
}

#[test]
fn undo_says_whether_it_is_within_the_window() {
    let s = released(Workload::DaemonSet, "1h");
    assert_says(
        &s.tranche("undo agent").ok(),
        &["within its rollbackWindow"],
    );
    s.await_rolled_back();

    let s = released(Workload::DaemonSet, "0s");
    assert_says(&s.tranche("undo agent").ok(), &["in steps"]);
    assert_eq!(s.await_gate(1)["release"]["rollback"], false);
}
