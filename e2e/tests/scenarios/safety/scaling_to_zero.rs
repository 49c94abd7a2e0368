//! A workload is scaled to zero at a gate, and back. With no old pod left, Kubernetes takes the
//! update for finished.

use serde_json::{Value, json};
use tranche_e2e::manifests::{V1, V2};
use tranche_e2e::{Scenario, Workload, wait};

fn scaled_to_zero_and_back_at_half(kind: Workload, spec: &Value) -> Scenario {
    let s = Scenario::of(kind, 4);
    s.install(spec, json!([{"replicas": "50%"}]));
    s.set_image(V2);
    s.await_gate(1);

    s.scale(0);
    s.await_mix(&[]);
    s.await_rolled_out();
    s.settle();
    s.scale(4);
    s
}

#[test]
fn a_deployment_that_keeps_no_history_returns_to_its_step() {
    let s =
        scaled_to_zero_and_back_at_half(Workload::Deployment, &json!({"revisionHistoryLimit": 0}));

    s.await_mix(&[(V2, 2), (V1, 2)]);
    s.await_gate(1);
    s.approve();

    s.await_healthy();
    assert_eq!(s.workload()["spec"]["revisionHistoryLimit"], 0);
    wait::until("the old ReplicaSet to go", || s.revisions().len() == 1);
}

#[test]
fn a_stateful_set_that_kubernetes_has_moved_on_is_degraded_and_can_be_aborted() {
    let s = scaled_to_zero_and_back_at_half(Workload::StatefulSet, &json!({}));

    s.await_mix(&[(V2, 4)]);
    s.await_stalled("StepsBypassed");
    s.tranche("abort agent").ok();

    s.await_rolled_back();
    s.await_mix(&[(V1, 4)]);
}
