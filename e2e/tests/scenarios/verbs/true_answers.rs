//! What pipelines and people are told is what the pods bear out.

use serde_json::{Value, json};
use tranche_e2e::api::{items, text};
use tranche_e2e::manifests::{self, V1, V2, V3, canary_then_all, merged};
use tranche_e2e::prometheus::Prometheus;
use tranche_e2e::terminal::{assert_says, quoted};
use tranche_e2e::{Behaviour, Cluster, Scenario, Workload};

use crate::roles::bind;

fn at_a_gate(nodes: usize) -> Scenario {
    let s = Scenario::new(nodes);
    s.install(&json!({}), canary_then_all());
    s.set_image(V2);
    s.await_gate(1);
    s
}

#[test]
fn no_verb_writes_as_a_manager_that_flux_strips_and_pause_names_an_applier_that_will_undo_it() {
    let s = at_a_gate(2);
    for verb in ["pause", "approve", "promote", "restart"] {
        s.tranche(&format!("{verb} agent")).ok();
    }
    for object in [s.rollout(), s.workload()] {
        let managers = items(&object["metadata"]["managedFields"])
            .iter()
            .map(|entry| text(&entry["manager"]));
        assert!(
            managers.clone().any(|it| it == "tranche-plugin")
                && !managers.clone().any(|it| it.starts_with("kubectl"))
        );
    }

    s.tranche("resume agent").ok();
    s.apply(&merged(
        manifests::rollout(canary_then_all()),
        json!({"spec": {"strategy": {"paused": false}}}),
    ));
    assert_says(&s.tranche("pause agent").ok(), &["will set it back"]);
}

#[test]
fn a_broken_image_that_came_with_its_rollout_is_no_success_and_a_helm_rollback_says_what_to_run() {
    for kind in Workload::ALL {
        let s = Scenario::of(kind, 3);
        s.helm_upgrade(&s.agent(V1, &json!({}))).unwrap();
        s.await_rolled_out();
        s.kubelets.image(V2, Behaviour::CrashLoop);
        let rollout = merged(
            manifests::rollout(canary_then_all()),
            json!({"spec": {"workloadRef": {"kind": kind.kind()}}}),
        );
        let both = json!({"apiVersion": "v1", "kind": "List", "items": [s.agent(V2, &json!({})), rollout]});
        s.helm_upgrade(&both).unwrap();
        s.excuse_release();

        s.await_status("the cause", |status| {
            text(&status["message"]).contains("CrashLoopBackOff")
        });
        assert_says(
            &s.tranche("wait agent --timeout 2s").failed(4),
            &["with no steps"],
        );
        assert_says(&s.tranche("doctor").failed(1), &["is not healthy"]);
        s.judge_by(json!({"progressDeadlineSeconds": 1}));
        s.tranche("wait agent").failed(3);

        s.await_protected();
        let rollback = s.sh(&format!("helm rollback agent -n {}", s.namespace));
        let command = format!(
            "kubectl tranche release {}/agent -n {}",
            kind.kind().to_lowercase(),
            s.namespace
        );
        assert_says(&rollback.stderr, &[&command]);
        rollback.ok();
        s.await_gone(&s.rollout_path("agent"));
        s.excuse_release();
        assert_says(
            &s.sh(&command).ok(),
            &["own strategy back", "no longer opted in"],
        );
        // Kubernetes replaces no broken pod of an ordered StatefulSet.
        s.pods_with(V2)
            .iter()
            .filter(|_| kind == Workload::StatefulSet)
            .for_each(|pod| s.evict(pod));
        s.await_mix(&[(V1, 3)]);
    }
}

#[test]
fn a_broken_image_that_was_handed_back_is_no_success() {
    let s = at_a_gate(3);
    s.kubelets.image(V2, Behaviour::CrashLoop);
    s.await_failure("Restarts");
    s.excuse_release();

    s.tranche("release agent").ok();

    assert_says(
        &s.tranche("wait agent --timeout 2s").failed(4),
        &["with no steps"],
    );
}

#[test]
fn the_pipeline_stays_red_for_the_values_that_were_rolled_back_and_goes_green_for_the_stable_ones()
{
    let s = Scenario::new(2);
    let stable = s.agent(
        V1,
        &json!({"template": {"metadata": {"annotations": {"only": "here"}}}}),
    );
    // It differs only in what it lacks.
    let broken = s.agent(V1, &json!({}));
    let pipeline = |manifest: &Value| {
        let (script, chart, values) = (
            quoted("operations/helm/upgrade.sh"),
            quoted("e2e/fixtures/chart"),
            s.file(&json!({"manifest": manifest})),
        );
        format!(
            "{script} {} agent agent {chart} --values {values}",
            s.namespace
        )
    };
    s.helm_upgrade(&stable).unwrap();
    s.protect(canary_then_all());
    s.judge_by(json!({"onFailure": "Rollback"}));
    let before = s.pod_names();
    let mut first = s.start_job(&pipeline(&broken));
    first.await_words("waiting for approval");
    s.kubelets.pod(
        s.pod_names().difference(&before).next().unwrap(),
        Behaviour::CrashLoop,
    );
    first.await_exit(3);
    s.await_rolled_back();

    assert_says(
        &s.sh(&pipeline(&broken)).failed(3),
        &["do not run what was applied"],
    );
    assert_says(
        &s.sh(&pipeline(&stable)).ok(),
        &["The pods run what was applied"],
    );
    s.tranche("wait agent").ok();
    s.tranche(&format!("wait agent -f {}", s.file(&broken)))
        .failed(3);
}

#[test]
fn going_back_at_the_source_is_a_success_but_has_to_be_shown_if_it_writes_nothing() {
    for is_helm in [false, true] {
        let s = Scenario::new(2);
        let file = |image| s.file(&s.agent(image, &json!({})));
        let apply = |image| {
            let command = match is_helm {
                true => {
                    let values = s.file(&json!({"manifest": s.agent(image, &json!({}))}));
                    let chart = tranche_e2e::terminal::quoted("e2e/fixtures/chart");
                    format!(
                        "helm upgrade --install agent {chart} --server-side=false --values {values}"
                    )
                }
                false => format!("kubectl apply -f {}", file(image)),
            };
            s.sh(&format!("{command} -n {}", s.namespace)).ok();
        };
        apply(V1);
        s.protect(canary_then_all());
        s.judge_by(json!({"onFailure": "Rollback"}));
        s.kubelets.image(V2, Behaviour::CrashLoop);
        apply(V2);
        s.await_rolled_back();
        apply(V1);

        match is_helm {
            true => assert_says(&s.tranche("wait agent").failed(3), &["show it with -f"]),
            false => drop(s.tranche("wait agent").ok()),
        }
        s.tranche(&format!("wait agent -f {}", file(V1))).ok();
    }
}

#[test]
fn an_approved_recreate_is_a_success_once_its_pods_are_ready() {
    let s = Scenario::of(Workload::Deployment, 2);
    s.install(
        &json!({"strategy": {"type": "Recreate"}}),
        canary_then_all(),
    );
    s.kubelets.image(V2, Behaviour::Unready);
    s.set_image(V2);
    let mut wait = s.start_tranche("wait agent");
    wait.await_words("Recreate");
    s.excuse_release();

    s.tranche("approve agent").ok();
    wait.await_words("No pod is available");
    assert!(wait.is_running());
    s.kubelets.image(V2, Behaviour::Healthy);
    wait.await_exit(0);
}

#[test]
fn undo_passes_over_a_failed_revision_unless_it_is_named() {
    let s = at_a_gate(2);
    s.approve();
    s.await_healthy();
    s.judge_by(json!({"onFailure": "Rollback"}));
    s.kubelets.image(V3, Behaviour::ImagePullBackOff);
    s.set_image(V3);
    s.await_rolled_back();

    assert_says(&s.tranche("undo agent").ok(), &["revision 1"]);
    assert_eq!(s.image(), V1);

    s.kubelets.image(V3, Behaviour::Healthy);
    assert_says(
        &s.tranche("undo agent --to-revision 3").ok(),
        &["failed", "judged afresh"],
    );
    s.await_gate(1);
    assert_eq!(s.count(V3), 1);
}

#[test]
fn status_shows_the_images_and_the_canary_and_with_list_a_standing_promotion_or_pause() {
    let s = at_a_gate(2);
    let canary = format!("Canary {}", s.await_canary(V2).1);
    assert_says(
        &s.tranche("status agent").ok(),
        &[&format!("stable: {V1}"), &format!("new: {V2}"), &canary],
    );

    s.tranche("pause agent").ok();
    s.tranche("promote agent").ok();
    assert_says(&s.tranche("status agent").ok(), &["Promoted This release"]);
    assert_says(&s.tranche("list").ok(), &["paused by admin; promoted"]);

    s.tranche("resume agent").ok();
    s.await_healthy();
    s.tranche("pause agent").ok();
    assert_says(
        &s.tranche("status agent").ok(),
        &["Healthy", "No release moves until"],
    );
    s.await_status("the record of the pause", |it| it["pause"].is_object());
    assert!(
        s.tranche("list")
            .ok()
            .trim_end()
            .ends_with(" paused by admin")
    );
}

#[test]
fn approve_opens_only_the_gate_of_the_revision_that_it_names() {
    let s = at_a_gate(3);
    let reviewed = s.revision();
    s.set_image(V3);
    s.await_gate(1);

    assert_says(
        &s.tranche(&format!("approve agent --revision {reviewed}"))
            .failed(1),
        &["not the one that you name"],
    );
    s.tranche("approve agent --revision 2").failed(1);
    assert!(s.rollout()["metadata"]["annotations"].is_null());
    s.tranche("approve agent --revision 3").ok();
    s.tranche("wait agent").ok();
}

#[test]
fn after_a_failed_check_the_first_verb_on_offer_keeps_the_check_on() {
    let prometheus = Prometheus::start();
    let s = Scenario::owning(
        Cluster::start(&[&format!("prometheus.url={}", prometheus.url())]),
        "fleet",
        2,
    );
    s.install(
        &json!({}),
        json!([{"replicas": 1, "pause": {"duration": 1}}]),
    );
    let asking = |query| json!({"checks": [{"name": "errors", "prometheus": {"query": query, "max": 2}, "interval": 1}]});
    s.judge_by(asking("vector(5)"));
    s.set_image(V2);
    let message = s.await_failure("CheckFailed/errors");
    assert!(
        message.contains("recheck") && !message.contains("retry"),
        "{message}"
    );

    s.tranche("recheck agent").ok();
    s.await_failure("CheckFailed/errors");
    assert_eq!(s.count(V2), 1);

    s.judge_by(asking("vector(1)"));
    s.tranche("recheck agent").ok();
    s.await_healthy();
}

#[test]
fn with_the_controller_down_the_status_is_called_stale_and_no_gate_of_it_is_approved() {
    let s = Scenario::exclusive(2);
    s.install(&json!({}), canary_then_all());
    let mut watch = s.start_tranche("status agent --watch");
    watch.await_words("No release is in flight");
    s.cluster().take_controller().terminate();
    s.set_image(V2);

    let status = s.tranche("status agent").ok();
    assert_says(
        &status,
        &[
            "stale: no controller leads, and the workload has changed since, and is held",
            "doctor",
        ],
    );
    assert!(!status.contains("No release is in flight"), "{status}");
    assert!(s.tranche("status agent -o json").json()["stale"].is_string());
    assert_says(&s.tranche("list").ok(), &["stale"]);
    assert_says(&s.tranche("approve agent").failed(1), &["stale"]);
    watch.await_words("The status is stale");
}

#[test]
fn doctor_tells_a_viewer_what_it_could_not_check_and_finds_checks_that_have_no_prometheus() {
    let s = Scenario::new(1);
    s.install(&json!({}), canary_then_all());
    bind(&s, "viewer");

    let report = s.tranche("doctor --as viewer").ok();
    assert_says(&report, &["unchecked policy", "unchecked RBAC", "ok holds"]);
    assert!(!report.contains("fix"), "{report}");

    s.judge_by(
        json!({"checks": [{"name": "errors", "prometheus": {"query": "errors", "max": 2}}]}),
    );
    assert_says(
        &s.tranche("doctor").failed(1),
        &["has no Prometheus", "prometheus.url"],
    );
}

#[test]
fn plan_warns_of_an_operator_and_of_a_selector_that_matches_no_node() {
    let s = Scenario::new(2);
    s.install(
        &json!({}),
        json!([{"replicas": 1, "nodeSelector": {"matchLabels": {"pool": "canray"}}}]),
    );
    assert_says(
        &s.tranche("plan agent").ok(),
        &["pool=canray, matches none"],
    );

    let owner = s.apply(
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "installation"}}),
    );
    let owners = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "installation", "uid": owner["metadata"]["uid"], "controller": true}]);
    s.try_patch_agent(json!({"metadata": {"ownerReferences": owners}}))
        .unwrap();
    assert_says(
        &s.tranche("plan agent").ok(),
        &["controlled by ConfigMap installation"],
    );
}

#[test]
fn a_workload_with_one_pod_waits_for_no_approval_and_one_with_none_for_a_pod() {
    for (kind, pods) in Workload::ALL
        .into_iter()
        .flat_map(|kind| [(kind, 0), (kind, 1)])
    {
        let s = Scenario::of(kind, pods);
        s.install(&json!({}), canary_then_all());
        assert_says(&s.tranche("plan agent").ok(), &["0 approval"]);

        s.set_image(V2);
        let waited = s.tranche("wait agent --timeout 90");
        match pods {
            0 => assert_says(&waited.failed(6), &["wants no pod"]),
            _ => _ = waited.ok(),
        }
        assert_eq!(s.count(V2), pods);
    }
}

#[test]
fn restart_works_on_a_held_deployment_where_kubectls_own_does_not() {
    let s = Scenario::of(Workload::Deployment, 3);
    s.install(&json!({}), canary_then_all());
    s.set_image(V2);
    let first = s.await_gate(1)["release"]["id"].take();
    assert_says(
        &s.kubectl(&["rollout", "restart", "deployment/agent"])
            .unwrap_err(),
        &["paused"],
    );

    s.tranche("restart agent").ok();

    s.await_status("another release's gate", |status| {
        status["release"]["id"] != first && status["phase"] == "Paused"
    });
}

#[test]
fn a_manifest_is_no_success_if_it_was_undone_or_has_reached_no_pod() {
    let s = Scenario::new(2);
    let on_delete = json!({"updateStrategy": {"type": "OnDelete"}});
    s.install(
        &merged(
            on_delete.clone(),
            json!({"template": {"metadata": {"annotations": {"only": "here"}}}}),
        ),
        canary_then_all(),
    );
    let wait_for = |manifest: &Value| s.tranche(&format!("wait agent -f {}", s.file(manifest)));
    let lesser = s.agent(V1, &on_delete);
    s.apply(&lesser);
    s.await_gate(1);
    s.tranche("undo agent").ok();
    s.await_rolled_back();
    wait_for(&lesser).failed(3);

    let next = s.agent(V2, &on_delete);
    s.apply(&next);
    s.await_gate(1);
    assert_says(
        &s.tranche("release agent").ok(),
        &["replaces no pod by itself"],
    );
    s.await_status("the end", |status| status["phase"] == "Healthy");
    wait_for(&next).failed(3);
}

#[test]
fn a_release_that_waits_for_its_config_is_not_called_stale() {
    let s = Scenario::exclusive_of(Workload::DaemonSet, 2, &[]);
    s.install_staged(canary_then_all());
    s.apply(&s.agent_reading(V2, json!({"name": "missing"})));
    s.await_status("the cause", |status| {
        text(&status["message"]).contains("missing")
    });

    let status = s.tranche("status agent").ok();
    assert!(
        status.contains("missing") && !status.contains("stale"),
        "{status}"
    );
}
