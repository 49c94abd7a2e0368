//! Who may steer a release, and the record of who did.

use serde_json::{Value, json};
use tranche_e2e::api::{items, text};
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all};
use tranche_e2e::terminal::{Ran, assert_says};
use tranche_e2e::{Behaviour, Scenario, wait};

/// Gives the user who is named for a role that role in the namespace.
pub fn bind(s: &Scenario, role: &str) {
    s.sh(&format!(
        "kubectl -n {} create rolebinding {role} --clusterrole=tranche-{role} --user={role}",
        s.namespace
    ))
    .ok();
    wait::until("the role to apply", || {
        s.tranche(&format!("list --as {role}")).code == 0
    });
}

fn patch_as(s: &Scenario, user: &str, patch: &Value) -> Ran {
    s.sh(&format!(
        "kubectl -n {} --as {user} patch rollout agent --type=merge -p '{patch}'",
        s.namespace
    ))
}

fn signals(release: &Value) -> Vec<String> {
    let said = |signal: &Value| {
        format!(
            "{} {}",
            text(&signal["action"]),
            signal["by"].as_str().unwrap_or("?")
        )
    };
    items(&release["signals"]).iter().map(said).collect()
}

#[test]
fn a_viewer_looks_an_approver_opens_gates_and_an_editor_edits_with_kubewarden_down() {
    let s = Scenario::exclusive(3);
    s.install(
        &json!({}),
        json!([{"replicas": 1}, {"replicas": 2}, {"replicas": "100%"}]),
    );
    ["viewer", "approver", "editor"]
        .into_iter()
        .for_each(|role| bind(&s, role));
    s.sh("kubectl create clusterrolebinding robots --clusterrole=tranche-approver --group=system:serviceaccounts").ok();
    s.delete_rollout();
    s.protect(json!([{"replicas": 1}, {"replicas": 2}, {"replicas": "100%"}]));
    s.set_image(V2);
    let gate = s.await_gate(1)["release"]["gate"].take();
    s.cluster().kubewarden.stop_server();

    for verb in ["status", "history", "wait --until-paused"] {
        s.tranche(&format!("{verb} agent --as viewer")).ok();
    }
    assert_says(
        &s.tranche("approve agent --as viewer").failed(1),
        &["forbidden"],
    );
    let steps = json!({"spec": {"strategy": {"canary": {"steps": [{"replicas": "100%"}]}}}});
    for edit in [
        steps.clone(),
        json!({"metadata": {"finalizers": null}}),
        json!({"metadata": {"labels": {"team": "mine"}}}),
        json!({"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "gone", "uid": "1"}]}}),
        json!({"metadata": {"annotations": {"tranche.dev/retried": "any"}}}),
        json!({"metadata": {"annotations": {"tranche.dev/approved": gate}}}),
    ] {
        assert_says(
            &patch_as(&s, "approver", &edit).failed(1),
            &["an approver may only approve"],
        );
    }
    // Two policies refuse this, and the API server names whichever it asks first.
    let refusal = patch_as(&s, "approver", &json!({"spec": {"disabled": true}})).failed(1);
    let causes = ["an approver may only approve", "may change spec.disabled"];
    assert!(causes.iter().any(|it| refusal.contains(it)), "{refusal}");
    let forged = json!({"metadata": {"annotations": {"tranche.dev/approved": gate, "tranche.dev/approved-by": format!("{} viewer", text(&gate))}}});
    for user in ["approver", "editor"] {
        assert_says(
            &patch_as(&s, user, &forged).failed(1),
            &["your own user name"],
        );
    }

    s.tranche("approve agent --as approver --as-group platform")
        .ok();
    assert_eq!(signals(&s.await_gate(2)["release"]), ["Approved approver"]);
    assert_says(&s.await_event("Rollout", "Approved"), &["by approver"]);
    patch_as(&s, "editor", &steps).ok();
    s.await_mix(&[(V2, 3)]);
}

#[test]
fn whoever_could_patch_a_rollout_still_can_and_gets_no_earlier_name() {
    let s = Scenario::new(3);
    s.install(
        &json!({}),
        json!([{"replicas": 1}, {"replicas": 2}, {"replicas": "100%"}]),
    );
    s.shell("kubectl create role own --verb=get,patch --resource=rollouts.tranche.dev\nkubectl create rolebinding own --role=own --user=pipeline").unwrap();
    s.set_image(V2);
    s.await_gate(1);

    wait::until("the role to apply", || {
        s.tranche("approve agent --as pipeline").code == 0
    });
    let gate = s.await_gate(2)["release"]["gate"].take();
    patch_as(
        &s,
        "pipeline",
        &json!({"spec": {"strategy": {"canary": {"maxRestarts": 5}}}}),
    )
    .ok();
    s.write_approval(text(&gate));

    assert_eq!(
        signals(&s.await_healthy()["history"][0]),
        ["Approved pipeline", "Approved ?"]
    );
}

#[test]
fn the_history_tells_of_each_release_and_of_who_steered_it() {
    let s = Scenario::new(2);
    s.install(&json!({}), canary_then_all());
    let steer = |verb, user| {
        s.tranche(&format!(
            "{verb} agent --as {user} --as-group system:masters"
        ))
        .ok()
    };
    s.kubelets.image(V2, Behaviour::ImagePullBackOff);
    s.set_image(V2);
    s.await_failure("ImagePull");
    s.kubelets.image(V2, Behaviour::Healthy);
    s.await_mix(&[(V1, 1), (V2, 1)]);
    steer("retry", "on-call");
    s.await_gate(1);
    steer("promote", "lead");
    s.await_healthy();
    s.set_image(V3);
    s.await_gate(1);
    steer("abort", "on-call");
    s.await_rolled_back();
    assert_says(&s.await_event("Rollout", "Aborted"), &["by on-call"]);

    let history = s.status()["history"].take();
    assert_eq!(
        [&history[2], &history[1]].map(signals),
        [
            vec!["Retried on-call", "Promoted lead"],
            vec!["Aborted on-call"]
        ]
    );
    assert_eq!(
        json!([history[1]["images"][0], history[1]["outcome"]]),
        json!([V3, "Aborted"])
    );
    assert_says(
        &s.tranche("history agent").ok(),
        &[
            "Completed",
            "retried at step 1 by on-call",
            "ImagePullBackOff",
            "promoted at step 1 by lead",
            "aborted at step 1 by on-call",
        ],
    );

    s.judge_by(json!({"steps": [{"replicas": "100%"}]}));
    for number in 10..18 {
        s.set_image(&format!("registry.example/agent:{number}"));
        s.await_healthy();
    }
    let history = s.status()["history"].take();
    assert_eq!(
        (items(&history).len(), &history[9]["outcome"]),
        (10, &json!("Aborted"))
    );
}
