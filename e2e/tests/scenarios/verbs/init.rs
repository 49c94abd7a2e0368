use serde_json::json;
use tranche_e2e::Scenario;
use tranche_e2e::manifests::{V1, V2, merged};
use tranche_e2e::scenario::config::settings;
use tranche_e2e::terminal::assert_says;

#[test]
fn with_approval_what_init_prints_waits_for_a_person_at_the_first_step() {
    let s = Scenario::new(4);
    s.apply(&s.agent(V1, &json!({})));
    s.await_rolled_out();

    s.sh(&format!(
        "{} | kubectl apply -f -",
        s.tranche_line("init agent --approval")
    ))
    .ok();
    s.await_protected();
    s.set_image(V2);

    assert!(s.await_gate(1)["release"]["pauseUntil"].is_null());
    assert_eq!(s.count(V2), 1);
    s.approve();
    assert!(s.await_gate(2)["release"]["pauseUntil"].is_string());
    assert_eq!(s.count(V2), 2);
}

#[test]
fn init_needs_the_kind_only_when_the_name_is_shared() {
    let s = Scenario::new(0);
    assert_says(
        &s.tranche("init agent").failed(1),
        &["no workload agent", &s.namespace],
    );
    for kind in ["Deployment", "StatefulSet"] {
        s.apply(&merged(
            s.agent(V1, &json!({"replicas": 0})),
            json!({"kind": kind}),
        ));
    }

    assert_says(&s.tranche("init agent").failed(1), &["deployment/agent"]);
    assert_says(&s.tranche("init job/agent").failed(1), &["job"]);
    for (written, kind) in [
        ("deploy", "Deployment"),
        ("statefulset.apps", "StatefulSet"),
    ] {
        let init = s.tranche_line(&format!("init {written}/agent"));
        let accepted = s
            .sh(&format!(
                "{init} | kubectl apply --dry-run=server -o json -f -"
            ))
            .json();
        assert_eq!(accepted["spec"]["workloadRef"]["kind"], kind);
    }
}

#[test]
fn init_leaves_certificates_and_revocation_lists_live() {
    let s = Scenario::new(0);
    let with_data =
        |name, data: serde_json::Value| merged(settings(name, "1"), json!({"data": data}));
    s.apply(&with_data(
        "roots",
        json!({"level": null, "root-cert.pem": "-"}),
    ));
    s.apply(&with_data("policy-bundle", json!({})));
    let volumes = ["roots", "policy-bundle", "mesh-ca-crl", "settings"]
        .map(|name| json!({"name": name, "configMap": {"name": name, "optional": true}}));
    let mut agent = s.agent(V1, &json!({}));
    agent["spec"]["template"]["spec"]["volumes"]
        .as_array_mut()
        .unwrap()
        .extend(volumes);
    s.apply(&agent);

    let init = s.tranche_line("init agent");
    let accepted = s
        .sh(&format!(
            "{init} | kubectl apply --dry-run=server -o json -f -"
        ))
        .json();

    assert_eq!(
        accepted["spec"]["stageConfig"],
        json!({"activation": "NextRelease", "except": ["mesh-ca-crl", "roots"]})
    );
}
