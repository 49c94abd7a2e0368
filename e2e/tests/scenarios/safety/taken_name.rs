//! The name that the controller would give a Deployment's new ReplicaSet is taken.

use serde_json::{Value, json};
use tranche_e2e::api;
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all};
use tranche_e2e::{Scenario, Workload};

use super::revision_path;

/// Learns the name by releasing [`V2`] and going back. Gives the ReplicaSet that this leaves empty.
fn with_an_empty_replica_set() -> (Scenario, Value) {
    let s = Scenario::of(Workload::Deployment, 3);
    s.install(&json!({}), canary_then_all());
    s.set_image(V2);
    s.await_gate(1);
    s.set_image(V1);
    s.await_rolled_back();
    let mut sets = s.revisions().into_iter();
    let empty = sets.find(|set| set["spec"]["replicas"] == 0).unwrap();
    (s, empty)
}

#[track_caller]
fn assert_released_around(s: &Scenario, namesake: &Value) {
    s.set_image(V2);

    s.await_gate(1);
    s.await_mix(&[(V2, 1), (V1, 2)]);
    s.approve();
    s.await_healthy();
    s.await_mix(&[(V2, 3)]);
    let now = s
        .api()
        .get(&revision_path(s, Workload::Deployment, namesake))
        .unwrap();
    assert_eq!(now["metadata"]["uid"], namesake["metadata"]["uid"]);
    assert_eq!(now["spec"], namesake["spec"]);
}

#[test]
fn a_release_goes_around_an_unrelated_replica_set() {
    let (s, own) = with_an_empty_replica_set();
    let path = revision_path(&s, Workload::Deployment, &own);
    s.api().delete(&path).unwrap();
    s.await_gone(&path);
    let labels = json!({"app.kubernetes.io/name": "other"});
    let pod = json!({"containers": [{"name": "other", "image": V3}]});
    let unrelated = json!({
        "metadata": {"name": own["metadata"]["name"], "labels": labels},
        "spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    });
    let namesake = s
        .api()
        .post(&s.path("/apis/apps/v1", "replicasets"), &unrelated);

    assert_released_around(&s, &namesake.unwrap());
}

#[test]
fn a_release_goes_around_its_own_replica_set_with_another_template() {
    let (s, own) = with_an_empty_replica_set();
    let path = revision_path(&s, Workload::Deployment, &own);
    let edit =
        json!({"spec": {"template": {"spec": {"containers": [{"name": "agent", "image": V3}]}}}});
    let namesake = s.api().patch(&path, api::STRATEGIC, &edit);

    assert_released_around(&s, &namesake.unwrap());
}
