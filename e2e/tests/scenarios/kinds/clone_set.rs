//! OpenKruise's CloneSet, under a model of its controller.

use serde_json::{Value, json};
use tranche_e2e::api::text;
use tranche_e2e::manifests::{V1, V2, V3, merged, rollout};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Behaviour, Scenario, Workload};

use super::one_half_all;
use crate::traffic::CLUSTER;

fn installed(namespace: &str, spec: &Value) -> Scenario {
    let s = Scenario::on(&CLUSTER, namespace, Workload::CloneSet, 10);
    s.install(spec, one_half_all());
    s
}

#[test]
fn it_is_released_in_steps_whatever_is_applied_meanwhile() {
    let spec = json!({"updateStrategy": {"partition": 0, "maxUnavailable": 2}});
    let s = installed("clone-steps", &spec);
    let strategy = s.strategy();
    s.apply(&s.agent(V2, &spec));
    for (step, new) in [(1, 1), (2, 5)] {
        s.await_gate(step);
        s.apply(&s.agent(V2, &spec));
        s.await_gate(step);
        s.await_mix(&[(V1, 10 - new), (V2, new)]);
        s.approve();
    }
    s.await_healthy();
    assert_eq!((s.strategy(), s.our_annotations()), (strategy, vec![]));
    assert_says(
        &s.tranche("init clone/agent").ok(),
        &["apps.kruise.io/v1alpha1"],
    );
}

#[test]
fn a_bad_image_reaches_one_pod_and_is_rolled_back() {
    let s = installed("clone-rollback", &json!({}));
    s.judge_by(json!({"onFailure": "Rollback"}));
    let stable = s.uids_with(V1);
    s.kubelets.image(V2, Behaviour::ImagePullBackOff);
    s.apply(&s.agent(V2, &json!({})));
    s.await_rolled_back();
    s.await_mix(&[(V1, 10)]);
    assert_eq!(s.uids_with(V1).intersection(&stable).count(), 9);
    s.apply(&s.agent(V2, &json!({})));
    assert_eq!((s.image().as_str(), s.is_held()), (V1, false));
}

#[test]
fn a_failed_revision_goes_to_no_pod_that_is_added() {
    let s = installed("clone-failed", &json!({}));
    s.kubelets.image(V2, Behaviour::ImagePullBackOff);
    s.set_image(V2);
    s.await_failure("ImagePull");
    tranche_e2e::wait::until("the partition to rise", || {
        s.strategy()["partition"] == "100%"
    });
    s.scale(20);
    tranche_e2e::wait::until("the added pods", || s.pods().len() == 20);
    assert_eq!(s.count(V2), 1);
}

#[test]
fn scaling_and_a_second_release_keep_to_the_step() {
    let s = installed("clone-scaled", &json!({}));
    s.set_image(V2);
    s.await_gate(1);
    s.scale(20);
    s.await_mix(&[(V1, 19), (V2, 1)]);
    s.approve();
    s.await_gate(2);
    s.scale(4);
    s.await_mix(&[(V1, 2), (V2, 2)]);
    s.set_image(V3);
    s.await_gate(1);
    assert_eq!(s.count(V3), 1);
    s.tranche("abort agent").ok();
    s.await_rolled_back();
    s.await_mix(&[(V1, 4)]);
}

#[test]
fn a_steps_own_budget_is_kept() {
    let s = installed(
        "clone-budget",
        &json!({"updateStrategy": {"maxUnavailable": 5}}),
    );
    s.judge_by(json!({"steps": [{"replicas": 4, "maxUnavailable": 1}]}));
    s.set_image(V2);
    s.await_gate(1);
    assert_eq!((s.count(V2), s.report().most_unavailable), (4, 1));
}

#[test]
fn its_own_partition_and_pause_are_kept() {
    let s = installed("clone-partition", &json!({}));
    let spec = |paused| json!({"updateStrategy": {"partition": 3, "paused": paused}});
    s.apply(&s.agent(V2, &spec(true)));
    s.await_status("the pause", |status| {
        text(&status["message"]).contains("the workload itself is paused")
    });
    assert_eq!(s.count(V2), 0);
    s.apply(&s.agent(V2, &spec(false)));
    s.await_gate(1);
    s.tranche("promote agent").ok();
    s.await_status("the end", |status| {
        status["lastRelease"]["outcome"] == "Completed"
    });
    s.await_mix(&[(V1, 3), (V2, 7)]);
    assert_eq!(s.strategy()["partition"], 3);
}

#[test]
fn one_that_is_on_delete_says_that_it_cannot_be_released() {
    let s = installed("clone-on-delete", &json!({}));
    s.apply(&s.agent(V1, &json!({"updateStrategy": {"type": "OnDelete"}})));
    assert_says(
        text(&s.await_stalled("UnsupportedStrategy")["message"]),
        &["OnDelete"],
    );
}

#[test]
fn it_is_off_by_default() {
    let s = Scenario::new(0);
    let subject = json!({"apiVersion": "apps.kruise.io/v1alpha1", "kind": "CloneSet"});
    s.apply(&merged(
        rollout(one_half_all()),
        json!({"spec": {"workloadRef": subject}}),
    ));
    assert_says(
        &s.await_unprotected("KindNotManaged"),
        &["not installed for this kind"],
    );
    assert_says(
        text(&s.status()["message"]),
        &["Add CloneSet to the chart's kinds"],
    );
}
