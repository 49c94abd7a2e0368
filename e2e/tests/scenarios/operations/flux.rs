//! The Kustomization's health check. The API server evaluates its CEL, as an admission policy.

use serde_json::{Value, json};
use tranche_e2e::api::text;
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::{Behaviour, Scenario, wait};

use super::read;

#[test]
fn a_commit_that_was_rolled_back_has_failed_until_it_is_reverted() {
    let s = Scenario::new(2);
    let example: Value = serde_saphyr::from_str(&read("flux/flux-kustomization.yaml")).unwrap();
    let check = |name: &str| {
        text(&example["spec"]["healthCheckExprs"][0][name])
            .replace("status.conditions", "object.status.conditions")
    };
    let (name, group) = (
        format!("flux-{}", s.namespace),
        "/apis/admissionregistration.k8s.io/v1",
    );
    let policy = json!({"metadata": {"name": name}, "spec": {
        "matchConstraints": {
            "resourceRules": [{"apiGroups": ["tranche.dev"], "apiVersions": ["*"], "resources": ["rollouts"], "operations": ["UPDATE"]}],
            "objectSelector": {"matchLabels": {"health": name}},
        },
        "validations": [{"expression": "false", "messageExpression": format!("({}) ? 'health=failed' : ({}) ? 'health=current' : 'health=pending'", check("failed"), check("current")).replace('\n', " ")}],
    }});
    let binding = json!({"metadata": {"name": name}, "spec": {"policyName": name, "validationActions": ["Deny"]}});
    s.api()
        .post(&format!("{group}/validatingadmissionpolicies"), &policy)
        .unwrap();
    s.api()
        .post(
            &format!("{group}/validatingadmissionpolicybindings"),
            &binding,
        )
        .unwrap();
    let await_health = |health: &str| {
        wait::until(health, || {
            let answer = s.kubectl(&[
                "label",
                "rollout/agent",
                &format!("health={name}"),
                "--dry-run=server",
            ]);
            answer.is_err_and(|refusal| refusal.contains(&format!("health={health}")))
        });
    };
    s.install(&json!({}), canary_then_all());
    s.judge_by(json!({"onFailure": "Rollback"}));
    await_health("current");

    s.apply(&s.agent(V2, &json!({})));
    s.await_gate(1);
    await_health("pending");
    s.kubelets.image(V2, Behaviour::CrashLoop);
    s.await_rolled_back();
    await_health("failed");

    s.apply(&s.agent(V1, &json!({})));
    await_health("current");
}
