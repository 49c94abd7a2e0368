//! A Rollout's status holds something that the controller never wrote. That stops this Rollout alone.
//!
//! Each story has a cluster of its own, as the fault that it looks for takes the controller down.

use serde_json::{Value, json};
use tranche_e2e::api::condition;
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, Workload};

fn only_the_damaged_rollouts_stop(damage: &Value) {
    let (cluster, damaged) = Scenario::of_each_kind(2);
    let neighbour = Scenario::on(&cluster, "neighbour", Workload::DaemonSet, 2);
    for s in damaged.iter().chain([&neighbour]) {
        s.install(&json!({}), canary_then_all());
        s.set_image(V2);
        s.await_gate(1);
    }

    for s in &damaged {
        s.overwrite_release(damage.clone());
    }

    for s in &damaged {
        s.await_rollout("agent", "UnreadableStatus", |rollout| {
            rollout["status"]["phase"] == "Degraded"
                && condition(rollout, "Stalled")["reason"] == "UnreadableStatus"
        });
        assert_says(&s.tranche("list").ok(), &["agent", "Degraded"]);
    }
    cluster.take_controller().terminate();
    cluster.start_controller(&[]);
    neighbour.approve();
    assert_eq!(
        neighbour.await_healthy()["lastRelease"]["outcome"],
        "Completed"
    );

    for s in &damaged {
        assert_eq!(s.status()["phase"], "Degraded");
        assert!(s.is_held());
        assert_eq!((s.count(V2), s.count(V1)), (1, 1));

        s.delete_rollout();
        s.add_rollout(canary_then_all());
        s.await_gate(1);
        s.approve();
        s.await_healthy();
        s.await_mix(&[(V2, 2)]);
    }
}

#[test]
fn a_step_beyond_all_reason_stops_only_its_own_rollout() {
    only_the_damaged_rollouts_stop(&json!({"step": 4_000_000_000_u64}));
}

#[test]
fn a_time_that_is_no_time_stops_only_its_own_rollout() {
    only_the_damaged_rollouts_stop(&json!({"gateSince": "yesterday"}));
}
