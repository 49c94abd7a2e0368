//! What a pipeline that runs Helm is told.

use serde_json::json;
use tranche_e2e::api::condition;
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::terminal::{assert_says, quoted};
use tranche_e2e::{Behaviour, Scenario, Workload, wait};

use super::models::{Tool, Writer};

#[test]
fn a_typo_in_the_first_staged_config_is_rolled_back_and_the_mended_chart_reaches_every_node() {
    let s = Scenario::new(3);
    let mut helm = Writer::new(&s, Tool::Helm4);
    helm.deploy(V1, "FIRST", "one");
    s.adopt("1s");
    helm.deploy(V2, "NEXT", "bad");
    // The stable pods read the live ConfigMap, so the one that is made again cannot start either.
    wait::until("the rollback to stall", || {
        s.count(V1) == 3 && s.status()["release"]["rollback"] == true
    });

    helm.deploy(V2, "NEXT", "mended");

    s.tranche("wait agent --timeout 90s").ok();
    s.await_mix(&[(V2, 3)]);
    s.await_readers(&[("mended", 3)]);
    s.await_config("Staged");
}

fn helms_own_wait_fails_for_a_broken_image_and_succeeds_for_the_stable_one(kind: Workload) {
    for is_server_side in [true, false] {
        let s = Scenario::of(kind, 2);
        let upgrade = |image: &str| {
            let values = s.file(&json!({"manifest": s.agent(image, &json!({}))}));
            let chart = quoted("e2e/fixtures/chart");
            format!(
                "helm upgrade --install agent {chart} -n {} --values {values} --server-side={is_server_side} --wait --timeout 90s",
                s.namespace
            )
        };
        s.sh(&upgrade(V1)).ok();
        s.protect(canary_then_all());
        s.judge_by(json!({"onFailure": "Rollback"}));
        s.kubelets.image(V2, Behaviour::ImagePullBackOff);

        if is_server_side {
            // It waits on until its timeout, as it does for a broken image with no Rollout.
            let mut waiting = s.start_job(&upgrade(V2));
            s.await_rolled_back();
            s.settle();
            assert_eq!(
                condition(&s.workload(), "Reconciling")["reason"],
                "TrancheKeptOut"
            );
            assert!(waiting.is_running(), "{}", waiting.printed());
            s.sh(&format!("helm rollback agent 1 -n {} --wait", s.namespace))
                .ok();
        } else {
            assert_says(&s.sh(&upgrade(V2)).failed(1), &["UPGRADE FAILED"]);
            s.await_rolled_back();
            s.sh(&upgrade(V1)).ok();
        }
    }
}

#[test]
fn helm_waits_on_a_daemon_set() {
    helms_own_wait_fails_for_a_broken_image_and_succeeds_for_the_stable_one(Workload::DaemonSet);
}

#[test]
fn helm_waits_on_a_stateful_set() {
    helms_own_wait_fails_for_a_broken_image_and_succeeds_for_the_stable_one(Workload::StatefulSet);
}

/// Helm does not look at a paused Deployment at all, and a held one is paused. Flux's Kustomization does.
#[test]
fn a_deployment_is_reconciling_until_its_source_is_reverted() {
    let s = Scenario::of(Workload::Deployment, 2);
    s.install(&json!({}), canary_then_all());
    let reason = || condition(&s.workload(), "Reconciling")["reason"].clone();

    s.release_to_gate(|| drop(s.apply(&s.agent(V2, &json!({})))));
    assert_eq!(reason(), "TrancheHeld");
    s.tranche("abort agent").ok();
    s.await_rolled_back();
    assert_eq!(reason(), "TrancheKeptOut");
    s.apply(&s.agent(V1, &json!({})));
    wait::until("the condition to go", || reason().is_null());
}
