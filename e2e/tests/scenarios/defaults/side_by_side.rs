//! A good release of one agent, and a bad one of another.

use serde_json::{Value, json};
use tranche_e2e::api::{STRATEGIC, items, text};
use tranche_e2e::manifests::{self, V1, V2, merged};
use tranche_e2e::{Behaviour, Scenario};

const OTHER_V1: &str = "registry.example/other:1";
const OTHER_V2: &str = "registry.example/other:2";

/// The agent, which is judged by the other pods, and the DaemonSet `other` with these steps.
fn two_agents(other_steps: Value) -> Scenario {
    let s = Scenario::new(3);
    s.install(&json!({}), json!([{"replicas": 1}]));
    s.judge_by(
        json!({"checks": [{"name": "pods", "interval": 1, "otherPods": {"maxFailing": 0}}]}),
    );
    let labels = json!({"app.kubernetes.io/name": "other"});
    let spec =
        json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}});
    let named = json!({"metadata": {"name": "other"}});
    s.apply(&merged(s.agent(OTHER_V1, &spec), named.clone()));
    s.await_mix(&[(V1, 3), (OTHER_V1, 3)]);
    let rollout = merged(manifests::rollout(other_steps), named);
    s.apply(&merged(
        rollout,
        json!({"spec": {"workloadRef": {"name": "other"}}}),
    ));
    s.await_rollout("other", "a stable revision", |it| {
        it["status"]["stableGuessed"] == false && it["status"]["phase"] == "Healthy"
    });
    s.await_rollout("other", "protection", |it| {
        tranche_e2e::api::condition(it, "Protected")["status"] == "True"
    });
    s
}

fn release_other(s: &Scenario) {
    let containers = json!([{"name": "agent", "image": OTHER_V2}]);
    let patch = json!({"spec": {"template": {"spec": {"containers": containers}}}});
    s.api()
        .patch(
            &s.path("/apis/apps/v1", "daemonsets/other"),
            STRATEGIC,
            &patch,
        )
        .unwrap();
}

#[test]
fn two_releases_take_different_canaries() {
    let s = two_agents(json!([{"replicas": 1}]));

    s.set_image(V2);
    release_other(&s);

    s.await_mix(&[(V1, 2), (V2, 1), (OTHER_V1, 2), (OTHER_V2, 1)]);
    assert_ne!(s.nodes_with(V2), s.nodes_with(OTHER_V2));
}

#[test]
fn the_failing_pod_of_another_release_on_the_same_node_is_no_evidence() {
    let zone = json!({"matchLabels": {"topology.kubernetes.io/zone": "a"}});
    let s = two_agents(json!([{"replicas": 1, "nodeSelector": zone}]));
    s.set_image(V2);
    s.await_gate(1);
    s.let_the_second_end();
    s.kubelets.image(OTHER_V2, Behaviour::CrashLoop);

    release_other(&s);

    let failed = s.await_rollout("other", "a verdict", |it| {
        !items(&it["status"]["failedRevisions"]).is_empty()
    });
    assert_eq!(
        text(&failed["status"]["failedRevisions"][0]["causes"][0]),
        "Restarts"
    );
    assert_eq!(s.nodes_with(V2), s.nodes_with(OTHER_V2));
    // The approval has the check asked again, while the other pod is still crashing.
    s.approve();
    assert_eq!(
        s.await_status("the end", |it| it["release"].is_null()
            || !it["failedRevisions"].is_null())["lastRelease"]["outcome"],
        "Completed"
    );
}
