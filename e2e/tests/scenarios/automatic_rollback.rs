//! A failed release is rolled back, and the user's tools go on as if it had never been.

use serde_json::{Value, json};
use tranche_e2e::api::{items, text};
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all, rolling_update};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Behaviour, Scenario, Workload, wait};

/// The agent with one environment variable, which no other revision has.
pub fn agent_with(s: &Scenario, image: &str, variable: &str) -> Value {
    let spec = match s.kind() {
        Workload::DaemonSet => rolling_update(json!({"maxUnavailable": 1})),
        kind => kind.explicit_strategy(),
    };
    let mut agent = s.agent(image, &spec);
    agent["spec"]["template"]["spec"]["containers"][0]["env"] =
        json!([{"name": variable, "value": "on"}]);
    agent
}

pub fn variables(s: &Scenario) -> Vec<String> {
    let workload = s.workload();
    let env = items(&workload["spec"]["template"]["spec"]["containers"][0]["env"]);
    env.iter()
        .map(|variable| text(&variable["name"]).into())
        .collect()
}

/// Rolls a broken release back, by itself or with `verb`, and then releases a fix.
fn the_next_apply_is_clean(
    s: &Scenario,
    verb: Option<&str>,
    apply: impl Fn(&Value) -> Result<String, String>,
) {
    apply(&agent_with(s, V1, "STABLE")).unwrap();
    s.protect(canary_then_all());
    s.judge_by(json!({"onFailure": if verb.is_some() { "Pause" } else { "Rollback" }}));
    let (spec, before) = (s.daemon_set()["spec"].take(), s.pod_names());
    s.kubelets.image(V2, Behaviour::ImagePullBackOff);

    apply(&agent_with(s, V2, "BROKEN")).unwrap();
    if let Some(verb) = verb {
        s.await_failure("ImagePull");
        s.plugin(&[verb, "agent"]).unwrap();
    }
    let status = s.await_rolled_back();
    assert_eq!(status["failedRevisions"][0]["causes"], json!(["ImagePull"]));
    assert_eq!(s.daemon_set()["spec"], spec);
    assert_eq!(s.our_annotations(), ["tranche.dev/guard"]);
    assert_eq!(
        s.pod_names().intersection(&before).count(),
        before.len() - 1
    );

    apply(&agent_with(s, V3, "FIXED")).unwrap();
    assert_eq!(variables(s), ["FIXED"]);
    s.await_gate(1);
    s.approve();
    assert_eq!(s.await_healthy()["lastRelease"]["outcome"], "Completed");
    assert_eq!(s.our_annotations(), [""; 0]);
}

#[test]
fn server_side_apply_after_a_rollback_neither_conflicts_nor_leaves_anything_over() {
    for verb in [None, Some("abort")] {
        let s = Scenario::new(2);
        the_next_apply_is_clean(&s, verb, |manifest| {
            s.kubectl(&["apply", "--server-side", "-f", &s.file(manifest)])
        });
    }
}

#[test]
fn client_side_apply_after_a_rollback_leaves_nothing_over() {
    for verb in [None, Some("undo")] {
        let s = Scenario::new(2);
        the_next_apply_is_clean(&s, verb, |manifest| {
            s.kubectl(&["apply", "-f", &s.file(manifest)])
        });
    }
}

#[test]
fn helm_upgrade_after_a_rollback_neither_conflicts_nor_leaves_anything_over() {
    let s = Scenario::new(2);
    the_next_apply_is_clean(&s, None, |manifest| s.helm_upgrade(manifest));
}

#[test]
fn a_failed_template_that_gets_past_its_guard_replaces_no_pod_until_it_is_retried() {
    let s = Scenario::new(3);
    s.install(&json!({}), canary_then_all());
    s.judge_by(json!({"onFailure": "Rollback"}));
    s.kubelets.image(V2, Behaviour::ImagePullBackOff);
    let broken = s.agent(V2, &json!({}));
    s.apply(&broken);
    s.await_rolled_back();
    let pods = s.pod_names();
    s.kubectl(&["annotate", "daemonset/agent", "tranche.dev/guard-"])
        .unwrap();

    let generation = s.apply(&broken)["metadata"]["generation"].take();
    assert!(s.await_failure("ImagePull").contains("failed before"));
    for _ in 0..3 {
        s.apply(&broken);
        s.settle();
    }
    assert_eq!(s.pod_names(), pods);
    assert_eq!(s.daemon_set()["metadata"]["generation"], generation);

    s.kubelets.image(V2, Behaviour::Healthy);
    s.plugin(&["retry", "agent"]).unwrap();
    s.await_gate(1);
    assert_eq!(s.count(V2), 1);
}

#[test]
fn the_stable_pods_come_back_while_the_policy_server_is_down() {
    let s = Scenario::exclusive(4);
    s.apply(&agent_with(&s, V1, "STABLE"));
    s.protect(json!([{"replicas": 2}]));
    s.judge_by(json!({"onFailure": "Rollback"}));
    let original = s.strategy();
    s.apply(&agent_with(&s, V2, "BROKEN"));
    s.await_gate(1);

    s.cluster().kubewarden.stop_server();
    s.kubelets.image(V2, Behaviour::CrashLoop);

    wait::until("the stable pods", || s.count(V1) == 4);
    s.await_status("the restore to be refused", |status| {
        status["phase"] == "RollingBack"
            && text(&status["message"]).contains("failed calling webhook")
    });
    assert!(s.is_held(), "only the restore waits for the policy server");
    assert_says(
        &s.try_set_image(V3).unwrap_err(),
        &["failed calling webhook"],
    );
    s.kubectl(&["annotate", "daemonset/agent", "tranche.dev/guard-"])
        .unwrap();
    wait::until("the user's apply not to conflict", || {
        let dry_run = [
            "apply",
            "--server-side",
            "--field-manager=gitops",
            "--dry-run=server",
            "-f",
        ];
        let mut fix = agent_with(&s, V3, "FIXED");
        fix["spec"]["updateStrategy"]["type"] = json!("OnDelete");
        s.kubectl(&[&dry_run[..], &[&s.file(&fix)]].concat())
            .is_ok()
    });

    s.cluster().kubewarden.start_server();
    s.await_rolled_back();
    assert_eq!(s.strategy(), original);
}

#[test]
fn a_rollback_whose_stable_pods_cannot_start_stops_at_the_budget_and_says_why() {
    let s = Scenario::new(4);
    s.install(&json!({}), json!([{"replicas": 3}]));
    s.set_image(V2);
    s.await_gate(1);
    s.kubelets.image(V1, Behaviour::ConfigMissing);

    s.plugin(&["abort", "agent"]).unwrap();
    s.await_status("the reason", |status| {
        text(&status["message"]).contains("CreateContainerConfigError")
    });
    s.judge_by(json!({"progressDeadlineSeconds": 2}));

    let status = s.await_stalled("RollbackStalled");
    assert!(text(&status["message"]).contains("configmap \"agent\" not found"));
    assert!(status["lastRelease"].is_null());
    assert_eq!(s.count(V2), 2);
    assert!(s.is_held());

    s.kubelets.image(V1, Behaviour::Healthy);
    s.await_rolled_back();
    assert_eq!(s.count(V1), 4);
}
