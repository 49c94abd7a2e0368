use serde_json::json;
use tranche_e2e::api::{condition, text};
use tranche_e2e::manifests::{V1, V2, canary_then_all, merged, rollout};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, Workload, wait};

use super::{scenario, staged};

fn is_stamped(s: &Scenario) -> bool {
    s.workload()["spec"]["template"]["metadata"]["annotations"]["tranche.dev/snapshots"].is_string()
}

#[test]
fn a_rollout_that_is_deleted_and_created_again_restarts_no_pod() {
    let s = staged(Workload::DaemonSet);
    let pods = s.pod_names();

    s.delete_rollout();
    assert_says(
        &s.await_event("DaemonSet", "StampedWithoutRollout"),
        &["config edits have no effect"],
    );
    s.replace(&format!(
        "-f {}",
        s.file(&s.agent_reading(V1, json!({"name": "settings"})))
    ))
    .ok();
    s.apply(&merged(
        rollout(canary_then_all()),
        json!({"spec": {"stageConfig": {}}}),
    ));

    s.await_config("Staged");
    s.settle();
    assert!(is_stamped(&s) && !s.is_held());
    assert_eq!(s.pod_names(), pods);
}

#[test]
fn turning_it_off_is_a_release_and_disabling_hands_the_next_edit_to_kubernetes() {
    let s = staged(Workload::DaemonSet);

    s.release_to_gate(|| drop(s.patch_rollout(json!({"spec": {"stageConfig": null}}))));
    assert!(!is_stamped(&s));
    s.tranche("abort agent").ok();
    s.await_rolled_back();
    s.settle();
    assert_says(
        &s.await_config("ConfigNotReleased"),
        &["Turning staging off was rolled back"],
    );
    assert!(is_stamped(&s) && s.status()["config"]["pending"].is_null());

    let pods = s.pod_names();
    s.patch_rollout(json!({"spec": {"disabled": true}}));
    wait::until("the label to go", || {
        s.workload()["metadata"]["labels"]["tranche.dev/rollout"].is_null()
    });
    s.settle();
    assert!(is_stamped(&s) && s.pod_names() == pods);
    s.set_config("two");
    wait::until("the stamp to go", || !is_stamped(&s));
    s.await_rolled_out();
    s.await_readers(&[("two", 3)]);
    assert!(condition(&s.rollout(), "ConfigStaged").is_null());
}

#[test]
fn a_config_map_that_is_left_out_stays_live_and_one_that_keeps_changing_is_named() {
    let s = staged(Workload::DaemonSet);
    for value in ["two", "three", "four", "five"] {
        s.release_to_gate(|| s.set_config(value));
    }
    assert_says(
        &s.await_event("Rollout", "ConfigKeepsChanging"),
        &["settings", "except"],
    );

    s.release_to_gate(|| {
        drop(s.patch_rollout(json!({"spec": {"stageConfig": {"except": ["settings"]}}})))
    });
    s.approve();
    s.await_healthy();

    s.set_config("six");
    s.await_readers(&[("six", 3)]);
    s.settle();
    assert_eq!(s.status()["phase"], "Healthy");
}

#[test]
fn snapshots_are_pruned_with_their_revisions() {
    let s = scenario(Workload::DaemonSet);
    s.install_staged(json!([{"replicas": "100%"}]));
    s.try_patch_agent(json!({"spec": {"revisionHistoryLimit": 1}}))
        .unwrap();

    for value in ["two", "three", "four"] {
        s.set_config(value);
        s.await_readers(&[(value, 3)]);
        s.await_healthy();
    }

    wait::until("two snapshots to be left", || s.snapshots().len() == 2);
    s.tranche("undo agent").ok();
    s.await_readers(&[("three", 3)]);
}

#[test]
fn a_copy_of_a_stamped_workload_has_no_stamp_and_the_runbooks_marker_removes_one() {
    let s = staged(Workload::DaemonSet);
    let copy = merged(
        s.workload(),
        json!({"metadata": {"name": "copy", "uid": null, "resourceVersion": null}}),
    );
    let created = s
        .api()
        .post(&s.path("/apis/apps/v1", "daemonsets?dryRun=All"), &copy)
        .unwrap();
    assert!(
        !created["spec"]["template"]
            .to_string()
            .contains("tranche.dev")
    );

    s.delete_rollout();
    let page = tranche_e2e::manual::Page::open("docs/reference/config.md");
    s.shell(&page.blocks("sh").concat()).unwrap();
    assert!(!is_stamped(&s) && s.is_held());
}

#[test]
fn without_the_chart_value_nothing_is_staged_and_turning_it_on_restarts_no_pod() {
    let s = Scenario::exclusive_of(Workload::DaemonSet, 2, &["stageConfig.enabled=false"]);
    s.set_config("one");
    s.apply(&s.agent_reading(V1, json!({"name": "settings"})));
    s.protect(canary_then_all());
    s.patch_rollout(json!({"spec": {"stageConfig": {}}}));
    assert_says(&s.await_config("NotInstalled"), &["stageConfig.enabled"]);
    s.set_image(V2);
    s.await_gate(1);

    let note = ["A rollback does not take back a change to the ConfigMap settings"];
    assert_says(&s.tranche("abort agent").ok(), &note);
    assert_says(text(&s.await_rolled_back()["message"]), &note);
    s.tranche("wait agent").ok();

    // An upgrade of the chart turns the value on.
    let pods = s.pod_names();
    let cluster = s.cluster();
    cluster.install_chart(&[]);
    cluster.start_controller(&[("TRANCHE_STAGE_CONFIG", "true")]);
    s.await_config("AwaitingRelease");
    s.settle();
    assert!(s.pod_names() == pods && !s.is_held());
}
