//! A Deployment whose new pods come on top of the stable ones.

use serde_json::{Value, json};
use tranche_e2e::manifests::{V1, V2, V3};
use tranche_e2e::{Behaviour, Scenario, Workload};

use super::one_half_all;

fn with_extra_canary(replicas: usize, steps: Value) -> Scenario {
    let s = Scenario::of(Workload::Deployment, replicas);
    s.install(
        &json!({"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}),
        steps,
    );
    s.judge_by(json!({"enableExtraWorkloadForCanary": true}));
    s
}

#[test]
fn every_stable_pod_stays_until_the_last_gate() {
    let s = with_extra_canary(
        4,
        json!([{"replicas": 1}, {"replicas": "100%", "pause": {"duration": "1h"}}]),
    );
    let (stable, strategy) = (s.uids_with(V1), s.strategy());
    s.set_image(V2);
    for (step, new) in [(1, 1), (2, 4)] {
        s.await_gate(step);
        s.await_mix(&[(V1, 4), (V2, new)]);
        s.settle();
        assert_eq!(s.uids_with(V1), stable);
        s.approve();
    }
    s.await_healthy();
    s.await_mix(&[(V2, 4)]);
    assert_eq!(s.strategy(), strategy);
    assert_eq!(
        s.api().list(&s.path("/apis/apps/v1", "deployments")).len(),
        1
    );
}

#[test]
fn a_single_replica_waits_beside_its_canary() {
    let s = with_extra_canary(1, json!([{"replicas": 1}]));
    s.set_image(V2);
    s.await_gate(1);
    s.await_mix(&[(V1, 1), (V2, 1)]);
    s.approve();
    s.await_healthy();
}

#[test]
fn a_bad_canary_costs_no_stable_pod() {
    let s = with_extra_canary(3, one_half_all());
    s.judge_by(json!({"onFailure": "Rollback"}));
    let stable = s.uids_with(V1);
    s.kubelets.image(V2, Behaviour::ImagePullBackOff);
    s.set_image(V2);
    s.await_rolled_back();
    assert_eq!(s.uids_with(V1), stable);
}

#[test]
fn scaling_and_a_second_release_keep_the_stable_set_full() {
    let s = with_extra_canary(4, one_half_all());
    s.set_image(V2);
    s.await_gate(1);
    s.approve();
    s.await_gate(2);
    for (replicas, new) in [(8, 4), (2, 1)] {
        s.scale(replicas);
        s.await_mix(&[(V1, replicas), (V2, new)]);
    }
    s.set_image(V3);
    s.await_gate(1);
    s.await_mix(&[(V1, 2), (V3, 1)]);
}
