//! A fix for an agent that is already down.

use serde_json::json;
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Behaviour, Scenario, Workload};

for_each_kind! {
    a_fix_goes_to_every_pod_that_is_down_at_no_gate,
}

/// Every pod crashes on the stable revision, and the Rollout has no `onFailure`.
fn all_crashing(kind: Workload) -> Scenario {
    let s = Scenario::of(kind, 5);
    let spec = match kind {
        Workload::StatefulSet => json!({"podManagementPolicy": "Parallel"}),
        _ => json!({}),
    };
    s.install(&spec, canary_then_all());
    s.judge_by(json!({"onFailure": null}));
    s.kubelets.image(V1, Behaviour::CrashLoop);
    s.await_ready_pods(0);
    s.await_status("the outage", |status| {
        status["updatedAvailableReplicas"] == 0
    });
    s
}

fn a_fix_goes_to_every_pod_that_is_down_at_no_gate(kind: Workload) {
    let s = all_crashing(kind);

    s.set_image(V2);

    s.await_mix(&[(V2, 5)]);
    s.await_gate(1);
    s.approve();
    s.await_healthy();
}

#[test]
fn a_fix_that_fails_is_not_rolled_back_to_a_revision_that_is_down_and_no_node_is_pinned_to_that() {
    let s = all_crashing(Workload::DaemonSet);
    s.judge_by(json!({"progressDeadlineSeconds": 2}));
    s.kubelets.image(V2, Behaviour::ImagePullBackOff);
    s.set_image(V2);
    assert_says(
        &s.await_failure("ProgressDeadlineExceeded"),
        &["stable revision is failing too"],
    );
    s.settle();
    assert_eq!((s.image().as_str(), s.count(V2)), (V2, 1));

    s.judge_by(json!({"progressDeadlineSeconds": null}));
    s.kubelets.image(V3, Behaviour::Unready);
    s.set_image(V3);
    s.await_canary(V3);
    s.nodes.join(1);

    s.await_nodes_with(V3, &[0, 5]);
    s.kubelets.image(V3, Behaviour::Healthy);
    s.await_mix(&[(V3, 6)]);
}
