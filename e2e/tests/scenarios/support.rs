//! An installation that cannot do what a Rollout needs says so before any release.

use serde_json::{Value, json};
use tranche_e2e::api::{condition, text};
use tranche_e2e::manifests::canary_then_all;
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, Workload, wait};

#[track_caller]
fn await_unsupported(s: &Scenario, reason: &str) -> String {
    let rollout = s.await_rollout("agent", reason, |rollout| {
        let supported = condition(rollout, "Supported");
        supported["status"] == "False" && supported["reason"] == reason
    });
    text(&condition(&rollout, "Supported")["message"]).into()
}

/// Stores the PolicyServer `default`, as Kubewarden's own charts would.
fn store_policy_server(s: &Scenario, account: &str) {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "policyservers.policies.kubewarden.io"},
        "spec": {"group": "policies.kubewarden.io", "scope": "Cluster", "names": {"kind": "PolicyServer", "plural": "policyservers"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]}});
    let crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    s.api()
        .apply(
            &format!("{crds}/policyservers.policies.kubewarden.io"),
            &crd,
        )
        .unwrap();
    let server = json!({"apiVersion": "policies.kubewarden.io/v1", "kind": "PolicyServer", "metadata": {"name": "default"}, "spec": {"serviceAccountName": account}});
    wait::until("the PolicyServer to be stored", || {
        let path = "/apis/policies.kubewarden.io/v1/policyservers/default";
        s.api().apply(path, &server).is_ok()
    });
}

#[test]
fn a_prometheus_check_with_no_prometheus_is_reported_while_idle() {
    let s = Scenario::exclusive(1);
    s.install(&json!({}), canary_then_all());

    s.judge_by(json!({"checks": [{"name": "up", "prometheus": {"query": "up", "min": 1}}]}));

    assert_says(
        &await_unsupported(&s, "PrometheusNotSet"),
        &["prometheus.url"],
    );
    assert_says(
        &s.tranche("doctor").failed(1),
        &["fleet/agent", "prometheus.url"],
    );
    // No release is in flight, so nothing is sent there.
    s.cluster().take_controller().terminate();
    s.cluster()
        .start_controller(&[("TRANCHE_PROMETHEUS_URL", "http://prometheus.example")]);
    s.await_rollout("agent", "Supported=True", |rollout| {
        condition(rollout, "Supported")["status"] == "True"
    });
}

#[test]
fn an_account_that_does_not_exist_is_reported_while_idle() {
    let values = ["pinStable.serviceAccount.namespace=elsewhere"];
    let s = Scenario::exclusive_of(Workload::DaemonSet, 1, &values);

    s.install(&json!({}), canary_then_all());

    let words = [
        "elsewhere/policy-server",
        "no such account",
        "pinStable.serviceAccount",
    ];
    assert_says(&await_unsupported(&s, "WrongPolicyAccount"), &words);
    assert_says(&s.tranche("status agent").ok(), &words);
    let report = s.tranche("doctor").failed(1);
    assert_says(&report, &words);
    assert_eq!(report.matches("FAULT").count(), 1, "{report}");
}

#[test]
fn a_policy_server_that_changes_its_account_or_loses_its_rights_is_reported() {
    let s = Scenario::exclusive_of(Workload::DaemonSet, 1, &[]);
    s.install(&json!({}), canary_then_all());
    assert_eq!(*condition(&s.rollout(), "Supported"), Value::Null);

    store_policy_server(&s, "custom");

    let words = ["kubewarden/policy-server", "runs as custom"];
    assert_says(&s.tranche("doctor").failed(1), &words);
    assert_says(&await_unsupported(&s, "WrongPolicyAccount"), &words);

    store_policy_server(&s, "policy-server");
    assert_says(
        &s.tranche("doctor").ok(),
        &[
            "may read what the policy looks up",
            "Set KUBEWARDEN_POLICY_TIMEOUT to 31",
        ],
    );
    s.sh(r#"kubectl patch policyserver default --type=merge -p '{"spec":{"env":[{"name":"KUBEWARDEN_POLICY_TIMEOUT","value":"31"}]}}'"#).ok();
    assert!(
        !s.tranche("doctor")
            .ok()
            .contains("KUBEWARDEN_POLICY_TIMEOUT")
    );
    s.sh("kubectl delete clusterrolebinding tranche-pin-stable")
        .ok();
    let report = wait::value("the rights to go", || {
        Some(s.tranche("doctor")).filter(|ran| ran.code != 0)
    });
    assert_says(&report.failed(1), &["may not: get controllerrevisions"]);
}
