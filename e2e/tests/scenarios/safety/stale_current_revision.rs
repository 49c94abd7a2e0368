//! Under `OnDelete` Kubernetes never moves a StatefulSet's `currentRevision` on, and below a
//! partition it makes pods of that revision.

use serde_json::json;
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all};
use tranche_e2e::{Scenario, Workload, wait};

#[test]
fn an_evicted_pod_comes_back_on_the_stable_revision_after_a_switch_from_on_delete() {
    let s = Scenario::of(Workload::StatefulSet, 3);
    s.install(
        &json!({"updateStrategy": {"type": "OnDelete"}}),
        canary_then_all(),
    );
    s.set_image(V2);
    s.await_gate(1);
    s.approve();
    s.await_healthy();
    let containers = json!([{"name": "agent", "image": V3}]);
    let mut spec = Workload::StatefulSet.explicit_strategy();
    spec["template"] = json!({"spec": {"containers": containers}});
    s.try_patch_agent(json!({"spec": spec})).unwrap();
    s.await_gate(1);
    s.settle();
    let evicted = s.pods_with(V2).remove(0);

    s.evict(&evicted);

    wait::until("the pod to come back", || s.pods().len() == 3);
    assert_eq!([V1, V2, V3].map(|image| s.count(image)), [0, 2, 1]);
    s.await_gate(1);
    s.approve();
    s.await_healthy();
}
