//! A release that was rolled back or aborted stays so, whoever applies its template again.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::{Value, json};
use tranche_e2e::api::{condition, items};
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all, merged};
use tranche_e2e::terminal::{assert_says, quoted};
use tranche_e2e::{Behaviour, Scenario, Workload, wait};

use crate::automatic_rollback::{agent_with, variables};

/// Stops the applier even if the test fails.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Applies `manifest` without a pause while `story` goes on, taking over any field as Flux does.
fn under_self_heal(s: &Scenario, manifest: &Value, story: impl FnOnce()) {
    let (file, stopped) = (
        s.write("git.json", &manifest.to_string()),
        AtomicBool::new(false),
    );
    thread::scope(|scope| {
        let _stop = Stop(&stopped);
        scope.spawn(|| {
            while !stopped.load(Ordering::Relaxed) {
                s.kubectl(&[
                    "apply",
                    "--server-side",
                    "--force-conflicts",
                    "--field-manager=gitops",
                    "-f",
                    &file,
                ])
                .unwrap();
            }
        });
        story();
    });
}

#[track_caller]
fn await_kept_out(s: &Scenario) {
    s.await_rollout("agent", "the template to be kept out", |rollout| {
        condition(rollout, "Guarded")["reason"] == "Reapplied"
    });
}

fn outcomes(s: &Scenario) -> Value {
    items(&s.status()["history"])
        .iter()
        .map(|past| past["outcome"].clone())
        .collect()
}

#[test]
fn a_rollback_from_the_last_step_ends_under_self_heal_and_a_fix_is_released() {
    for kind in Workload::ALL {
        let s = Scenario::of(kind, 4);
        s.apply(&agent_with(&s, V1, "STABLE"));
        s.protect(json!([{"replicas": "100%", "pause": {"duration": "1h"}}]));
        s.judge_by(json!({"onFailure": "Rollback"}));
        let broken = agent_with(&s, V2, "BROKEN");
        s.apply(&broken);
        s.await_gate(1);

        under_self_heal(&s, &broken, || {
            s.kubelets.image(V2, Behaviour::CrashLoop);
            s.await_rolled_back();
            await_kept_out(&s);
        });
        s.await_mix(&[(V1, 4)]);
        assert_eq!(variables(&s), ["STABLE"]);
        s.apply(&broken);
        let state = || (s.workload()["metadata"].take(), s.pod_names());
        let before = state();
        s.apply(&broken);
        s.settle();
        assert_eq!(state(), before, "an apply that is kept out writes nothing");
        assert_eq!(outcomes(&s), json!(["RolledBack", "Failed"]));
        if kind == Workload::DaemonSet {
            s.nodes.join(1);
            s.await_mix(&[(V1, 5)]);
        }

        s.apply(&agent_with(&s, V3, "FIXED"));
        s.await_gate(1);
        s.approve();
        s.await_healthy();
        assert_eq!(
            (variables(&s), s.our_annotations()),
            (vec!["FIXED".into()], vec![])
        );
    }
}

#[test]
fn an_abort_sticks_under_every_applier_until_a_recheck() {
    let helm = |flags| {
        format!(
            "helm upgrade --install agent {} {flags} --values",
            quoted("e2e/fixtures/chart")
        )
    };
    for applier in [
        helm(""),
        helm("--server-side=false"),
        "kubectl apply --server-side -f".into(),
        "kubectl apply -f".into(),
    ] {
        let s = Scenario::new(2);
        let apply = |manifest: &Value| {
            let file = s.file(&if applier.starts_with("helm") {
                json!({"manifest": manifest})
            } else {
                manifest.clone()
            });
            let ran = s.sh(&format!("{applier} {file} -n {}", s.namespace));
            let warnings = ran.stderr.clone();
            ran.ok();
            warnings
        };
        apply(&agent_with(&s, V1, "STABLE"));
        s.protect(canary_then_all());
        let next = agent_with(&s, V2, "NEXT");
        apply(&next);
        s.await_gate(1);
        assert_says(&s.tranche("abort agent").ok(), &["kept out"]);
        s.await_rolled_back();
        s.tranche("wait agent").ok();

        for _ in 0..2 {
            assert_says(&apply(&next), &["was aborted", "recheck"]);
            assert_eq!(
                (s.image(), variables(&s)),
                (V1.into(), vec!["STABLE".into()]),
                "{applier}"
            );
        }
        s.tranche("wait agent").failed(3);
        assert_eq!(outcomes(&s), json!(["RolledBack", "Aborted"]));

        assert_says(
            &s.tranche("recheck agent").ok(),
            &["is back in the template"],
        );
        let release = s.await_gate(1)["release"]["id"].take();
        apply(&next);
        s.settle();
        assert_eq!(s.await_gate(1)["release"]["id"], release);
        assert_eq!(s.count(V2), 1);
    }
}

#[test]
fn an_abort_sticks_against_an_operator_with_neither_controller_nor_policy_server_at_hand() {
    let s = Scenario::exclusive(3);
    s.install(&json!({}), canary_then_all());
    s.set_image(V2);
    s.await_gate(1);
    s.cluster().take_controller().terminate();
    s.cluster().kubewarden.stop_server();

    s.tranche("abort agent").ok();
    assert_says(
        &s.try_set_image(V2).unwrap_err(),
        &["failed calling webhook"],
    );
    s.cluster().kubewarden.start_server();
    let whole = merged(
        s.agent(V2, &json!({})),
        json!({"metadata": {"labels": {"tranche.dev/rollout": "agent"}}}),
    );
    wait::until("the policy to answer", || {
        s.replace(&format!("-f {}", s.file(&whole))).code == 0
    });
    s.cluster().start_controller(&[]);

    assert_eq!(
        s.await_rolled_back()["failedRevisions"][0]["causes"],
        json!(["Aborted"])
    );
    s.replace(&format!("-f {}", s.file(&whole))).ok();
    assert_eq!((s.image(), s.count(V1), s.is_held()), (V1.into(), 3, false));
}

#[test]
fn a_fix_that_is_applied_before_the_handover_keeps_no_field_of_the_revert() {
    // The label opts the workload in. With no Rollout, nothing hands the revert's fields over.
    let s = Scenario::new(1);
    let apply = |image, variable| {
        let label = json!({"metadata": {"labels": {"tranche.dev/rollout": "agent"}}});
        let file = s.file(&merged(agent_with(&s, image, variable), label));
        s.sh(&format!(
            "kubectl apply --server-side --force-conflicts -f {file} -n {}",
            s.namespace
        ))
        .ok();
        s.workload()["spec"]["template"].take()
    };
    let stable = apply(V1, "STABLE");
    apply(V2, "BROKEN");
    let guard = json!({
        "version": 1, "template": "failed", "hybrid": "failed", "revision": "failed",
        "generation": 2, "aborted": false, "reapplied": false, "reverted": false,
    });
    let revert = json!([
        {"op": "replace", "path": "/spec/template", "value": stable},
        {"op": "add", "path": "/metadata/annotations/tranche.dev~1guard", "value": guard.to_string()},
    ]);
    s.kubectl(&[
        "patch",
        "daemonset",
        "agent",
        "--field-manager=tranche-revert",
        "--type=json",
        "-p",
        &revert.to_string(),
    ])
    .unwrap();

    apply(V3, "FIXED");

    assert_eq!(
        (s.image(), variables(&s)),
        (V3.into(), vec!["FIXED".into()])
    );
}

fn rolled_back() -> Scenario {
    let s = Scenario::new(2);
    s.install(&json!({}), canary_then_all());
    s.judge_by(json!({"onFailure": "Rollback"}));
    s.kubelets.image(V2, Behaviour::CrashLoop);
    s.apply(&s.agent(V2, &json!({})));
    s.await_rolled_back();
    s.set_image(V2);
    assert_eq!(s.image(), V1);
    s.kubelets.image(V2, Behaviour::Healthy);
    s
}

#[test]
fn retry_disabling_and_deleting_the_rollout_each_lift_the_guard() {
    let lifts: [fn(&Scenario); 3] = [
        |s| drop(s.tranche("retry agent").ok()),
        |s| drop(s.patch_rollout(json!({"spec": {"disabled": true}}))),
        |s| s.delete_rollout(),
    ];
    for lift in lifts {
        let s = rolled_back();
        lift(&s);
        wait::until("the guard to go", || {
            s.our_annotations()
                .iter()
                .all(|it| it == "tranche.dev/hold")
        });
    }
}

#[test]
fn a_restart_leaves_the_guard_standing() {
    let s = rolled_back();
    s.tranche("restart agent").ok();
    s.await_gate(1);
    s.approve();
    s.await_healthy();

    s.set_image(V2);
    assert_eq!((s.image(), s.is_held()), (V1.into(), false));
}

#[test]
fn a_failed_template_that_returns_after_another_release_is_rolled_back_and_reaches_no_pod() {
    let s = rolled_back();
    s.set_image(V3);
    s.await_gate(1);
    s.approve();
    s.await_healthy();
    let pods = s.pod_names();

    under_self_heal(&s, &s.agent(V2, &json!({})), || {
        await_kept_out(&s);
        s.await_rolled_back();
    });
    assert_eq!((s.image(), s.pod_names()), (V3.into(), pods));
}

#[test]
fn plan_says_that_a_template_would_be_kept_out() {
    let s = rolled_back();
    let plan = |image| {
        s.tranche(&format!(
            "plan agent -f {}",
            s.file(&s.agent(image, &json!({})))
        ))
        .ok()
    };

    assert_says(&plan(V2), &["starts no release", "Kept out"]);
    assert_says(&plan(V3), &["starts a release"]);
}

#[test]
fn the_guard_tells_whether_the_source_is_reverted_and_outlasts_a_whole_manifest() {
    let s = rolled_back();
    let stable = s.agent(V1, &json!({}));
    s.apply(&stable);
    s.await_rollout("agent", "the revert", |rollout| {
        condition(rollout, "Guarded")["reason"] == "Reverted"
    });
    s.apply(&s.agent(V2, &json!({})));
    await_kept_out(&s);

    let container = json!({"name": "agent", "resources": {"requests": {"cpu": "100m"}}});
    let partial = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"}, "spec": {"template": {"spec": {"containers": [container]}}}});
    s.kubectl(&[
        "apply",
        "--server-side",
        "--field-manager=sizer",
        "-f",
        &s.file(&partial),
    ])
    .unwrap();
    s.tranche("wait agent").failed(3);

    let whole = merged(
        stable,
        json!({"metadata": {"labels": {"tranche.dev/rollout": "agent"}}}),
    );
    s.replace(&format!("-f {}", s.file(&whole))).ok();
    s.set_image(V2);
    assert_eq!(s.image(), V1);
}

#[test]
fn recheck_lifts_the_verdict_that_the_guard_stands_for_and_no_later_one() {
    let s = rolled_back();
    s.kubelets.image(V3, Behaviour::ImagePullBackOff);
    s.set_image(V3);
    s.await_status("a second verdict", |status| {
        status["failedRevisions"][1].is_object()
    });
    s.await_rolled_back();
    s.set_image(V2);
    wait::until("the revert", || s.image() == V1);
    s.await_rolled_back();

    s.tranche("recheck agent").ok();

    assert_eq!(
        s.status()["failedRevisions"][0]["causes"],
        json!(["ImagePull"])
    );
    s.await_gate(1);
    assert_eq!(
        (s.count(V2), s.our_annotations()),
        (1, vec!["tranche.dev/hold".into()])
    );
}
