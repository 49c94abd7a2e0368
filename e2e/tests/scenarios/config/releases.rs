use serde_json::json;
use tranche_e2e::api::{items, text};
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all, merged, rollout};
use tranche_e2e::scenario::config::settings;
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, Workload, wait};

use super::{list, scenario, staged};

#[track_caller]
fn roll_back_a_bad_value(s: &Scenario) {
    s.set_config("bad");
    s.await_config("ConfigNotReleased");
    s.await_rolled_back();
}

fn a_bad_value_reaches_one_pod_and_a_good_one_all(kind: Workload) {
    let s = staged(kind);
    let (before, strategy) = (s.uids_with(V1), s.strategy());

    roll_back_a_bad_value(&s);

    s.await_readers(&[("one", 3)]);
    assert!(s.uids_with(V1).intersection(&before).count() >= 2);
    assert_eq!(s.kubelets.readers_of("bad").len(), 1);
    assert_says(
        text(&s.status()["message"]),
        &["settings still has content that was rolled back"],
    );

    let status = s.release_to_gate(|| s.set_config("two"));
    assert_says(
        text(&status["message"]),
        &["Config changed: the ConfigMap settings"],
    );
    s.await_readers(&[("one", 2), ("two", 1)]);
    s.approve();
    s.await_healthy();
    s.await_readers(&[("two", 3)]);
    s.await_config("Staged");
    assert_eq!(s.strategy(), strategy);
    // The user's own objects are as they left them, and their next apply changes nothing.
    assert!(
        s.controller_writes()
            .iter()
            .all(|write| !write.contains("configmaps/settings"))
    );
    let generation = s.workload()["metadata"]["generation"].take();
    let applied = s.apply(&s.agent_reading(V1, json!({"name": "settings"})));
    assert_eq!(applied["metadata"]["generation"], generation);
}

#[test]
fn a_daemon_set_stages_its_config() {
    a_bad_value_reaches_one_pod_and_a_good_one_all(Workload::DaemonSet);
}

#[test]
fn a_deployment_stages_its_config() {
    a_bad_value_reaches_one_pod_and_a_good_one_all(Workload::Deployment);
}

#[test]
fn a_stateful_set_stages_its_config() {
    a_bad_value_reaches_one_pod_and_a_good_one_all(Workload::StatefulSet);
}

#[test]
fn config_and_image_together_are_one_release_and_an_undo_takes_both_back() {
    let s = staged(Workload::DaemonSet);
    // With the controller's quiet time between them, they would be two.
    let together = |image, value, image_first: bool| {
        let mut objects = [
            settings("settings", value),
            s.agent_reading(image, json!({"name": "settings"})),
        ];
        objects.rotate_left(image_first.into());
        s.release_to_gate(|| {
            s.apply(&objects[0]);
            s.await_config("StagingConfig");
            s.apply(&objects[1]);
        });
        s.approve();
        s.await_healthy();
        s.await_readers(&[(value, 3)]);
    };

    together(V2, "two", false);
    together(V3, "three", true);

    // The template before the first stamp, the first stamp, and these two.
    wait::until("the drafts to go", || s.revisions().len() == 4);
    let started = s
        .events("Rollout")
        .into_iter()
        .filter(|event| event["reason"] == "ReleaseStarted");
    assert_eq!(started.count(), 3);
    s.release_to_gate(|| drop(s.kubectl(&["rollout", "undo", "daemonset/agent"]).unwrap()));
    s.approve();
    s.await_healthy();
    s.await_readers(&[("two", 3)]);
    assert_eq!(s.count(V2), 3);
    s.await_config("ConfigNotReleased");
}

#[test]
fn after_a_rollback_the_same_chart_starts_nothing_and_retry_releases_its_config() {
    let s = scenario(Workload::DaemonSet);
    let chart = |value| {
        list(&[
            settings("settings", value),
            s.agent_reading(V1, json!({"name": "settings"})),
        ])
    };
    s.helm_upgrade(&chart("one")).unwrap();
    s.protect(canary_then_all());
    s.stage_config(json!({}));
    s.release_to_gate(|| drop(s.helm_upgrade(&chart("two")).unwrap()));
    s.tranche("abort agent").ok();
    s.await_rolled_back();
    let generation = s.workload()["metadata"]["generation"].take();

    s.helm_upgrade(&chart("two")).unwrap();

    s.settle();
    s.await_config("ConfigNotReleased");
    assert_eq!(s.workload()["metadata"]["generation"], generation);
    s.await_readers(&[("one", 3)]);

    s.release_to_gate(|| drop(s.tranche("retry agent").ok()));
    s.await_readers(&[("one", 2), ("two", 1)]);
}

#[test]
fn a_fix_that_lands_just_before_the_revert_is_released() {
    let s = staged(Workload::DaemonSet);
    let stable = json!({"spec": {"template": s.workload()["spec"]["template"]}});
    s.release_to_gate(|| s.set_config("two"));

    s.release_to_gate(|| {
        s.set_config("fixed");
        s.try_patch_agent(stable).unwrap();
    });

    s.await_readers(&[("one", 2), ("fixed", 1)]);
}

#[test]
fn a_revert_whose_objects_land_far_apart_ends_rolled_back() {
    for config_first in [true, false] {
        let s = staged(Workload::DaemonSet);
        s.release_to_gate(|| {
            s.set_config("two");
            s.set_image(V2);
        });
        let revert = |config: bool| {
            if config {
                s.set_config("one")
            } else {
                s.set_image(V1)
            }
        };

        s.release_to_gate(|| revert(config_first));
        revert(!config_first);

        s.await_rolled_back();
        s.await_readers(&[("one", 3)]);
        assert_eq!(s.count(V1), 3);
        s.await_config("Staged");
    }
}

#[test]
fn a_node_that_joins_under_pinning_reads_the_stable_snapshot() {
    let s = staged(Workload::DaemonSet);
    s.release_to_gate(|| s.set_config("two"));

    s.nodes.join(1);

    s.await_readers(&[("one", 3), ("two", 1)]);
    // A container that restarts mounts what its pod names, and nobody can edit that.
    assert!(
        s.snapshots()
            .iter()
            .all(|snapshot| snapshot["immutable"] == true)
    );
}

#[test]
fn a_rollback_finishes_though_the_old_config_map_has_been_pruned() {
    let s = staged(Workload::DaemonSet);
    s.release_to_gate(|| {
        s.apply(&settings("settings-2", "two"));
        s.apply(&s.agent_reading(V1, json!({"name": "settings-2"})));
        s.kubectl(&["delete", "configmap", "settings"]).unwrap();
    });

    s.tranche("abort agent").ok();

    s.await_rolled_back();
    s.await_readers(&[("one", 3)]);
}

#[test]
fn an_optional_config_map_that_appears_is_staged() {
    let s = scenario(Workload::DaemonSet);
    s.apply(&s.agent_reading(V1, json!({"name": "settings", "optional": true})));
    s.protect(canary_then_all());
    s.stage_config(json!({}));

    s.release_to_gate(|| s.set_config("one"));

    s.await_readers(&[("", 2), ("one", 1)]);
}

#[test]
fn two_workloads_that_share_a_config_map_have_their_own_verdicts() {
    let s = staged(Workload::DaemonSet);
    let labels = json!({"app.kubernetes.io/name": "other"});
    // It reads the same ConfigMap, but not the value that crashes the agent.
    let mut other = s.agent(
        V1,
        &json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}),
    );
    other["metadata"]["name"] = json!("other");
    other["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"configMapRef": {"name": "settings"}}]);
    s.apply(&other);
    s.apply(&merged(
        rollout(json!([{"replicas": "100%"}])),
        json!({"metadata": {"name": "other"}, "spec": {"workloadRef": {"name": "other"}, "stageConfig": {}}}),
    ));
    let released = |before: &serde_json::Value| {
        let mut rollout = s.await_rollout("other", "its release", |rollout| {
            let last = &rollout["status"]["lastRelease"];
            last["outcome"] == "Completed" && last != before
        });
        assert!(items(&rollout["status"]["failedRevisions"]).is_empty());
        rollout["status"]["lastRelease"].take()
    };
    let first = released(&json!(null));

    roll_back_a_bad_value(&s);

    released(&first);
}
