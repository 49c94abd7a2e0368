//! A low `revisionHistoryLimit` is raised for as long as the workload is held.

use serde_json::{Value, json};
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, Workload};

for_each_kind! {
    the_stable_revision_outlives_its_pods_and_the_last_limit_comes_back,
}

fn limit(revisions: u32) -> Value {
    json!({"revisionHistoryLimit": revisions})
}

fn stored_limit(s: &Scenario) -> Value {
    s.workload()["spec"]["revisionHistoryLimit"].take()
}

fn the_stable_revision_outlives_its_pods_and_the_last_limit_comes_back(kind: Workload) {
    let s = Scenario::of(kind, 2);
    s.install(
        &limit(0),
        json!([{"replicas": "100%", "pause": {"duration": "1h"}}]),
    );
    s.apply(&s.agent(V2, &limit(0)));
    s.await_gate(1);
    s.await_mix(&[(V2, 2)]);

    for (asked, stored) in [(0, 10), (30, 30), (3, 10), (1, 10)] {
        s.apply(&s.agent(V2, &limit(asked)));
        assert_eq!(stored_limit(&s), stored);
    }
    s.await_gate(1);
    assert_eq!(s.revisions().len(), 2);

    s.plugin(&["promote", "agent"]).unwrap();
    s.await_healthy();
    assert_eq!(stored_limit(&s), 1);
    s.apply(&s.agent(V2, &limit(0)));
}

#[test]
fn only_a_limit_that_the_hold_must_save_needs_the_policy_server() {
    let s = Scenario::exclusive(2);
    let kubewarden = &s.cluster().kubewarden;
    let set = |revisions| s.try_patch_agent(json!({"spec": limit(revisions)}));
    s.install(&json!({}), canary_then_all());
    s.set_image(V2);
    s.await_gate(1);

    kubewarden.stop_server();
    set(20).unwrap();
    assert_says(&set(2).unwrap_err(), &["failed calling webhook"]);

    kubewarden.start_server();
    set(2).unwrap();
    kubewarden.stop_server();
    assert_says(&set(20).unwrap_err(), &["failed calling webhook"]);
    s.plugin(&["abort", "agent"]).unwrap();
    s.await_mix(&[(V1, 2)]);

    kubewarden.start_server();
    s.await_healthy();
    assert_eq!(stored_limit(&s), 2);
}
