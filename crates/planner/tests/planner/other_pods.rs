//! Other workloads' pods that cannot stop.

use jiff::Timestamp;
use serde_json::json;
use tranche_api::Span;
use tranche_planner::checks::other_pods::Comparison;
use tranche_planner::checks::sample::UpdatedNode;
use tranche_planner::objects::{OtherPod, Store};
use tranche_protocol::amount::Amount;

use crate::world::from;

/// A node that was updated at `since`, and its comparison with no other node.
pub fn one_canary(since: Timestamp, max_failing: u32) -> (UpdatedNode, Comparison) {
    let node = UpdatedNode {
        name: "canary".into(),
        since,
    };
    let comparison = Comparison {
        updated: vec![node.clone()],
        others: vec![],
        max_failing: Amount::Count(max_failing),
        grace: Span::seconds(90),
        namespace: "agents".into(),
        selector: from(json!({"matchLabels": {"app": "agent"}})),
        version: 0,
    };
    (node, comparison)
}

#[test]
fn pods_that_are_overdue_in_stopping_fail_the_check_among_any_number_of_healthy_ones() {
    let at = |second| Timestamp::from_second(second).unwrap();
    let (node, comparison) = one_canary(at(100), 1);
    let stopping = |due: i64, finalizers: &[&str], has_network: &str| -> OtherPod {
        let conditions = [json!({"type": "PodReadyToStartContainers", "status": has_network})];
        from(
            json!({"metadata": {"deletionTimestamp": at(due), "finalizers": finalizers}, "status": {"phase": "Running", "conditions": conditions}}),
        )
    };
    for (name, pod, expected) in [
        ("overdue", stopping(130, &[], "False"), "Failed"),
        (
            "overdue, with a Job's finalizer",
            stopping(130, &["tracking"], "True"),
            "Failed",
        ),
        ("a little late", stopping(180, &[], "True"), "Pending"),
        (
            "within its grace period",
            stopping(500, &[], "True"),
            "Passed",
        ),
        (
            "stuck since before the update",
            stopping(90, &[], "True"),
            "Passed",
        ),
        (
            "stopped, and kept by a finalizer",
            stopping(130, &["keep"], "False"),
            "Passed",
        ),
    ] {
        let pods = [vec![pod; 2], vec![OtherPod::default(); 60]].concat();
        let tally = comparison.tally(&node, &pods, &Store::default(), at(200));
        let result = format!("{:?}", comparison.read(vec![tally], vec![]));
        assert!(result.starts_with(expected), "{name}: {result}");
    }
}
