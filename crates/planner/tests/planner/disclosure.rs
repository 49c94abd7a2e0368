//! What a Rollout's readers are told of objects that they may have no right to read.

use jiff::Timestamp;
use serde_json::{Value, json};
use tranche_planner::checks::answer::CheckResult;
use tranche_planner::objects::{OtherPod, Pod, Preemption};

use crate::other_pods::one_canary;
use crate::world::{from, store};

#[test]
fn only_the_failing_pods_of_the_rollouts_own_namespace_are_named() {
    let at = |second| Timestamp::from_second(second).unwrap();
    let (node, comparison) = one_canary(at(100), 0);
    let restarted = |namespace: &str, name: &str| OtherPod {
        namespace: namespace.into(),
        name: name.into(),
        last_restart: Some(at(110)),
        ..OtherPod::default()
    };
    let preempted = Preemption {
        pod: "agents-of-payroll/ledger".into(),
        pod_uid: "gone".into(),
        node: node.name.clone(),
        at: at(110),
        ..Preemption::default()
    };
    let pods = [restarted("agents", "own"), restarted("payroll", "ledger")];

    let tally = comparison.tally(&node, &pods, &store(&[preempted]), at(120));

    let CheckResult::Failed(message) = comparison.read(vec![tally], vec![]) else {
        panic!("three failing pods did not fail the check");
    };
    assert_eq!(
        message.split_once(": ").unwrap().1,
        "a pod of another namespace on node canary was preempted, agents/own on node canary restarted, \
         a pod of another namespace on node canary restarted"
    );
}

#[test]
fn nothing_that_a_container_or_its_hook_printed_is_kept() {
    let pod =
        |container: Value| -> Pod { from(json!({"status": {"containerStatuses": [container]}})) };
    let exit = json!({"terminated": {"exitCode": 7, "reason": "Error", "message": "token=secret"}});
    let hook = json!({"waiting": {"reason": "PostStartHookError", "message": "token=secret"}});

    for state in ["state", "lastState"] {
        assert_eq!(
            pod(json!({"name": "agent", state: exit}))
                .last_exit
                .unwrap(),
            "container agent exited with 7, Error"
        );
    }
    assert_eq!(
        pod(json!({"name": "agent", "state": hook}))
            .fault_reason
            .unwrap(),
        "PostStartHookError"
    );
}
