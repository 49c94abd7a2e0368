//! `kubectl tranche`, and `kubectl get`.

use serde_json::json;
use tranche_e2e::Scenario;
use tranche_e2e::manifests::{V2, canary_then_all};

#[test]
fn status_shows_the_gate_and_approve_opens_it() {
    let s = Scenario::new(3);
    s.install(&json!({}), canary_then_all());
    s.set_image(V2);
    s.await_gate(1);

    let status = s.plugin(&["status", "agent"]).unwrap();
    assert!(
        status.contains("Paused") && status.contains("approv"),
        "{status}"
    );
    s.plugin(&["approve", "agent"]).unwrap();

    s.await_healthy();
    let status = s.plugin(&["status", "agent"]).unwrap();
    assert!(status.contains("Healthy"), "{status}");
}

#[test]
fn approve_with_no_gate_fails_and_stores_no_approval() {
    let s = Scenario::new(1);
    s.install(&json!({}), canary_then_all());

    s.plugin(&["approve", "agent"]).unwrap_err();

    assert!(s.rollout()["metadata"]["annotations"]["tranche.dev/approved"].is_null());
}

#[test]
fn a_rollout_that_does_not_exist_is_named_in_the_error() {
    let s = Scenario::new(0);
    for verb in ["status", "approve"] {
        let error = s.plugin(&[verb, "no-such-agent"]).unwrap_err();
        assert!(error.contains("no-such-agent"), "{error}");
    }
}

#[test]
fn kubectl_get_knows_the_short_name_and_prints_the_phase() {
    let s = Scenario::new(1);
    s.install(&json!({}), canary_then_all());

    let table = s.kubectl(&["get", "tranche"]).unwrap();

    assert!(
        table.contains("STATE") && table.contains("Healthy"),
        "{table}"
    );
}
