use serde_json::json;
use tranche_e2e::api::{MERGE, items, text};
use tranche_e2e::manifests::{V1, canary_then_all};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Cluster, Scenario, Workload, wait};

use super::staged;

fn exclusive(steps: serde_json::Value) -> Scenario {
    let s = Scenario::owning(Cluster::start(&[]), "fleet", 3);
    s.install_staged(steps);
    s
}

#[track_caller]
fn await_message(s: &Scenario, words: &str) -> serde_json::Value {
    s.await_status(words, |status| text(&status["message"]).contains(words))
}

#[test]
fn with_kubewarden_down_mid_step_one_pod_reads_the_live_content_and_the_step_waits() {
    let s = exclusive(json!([{"replicas": 1}, {"replicas": 3, "pause": {"duration": 0}}]));
    s.release_to_gate(|| s.set_config("two"));
    s.cluster().kubewarden.stop_server();

    s.approve();

    let status = await_message(&s, "The pod policy did not answer");
    assert_eq!(status["phase"], "Progressing");
    let pods = s.pod_names();
    s.await_unprotected("PolicyUnreachable");
    s.settle();
    assert_eq!(s.pod_names(), pods);
    s.await_readers(&[("one", 1), ("two", 2)]);

    s.cluster().kubewarden.start_server();
    assert_eq!(s.await_healthy()["lastRelease"]["outcome"], "Completed");
    s.await_config("Staged");
}

#[test]
fn with_kubewarden_down_a_rollback_says_to_revert_the_config_map() {
    let s = exclusive(canary_then_all());
    s.release_to_gate(|| s.set_config("two"));
    s.cluster().kubewarden.stop_server();

    s.tranche("abort agent").ok();

    let status = s.await_stalled("RollbackStalled");
    assert_says(text(&status["message"]), &["revert the ConfigMap settings"]);
    s.cluster().kubewarden.start_server();
    s.await_rolled_back();
    assert!(
        s.pods()
            .iter()
            .all(|pod| s.config_of(pod).is_some_and(|value| value == "one"))
    );
}

#[test]
fn config_maps_that_cannot_be_listed_are_reported_and_stop_no_abort() {
    let s = exclusive(canary_then_all());
    s.release_to_gate(|| s.set_config("two"));
    s.cluster().take_controller().terminate();
    let path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/tranche-controller";
    let mut rules = items(&s.api().get(path).unwrap()["rules"]).to_vec();
    rules.retain(|rule| rule["resources"] != json!(["configmaps"]));
    s.api()
        .patch(path, MERGE, &json!({"rules": rules}))
        .unwrap();
    s.cluster().start_controller(&[]);

    s.await_config("ConfigUnreadable");
    s.tranche("abort agent").ok();

    s.await_readers(&[("one", 3)]);
    s.cluster().take_controller().terminate();
    assert!(
        s.cluster()
            .audit
            .refusals()
            .iter()
            .all(|refusal| refusal.contains("configmaps"))
    );
    s.cluster().audit.excuse_refusals();
}

#[test]
fn with_no_webhook_an_edit_changes_no_template() {
    let s = exclusive(canary_then_all());
    let before = s.workload();
    s.cluster().kubewarden.deploy(vec![]);

    s.set_config("two");

    await_message(&s, "the policy did not answer");
    assert_eq!(s.workload(), before);
    s.release_to_gate(|| s.cluster().kubewarden.deploy(s.cluster().policies(&[])));
}

#[test]
fn a_full_quota_is_named_and_does_not_stop_an_abort() {
    let s = staged(Workload::DaemonSet);
    s.release_to_gate(|| s.set_config("two"));
    s.kubectl(&["create", "quota", "full", "--hard=configmaps=1"])
        .unwrap();

    s.set_config("three");

    assert_eq!(await_message(&s, "quota")["phase"], "Progressing");
    s.tranche("abort agent").ok();
    s.await_readers(&[("one", 3)]);
    s.release_to_gate(|| drop(s.kubectl(&["delete", "quota", "full"]).unwrap()));
    s.await_readers(&[("one", 2), ("three", 1)]);
}

#[test]
fn a_release_waits_for_a_config_map_that_does_not_exist() {
    let s = staged(Workload::Deployment);
    let (pods, sets) = (s.pod_names(), s.revisions().len());

    s.apply(&s.agent_reading(V1, json!({"name": "later"})));

    await_message(&s, "Waiting for the ConfigMap later");
    s.settle();
    assert_eq!((s.pod_names(), s.revisions().len()), (pods, sets));
    s.release_to_gate(|| drop(s.apply(&tranche_e2e::scenario::config::settings("later", "two"))));
}

#[test]
fn a_deleted_snapshot_is_made_again_or_else_reported() {
    let s = staged(Workload::DaemonSet);
    let first = s.snapshots().remove(0);
    assert_eq!(first["metadata"]["labels"].as_object().unwrap().len(), 1);
    let delete = || {
        s.kubectl(&["delete", "configmap", text(&first["metadata"]["name"])])
            .unwrap()
    };

    delete();
    wait::until("the snapshot to be back", || s.snapshots().len() == 1);

    s.release_to_gate(|| s.set_config("two"));
    delete();
    assert_says(&s.await_config("SnapshotLost"), &["settings"]);
}

#[test]
fn a_config_map_that_has_a_snapshots_name_is_adopted_only_with_its_content() {
    let s = staged(Workload::DaemonSet);
    let name = s.snapshots()[0]["metadata"]["name"].take();
    s.release_to_gate(|| s.set_config("two"));
    s.approve();
    s.await_healthy();
    s.kubectl(&["delete", "configmap", text(&name)]).unwrap();
    s.apply(&tranche_e2e::scenario::config::settings(
        text(&name),
        "forged",
    ));

    s.set_config("one");

    await_message(&s, "has a snapshot's name and other content");
    s.release_to_gate(|| {
        drop(s.apply(&tranche_e2e::scenario::config::settings(text(&name), "one")))
    });
    s.await_readers(&[("one", 1), ("two", 2)]);
    assert_eq!(s.snapshots().len(), 2);
}
