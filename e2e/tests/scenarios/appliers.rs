//! The user's tools go on applying their manifest while a release is held.

use serde_json::{Value, json};
use tranche_e2e::Scenario;
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all, rolling_update};

/// Two releases, each applied again halfway. A conflict over the strategy shows on the second.
fn applying_again_keeps_the_hold(s: &Scenario, apply: impl Fn(&Value) -> Result<String, String>) {
    let spec = rolling_update(json!({"maxUnavailable": 2}));
    apply(&s.agent(V1, &spec)).unwrap();
    s.protect(canary_then_all());
    let original = s.strategy();

    for image in [V2, V3] {
        apply(&s.agent(image, &spec)).unwrap();
        let release = s.await_gate(1)["release"]["id"].take();

        apply(&s.agent(image, &spec)).unwrap();
        assert!(s.is_held());
        s.settle();
        assert_eq!(s.await_gate(1)["release"]["id"], release);
        assert_eq!(s.count(image), 1);

        s.approve();
        s.await_healthy();
        assert_eq!(s.strategy(), original);
    }
}

#[test]
fn client_side_apply_keeps_the_hold() {
    let s = Scenario::new(3);
    applying_again_keeps_the_hold(&s, |manifest| {
        s.kubectl(&["apply", "-f", &s.file(manifest)])
    });
}

#[test]
fn server_side_apply_keeps_the_hold() {
    let s = Scenario::new(3);
    applying_again_keeps_the_hold(&s, |manifest| {
        s.kubectl(&["apply", "--server-side", "-f", &s.file(manifest)])
    });
}

#[test]
fn kubectl_replace_keeps_the_hold() {
    let s = Scenario::new(3);
    s.apply(&s.agent(V1, &json!({})));
    applying_again_keeps_the_hold(&s, |manifest| {
        Ok(s.replace(&format!("-f {}", s.file(manifest))).ok())
    });
}

#[test]
fn helm_upgrade_keeps_the_hold() {
    let s = Scenario::new(3);
    applying_again_keeps_the_hold(&s, |manifest| s.helm_upgrade(manifest));
}

#[test]
fn server_side_apply_does_not_conflict_over_a_workload_that_kubectl_created() {
    let s = Scenario::new(2);
    let spec = rolling_update(json!({"maxUnavailable": 1}));
    s.kubectl(&["create", "-f", &s.file(&s.agent(V1, &spec))])
        .unwrap();
    s.protect(canary_then_all());
    s.set_image(V2);
    s.await_gate(1);

    s.apply(&s.agent(V2, &spec));

    assert!(s.is_held());
}

#[test]
fn an_operator_that_keeps_overwriting_the_workload_neither_ends_the_hold_nor_starts_a_fight() {
    let s = Scenario::new(3);
    s.install(&json!({}), canary_then_all());
    let unlabelled = s.file(&s.agent(V2, &rolling_update(json!({"maxUnavailable": 1}))));
    let overwrite = || s.replace(&format!("--validate=false -f {unlabelled}")).ok();
    let workload_writes = || {
        s.controller_writes()
            .iter()
            .filter(|write| write.contains("/daemonsets/"))
            .count()
    };
    overwrite();
    s.await_gate(1);
    let (generation, writes) = (
        s.daemon_set()["metadata"]["generation"].take(),
        workload_writes(),
    );

    for _ in 0..5 {
        overwrite();
        assert!(s.is_held());
    }
    s.settle();

    assert_eq!(s.count(V2), 1);
    assert_eq!(s.daemon_set()["metadata"]["generation"], generation);
    assert_eq!(workload_writes(), writes);
}
