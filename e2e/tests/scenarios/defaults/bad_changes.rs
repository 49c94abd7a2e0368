//! A bad change reaches one node, and is rolled back with nobody acting.

use serde_json::json;
use tranche_e2e::api::text;
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::{Behaviour, Cluster, Scenario, Workload, paths, wait};

fn adopted(nodes: usize) -> Scenario {
    let s = Scenario::new(nodes);
    s.apply(&s.agent(V1, &json!({})));
    s.adopt("10m");
    s
}

/// The canary is ready while `nodes` nodes have their pods, and then it crashes.
fn assert_stops_at_one_of(s: &Scenario, nodes: usize) {
    s.await_mix(&[(V1, nodes - 1), (V2, 1)]);
    let stable = s.uids_with(V1);

    s.kubelets.image(V2, Behaviour::CrashLoop);

    assert_eq!(s.await_rolled_back()["lastRelease"]["automatic"], true);
    s.await_mix(&[(V1, nodes)]);
    assert!(s.uids_with(V1).is_superset(&stable));
}

#[test]
fn a_bad_image_stays_on_one_node_while_others_join() {
    let s = adopted(3);
    s.set_image(V2);
    s.await_gate(1);
    s.nodes.join(10);
    assert_stops_at_one_of(&s, 13);
}

#[test]
fn a_bad_image_that_was_pushed_to_an_empty_pool_reaches_one_of_the_nodes_that_join() {
    let s = adopted(0);
    s.set_image(V2);
    s.tranche("wait agent").failed(6);
    s.nodes.join(10);
    assert_stops_at_one_of(&s, 10);
}

#[test]
fn a_step_that_covers_the_only_node_does_not_cover_those_that_join() {
    let s = Scenario::new(1);
    s.install(
        &json!({}),
        json!([{"replicas": 1, "pause": {"duration": "10m"}}]),
    );
    s.judge_by(json!({"onFailure": null}));
    s.set_image(V2);
    s.await_gate(1);
    s.nodes.join(5);
    assert_stops_at_one_of(&s, 6);
}

#[test]
fn a_bad_config_map_is_read_by_one_pod() {
    let s = Scenario::new(4);
    s.set_config("one");
    s.apply(&s.agent_reading(V1, json!({"name": "settings"})));
    s.adopt("1s");
    s.set_image(V2);
    s.tranche("wait agent").ok();

    s.set_config("bad");

    s.await_rolled_back();
    s.await_readers(&[("one", 4)]);
    assert_eq!(s.kubelets.readers_of("bad").len(), 1);
}

#[test]
fn a_canary_that_keeps_losing_its_readiness_never_passes_its_pause() {
    let s = Scenario::new(3);
    s.apply(&s.agent(V1, &json!({})));
    s.adopt("6s");
    let before = s.uids_with(V1);
    s.kubelets.image(V2, Behaviour::Flapping);

    s.set_image(V2);

    let status = s.await_rolled_back();
    assert_eq!(status["failedRevisions"][0]["causes"], json!(["Flapping"]));
    assert_eq!(before.difference(&s.uids_with(V1)).count(), 1);
}

#[test]
fn the_pods_that_are_added_to_a_failed_stateful_set_are_stable() {
    let s = Scenario::of(Workload::StatefulSet, 2);
    s.install(
        &json!({"podManagementPolicy": "Parallel"}),
        canary_then_all(),
    );
    s.kubelets.image(V2, Behaviour::CrashLoop);
    s.set_image(V2);
    s.await_failure("Restarts");
    wait::until("the partition to be raised", || {
        s.strategy()["rollingUpdate"]["partition"] == i32::MAX
    });

    s.scale(5);

    wait::until("five pods", || s.pods().len() == 5);
    assert_eq!(s.ordinals_with(V2), [1]);
}

#[test]
fn a_node_gets_its_pod_while_kubewarden_hangs() {
    let values = std::fs::read_to_string(paths::repository("charts/tranche/values.yaml")).unwrap();
    let values: serde_json::Value = serde_saphyr::from_str(&values).unwrap();
    let timeout = format!(
        "pinStable.timeoutSeconds={}",
        values["pinStable"]["timeoutSeconds"]
    );
    let s = Scenario::owning(Cluster::start(&[&timeout]), "fleet", 1);
    s.install(&json!({}), canary_then_all());
    let policies = s.cluster().policies(&[&timeout]);
    let for_pods = policies
        .iter()
        .filter(|it| text(&it["spec"]["rules"][0]["resources"][0]) == "pods");
    let longest_wait: u64 = for_pods
        .map(|it| it["spec"]["timeoutSeconds"].as_u64().unwrap())
        .sum();
    assert_eq!(longest_wait, 2);

    s.cluster().kubewarden.hang_server();
    s.nodes.join(1);

    s.await_mix(&[(V1, 2)]);
    let events = s.events("DaemonSet");
    assert!(
        events.iter().all(|event| event["reason"] != "FailedCreate"),
        "{events:?}"
    );
}

#[test]
fn a_wider_selector_is_rolled_back_if_the_agent_crashes_on_the_nodes_that_it_adds() {
    let s = Scenario::new(3);
    s.set_config("one");
    let wide = s.agent_reading(V2, json!({"name": "settings"}));
    let mut narrow = s.agent_reading(V1, json!({"name": "settings"}));
    narrow["spec"]["template"]["spec"]["nodeSelector"]["pool"] = "first".into();
    for index in 0..3 {
        s.nodes.patch(
            &s.nodes.name(index),
            json!({"metadata": {"labels": {"pool": "first"}}}),
        );
    }
    s.apply(&narrow);
    s.adopt("1s");
    for node in s.nodes.join(2) {
        s.kubelets.node(&node, Behaviour::CrashLoop);
    }

    s.apply(&wide);

    let outcome = s.await_status("the release to end", |status| {
        status["lastRelease"].is_object() && status["release"].is_null()
    });
    assert_eq!(outcome["lastRelease"]["outcome"], "RolledBack");
    s.await_mix(&[(V1, 3)]);
}
