//! A low `revisionHistoryLimit` is raised for as long as the workload is held.

use std::process::Command;

use serde_json::{Value, json};
use tranche_e2e::api::text;
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all};
use tranche_e2e::terminal::{Ran, assert_says};
use tranche_e2e::{Scenario, Workload, paths, wait};

for_each_kind! {
    the_stable_revision_outlives_its_pods_and_the_last_limit_comes_back,
    a_hold_that_saved_no_limit_has_a_low_one_raised,
}

const HELD: u32 = 2_147_483_647;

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

    for (asked, stored) in [(0, HELD), (30, 30), (3, HELD), (10, 10), (1, HELD)] {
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

fn saved_limit(s: &Scenario) -> Value {
    let workload = s.workload();
    let hold = text(&workload["metadata"]["annotations"]["tranche.dev/hold"]);
    serde_json::from_str::<Value>(hold).unwrap()["saved"]["revisionHistoryLimit"].take()
}

fn await_raised(s: &Scenario) {
    wait::until("the limit to be raised", || stored_limit(s) == HELD);
}

/// Earlier versions left the limit alone, so their holds are stored like this one.
fn a_hold_that_saved_no_limit_has_a_low_one_raised(kind: Workload) {
    let s = Scenario::exclusive_of(kind, 2, &[]);
    let kubewarden = &s.cluster().kubewarden;
    s.install(&json!({}), canary_then_all());
    s.set_image(V2);
    s.await_gate(1);
    kubewarden.stop_server();
    s.try_patch_agent(json!({"spec": limit(0)})).unwrap();
    assert_eq!((stored_limit(&s), saved_limit(&s)), (json!(0), Value::Null));

    kubewarden.start_server();

    await_raised(&s);
    assert_eq!(saved_limit(&s), 0);
    s.await_gate(1);
    s.approve();
    s.await_healthy();
    assert_eq!(stored_limit(&s), 0);
}

#[test]
fn a_fix_that_names_a_low_limit_needs_no_policy_server_and_is_raised_afterwards() {
    for kind in [Workload::DaemonSet, Workload::Deployment] {
        let s = Scenario::exclusive_of(kind, 2, &[]);
        let kubewarden = &s.cluster().kubewarden;
        s.install(&limit(2), canary_then_all());
        s.apply(&s.agent(V2, &limit(2)));
        s.await_gate(1);

        kubewarden.stop_server();
        s.apply(&s.agent(V3, &limit(2)));
        assert!(s.is_held());
        assert_eq!(stored_limit(&s), 2);

        kubewarden.start_server();
        await_raised(&s);
        assert_eq!(saved_limit(&s), 2);
        s.await_mix(&[(V1, 1), (V3, 1)]);
        s.await_gate(1);
        s.approve();
        s.await_healthy();
        assert_eq!(stored_limit(&s), 2);
    }
}

#[test]
fn the_last_limit_written_with_the_policy_server_down_is_the_one_that_stays() {
    let s = Scenario::exclusive(2);
    let kubewarden = &s.cluster().kubewarden;
    s.install(&json!({}), canary_then_all());

    for last in [20, 10, 1] {
        s.apply(&s.agent(V2, &limit(2)));
        s.await_gate(1);
        assert_eq!(saved_limit(&s), 2);

        kubewarden.stop_server();
        s.apply(&s.agent(V1, &limit(last)));
        assert_eq!(stored_limit(&s), last);
        s.await_mix(&[(V1, 2)]);

        kubewarden.start_server();
        wait::until("the hold to end", || !s.is_held());
        s.await_healthy();
        assert_eq!(stored_limit(&s), last);
    }
}

#[test]
fn an_abort_needs_no_policy_server_while_a_limit_is_saved() {
    let s = Scenario::exclusive(2);
    let kubewarden = &s.cluster().kubewarden;
    s.install(&json!({}), canary_then_all());
    s.set_image(V2);
    s.await_gate(1);
    s.try_patch_agent(json!({"spec": limit(2)})).unwrap();

    kubewarden.stop_server();
    let strategy = json!({"spec": {"updateStrategy": {"type": "RollingUpdate"}}});
    assert_says(
        &s.try_patch_agent(strategy).unwrap_err(),
        &["failed calling webhook"],
    );
    s.plugin(&["abort", "agent"]).unwrap();
    s.await_mix(&[(V1, 2)]);

    kubewarden.start_server();
    s.await_healthy();
    assert_eq!(stored_limit(&s), 2);
}

#[test]
fn a_limit_that_is_removed_while_held_stays_the_default() {
    let s = Scenario::new(2);
    s.install(&limit(2), canary_then_all());
    s.set_image(V2);
    s.await_gate(1);

    s.try_patch_agent(json!({"spec": {"revisionHistoryLimit": null}}))
        .unwrap();

    assert_eq!(saved_limit(&s), Value::Null);
    s.approve();
    s.await_healthy();
    assert_eq!(stored_limit(&s), 10);
}

#[test]
fn the_chart_has_a_stateful_sets_limit_left_alone_only_before_kubernetes_1_33() {
    let leave = json!({"leaveStatefulSetHistory": true});
    for (version, settings) in [
        ("1.31.0", &leave),
        ("v1.32.9-eks-113cf36", &leave),
        ("v1.33.0-gke.100", &json!({})),
        ("1.33.0", &json!({})),
        ("1.34.1", &json!({})),
    ] {
        let rendered = Ran::of(
            Command::new(paths::tool("helm"))
                .args([
                    "template",
                    "--set=policy.module=any",
                    "--kube-version",
                    version,
                ])
                .arg("--show-only=templates/policy.yaml")
                .arg(paths::repository("charts/tranche")),
        )
        .ok();

        let policies: Vec<Value> = serde_saphyr::from_multiple(&rendered).unwrap();
        let found = Vec::from_iter(policies.iter().map(|policy| &policy["spec"]["settings"]));
        assert_eq!(found, [settings; 2], "{version}");
    }
}
