//! Writers beside the one that deploys: a person, a reloader, and an operator that deletes pods or drops the label.

use serde_json::json;
use tranche_e2e::api::{code, items, text};
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, wait};

use super::models::{Tool, Writer};

fn pool(s: &Scenario) -> Option<String> {
    let workload = s.workload();
    let mut variables = items(&workload["spec"]["template"]["spec"]["containers"][0]["env"]).iter();
    Some(
        variables.find(|it| it["name"] == "POOL")?["value"]
            .as_str()?
            .into(),
    )
}

#[test]
fn an_abort_gives_a_persons_setting_back_to_them_with_or_without_the_policy() {
    let s = Scenario::exclusive(2);
    s.install(&json!({}), canary_then_all());
    let set = |value: &str| {
        drop(
            s.kubectl(&[
                "set",
                "env",
                "daemonset/agent",
                "-c",
                "agent",
                &format!("POOL={value}"),
            ])
            .unwrap(),
        )
    };
    s.release_to_gate(|| set("5"));
    s.approve();
    s.await_healthy();

    for (value, is_policy_up) in [("50", true), ("60", false)] {
        s.release_to_gate(|| set(value));
        if !is_policy_up {
            s.cluster().kubewarden.stop_server();
        }
        s.tranche("abort agent").ok();
        if !is_policy_up {
            s.cluster().kubewarden.start_server();
        }
        s.await_rolled_back();

        s.apply(&s.agent(V1, &json!({})));

        assert_eq!((pool(&s).as_deref(), s.is_held()), (Some("5"), false));
    }
}

#[test]
fn no_stored_version_of_the_workload_has_a_field_that_a_revert_owns() {
    let s = Scenario::new(2);
    s.install(&json!({}), canary_then_all());
    s.release_to_gate(|| drop(s.apply(&s.agent(V2, &json!({})))));
    let version = s.workload()["metadata"]["resourceVersion"].take();

    s.tranche("abort agent").ok();

    let since = format!(
        "daemonsets?watch=true&timeoutSeconds=1&resourceVersion={}",
        text(&version)
    );
    let versions = s
        .sh(&format!(
            "kubectl get --raw '{}'",
            s.path("/apis/apps/v1", &since)
        ))
        .ok();
    assert!(
        versions.contains(V1) && !versions.contains("tranche-revert"),
        "{versions}"
    );
}

#[test]
fn a_reloader_does_not_undo_an_abort() {
    let s = Scenario::new(2);
    s.install(&json!({}), canary_then_all());
    let next = s.agent(V2, &json!({}));
    s.release_to_gate(|| drop(s.apply(&next)));
    s.tranche("abort agent").ok();
    s.await_rolled_back();

    let reload = json!({"spec": {"template": {"metadata": {"annotations": {"reloader.stakater.com/last-reloaded-from": "1"}}}}});
    s.release_to_gate(|| drop(s.try_patch_agent(reload).unwrap()));
    s.apply(&next);
    s.approve();
    s.await_healthy();
    s.apply(&next);

    assert_eq!((s.image(), s.count(V1), s.is_held()), (V1.into(), 2, false));
}

#[test]
fn recheck_releases_a_template_that_its_operator_never_sends_again() {
    let s = Scenario::new(2);
    let mut operator = Writer::new(&s, Tool::OwnHash);
    operator.deploy(V1, "FIRST", "one");
    s.protect(canary_then_all());
    s.release_to_gate(|| operator.deploy(V2, "NEXT", "one"));
    s.tranche("abort agent").ok();
    s.await_rolled_back();
    assert!(!operator.reconcile());

    s.release_to_gate(|| {
        assert_says(
            &s.tranche("recheck agent").ok(),
            &["is back in the template"],
        )
    });

    assert_eq!(s.count(V2), 1);
}

#[test]
fn a_protected_daemon_sets_pods_go_by_name_or_with_their_namespace_but_not_as_a_collection() {
    let s = Scenario::new(2);
    s.install(&json!({}), canary_then_all());
    let (every_pod, before) = (s.path("/api/v1", "pods?dryRun=All"), s.pod_names());

    let refusal = s.api().delete(&s.path("/api/v1", "pods")).unwrap_err();

    assert_eq!((code(&refusal), s.pod_names()), (Some(403), before));
    assert_says(&refusal.to_string(), &["kubectl tranche restart agent"]);
    s.kubectl(&["delete", "pods", "--all", "--dry-run=server"])
        .unwrap();
    s.patch_rollout(json!({"spec": {"disabled": true}}));
    wait::until("a disabled Rollout to let them go", || {
        s.api().delete(&every_pod).is_ok()
    });
    s.patch_rollout(json!({"spec": {"disabled": null}}));
    wait::until("the refusal", || s.api().delete(&every_pod).is_err());
    s.delete_namespace();
}
