//! Deployments and StatefulSets, with pods on the pod network.

use serde_json::json;
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::real::contained;
use tranche_e2e::real::images::CRASHING;
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, Workload};

fn is_released_in_steps_and_rolled_back(kind: Workload) {
    contained(|sandbox| {
        let s = Scenario::real(sandbox, 2, &[]).with_kind(kind, 3);
        s.install(
            &json!({"template": {"spec": {"hostNetwork": null}}}),
            canary_then_all(),
        );
        s.judge_by(json!({"onFailure": "Rollback", "maxRestarts": 0}));
        let strategy = s.strategy();

        s.set_image(V2);
        s.await_gate(1);
        s.await_mix(&[(V1, 2), (V2, 1)]);
        s.tranche("approve agent").ok();
        s.await_healthy();

        let good = s.uids_with(V2);
        s.set_image(CRASHING);
        let status = s.await_rolled_back();
        assert_says(&status["message"].to_string(), &["exited with 7, Error"]);
        assert!(!status.to_string().contains("no such option"), "{status}");
        s.await_mix(&[(V2, 3)]);
        assert!(s.uids_with(V2).intersection(&good).count() >= 2);
        assert_eq!(s.strategy(), strategy);
    });
}

#[test]
fn a_deployment_is_released_in_steps_and_rolled_back() {
    is_released_in_steps_and_rolled_back(Workload::Deployment);
}

#[test]
fn a_stateful_set_is_released_in_steps_and_rolled_back() {
    is_released_in_steps_and_rolled_back(Workload::StatefulSet);
}
