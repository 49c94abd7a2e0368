//! The chart's `kubeVersion` holds: that release takes all of its CEL, and runs a release of each kind.

use std::sync::Arc;

use serde_json::json;
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all, rollout};
use tranche_e2e::terminal::{assert_says, quoted};
use tranche_e2e::{Behaviour, Cluster, Scenario, Workload};

#[test]
fn each_kind_is_released_and_rolled_back_with_every_policy_on() {
    let cluster = Arc::new(Cluster::start_oldest(&[]));
    let minor = &cluster.api().get("/version").unwrap()["minor"];
    let minor: u32 = minor
        .as_str()
        .unwrap()
        .trim_end_matches('+')
        .parse()
        .unwrap();
    let earlier = format!(
        "helm template {} --set policy.module=x --kube-version 1.{}",
        quoted("charts/tranche"),
        minor - 1
    );
    assert_says(&cluster.sh(&earlier).failed(1), &["kubeVersion"]);

    for kind in [
        Workload::DaemonSet,
        Workload::Deployment,
        Workload::StatefulSet,
    ] {
        let s = Scenario::on(&cluster, &kind.plural(), kind, 2);
        assert!(
            s.try_apply(&rollout(json!([{"replicas": "101%"}])))
                .is_err()
        );
        s.install(&json!({"revisionHistoryLimit": 2}), canary_then_all());
        s.judge_by(json!({"onFailure": "Rollback"}));

        s.set_image(V2);
        s.await_gate(1);
        s.await_mix(&[(V1, 1), (V2, 1)]);
        s.approve();
        s.await_healthy();

        s.kubelets.image(V3, Behaviour::ImagePullBackOff);
        s.set_image(V3);
        s.await_rolled_back();
        s.await_mix(&[(V2, 2)]);
    }
}
