//! The status stays small at any size of fleet, and a damaged one stops only its own Rollout.

use serde_json::{Value, json};
use tranche_api::Rollout;
use tranche_planner::decision::action::Action;
use tranche_planner::decision::patch;

use crate::world::soak;
use crate::world::{World, from, pod};

#[test]
fn a_step_of_forty_five_thousand_pods_moves_and_keeps_the_status_small() {
    let strategy = json!({"type": "OnDelete", "rollingUpdate": {"maxUnavailable": "100%"}});
    let spec =
        json!({"replicas": 50_000, "podManagementPolicy": "Parallel", "updateStrategy": strategy});
    let mut world = World::new(
        "StatefulSet",
        spec,
        json!({}),
        json!({"steps": [{"replicas": "90%"}]}),
    );
    world.pods = (0..50_000)
        .map(|ordinal| pod(&format!("agent-{ordinal}"), "v1", "agent"))
        .collect();

    let mut replaced = 0;
    while world
        .rollout
        .status
        .release
        .as_ref()
        .is_none_or(|release| release.gate.is_none())
    {
        let plan = world.pass();
        assert!(json!(plan.status).to_string().len() < 40 * 1024);
        let before = replaced;
        for pod in plan.actions.iter().filter_map(Action::pod) {
            assert!(
                world.release().slots.nodes.contains(&pod.name),
                "a pod is listed before it is touched"
            );
            world.pods[pod.name["agent-".len()..].parse::<usize>().unwrap()].revision = "v2".into();
            replaced += 1;
        }
        assert!(replaced > before || world.release().gate.is_some());
    }

    assert_eq!(replaced, 45_000);
}

fn with_status(world: &World, status: Value) -> Rollout {
    from(json!({"metadata": {"name": "agent"}, "spec": world.rollout.spec, "status": status}))
}

#[test]
fn a_damaged_status_is_named_and_left_as_it_is() {
    for (field, value) in [
        ("/release/step", json!(4_000_000_000_u64)),
        ("/release/step", json!(0)),
        ("/selector", json!("!!")),
        ("/release/gateSince", json!("yesterday")),
        ("/release/largestFleet", json!(-1)),
        ("/conditions/0/lastTransitionTime", json!("now")),
    ] {
        let mut world = World::daemon_set(json!({"steps": [{"replicas": 1}]}));
        let mut status = json!(world.pass().status);
        *status.pointer_mut(field).unwrap() = value;
        let damaged = with_status(&world, status);
        world.rollout = damaged.clone();

        let plan = world.pass();

        assert_eq!(
            plan.status.condition("Stalled").unwrap().reason,
            "UnreadableStatus",
            "{field}"
        );
        assert!(
            plan.status
                .message
                .contains(field.rsplit('/').next().unwrap()),
            "{}",
            plan.status.message
        );
        assert_eq!(plan.actions, []);
        let operations = patch::status(&damaged, &plan.status);
        let mut paths = operations
            .as_array()
            .unwrap()
            .iter()
            .map(|operation| &operation["path"]);
        assert!(paths.all(|path| path != "/status" && path != "/status/release"));
    }
}

#[test]
fn a_rollout_with_a_damaged_status_can_still_be_disabled() {
    let mut world = World::daemon_set(json!({"steps": [{"replicas": 1}]}));
    world.rollout = with_status(&world, json!({"release": {"gateSince": "yesterday"}}));
    world.rollout.spec.disabled = true;

    assert_eq!(world.pass().actions, [Action::Restore]);
}

#[test]
fn a_workload_that_is_gone_has_no_pods_in_the_status() {
    let mut world = World::daemon_set(soak());
    let counts = |world: &mut World| {
        let status = world.pass().status;
        [
            status.replicas,
            status.updated_replicas,
            status.updated_available_replicas,
        ]
    };
    assert_eq!(counts(&mut world), [2, 1, 1]);
    (world.workload.observed, world.pods[0].ready_since) = (false, None);
    assert_eq!(counts(&mut world), [2, 1, 0]);
    world.workload.deleting = true;
    assert_eq!(counts(&mut world), [0, 0, 0]);
}

#[test]
fn the_logs_to_save_are_those_of_the_run_that_crashed() {
    use tranche_planner::report::saved_logs::{containers, tail};
    let (ended, running, waiting) = (
        |code| json!({"terminated": {"exitCode": code}}),
        json!({"running": {}}),
        json!({"waiting": {}}),
    );
    let pod = json!({"status": {
        "initContainerStatuses": [{"name": "done", "state": ended(0), "ready": true}],
        "containerStatuses": [
            {"name": "sound", "state": running, "ready": true},
            {"name": "never-started", "state": waiting},
            {"name": "backing-off", "state": waiting, "lastState": ended(1)},
            {"name": "just-crashed", "state": ended(1), "lastState": ended(1)},
        ],
    }});
    assert_eq!(
        containers(&pod),
        [
            ("backing-off", true),
            ("just-crashed", false),
            ("sound", false)
        ]
    );

    let log = tail(&[vec![b'x'; 1 << 20], b"\xff last".to_vec()].concat());
    assert!(log.len() < 17 * 1024 && log.ends_with("\u{fffd} last"));
}

#[test]
fn logs_are_asked_for_once_as_the_verdict_is_passed() {
    let mut world = World::daemon_set(json!({"onFailure": "Pause", "steps": [{"replicas": 1}]}));
    world.crash("a");
    assert_eq!(world.pass().logs.unwrap().pods, ["a"]);
    assert_eq!(world.pass().logs, None);
}
