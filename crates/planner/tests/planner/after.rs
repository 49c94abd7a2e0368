//! When a Rollout that goes first holds up the one that names it in `spec.after`.

use serde_json::{Value, json};
use tranche_api::Rollout;
use tranche_planner::view::predecessors;

use crate::world::{World, from, soak};

/// A healthy Rollout whose last release failed long ago and was rolled back, with this condition.
fn rolled_back(kind: &str, reason: &str) -> Value {
    let long_ago = "1970-01-01T00:00:00Z";
    json!({
        "phase": "Healthy",
        "conditions": [{"type": kind, "status": "True", "reason": reason, "message": "", "observedGeneration": 0, "lastTransitionTime": long_ago}],
        "history": [{"id": "1", "revision": "bad", "startedAt": long_ago, "endedAt": long_ago, "step": 1, "outcome": "Failed"}],
        "failedRevisions": [{"revision": "bad", "id": "1", "causes": ["Restarts"], "message": ""}],
    })
}

#[test]
fn a_failure_holds_up_the_next_rollout_until_its_source_is_mended() {
    for (status, reason) in [
        (json!({"phase": "Healthy"}), "ReplacingPods"),
        (json!({"phase": "Paused"}), "AwaitingPredecessor"),
        (rolled_back("Guarded", "RolledBack"), "PredecessorFailed"),
        (rolled_back("Guarded", "Reverted"), "ReplacingPods"),
        (
            rolled_back("ConfigStaged", "ConfigNotReleased"),
            "PredecessorFailed",
        ),
        (rolled_back("ConfigStaged", "Staged"), "ReplacingPods"),
    ] {
        let mut world = World::fleet(soak());
        world.rollout.spec.after = vec!["first".into()];
        let first = Rollout {
            status: from(status.clone()),
            ..Rollout::default()
        };
        world.predecessors = predecessors::of(&world.rollout, |_| Some(&first));
        assert_eq!(world.reason(), "AwaitingPredecessor");
        world.now += 15;
        assert_eq!(world.reason(), reason, "{status}");
    }
}

#[test]
fn only_an_order_that_leads_to_a_cycle_or_a_missing_rollout_is_in_doubt() {
    // Each word is a Rollout's one-letter name, and then those that it follows.
    for (order, expected) in [
        ("a ba cb dbc", ""),
        ("a baa", ""),
        ("aa b", "a"),
        ("ab ba ca d ed", "abc"),
        ("a bax cb da", "bc"),
    ] {
        let rollouts = Vec::from_iter(order.split(' ').map(|word| {
            let mut rollout = Rollout::default();
            rollout.metadata.name = word[..1].into();
            rollout.spec.after = word[1..].chars().map(String::from).collect();
            rollout
        }));
        let in_doubt = predecessors::in_doubt(rollouts.iter());
        assert_eq!(String::from_iter(in_doubt), expected, "{order}");
    }
}
