//! A good change ships with nobody watching, and adopting a workload restarts nothing.

use serde_json::json;
use tranche_e2e::api::text;
use tranche_e2e::manifests::{V1, V2};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, Workload};

for_each_kind! {
    adoption_restarts_nothing_and_the_next_change_ships_with_its_config_staged,
    a_change_to_a_workload_with_no_pod_stays_held_until_there_are_some,
}

fn adopted_with_config(kind: Workload, pause: &str) -> Scenario {
    let s = Scenario::of(kind, 4);
    s.set_config("one");
    s.apply(&s.agent_reading(V1, json!({"name": "settings"})));
    s.await_rolled_out();
    let before = s.uids_with(V1);
    s.adopt(pause);
    s.await_config("AwaitingRelease");
    s.settle();
    assert_eq!(s.uids_with(V1), before);
    assert!(s.snapshots().is_empty() && !s.is_held());
    s
}

fn adoption_restarts_nothing_and_the_next_change_ships_with_its_config_staged(kind: Workload) {
    let s = adopted_with_config(kind, "1s");
    s.set_config("two");
    s.tranche("wait agent").ok();

    s.set_image(V2);

    s.tranche("wait agent").ok();
    s.await_mix(&[(V2, 4)]);
    s.await_config("Staged");
    assert_eq!(s.snapshots().len(), 1);
    assert_eq!(s.status()["history"].as_array().map(Vec::len), Some(1));
}

#[test]
fn the_command_in_the_status_stages_the_config_now() {
    let s = adopted_with_config(Workload::DaemonSet, "1s");
    let message = s.await_config("AwaitingRelease");
    assert_says(&message, &["settings", "reaches every pod at once"]);

    s.sh(message.split('`').nth(1).unwrap()).ok();

    s.await_config("Staged");
    assert_eq!(s.await_healthy()["lastRelease"]["outcome"], "Completed");
}

#[test]
fn taking_the_first_release_back_is_a_rollback_that_keeps_the_other_pods() {
    let s = adopted_with_config(Workload::DaemonSet, "10m");
    s.release_to_gate(|| s.set_image(V2));
    let untouched = s.uids_with(V1);

    s.set_image(V1);

    s.await_rolled_back();
    s.await_config("AwaitingRelease");
    assert!(untouched.len() == 3 && s.uids_with(V1).is_superset(&untouched));
}

fn a_change_to_a_workload_with_no_pod_stays_held_until_there_are_some(kind: Workload) {
    let s = Scenario::of(kind, 0);
    s.apply(&s.agent(V1, &json!({})));
    s.adopt("1s");
    let stable = s.status()["stableRevision"].take();

    s.set_image(V2);

    assert_says(
        &s.tranche("wait agent").failed(6),
        &["stays held", "promote agent -n"],
    );
    assert!(s.is_held());
    assert_eq!(s.status()["stableRevision"], stable);

    match kind {
        Workload::DaemonSet => drop(s.nodes.join(3)),
        _ => s.scale(3),
    }
    let status = s.await_healthy();
    assert_eq!(text(&status["lastRelease"]["outcome"]), "Completed");
    s.await_mix(&[(V2, 3)]);
}
